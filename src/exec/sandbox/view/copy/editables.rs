//! Finds editable installs of the project in a Python environment that lies outside it, and so is not copied.

use std::path::{Path, PathBuf};

use super::relocation::Relocation;
use crate::text::{self, pattern};
use crate::workspace::entries;

/// Returns the folders of the copy from which Python must import what the active environment takes from the project.
pub fn import_folders(relocation: &Relocation) -> Vec<PathBuf> {
    let Some(environment) = std::env::var_os("VIRTUAL_ENV").or_else(|| std::env::var_os("CONDA_PREFIX")) else {
        return Vec::new();
    };
    let mut folders = Vec::new();
    for version in entries(&Path::new(&environment).join("lib")) {
        for file in entries(&version.join("site-packages")) {
            folders.extend(folders_named_in(&file));
        }
    }
    folders.retain(|folder| relocation.path(folder) != *folder);
    folders.sort();
    folders.dedup();
    folders.iter().map(|folder| relocation.path(folder)).collect()
}

/// A `.pth` file lists folders to import from. An import hook of setuptools maps each package to its own folder.
fn folders_named_in(file: &Path) -> Vec<PathBuf> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if name.ends_with(".pth") {
        return text::read(file).unwrap_or_default().lines().map(|line| line.trim_end().into()).collect();
    }
    let mut folders = Vec::new();
    if name.starts_with("__editable__") && name.ends_with("_finder.py") {
        let source = text::read(file).unwrap_or_default();
        for mapping in pattern!(r"'\w+': '(/[^']+)'").captures_iter(&source) {
            folders.extend(Path::new(&mapping[1]).parent().map(Path::to_owned));
        }
    }
    folders
}
