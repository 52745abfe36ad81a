//! The changes that a feature's sessions have made, as their undo records tell.
//!
//! Git cannot answer this, because the working tree may also hold the user's own uncommitted work.

use anyhow::Result;

use crate::config::Settings;
use crate::edit::{ChangeLog, FileEdit};
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

pub struct Changes {
    workspace: Workspace,
    change_log: ChangeLog,
}

impl Changes {
    pub fn of_sessions(settings: &Settings, sessions: &[String]) -> Result<Self> {
        let workspace = Workspace::of(settings);
        let (mut change_log, _) = ChangeLog::open(&workspace, &settings.launch.home.workspace(&settings.root))?;
        change_log.adopt_sessions(sessions)?;
        Ok(Self { workspace, change_log })
    }

    /// Each changed file, from before the first session to after the last.
    pub fn edits(&self) -> Vec<FileEdit> {
        self.change_log.changes_since(0)
    }

    /// For each session but the first, the changes from its start to the end of the last.
    pub fn since_each_session(&self) -> impl Iterator<Item = Vec<FileEdit>> {
        (1..self.change_log.turn_count()).map(|first| self.change_log.changes_since(first))
    }

    /// The changes as a diff for the user or a role to read. Secrets are masked.
    pub fn diff(&self) -> String {
        self.diff_of(&self.edits())
    }

    pub fn diff_of(&self, edits: &[FileEdit]) -> String {
        let redactor = Redactor::shared();
        let mut text = String::new();
        for edit in edits {
            let diff = edit.show(&self.workspace, &redactor);
            text += &format!("--- {}\n", diff.headline());
            for hunk in &diff.hunks {
                text += &format!("@@\n{}", hunk.to_text());
            }
        }
        text
    }

    /// Undoes the changes, and returns a summary for the user if there were any.
    ///
    /// Nobody can be asked, so a file is left as it is if it has been committed since, or if the user has changed the
    /// same lines.
    pub fn roll_back(mut self) -> Result<Option<String>> {
        let Some(mut plan) = self.change_log.plan_rewind(0)? else { return Ok(None) };
        for file in plan.files.extract_if(.., |file| file.is_committed) {
            plan.lost.push(format!("{} (it has been committed since)", file.name));
        }
        for file in plan.files.extract_if(.., |file| file.overlaps) {
            plan.lost.push(format!("{} (you changed the same lines)", file.name));
        }
        self.change_log.reverse(&plan)?;
        Ok(Some(plan.outcome()))
    }
}
