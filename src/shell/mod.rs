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
mod http;
mod interpreters;
mod packages;
mod parse;
mod pattern;
mod readers;
mod script;
mod searches;
mod substitutions;
mod syntax;
#[cfg(test)]
mod tests;
mod tools;
mod variables;
mod verb_length;
mod verbs;
mod word;
mod wrappers;
mod writers;

pub use args::base_name;
pub use checks::{Stage, are_subcommands, has_unsafe_option, is_installed_tool, stage};
pub use effects::{Effects, Touch, effects};
pub use git::{GitCall, git_folder, has_harmless_git_options, is_git_config};
pub use hazards::{Hazard, Reach, Risk, hazard};
pub use parse::parse;
pub use pattern::{CommandPattern, is_self_contained};
pub use script::{Part, Redirect, Script};
pub use substitutions::is_known_or_source;
pub use tools::{Login, login_needed, operand_readings};
pub use variables::{Assignment, is_assignment, is_harmless_assignment};
pub use verb_length::{VerbLength, verb_length};
pub use word::Word;
