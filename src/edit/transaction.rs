//! Writes several files or none, even across a kill or a power cut.
//!
//! Each of these is on the disk before the next begins: the copies of both versions; an intent file that names them;
//! the files themselves; the checkpoint's record; and the removal of the intent. If the process dies in between, the
//! next start finds the intent and rolls the files back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::checkpoint::Change;
use super::claims::Claims;
use super::content::{Content, Version};
use super::undo_store::UndoStore;
use super::write::{Durability, put, remove_temporary, set_folder_mode};
use crate::logging::LogError;
use crate::store::{Blobs, sync_path, try_lock_patiently};

const INTENT_FORMAT: u32 = 2;
const INTENT_PREFIX: &str = "intent-";

/// What to do about a file or folder that its owner has made read-only.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadOnlyFiles {
    Refuse,
    /// Undo restores such files, since a command did change them.
    Replace,
}

/// A path that must hold `before` now, and is to hold `after`.
#[derive(Clone, Debug)]
pub struct Write {
    pub path: PathBuf,
    pub before: Content,
    pub after: Content,
}

/// The stored form of a commit in progress. Its process keeps the file locked.
#[derive(Serialize, Deserialize)]
struct Intent {
    format: u32,
    changes: Vec<Change>,
}

impl Write {
    /// Keeps a copy of both sides.
    fn store(&self, blobs: &Blobs) -> io::Result<Change> {
        Ok(Change { path: self.path.clone(), before: self.before.store(blobs)?, after: self.after.store(blobs)? })
    }

    fn check_possible(&self, read_only: ReadOnlyFiles) -> Result<()> {
        ensure!(Content::read(&self.path)? == self.before, "it changed while the edit was being applied");
        let rewrites_file = self.before.bytes().zip(self.after.bytes()).is_some_and(|(before, after)| before != after);
        if rewrites_file && read_only == ReadOnlyFiles::Refuse {
            ensure!(access(&self.path, AccessFlags::W_OK).is_ok(), "it is read-only");
        }
        Ok(())
    }
}

/// Carries out all the writes or none, and returns what changed.
///
/// `record` runs once the files are written. If it fails, they are rolled back too.
pub fn commit(
    writes: Vec<Write>,
    read_only: ReadOnlyFiles,
    store: &UndoStore,
    claims: &Claims,
    record: impl FnOnce(&[Change]) -> io::Result<()>,
) -> Result<Vec<Change>> {
    let writes = in_order(with_missing_folders(writes));
    for write in &writes {
        write.check_possible(read_only).with_context(|| write.path.display().to_string())?;
    }
    let changes = store_copies(&writes, store.blobs()).context("cannot keep a copy for undo")?;
    let intent_file = write_intent(&changes, store).context("cannot record the edit")?;
    let _claim = claims.claim(writes.iter().map(|write| &write.path));

    let written =
        write_all(&writes, read_only).and_then(|()| record(&changes).context("cannot record the edit for undo"));
    if let Err(error) = written {
        if let Err(rollback_error) = roll_back(&changes, store.blobs()) {
            intent_file.keep().log_error("cannot keep the record of a failed edit");
            bail!(
                "{error:#}; putting the files back failed too ({rollback_error:#}) and is tried again at the next start"
            );
        }
        return Err(error);
    }
    intent_file
        .close()
        .and_then(|()| sync_path(store.folder()))
        .log_error("cannot remove the record of a finished edit");
    Ok(changes)
}

fn store_copies(writes: &[Write], blobs: &Blobs) -> io::Result<Vec<Change>> {
    let changes: Vec<Change> = writes.iter().map(|write| write.store(blobs)).collect::<io::Result<_>>()?;
    blobs.sync(changes.iter().flat_map(Change::hashes))?;
    Ok(changes)
}

/// The file is locked, and is removed when it is dropped.
fn write_intent(changes: &[Change], store: &UndoStore) -> io::Result<NamedTempFile> {
    let stored = |change: &Change| Change { path: store.stored_path(&change.path), ..change.clone() };
    let intent = Intent { format: INTENT_FORMAT, changes: changes.iter().map(stored).collect() };
    let mut file = tempfile::Builder::new().prefix(INTENT_PREFIX).tempfile_in(store.folder())?;
    file.as_file().lock()?;
    file.write_all(&serde_json::to_vec(&intent)?)?;
    file.as_file().sync_data()?;
    sync_path(store.folder())?;
    Ok(file)
}

fn write_all(writes: &[Write], read_only: ReadOnlyFiles) -> Result<()> {
    let parents: BTreeSet<&Path> = writes.iter().filter_map(|write| write.path.parent()).collect();
    let mut folder_modes = if read_only == ReadOnlyFiles::Replace { open_folders(&parents) } else { BTreeMap::new() };
    let written = writes.iter().try_for_each(|write| {
        if let Content::Folder { mode } = write.after {
            folder_modes.insert(write.path.clone(), mode);
        }
        put(&write.path, &write.after, Durability::Synced)
            .with_context(|| format!("cannot write {}", write.path.display()))
    });
    for folder in parents.into_iter().filter(|folder| folder.is_dir()) {
        sync_path(folder).log_error("cannot sync a folder");
    }
    // The inner folders come first, since an outer one's mode may shut them off.
    for (folder, mode) in folder_modes.iter().rev() {
        set_folder_mode(folder, *mode).log_error("cannot set a folder's mode");
    }
    written
}

