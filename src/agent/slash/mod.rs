//! What the user can do between messages: the slash commands, and `!` for a shell command of their own.

pub mod context;
pub mod custom;
pub mod diff;
pub mod jobs;
pub mod memory;
pub mod model;
pub mod permissions;
pub mod pick_session;
pub mod plan;
pub mod rewind;
pub mod trust;
pub mod undo;
pub mod user_shell;
