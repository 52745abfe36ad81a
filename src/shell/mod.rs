//! Understands shell commands without running them: which programs run, on which files, and with what effect.
//!
//! [`parse`] flattens a command line into a [`Script`] of parts. [`effects`], [`hazard`] and [`stage`] then say what
//! one part does. Whatever is not recognised counts as able to do anything.

mod args;
mod checks;
mod effects;
mod folders;
mod git;
mod hazards;
mod interpreters;
mod parse;
mod readers;
mod script;
mod searches;
mod syntax;
#[cfg(test)]
mod tests;
mod variables;
mod word;
mod wrappers;
mod writers;

pub use args::base_name;
pub use checks::{Stage, stage};
pub use effects::{Effects, Touch, effects};
pub use hazards::{Hazard, Reach, hazard};
pub use parse::parse;
pub use script::{Part, Redirect, Script};
pub use word::Word;
