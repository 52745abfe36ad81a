//! Records every change that the session makes to the workspace, so that it can be reported, checked and undone.
//!
//! The change log is private to this file. An edit goes through [`ChangeTracker::apply`], and anything else that may
//! write goes through [`ChangeTracker::record`], which looks at the workspace before and after it.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::{Mutex, Notify, watch};
use tokio_util::sync::CancellationToken;

use super::{EventSink, Jobs};
use crate::config::Home;
use crate::edit::{ChangeLog, CommandEffects, FileEdit, HEARTBEAT, Proposal, UndoPlan, Unreviewed, WriteScope};
use crate::logging::LogError;
use crate::protocol::{Event, Level};
use crate::text::redact::Redactor;
use crate::workspace::Workspace;
use crate::{store, text};

/// The longest pause between two looks at the workspace while a command runs.
const MAX_PAUSE: Duration = Duration::from_secs(5);
/// A snapshot that takes longer than this is shown as progress.
const MAX_SILENT_WAIT: Duration = Duration::from_millis(300);
/// Between turns, the files are looked at this long after they begin to change, so that one look covers a whole save.
const IDLE_LOOK_DELAY: Duration = Duration::from_millis(300);
const MAX_FILES_LISTED: usize = 300_000;

const OUT_OF_WATCHES: &str = "The system has no file watches left, so each command must scan the whole workspace. \
    Close other programs that watch files, or raise fs.inotify.max_user_watches and max_user_instances.";

/// Names a state of the workspace's files. A check's result holds for as long as this stays the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generation(u64);

/// The change log and the file watcher. Clones share both, so a sub-agent's changes are the session's.
#[derive(Clone)]
pub struct ChangeTracker {
    log: Arc<Mutex<ChangeLog>>,
    signals: Arc<Signals>,
    workspace: Arc<Workspace>,
    home: Home,
    redactor: Redactor,
    events: EventSink,
    jobs: Jobs,
}

#[derive(Default)]
struct Signals {
    files_changed: Notify,
    /// The state of the files at the last look.
    generation: watch::Sender<Generation>,
    /// A background command has been alive since the last look at the files.
    had_background_job: AtomicBool,
    /// The opposite of the change log's [`ChangeLog::is_baseline_complete`], which can be read without waiting.
    is_baseline_partial: AtomicBool,
    /// These two copy the change log's answers likewise, so that a step of the model need not wait for it.
    is_holding_for_review: AtomicBool,
    awaits_review: AtomicBool,
    has_warned_of_watches: AtomicBool,
}

/// Describes work that may write to the workspace.
pub struct Work<'a> {
    /// What the user is told the work is, such as the command.
    pub label: &'a str,
    pub scope: WriteScope,
    /// The new files that a check leaves are by-products, unless they are source code.
    pub is_check: bool,
    /// Interrupts the preparations. The work must heed it by itself.
    pub cancel: &'a CancellationToken,
}

impl<'a> Work<'a> {
    /// Describes work that may write anywhere.
    pub fn new(label: &'a str, cancel: &'a CancellationToken) -> Self {
        Self { label, scope: WriteScope::default(), is_check: false, cancel }
    }
}

/// The result of some work, with what it changed.
pub struct Recorded<T> {
    pub result: T,
    pub before: Generation,
    pub after: Generation,
    pub changes: Vec<FileEdit>,
    /// The ignored files with someone's data that it changed, and that undo cannot restore.
    pub lost_data: Vec<PathBuf>,
}

/// Where a turn's changes are kept.
pub struct Checkpoint {
    /// Its position among this session's checkpoints.
    pub index: usize,
    pub name: String,
}

impl ChangeTracker {
    pub fn open(
        home: &Home,
        workspace: &Workspace,
        redactor: &Redactor,
        events: &EventSink,
        jobs: &Jobs,
    ) -> Result<Self> {
        let (log, recovery_notice) = ChangeLog::open(workspace, &home.workspace(&workspace.root))?;
        if let Some(notice) = recovery_notice {
            events.notify(Level::Warning, notice);
        }
        Ok(Self {
            log: Arc::new(Mutex::new(log)),
            signals: Arc::default(),
            workspace: Arc::new(workspace.clone()),
            home: home.clone(),
            redactor: redactor.clone(),
            events: events.clone(),
            jobs: jobs.clone(),
        })
    }

    /// Opens a turn's checkpoint, and prunes old undo data in the background. Returns `None` if interrupted.
    pub async fn begin_turn(&self, task: &str, cancel: &CancellationToken) -> Option<Checkpoint> {
        let mut log = cancel.run_until_cancelled(self.log.clone().lock_owned()).await?;
        self.signals.had_background_job.store(false, Ordering::Relaxed);
        self.signals.is_baseline_partial.store(false, Ordering::Relaxed);
        let index = log.turn_count();
        let name = log.begin_turn(&self.events.session_id(), &self.redactor.mask(task));
        let home = self.home.clone();
        tokio::task::spawn_blocking(move || {
            log.sync_user_changes();
            log.prune();
            store::prune_gone_workspaces(&home);
            drop(log);
            store::enforce_size_cap(&home);
        });
        Some(Checkpoint { index, name })
    }

