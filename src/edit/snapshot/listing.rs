//! Walks folders and notes the metadata of what is in them. It reads no file's content.

use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::edit::write::is_temporary;
use crate::logging::LogError;
use crate::workspace::git::Repository;
use crate::workspace::{FolderRules, IgnoreRules, Stamp, Watch, Workspace, kinds};

/// Past this many paths, only source code and tracked files are listed.
pub const MAX_PATHS: usize = 300_000;
/// Past this many, nothing is.
const MAX_PATHS_WITH_SOURCES: usize = 1_000_000;
/// How much of the ignored folders is listed, so that a change in them can be named.
const MAX_IGNORED_PATHS: usize = 20_000;

/// What a walk found at one path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Listed {
    pub kind: Kind,
    pub stamp: Stamp,
    pub is_ignored: bool,
    /// Whether this is a folder whose entries were listed too.
    pub is_entered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
}

/// The result of a walk.
#[derive(Default)]
pub struct Listing {
    /// The paths are plain strings, because those compare much faster.
    pub paths: Vec<(OsString, Listed)>,
    /// The repository of each folder that is a root or the top of a working tree.
    pub repositories: Vec<Repository>,
    /// Whether paths that are not ignored were left out, because there were too many.
    pub is_partial: bool,
}

/// Lists the workspace's folders, and watches each folder that it enters.
pub struct Lister {
    workspace: Workspace,
    /// The folders to list. There are none if the workspace is the home folder.
    roots: Vec<PathBuf>,
    /// The ignore rules of each root.
    rules: Vec<IgnoreRules>,
    /// This is `None` if the system has run out of watches.
    watch: Mutex<Option<Watch>>,
}

/// The state that the threads of one walk share.
struct Walk<'a> {
    lister: &'a Lister,
    listing: Mutex<Listing>,
    path_count: AtomicUsize,
    ignored_count: AtomicUsize,
    is_partial: AtomicBool,
}

impl Listed {
    /// Returns `None` for a pipe, a socket or a device.
    pub fn of(metadata: &Metadata, is_ignored: bool) -> Option<Self> {
        let kind = if metadata.is_file() {
            Kind::File
        } else if metadata.is_dir() {
            Kind::Folder
        } else if metadata.is_symlink() {
            Kind::Link
        } else {
            return None;
        };
        Some(Self { kind, stamp: Stamp::of(metadata), is_ignored, is_entered: false })
    }
}

impl Lister {
    pub fn new(workspace: &Workspace, watch: Option<Watch>) -> Self {
        let roots = if workspace.is_home() { Vec::new() } else { workspace.folders().cloned().collect() };
        let mut lister = Self { workspace: workspace.clone(), roots, rules: Vec::new(), watch: Mutex::new(watch) };
        lister.reload_rules();
        lister
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    pub fn reload_rules(&mut self) {
        self.rules = self.roots.iter().map(|root| IgnoreRules::new(&self.workspace, root)).collect();
    }

    pub fn watch(&mut self) -> Option<&mut Watch> {
        self.watch.get_mut().as_mut()
    }

    pub fn is_watching(&self) -> bool {
        self.watch.lock().is_some()
    }

    /// A path outside the roots counts as ignored.
    pub fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        self.rules_for(path).is_none_or(|rules| rules.is_ignored(path, is_dir))
    }

    /// The rules of the innermost root that `path` is in.
    fn rules_for(&self, path: &Path) -> Option<&IgnoreRules> {
        let enclosing = self.roots.iter().zip(&self.rules).filter(|(root, _)| path.starts_with(root));
        enclosing.max_by_key(|(root, _)| root.as_os_str().len()).map(|(_, rules)| rules)
    }

    /// Lists each of `tops` and everything below it. `other_paths` is how many are known elsewhere.
    pub fn list(&self, tops: &[PathBuf], other_paths: usize) -> Listing {
        let walk = Walk {
            lister: self,
            listing: Mutex::default(),
            path_count: other_paths.into(),
            ignored_count: 0.into(),
            is_partial: false.into(),
        };
        rayon::in_place_scope(|scope| {
            for top in tops {
                walk.visit_top(top, scope);
            }
        });
        Listing { is_partial: walk.is_partial.into_inner(), ..walk.listing.into_inner() }
    }

