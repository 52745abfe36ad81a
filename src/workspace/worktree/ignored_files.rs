//! Copies into a new worktree the ignored files that its tests need: dependencies, build output, and what
//! `.worktreeinclude` lists.
//!
//! Each is a clone or a copy, never a link, so that nothing done in the worktree reaches the checkout.

use std::fs::{self, File, FileTimes, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;

use super::git;
use crate::config::Origin;
use crate::workspace::{entries, kinds};
use crate::{platform, text};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// A larger folder is left out, unless `.worktreeinclude` lists it.
const MAX_FOLDER_BYTES: u64 = 2 << 30;
/// A larger file is not searched for the checkout's path.
const MAX_REPOINTED_BYTES: u64 = 1 << 20;

struct Entry {
    path: PathBuf,
    metadata: Metadata,
}

/// Copies what the worktree lacks. Returns a message for the user about each thing that was left out.
pub fn copy(origin: &Origin) -> Result<Vec<String>> {
    let includes = read_includes(&origin.original)?;
    let mut notices = Vec::new();
    for name in git::ignored(&origin.original)? {
        let path = origin.original.join(&name);
        let is_included =
            |entry: &Entry| includes.matched_path_or_any_parents(&entry.path, entry.metadata.is_dir()).is_ignore();
        let mut takes_all = is_made_by_a_tool(&path);
        if !takes_all && includes.is_empty() {
            continue;
        }
        let mut entries = walk(&path);
        if takes_all && size_of(&entries) > MAX_FOLDER_BYTES && !entries.first().is_some_and(is_included) {
            let limit = text::size(MAX_FOLDER_BYTES);
            notices.push(format!(
                "{} is over {limit}, and was left out. To copy it, list it in {INCLUDE_FILE}.",
                name.display()
            ));
            takes_all = false;
        }
        entries.retain(|entry| takes_all || is_included(entry));
        let copy_one = |entry: &Entry| copy_entry(origin, entry).with_context(|| entry.path.display().to_string());
        if let Err(error) = entries.par_iter().try_for_each(copy_one) {
            notices.push(format!("{} is incomplete in the worktree: {error:#}.", name.display()));
        }
    }
    Ok(notices)
}

/// Whether the worktree has an ignored file that no tool would make again, and that the checkout lacks in this form.
pub fn has_own(origin: &Origin) -> Result<bool> {
    for name in git::ignored(&origin.copy)? {
        let path = origin.copy.join(name);
        if is_made_by_a_tool(&path) {
            continue;
        }
        for entry in walk(&path).iter().filter(|entry| entry.metadata.is_file()) {
            let original = origin.original.join(entry.path.strip_prefix(&origin.copy)?);
            // A copy keeps the time of its original.
            if !original.metadata().is_ok_and(|file| file.modified().ok() == entry.metadata.modified().ok()) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn is_made_by_a_tool(path: &Path) -> bool {
    kinds::is_build_output(path) && !kinds::is_secret(path)
}

fn read_includes(top: &Path) -> Result<Gitignore> {
    let file = top.join(INCLUDE_FILE);
    let mut builder = GitignoreBuilder::new(top);
    if file.exists() {
        for line in text::read(&file).context(INCLUDE_FILE)?.lines() {
            builder.add_line(None, line).context(INCLUDE_FILE)?;
        }
    }
    builder.build().context(INCLUDE_FILE)
}

/// Lists `path` and all beneath it, without following a link.
fn walk(path: &Path) -> Vec<Entry> {
    let Ok(metadata) = path.symlink_metadata() else { return Vec::new() };
    // The bytecode of the project's own modules holds the checkout's paths.
    if path.ends_with("__pycache__") && !path.iter().any(|name| name == "site-packages") {
        return Vec::new();
    }
    let is_folder = metadata.is_dir();
    let mut found = vec![Entry { path: path.to_owned(), metadata }];
    if is_folder {
        found.extend(entries(path).flat_map(|child| walk(&child)));
    }
    found
}

fn size_of(entries: &[Entry]) -> u64 {
    entries.iter().map(|entry| entry.metadata.len()).sum()
}

fn copy_entry(origin: &Origin, entry: &Entry) -> Result<()> {
    let Entry { path: source, metadata } = entry;
    let destination = origin.copy.join(source.strip_prefix(&origin.original)?);
    if destination.symlink_metadata().is_ok() {
        return Ok(());
    }
    if metadata.is_dir() {
        return Ok(fs::create_dir_all(destination)?);
    }
    fs::create_dir_all(destination.parent().unwrap_or(&origin.copy))?;
    if metadata.is_symlink() {
        std::os::unix::fs::symlink(repoint_link(origin, source.read_link()?), destination)?;
    } else if metadata.is_file() {
        match repointed_text(origin, source, metadata.len())? {
            Some(text) => fs::write(&destination, text)?,
            None => platform::clone_or_copy(&File::open(source)?, &destination)?,
        }
        // Build output stays older than the fresh checkout, so whatever was built from other sources is built again.
        let copy = File::open(&destination)?;
        copy.set_times(FileTimes::new().set_modified(metadata.modified()?))?;
        copy.set_permissions(metadata.permissions())?;
    }
    Ok(())
}

fn repoint_link(origin: &Origin, target: PathBuf) -> PathBuf {
    let repointed = text::replace_path(target.as_os_str().as_bytes(), &origin.original, &origin.copy);
    repointed.map_or(target, |bytes| std::ffi::OsString::from_vec(bytes).into())
}

/// Makes the checkout's path in a text file name the worktree, as that of an editable install or a CMake cache must.
fn repointed_text(origin: &Origin, file: &Path, length: u64) -> io::Result<Option<Vec<u8>>> {
    // In a program's source, a name like `/app` may as well be part of a URL.
    let is_ambiguous = origin.original.parent() == Some(Path::new("/"));
    if length > MAX_REPOINTED_BYTES || (is_ambiguous && kinds::is_source(file) && !kinds::is_import_hook(file)) {
        return Ok(None);
    }
    let bytes = fs::read(file)?;
    Ok(if bytes.contains(&0) { None } else { text::replace_path(&bytes, &origin.original, &origin.copy) })
}
