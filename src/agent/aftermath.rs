//! Records what a command changes, and tells the user of what they did not approve.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::calls::Outcome;
use super::invocation::Invocation;
use super::session::Session;
use crate::edit::{Content, FileEdit, WriteScope};
use crate::exec::SandboxKind;
use crate::policy::{self, PolicyContext, Ruling};
use crate::protocol::{Level, Mode};
use crate::shell::Stage;
use crate::store::Fact;
use crate::text;
use crate::validate::Run;
use crate::workspace::kinds;

/// A sweeping change must not fill the context with every folder's instructions.
const MAX_ENTERED: usize = 20;

impl Session {
    /// Runs it between two looks at the workspace. The run is `None` for one that goes on in the background.
    pub async fn run_recorded(&mut self, invocation: &Invocation) -> (Outcome, Option<Run>) {
        let before = self.sync_files().await;
        let (hooks, created) = (
            self.desk.workspace.git.as_ref().map(|git| git.settings_stamp()),
            self.with_ledger(|change_log| change_log.created()).await,
        );
        let (stage, mut changes) = (invocation.stage(), Vec::new());
        let reach = self.reach_of(invocation).await;
        self.with_ledger(|change_log| change_log.begin_command(&self.desk.redactor.mask(&invocation.command), reach))
            .await;
        let (mut outcome, run) = tokio::select! {
            done = self.execute(invocation) => done,
            never = self.record_meanwhile(stage.is_some(), &mut changes) => never,
        };
        let (last, generation) =
            self.with_ledger(|change_log| (change_log.end_command(stage.is_some()), change_log.generation())).await;
        let (last, unrecorded) = last.inspect_err(|error| self.warn_of(format!("{error:#}"))).unwrap_or_default();
        let mut changes = FileEdit::joined(changes.into_iter().chain(last));
        if stage.is_none() && !unrecorded.is_empty() {
            self.warn_of_unrecorded(&invocation.command, unrecorded).await;
        }
        // Code that changed while a check ran, by the user's save or the check's own doing, may not have been checked.
        let checked_generation =
            if changes.iter().any(|change| kinds::is_source(&change.path)) { before } else { generation };
        changes.retain(|change| stage.is_none() || change.before != Content::Absent);
        outcome.entered.extend(changes.iter().take(MAX_ENTERED).map(|change| change.path.clone()));
        outcome.observation.text += &self.review_afterwards(invocation, &changes, &created);
        if hooks != self.desk.workspace.git.as_ref().map(|git| git.settings_stamp()) && !invocation.was_confirmed {
            self.warn_of(format!(
                "`{}` changed git's hooks or config, which undo does not cover.",
                text::fit(&invocation.command, 80)
            ));
        }

        if let Some(run) = run.as_ref().filter(|run| run.ending.code().is_some()) {
            let earlier = self.turn.runs.insert(invocation.identity(), (checked_generation, run.clone()));
            if let Some(stage) = stage {
                let unchanged_since = earlier.filter(|(then, _)| *then == before).map(|(_, earlier)| earlier);
                self.note_check(&invocation.command, stage, run, unchanged_since);
            }
        }
        (outcome, run)
    }

    async fn reach_of(&self, invocation: &Invocation) -> WriteScope {
        let desk = &self.desk;
        if !desk.settings().commits_unattended {
            return WriteScope::default();
        }
        let is_confined =
            desk.runner.sandbox_kind().await == SandboxKind::Namespaces && !invocation.confinement.unsandboxed;
        let protected = invocation.confinement.protected.iter().map(|path| desk.workspace.root.join(path));
        WriteScope {
            only: invocation.written_files().filter(|_| desk.runner.running().is_empty()),
            never: protected.filter(|path| is_confined && path.exists()).collect(),
        }
    }

