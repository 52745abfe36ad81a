//! The edit engine and undo.
//!
//! A patch or a line edit is planned into a [`Proposal`] without touching the disk. The [`ChangeLog`] commits what
//! the user accepts, records what commands change, and can undo both.

mod change_log;
mod checkpoint;
mod claims;
mod conflicts;
mod content;
mod diff;
mod document;
mod draft;
mod from_git;
mod held;
mod indentation;
mod line_edits;
mod locate;
mod merge;
mod patch;
mod patch_parser;
mod placement;
mod planner;
#[cfg(test)]
mod properties;
mod proposal;
mod runs;
mod seen;
mod snapshot;
pub mod syntax;
mod tracker;
mod transaction;
mod turns;
mod undo;
mod undo_store;
mod unreviewed;
mod write;
mod write_scope;

pub use change_log::{ChangeLog, CommandEffects};
pub use conflicts::{Fitted, fit, hunks_that_fit, other_side};
pub use content::{Content, MAX_FILE_BYTES};
pub use document::{Document, Replacement};
pub use from_git::{WorkingChange, working_change};
pub use held::HeldPatch;
pub use line_edits::LineEdit;
pub use merge::{format_edited_lines, merge};
pub use patch::Patch;
pub use planner::Planner;
pub use proposal::{FileEdit, Proposal};
pub use runs::{Run, changed_runs, new_index};
pub use seen::SeenFiles;
pub use undo::{Caveat, Direction, HEARTBEAT, Restore, UndoPlan};
pub use unreviewed::Unreviewed;
pub use write_scope::WriteScope;
