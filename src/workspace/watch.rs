//! Collects the paths that change, so that nobody has to scan the tree to find them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use crate::logging::LogError;
use crate::platform;

/// More changed paths than this are cheaper to find by scanning.
const MAX_PATHS: usize = 200_000;
/// How long the events of earlier changes may take to arrive.
const MAX_EVENT_DELAY: Duration = Duration::from_millis(500);

/// The start of the name of the folder that a watch keeps in the scratch folder.
pub const MARKER_FOLDER_PREFIX: &str = "watch-";

/// Watches folders for changes.
pub struct Watch {
    watcher: RecommendedWatcher,
    /// This is `None` once events have been lost.
    changed: Arc<Mutex<Option<BTreeSet<PathBuf>>>>,
    /// A watched folder of our own, in which files are made only to get their events.
    markers: tempfile::TempDir,
    seen_markers: mpsc::Receiver<PathBuf>,
    marker_count: u64,
}

/// The system allows this user no more file watches.
#[derive(Debug)]
pub struct OutOfWatches;

impl Watch {
    /// Calls `on_change` from another thread whenever something changes.
    pub fn new(scratch: &Path, on_change: impl Fn() + Send + 'static) -> notify::Result<Self> {
        let markers = tempfile::TempDir::with_prefix_in(MARKER_FOLDER_PREFIX, scratch.canonicalize()?)?;
        let marker_folder = markers.path().to_owned();
        let (marker_sender, seen_markers) = mpsc::channel();
        let changed = Arc::new(Mutex::new(Some(BTreeSet::new())));
        let collected = changed.clone();
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                for path in event.paths {
                    if path.starts_with(&marker_folder) {
                        // The receiver is gone only while the watch is being dropped.
                        _ = marker_sender.send(path);
                    } else {
                        add_path(&mut collected.lock(), path);
                        on_change();
                    }
                }
            }
            _ => {
                *collected.lock() = None;
                on_change();
            }
        };
        // A close is the only sign of a write through a memory map.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let mut watcher = RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(kinds))?;
        watcher.watch(markers.path(), RecursiveMode::NonRecursive)?;
        Ok(Self { watcher, changed, markers, seen_markers, marker_count: 0 })
    }

    /// Watches the entries of one folder. Linux needs a watch for each folder, so ignored trees are left out.
    /// On other systems, one watch on each of the `roots` covers everything.
    pub fn add(&mut self, folder: &Path, roots: &[PathBuf]) -> Result<(), OutOfWatches> {
        let mode = if !platform::WATCHES_ARE_RECURSIVE {
            RecursiveMode::NonRecursive
        } else if roots.iter().any(|root| root == folder) {
            RecursiveMode::Recursive
        } else {
            return Ok(());
        };
        match self.watcher.watch(folder, mode) {
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => Err(OutOfWatches),
            // Any other error means that the folder has just gone, or cannot be read.
            _ => Ok(()),
        }
    }

    /// Returns every path that changed before this call, or `None` if only a scan can tell.
    pub fn take(&mut self) -> Option<BTreeSet<PathBuf>> {
        let is_current = platform::CHANGES_ARRIVE_IN_ORDER && self.wait_for_earlier_events();
        let changed = self.changed.lock().replace(BTreeSet::new());
        if is_current { changed } else { None }
    }

    /// Events come in order, so once the event of a new marker file is here, all earlier ones are too.
    fn wait_for_earlier_events(&mut self) -> bool {
        self.marker_count += 1;
        let marker = self.markers.path().join(self.marker_count.to_string());
        let made = std::fs::write(&marker, "").and_then(|()| std::fs::remove_file(&marker));
        if made.log_error("cannot make a marker for the file watcher").is_none() {
            return false;
        }
        while let Ok(seen) = self.seen_markers.recv_timeout(MAX_EVENT_DELAY) {
            if seen == marker {
                return true;
            }
        }
        false
    }
}

fn add_path(changed: &mut Option<BTreeSet<PathBuf>>, path: PathBuf) {
    if let Some(paths) = changed {
        paths.insert(path);
        if paths.len() > MAX_PATHS {
            *changed = None;
        }
    }
}
