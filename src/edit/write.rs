//! Puts content at one path. Where it can, it writes a temporary file and renames it, so that a reader never sees
//! half a file.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::Content;
use crate::logging::LogError;

const TEMPORARY_PREFIX: &str = ".coder-tui-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// Whether a written file must be on the disk before it takes the old one's place.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    /// For scratch copies.
    Unsynced,
}

/// Makes `path` hold `content`, whatever is there now.
///
/// A folder is left open to its owner, so that it can be filled. [`set_folder_mode`] gives it its exact mode.
pub fn put(path: &Path, content: &Content, durability: Durability) -> io::Result<()> {
    let existing = path.symlink_metadata().ok();
    let is_folder = existing.as_ref().is_some_and(Metadata::is_dir);
    match content {
        Content::Absent if is_folder => {
            // This fails for a folder that still holds ignored files or the user's, and that folder must stay.
            _ = fs::remove_dir(path);
            return Ok(());
        }
        Content::Folder { .. } if is_folder => return Ok(()),
        _ if is_folder => fs::remove_dir(path)?,
        Content::Absent | Content::Folder { .. } if existing.is_some() => fs::remove_file(path)?,
        _ => {}
    }
    remove_temporary(path);
    match content {
        Content::Absent => Ok(()),
        Content::Folder { mode } => fs::DirBuilder::new().mode(mode | 0o700).create(path),
        Content::Link(target) => {
            std::os::unix::fs::symlink(target, temporary_path(path))?;
            fs::rename(temporary_path(path), path)
        }
        Content::File { bytes, mode } => {
            NewFile { bytes, mode: *mode, durability }.put(path, existing.filter(Metadata::is_file).as_ref())
        }
    }
}

/// Does nothing if no folder is at `path`.
pub fn set_folder_mode(path: &Path, mode: u32) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(folder) if folder.is_dir() && folder.mode() & 0o7777 != mode => {
            fs::set_permissions(path, fs::Permissions::from_mode(mode))
        }
        _ => Ok(()),
    }
}

/// Whether this is a file in which some session is preparing new content.
pub fn is_temporary(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(TEMPORARY_SUFFIX.as_bytes())
        && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes()))
}

/// Where new content for `path` is prepared. The name is fixed, so that what a crash left behind can be found.
pub fn temporary_path(path: &Path) -> PathBuf {
    let hash = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
    path.with_file_name(format!("{TEMPORARY_PREFIX}{}{TEMPORARY_SUFFIX}", &hash[..12]))
}

/// Removes what an interrupted write to `path` left behind. Usually there is nothing.
pub fn remove_temporary(path: &Path) {
    _ = fs::remove_file(temporary_path(path));
}

struct NewFile<'a> {
    bytes: &'a [u8],
    mode: u32,
    durability: Durability,
}

impl NewFile<'_> {
    fn put(&self, path: &Path, replaced: Option<&Metadata>) -> io::Result<()> {
        // A rename would separate the file from its other hard links.
        if replaced.is_some_and(|file| file.nlink() > 1) {
            return self.overwrite(path);
        }
        match create_temporary(path, replaced) {
            Ok(file) => {
                self.fill(&file)?;
                fs::rename(temporary_path(path), path)
            }
            // We may be allowed to write the file, but not its folder, or not to give a new file the same owner.
            Err(error) if replaced.is_some() && error.kind() == ErrorKind::PermissionDenied => self.overwrite(path),
            Err(error) => Err(error),
        }
    }

    fn overwrite(&self, path: &Path) -> io::Result<()> {
        let file = match File::create(path) {
            // It is read-only, and undo is restoring it.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                fs::set_permissions(path, fs::Permissions::from_mode(self.mode | 0o200))?;
                File::create(path)?
            }
            result => result?,
        };
        self.fill(&file)
    }

    fn fill(&self, mut file: &File) -> io::Result<()> {
        file.write_all(self.bytes)?;
        if file.metadata()?.mode() & 0o7777 != self.mode {
            file.set_permissions(fs::Permissions::from_mode(self.mode))?;
        }
        if self.durability == Durability::Synced { file.sync_all() } else { Ok(()) }
    }
}

/// An empty file beside `path`, with the owner and the extended attributes of the file that it will replace.
fn create_temporary(path: &Path, replaced: Option<&Metadata>) -> io::Result<File> {
    let temporary = temporary_path(path);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
    let Some(replaced) = replaced else { return Ok(file) };
    if let Err(error) = std::os::unix::fs::fchown(&file, Some(replaced.uid()), Some(replaced.gid())) {
        remove_temporary(path);
        return Err(error);
    }
    // Access lists and security labels are extended attributes. One that we may not set must not stop the edit.
    for name in xattr::list(path).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get(path, &name) {
            xattr::set(&temporary, name, &value).log_error("cannot keep an extended attribute of an edited file");
        }
    }
    Ok(file)
}
