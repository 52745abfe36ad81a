//! Keeps a copy of every file that is not ignored, and tells what has changed since the last look.
//! After the first scan, work follows the file system's events and not the size of the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ignore::IncrementalIgnore;
use serde::{Deserialize, Serialize};

use super::checkpoint::Change;
use super::content::{Content, Version, any_path, is_missing};
use crate::config::write_private;
use crate::store::Blobs;
use crate::text::redact::Redactor;
use crate::workspace::{Watch, Workspace, git, kinds};

const MAX_FILES: usize = 300_000;
/// Past this many bytes of the present tree, further files are tracked without a copy.
const MAX_BYTES: u64 = 1 << 30;
/// How far ignored data is searched for folders to watch.
const MAX_IGNORED_ENTRIES: usize = 20_000;
/// A file changed this recently can change again without a new timestamp.
const CLOCK_TICK: Duration = Duration::from_millis(30);

pub struct Tracker {
    workspace: Workspace,
    blobs: Blobs,
    redactor: Redactor,
    known: BTreeMap<PathBuf, Known>,
    ignores: Vec<IncrementalIgnore>,
    watch: Option<Watch>,
    look: u64,
    last_look_at: SystemTime,
    kept_bytes: u64,
    /// Files that git tracks although an ignore rule matches them, with their folders.
    forced: BTreeSet<PathBuf>,
    pub secret_files: BTreeSet<PathBuf>,
    /// The outermost ignored paths that are no by-products.
    pub ignored_data: BTreeSet<PathBuf>,
    ignored_entries_left: usize,
    /// Stopped at `MAX_FILES`.
    pub is_partial: bool,
}

#[derive(Serialize, Deserialize)]
struct Known {
    #[serde(with = "any_path")]
    path: PathBuf,
    version: Version,
    stamp: Option<(u64, i64, i64)>,
    kept_bytes: u64,
    #[serde(skip)]
    look: u64,
}

#[derive(Default)]
pub struct Delta {
    pub changes: Vec<Change>,
    /// Ignored paths that changed.
    pub ignored: BTreeSet<PathBuf>,
    /// Files that came from an ignored path, so that this may be their only copy.
    pub moved_in: Vec<PathBuf>,
    ignore_rules_changed: bool,
}

fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

impl Tracker {
    /// `cache` spares reading the files that have not changed since an earlier scan.
    pub fn scan(workspace: &Workspace, blobs: &Blobs, redactor: &Redactor, watch: Option<Watch>, cache: &Path) -> Self {
        let cached: Vec<Known> =
            std::fs::read(cache).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let mut tracker = Self {
            workspace: workspace.clone(),
            blobs: blobs.clone(),
            redactor: redactor.clone(),
            kept_bytes: cached.iter().map(|known| known.kept_bytes).sum(),
            known: cached
                .into_iter()
                .filter(|known| workspace.contains(&known.path))
                .map(|known| (known.path.clone(), known))
                .collect(),
            ignores: Vec::new(),
            watch,
            look: 0,
            last_look_at: SystemTime::UNIX_EPOCH,
            forced: git::tracked_but_ignored(workspace)
                .iter()
                .flat_map(|file| file.ancestors())
                .map(Path::to_owned)
                .collect(),
            secret_files: BTreeSet::new(),
            ignored_data: BTreeSet::new(),
            ignored_entries_left: MAX_IGNORED_ENTRIES,
            is_partial: false,
        };
        if !tracker.look_at(None).changes.is_empty() {
            tracker.save(cache);
        }
        tracker
    }

    pub fn save(&self, cache: &Path) {
        let json = serde_json::to_vec(&self.known.values().collect::<Vec<_>>()).unwrap_or_default();
        write_private(cache, &json).unwrap_or_else(|error| tracing::warn!(%error, "cannot cache the scan"));
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.known.values().map(|known| &known.version)
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.known.values().filter(|known| known.version.is_file()).map(|known| &known.path)
    }

    pub fn sync(&mut self) -> Delta {
        let dirty = self.watch.as_mut().and_then(Watch::take);
        self.look_at(dirty)
    }

