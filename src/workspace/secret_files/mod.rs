//! Keeps the redactor up to date with the secret files and settings files of the workspace.
//!
//! A thread of its own searches for them from the moment the program starts. Whoever is about to show text first calls
//! [`SecretFiles::sync`], which returns once every change that was made before the call has been learnt.

mod file_kind;
mod index;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Workspace;
use crate::logging::LogError;
use crate::text::redact::Redactor;
pub use file_kind::{learn_secrets_in, learn_secrets_near};
use index::Index;

/// The longest that a read waits for the search.
const MAX_BRIEF_WAIT: Duration = Duration::from_millis(40);

/// A handle to the search. The thread ends with the last clone.
#[derive(Clone)]
pub struct SecretFiles {
    redactor: Redactor,
    root: PathBuf,
    /// Each request for an update is answered when that update is complete.
    requests: mpsc::Sender<oneshot::Sender<()>>,
    shared: Arc<Mutex<Shared>>,
}

/// What the handles and the thread pass to each other.
#[derive(Default)]
struct Shared {
    /// Files to include in the updates, even if the search would not reach them.
    named: Vec<PathBuf>,
    secret_files: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl SecretFiles {
    pub fn start(workspace: &Workspace, redactor: &Redactor) -> Self {
        let (requests, received) = mpsc::channel();
        let handle =
            Self { redactor: redactor.clone(), root: workspace.root.clone(), requests, shared: Arc::default() };
        let index = Index::new(workspace.clone(), redactor.clone());
        let shared = handle.shared.clone();
        std::thread::Builder::new()
            .name("secret-files".to_owned())
            .spawn(move || serve(index, &received, &shared))
            .log_error("cannot start the search for secret files");
        handle
    }

    /// Waits until the redactor knows the files as they are now. Returns `false` if the search has broken down.
    pub async fn sync(&self) -> bool {
        self.request().await.is_ok()
    }

    /// Starts an update without waiting for it.
    pub fn sync_later(&self) {
        drop(self.request());
    }

    /// Like [`Self::sync`], but does not hold up a read of `paths` while a large workspace is still being searched.
    /// In any case it learns those files, and the secret files in the folders from the top down to them.
    pub async fn sync_briefly(&self, paths: &[PathBuf]) {
        for path in paths {
            // A named file is followed from here on, wherever it is.
            if learn_secrets_in(&self.root, path, &self.redactor) {
                self.shared.lock().named.push(path.clone());
            }
        }
        if tokio::time::timeout(MAX_BRIEF_WAIT, self.sync()).await != Ok(true) {
            learn_secrets_near(&self.root, paths, &self.redactor);
        }
    }

    fn request(&self) -> oneshot::Receiver<()> {
        let (done, answer) = oneshot::channel();
        // If the thread is gone, the request is dropped, and `answer` reports that.
        _ = self.requests.send(done);
        answer
    }

    /// Returns the secret files, ignored ones too.
    pub async fn paths(&self) -> Vec<PathBuf> {
        self.sync().await;
        self.shared.lock().secret_files.clone()
    }

    /// Returns what the user has not yet been told about secrets that cannot be masked.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().warnings)
    }
}

/// Updates the index once at the start, and then once for all the requests that are waiting.
fn serve(mut index: Index, requests: &mpsc::Receiver<oneshot::Sender<()>>, shared: &Mutex<Shared>) {
    let mut waiting: Vec<oneshot::Sender<()>> = Vec::new();
    loop {
        let named = std::mem::take(&mut shared.lock().named);
        for path in named {
            index.follow(&path);
        }
        let warnings = index.update();
        shared.lock().secret_files = index.secret_files();
        shared.lock().warnings.extend(warnings);
        for done in waiting {
            // The caller may have stopped waiting.
            _ = done.send(());
        }
        let Ok(next) = requests.recv() else { return };
        waiting = std::iter::once(next).chain(requests.try_iter()).collect();
    }
}
