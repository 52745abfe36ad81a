//! `features run`: works on one feature after another, and ends with the gate.
//!
//! Each step is saved before the next begins, so a run that was killed goes on where it stopped.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::attempt::{self, StepOutcome};
use super::commit::Repository;
use super::failure::{Failure, FailureKind};
use super::gate::Measurements;
use super::list::{Feature, Status};
use super::preflight::{self, Readiness};
use super::project::Project;
use super::regression::{self, Broken};
use super::report::FeatureReport;
use super::{
    Interruption, Question, RunEvent, environment, finish, handoff, history, plan, prompts, protected, worktree,
};
use crate::protocol::Level;

/// How many times one run reopens a feature that has regressed, before it blocks it.
const MAX_MENDS: u32 = 2;
/// How many times one run asks the architect to mend the environment.
const MAX_ENVIRONMENT_REPAIRS: u32 = 10;

#[derive(Clone, Copy)]
pub struct RunLimits {
    pub max_features: usize,
    /// How many times a feature goes back to the developer before it is blocked.
    pub max_retries: u32,
}

/// Works on one feature after another, until none is ready or the limit is reached. Returns the gate's report.
pub async fn run(project: &mut Project<'_>, limits: RunLimits) -> Result<FeatureReport> {
    // An invalid list is reported before anything else is asked for.
    project.load_list()?;
    project.settings().endpoint.require_key()?;
    ensure!(
        Repository::at(&project.settings().root).exists(),
        "this folder is not in a git repository, and each feature needs a commit; run `git init`"
    );
    environment::discard_unfinished_repair(project)?;
    if plan::spec_has_changed(project) {
        plan::init(project, None).await?;
    } else {
        prompts::tell_user(project)?;
    }
    require_consent(project)?;

    let mut rounds = Rounds { project, limits, mends: BTreeMap::new(), environment_repairs: 0, last_block: None };
    let result = rounds.run().await;
    history::save(project);
    let ending = match &result {
        Ok(report) => report.gate_line(),
        Err(error) => format!("The run stopped early: {error}"),
    };
    handoff::tell_next_session(project, &ending);
    if let Err(error) = worktree::hand_back(project) {
        project.notify(Level::Warning, format!("The planning files are not committed in the worktree: {error:#}"));
    }
    result
}

/// Asks, once for each project, whether its commands may be run and its features committed.
fn require_consent(project: &mut Project) -> Result<()> {
    if project.progress().has_consent() {
        return Ok(());
    }
    let text = "Run init.sh and the list's test cases in the sandbox, and commit each completed feature?".to_owned();
    ensure!(
        project.ui().confirm(&Question { text, ..Question::default() }),
        Interruption("Nothing was run, as you did not agree. To agree without being asked, pass --yes.".to_owned())
    );
    project.progress_mut().give_consent();
    Ok(())
}

/// The loop of one run, with the counts that keep it from going round in circles.
struct Rounds<'p, 'a> {
    project: &'p mut Project<'a>,
    limits: RunLimits,
    /// How many times each feature has been reopened.
    mends: BTreeMap<String, u32>,
    environment_repairs: u32,
    /// Why the previous feature was blocked, if it was.
    last_block: Option<Failure>,
}

impl Rounds<'_, '_> {
    async fn run(&mut self) -> Result<FeatureReport> {
        let mut features_left = self.limits.max_features;
        loop {
            let list = self.project.load_list()?;
            if features_left > 0
                && let Some(feature) = list.next_feature()
            {
                if self.begin(feature).await? {
                    self.work_on(&feature.id).await?;
                    features_left -= 1;
                }
                continue;
            }
            self.project.ui().show(RunEvent::GateStarted);
            let mut measured = Measurements::take(self.project.settings(), &list, self.project.cancel_token()).await?;
            self.project.ensure_not_stopped()?;
            if let Some(failure) = &measured.obstacle {
                if self.mend_environment(failure).await? {
                    continue;
                }
                return Err(environment::stop(failure));
            }
            self.project.progress_mut().record_retests(std::mem::take(&mut measured.retested.passed));
            let broken = std::mem::take(&mut measured.retested.broken);
            self.reopen(&broken).await?;
            if broken.is_empty() || features_left == 0 {
                let list = self.project.load_list()?;
                return Ok(FeatureReport::new(self.project.settings(), &list, self.project.progress(), measured));
            }
        }
    }

