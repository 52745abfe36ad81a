//! Work that goes on beside the user's own: background tasks, and several attempts at one task.
//!
//! A task is an ordinary session whose workspace is a private copy of the project. Its session is open only while it
//! works, and its result is whatever the copy's undo record says has changed. Start reading at `task.rs`.
//! `hub.rs` serves the TUI's commands, and `attempts.rs` serves `exec --attempts`.

mod attempts;
mod folder;
mod hub;
mod list;
mod menu;
mod race;
mod ranking;
mod remote;
mod request;
mod rival_tests;
mod row;
mod task;

pub use self::attempts::start as start_attempts;
pub use self::folder::remove_leftovers;
pub use self::hub::start;
pub use self::request::MAX_ATTEMPTS;
