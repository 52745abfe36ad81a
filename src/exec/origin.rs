//! Keeps the commands of a worktree or a task's copy away from the tree that it was made from.
//!
//! The user's variables and editable installs name that tree, so they are made to name the new one. For the pointers
//! that this misses the old tree is hidden: a test that follows one fails, and cannot pass on the wrong code.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use super::editables;
use crate::config::Origin;
use crate::text;
use crate::workspace::{Workspace, entries};

/// Returns the variables that must differ from this process's.
pub fn variables(origin: &Origin) -> BTreeMap<OsString, OsString> {
    let repoint = |value: &OsStr| text::replace_path(value.as_bytes(), &origin.original, &origin.copy);
    let mut variables = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        variables.extend(repoint(&value).map(|value| (name, OsString::from_vec(value))));
    }
    for folder in editables::import_folders(&origin.original) {
        let name = OsString::from("PYTHONPATH");
        let mut path = variables.remove(&name).or_else(|| std::env::var_os(&name)).unwrap_or_default();
        if !path.is_empty() {
            path.push(":");
        }
        path.push(OsString::from_vec(repoint(folder.as_os_str()).unwrap_or_default()));
        variables.insert(name, path);
    }
    variables
}

/// Returns what is in the original tree, but for git's own files, which the new tree shares.
pub fn hidden_paths(workspace: &Workspace) -> Vec<PathBuf> {
    let Some(origin) = &workspace.origin else { return Vec::new() };
    // Hiding a link would hide what it leads to, which the new tree may link to as well.
    entries(&origin.original).filter(|path| !path.ends_with(".git") && !path.is_symlink()).collect()
}
