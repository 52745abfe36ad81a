//! Long projects: a feature list, worked one feature at a time by five roles. Only the program moves a feature's status, on evidence.

mod commit;
mod judges;
mod list;
mod parse;
mod plan;
mod progress;
pub mod report;
mod review;
mod roles;
mod round;
mod testing;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::list::{List, Status};
use self::progress::Progress;
use crate::config::Settings;
use crate::protocol::Event;

const LIST: &str = ".ai/feature_list.md";

/// The person at the terminal.
pub trait Overseer {
    fn tell(&self, news: &str);
    fn watch(&self, event: &Event);
    fn agrees(&self, question: &str) -> bool;
}

pub struct Project<'a> {
    settings: Settings,
    overseer: &'a dyn Overseer,
    progress: Progress,
    /// In this run, against `--max-cost`.
    spent: f64,
    _only_runner: std::fs::File,
}

/// The work cannot go on for a reason that is no feature's fault.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interruption(String);

impl<'a> Project<'a> {
    pub fn open(settings: Settings, overseer: &'a dyn Overseer) -> Result<Self> {
        let state = settings.launch.home.workspace(&settings.root);
        crate::config::create_private_dir(&state).with_context(|| state.display().to_string())?;
        let lock = std::fs::File::create(state.join("features.lock"))?;
        ensure!(lock.try_lock().is_ok(), "another `coder-tui features` is working in this folder");
        Ok(Self { progress: Progress::load(&settings)?, settings, overseer, spent: 0.0, _only_runner: lock })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.settings.root.join(name)
    }

    /// Read afresh each time, as people edit it meanwhile.
    fn list(&mut self) -> Result<List> {
        let list = List::load(&self.path(LIST))?;
        self.progress.guard_core(&list)?;
        self.progress.save()?;
        Ok(list)
    }

    fn set_status(&mut self, id: &str, status: Status, reason: Option<&str>) -> Result<()> {
        self.list()?.set_status(id, status, reason)?;
        self.overseer.tell(&format!(
            "{id}: {}{}",
            status.name(),
            reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
        ));
        Ok(())
    }
}
