//! What is checked before the first try at a feature, so that no work is paid for that could not be proved.

use anyhow::Result;

use super::failure::{Failure, FailureKind};
use super::list::{Feature, FeatureList};
use super::project::Project;
use super::regression::{self, Broken, Retested};
use super::testing::TestRunner;

/// Whether the work on a feature can begin.
pub enum Readiness {
    /// It can. These completed features pass, and must go on passing.
    Ready { retested: Vec<String> },
    /// The feature had regressed, but its test cases pass again.
    WorksAgain,
    /// These completed features must be mended first.
    OthersBroken(Vec<Broken>),
    /// `init.sh` fails, or the test cases lack something.
    NotReady(Failure),
    /// One of the feature's own test cases may not run.
    Refused(Failure),
}

/// Runs `init.sh`, retests the completed features, and sees whether the feature's own test cases can run.
pub async fn check(project: &mut Project<'_>, feature: &Feature) -> Result<Readiness> {
    let list = project.load_list()?;
    let runner = TestRunner::open(project.settings(), project.cancel_token()).await?;
    let readiness = check_with(project, &runner, &list, feature).await;
    runner.shut_down().await;
    project.ensure_not_stopped()?;
    Ok(readiness.unwrap_or_else(Readiness::NotReady))
}

async fn check_with(
    project: &mut Project<'_>,
    runner: &TestRunner<'_>,
    list: &FeatureList,
    feature: &Feature,
) -> Result<Readiness, Failure> {
    runner.run_init_script().await?;
    let completed = regression::to_retest(list, feature, project.progress());
    let Retested { passed, broken } = regression::retest(runner, &completed).await?;
    project.progress_mut().record_retests(passed);
    if !broken.is_empty() {
        return Ok(Readiness::OthersBroken(broken));
    }
    let is_regression = project.progress().work(&feature.id).is_some_and(|work| work.is_regression);
    if is_regression && runner.test(&feature.tests).await.is_ok() {
        return Ok(Readiness::WorksAgain);
    }
    for case in feature.tests.iter().filter(|case| !completed.iter().any(|other| other.tests.contains(case))) {
        match runner.find_obstacle(case).await {
            Some(failure) if failure.kind == FailureKind::Permission => return Ok(Readiness::Refused(failure)),
            Some(failure) => return Err(failure),
            None => {}
        }
    }
    Ok(Readiness::Ready { retested: completed.iter().map(|other| other.id.clone()).collect() })
}