/// Makes the read-only ones among these folders writable, and returns the modes that they had.
fn open_folders(folders: &BTreeSet<&Path>) -> BTreeMap<PathBuf, u32> {
    let mut modes = BTreeMap::new();
    for folder in folders {
        if let Ok(mode) = folder.metadata().map(|metadata| metadata.mode() & 0o7777)
            && mode & 0o200 == 0
            && set_folder_mode(folder, mode | 0o700).is_ok()
        {
            modes.insert(folder.to_path_buf(), mode);
        }
    }
    modes
}

/// Rolls back the commits of processes that died, and returns the files that were part of them.
pub fn recover(store: &UndoStore) -> Result<Vec<PathBuf>> {
    let mut restored = Vec::new();
    for entry in store.folder().read_dir()?.flatten() {
        if !entry.file_name().to_string_lossy().starts_with(INTENT_PREFIX) {
            continue;
        }
        // A commit that is still running holds the lock, has yet to write its intent, or has just removed it.
        let Ok(file) = File::open(entry.path()) else { continue };
        if try_lock_patiently(&file).is_err() || file.metadata()?.len() == 0 || !entry.path().exists() {
            continue;
        }
        // If the intent is incomplete, its process died before it touched any file.
        if let Ok(Intent { format, mut changes }) = serde_json::from_reader(io::BufReader::new(&file)) {
            ensure!(format <= INTENT_FORMAT, "{} was written by a newer release", entry.path().display());
            for change in &mut changes {
                change.path = store.present_path(&change.path);
            }
            roll_back(&changes, store.blobs())?;
            restored.extend(changes.into_iter().filter(Change::is_file).map(|change| change.path));
        }
        fs::remove_file(entry.path())?;
    }
    Ok(restored)
}

/// Adds a write for each folder that must be created for the others.
fn with_missing_folders(mut writes: Vec<Write>) -> Vec<Write> {
    let mut missing = BTreeSet::new();
    for write in writes.iter().filter(|write| write.after != Content::Absent) {
        let parents = write.path.ancestors().skip(1);
        missing.extend(parents.take_while(|folder| folder.symlink_metadata().is_err()).map(Path::to_owned));
    }
    for write in &writes {
        missing.remove(&write.path);
    }
    for path in missing {
        let mut after = Content::new_folder();
        // A new folder inherits the set-group-id bit, which keeps a shared project shared.
        if let Content::Folder { mode } = &mut after
            && let Some(parent) = path.ancestors().find_map(|folder| folder.metadata().ok())
        {
            *mode |= parent.mode() & 0o2000;
        }
        writes.push(Write { path, before: Content::Absent, after });
    }
    writes
}

/// Removals come first, from the inside out. The rest follow from the outside in.
fn in_order(mut writes: Vec<Write>) -> Vec<Write> {
    writes.sort_by_key(|write| {
        let depth = write.path.components().count() as isize;
        if write.after == Content::Absent { -depth } else { depth }
    });
    writes
}

/// Restores each path that holds what the commit wrote, or the start of it. Anything else is the user's later work.
fn roll_back(changes: &[Change], blobs: &Blobs) -> Result<()> {
    let mut writes = Vec::new();
    for change in changes.iter().rev() {
        remove_temporary(&change.path);
        let now = Content::read(&change.path).unwrap_or(Content::Absent);
        let before = change.before.load(blobs)?;
        let after = change.after.load(blobs)?;
        let is_half_written = change.before != Version::Absent
            && now.bytes().zip(after.bytes()).is_some_and(|(now, after)| after.starts_with(now));
        // A folder gets its exact mode only at the end of a commit.
        let is_written = now == after || (now.is_folder() && after.is_folder());
        if now != before && (is_written || is_half_written) {
            writes.push(Write { path: change.path.clone(), before: now, after: before });
        }
    }
    write_all(&writes, ReadOnlyFiles::Replace)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::write::temporary_path;

    #[test]
    fn a_commit_killed_at_any_point_is_rolled_back_by_the_next_start() {
        for written in 0..=4 {
            let folder = tempfile::tempdir().unwrap();
            let path = |name: &str| folder.path().join(name);
            let state = tempfile::tempdir().unwrap();
            let store = UndoStore::open(folder.path(), state.path()).unwrap();
            let write = |name: &str, before: Option<&str>| {
                before.inspect(|text| fs::write(path(name), text).unwrap());
                let before = Content::read(&path(name)).unwrap();
                Write { path: path(name), after: before.with_bytes(*b"new"), before }
            };
            let writes = in_order(with_missing_folders(vec![
                write("a", Some("one")),
                write("sub/b", None),
                write("c", Some("three")),
            ]));
            let changes = store_copies(&writes, store.blobs()).unwrap();
            let (intent, _) = write_intent(&changes, &store).unwrap().keep().unwrap();
            for write in &writes[..written] {
                put(&write.path, &write.after, Durability::Unsynced).unwrap();
            }
            fs::write(temporary_path(&path("c")), "ne").unwrap();

            // The killed process's child keeps the lock for a moment.
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(20));
                drop(intent);
            });

            assert_eq!(recover(&store).unwrap().len(), 3);
            assert_eq!([fs::read(path("a")).unwrap(), fs::read(path("c")).unwrap()], [&b"one"[..], b"three"]);
            assert_eq!(folder.path().read_dir().unwrap().count(), 2, "only a and c remain");
        }
    }
}
