//! Notices Python tests that pass on an installed copy of the changed package, and so say nothing about the change.
//!
//! That happens after a plain `pip install .`, or when an editable install names another checkout. Which copy a run
//! imports depends on the runner and its settings, so it is not worked out but tried.

use std::path::{Path, PathBuf};

use super::change::with_overrides;
use super::{Check, CheckRunner, Purpose, Run};
use crate::edit::Content;
use crate::exec::{self, ViewFile};
use crate::lang;

const PACKAGE_MARKER: &str = "__init__.py";
/// A module that ends the process which loads it. An exception could be caught.
const TRIPWIRE: &str = "__import__(\"os\")._exit(97)\n";

/// Why a run's passing tests may not be about the change. Each variant holds a clause for the user.
pub enum Doubt {
    NotLoaded(String),
    /// There is another copy, and no private view in which to try which one is loaded.
    Untried(String),
}

/// A changed package or module of which Python has another version.
struct Duplicate {
    /// The project's file that every import of it loads first.
    entry: PathBuf,
    /// The folder that holds the other version.
    elsewhere: PathBuf,
}

/// Runs nothing unless one of the `changed` files has an installed copy that differs. `unwritten` has the files of the
/// change that are not on disk yet.
pub async fn doubt(
    runner: &mut impl CheckRunner,
    check: &Check,
    run: &Run,
    changed: &[&Path],
    unwritten: &[ViewFile],
) -> Option<Doubt> {
    let languages = check.languages();
    let changed: Vec<&Path> = changed
        .iter()
        .copied()
        .filter(|path| path.extension().is_some_and(|extension| extension == "py"))
        .filter(|path| lang::of(path).is_some_and(|python| languages.is_empty() || languages.contains(&python)))
        .collect();
    if changed.is_empty() || !run.has_passing_tests() {
        return None;
    }
    for Duplicate { entry, elsewhere } in duplicates(&check.folder, &changed, unwritten) {
        let tripwire = (entry.clone(), Content::Absent.with_bytes(TRIPWIRE.as_bytes()));
        let files = with_overrides(unwritten, vec![tripwire]);
        let shown = if entry.ends_with(PACKAGE_MARKER) { entry.parent()? } else { &entry };
        let name = shown.strip_prefix(&check.folder).ok()?.display();
        let elsewhere = elsewhere.display();
        match runner.run_in_view(check, &check.command, &files, Purpose::Tripwire).await {
            Ok(tried) if tried.has_same_result(run) => {
                return Some(Doubt::NotLoaded(format!(
                    "its tests do not load {name}, of which Python has another copy in {elsewhere}; \
                     install this one with `pip install -e .`"
                )));
            }
            Ok(_) => {}
            Err(_) => return Some(Doubt::Untried(format!("it may have tested the copy of {name} in {elsewhere}"))),
        }
    }
    None
}

fn duplicates(project: &Path, changed: &[&Path], unwritten: &[ViewFile]) -> Vec<Duplicate> {
    let mut folders = exec::python_import_folders(project);
    folders.retain(|folder| folder.is_dir());
    let mut found: Vec<Duplicate> = Vec::new();
    for file in changed {
        if !file.strip_prefix(project).is_ok_and(|relative| !lang::is_test(relative)) {
            continue;
        }
        let entry = entry_of(file, project);
        if !found.iter().any(|duplicate| duplicate.entry == entry)
            && let Some(elsewhere) = folder_with_other_version(file, project, &folders, unwritten)
        {
            found.push(Duplicate { entry, elsewhere });
        }
    }
    found
}

/// Returns the `__init__.py` of the outermost package around `file`, or the file itself if it is in none.
fn entry_of(file: &Path, project: &Path) -> PathBuf {
    let markers = folders_above(file, project).map(|folder| folder.join(PACKAGE_MARKER));
    markers.take_while(|marker| marker.exists()).last().unwrap_or_else(|| file.to_owned())
}

/// Returns the one of `folders` that has a different file under a name by which `file` could be imported.
fn folder_with_other_version(
    file: &Path,
    project: &Path,
    folders: &[PathBuf],
    unwritten: &[ViewFile],
) -> Option<PathBuf> {
    let own_bytes = match unwritten.iter().find(|(path, _)| path == file) {
        Some((_, content)) => content.bytes().map(|bytes| bytes.to_vec()),
        None => std::fs::read(file).ok(),
    };
    // A namespace package has no marker, so any folder that is not a package may be where the name starts.
    for start in folders_above(file, project).filter(|folder| !folder.join(PACKAGE_MARKER).exists()) {
        let name = file.strip_prefix(start).ok()?;
        for folder in folders {
            if let Ok(other) = folder.join(name).canonicalize()
                && other != file
                && std::fs::read(other).is_ok_and(|bytes| Some(bytes) != own_bytes)
            {
                return Some(folder.clone());
            }
        }
    }
    None
}

/// Returns the folders around `file`, from the nearest up to `project`.
fn folders_above<'a>(file: &'a Path, project: &'a Path) -> impl Iterator<Item = &'a Path> {
    file.ancestors().skip(1).take_while(move |folder| folder.starts_with(project))
}
