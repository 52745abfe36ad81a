//! Who may do what. An [`Action`] gathers the facts; [`decide`] is a pure function of them.

mod action;
mod bounds;
mod cooldown;
mod decide;
mod edits;
mod exports;
mod manifests;
mod matching;
mod outside;
mod suggest;
#[cfg(test)]
mod table;

pub use action::{Action, ActionAnalyzer, Class, FileUse, Needs, Program};
pub use bounds::Bounds;
pub use cooldown::Cooldown;
pub use decide::{Decision, PolicyContext, Ruling, decide};
pub use edits::describe_if_large;
pub use outside::Outside;
pub use suggest::rules_for;
