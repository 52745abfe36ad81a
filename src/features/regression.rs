//! Retests completed features, and reopens those that have broken.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;

use super::commit::Repository;
use super::failure::{Failure, FailureKind};
use super::list::{Feature, FeatureList, Status};
use super::progress::Progress;
use super::project::Project;
use super::record::{Retest, Work};
use super::testing::TestRunner;
use super::{cause, notes};

/// If the completed features' test cases take longer than this together, not all are run for each commit.
const MAX_QUICK_SECONDS: f64 = 60.0;

/// What a retest of completed features found.
#[derive(Default)]
pub struct Retested {
    pub passed: Vec<(String, Retest)>,
    pub broken: Vec<Broken>,
}

/// A completed feature whose test cases fail.
pub struct Broken {
    pub feature: Feature,
    pub failure: Failure,
}

/// The completed features that the work on `feature` must be shown not to break.
///
/// That is all of them, unless they are slow. Then it is the core features, and those that `feature` depends on or that
/// depend on it. The gate runs the rest.
pub fn to_retest<'l>(list: &'l FeatureList, feature: &Feature, progress: &Progress) -> Vec<&'l Feature> {
    let mut completed: Vec<&Feature> = list.with_status(Status::Completed).collect();
    let seconds: f64 = completed.iter().filter_map(|other| progress.retest(&other.id)).map(|last| last.seconds).sum();
    // A repair is checked against everything, or it could break the feature that made it necessary.
    if seconds > MAX_QUICK_SECONDS && feature.status != Status::Regression {
        let related: BTreeSet<&str> = &list.dependencies_of(&feature.id) | &list.dependents_of(&feature.id);
        completed.retain(|other| other.is_core || related.contains(other.id.as_str()));
    }
    completed
}

/// Runs the features' test cases. The error is a failure that the environment has caused, and not the code.
pub async fn retest(runner: &TestRunner<'_>, features: &[&Feature]) -> Result<Retested, Failure> {
    let repository = Repository::at(&runner.workspace().root);
    let commit = repository.head().unwrap_or_default();
    let mut retested = Retested::default();
    for feature in features {
        let started = Instant::now();
        let Err(failure) = runner.test(&feature.tests).await else {
            let retest = Retest { commit: commit.clone(), seconds: started.elapsed().as_secs_f64() };
            retested.passed.push((feature.id.clone(), retest));
            continue;
        };
        let lacks_dependency = failure.missing_name().is_some_and(|name| !repository.has_ever_held(name));
        if failure.kind != FailureKind::Code || lacks_dependency {
            return Err(failure);
        }
        retested.broken.push(Broken { feature: (*feature).clone(), failure });
    }
    Ok(retested)
}

/// Marks a feature as a regression, and lays that on the feature or commit that caused it. Returns the explanation.
pub async fn reopen(project: &mut Project<'_>, broken: &Broken) -> Result<String> {
    let Broken { feature, failure } = broken;
    let id = &feature.id;
    let cause = cause::in_history(project, feature, failure).await?;
    project.ensure_not_stopped()?;
    let reason = format!("{}. The likely cause is {}.", failure.reason, cause.description);

    if let Some(culprit) = cause.feature.filter(|culprit| culprit != id) {
        project.progress_mut().record_of_built(&culprit).note_broken(std::slice::from_ref(id));
    }
    let base_commit = Repository::at(&project.settings().root).head().unwrap_or_default();
    let record = project.progress_mut().record_of_built(id);
    // If there is work already, a run that was killed has counted this regression.
    if record.work.is_none() {
        record.regressions += 1;
    }
    record.regression_cause = Some(cause.description);
    let feedback =
        format!("It worked, and now {reason} Mend it, and keep what that change was for.\n{}", failure.output);
    record.work =
        Some(Work { base_commit, feedback, is_regression: true, setbacks: vec![reason.clone()], ..Work::default() });
    notes::append(&project.settings().root, &format!("## {id} regressed: {}\n{reason}\n", feature.title))?;
    project.set_status(id, Status::Regression, Some(&reason))?;
    Ok(reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retested_when_each_takes(seconds: f64) -> Vec<String> {
        let list = FeatureList::from_text(
            "## F1\n- Core: yes\n- Status: completed\n- Test cases: `a`\n\
             ## F2\n- Status: completed\n- Test cases: `b`\n\
             ## F3\n- Status: completed\n- Dependencies: F2\n- Test cases: `c`\n\
             ## F4\n- Status: completed\n- Test cases: `d`\n\
             ## F5\n- Dependencies: F3\n- Test cases: `e`\n\
             ## F6\n- Status: completed\n- Dependencies: F5\n- Test cases: `f`\n",
        );
        let mut progress = Progress::default();
        let retest = Retest { commit: String::new(), seconds };
        progress.record_retests(list.features().iter().map(|feature| (feature.id.clone(), retest.clone())).collect());
        to_retest(&list, list.get("F5").unwrap(), &progress).iter().map(|feature| feature.id.clone()).collect()
    }

    #[test]
    fn quick_test_cases_are_all_retested() {
        assert_eq!(retested_when_each_takes(1.0), ["F1", "F2", "F3", "F4", "F6"]);
    }

    #[test]
    fn of_slow_test_cases_only_the_core_and_the_related_are_retested() {
        assert_eq!(retested_when_each_takes(30.0), ["F1", "F2", "F3", "F6"]);
    }
}