    /// Counts a checkpoint of a resumed session as this session's, and returns its index.
    pub async fn adopt_turn(&self, checkpoint: &str, session: &str, task: &str) -> usize {
        self.write(|log| log.adopt(checkpoint, session, task)).await
    }

    /// Takes the snapshot that changes are compared with, unless there is one. Until then, [`Self::sync`] sees nothing
    /// but the session's own edits. It may copy many files, so it is called only once something may write.
    async fn start_tracking(&self, cancel: &CancellationToken) -> Result<()> {
        let mut log = self.log.clone().lock_owned().await;
        if log.is_tracking() {
            return Ok(());
        }
        let signals = self.signals.clone();
        let cancel = cancel.clone();
        let events = self.events.clone();
        // This goes on to its end even if the caller stops waiting.
        let mut snapshot = tokio::task::spawn_blocking(move || {
            for warning in log.start_tracking(move || signals.files_changed.notify_one(), &cancel)? {
                events.notify(Level::Warning, warning);
            }
            Ok(())
        });
        if let Ok(finished) = tokio::time::timeout(MAX_SILENT_WAIT, &mut snapshot).await {
            return finished?;
        }
        self.events.show(Event::Progress("Preparing undo".to_owned()));
        let finished = snapshot.await;
        self.events.show(Event::Progress(String::new()));
        finished?
    }

    /// Like [`Self::sync`], for a caller that keeps a result until any file changes. It starts tracking if need be.
    pub async fn sync_fully(&self, cancel: &CancellationToken) -> Generation {
        self.start_tracking(cancel).await.log_error("cannot take a snapshot");
        self.sync().await
    }

    /// Takes in what has changed on disk. That is the user's work, unless a background command may have done it.
    pub async fn sync(&self) -> Generation {
        let has_background_job = !self.jobs.in_background().is_empty();
        let had_background_job = self.signals.had_background_job.swap(has_background_job, Ordering::Relaxed);
        self.write(|log| {
            if had_background_job || has_background_job {
                self.warn_if_unstored(&log.record_command(false));
            } else {
                log.sync_user_changes();
            }
            Generation(log.generation())
        })
        .await
    }

    /// Takes in what has changed on disk as the user's work, as all is between turns. Nothing may be running in
    /// [`Self::record`].
    pub async fn sync_between_turns(&self) -> Generation {
        self.write(ChangeLog::sync_user_changes).await;
        self.generation().await
    }

    /// Completes once a look, by whomever, finds that the files are not those of `generation`.
    pub async fn until_seen_to_differ(&self, generation: Generation) {
        // The wait cannot fail, because `self` holds the sender.
        _ = self.signals.generation.subscribe().wait_for(|now| *now != generation).await;
    }

    /// Completes once the files are not those of `generation`. It looks by itself, so it is for use between turns.
    pub async fn watch_until_changed(&self, generation: Generation) {
        while self.sync_between_turns().await == generation {
            self.signals.files_changed.notified().await;
            tokio::time::sleep(IDLE_LOOK_DELAY).await;
        }
    }

    /// Returns the state of the files at the last look, without taking another.
    pub async fn generation(&self) -> Generation {
        self.read(|log| Generation(log.generation())).await
    }

    /// Runs `future`, and records the files that change meanwhile as the session's work.
    /// If they could not be recorded, the future is not run, and the error says why.
    pub async fn record<T>(&self, work: Work<'_>, future: impl Future<Output = T>) -> Result<Recorded<T>> {
        let Work { label, scope, is_check, cancel } = work;
        self.start_tracking(cancel).await?;
        let before = self.sync().await;
        let without_copy = self.write(|log| log.begin_command(&self.redactor.mask(label), scope)).await?;
        self.warn_of_missing_copies(label, &without_copy);
        let mut changes = Vec::new();
        let result = tokio::select! {
            result = future => result,
            never = self.record_as_it_happens(is_check, &mut changes) => match never {},
        };
        if !self.jobs.in_background().is_empty() {
            self.signals.had_background_job.store(true, Ordering::Relaxed);
        }
        let (effects, after) = self.write(|log| (log.end_command(is_check), Generation(log.generation()))).await;
        self.warn_if_unstored(&effects);
        let changes = FileEdit::joined(changes.into_iter().chain(effects.edits));
        Ok(Recorded { result, before, after, changes, lost_data: effects.lost_data })
    }

