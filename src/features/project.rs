//! The state that the steps of `features init` and `features run` share.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::changes::Changes;
use super::list::{Feature, FeatureList, Status};
use super::progress::Progress;
use super::{Interruption, LIST_FILE, RunEvent, UserInterface, worktree};
use crate::config::{Launch, Settings, create_private_dir};
use crate::logging::LogError;
use crate::protocol::{Level, Usage};
use crate::{store, text};

/// A workspace that is being built from a feature list. Only one process can have it open at a time.
pub struct Project<'a> {
    settings: &'a Settings,
    ui: &'a dyn UserInterface,
    cancel: CancellationToken,
    progress: Progress,
    /// What this run's requests have used together. Its cost counts against `--max-cost`.
    spent: Usage,
    /// Locked for as long as the project is open.
    _lock: File,
}

/// A run is unattended, as `exec` is. But it learns lessons unless `reflect` is off, as the TUI does.
pub fn resolve_settings(launch: &Launch) -> Result<Settings> {
    let asks_for_lessons = Launch { interactive: true, ..launch.clone() }.resolve()?.asks_for_lessons;
    Ok(Settings { asks_for_lessons, ..Launch { interactive: false, ..launch.clone() }.resolve()? })
}

/// Takes the lock that keeps two runs in one workspace apart. Returns `None` if another process has it.
pub(super) fn try_lock(settings: &Settings) -> Result<Option<File>> {
    let state_folder = settings.launch.home.workspace(&settings.root);
    create_private_dir(&state_folder).with_context(|| format!("cannot create {}", state_folder.display()))?;
    let lock = File::create(state_folder.join("features.lock"))?;
    Ok(if store::try_lock_patiently(&lock).is_ok() { Some(lock) } else { None })
}

impl<'a> Project<'a> {
    /// Once `cancel` is cancelled, the work ends with an `Interruption`.
    pub fn open(settings: &'a Settings, ui: &'a dyn UserInterface, cancel: CancellationToken) -> Result<Self> {
        let lock = try_lock(settings)?.context("another `coder-tui features` is already running in this folder")?;
        worktree::bring_plan(settings).context("cannot copy the plan into the worktree")?;
        Ok(Self { settings, ui, cancel, progress: Progress::load(settings)?, spent: Usage::default(), _lock: lock })
    }

    pub(super) fn settings(&self) -> &'a Settings {
        self.settings
    }

    pub(super) fn ui(&self) -> &'a dyn UserInterface {
        self.ui
    }

    pub(super) fn notify(&self, level: Level, text: impl Into<String>) {
        self.ui.show(RunEvent::Notice(level, text.into()));
    }

    pub(super) fn cancel_token(&self) -> &CancellationToken {
        &self.cancel
    }

    /// Nothing may be concluded from a role or a check that was cut short, so this is called after each.
    pub(super) fn ensure_not_stopped(&self) -> Result<()> {
        let message = "Stopped. The next `features run` goes on from here.";
        ensure!(!self.cancel.is_cancelled(), Interruption(message.to_owned()));
        Ok(())
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(super) fn progress_mut(&mut self) -> &mut Progress {
        &mut self.progress
    }

    pub(super) fn spent(&self) -> Usage {
        self.spent
    }

    /// The settings for the next session. The cost limit is for the whole run, so it gets only what is left of that.
    pub(super) fn next_session_settings(&self) -> Result<Settings> {
        let mut settings = self.settings.clone();
        if let Some(limit) = settings.max_cost {
            let spent_usd = self.spent.cost_usd.unwrap_or(0.0);
            ensure!(
                spent_usd < limit,
                Interruption(format!("Stopped, as the cost limit of ${limit} (--max-cost) has been reached."))
            );
            settings.max_cost = Some(limit - spent_usd);
        }
        Ok(settings)
    }

    /// The absolute path of a file in the workspace.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.settings.root.join(name)
    }

    /// The text of a file in the workspace, which is empty if there is no such file.
    pub(super) fn text_of(&self, name: &str) -> String {
        let path = self.path(name);
        if !path.exists() {
            return String::new();
        }
        text::read(&path).log_error("cannot read a planning file").unwrap_or_default()
    }

    /// Reads the feature list, checks its core features, and saves the progress.
    ///
    /// The list is read again for every step, because the user may edit it during a run.
    pub(super) fn load_list(&mut self) -> Result<FeatureList> {
        let list = FeatureList::load(&self.path(LIST_FILE))?;
        self.progress.record_core_features(&list)?;
        self.progress.save()?;
        Ok(list)
    }

    pub(super) fn load_feature(&mut self, id: &str) -> Result<Feature> {
        Ok(self.load_list()?.get(id)?.clone())
    }

    /// Writes a feature's new status into the list, and tells the user.
    pub(super) fn set_status(&mut self, id: &str, status: Status, reason: Option<&str>) -> Result<()> {
        self.load_list()?.write_status(id, status, reason)?;
        self.ui.show(RunEvent::StatusChanged { id: id.to_owned(), status, reason: reason.map(str::to_owned) });
        Ok(())
    }

    /// Adds a finished session's time and cost to the record of `id`.
    pub(super) fn record_usage(&mut self, id: &str, seconds: f64, usage: Usage) -> Result<()> {
        self.spent.add(usage);
        self.ui.show(RunEvent::Spent(self.spent));
        let record = self.progress.record_mut(id);
        record.seconds += seconds;
        record.usage.add(usage);
        self.progress.save()
    }

    /// What the work in progress on `id` has changed so far.
    pub(super) fn changes(&self, id: &str) -> Result<Changes> {
        let sessions = self.progress.work(id).map_or(&[][..], |work| &work.sessions);
        Changes::of_sessions(self.settings, sessions)
    }

    /// Undoes the work in progress on `id`, and tells the user what was undone.
    pub(super) fn roll_back(&self, id: &str) -> Result<()> {
        if let Some(outcome) = self.changes(id)?.roll_back()? {
            self.notify(Level::Info, outcome);
        }
        Ok(())
    }
}
