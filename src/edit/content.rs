//! What is at a path: in memory as [`Content`], in the store as [`Version`].

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::store::{Blobs, Hash, any_path};
use crate::text;

/// Larger files are neither read, edited nor kept for undo.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// What is at a path, held in memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Absent,
    Folder { mode: u32 },
    Link(PathBuf),
    File { bytes: Arc<[u8]>, mode: u32 },
}

/// What was at a path, as checkpoints store it. A file's bytes are in the blob store.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    Absent,
    #[serde(rename = "directory")]
    Folder {
        mode: u32,
    },
    /// A folder in format 1, which did not keep the mode.
    #[serde(rename = "folder")]
    FolderWithoutMode,
    Link(#[serde(with = "any_path")] PathBuf),
    File {
        hash: Hash,
        mode: u32,
    },
    /// A file that was too large or could not be read, so that there is no copy of it.
    #[serde(rename = "unkept")]
    NoCopy {
        size: u64,
        modified: (i64, i64),
    },
}

/// Whether the error means that nothing is at the path.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Content {
    /// Reads what is at `path`. A link is not followed.
    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(match path.symlink_metadata() {
            Err(error) if is_missing(&error) => Self::Absent,
            Err(error) => return Err(error),
            Ok(metadata) if metadata.is_symlink() => Self::Link(path.read_link()?),
            Ok(metadata) if metadata.is_dir() => Self::Folder { mode: metadata.mode() & 0o7777 },
            Ok(metadata) => {
                Self::File { bytes: text::read_bytes(path, MAX_FILE_BYTES)?.into(), mode: metadata.mode() & 0o7777 }
            }
        })
    }

    /// Puts this at `path` without a record for undo. It is meant for scratch copies.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        super::write::put(path, self, super::write::Durability::Unsynced)
    }

    pub fn bytes(&self) -> Option<&Arc<[u8]>> {
        if let Self::File { bytes, .. } = self { Some(bytes) } else { None }
    }

    pub(super) fn mode(&self) -> Option<u32> {
        if let Self::File { mode, .. } = self { Some(*mode) } else { None }
    }

    /// The file's text. It is empty for anything but a file.
    pub fn text(&self) -> String {
        self.bytes().map(|bytes| text::decode(bytes).into_owned()).unwrap_or_default()
    }

    /// A file with these bytes and, if this is a file, its mode.
    pub fn with_bytes(&self, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::File { bytes: bytes.into(), mode: self.mode().unwrap_or_else(|| 0o666 & !umask()) }
    }

    /// A folder with the mode that `mkdir` would give it.
    pub fn new_folder() -> Self {
        Self::Folder { mode: 0o777 & !umask() }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Keeps a copy in `blobs`.
    pub(super) fn store(&self, blobs: &Blobs) -> io::Result<Version> {
        Ok(match self {
            Self::Absent => Version::Absent,
            Self::Folder { mode } => Version::Folder { mode: *mode },
            Self::Link(target) => Version::Link(target.clone()),
            Self::File { bytes, mode } => Version::File { hash: blobs.put(bytes)?, mode: *mode },
        })
    }
}

/// The permissions that new files must not have. It is found by creating a file, because the only call that reads
/// the umask also sets it, which would affect other threads.
fn umask() -> u32 {
    static UMASK: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {
        let everything = std::os::unix::fs::PermissionsExt::from_mode(0o777);
        let probe = tempfile::Builder::new().permissions(everything).tempfile();
        probe.and_then(|file| file.as_file().metadata()).map_or(0o022, |metadata| !metadata.mode() & 0o777)
    });
    *UMASK
}

impl Version {
    pub fn load(&self, blobs: &Blobs) -> io::Result<Content> {
        Ok(match self {
            Self::Absent => Content::Absent,
            Self::Folder { mode } => Content::Folder { mode: *mode },
            Self::FolderWithoutMode => Content::new_folder(),
            Self::Link(target) => Content::Link(target.clone()),
            Self::File { hash, mode } => Content::File { bytes: blobs.get(hash)?.into(), mode: *mode },
            Self::NoCopy { size, .. } => {
                return Err(io::Error::other(format!("no copy is kept of its {}", text::size(*size))));
            }
        })
    }

    pub fn hash(&self) -> Option<&Hash> {
        if let Self::File { hash, .. } = self { Some(hash) } else { None }
    }

    /// Whether this is a file or a link.
    pub fn is_file(&self) -> bool {
        !matches!(self, Self::Absent | Self::Folder { .. } | Self::FolderWithoutMode)
    }
}