    fn start_watching(&self, folder: &Path) {
        let mut watch = self.watch.lock();
        if watch.as_mut().is_some_and(|watch| watch.add(folder, &self.roots).is_err()) {
            // Watches on only a part of the tree are of no use, and other programs need them.
            *watch = None;
        }
    }

    /// Ignored data is entered, and so is the first level of a build's output. Dependencies and caches are not.
    fn enters_ignored(&self, folder: &Path, is_in_ignored: bool) -> bool {
        let is_in_build_output = is_in_ignored && folder.parent().is_some_and(kinds::is_build_output);
        !is_in_build_output && !self.workspace.is_always_ignored(folder, true)
    }
}

impl<'a> Walk<'a> {
    fn visit_top(&'a self, top: &Path, scope: &rayon::Scope<'a>) {
        let Ok(metadata) = top.symlink_metadata() else { return };
        let Some(mut listed) = Listed::of(&metadata, self.lister.is_ignored(top, metadata.is_dir())) else { return };
        if is_temporary(top) {
            return;
        }
        if listed.kind == Kind::Folder {
            let is_in_ignored = || top.parent().is_some_and(|parent| self.lister.is_ignored(parent, true));
            listed.is_entered = !listed.is_ignored || self.lister.enters_ignored(top, is_in_ignored());
        }
        if listed.is_entered {
            let folder = top.to_owned();
            scope.spawn(move |scope| self.enter(&folder, listed.is_ignored, scope));
        }
        self.listing.lock().paths.push((top.into(), listed));
    }

    fn enter(&'a self, folder: &Path, is_ignored: bool, scope: &rayon::Scope<'a>) {
        let Some(rules) = self.lister.rules_for(folder) else { return };
        // The watch comes first, so that no change can fall between the listing and the first event.
        self.lister.start_watching(folder);
        let Some(entries) = folder.read_dir().log_error("cannot list a folder for undo") else { return };
        let folder_rules = rules.in_folder(folder);
        let mut paths = Vec::new();
        for entry in entries.flatten() {
            if is_ignored && self.ignored_count.fetch_add(1, Relaxed) >= MAX_IGNORED_PATHS {
                break;
            }
            let path = entry.path();
            // An entry without metadata has just been removed.
            let Ok(metadata) = entry.metadata() else { continue };
            let is_dir = metadata.is_dir();
            if is_temporary(&path) || !self.has_room(&path, is_dir, &folder_rules) {
                continue;
            }
            let is_entry_ignored = is_ignored || rules.is_ignored_in(&folder_rules, &path, is_dir);
            let Some(mut listed) = Listed::of(&metadata, is_entry_ignored) else { continue };
            // A root inside another one has a walk of its own.
            if is_dir && self.lister.roots.contains(&path) {
                self.visit_top(&path, scope);
                continue;
            }
            listed.is_entered = is_dir && (!is_entry_ignored || self.lister.enters_ignored(&path, is_ignored));
            if listed.is_entered {
                let folder = path.clone();
                scope.spawn(move |scope| self.enter(&folder, is_entry_ignored, scope));
            }
            paths.push((path.into_os_string(), listed));
        }
        let mut listing = self.listing.lock();
        listing.paths.append(&mut paths);
        if let Some(repository) = folder_rules.repository()
            && (repository.top == folder || self.lister.roots.iter().any(|root| root == folder))
        {
            listing.repositories.push(repository.clone());
        }
    }

    /// Counts a path against the limits, and returns whether to list it.
    fn has_room(&self, path: &Path, is_dir: bool, rules: &FolderRules) -> bool {
        let count = self.path_count.fetch_add(1, Relaxed);
        let is_precious = || is_dir || kinds::is_source(path) || rules.tracks(path);
        if count < MAX_PATHS || (count < MAX_PATHS_WITH_SOURCES && is_precious()) {
            return true;
        }
        self.path_count.fetch_sub(1, Relaxed);
        self.is_partial.store(true, Relaxed);
        false
    }
}
