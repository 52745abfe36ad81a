//! Decides whether a check is still that check with a variable in front of it.
//!
//! A check runs the project's code anyway, so a variable matters only if it brings in other code or aims a write at
//! the project's files. For that its value has to name a program, a file or an option. So the value is judged, and a
//! variable that nobody has heard of is fine with a number or a plain word.

use std::path::{Path, PathBuf};

use crate::lang::toolchains;
use crate::shell::Assignment;
use crate::text::pattern;
use crate::workspace::{Workspace, follow_links, kinds};

/// As a value, these words seldom mean the program of that name, and it would do nothing.
const IDLE_PROGRAMS: [&str; 4] = ["true", "false", "test", "yes"];

/// `folders` are those that the command may run in.
pub fn is_plain_setting(assignment: &Assignment, folders: &[PathBuf], workspace: &Workspace) -> bool {
    let known = toolchains::variables();
    let name = assignment.name.as_str();
    let value = assignment.value.text.as_str();
    if assignment.is_harmless() || known.is_listed_value(name, value) {
        return true;
    }
    let is_folder = known.folders.matches(name) && !name.starts_with("GIT_");
    if !assignment.value.is_literal {
        return is_folder && value == "$(mktemp -d)";
    }
    if is_folder && pattern!(r"^[\w./][\w./@+-]*$").is_match(value) {
        let is_disposable = |folder: &PathBuf| is_scratch(&follow_links(&folder.join(value)), workspace);
        return !is_program(value) && folders.iter().all(is_disposable);
    }
    if known.decisive.matches(name) || !pattern!(r"^\w+$").is_match(name) {
        return false;
    }
    if pattern!(r"^(\d[\d.]*|true|false|/dev/null)?$").is_match(value) {
        return true;
    }
    let is_word = pattern!(r"^\w[\w,:=@+-]*$").is_match(value)
        && !is_program(value)
        && !folders.iter().any(|folder| folder.join(value).is_file());
    let is_address =
        pattern!(r"^(\w[\w+]*://[\w.:@/?=%-]*|[\d.]+:\d+)$").is_match(value) && !value.starts_with("file:");
    (is_word || is_address) && !known.commands.matches(name)
}

/// Whether a check may be told to write here: in the temp folder, or where the project has nothing of its own.
pub fn is_scratch(path: &Path, workspace: &Workspace) -> bool {
    if !workspace.contains(path) {
        return path == "/dev/null" || kinds::is_temporary(workspace, &path.join("_"));
    }
    let is_build_output = path.ancestors().take_while(|above| *above != workspace.root).any(kinds::is_rebuildable);
    let is_cache = path.is_dir() && path.file_name().is_some_and(|name| name.to_string_lossy().contains("cache"));
    let is_protected = path.strip_prefix(&workspace.root).is_ok_and(|name| kinds::protection(name).is_some());
    is_build_output || is_cache || (!path.exists() && !is_protected)
}

fn is_program(word: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    !IDLE_PROGRAMS.contains(&word) && std::env::split_paths(&path).any(|folder| folder.join(word).is_file())
}