    /// Takes note of our own writes, so that they do not show as someone else's.
    pub fn accept(&mut self, changes: &[Change]) {
        for change in changes {
            let is_folder = change.after == Version::Folder;
            if self.forget(&change.path).is_some() || !self.is_ignored(&change.path, is_folder) {
                let known = Known {
                    path: change.path.clone(),
                    version: change.after.clone(),
                    stamp: None,
                    kept_bytes: 0,
                    look: 0,
                };
                self.known.extend((change.after != Version::Absent).then(|| (change.path.clone(), known)));
            }
        }
    }

    fn look_at(&mut self, dirty: Option<BTreeSet<PathBuf>>) -> Delta {
        let started = SystemTime::now();
        self.look += 1;
        let mut delta = Delta::default();
        let is_ignore_file = |path: &PathBuf| path.ends_with(".gitignore") || path.ends_with(".ignore");
        let mut rescan = dirty.is_none();
        for path in dirty.iter().flatten() {
            rescan |= is_ignore_file(path) && !self.is_ignored(path, false);
        }
        if rescan {
            self.ignores =
                self.workspace.folders().flat_map(|folder| self.workspace.walker(folder).build_matchers()).collect();
            delta.ignore_rules_changed = dirty.is_some();
        }
        for path in dirty.iter().flatten() {
            self.visit_tree(path, true, &mut delta);
        }
        for folder in self.workspace.folders().filter(|_| rescan).cloned().collect::<Vec<_>>() {
            self.visit_tree(&folder, false, &mut delta);
        }
        let is_old = |change: &Change| {
            let born = change.path.symlink_metadata().map(|file| file.created().unwrap_or(changed_at(&file)));
            change.before == Version::Absent && born.is_ok_and(|born| born + CLOCK_TICK / 6 < self.last_look_at)
        };
        // A file that was only ignored until now is not new, and undo must never delete it.
        if delta.ignore_rules_changed || delta.changes.iter().any(|change| is_ignore_file(&change.path)) {
            delta.changes.retain(|change| !is_old(change));
        }
        if delta.ignored.iter().any(|path| !path.exists()) {
            let departed: Vec<Version> = delta
                .changes
                .iter()
                .filter(|change| change.after == Version::Absent)
                .map(|change| change.before.clone())
                .collect();
            let moved_in = delta
                .changes
                .extract_if(.., |change| change.is_file() && is_old(change) && !departed.contains(&change.after));
            delta.moved_in = moved_in.map(|change| change.path).collect();
        }
        self.last_look_at = started;
        delta
    }

    fn visit_tree(&mut self, top: &Path, had_event: bool, delta: &mut Delta) {
        if !self.visit(top, had_event, delta) && had_event && !self.known.contains_key(top) {
            return self.note_ignored(top, delta);
        }
        let below = self.known.range(top.to_owned()..).take_while(|(path, _)| path.starts_with(top));
        let unvisited: Vec<PathBuf> =
            below.filter(|(_, known)| known.look != self.look).map(|(path, _)| path.clone()).collect();
        for path in unvisited {
            let is_gone = path.symlink_metadata().is_err_and(|error| is_missing(&error));
            let parent_is_link = || crate::workspace::follow_parent_links(&path) != path;
            if let Some(known) = self.forget(&path).filter(|_| is_gone || parent_is_link()) {
                delta.changes.push(Change { path, before: known.version, after: Version::Absent });
            }
        }
    }

    /// Names a changed ignored path, unless it is a build's by-product or came and went.
    fn note_ignored(&mut self, path: &Path, delta: &mut Delta) {
        let inside =
            || path.ancestors().take_while(|folder| self.workspace.contains(folder) && *folder != self.workspace.root);
        let by_product =
            path.exists() && inside().any(|folder| self.workspace.is_always_ignored(folder, folder.is_dir()));
        let was_scratch =
            !path.exists() && crate::text::pattern!(r"/sed\w{6}$|\.(tmp|swp)$").is_match(&path.to_string_lossy());
        let in_cache = was_scratch || inside().skip(1).any(kinds::is_rebuildable);
        if !by_product
            && !in_cache
            && (self.is_ignored(path, path.is_dir()) || (!path.exists() && self.is_ignored(path, true)))
        {
            delta.ignored.insert(path.to_owned());
        }
    }

    fn is_ignored(&mut self, path: &Path, is_dir: bool) -> bool {
        if self.forced.contains(path) && self.workspace.contains(path) {
            return self.workspace.is_always_ignored(path, is_dir);
        }
        let Some(ignore) = self.ignores.iter_mut().rfind(|ignore| path.starts_with(ignore.root())) else { return true };
        let relative = path.strip_prefix(ignore.root()).unwrap_or(path);
        !relative.as_os_str().is_empty()
            && (ignore.matched(relative, is_dir).is_ignore() || self.workspace.is_always_ignored(path, is_dir))
    }

