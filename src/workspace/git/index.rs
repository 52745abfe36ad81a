//! Reads git's index: which files are tracked, and what each looked like when git last read it.
//!
//! The file is parsed here, as `gitformat-index(5)` describes it, because no git command gives the recorded metadata
//! in a stable form, and those that compare it with the files may run the repository's filters.

use std::fmt;
use std::io;
use std::path::Path;

use crate::text;
use crate::workspace::Stamp;

const MAX_INDEX_BYTES: u64 = 1 << 30;
const ASSUME_UNCHANGED: u16 = 0x8000;
const HAS_MORE_FLAGS: u16 = 0x4000;
const MERGE_STAGE: u16 = 0x3000;

/// The hash function by which a repository names its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectFormat {
    Sha1,
    Sha256,
}

/// The name of an object in git's store. It is displayed in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId {
    bytes: [u8; 32],
    format: ObjectFormat,
}

/// The tracked files, in the order of their paths.
#[derive(Default)]
pub struct Index {
    entries: Vec<IndexEntry>,
    /// The stamp of the index file itself. A repository without one has tracked nothing yet.
    stamp: Option<Stamp>,
}

/// One tracked file. Git keeps only the low 32 bits of each number.
pub struct IndexEntry {
    path: Box<[u8]>,
    id: ObjectId,
    changed: (u32, u32),
    modified: (u32, u32),
    inode: u32,
    size: u32,
    /// Whether git keeps the metadata current, and recorded it long enough after the file's last change.
    is_reliable: bool,
}

impl ObjectFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
        }
    }

    fn id_length(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // BLAKE3's type is only borrowed for its quick conversion of 32 bytes to hexadecimal.
        formatter.write_str(&blake3::Hash::from_bytes(self.bytes).to_hex()[..2 * self.format.id_length()])
    }
}

impl IndexEntry {
    pub fn id(&self) -> ObjectId {
        self.id
    }

    /// Whether the file has provably not been written since git last read it.
    pub fn matches(&self, file: &Stamp) -> bool {
        self.is_reliable
            && self.changed == low_bits(file.changed)
            && self.modified == low_bits(file.modified)
            && self.inode == file.inode as u32
            && u64::from(self.size) == file.size
    }
}

fn low_bits((seconds, nanoseconds): (i64, i64)) -> (u32, u32) {
    (seconds as u32, nanoseconds as u32)
}

impl Index {
    pub(super) fn read(file: &Path, format: ObjectFormat) -> io::Result<Self> {
        // The stamp comes first, so that an index that is replaced meanwhile looks outdated.
        let stamp = Stamp::of(&file.metadata()?);
        let bytes = text::read_bytes(file, MAX_INDEX_BYTES)?;
        let damaged = || io::Error::other("it is damaged, or of an unknown version");
        let mut parser = Parser { rest: &bytes, format };
        let mut entries = parser.entries(&stamp).ok_or_else(damaged)?;
        if let Some(shared) = parser.shared_index() {
            // Entries that the main file replaces or deletes stay in. Their metadata matches only what they describe.
            let shared = file.with_file_name(format!("sharedindex.{shared}"));
            let bytes = text::read_bytes(&shared, MAX_INDEX_BYTES)?;
            let mut inherited = Parser { rest: &bytes, format }.entries(&stamp).ok_or_else(damaged)?;
            for entry in &mut inherited {
                // Git touches the shared file, so its time does not tell which entries were recorded too early.
                entry.is_reliable = false;
            }
            entries.append(&mut inherited);
            entries.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(Self { entries, stamp: Some(stamp) })
    }

    /// An index without entries, in place of a file with this stamp that cannot be read.
    pub(super) fn unreadable(stamp: Option<Stamp>) -> Self {
        Self { entries: Vec::new(), stamp }
    }

    pub fn stamp(&self) -> Option<Stamp> {
        self.stamp
    }

    /// Looks up a path that is relative to the top of the working tree.
    pub fn get(&self, path: &[u8]) -> Option<&IndexEntry> {
        self.first_from(path).filter(|entry| *entry.path == *path)
    }

    /// Whether the path is tracked, or is a folder with a tracked file in it.
    pub fn tracks(&self, path: &[u8]) -> bool {
        let folder = [path, b"/"].concat();
        self.get(path).is_some() || self.first_from(&folder).is_some_and(|entry| entry.path.starts_with(&folder))
    }

    fn first_from(&self, path: &[u8]) -> Option<&IndexEntry> {
        self.entries.get(self.entries.partition_point(|entry| *entry.path < *path))
    }
}

/// Each method returns `None` if the file ends too early.
struct Parser<'a> {
    rest: &'a [u8],
    format: ObjectFormat,
}

impl<'a> Parser<'a> {
    fn entries(&mut self, index: &Stamp) -> Option<Vec<IndexEntry>> {
        let signature = self.take(4)?;
        let version = self.u32()?;
        if signature != b"DIRC" || !(2..=4).contains(&version) {
            return None;
        }
        let mut entries: Vec<IndexEntry> = Vec::new();
        for _ in 0..self.u32()? {
            let previous_path = entries.last().map_or(&[][..], |previous| &previous.path);
            let mut entry = self.entry(version, previous_path)?;
            // A file may have been written again within the clock tick in which the index was. Git calls it racy.
            entry.is_reliable &= entry.changed.max(entry.modified) < low_bits(index.modified);
            entries.push(entry);
        }
        Some(entries)
    }

