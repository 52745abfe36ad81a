//! Which paths have changed since the last look.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

/// More dirty paths than this are cheaper to find by scanning.
const MAX_PATHS: usize = 200_000;

pub struct Watch {
    watcher: RecommendedWatcher,
    /// `None` once events have been lost.
    dirty: Arc<Mutex<Option<BTreeSet<PathBuf>>>>,
    markers: tempfile::TempDir,
    seen_markers: mpsc::Receiver<PathBuf>,
    marker_count: u64,
    incomplete: bool,
}

impl Watch {
    /// Calls `on_change` from another thread whenever something changes.
    pub fn new(scratch: &Path, on_change: impl Fn() + Send + 'static) -> notify::Result<Self> {
        let markers = tempfile::TempDir::with_prefix_in("watch-", scratch.canonicalize()?)?;
        let dirty = Arc::new(Mutex::new(Some(BTreeSet::new())));
        let (marker_sender, seen_markers) = mpsc::channel();
        let (shared, marker_folder) = (dirty.clone(), markers.path().to_owned());
        let handler = move |event: notify::Result<notify::Event>| {
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                *shared.lock() = None;
                return on_change();
            };
            for path in event.paths {
                if path.starts_with(&marker_folder) {
                    _ = marker_sender.send(path);
                } else {
                    shared.lock().take_if(|paths| paths.insert(path) && paths.len() > MAX_PATHS);
                    on_change();
                }
            }
        };
        // A close is the only sign of a write through a memory map.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let mut watcher = RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(kinds))?;
        watcher.watch(markers.path(), RecursiveMode::NonRecursive)?;
        Ok(Self { watcher, dirty, markers, seen_markers, marker_count: 0, incomplete: false })
    }

    /// Folders are added one by one, so that ignored trees cost nothing.
    pub fn add(&mut self, folder: &Path, is_root: bool) {
        let added = if cfg!(target_os = "linux") {
            self.watcher.watch(folder, RecursiveMode::NonRecursive)
        } else if is_root {
            self.watcher.watch(folder, RecursiveMode::Recursive)
        } else {
            Ok(())
        };
        self.incomplete |= added.is_err_and(|error| matches!(error.kind, notify::ErrorKind::MaxFilesWatch));
    }

    /// Every path that changed before this call, or `None` if only a scan can tell.
    pub fn take(&mut self) -> Option<BTreeSet<PathBuf>> {
        let caught_up = !self.incomplete && self.catch_up();
        self.dirty.lock().replace(BTreeSet::new()).filter(|_| caught_up)
    }

    /// Events come in order, so once a marker's own event is here, all earlier ones are too.
    fn catch_up(&mut self) -> bool {
        self.marker_count += 1;
        let marker = self.markers.path().join(self.marker_count.to_string());
        if std::fs::write(&marker, "").and_then(|()| std::fs::remove_file(&marker)).is_err() {
            return false;
        }
        std::iter::from_fn(|| self.seen_markers.recv_timeout(Duration::from_millis(500)).ok())
            .any(|seen| seen == marker)
    }
}
