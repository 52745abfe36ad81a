//! Tells from a file's metadata, without reading it, that it has not changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Differs after any write to a file. It holds the status change time, which programs cannot set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            changed_seconds: metadata.ctime(),
            changed_nanoseconds: metadata.ctime_nsec(),
        }
    }
}
