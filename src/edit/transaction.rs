//! Writes several files or none.
//!
//! Before the first file is touched, an intent file records each path's old and new version. It is removed when all
//! are written. If the process dies in between, the next start finds the intent and rolls the files back.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::checkpoint::Change;
use super::content::{Content, Version};
use super::write::{put, remove_temporary};
use crate::logging::LogError;
use crate::store::Blobs;

const INTENT_FORMAT: u32 = 1;
const INTENT_PREFIX: &str = "intent-";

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

    fn check_possible(&self) -> Result<()> {
        ensure!(Content::read(&self.path)? == self.before, "it changed while the edit was being applied");
        let rewrites_file = self.before.bytes().zip(self.after.bytes()).is_some_and(|(before, after)| before != after);
        ensure!(!rewrites_file || access(&self.path, AccessFlags::W_OK).is_ok(), "it is read-only");
        Ok(())
    }
}

/// Carries out all the writes or none, and returns what changed.
///
/// `record` runs once the files are written. If it fails, they are rolled back too.
pub fn commit(
    writes: Vec<Write>,
    blobs: &Blobs,
    intent_folder: &Path,
    record: impl FnOnce(&[Change]) -> io::Result<()>,
) -> Result<Vec<Change>> {
    let writes = in_order(with_missing_folders(writes));
    for write in &writes {
        write.check_possible().with_context(|| write.path.display().to_string())?;
    }
    let changes: io::Result<_> = writes.iter().map(|write| write.store(blobs)).collect();
    let intent = Intent { format: INTENT_FORMAT, changes: changes.context("cannot keep a copy for undo")? };
    let mut intent_file =
        tempfile::Builder::new().prefix(INTENT_PREFIX).tempfile_in(intent_folder).context("cannot record the edit")?;
    intent_file.as_file().lock()?;
    intent_file.write_all(&serde_json::to_vec(&intent)?).context("cannot record the edit")?;

    let written = write_all(&writes).and_then(|()| record(&intent.changes).context("cannot record the edit for undo"));
    if let Err(error) = written {
        if let Err(rollback_error) = roll_back(&intent.changes, blobs) {
            intent_file.keep().log_error("cannot keep the record of a failed edit");
            bail!(
                "{error:#}; putting the files back failed too ({rollback_error:#}) and is tried again at the next start"
            );
        }
        return Err(error);
    }
    Ok(intent.changes)
}

fn write_all(writes: &[Write]) -> Result<()> {
    for write in writes {
        put(&write.path, &write.after).with_context(|| format!("cannot write {}", write.path.display()))?;
    }
    Ok(())
}

/// Rolls back the commits of processes that died, and returns the files that were part of them.
pub fn recover(blobs: &Blobs, intent_folder: &Path) -> Result<Vec<PathBuf>> {
    let mut restored = Vec::new();
    for entry in intent_folder.read_dir()?.flatten() {
        if !entry.file_name().to_string_lossy().starts_with(INTENT_PREFIX) {
            continue;
        }
        // A commit that is still running holds the lock, has yet to write its intent, or has just removed it.
        let Ok(file) = File::open(entry.path()) else { continue };
        if file.try_lock().is_err() || file.metadata()?.len() == 0 || !entry.path().exists() {
            continue;
        }
        // If the intent is incomplete, its process died before it touched any file.
        if let Ok(intent) = serde_json::from_reader::<_, Intent>(io::BufReader::new(&file)) {
            roll_back(&intent.changes, blobs)?;
            restored.extend(intent.changes.into_iter().filter(Change::is_file).map(|change| change.path));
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
    writes.extend(missing.into_iter().map(|path| Write { path, before: Content::Absent, after: Content::Folder }));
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
    for change in changes.iter().rev() {
        remove_temporary(&change.path);
        let now = Content::read(&change.path).unwrap_or(Content::Absent);
        let before = change.before.load(blobs)?;
        let after = change.after.load(blobs)?;
        let is_half_written = change.before != Version::Absent
            && now.bytes().zip(after.bytes()).is_some_and(|(now, after)| after.starts_with(now));
        if now != before && (now == after || is_half_written) {
            put(&change.path, &before).with_context(|| change.path.display().to_string())?;
        }
    }
    Ok(())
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
            let blobs = Blobs::open(path("blobs")).unwrap();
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
            let changes = writes.iter().map(|write| write.store(&blobs).unwrap()).collect();
            let intent = Intent { format: INTENT_FORMAT, changes };
            fs::write(path("intent-dead"), serde_json::to_vec(&intent).unwrap()).unwrap();
            for write in &writes[..written] {
                put(&write.path, &write.after).unwrap();
            }
            fs::write(temporary_path(&path("c")), "ne").unwrap();

            assert_eq!(recover(&blobs, folder.path()).unwrap().len(), 3);
            assert_eq!([fs::read(path("a")).unwrap(), fs::read(path("c")).unwrap()], [&b"one"[..], b"three"]);
            assert_eq!(folder.path().read_dir().unwrap().count(), 3, "only a, c and the blobs remain");
        }
    }
}
