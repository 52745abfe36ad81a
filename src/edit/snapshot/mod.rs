//! Knows the state of every file that is not ignored, so that what a command changes can be told and taken back.
//!
//! A snapshot is taken before the first command that may write. It lists the workspace and relies on git for the files
//! that git holds byte for byte. It copies the rest. After that, each look follows the file system's events, so its
//! cost does not grow with the tree.

mod copies;
mod difference;
mod git_store;
mod keeper;
mod listing;
mod objects;
mod precautions;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tokio_util::sync::CancellationToken;

pub use self::copies::read_cache;
use self::copies::{CachedCopy, Copier};
use self::difference::Difference;
pub use self::difference::{Delta, Differences};
use self::keeper::{Keeper, Kept};
pub use self::listing::MAX_PATHS;
use self::listing::{Kind, Listed, Lister};
pub use self::objects::RESCUE_FOLDER_PREFIX;
use self::tree::{Entry, Tree};
use super::WriteScope;
use super::checkpoint::Change;
use super::content::{Version, is_missing};
use crate::store::{Blobs, Hash};
use crate::text;
use crate::workspace::{Watch, Workspace, follow_parent_links, is_ignore_file, kinds};

/// The workspace as it was at the last look.
pub struct Snapshot {
    workspace: Workspace,
    lister: Lister,
    keeper: Keeper,
    tree: Tree,
    /// The ignored paths that are followed until the turn ends, because a command or an edit named them.
    pinned: BTreeSet<PathBuf>,
    last_look: SystemTime,
    is_partial: bool,
}

impl Snapshot {
    /// Fails if the copies cannot be stored, or if `cancel` interrupts them.
    pub fn take(
        workspace: &Workspace,
        state_folder: &Path,
        blobs: &Blobs,
        watch: Option<Watch>,
        cancel: &CancellationToken,
    ) -> io::Result<Self> {
        let started = SystemTime::now();
        let lister = Lister::new(workspace, watch);
        let mut keeper = Keeper::new(workspace, state_folder, Copier::new(blobs, state_folder, cancel));
        let mut listing = lister.list(lister.roots(), 0);
        listing.paths.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        listing.paths.dedup_by(|(a, _), (b, _)| a == b);
        for repository in listing.repositories {
            keeper.add_repository(repository);
        }
        let followed = listing.paths.iter().filter(|(_, listed)| !listed.is_ignored);
        let kept = keeper.keep(&followed.map(|(path, listed)| (Path::new(path), *listed)).collect::<Vec<_>>());
        if let Some(error) = keeper.copier.take_error() {
            return Err(error);
        }
        let mut kept = kept.into_iter();
        let mut copies = Vec::new();
        let entries = listing.paths.into_iter().map(|(path, listed)| {
            let kept = if listed.is_ignored { Kept::Unfollowed } else { kept.next().unwrap_or(Kept::NoCopy) };
            if let Kept::Copy(hash) = &kept {
                copies.push(CachedCopy { path: path.clone().into(), stamp: listed.stamp, hash: hash.clone() });
            }
            (path, Entry { listed, kept, is_settled: listed.stamp.is_settled(started) })
        });
        let tree = entries.collect();
        keeper.copier.finish_first_copy(state_folder, copies, started);
        let workspace = workspace.clone();
        let is_partial = listing.is_partial;
        Ok(Self { workspace, lister, keeper, tree, pinned: BTreeSet::new(), last_look: started, is_partial })
    }

    /// Whether files were left out, because there are too many.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// Whether each look must scan the whole tree.
    pub fn is_unwatched(&self) -> bool {
        !self.lister.roots().is_empty() && !self.lister.is_watching()
    }