    /// Returns whether `path` is tracked.
    fn visit(&mut self, path: &Path, had_event: bool, delta: &mut Delta) -> bool {
        let is_root = self.workspace.folders().any(|folder| folder == path);
        let parent_is_tracked = || {
            path.parent()
                .and_then(|parent| self.known.get(parent))
                .is_some_and(|parent| parent.version == Version::Folder)
        };
        let Some(metadata) = path.symlink_metadata().ok().filter(|_| is_root || !had_event || parent_is_tracked())
        else {
            return false;
        };
        let previous = self.known.get(path);
        if previous.is_some_and(|known| known.look == self.look) && !metadata.is_dir() {
            return true;
        }
        let stamp = Some((metadata.ino(), metadata.ctime(), metadata.ctime_nsec()));
        let unchanged = !had_event
            && previous.is_some_and(|known| known.stamp == stamp && !matches!(known.version, Version::NoCopy { .. }));
        let is_new = previous.is_none();
        if metadata.is_file() && kinds::is_secret(path) {
            self.secret_files.insert(path.to_owned());
            crate::workspace::learn_secrets_in(&self.workspace.root, path, &self.redactor);
        }
        let ignored = self.is_ignored(path, metadata.is_dir());
        // One level of an ignored folder is watched too, in order to name what undo cannot restore.
        if let Some(watch) = self
            .watch
            .as_mut()
            .filter(|_| metadata.is_dir() && (is_root || !self.workspace.is_always_ignored(path, true)))
        {
            watch.add(path, is_root);
        }
        if ignored
            && self.look == 1
            && !kinds::is_build_output(path)
            && !self.workspace.is_always_ignored(path, metadata.is_dir())
        {
            self.ignored_data.insert(path.to_owned());
            self.watch_ignored_data(path);
        }
        self.is_partial |= is_new && self.known.len() >= MAX_FILES;
        if ignored || (is_new && self.is_partial) || !(metadata.is_file() || metadata.is_dir() || metadata.is_symlink())
        {
            return false;
        }

        match self.known.get_mut(path).filter(|_| unchanged) {
            Some(known) => known.look = self.look,
            None => self.update(path, &metadata, delta),
        }
        if metadata.is_dir() {
            for entry in path.read_dir().into_iter().flatten().flatten() {
                self.visit(&entry.path(), false, delta);
            }
        }
        true
    }

    /// So that a change deep inside can be named, and a file moved out of it is known not to be new.
    fn watch_ignored_data(&mut self, top: &Path) {
        let Some(watch) = &mut self.watch else { return };
        let mut walker = ignore::WalkBuilder::new(top);
        walker
            .standard_filters(false)
            .filter_entry(|entry| !entry.path().is_dir() || !kinds::is_rebuildable(entry.path()));
        for entry in walker.build().flatten().take(self.ignored_entries_left).skip(1) {
            self.ignored_entries_left -= 1;
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                watch.add(entry.path(), false);
            }
        }
    }

    fn update(&mut self, path: &Path, metadata: &Metadata, delta: &mut Delta) {
        let before = self.forget(path).map_or(Version::Absent, |known| known.version);
        let fits = !metadata.is_file() || self.kept_bytes + metadata.len() <= MAX_BYTES;
        let stored = fits.then(|| Content::read(path).and_then(|content| content.store(&self.blobs)).ok()).flatten();
        let version = stored
            .unwrap_or(Version::NoCopy { size: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) });
        let kept_bytes = version.hash().map_or(0, |_| metadata.len());
        self.kept_bytes += kept_bytes;
        if version != before {
            delta.changes.push(Change { path: path.to_owned(), before, after: version.clone() });
        }
        let settled = changed_at(metadata).elapsed().is_ok_and(|age| age > CLOCK_TICK);
        let stamp = settled.then(|| (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()));
        self.known
            .insert(path.to_owned(), Known { path: path.to_owned(), version, stamp, kept_bytes, look: self.look });
    }

    fn forget(&mut self, path: &Path) -> Option<Known> {
        self.known.remove(path).inspect(|known| self.kept_bytes -= known.kept_bytes)
    }
}
