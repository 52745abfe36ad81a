//! Records every change that the session makes to the workspace, so that it can be reported, checked and undone.
//!
//! The change log is private to this file. An edit goes through [`ChangeTracker::apply`], and anything else that may
//! write goes through [`ChangeTracker::record`], which looks at the workspace before and after it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use super::{EventSink, Jobs};
use crate::edit::{ChangeLog, FileEdit, Proposal, UndoPlan, WriteScope};
use crate::logging::LogError;
use crate::protocol::{Event, Level};
use crate::text::redact::Redactor;
use crate::workspace::{Workspace, kinds};

/// The longest pause between two looks at the workspace while a command keeps writing.
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// Names a state of the workspace's files. A check's result holds for as long as this stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation(u64);

/// The change log and the file watcher. Clones share both, so a sub-agent's changes are the session's.
#[derive(Clone)]
pub struct ChangeTracker {
    /// The first scan holds this lock, and runs beside the first request.
    log: Arc<Mutex<ChangeLog>>,
    signals: Arc<Signals>,
    redactor: Redactor,
    events: EventSink,
    jobs: Jobs,
}

#[derive(Default)]
struct Signals {
    files_changed: Notify,
    /// A background command has been alive since the last look at the files.
    had_background_job: AtomicBool,
    /// A command of this turn has changed a source file of which there is no copy.
    has_unrecorded_sources: AtomicBool,
}

/// Describes work that may write to the workspace.
pub struct Work<'a> {
    /// What undo names if the program is killed during the work.
    pub label: &'a str,
    /// A change outside this scope is taken for the user's.
    pub scope: WriteScope,
    /// The new files that a check leaves are by-products, unless they are source code.
    pub is_check: bool,
}

impl<'a> Work<'a> {
    /// Describes work that may write anywhere.
    pub fn new(label: &'a str) -> Self {
        Self { label, scope: WriteScope::default(), is_check: false }
    }
}

/// The result of some work, with what it changed.
pub struct Recorded<T> {
    pub result: T,
    pub before: Generation,
    pub after: Generation,
    pub changes: Vec<FileEdit>,
    /// The ignored paths that changed, which undo cannot restore.
    pub unrecorded: Vec<PathBuf>,
}

/// Where a turn's changes are kept.
pub struct Checkpoint {
    /// Its position among this session's checkpoints.
    pub index: usize,
    pub name: String,
}

impl ChangeTracker {
    pub fn open(
        folder: &Path,
        workspace: &Workspace,
        redactor: &Redactor,
        events: &EventSink,
        jobs: &Jobs,
    ) -> Result<Self> {
        let (log, recovery_notice) = ChangeLog::open(workspace, folder)?;
        if let Some(notice) = recovery_notice {
            events.notify(Level::Warning, notice);
        }
        Ok(Self {
            log: Arc::new(Mutex::new(log)),
            signals: Arc::default(),
            redactor: redactor.clone(),
            events: events.clone(),
            jobs: jobs.clone(),
        })
    }

    /// Opens a turn's checkpoint, and scans the workspace in the background. Returns `None` if interrupted.
    pub async fn begin_turn(&self, task: &str, cancel: &CancellationToken) -> Option<Checkpoint> {
        let mut log = cancel.run_until_cancelled(self.log.clone().lock_owned()).await?;
        self.signals.had_background_job.store(false, Ordering::Relaxed);
        self.signals.has_unrecorded_sources.store(false, Ordering::Relaxed);
        let index = log.turn_count();
        let name = log.begin_turn(&self.events.session_id(), &self.redactor.mask(task));
        let redactor = self.redactor.clone();
        let signals = self.signals.clone();
        tokio::task::spawn_blocking(move || {
            log.start_tracking(&redactor, move || signals.files_changed.notify_one());
            log.sync_user_changes();
        });
        Some(Checkpoint { index, name })
    }

    /// Counts a checkpoint of a resumed session as this session's, and returns its index.
    pub async fn adopt_turn(&self, checkpoint: &str, session: &str, task: &str) -> usize {
        self.write(|log| log.adopt(checkpoint, session, task)).await
    }

    /// Waits for the scan that the turn began with. An interrupt ends the wait.
    pub async fn wait_for_scan(&self, shows_progress: bool, cancel: &CancellationToken) {
        if shows_progress && self.log.try_lock().is_err() {
            self.events.show(Event::Progress("Copying the workspace for undo".to_owned()));
        }
        cancel.run_until_cancelled(self.log.lock()).await;
    }

