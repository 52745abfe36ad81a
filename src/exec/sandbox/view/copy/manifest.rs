//! Remembers which files of a copy are up to date, so that they need not be read again.
//!
//! An entry is a hash of the status of a file and of its copy. A write to either changes its change time, which no
//! program can set back, so a manifest that is old or lost only causes more copying.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Identifies one state of a file together with one state of its copy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pairing(u64);

impl Pairing {
    pub fn of(original: &Metadata, copy: &Metadata) -> Self {
        let status = |file: &Metadata| {
            let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(i64::cast_unsigned);
            [file.ino(), file.size(), times[0], times[1], times[2], times[3]]
        };
        let mut hasher = DefaultHasher::new();
        [status(original), status(copy)].as_flattened().hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// The pairings that are known to have the same content, in order.
pub struct Manifest(Vec<Pairing>);

impl Manifest {
    pub fn new(mut pairings: Vec<Pairing>) -> Self {
        pairings.sort_unstable();
        Self(pairings)
    }

    /// A manifest that cannot be read is empty.
    pub fn load(path: &Path) -> Self {
        let bytes = fs::read(path).unwrap_or_default();
        Self(bytes.as_chunks().0.iter().map(|entry| Pairing(u64::from_le_bytes(*entry))).collect())
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let entries: Vec<[u8; 8]> = self.0.iter().map(|pairing| pairing.0.to_le_bytes()).collect();
        crate::config::write_private(path, entries.as_flattened())
    }

    pub fn contains(&self, pairing: Pairing) -> bool {
        self.0.binary_search(&pairing).is_ok()
    }
}