    /// Tells the user what undo will not be able to restore.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let uncopied = self.tree.iter().filter(|(_, entry)| entry.kept == Kept::NoCopy);
        let names: Vec<String> = uncopied.map(|(path, _)| self.workspace.show(path)).collect();
        if !names.is_empty() {
            let names = text::list(&names, 5);
            warnings.push(format!("Undo has no copy of these files, as they are too large or unreadable: {names}."));
        }
        if self.is_partial {
            warnings
                .push(format!("Beyond the first {MAX_PATHS} files, undo covers only source code and tracked files."));
        }
        warnings
    }

    /// Returns a failure to write to the store since the last call. The files concerned have no copy.
    pub fn take_error(&mut self) -> Option<io::Error> {
        self.keeper.copier.take_error()
    }

    /// The outermost ignored paths that hold someone's data, and not a tool's output.
    pub fn ignored_data(&self) -> Vec<PathBuf> {
        let is_ignored = |path: &Path| self.tree.get(path).is_some_and(|entry| entry.listed.is_ignored);
        let ignored = self.tree.iter().filter(|(_, entry)| entry.listed.is_ignored);
        let outermost = ignored.filter(|(path, _)| !path.parent().is_some_and(is_ignored));
        let is_data = |path: &Path, entry: &Entry| {
            !kinds::is_build_output(path) && !self.workspace.is_always_ignored(path, entry.listed.kind == Kind::Folder)
        };
        outermost.filter(|(path, entry)| is_data(path, entry)).map(|(path, _)| path.to_owned()).collect()
    }

    /// The blobs that the snapshot needs.
    pub fn hashes(&self) -> impl Iterator<Item = &Hash> {
        self.tree.iter().filter_map(|(_, entry)| if let Kept::Copy(hash) = &entry.kept { Some(hash) } else { None })
    }

    /// Brings the snapshot up to date, and returns how it differed.
    pub fn look(&mut self) -> Differences {
        let now = SystemTime::now();
        let events = self.lister.watch().and_then(Watch::take);
        let tops = self.paths_to_list(events.as_ref());
        let mut paths = Vec::new();
        let mut to_keep: Vec<(OsString, Listed)> = Vec::new();
        for (key, listed) in self.list(&tops) {
            let path = Path::new(&key);
            let had_event = events.as_ref().is_some_and(|events| events.contains(path));
            match listed {
                None => paths.extend(self.set(path, None)),
                Some(listed) if !self.follows(path, &listed) => {
                    let entry = Entry { listed, kept: Kept::Unfollowed, is_settled: true };
                    // An old file that was past the limit of an earlier listing is no change.
                    let is_recent = !listed.stamp.is_settled(self.last_look);
                    paths.extend(self.set(path, Some(entry)).filter(|found| found.before.is_some() || is_recent));
                }
                Some(listed) => match self.tree.get_mut(path) {
                    Some(old)
                        if old.is_followed() && old.is_settled && old.listed.stamp == listed.stamp && !had_event =>
                    {
                        old.listed = listed;
                    }
                    _ => to_keep.push((key, listed)),
                },
            }
        }
        let to_keep: Vec<(&Path, Listed)> = to_keep.iter().map(|(path, listed)| (Path::new(path), *listed)).collect();
        for ((path, listed), kept) in to_keep.iter().zip(self.keeper.keep(&to_keep)) {
            // In a partial snapshot, an old file that comes into view is no change either.
            let came_into_view =
                self.is_partial && self.tree.get(path).is_none() && listed.stamp.is_settled(self.last_look);
            let difference =
                self.set(path, Some(Entry { listed: *listed, kept, is_settled: listed.stamp.is_settled(now) }));
            if !came_into_view {
                paths.extend(difference);
            }
        }
        paths.retain(|difference| !self.lister.roots().contains(&difference.path));
        Differences { paths, previous_look: std::mem::replace(&mut self.last_look, now) }
    }

    /// Stores both sides of each difference.
    pub fn store(&mut self, differences: Differences) -> Delta {
        differences.into_delta(&mut self.keeper)
    }

    /// The paths at and below which something may have changed, given the watcher's events.
    fn paths_to_list(&mut self, events: Option<&BTreeSet<PathBuf>>) -> Vec<PathBuf> {
        let is_in_listed_folder = |path: &&PathBuf| {
            let parent = path.parent().and_then(|parent| self.tree.get(parent));
            parent.is_some_and(|parent| parent.listed.is_entered) || self.lister.roots().contains(path)
        };
        let changes_rules = |path: &PathBuf| {
            is_ignore_file(path) && path.parent().is_some_and(|folder| !self.lister.is_ignored(folder, true))
        };
        match events {
            Some(events) if !events.iter().any(changes_rules) => outermost(events.iter().filter(is_in_listed_folder)),
            _ => {
                self.lister.reload_rules();
                self.lister.roots().to_vec()
            }
        }
    }

    /// What is now at and below `tops`, and at the pinned paths. A known path that is gone has `None`.
    fn list(&mut self, tops: &[PathBuf]) -> BTreeMap<OsString, Option<Listed>> {
        let known: Vec<&Path> = tops.iter().flat_map(|top| self.tree.subtree(top)).map(|(path, _)| path).collect();
        let listing = self.lister.list(tops, self.tree.len().saturating_sub(known.len()));
        self.is_partial |= listing.is_partial;
        for repository in listing.repositories {
            self.keeper.add_repository(repository);
        }
        let mut found: BTreeMap<_, _> = listing.paths.into_iter().map(|(path, listed)| (path, Some(listed))).collect();
        for path in known.into_iter().chain(self.pinned.iter().map(PathBuf::as_path)) {
            if found.contains_key(path.as_os_str()) {
                continue;
            }
            // The walk passes over some paths that exist, such as those in a folder that has become ignored.
            let listed = match path.symlink_metadata() {
                Ok(_) if follow_parent_links(path) != path => None,
                Ok(metadata) => Listed::of(&metadata, self.lister.is_ignored(path, metadata.is_dir())),
                Err(error) if is_missing(&error) => None,
                Err(_) => continue,
            };
            found.insert(path.into(), listed);
        }
        found
    }

    /// Whether changes to a path are recorded. One that becomes ignored stays followed until the turn ends.
    fn follows(&mut self, path: &Path, listed: &Listed) -> bool {
        if listed.is_ignored && self.tree.get(path).is_some_and(Entry::is_followed) {
            self.pinned.insert(path.to_owned());
        }
        !listed.is_ignored || self.pinned.contains(path)
    }

    /// Sets or removes a path's entry, and returns the difference if that is one.
    fn set(&mut self, path: &Path, after: Option<Entry>) -> Option<Difference> {
        let before = self.tree.replace(path, after.clone());
        if let Some(Entry { kept: Kept::Copy(_), listed, .. }) = &before {
            self.keeper.copier.release(&listed.stamp);
        }
        let is_same = match (&before, &after) {
            (Some(old), Some(new)) => old.is_same_as(new),
            (None, None) => true,
            _ => false,
        };
        if is_same { None } else { Some(Difference { path: path.to_owned(), before, after }) }
    }

    /// Makes the copies that a command with this scope calls for. The snapshot must be up to date.
    /// Returns the files that it plainly changes and that still have no copy.
    pub fn prepare_for(&mut self, scope: &WriteScope) -> Vec<PathBuf> {
        let named = precautions::named_paths(scope, &self.tree, &self.workspace);
        let mut without_copy = named.too_large;
        for path in named.to_copy {
            if !self.copy_now(&path) && scope.plainly_changes(&path) {
                without_copy.push(path);
            }
        }
        for position in 0..self.keeper.stores.len() {
            for path in precautions::at_risk_in_git(scope, &self.tree, position, &mut self.keeper.stores[position]) {
                self.copy_now(&path);
            }
        }
        without_copy
    }

    /// Copies what is at a path, even if it is ignored or git holds it. Returns `false` if that is not possible.
    fn copy_now(&mut self, path: &Path) -> bool {
        let known = self.tree.get(path).cloned();
        if known.as_ref().is_some_and(|entry| matches!(entry.kept, Kept::Copy(_) | Kept::Link(_) | Kept::Folder)) {
            return true;
        }
        let is_ignored = known.as_ref().is_none_or(|entry| entry.listed.is_ignored);
        let Some(listed) = path.symlink_metadata().ok().and_then(|metadata| Listed::of(&metadata, is_ignored)) else {
            return true;
        };
        let kept = match listed.kind {
            Kind::Folder => Some(Kept::Folder),
            Kind::Link => path.read_link().ok().map(Kept::Link),
            Kind::File => self.keeper.copier.copy(path, &listed.stamp).map(Kept::Copy),
        };
        let Some(kept) = kept else { return false };
        let listed = Listed { is_entered: known.is_some_and(|entry| entry.listed.is_entered), ..listed };
        self.follow(path, Entry { listed, kept, is_settled: listed.stamp.is_settled(SystemTime::now()) });
        true
    }

    fn follow(&mut self, path: &Path, entry: Entry) {
        if entry.listed.is_ignored {
            self.pinned.insert(path.to_owned());
        }
        self.set(path, Some(entry));
    }

    /// Takes in this program's own writes, so that the next look does not find them.
    pub fn accept(&mut self, changes: &[Change]) {
        for Change { path, after, .. } in changes {
            if !self.workspace.contains(path) {
                continue;
            }
            let metadata = path.symlink_metadata().ok();
            let listed = metadata.and_then(|found| Listed::of(&found, self.lister.is_ignored(path, found.is_dir())));
            let kept = match after {
                Version::File { hash, .. } => Kept::Copy(hash.clone()),
                Version::Link(target) => Kept::Link(target.clone()),
                // A folder that was to be removed is still there if it was not empty.
                _ if listed.is_some_and(|listed| listed.kind == Kind::Folder) => Kept::Folder,
                _ => Kept::NoCopy,
            };
            let Some(listed) = listed else {
                self.set(path, None);
                continue;
            };
            if matches!(kept, Kept::Copy(_)) {
                self.keeper.copier.count(&listed.stamp);
            }
            let is_entered = self.tree.get(path).is_some_and(|entry| entry.listed.is_entered);
            self.follow(path, Entry { listed: Listed { is_entered, ..listed }, kept, is_settled: false });
        }
    }

    /// Stops following the ignored paths that were named in the last turn.
    pub fn unpin_all(&mut self) {
        for path in std::mem::take(&mut self.pinned) {
            if let Some(entry) = self.tree.get(&path).filter(|entry| entry.listed.is_ignored) {
                self.set(&path, Some(Entry { kept: Kept::Unfollowed, ..entry.clone() }));
            }
        }
    }
}

/// The paths that are not below another of them.
pub fn outermost<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let sorted: BTreeSet<&PathBuf> = paths.into_iter().collect();
    let mut tops: Vec<PathBuf> = Vec::new();
    for path in sorted {
        if tops.last().is_none_or(|top| !path.starts_with(top)) {
            tops.push(path.clone());
        }
    }
    tops
}