    /// Completes when a file in the workspace changes, whoever changed it.
    pub async fn files_changed(&self) {
        self.signals.files_changed.notified().await;
    }

    /// Takes in what has changed on disk. That is the user's work, unless a background command may have done it.
    pub async fn sync(&self) -> Generation {
        let has_background_job = !self.jobs.in_background().is_empty();
        let had_background_job = self.signals.had_background_job.swap(has_background_job, Ordering::Relaxed);
        self.write(|log| {
            let is_recorded = (had_background_job || has_background_job)
                && log.record_command(false).log_error("cannot record a background command's changes").is_some();
            if !is_recorded {
                log.sync_user_changes();
            }
            Generation(log.generation())
        })
        .await
    }

    /// Returns the state of the files at the last look, without taking another.
    pub async fn generation(&self) -> Generation {
        self.read(|log| Generation(log.generation())).await
    }

    /// Runs `future`, and records the files that change meanwhile as the session's work.
    pub async fn record<T>(&self, work: Work<'_>, future: impl Future<Output = T>) -> Recorded<T> {
        let Work { label, scope, is_check } = work;
        let before = self.sync().await;
        self.write(|log| log.begin_command(&self.redactor.mask(label), scope)).await;
        let mut changes = Vec::new();
        let result = tokio::select! {
            result = future => result,
            never = self.record_as_it_happens(is_check, &mut changes) => match never {},
        };
        if !self.jobs.in_background().is_empty() {
            self.signals.had_background_job.store(true, Ordering::Relaxed);
        }
        let (ended, after) = self.write(|log| (log.end_command(is_check), Generation(log.generation()))).await;
        let (last_changes, unrecorded) = ended.unwrap_or_else(|error| {
            self.events.warn_of_risk(format!("{error:#}"));
            Default::default()
        });
        if !is_check && unrecorded.iter().any(|path| kinds::is_source(path)) {
            self.signals.has_unrecorded_sources.store(true, Ordering::Relaxed);
        }
        let changes = FileEdit::joined(changes.into_iter().chain(last_changes));
        Recorded { result, before, after, changes, unrecorded }
    }

    /// Keeps the record current, so that a `kill -9` in the middle of a long command loses none of its work.
    async fn record_as_it_happens(&self, is_check: bool, changes: &mut Vec<FileEdit>) -> std::convert::Infallible {
        let mut pause = Duration::ZERO;
        loop {
            let quiet_since = Instant::now();
            self.files_changed().await;
            // A lone change is recorded at once, and a storm of them less and less often.
            pause = (2 * pause + Duration::from_millis(5)).saturating_sub(quiet_since.elapsed()).min(MAX_PAUSE);
            tokio::time::sleep(pause).await;
            let recorded = self.write(|log| log.record_command(is_check)).await;
            changes.extend(recorded.log_error("cannot record a running command's changes").unwrap_or_default());
        }
    }

    /// Writes an edit to disk, all of it or none, and returns the state of the files afterwards.
    pub async fn apply(&self, proposal: &Proposal) -> Result<Generation> {
        self.write(|log| log.apply(proposal).map(|()| Generation(log.generation()))).await
    }

    /// Carries out an undo or a redo.
    pub async fn reverse(&self, plan: &UndoPlan) -> Result<()> {
        self.write(|log| log.reverse(plan)).await
    }

    /// Returns the net changes of the running turn, up to this moment.
    pub async fn turn_changes(&self) -> Vec<FileEdit> {
        self.sync().await;
        self.read(ChangeLog::turn_changes).await
    }

    /// Whether the state before the turn can be rebuilt, as far as source files go.
    pub fn is_baseline_complete(&self) -> bool {
        !self.signals.has_unrecorded_sources.load(Ordering::Relaxed)
    }

    /// Answers a question from the change log.
    pub async fn read<R>(&self, query: impl FnOnce(&ChangeLog) -> R) -> R {
        self.write(|log| query(log)).await
    }

    async fn write<R>(&self, work: impl FnOnce(&mut ChangeLog) -> R) -> R {
        let mut log = self.log.lock().await;
        tokio::task::block_in_place(|| work(&mut log))
    }
}
