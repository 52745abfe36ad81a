//! The state that the steps of `features init` and `features run` share.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::changes::Changes;
use super::list::{Feature, FeatureList, Status};
use super::progress::Progress;
use super::{LIST_FILE, UserInterface};
use crate::config::{Settings, create_private_dir};
use crate::protocol::Usage;

/// A workspace that is being built from a feature list. Only one process can have it open at a time.
pub struct Project<'a> {
    settings: &'a Settings,
    ui: &'a dyn UserInterface,
    progress: Progress,
    /// What this run's sessions have cost together. It counts against `--max-cost`.
    spent_usd: f64,
    /// Locked for as long as the project is open.
    _lock: File,
}

impl<'a> Project<'a> {
    pub fn open(settings: &'a Settings, ui: &'a dyn UserInterface) -> Result<Self> {
        let state_folder = settings.launch.home.workspace(&settings.root);
        create_private_dir(&state_folder).with_context(|| format!("cannot create {}", state_folder.display()))?;
        let lock = File::create(state_folder.join("features.lock"))?;
        ensure!(lock.try_lock().is_ok(), "another `coder-tui features` is already running in this folder");
        Ok(Self { settings, ui, progress: Progress::load(settings)?, spent_usd: 0.0, _lock: lock })
    }

    pub(super) fn settings(&self) -> &'a Settings {
        self.settings
    }

    pub(super) fn ui(&self) -> &'a dyn UserInterface {
        self.ui
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(super) fn progress_mut(&mut self) -> &mut Progress {
        &mut self.progress
    }

    pub(super) fn spent_usd(&self) -> f64 {
        self.spent_usd
    }

    /// The absolute path of a file in the workspace.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.settings.root.join(name)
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
        match reason {
            Some(reason) => self.ui.announce(&format!("{id}: {} ({reason})", status.name())),
            None => self.ui.announce(&format!("{id}: {}", status.name())),
        }
        Ok(())
    }

    /// Adds a finished session's time and cost to the record of `id`.
    pub(super) fn record_usage(&mut self, id: &str, seconds: f64, usage: Usage) -> Result<()> {
        self.spent_usd += usage.cost_usd.unwrap_or(0.0);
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
            self.ui.announce(&outcome);
        }
        Ok(())
    }
}
