//! Tells from a file's metadata, without reading it, that it has not changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A file that changed this recently can change again without getting a new time.
const CLOCK_TICK: Duration = Duration::from_millis(30);

/// The metadata that any write to a file changes. Times are seconds and nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// The status change time, which programs cannot set back.
    pub changed: (i64, i64),
    pub modified: (i64, i64),
    /// The permission bits.
    pub mode: u32,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            mode: metadata.mode() & 0o7777,
        }
    }

    pub fn changed_at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32)
    }

    /// Whether any write after the moment `now` is sure to give the file another stamp.
    pub fn is_settled(&self, now: SystemTime) -> bool {
        self.changed_at() + CLOCK_TICK < now
    }
}
