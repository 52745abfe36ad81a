//! File contents, stored once under their BLAKE3 hash.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::{create_private_dir, write_private};

/// Past this many blobs, it is quicker to sync their whole file system than each of them.
const MAX_SYNCED_SINGLY: usize = 64;

/// The first 128 bits of a BLAKE3 hash, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hash(String);

/// A folder of file contents, each named by its hash.
#[derive(Clone)]
pub struct Blobs {
    folder: PathBuf,
}

impl Hash {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).to_hex()[..32].to_owned())
    }
}

impl Blobs {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        create_private_dir(&folder)?;
        Ok(Self { folder })
    }

    /// Stores the bytes, unless they are stored already. They survive a power cut only after [`Self::sync`].
    pub fn put(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = Hash::of(bytes);
        // A power cut may have left other bytes under this name.
        if !std::fs::read(self.folder.join(&hash.0)).is_ok_and(|stored| stored == bytes) {
            write_private(&self.folder.join(&hash.0), bytes)?;
        }
        Ok(hash)
    }

    /// Fails if the stored bytes do not match their hash.
    pub fn get(&self, hash: &Hash) -> io::Result<Vec<u8>> {
        let bytes = std::fs::read(self.folder.join(&hash.0))?;
        if Hash::of(&bytes) == *hash { Ok(bytes) } else { Err(io::Error::other("its stored copy is damaged")) }
    }

    pub fn size(&self, hash: &Hash) -> Option<u64> {
        self.folder.join(&hash.0).metadata().ok().map(|metadata| metadata.len())
    }

    /// Waits until these blobs are on the disk.
    pub fn sync<'a>(&self, hashes: impl Iterator<Item = &'a Hash>) -> io::Result<()> {
        let hashes: HashSet<&Hash> = hashes.collect();
        if hashes.is_empty() {
            return Ok(());
        }
        if hashes.len() > MAX_SYNCED_SINGLY {
            return crate::platform::sync_file_system(&self.folder);
        }
        for hash in hashes {
            sync_path(&self.folder.join(&hash.0))?;
        }
        sync_path(&self.folder)
    }

    /// The free space of the store's file system. It is `u64::MAX` if the system does not say.
    pub fn free_bytes(&self) -> u64 {
        match nix::sys::statvfs::statvfs(&self.folder) {
            #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
            Ok(disk) if disk.blocks() > 0 => {
                (disk.blocks_available() as u64).saturating_mul(disk.fragment_size() as u64)
            }
            _ => u64::MAX,
        }
    }

    /// Removes every blob but those wanted.
    pub fn keep_only(&self, wanted: &HashSet<Hash>) -> io::Result<()> {
        for entry in self.folder.read_dir()?.flatten() {
            if !wanted.contains(&Hash(entry.file_name().to_string_lossy().into_owned())) {
                std::fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

/// Waits until a file's content, or a folder's list of names, is on the disk.
pub fn sync_path(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}
