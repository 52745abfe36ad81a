//! Keeps the copies and caches of all workspaces together within bounds.
//!
//! Only what undo keeps and what can be made again is removed. Sessions, memory, rules and feature progress stay.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::workspaces::recorded_root;
use super::{SessionSummary, sessions};
use crate::config::Home;
use crate::logging::LogError;

const MAX_BYTES: u64 = 4 << 30;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A workspace whose folder is gone loses its copies this long after it was last used.
const MAX_TIME_GONE: Duration = DAY.saturating_mul(30);

// The names in a workspace's state folder.
pub const CHECKPOINTS: &str = "checkpoints";
pub const BLOBS: &str = "blobs";
pub const COPIES_CACHE: &str = "copies-1.json";
/// What version 0.1 kept in place of [`COPIES_CACHE`].
pub const OLD_SCAN_CACHE: &str = "scan-cache-1.json";
/// A lock that each process in the workspace holds shared. Its modification time is that of the last start.
pub const IN_USE: &str = "in-use";
/// The starts of the names of what may be removed. The blobs come after what names them, in case the removal is cut off.
const REMOVABLE: [&str; 7] = [CHECKPOINTS, COPIES_CACHE, OLD_SCAN_CACHE, BLOBS, "cache-layers", "embeddings-", "views"];

/// Its modification time is when the sizes were last added up.
const LAST_MEASURED: &str = "last-measured";

/// A workspace's state folder that holds something removable.
struct StateFolder {
    path: PathBuf,
    last_used: SystemTime,
    removable: Vec<PathBuf>,
}

/// Removes the copies of the workspaces that are gone and have long been unused.
pub fn prune_gone_workspaces(home: &Home) {
    let mut all_sessions = None;
    for folder in state_folders(home) {
        if age(folder.last_used) > MAX_TIME_GONE && folder.is_root_gone(home, &mut all_sessions) {
            folder.empty();
        }
    }
}

/// Keeps the total size under the cap, by removing the copies of the workspaces that were used longest ago.
/// Adding up the sizes can take seconds, so it is done once a day.
pub fn enforce_size_cap(home: &Home) {
    let last_measured = home.state.join(LAST_MEASURED);
    let is_recent = modified(&last_measured).is_some_and(|time| time.elapsed().is_ok_and(|age| age < DAY));
    if !is_recent {
        shrink_to(state_folders(home), MAX_BYTES);
        File::create(&last_measured).log_error("cannot note when the state folder was measured");
    }
}

fn state_folders(home: &Home) -> Vec<StateFolder> {
    let mut folders = Vec::new();
    for entry in home.workspaces().read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        let removable = removable_in(&path);
        if !removable.is_empty()
            && let Some(last_used) = modified(&path.join(IN_USE)).or_else(|| modified(&path))
        {
            folders.push(StateFolder { path, last_used, removable });
        }
    }
    folders
}

fn removable_in(folder: &Path) -> Vec<PathBuf> {
    let names: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
    let mut removable = Vec::new();
    for start in REMOVABLE {
        let matching = names.iter().filter(|name| name.as_encoded_bytes().starts_with(start.as_bytes()));
        removable.extend(matching.map(|name| folder.join(name)));
    }
    removable
}

fn shrink_to(mut folders: Vec<StateFolder>, max_bytes: u64) {
    folders.sort_by_key(|folder| folder.last_used);
    let sizes: Vec<u64> = folders.iter().map(StateFolder::removable_bytes).collect();
    let mut total: u64 = sizes.iter().sum();
    for (folder, size) in folders.iter().zip(sizes) {
        if total > max_bytes && folder.empty() {
            total -= size;
        }
    }
}

impl StateFolder {
    /// Version 0.1 did not record a state folder's workspace, but its sessions name it.
    fn is_root_gone(&self, home: &Home, all_sessions: &mut Option<Vec<SessionSummary>>) -> bool {
        let root = recorded_root(&self.path).or_else(|| {
            let all_sessions = all_sessions.get_or_insert_with(|| sessions(home, None));
            all_sessions.iter().map(|session| &session.root).find(|root| home.workspace(root) == self.path).cloned()
        });
        root.is_some_and(|root| matches!(root.try_exists(), Ok(false)))
    }

    fn removable_bytes(&self) -> u64 {
        self.removable.iter().map(|path| disk_usage(path)).sum()
    }

    /// Removes what may be removed, unless the workspace is in use. Returns whether it did.
    fn empty(&self) -> bool {
        let Ok(lock) = File::options().append(true).create(true).open(self.path.join(IN_USE)) else { return false };
        if lock.try_lock().is_err() {
            return false;
        }
        tracing::info!(folder = %self.path.display(), "removing a workspace's copies");
        let removed = self.removable.iter().try_for_each(|path| remove(path));
        removed.log_error("cannot remove a workspace's copies").is_some()
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn disk_usage(path: &Path) -> u64 {
    let walk = ignore::WalkBuilder::new(path).standard_filters(false).build();
    walk.flatten().filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.blocks() * 512).sum()
}

/// Removes a file or a tree. Build caches hold folders that even their owner must first make writable.
fn remove(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
    if !metadata.is_dir() {
        return fs::remove_file(path);
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    for entry in path.read_dir()? {
        remove(&entry?.path())?;
    }
    fs::remove_dir(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::register_workspace;

    /// Makes the state of a workspace that was last used `days` ago, and returns its folder.
    fn used(home: &Home, root: &Path, days: u32) -> PathBuf {
        let folder = home.workspace(root);
        fs::create_dir_all(folder.join(BLOBS)).unwrap();
        fs::write(folder.join(BLOBS).join("blob"), vec![1; 1 << 20]).unwrap();
        fs::write(folder.join("rules.toml"), "").unwrap();
        File::create(folder.join(IN_USE)).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
        register_workspace(&folder, root);
        folder
    }

    #[test]
    fn only_a_workspace_that_is_gone_and_long_unused_loses_its_copies() {
        let temp = tempfile::tempdir().unwrap();
        let home = Home::at(&temp.path().join("state"));
        let long_gone = used(&home, &temp.path().join("long gone"), 31);
        let just_gone = used(&home, &temp.path().join("just gone"), 29);
        let present = used(&home, temp.path(), 400);
        prune_gone_workspaces(&home);
        assert!(!long_gone.join(BLOBS).exists() && long_gone.join("rules.toml").exists());
        assert!(just_gone.join(BLOBS).exists() && present.join(BLOBS).exists());
    }

    #[test]
    fn past_the_cap_the_longest_unused_workspace_that_is_not_open_loses_its_copies() {
        let temp = tempfile::tempdir().unwrap();
        let home = Home::at(temp.path());
        let [open, older, newer] = [3, 2, 1].map(|days| used(&home, &temp.path().join(days.to_string()), days));
        let lock = File::open(open.join(IN_USE)).unwrap();
        lock.lock_shared().unwrap();
        shrink_to(state_folders(&home), 5 << 19);
        assert_eq!([open, older, newer].map(|folder| folder.join(BLOBS).exists()), [true, false, true]);
    }
}
