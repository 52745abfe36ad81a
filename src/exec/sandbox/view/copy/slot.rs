//! The places where a workspace's copies are kept. Each serves one view at a time, across all sessions.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::config::create_private_dir;

/// A further view waits until one of these is free.
const MAX_COPIES: usize = 4;
/// A command that was just stopped frees its copy within this time, which beats making a new one.
const MAX_WAIT_FOR_WARM_COPY: Duration = Duration::from_millis(600);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// A folder for one copy, which is locked until this value is dropped.
pub struct Slot {
    folder: PathBuf,
    _lock: File,
}

impl Slot {
    pub async fn claim(state_folder: &Path) -> io::Result<Self> {
        let started = Instant::now();
        loop {
            for index in 0..MAX_COPIES {
                let folder = state_folder.join("views").join(index.to_string());
                let may_use = index == 0 || folder.exists() || started.elapsed() > MAX_WAIT_FOR_WARM_COPY;
                if may_use && let Some(slot) = Self::try_lock(folder)? {
                    return Ok(slot);
                }
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    fn try_lock(folder: PathBuf) -> io::Result<Option<Self>> {
        create_private_dir(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let slot = Self { folder, _lock: lock };
        create_private_dir(&slot.tree())?;
        create_private_dir(&slot.caches())?;
        Ok(Some(slot))
    }

    /// The folder that stands for `/`. Each copied folder lies beneath it, at its whole path.
    pub fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    /// The folder for the build caches of commands in this copy.
    pub fn caches(&self) -> PathBuf {
        self.folder.join("caches")
    }

    pub fn manifest(&self) -> PathBuf {
        self.folder.join("manifest-1")
    }
}
