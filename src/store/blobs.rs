//! File contents, stored once under their BLAKE3 hash.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{create_private_dir, write_private};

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

    /// Stores the bytes, unless they are stored already.
    pub fn put(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = Hash::of(bytes);
        if self.size(&hash) != Some(bytes.len() as u64) {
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

    /// Removes every blob but those wanted. If there is any to remove, `before_removing` is called first.
    pub fn keep_only(&self, wanted: &HashSet<&Hash>, before_removing: impl FnOnce()) -> io::Result<()> {
        let entries = self.folder.read_dir()?.flatten();
        let unwanted: Vec<_> =
            entries.filter(|entry| !wanted.contains(&Hash(entry.file_name().to_string_lossy().into_owned()))).collect();
        if !unwanted.is_empty() {
            before_removing();
        }
        unwanted.iter().try_for_each(|entry| std::fs::remove_file(entry.path()))
    }
}