    /// Makes sure that the work on a feature can begin or go on. Returns false if the next step has to be chosen again.
    async fn begin(&mut self, feature: &Feature) -> Result<bool> {
        let id = &feature.id;
        let is_under_way = !matches!(feature.status, Status::Pending | Status::Regression);
        // Unfinished work may have broken things for the moment, so nothing is retested while there is any.
        if self.project.progress().work(id).is_some() && (is_under_way || !self.project.changes(id)?.edits().is_empty())
        {
            return Ok(true);
        }
        match preflight::check(self.project, feature).await? {
            Readiness::Ready { retested } => {
                self.start_work(feature, retested, None)?;
                return Ok(true);
            }
            Readiness::WorksAgain => finish::complete_unchanged(self.project, feature)?,
            Readiness::OthersBroken(broken) => self.reopen(&broken).await?,
            Readiness::Refused(failure) => finish::block(self.project, feature, &failure)?,
            Readiness::NotReady(failure) => {
                if self.mend_environment(&failure).await? {
                    return Ok(false);
                }
                // The script of a new project may need the very files that its first feature writes.
                let is_new_project = self.project.load_list()?.with_status(Status::Completed).next().is_none();
                if !is_new_project || failure.kind != FailureKind::Code {
                    return Err(environment::stop(&failure));
                }
                self.start_work(feature, Vec::new(), Some(&failure))?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Records the starting point of the work on a feature.
    fn start_work(&mut self, feature: &Feature, retested: Vec<String>, init_failure: Option<&Failure>) -> Result<()> {
        let root = &self.project.settings().root;
        let recipes = protected::recipes(root, &self.project.load_list()?);
        if feature.status != Status::Regression {
            self.project.progress_mut().record_mut(&feature.id).work = None;
        }
        let work = self.project.progress_mut().work_mut(&feature.id);
        work.base_commit = Repository::at(root).head().unwrap_or_default();
        work.recipes = recipes;
        work.retested = Some(retested);
        if let Some(failure) = init_failure {
            work.started_unready = true;
            work.feedback = format!("Write what the project's setup lacks: {}", failure.in_full());
        }
        Ok(())
    }

    /// Takes a feature through development, testing and review, until it is completed or blocked.
    async fn work_on(&mut self, id: &str) -> Result<()> {
        loop {
            let feature = self.project.load_feature(id)?;
            // The user may have closed the feature in the list meanwhile.
            if matches!(feature.status, Status::Completed | Status::Blocked) {
                return Ok(());
            }
            let is_approved = self.project.progress().work(id).is_some_and(|work| work.is_approved);
            let outcome = if is_approved && finish::closing_commit(self.project, id).is_some() {
                // A run was killed between the commit and the new status.
                StepOutcome::Approved
            } else if feature.status == Status::Testing {
                attempt::test_and_review(self.project, &feature).await?
            } else {
                attempt::develop(self.project, &feature).await?
            };
            match outcome {
                StepOutcome::ReadyForTesting => self.project.set_status(id, Status::Testing, None)?,
                StepOutcome::Approved => {
                    self.last_block = None;
                    let story = handoff::story(self.project, &feature, "It was completed.");
                    finish::complete(self.project, &feature)?;
                    handoff::learn(self.project, &feature, &story).await?;
                }
                StepOutcome::BrokeTheRules(failure) => self.block(&feature, failure).await?,
                StepOutcome::Failed(failure) => self.answer_failure(&feature, failure).await?,
            }
        }
    }

    /// Sends the feature back to the developer, has the environment mended, blocks the feature, or stops the run.
    async fn answer_failure(&mut self, feature: &Feature, failure: Failure) -> Result<()> {
        let id = &feature.id;
        self.project.progress_mut().record_mut(id).note_broken(&failure.broke);
        let has_retries_left = self.project.progress_mut().work_mut(id).failures < self.limits.max_retries;
        if failure.kind == FailureKind::Code && has_retries_left {
            return attempt::send_back(self.project, id, &failure);
        }
        let may_be_environment = failure.kind == FailureKind::Environment || failure.missing.is_some();
        if may_be_environment && self.mend_environment(&failure).await? {
            return Ok(());
        }
        if failure.kind == FailureKind::Environment {
            return Err(environment::stop(&failure));
        }
        if self.last_block.as_ref().is_some_and(|last| last.has_same_cause(&failure)) {
            bail!(Interruption(format!(
                "{id} fails for the same cause as the feature before it: {}\nIts work stays in your files. Put the \
                 cause right, and run `coder-tui features run` again.",
                failure.in_full()
            )));
        }
        self.block(feature, failure).await
    }

    async fn block(&mut self, feature: &Feature, failure: Failure) -> Result<()> {
        let story = handoff::story(self.project, feature, &format!("It was given up: {}", failure.reason));
        finish::block(self.project, feature, &failure)?;
        self.last_block = Some(failure);
        handoff::learn(self.project, feature, &story).await
    }

    /// Reopens the features that have broken. One that keeps breaking is blocked instead.
    async fn reopen(&mut self, all_broken: &[Broken]) -> Result<()> {
        for broken in all_broken {
            let reason = regression::reopen(self.project, broken).await?;
            let mends = self.mends.entry(broken.feature.id.clone()).or_default();
            *mends += 1;
            if *mends > MAX_MENDS {
                let failure = Failure::in_code(format!("it was mended {MAX_MENDS} times, and broke again: {reason}"));
                finish::block(self.project, &broken.feature, &failure)?;
            }
        }
        Ok(())
    }

    async fn mend_environment(&mut self, failure: &Failure) -> Result<bool> {
        // Without a command to run again, no repair could be shown to work.
        if failure.command.is_none() || self.environment_repairs >= MAX_ENVIRONMENT_REPAIRS {
            return Ok(false);
        }
        self.environment_repairs += 1;
        environment::mend(self.project, failure).await
    }
}
