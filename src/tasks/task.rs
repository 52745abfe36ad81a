//! One task: its copy is made, a session works in it, and it is removed once it has been merged or discarded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::folder::{Record, TaskFolder};
use super::remote::{Opening, Remote};
use crate::agent::Host;
use crate::config::{Home, PrivateCopy, Settings};
use crate::exec::lasting_copy;
use crate::logging::LogError;
use crate::protocol::{Event, MergeOutcome, MergeRequest, Report};
use crate::store::{SessionSummary, StoredSession};
use crate::workspace::Workspace;

/// A session that has just ended lets go of its journal within this time.
const MAX_WAIT_FOR_JOURNAL: Duration = Duration::from_secs(3);
/// The threads of a session that has ended have freed their memory within this time.
const MAX_WIND_DOWN: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// A handle to a task. Clones are the same task.
#[derive(Clone)]
pub struct Task {
    home: Home,
    folder: Arc<TaskFolder>,
    record: Arc<Mutex<Record>>,
    remote: Remote,
}

/// What a task's session is started with.
#[derive(Clone)]
pub struct Surroundings {
    pub host: Host,
    /// The settings for the user's own workspace.
    pub settings: Settings,
    pub observer: Observer,
}

/// Gets each event of each task.
pub type Observer = Arc<dyn Fn(&Task, Event) + Send + Sync>;

impl Task {
    pub fn create(home: &Home, record: Record) -> Result<Self> {
        let cannot_write = || format!("cannot write to {}", home.tasks().display());
        let folder = TaskFolder::create(home).with_context(cannot_write)?;
        folder.write(&record).with_context(cannot_write)?;
        Ok(Self::stored(home, folder, record))
    }

    pub fn stored(home: &Home, folder: TaskFolder, record: Record) -> Self {
        let record = Arc::new(Mutex::new(record));
        Self { home: home.clone(), folder: Arc::new(folder), record, remote: Remote::default() }
    }

    pub fn name(&self) -> String {
        self.record.lock().name.clone()
    }

    pub fn read<R>(&self, query: impl FnOnce(&Record) -> R) -> R {
        query(&self.record.lock())
    }

    /// Changes the record, and stores it.
    pub fn update(&self, change: impl FnOnce(&mut Record)) {
        let mut record = self.record.lock();
        change(&mut record);
        self.folder.write(&record).log_error("cannot store a task's record");
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    pub fn copy(&self) -> Result<PrivateCopy> {
        PrivateCopy::load(self.folder.path())
    }

    /// Copies the project, and has the model do the task there. After an error, the copy is of no use.
    pub async fn begin(&self, surroundings: &Surroundings) -> Result<()> {
        let workspace = Workspace::of(&surroundings.settings);
        let folder = self.folder.clone();
        let remote = self.remote.clone();
        let (usable, is_usable) = oneshot::channel();
        let copying = tokio::task::spawn_blocking(move || {
            lasting_copy::make(&workspace, folder.path(), |copy| _ = usable.send(copy)).inspect_err(|_| remote.stop())
        });
        let mut result = Ok(());
        if let Ok(copy) = is_usable.await {
            let message = self.read(|record| record.message.clone());
            result = self.work(surroundings, &copy, None, Opening::Message(message)).await;
        }
        copying.await?.context("cannot copy the project")?;
        result
    }

    /// Opens the task's session again, and sends it a message.
    pub async fn go_on(&self, surroundings: &Surroundings, message: String) -> Result<()> {
        let copy = self.copy()?;
        match self.until_session_is_closed().await? {
            Some(session) => {
                let stored = StoredSession::open(&self.home, &session.id, false)?;
                self.work(surroundings, &copy, Some(stored), Opening::MessageAfterReplay(message)).await
            }
            // It was stopped before its first step.
            None => {
                let message = self.read(|record| format!("{}\n\n{message}", record.message));
                self.work(surroundings, &copy, None, Opening::Message(message)).await
            }
        }
    }

    async fn work(
        &self,
        surroundings: &Surroundings,
        copy: &PrivateCopy,
        stored: Option<StoredSession>,
        opening: Opening,
    ) -> Result<()> {
        let settings = copy.adapt(surroundings.settings.clone());
        let started = surroundings.host.start_beside(settings, stored)?;
        self.update(|record| record.is_done = false);
        let observe = |event: Event| {
            self.take_note(&event, &surroundings.settings);
            (surroundings.observer)(self, event);
        };
        for report in self.remote.follow(started, opening, observe).await {
            self.update(|record| add_report(record, report));
        }
        crate::platform::release_free_memory_after(MAX_WIND_DOWN);
        Ok(())
    }

    fn take_note(&self, event: &Event, settings: &Settings) {
        match event {
            Event::State(state) if self.read(|record| record.session.as_ref() != Some(&state.session)) => {
                self.update(|record| record.session = Some(state.session.clone()));
            }
            Event::Usage { total, .. } => {
                self.update(|record| record.usage = *total);
                if let Some(budget) = &settings.shared_budget
                    && let Some(session) = self.read(|record| record.session.clone())
                {
                    budget.note_spent(&session, total.cost_usd.unwrap_or_default());
                }
            }
            _ => {}
        }
    }

    /// Returns the task's session, if it has stored one.
    pub fn session(&self) -> Option<SessionSummary> {
        SessionSummary::find(&self.home, &self.read(|record| record.session.clone())?).ok()
    }

    /// Fails if the user has resumed the session in another terminal.
    pub async fn until_session_is_closed(&self) -> Result<Option<SessionSummary>> {
        let Some(session) = self.session() else { return Ok(None) };
        let started = Instant::now();
        while session.is_open() {
            if started.elapsed() > MAX_WAIT_FOR_JOURNAL {
                bail!("its session is open in another coder-tui");
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        Ok(Some(session))
    }

    /// Returns the request that has the user's session merge this task, and the channel on which it replies.
    pub fn merge_request(&self, message: String) -> (MergeRequest, mpsc::UnboundedReceiver<MergeOutcome>) {
        let (reply, outcome) = mpsc::unbounded_channel();
        let mut summary =
            self.read(|record| record.report.as_ref().map(|report| report.summary.clone())).unwrap_or_default();
        if let Ok(copy) = self.copy() {
            // The answer may name files by their paths in the copy, which is about to go.
            summary = summary.replace(&*copy.tree().to_string_lossy(), "");
        }
        let folder = self.folder.path().to_owned();
        (MergeRequest { task_name: self.name(), folder, message, summary, reply }, outcome)
    }

    /// Deletes the copy. The session stays, as a record of what was done.
    pub async fn remove(&self) -> Result<()> {
        self.until_session_is_closed().await?;
        let folder = self.folder.clone();
        Ok(tokio::task::spawn_blocking(move || folder.remove()).await?)
    }
}

/// A turn that only answers a question leaves the verdict on the task's changes as it was.
fn add_report(record: &mut Record, report: Report) {
    record.is_done = report.stop_reason.is_none();
    let has_earlier_changes = record.report.as_ref().is_some_and(|earlier| !earlier.files_changed.is_empty());
    if !report.files_changed.is_empty() || !has_earlier_changes {
        record.report = Some(report);
    }
}
