//! Decides whether a read, an edit, a command or a call to the outside may go ahead.
//!
//! An [`ActionAnalyzer`] looks at the disk and gathers the facts into an [`Action`]. [`decide`] is then a pure
//! function of those facts, the mode and the rules. `docs/permissions.md` has the table that it implements.

mod action;
mod allow;
mod analyzer;
mod bounds;
mod checks;
mod confine;
mod cooldown;
mod decide;
mod deny;
mod edits;
mod exact;
mod exports;
mod files;
mod git;
mod grants;
mod manifests;
mod outside;
mod reason;
mod requirements;
mod suggest;
#[cfg(test)]
mod tests;
mod variables;

pub use action::{Action, Class, FileUse, Needs, Program};
pub use analyzer::ActionAnalyzer;
pub use bounds::Bounds;
pub use checks::CheckKind;
pub use cooldown::Cooldown;
pub use decide::{Decision, PolicyContext, Ruling, decide};
pub use edits::describe_if_large;
pub use outside::Outside;
pub use reason::Reason;
pub use suggest::{as_flags, rules_for};
