//! Knows which folder each workspace's state belongs to, so that the state follows a folder that is moved.
//!
//! State is found by the hash of the workspace's path. A record in each state folder holds that path, and marks by
//! which the same folder is recognised elsewhere.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{OLD_SCAN_CACHE, any_path, sessions};
use crate::config::{Home, ancestors_in_repository, write_private};
use crate::logging::LogError;

const FILE: &str = "workspace.json";
const FORMAT: u32 = 1;
const MAX_OLD_SCAN_BYTES: u64 = 16 << 10;

#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    format: u32,
    #[serde(with = "any_path")]
    root: PathBuf,
    /// A folder that has any one of these marks is this workspace.
    marks: Vec<String>,
    former_roots: Vec<String>,
}

impl Record {
    fn read(state_folder: &Path) -> Option<Self> {
        let json = std::fs::read(state_folder.join(FILE)).ok()?;
        serde_json::from_slice(&json).log_error("cannot read a workspace's record")
    }

    fn write(&self, state_folder: &Path) -> io::Result<()> {
        write_private(&state_folder.join(FILE), &serde_json::to_vec(self)?)
    }

    fn has_any(&self, marks: &[String]) -> bool {
        self.marks.iter().any(|mark| marks.contains(mark))
    }
}

/// The path of the workspace that a state folder belongs to, if it is recorded.
pub(super) fn recorded_root(state_folder: &Path) -> Option<PathBuf> {
    Record::read(state_folder).map(|record| record.root)
}

/// Records that `state_folder` belongs to the workspace at `root`, and returns the places where that was before.
pub fn register_workspace(state_folder: &Path, root: &Path) -> Vec<PathBuf> {
    let old = Record::read(state_folder);
    let former_roots = old.as_ref().map(|old| old.former_roots.clone()).unwrap_or_default();
    let record = Record { format: FORMAT, root: root.to_owned(), marks: marks_of(root), former_roots };
    if old.is_none_or(|old| old != record && old.format <= FORMAT) {
        record.write(state_folder).log_error("cannot record which folder a workspace is");
    }
    record.former_roots.iter().map(PathBuf::from).collect()
}

/// Brings along the state and the sessions of the workspace at `root`, if it has been moved there.
/// The same is done for the folders above it in its repository, as the memory belongs to the top one.
pub fn follow_moved_workspace(home: &Home, root: &Path) {
    for folder in ancestors_in_repository(root) {
        let state_folder = home.workspace(folder);
        if state_folder.exists() {
            register_workspace(&state_folder, folder);
        } else {
            adopt_moved_state(home, folder).log_error("cannot bring along the state of a moved workspace");
        }
    }
}

fn adopt_moved_state(home: &Home, root: &Path) -> io::Result<()> {
    let marks = marks_of(root);
    for entry in home.workspaces().read_dir().into_iter().flatten().flatten() {
        let Some(mut record) = Record::read(&entry.path()).or_else(|| record_from_old_scan(&entry.path(), root)) else {
            continue;
        };
        // If the old place still has the marks, this is a copy, and starts afresh.
        if record.format > FORMAT || !record.has_any(&marks) || record.has_any(&marks_of(&record.root)) {
            continue;
        }
        // In this order, a run that is cut off leaves the rest to the next one.
        for session in sessions(home, Some(&record.root)) {
            session.move_to(root)?;
        }
        record.former_roots.insert(0, record.root.to_string_lossy().into_owned());
        record.write(&entry.path())?;
        std::fs::rename(entry.path(), home.workspace(root))?;
        register_workspace(&home.workspace(root), root);
        tracing::info!(from = %record.root.display(), "the workspace was moved");
        break;
    }
    Ok(())
}

/// Version 0.1 kept no record. But its scan cache begins with the workspace's path, and has the inode and the change
/// time of each file, which a rename of the folder keeps. Returns a record if one of the first files is found in `root`.
fn record_from_old_scan(state_folder: &Path, root: &Path) -> Option<Record> {
    #[derive(Deserialize)]
    struct Scanned {
        path: PathBuf,
        stamp: Option<(u64, i64, i64)>,
    }
    let mut start = Vec::new();
    File::open(state_folder.join(OLD_SCAN_CACHE)).ok()?.take(MAX_OLD_SCAN_BYTES).read_to_end(&mut start).ok()?;
    let mut old_root = None;
    let mut rest = &start[..];
    loop {
        // Each entry follows a bracket or a comma.
        let mut entries = serde_json::Deserializer::from_slice(rest.get(1..)?).into_iter::<Scanned>();
        let scanned = entries.next()?.ok()?;
        rest = &rest[1 + entries.byte_offset()..];
        let old_root: &PathBuf = old_root.get_or_insert_with(|| scanned.path.clone());
        let file = root.join(scanned.path.strip_prefix(old_root).ok()?).symlink_metadata();
        if file.is_ok_and(|file| scanned.stamp == Some((file.ino(), file.ctime(), file.ctime_nsec()))) {
            return Some(Record {
                format: FORMAT,
                root: old_root.clone(),
                marks: marks_of(root),
                former_roots: Vec::new(),
            });
        }
    }
}

/// What stays the same when a folder is moved, and what no other folder has by chance.
fn marks_of(root: &Path) -> Vec<String> {
    let mut marks = Vec::new();
    // A rename keeps the inode. The time of birth tells it from a later folder that got the same number.
    if let Ok(folder) = root.metadata()
        && let Ok(Ok(born)) = folder.created().map(|born| born.duration_since(SystemTime::UNIX_EPOCH))
    {
        marks.push(format!("inode {} born {}", folder.ino(), born.as_nanos()));
    }
    // A move to another file system keeps modification times. Git writes this file once, when it makes a repository.
    // Whole seconds are no mark, because archives and images give many files the same.
    if let Some(top) = ancestors_in_repository(root).last()
        && let Ok(file) = top.join(".git/description").metadata()
        && let Ok(subfolder) = root.strip_prefix(top)
        && file.mtime_nsec() != 0
        && root.is_dir()
    {
        marks.push(format!(
            "repository made {}.{:09} folder /{}",
            file.mtime(),
            file.mtime_nsec(),
            subfolder.display()
        ));
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_state_of_the_first_release_follows_a_folder_that_was_renamed_before_the_upgrade() {
        let temp = tempfile::tempdir().unwrap();
        let home = Home::at(&temp.path().join("state"));
        let [old, new, other] = ["old", "new", "other"].map(|name| temp.path().join(name));
        write_private(&new.join("a.txt"), b"a").unwrap();
        write_private(&other.join("a.txt"), b"a").unwrap();
        let file = new.join("a.txt").metadata().unwrap();
        let scan = serde_json::json!([
            {"path": old, "version": "folder", "stamp": null},
            {"path": old.join("a.txt"), "stamp": [file.ino(), file.ctime(), file.ctime_nsec()]},
        ]);
        write_private(&home.workspace(&old).join(OLD_SCAN_CACHE), scan.to_string().as_bytes()).unwrap();

        follow_moved_workspace(&home, &other);
        assert!(!home.workspace(&other).exists());
        follow_moved_workspace(&home, &new);
        assert!(home.workspace(&new).join(OLD_SCAN_CACHE).exists());
        assert_eq!(register_workspace(&home.workspace(&new), &new), [old]);
    }
}
