//! The table of what is known about each path.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Bound;
use std::path::Path;

use super::keeper::Kept;
use super::listing::{Kind, Listed};

/// What was at a path at the last look.
#[derive(Clone, Debug)]
pub struct Entry {
    pub listed: Listed,
    pub kept: Kept,
    /// Whether an unchanged stamp proves that the content is unchanged.
    pub is_settled: bool,
}

impl Entry {
    /// Whether a change to it is recorded.
    pub fn is_followed(&self) -> bool {
        self.kept != Kept::Unfollowed
    }

    /// Whether the two are known to hold the same, without fetching anything from git.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let own = &self.listed.stamp;
        let others = &other.listed.stamp;
        let lacks_content = |entry: &Self| matches!(entry.kept, Kept::NoCopy | Kept::Unfollowed);
        if own == others && (lacks_content(self) || lacks_content(other)) {
            return true;
        }
        if self.listed.kind != other.listed.kind || self.kept != other.kept {
            return false;
        }
        match self.kept {
            Kept::Unfollowed if self.listed.kind == Kind::Folder => true,
            Kept::Unfollowed | Kept::NoCopy => own.size == others.size && own.modified == others.modified,
            Kept::Link(_) => true,
            Kept::Folder | Kept::Copy(_) | Kept::InGit(_) => own.mode == others.mode,
        }
    }
}

/// The entries by absolute path. The keys are plain strings, because those compare much faster than paths.
#[derive(Default)]
pub struct Tree {
    entries: BTreeMap<OsString, Entry>,
}

impl FromIterator<(OsString, Entry)> for Tree {
    fn from_iter<I: IntoIterator<Item = (OsString, Entry)>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect() }
    }
}

impl Tree {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path.as_os_str())
    }

    pub fn get_mut(&mut self, path: &Path) -> Option<&mut Entry> {
        self.entries.get_mut(path.as_os_str())
    }

    /// Sets or removes an entry, and returns the previous one.
    pub fn replace(&mut self, path: &Path, entry: Option<Entry>) -> Option<Entry> {
        match entry {
            Some(entry) => self.entries.insert(path.into(), entry),
            None => self.entries.remove(path.as_os_str()),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.entries.iter().map(|(path, entry)| (Path::new(path), entry))
    }

    /// The entry of `top`, and those of everything below it.
    pub fn subtree<'a>(&'a self, top: &Path) -> impl Iterator<Item = (&'a Path, &'a Entry)> + use<'a> {
        let with_suffix = |suffix: &str| [top.as_os_str(), OsStr::new(suffix)].into_iter().collect::<OsString>();
        // `0` is the character after `/`.
        let below = self.entries.range((Bound::Included(with_suffix("/")), Bound::Excluded(with_suffix("0"))));
        let own = self.entries.get_key_value(top.as_os_str());
        own.into_iter().chain(below).map(|(path, entry)| (Path::new(path), entry))
    }
}
