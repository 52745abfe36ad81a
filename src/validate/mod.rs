//! Finds a project's checks, reads their results and computes the verdict.
//!
//! This module runs nothing itself. The caller of [`Assessor`] provides a [`CheckRunner`] that does.

mod assess;
mod change;
pub mod changed_tests;
mod check;
mod discover;
mod embedded_tests;
pub mod evidence;
mod expand;
mod findings;
mod formatter;
pub mod installed_copy;
mod job;
pub mod keep_going;
mod near;
pub mod repair;
pub mod report;
mod reporting;
mod result;
mod run;
mod same_output;
mod select;
mod symptom;
mod verdict;
mod versions;
mod weakening;

use std::path::Path;

pub use assess::{Assessor, CheckRunner, Purpose};
pub use change::{Change, names_test};
pub use check::{Check, command_key};
pub use expand::recipe;
pub use findings::Findings;
pub use formatter::formatter;
pub use near::narrowed as near_tests;
pub use reporting::Reporting;
pub use result::{CheckResult, CheckStatus};
pub use run::Run;
pub use select::{SelectOptions, Selection, redefines_checks, root_checks, select, select_all};
pub use symptom::Symptom;
pub use verdict::{conclude, contradiction};
pub use versions::with_old_code;
pub use weakening::{Weakening, weakenings};

/// Quotes a word for the shell.
fn quote(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}

/// Reads a project file with LF line endings. Most of the files looked for do not exist, so a failure gives "".
fn read_or_empty(path: &Path) -> String {
    crate::text::read(path).unwrap_or_default().replace("\r\n", "\n")
}
