//! Finds the folders from which Python imports, among them those of editable installs.

use std::path::{Path, PathBuf};

use super::venv;
use crate::text::{self, pattern};
use crate::workspace::entries;

/// Returns the folders beneath `project` from which the user's Python imports. An environment that lies outside the
/// project is not copied with it, and so keeps naming these.
pub fn import_folders(project: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = package_folders(&python_prefixes(project)).flat_map(editable_folders).collect();
    folders.retain(|folder| folder.starts_with(project));
    folders.sort();
    folders.dedup();
    folders
}

/// Returns every folder in which a command that runs in `folder` may find an installed package.
pub fn python_import_folders(folder: &Path) -> Vec<PathBuf> {
    let mut prefixes: Vec<PathBuf> = folder.ancestors().flat_map(venv::environments_in).collect();
    prefixes.extend(python_prefixes(folder));
    let mut folders = Vec::new();
    for packages in package_folders(&prefixes) {
        folders.push(packages.clone());
        folders.extend(editable_folders(packages));
    }
    folders
}

fn package_folders(prefixes: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let versions = prefixes.iter().flat_map(|prefix| entries(&prefix.join("lib")));
    versions.flat_map(|version| [version.join("site-packages"), version.join("dist-packages")])
}

fn editable_folders(packages: PathBuf) -> Vec<PathBuf> {
    let named = entries(&packages).flat_map(|file| folders_named_in(&file));
    named.filter(|folder| folder.is_absolute()).collect()
}

/// Returns the places where the Python of the user's shell may have its packages.
fn python_prefixes(project: &Path) -> Vec<PathBuf> {
    if let Some(environment) = std::env::var_os("VIRTUAL_ENV").or_else(|| std::env::var_os("CONDA_PREFIX")) {
        return vec![environment.into()];
    }
    let mut prefixes = vec![PathBuf::from("/usr/local")];
    prefixes.extend(std::env::home_dir().map(|home| home.join(".local")));
    if let Ok(python) = which::which("python3")
        && let Some(prefix) = python.ancestors().nth(2)
        && !prefix.starts_with(project)
    {
        // A version manager's shim stands for any of the versions beside it.
        prefixes.extend(entries(&prefix.join("versions")).chain(entries(&prefix.join("installs/python"))));
        prefixes.push(prefix.to_owned());
    }
    prefixes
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
