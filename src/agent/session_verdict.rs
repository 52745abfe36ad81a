//! Keeps the verdict on all of the session's changes, and marks it as stale when files change.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::protocol::{Report, SessionChanges, Standing};
use crate::runtime::{Generation, Services};

/// The one source of what is said about the session's work as a whole. Clones share it.
#[derive(Clone)]
pub struct SessionVerdict {
    services: Services,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The checkpoints before this one belong to the conversations before a `/new` or a `/resume`.
    first_checkpoint: usize,
    changes: SessionChanges,
    /// The files on which the verdict was reached, while it holds.
    checked: Option<Generation>,
}

impl SessionVerdict {
    pub fn new(services: &Services) -> Self {
        Self { services: services.clone(), state: Arc::default() }
    }

    pub fn first_checkpoint(&self) -> usize {
        self.state.lock().first_checkpoint
    }

    pub fn changes(&self) -> SessionChanges {
        self.state.lock().changes.clone()
    }

    /// Forgets the changes so far, for another session.
    pub async fn start_afresh(&self) {
        let first_checkpoint = self.services.changes.read(|log| log.turn_count()).await;
        self.update(|state| *state = State { first_checkpoint, ..State::default() });
    }

    /// Adopts the verdict of a report that holds for all of the changes, on the files of `checked`.
    pub async fn set(&self, report: &Report, checked: Generation) {
        let files = self.changed_files().await;
        let standing = Standing::Checked {
            verdict: report.verdict,
            is_partial: report.partial,
            explanation: report.validation.clone(),
            risks: report.risks.clone(),
        };
        self.update(|state| {
            state.changes = SessionChanges { files, standing };
            state.checked = Some(checked);
        });
    }

    /// Takes note that the session's changes are others than were checked. They may also all have been undone.
    pub async fn withdraw(&self) {
        let files = self.changed_files().await;
        let standing = if files.is_empty() { Standing::NothingToCheck } else { Standing::Stale };
        self.update(|state| {
            state.changes = SessionChanges { files, standing };
            state.checked = None;
        });
    }

    /// Withdraws the verdict if the list of changed files is out of date, as after an undo.
    pub async fn refresh_files(&self) {
        if self.changed_files().await != self.changes().files {
            self.withdraw().await;
        }
    }

    /// Completes once it has marked the verdict as stale. While a task runs, only that task may look at the files, as it
    /// must tell its own changes from the user's.
    pub async fn watch_files(&self, is_task_running: bool) {
        let Some(checked) = self.state.lock().checked else { return std::future::pending().await };
        if is_task_running {
            self.services.changes.until_seen_to_differ(checked).await;
        } else {
            self.services.changes.watch_until_changed(checked).await;
            // The branch may have changed too, or have become dirty.
            self.services.status.refresh();
        }
        self.update(|state| {
            // A task may have reached a new verdict meanwhile.
            if state.checked == Some(checked) {
                state.checked = None;
                state.changes.standing = Standing::Stale;
            }
        });
    }

    async fn changed_files(&self) -> Vec<String> {
        let Services { changes, workspace, redactor, .. } = &self.services;
        let first = self.first_checkpoint();
        let edits = changes.read(|log| log.changes_since(first)).await;
        edits.iter().map(|edit| redactor.mask(&workspace.show(edit.final_path())).into_owned()).collect()
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.services.status.set_changes(state.changes.clone());
    }
}
