//! Copies files into the blob store, within a budget: source code first, and then the smallest files.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::config::write_private;
use crate::edit::content::MAX_FILE_BYTES;
use crate::logging::LogError;
use crate::store::{Blobs, COPIES_CACHE, Hash, any_path};
use crate::text;
use crate::workspace::{Stamp, kinds};

/// How much of the workspace is copied before the first command.
const MAX_DATA_BYTES: u64 = 1 << 30;
/// Source code, and files that change later, still get a copy when data has used up its share.
const MAX_TOTAL_BYTES: u64 = MAX_DATA_BYTES + (512 << 20);
/// Each file counts as at least this much, because many small files are slow to copy too.
const MIN_BYTES_A_FILE: u64 = 8 << 10;

/// Makes the copies of one snapshot.
pub struct Copier {
    blobs: Blobs,
    /// What the copies of the files as they are now count against the budget.
    used_bytes: u64,
    data_limit: u64,
    /// The copies that an earlier session made. They spare reading a file that has not changed since.
    cached: HashMap<PathBuf, CachedCopy>,
    cancel: CancellationToken,
    /// The first failure to write to the store.
    error: Option<io::Error>,
}

/// An entry of the cache file.
#[derive(Serialize, Deserialize)]
pub struct CachedCopy {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub stamp: Stamp,
    pub hash: Hash,
}

/// Reads the cache of copies. It is empty if there is none, or if it is damaged.
pub fn read_cache(state_folder: &Path) -> Vec<CachedCopy> {
    let Ok(json) = std::fs::read(state_folder.join(COPIES_CACHE)) else { return Vec::new() };
    serde_json::from_slice(&json).log_error("cannot read the cache of copies").unwrap_or_default()
}

/// Orders files by how much a copy is worth: source code first, and then by size.
pub fn priority(path: &Path, stamp: &Stamp) -> impl Ord + use<> {
    (!kinds::is_source(path), stamp.size)
}

impl Copier {
    /// Starts on the first copy of a workspace, which `cancel` interrupts.
    pub fn new(blobs: &Blobs, state_folder: &Path, cancel: &CancellationToken) -> Self {
        let cached = read_cache(state_folder).into_iter().map(|copy| (copy.path.clone(), copy)).collect();
        // Data must not fill the disk.
        let data_limit = MAX_DATA_BYTES.min(blobs.free_bytes() / 2);
        Self { blobs: blobs.clone(), used_bytes: 0, data_limit, cached, cancel: cancel.clone(), error: None }
    }

    /// Ends the first copy, and leaves a note of `copies` for the next session.
    pub fn finish_first_copy(&mut self, state_folder: &Path, mut copies: Vec<CachedCopy>, started: SystemTime) {
        copies.retain(|copy| copy.stamp.is_settled(started));
        let is_cached = |copy: &CachedCopy| self.cached.get(&copy.path).is_some_and(|old| old.stamp == copy.stamp);
        if copies.len() != self.cached.len() || !copies.iter().all(is_cached) {
            let json = serde_json::to_vec(&copies).map_err(io::Error::from);
            json.and_then(|json| write_private(&state_folder.join(COPIES_CACHE), &json))
                .log_error("cannot save the cache of copies");
        }
        self.cached = HashMap::new();
        self.cancel = CancellationToken::new();
        self.data_limit = MAX_TOTAL_BYTES.min(self.used_bytes + self.blobs.free_bytes() / 2);
    }

    /// Copies a file if the budget has room for it.
    pub fn copy_within_budget(&mut self, path: &Path, stamp: &Stamp) -> Option<Hash> {
        let total = self.used_bytes + cost(stamp);
        if total > MAX_TOTAL_BYTES || (total > self.data_limit && !kinds::is_source(path)) {
            return None;
        }
        self.copy(path, stamp)
    }

    /// Returns `None` if the file is too large or cannot be read, or if the store has failed.
    pub fn copy(&mut self, path: &Path, stamp: &Stamp) -> Option<Hash> {
        if stamp.size > MAX_FILE_BYTES || self.error.is_some() {
            return None;
        }
        if self.cancel.is_cancelled() {
            self.error = Some(io::ErrorKind::Interrupted.into());
            return None;
        }
        let hash = match self.cached.get(path) {
            Some(old) if old.stamp == *stamp && self.blobs.size(&old.hash) == Some(stamp.size) => old.hash.clone(),
            _ => self.store(&text::read_bytes(path, MAX_FILE_BYTES).log_error("cannot read a file for undo")?)?,
        };
        self.count(stamp);
        Some(hash)
    }

    /// Stores content outside the budget, as it is a version that a checkpoint needs.
    pub fn store(&mut self, bytes: &[u8]) -> Option<Hash> {
        match self.blobs.put(bytes) {
            Ok(hash) => Some(hash),
            Err(error) => {
                self.error.get_or_insert(error);
                None
            }
        }
    }

    /// Counts the copy of a file against the budget.
    pub fn count(&mut self, stamp: &Stamp) {
        self.used_bytes += cost(stamp);
    }

    /// Frees the share of a copy whose file has changed.
    pub fn release(&mut self, stamp: &Stamp) {
        self.used_bytes = self.used_bytes.saturating_sub(cost(stamp));
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }
}

fn cost(stamp: &Stamp) -> u64 {
    stamp.size.max(MIN_BYTES_A_FILE)
}