    /// `earlier` is the same command's run on the same files.
    fn note_check(&mut self, command: &str, stage: Stage, run: &Run, earlier: Option<Run>) {
        let failing = |run: &Run| match run.failing() {
            names if names.is_empty() => String::new(),
            names => format!(" ({})", text::list(&names, 5)),
        };
        if let Some(earlier) =
            earlier.filter(|earlier| run.passed() && !earlier.passed() && earlier.sandbox_denial.is_none())
        {
            let risk =
                format!("Flaky: `{command}` failed{}, then passed on a rerun with nothing changed.", failing(&earlier));
            self.desk.note(Fact::Risk(risk));
        }
        self.talk.check_results.insert(command.to_owned(), run.summary() + &failing(run));
        if !run.passed() || !run.findings.faults.is_empty() {
            self.turn.stall.check_failed();
        } else if stage == Stage::Test {
            self.turn.stall.progressed();
        }
    }

    /// So that a `kill -9` in the middle of a long command leaves its work on record.
    async fn record_meanwhile<T>(&self, is_check: bool, changes: &mut Vec<FileEdit>) -> T {
        let mut pause = Duration::ZERO;
        loop {
            let waiting = Instant::now();
            self.files_changed.notified().await;
            // A lone change is recorded at once, and a storm of them ever less often.
            pause =
                (2 * pause + Duration::from_millis(5)).saturating_sub(waiting.elapsed()).min(Duration::from_secs(5));
            tokio::time::sleep(pause).await;
            changes
                .extend(self.with_ledger(|change_log| change_log.record_command(is_check)).await.unwrap_or_default());
        }
    }

    /// Takes in what has changed on disk, and returns the change_log's generation.
    pub async fn sync_files(&self) -> u64 {
        let is_running = self.desk.runner.running().iter().any(|(_, job)| job.is_in_background());
        let jobs_may_write = self.turn.had_background_work.swap(is_running, Ordering::Relaxed) || is_running;
        self.with_ledger(|change_log| {
            if !jobs_may_write || change_log.record_command(false).is_err() {
                change_log.catch_up();
            }
            change_log.generation()
        })
        .await
    }

    /// Tells the user of changes that would have needed confirming, had they been known. Returns a line for the model.
    fn review_afterwards(
        &mut self,
        invocation: &Invocation,
        changes: &[FileEdit],
        created: &HashSet<PathBuf>,
    ) -> String {
        if changes.is_empty() {
            return String::new();
        }
        let found = tokio::task::block_in_place(|| self.analyzer(created).edit(changes));
        let denial = Some(
            self.in_situation(true, |context| policy::decide(&found, PolicyContext { mode: Mode::Bypass, ..context })),
        )
        .filter(|decision| decision.ruling == Ruling::Deny);
        let was_foreseen = |path: &PathBuf| {
            invocation.was_confirmed
                && invocation.action.files.iter().any(|file| file.concern.is_some() && path.starts_with(&file.path))
        };
        let mut concerns: Vec<String> =
            found.files.into_iter().filter(|file| !was_foreseen(&file.path)).filter_map(|file| file.concern).collect();
        concerns.extend(denial.map(|denial| format!("it changed a file although {}", denial.reason)));
        concerns.dedup();
        if !concerns.is_empty() {
            let undo = if self.desk.is_attended() { "/undo" } else { "`coder-tui undo`" };
            self.warn_of(format!(
                "`{}` did more than was approved: {}. {undo} takes the turn back.",
                text::fit(&invocation.command, 80),
                text::list(&concerns, 4)
            ));
        }
        let names: Vec<String> = changes.iter().map(|change| self.desk.workspace.show(&change.path)).collect();
        self.turn.stall.edited(names.clone());
        format!("\n[Files changed: {}]", text::list(&names, 20))
    }

    async fn warn_of_unrecorded(&mut self, command: &str, mut paths: Vec<PathBuf>) {
        let data = self.with_ledger(|change_log| change_log.ignored_data()).await;
        self.turn.has_unrecorded_sources |= paths.iter().any(|path| kinds::is_source(path));
        paths.retain(|path| data.iter().any(|data| path.starts_with(data)));
        let names: Vec<String> = paths.iter().map(|path| self.desk.workspace.show(path)).collect();
        if !names.is_empty() {
            self.warn_of(format!(
                "`{}` changed ignored files, which undo does not cover: {}.",
                text::fit(command, 80),
                text::list(&names, 5)
            ));
        }
    }

    pub fn warn_of(&self, risk: String) {
        self.desk.notify(Level::Warning, &risk);
        self.desk.note(Fact::Risk(risk));
    }
}
