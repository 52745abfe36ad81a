//! Finds the formatter behind a format check, so that the program can format the turn's files itself.

use std::path::Path;

use super::{Check, quote};
use crate::lang;

/// Returns a command that prints `file` formatted and changes nothing. It must run in the check's folder.
pub fn formatter(check: &Check, file: &Path) -> Option<String> {
    let command = check.jobs.iter().find_map(|job| {
        let mut start: Vec<String> = job.start().into_iter().map(quote).collect();
        // Within a recipe, a bare name may be one of the package's own tools.
        let program = start.first_mut()?;
        let mut local = lang::tool_folders().map(|tools| format!("{tools}/{program}"));
        if let Some(local) = local.find(|local| check.folder.join(local).exists()) {
            *program = local;
        }
        job.tool()?.format_command(&start.join(" "), file)
    })?;
    Some(format!("{command} < {}", quote(file.to_str()?)))
}
