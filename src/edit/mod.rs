//! The edit engine and undo.
//!
//! A patch or a line edit is planned into a [`Proposal`] without touching the disk. The [`Ledger`] commits what
//! the user accepts, notices what commands change, and can take both back.

mod alignment;
mod checkpoint;
mod content;
mod diff;
mod document;
mod held;
mod ledger;
mod locate;
mod merge;
mod patch;
mod planner;
#[cfg(test)]
mod properties;
mod proposal;
mod ranges;
mod reach;
mod seen;
pub mod syntax;
mod tracker;
mod transaction;
mod undo;

pub use content::{Content, LARGEST_FILE};
pub use document::{Document, Replacement};
pub use held::HeldPatch;
pub use ledger::Ledger;
pub use merge::{keep_near, merge};
pub use patch::Patch;
pub use planner::Planner;
pub use proposal::{FileEdit, Proposal};
pub use ranges::LineEdit;
pub use reach::Reach;
pub use seen::Seen;
pub use undo::{Direction, Restore, Reversal};