    fn entry(&mut self, version: u32, previous_path: &[u8]) -> Option<IndexEntry> {
        let length_at_start = self.rest.len();
        let changed = (self.u32()?, self.u32()?);
        let modified = (self.u32()?, self.u32()?);
        let _device = self.u32()?;
        let inode = self.u32()?;
        let _mode_user_and_group = self.take(12)?;
        let size = self.u32()?;
        let id = self.object_id()?;
        let flags = self.u16()?;
        // The further flags are skip-worktree and intent-to-add.
        let more_flags = if flags & HAS_MORE_FLAGS == 0 { 0 } else { self.u16()? };
        let path = if version == 4 {
            let kept = previous_path.len().checked_sub(self.varint()?)?;
            [&previous_path[..kept], self.until_zero()?].concat()
        } else {
            let path = self.until_zero()?;
            let length = length_at_start - self.rest.len();
            self.take(length.next_multiple_of(8) - length)?;
            path.to_vec()
        };
        // Git sets the size to zero to mark an entry whose metadata it does not trust.
        let is_reliable = size > 0 && flags & (ASSUME_UNCHANGED | MERGE_STAGE) == 0 && more_flags == 0;
        Some(IndexEntry { path: path.into(), id, changed, modified, inode, size, is_reliable })
    }

    /// Reads the extensions that follow the entries, and returns the name of the other half of a split index.
    fn shared_index(&mut self) -> Option<ObjectId> {
        while self.rest.len() > self.format.id_length() {
            let name = self.take(4)?;
            let length = self.u32()? as usize;
            if name == b"link" {
                return self.object_id().filter(|id| id.bytes != [0; 32]);
            }
            self.take(length)?;
        }
        None
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    fn until_zero(&mut self) -> Option<&'a [u8]> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.rest).ok()?.to_bytes();
        self.take(text.len() + 1)?;
        Some(text)
    }

    fn u16(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(self.take(2)?.try_into().ok()?))
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    /// Git's variable-length number: seven bits a byte, plus one for each byte that continues it.
    fn varint(&mut self) -> Option<usize> {
        let mut value = 0_usize;
        loop {
            let byte = self.take(1)?[0];
            value += usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(value);
            }
            value = value.checked_add(1)?.checked_mul(128)?;
        }
    }

    fn object_id(&mut self) -> Option<ObjectId> {
        let length = self.format.id_length();
        let mut bytes = [0; 32];
        bytes[..length].copy_from_slice(self.take(length)?);
        Some(ObjectId { bytes, format: self.format })
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use crate::workspace::Stamp;
    use crate::workspace::git::Repository;

    /// Builds a repository, runs `then` in it, and compares our reading of its index with git's.
    fn agrees_with_git(init_options: &str, then: &str) -> (tempfile::TempDir, Repository) {
        let folder = tempfile::tempdir().unwrap();
        let long = "x".repeat(200);
        let script = format!(
            "git init -q {init_options} && mkdir -p a/{long} && for name in a.txt a/b a/{long}/c 'z é'; do echo $name > \"$name\"; done
             sleep 0.05 && git add . && {then} && git ls-files -z --stage"
        );
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let listing = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        let repository = Repository::around(folder.path()).unwrap();
        let index = repository.index();
        assert!(listing.split_terminator('\0').count() >= 4);
        for line in listing.split_terminator('\0') {
            let (fields, path) = line.split_once('\t').unwrap();
            assert!(fields.contains(&index.get(path.as_bytes()).unwrap().id().to_string()), "{line}");
        }
        assert!(index.tracks(b"a") && !index.tracks(b"a/x") && !index.tracks(b"a.tx"));
        (folder, repository)
    }

    fn is_proven_unchanged(repository: &Repository, path: &str) -> bool {
        let stamp = Stamp::of(&repository.top.join(path).metadata().unwrap());
        repository.index().get(path.as_bytes()).unwrap().matches(&stamp)
    }

    #[test]
    fn every_version_and_form_of_the_index_is_read() {
        agrees_with_git("", "true");
        agrees_with_git("", "touch new && git add -N new");
        agrees_with_git("", "git update-index --index-version 4");
        agrees_with_git("", "git update-index --split-index");
        agrees_with_git("--object-format=sha256", "true");
    }

    #[test]
    fn a_write_that_keeps_the_size_and_the_time_is_noticed() {
        let (_folder, repository) =
            agrees_with_git("", "touch -r a/b .git/time && echo A/B > a/b && touch -r .git/time a/b");
        assert!(is_proven_unchanged(&repository, "a.txt"));
        assert!(!is_proven_unchanged(&repository, "a/b"));
    }

    #[test]
    fn entries_that_git_does_not_keep_current_prove_nothing() {
        let flags = "git update-index --assume-unchanged a.txt && git update-index --skip-worktree a/b";
        let (_folder, repository) = agrees_with_git("", flags);
        assert!(!is_proven_unchanged(&repository, "a.txt") && !is_proven_unchanged(&repository, "a/b"));
    }

    #[test]
    fn an_entry_as_new_as_the_index_proves_nothing() {
        let (_folder, repository) = agrees_with_git("", "touch -r a.txt .git/index");
        assert!(!is_proven_unchanged(&repository, "a.txt"));
    }
}