    /// Keeps the record current, so that a `kill -9` in the middle of a long command loses none of its work.
    async fn record_as_it_happens(&self, is_check: bool, changes: &mut Vec<FileEdit>) -> Infallible {
        let mut pause = Duration::ZERO;
        let mut last_look = Instant::now();
        let mut next_look = None;
        let mut heartbeat = tokio::time::interval_at((last_look + HEARTBEAT).into(), HEARTBEAT);
        let mut has_warned = false;
        loop {
            // Without file watches there are no events, so a look is due after the longest pause in any case.
            let due = next_look.unwrap_or(last_look + MAX_PAUSE);
            tokio::select! {
                _ = heartbeat.tick() => self.read(ChangeLog::mark_alive).await,
                () = self.signals.files_changed.notified(), if next_look.is_none() => {
                    // A lone change is recorded at once, and a storm of them less and less often.
                    pause = (2 * pause + Duration::from_millis(5)).saturating_sub(last_look.elapsed()).min(MAX_PAUSE);
                    next_look = Some(Instant::now() + pause);
                }
                () = tokio::time::sleep_until(due.into()) => {
                    let effects = self.write(|log| log.record_command(is_check)).await;
                    has_warned = has_warned || self.warn_if_unstored(&effects);
                    changes.extend(effects.edits);
                    last_look = Instant::now();
                    next_look = None;
                }
            }
        }
    }

    fn warn_of_missing_copies(&self, label: &str, paths: &[PathBuf]) {
        if !paths.is_empty() {
            let names: Vec<String> = paths.iter().map(|path| self.workspace.show(path)).collect();
            self.events.warn_of_risk(format!(
                "Undo cannot take back what `{}` does to these files, as they are too large to copy: {}.",
                text::fit(label, 80),
                text::list(&names, 5)
            ));
        }
    }

    /// Returns whether it warned.
    fn warn_if_unstored(&self, effects: &CommandEffects) -> bool {
        let Some(error) = &effects.error else { return false };
        self.events.warn_of_risk(format!("Some of a command's changes could not be recorded for undo: {error}."));
        true
    }

    /// Writes an edit to disk, all of it or none, and returns the state of the files afterwards.
    pub async fn apply(&self, proposal: &Proposal) -> Result<Generation> {
        self.write(|log| log.apply(proposal).map(|()| Generation(log.generation()))).await
    }

    /// Makes what commands change from now on await review, under this command's name. `None` ends that.
    pub async fn hold_for_review(&self, command: Option<String>) {
        if self.signals.is_holding_for_review.load(Ordering::Relaxed) {
            self.sync().await;
        } else if command.is_none() {
            return;
        }
        let command = command.map(|command| self.redactor.mask(&command).into_owned());
        self.write(|log| log.hold_for_review(command.as_deref())).await;
    }

    /// Returns the changes that await review, if any do.
    pub async fn unreviewed(&self) -> Option<Unreviewed> {
        if self.signals.awaits_review.load(Ordering::Relaxed) {
            Some(self.read(ChangeLog::unreviewed).await)
        } else {
            None
        }
    }

    pub async fn mark_reviewed(&self, reviewed: &Unreviewed) {
        self.write(|log| log.mark_reviewed(reviewed)).await;
    }

    /// Writes an edit that takes back what a review has rejected of a command's changes.
    pub async fn put_back(&self, proposal: &Proposal) -> Result<()> {
        self.write(|log| log.put_back(proposal)).await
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

    /// Whether the state before the turn is fully known. If not, nothing may be claimed about how checks fared in it.
    pub fn is_baseline_complete(&self) -> bool {
        !self.signals.is_baseline_partial.load(Ordering::Relaxed)
    }

    /// Returns the outermost ignored paths that hold someone's data. It is meant for a command that may write.
    pub async fn ignored_data(&self, cancel: &CancellationToken) -> Vec<PathBuf> {
        // If no snapshot can be taken, the list is empty, but then the command is not run either.
        self.sync_fully(cancel).await;
        self.read(ChangeLog::ignored_data).await
    }

    /// Lists the files that are not ignored. There are none in a home folder.
    pub async fn files(&self) -> Vec<PathBuf> {
        let limit = if self.workspace.is_home() { 0 } else { MAX_FILES_LISTED };
        let names = tokio::task::block_in_place(|| self.workspace.files(limit));
        names.iter().map(|name| self.workspace.root.join(name)).collect()
    }

    /// Answers a question from the change log.
    pub async fn read<R>(&self, query: impl FnOnce(&ChangeLog) -> R) -> R {
        self.write(|log| query(log)).await
    }

    async fn write<R>(&self, work: impl FnOnce(&mut ChangeLog) -> R) -> R {
        let mut log = self.log.lock().await;
        let result = tokio::task::block_in_place(|| work(&mut log));
        self.signals.is_baseline_partial.store(!log.is_baseline_complete(), Ordering::Relaxed);
        self.signals.is_holding_for_review.store(log.is_holding_for_review(), Ordering::Relaxed);
        self.signals.awaits_review.store(log.awaits_review(), Ordering::Relaxed);
        self.signals.generation.send_replace(Generation(log.generation()));
        if log.is_unwatched() && !self.signals.has_warned_of_watches.swap(true, Ordering::Relaxed) {
            self.events.notify(Level::Warning, OUT_OF_WATCHES);
        }
        for warning in self.workspace.refused_ignore_files.take_warnings() {
            self.events.notify(Level::Warning, warning);
        }
        result
    }
}
