//! `features run`: works through the list in rounds. A round retests a few core features, then works on one feature.
//!
//! Each step is saved before the next begins, so a run that was killed goes on where it stopped.

use anyhow::{Result, bail, ensure};

use super::attempt::{self, StepOutcome};
use super::commit::Repository;
use super::failure::{Failure, FailureKind};
use super::list::{Feature, FeatureList, Status};
use super::progress::Work;
use super::project::Project;
use super::testing::TestRunner;
use super::{Interruption, finish, plan, protected};

/// How many completed core features are retested in one round.
const MAX_RETESTED: usize = 3;

#[derive(Clone, Copy)]
pub struct RunLimits {
    pub max_features: usize,
    /// How many times a feature goes back to the developer before it is blocked.
    pub max_retries: u32,
}

/// The state in which a run leaves the list.
#[derive(Clone, Copy, PartialEq)]
pub enum RunOutcome {
    NoneBlocked,
    SomeBlocked,
}

/// A completed feature whose test cases fail again.
struct Regression<'a> {
    feature: &'a Feature,
    failure: Failure,
}

/// Works on one feature after another, until none is ready or the limit is reached.
pub async fn run(project: &mut Project<'_>, limits: RunLimits) -> Result<RunOutcome> {
    // An invalid list is reported before anything else is asked for.
    project.load_list()?;
    project.settings().endpoint.require_key()?;
    ensure!(
        Repository::at(&project.settings().root).exists(),
        "this folder is not in a git repository, and each feature needs a commit; run `git init`"
    );
    if plan::spec_has_changed(project) {
        plan::init(project, None).await?;
    }
    require_consent(project)?;

    for _ in 0..limits.max_features {
        let list = project.load_list()?;
        // Unfinished work may have broken things for the moment, so nothing is retested while there is any.
        if list.next_feature().is_none_or(|feature| feature.status == Status::Pending) {
            retest_core_features(project, &list).await?;
        }
        let list = project.load_list()?;
        let Some(feature) = list.next_feature() else { break };
        work_on(project, &feature.id, limits.max_retries).await?;
    }
    let any_blocked = project.load_list()?.with_status(Status::Blocked).next().is_some();
    Ok(if any_blocked { RunOutcome::SomeBlocked } else { RunOutcome::NoneBlocked })
}

/// Asks, once for each project, whether its commands may be run and its features committed.
fn require_consent(project: &mut Project) -> Result<()> {
    if project.progress().has_consent() {
        return Ok(());
    }
    let question = "Run init.sh and the list's test cases in the sandbox, and commit each completed feature?";
    ensure!(
        project.ui().confirm(question),
        Interruption("Nothing was run, as you did not agree. To agree without being asked, pass --yes.".to_owned())
    );
    project.progress_mut().give_consent();
    Ok(())
}

/// Retests the next few completed core features in rotation, and reopens the first that fails as a regression.
async fn retest_core_features(project: &mut Project<'_>, list: &FeatureList) -> Result<()> {
    let round = project.progress_mut().start_retest_round();
    let mut core: Vec<&Feature> = list.with_status(Status::Completed).filter(|feature| feature.is_core).collect();
    let first = round * MAX_RETESTED % core.len().max(1);
    core.rotate_left(first);
    core.truncate(MAX_RETESTED);

    let runner = TestRunner::new(project.settings());
    let result = find_regression(&runner, &core).await;
    runner.shut_down().await;
    match result {
        Ok(None) => Ok(()),
        Ok(Some(regression)) => reopen(project, regression),
        Err(failure) => bail!(Interruption(format!("The environment is not ready: {}", failure.in_full()))),
    }
}

/// Finds the first of `features` whose code fails its tests. The error is a failure of `init.sh` or the environment.
async fn find_regression<'a>(
    runner: &TestRunner<'_>,
    features: &[&'a Feature],
) -> Result<Option<Regression<'a>>, Failure> {
    runner.run_init_script().await?;
    for feature in features {
        match runner.run_tests(&feature.tests).await {
            Ok(()) => {}
            Err(failure) if failure.kind == FailureKind::Environment => return Err(failure),
            Err(failure) => return Ok(Some(Regression { feature, failure })),
        }
    }
    Ok(None)
}

fn reopen(project: &mut Project, Regression { feature, failure }: Regression) -> Result<()> {
    let feedback = format!("It worked, and now {}", failure.in_full());
    let work = Work { feedback, is_regression: true, ..new_work(project)? };
    let record = project.progress_mut().record_mut(&feature.id);
    // If there is work already, a run that was killed has counted this regression.
    if record.work.is_none() {
        record.regressions += 1;
    }
    record.work = Some(work);
    project.set_status(&feature.id, Status::Regression, Some(&failure.reason))
}

/// Records the starting point of the work on a feature.
fn new_work(project: &mut Project) -> Result<Work> {
    let root = &project.settings().root;
    Ok(Work {
        base_commit: Repository::at(root).head().unwrap_or_default(),
        recipes: protected::recipes(root, &project.load_list()?),
        ..Work::default()
    })
}

/// Takes a feature through development, testing and review, until it is completed or blocked.
async fn work_on(project: &mut Project<'_>, id: &str, max_retries: u32) -> Result<()> {
    if starts_afresh(project, id)? {
        let work = new_work(project)?;
        project.progress_mut().record_mut(id).work = Some(work);
    }
    loop {
        let feature = project.load_feature(id)?;
        // The user may have closed the feature in the list meanwhile.
        if matches!(feature.status, Status::Completed | Status::Blocked) {
            return Ok(());
        }
        // A run may have been killed between the commit and the new status.
        if finish::closing_commit(project, id).is_some() {
            return finish::complete(project, &feature);
        }
        let outcome = if feature.status == Status::Testing {
            attempt::test_and_review(project, &feature).await?
        } else {
            attempt::develop(project, &feature).await?
        };
        match outcome {
            StepOutcome::ReadyForTesting => project.set_status(id, Status::Testing, None)?,
            StepOutcome::Approved => return finish::complete(project, &feature),
            StepOutcome::BrokeTheRules(failure) => return finish::block(project, &feature, &failure),
            StepOutcome::Failed(failure) => {
                let has_retries_left = project.progress_mut().work_mut(id).failures < max_retries;
                if failure.kind != FailureKind::Code || !has_retries_left {
                    return finish::block(project, &feature, &failure);
                }
                send_back(project, id, &failure)?;
            }
        }
    }
}

/// Whether there is no earlier work on the feature to go on with.
fn starts_afresh(project: &mut Project, id: &str) -> Result<bool> {
    if project.progress().work(id).is_none() {
        return Ok(true);
    }
    Ok(project.load_feature(id)?.status == Status::Pending && project.changes(id)?.edits().is_empty())
}

/// Returns a feature to the developer, who will be told of the failure.
fn send_back(project: &mut Project, id: &str, failure: &Failure) -> Result<()> {
    project.progress_mut().record_mut(id).retries += 1;
    let work = project.progress_mut().work_mut(id);
    work.failures += 1;
    work.feedback = failure.in_full();
    project.set_status(id, Status::Bug, Some(&failure.reason))
}
