//! The build output that a project keeps outside the workspace.
//!
//! A workspace may be one package of a repository whose builds write higher up, as Cargo writes `target` beside the
//! outermost manifest. Commands may write such output, but nothing there that git could show as a change.

use std::fs;
use std::path::{Path, PathBuf};

use crate::logging::LogError;
use crate::workspace::{Workspace, entries, git, kinds};

/// Returns the folders of build output outside the workspace. It creates those that Cargo is sure to need.
pub fn find(workspace: &Workspace) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in git::enclosing_folders(workspace) {
        found.extend(entries(folder).filter(|path| path.is_dir() && is_output(workspace, path)));
    }
    if let Some(target) = cargo_target_folder(workspace) {
        found.extend(create(&target));
    }
    found.sort();
    found.dedup();
    found
}

/// If a refused write was to ignored build output of the enclosing repository, returns its folder, which it creates.
pub fn containing(workspace: &Workspace, refused: &Path) -> Option<PathBuf> {
    let top = git::enclosing_folders(workspace).last()?;
    let mut folder = top.to_owned();
    for name in refused.strip_prefix(top).ok()? {
        folder.push(name);
        if folder.is_symlink() || folder.is_file() {
            return None;
        }
        // A name with an extension, such as `build.log`, is meant to be a file.
        if (folder.is_dir() || folder.extension().is_none()) && is_output(workspace, &folder) {
            return create(&folder);
        }
    }
    None
}

fn is_output(workspace: &Workspace, path: &Path) -> bool {
    kinds::is_build_output(path)
        && !path.ends_with(".git")
        && !path.is_symlink()
        && !workspace.folders().any(|folder| folder.starts_with(path) || path.starts_with(folder))
        && git::is_ignored(workspace, &path.join(""))
        && !git::is_tracked(workspace, path)
}

fn cargo_target_folder(workspace: &Workspace) -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os("CARGO_TARGET_DIR").map(PathBuf::from) {
        let folder = workspace.copy.as_ref().map_or_else(|| folder.clone(), |copy| copy.path_in_copy(&folder));
        return if folder.is_absolute() { Some(folder) } else { None };
    }
    let manifest = |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse::<toml::Table>().ok();
    let is_cargo_workspace = |folder: &Path| manifest(folder).is_some_and(|table| table.contains_key("workspace"));
    if is_cargo_workspace(&workspace.root) {
        return None;
    }
    let target = git::enclosing_folders(workspace).find(|folder| is_cargo_workspace(folder))?.join("target");
    // A link could lead anywhere, and a tracked folder is source code.
    if target.is_symlink() || git::is_tracked(workspace, &target) { None } else { Some(target) }
}

fn create(folder: &Path) -> Option<PathBuf> {
    fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).log_error("cannot create a build folder")
}
