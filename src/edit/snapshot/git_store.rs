//! Finds the files whose exact bytes git already holds, so that they need no copy until they change.
//!
//! That git calls a file unchanged is not enough: it may store the file through a filter or with other line endings.
//! A file counts as held in one of three ways.
//!
//! - The index proves that it has not been written since git read it, and git converts nothing in it.
//! - The same, but git may convert its line endings. Any such conversion changes the size, so equal sizes rule it out.
//! - Its bytes have the id that the index names.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::objects::Objects;
use crate::logging::LogError;
use crate::workspace::Stamp;
use crate::workspace::git::{GitCommand, Index, ObjectId, Repository};

/// Files that are this few and this small together are simply hashed. That proves more than the attributes do,
/// which may have changed since the files were checked out.
const MAX_HASHED_FILES: usize = 1000;
const MAX_HASHED_BYTES: u64 = 16 << 20;

/// A repository, used as a store of file contents.
pub struct GitStore {
    repository: Repository,
    objects: Objects,
    /// The stamp of the index when the held files were last compared with it.
    compared_index: Option<Stamp>,
    /// The stamp of the index when its objects were last protected from being discarded.
    protected_index: Option<Stamp>,
}

/// What git may do to a file's content on the way into its store.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Conversion {
    None,
    LineEndings,
    Any,
}

/// A tracked file that git may hold.
struct Candidate<'a> {
    /// Its place in the caller's list.
    position: usize,
    path: &'a Path,
    /// Its path in the index.
    name: &'a [u8],
    size: u64,
    id: ObjectId,
}

impl GitStore {
    pub fn open(repository: Repository, state_folder: &Path) -> io::Result<Self> {
        let objects = Objects::open(&repository, state_folder)?;
        Ok(Self { compared_index: repository.index().stamp(), protected_index: None, repository, objects })
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// For each file, the object that has exactly its bytes.
    pub fn identify(&self, files: &[(&Path, Stamp)]) -> Vec<Option<ObjectId>> {
        let index = self.repository.index();
        let mut unwritten = Vec::new();
        let mut to_hash = Vec::new();
        for (position, (path, stamp)) in files.iter().enumerate() {
            let Some(name) = self.repository.name_in_index(path) else { continue };
            let Some(entry) = index.get(name) else { continue };
            let candidate = Candidate { position, path, name, size: stamp.size, id: entry.id() };
            if entry.matches(stamp) { unwritten.push(candidate) } else { to_hash.push(candidate) }
        }
        let mut ids = vec![None; files.len()];
        let mut to_measure = Vec::new();
        let conversions = self.conversions(&unwritten);
        for (candidate, conversion) in unwritten.into_iter().zip(conversions) {
            match conversion {
                Conversion::None => ids[candidate.position] = Some(candidate.id),
                Conversion::LineEndings => to_measure.push(candidate),
                Conversion::Any => to_hash.push(candidate),
            }
        }
        // Measuring these too shows that the object exists, which it need not in a partial clone.
        to_measure.extend(self.with_same_hash(to_hash));
        let sizes = self.objects.sizes(&to_measure.iter().map(|candidate| candidate.id).collect::<Vec<_>>());
        for (candidate, size) in to_measure.iter().zip(sizes) {
            if size == Some(candidate.size) {
                ids[candidate.position] = Some(candidate.id);
            }
        }
        ids
    }

    fn with_same_hash<'a>(&self, mut candidates: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
        candidates.retain(|candidate| !candidate.path.as_os_str().as_bytes().iter().any(|byte| b"\r\n".contains(byte)));
        let paths: Vec<&Path> = candidates.iter().map(|candidate| candidate.path).collect();
        let hashes = self.objects.hash_files(&paths);
        let pairs = candidates.into_iter().zip(hashes);
        pairs.filter(|(candidate, hash)| candidate.id.to_string() == *hash).map(|(candidate, _)| candidate).collect()
    }

    /// What git may do to each file. Where that is not asked or not known, it may do anything.
    fn conversions(&self, files: &[Candidate]) -> Vec<Conversion> {
        let bytes: u64 = files.iter().map(|file| file.size).sum();
        if (files.len() > MAX_HASHED_FILES || bytes > MAX_HASHED_BYTES)
            && let Some(conversions) = self.ask_conversions(files).log_error("cannot read git's attributes")
        {
            return conversions;
        }
        vec![Conversion::Any; files.len()]
    }

    fn ask_conversions(&self, files: &[Candidate]) -> io::Result<Vec<Conversion>> {
        let top = &self.repository.top;
        let autocrlf = GitCommand::new(top, &["config", "--default=false", "--get", "core.autocrlf"]).output()?;
        let usual = if autocrlf.trim_ascii() == b"false" { Conversion::None } else { Conversion::LineEndings };

        let mut names = Vec::new();
        for file in files {
            names.extend_from_slice(file.name);
            names.push(0);
        }
        let output = GitCommand::new(top, &["check-attr", "--all", "--stdin", "-z"]).input(names).output()?;
        let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
        let mut by_name: HashMap<&[u8], Conversion> = HashMap::new();
        for [name, attribute, value] in fields.as_chunks().0 {
            let conversion = match *attribute {
                _ if *value == b"unset" => continue,
                b"filter" | b"ident" | b"working-tree-encoding" => Conversion::Any,
                b"text" | b"eol" | b"crlf" => Conversion::LineEndings,
                _ => continue,
            };
            let strongest = by_name.entry(name).or_insert(conversion);
            *strongest = conversion.max(*strongest);
        }
        Ok(files.iter().map(|file| by_name.get(file.name).copied().unwrap_or(usual)).collect())
    }

    /// Returns the index if it has changed since the last call. Git may discard an object that it no longer names.
    pub fn take_changed_index(&mut self) -> Option<std::sync::Arc<Index>> {
        let index = self.repository.index();
        if index.stamp() == self.compared_index {
            return None;
        }
        self.compared_index = index.stamp();
        Some(index)
    }

    /// Keeps the packed objects readable whatever a command does to them.
    /// Returns `false` if that had already been done for the present index.
    pub fn protect_packs(&mut self) -> bool {
        let stamp = self.repository.index().stamp();
        if stamp == self.protected_index {
            return false;
        }
        self.protected_index = stamp;
        self.objects.hold_packs();
        true
    }
}

/// The bytes that a file of `size` bytes had, given its object's content.
///
/// The two differ only if the file was checked out under settings that have changed since. If it had CRLF at the end
/// of every line, the size proves that.
pub fn as_checked_out(content: Vec<u8>, size: u64) -> Option<Vec<u8>> {
    if content.len() as u64 == size {
        return Some(content);
    }
    let with_crlf = bstr::ByteSlice::replace(&content[..], "\n", "\r\n");
    if with_crlf.len() as u64 == size { Some(with_crlf) } else { None }
}
