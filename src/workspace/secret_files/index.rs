//! Finds the secret files and settings files, and reads those that have changed.
//!
//! The first search lists every folder but looks only at names. After that, a folder is listed again only if its change
//! time has moved, which it does whenever an entry is added or renamed. So an update costs one `stat` for each folder and
//! each file found, and needs none of the system's limited file watches.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::file_kind::FileKind;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

const MAX_FOLDERS: usize = 100_000;
/// The most entries that one update lists.
const MAX_ENTRIES: usize = 2_000_000;
/// Settings files are many, so only those nearest the top are read, and those that a call names.
const MAX_SETTINGS_FILES: usize = 2000;

/// The folders and files that the search has found, each with its state at the last update.
pub struct Index {
    workspace: Workspace,
    redactor: Redactor,
    folders: HashMap<PathBuf, Folder>,
    files: BTreeMap<PathBuf, File>,
    /// Every warning so far, so that each is given once.
    warned: BTreeSet<String>,
    warnings: Vec<String>,
}

#[derive(Clone, Copy)]
struct Folder {
    stamp: Option<Stamp>,
    /// Whether its subfolders are searched too.
    is_recursive: bool,
}

struct File {
    stamp: Option<Stamp>,
    kind: FileKind,
}

/// Differs after any change to a file or to a folder's entries.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    changed_at: SystemTime,
}

impl Stamp {
    /// Returns `None` after a change so recent that the next one could get the same time.
    fn of(metadata: &Metadata) -> Option<Self> {
        let since_epoch = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        let changed_at = SystemTime::UNIX_EPOCH + since_epoch;
        let clock_tick = if metadata.ctime_nsec() == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let age = changed_at.elapsed().unwrap_or_else(|ahead| ahead.duration());
        if age > clock_tick { Some(Self { inode: metadata.ino(), changed_at }) } else { None }
    }
}

impl Index {
    pub fn new(workspace: Workspace, redactor: Redactor) -> Self {
        let top = workspace.git.as_ref().map(|git| &git.top);
        let mut folders = HashMap::new();
        for path in workspace.folders().chain(top).chain(&workspace.user_home) {
            // A home folder is too large and too private to search, but `.netrc` and its like are at its top.
            let holds_home = workspace.user_home.as_ref().is_some_and(|home| home.starts_with(path));
            folders.insert(path.clone(), Folder { stamp: None, is_recursive: !holds_home && path.parent().is_some() });
        }
        Self { workspace, redactor, folders, files: BTreeMap::new(), warned: BTreeSet::new(), warnings: Vec::new() }
    }

    pub fn secret_files(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|(_, file)| file.kind == FileKind::Secret).map(|(path, _)| path.clone()).collect()
    }

    /// Includes `path` in the updates from here on, if it is a secret file or a settings file.
    pub fn follow(&mut self, path: &Path) {
        if let Some(kind) = FileKind::of(&self.workspace.root, path) {
            self.files.entry(path.to_owned()).or_insert(File { stamp: None, kind });
        }
    }

    /// Teaches the redactor whatever is new. Returns new warnings about what could not be learnt.
    pub fn update(&mut self) -> Vec<String> {
        let mut changed = self.changed_folders();
        let mut entries_listed = 0;
        // Breadth first: a read that cannot wait then knows the files nearest the top.
        while let Some((path, folder)) = changed.pop_front() {
            if entries_listed > MAX_ENTRIES || (self.folders.len() >= MAX_FOLDERS && !self.folders.contains_key(&path))
            {
                self.warn("The workspace is too large to search for all secret files. The deepest may not be masked.");
                break;
            }
            entries_listed += self.list(path, folder, &mut changed);
        }
        for path in self.files.keys().cloned().collect::<Vec<_>>() {
            self.read_if_changed(&path);
        }
        std::mem::take(&mut self.warnings)
    }

    /// Forgets the folders that are gone, and returns those that must be listed again.
    fn changed_folders(&mut self) -> VecDeque<(PathBuf, Folder)> {
        let mut changed = Vec::new();
        let workspace = &self.workspace;
        self.folders.retain(|path, folder| {
            let Ok(metadata) = path.metadata() else { return workspace.folders().any(|root| root == path) };
            if folder.stamp.is_none() || folder.stamp != Stamp::of(&metadata) {
                changed.push((path.clone(), *folder));
            }
            true
        });
        changed.sort_by_key(|(path, _)| (!workspace.contains(path), path.components().count()));
        changed.into()
    }

    /// Notes the folder's files, and queues its new subfolders. Returns how many entries it has.
    fn list(&mut self, path: PathBuf, folder: Folder, queue: &mut VecDeque<(PathBuf, Folder)>) -> usize {
        // The stamp is taken first, so that a change during the listing is seen next time.
        let stamp = path.metadata().ok().and_then(|metadata| Stamp::of(&metadata));
        let mut count = 0;
        // A folder that cannot be listed has nothing that a command could find.
        for entry in path.read_dir().into_iter().flatten().flatten() {
            count += 1;
            let child = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_new = folder.is_recursive && !self.folders.contains_key(&child);
                if is_new && !self.workspace.is_always_ignored(&child, true) {
                    queue.push_back((child, Folder { stamp: None, is_recursive: true }));
                }
                continue;
            }
            match FileKind::of(&self.workspace.root, &child) {
                Some(FileKind::Secret) => {
                    self.follow(&child);
                    self.read_if_changed(&child);
                }
                Some(_) if self.files.len() < MAX_SETTINGS_FILES && self.workspace.contains(&child) => {
                    self.follow(&child);
                }
                _ => {}
            }
        }
        self.folders.insert(path, Folder { stamp, ..folder });
        count
    }

    fn read_if_changed(&mut self, path: &Path) {
        let Some(file) = self.files.get_mut(path) else { return };
        let metadata = match path.metadata() {
            Ok(metadata) if metadata.is_file() => metadata,
            // A link, or a file that a command has named, may come to exist without a change to a searched folder.
            _ if path.is_symlink() || !self.workspace.contains(path) => return,
            _ => {
                self.files.remove(path);
                return;
            }
        };
        let stamp = Stamp::of(&metadata);
        if stamp.is_some() && stamp == file.stamp {
            return;
        }
        file.stamp = stamp;
        if let Err(error) = file.kind.learn(path, &self.redactor) {
            // A command cannot print what cannot be read, and a large settings file is only data.
            let is_unreadable = matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound);
            if file.kind == FileKind::Secret && !is_unreadable {
                self.warn(&format!("Not every value of {} is masked: {error}.", self.workspace.show(path)));
            }
        }
    }

    fn warn(&mut self, warning: &str) {
        if self.warned.insert(warning.to_owned()) {
            tracing::warn!("{warning}");
            self.warnings.push(warning.to_owned());
        }
    }
}
