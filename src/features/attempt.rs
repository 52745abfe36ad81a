//! The two steps of one attempt at a feature: developing it, and then testing and reviewing it.

use std::time::Duration;

use anyhow::Result;

use super::changes::Changes;
use super::commit::Repository;
use super::failure::Failure;
use super::list::{Feature, Status};
use super::project::Project;
use super::review::{self, ReviewOutcome};
use super::roles::{Assignment, Role};
use super::testing::TestRunner;
use super::{notes, protected};
use crate::config::Settings;
use crate::edit::Content;
use crate::policy::Bounds;
use crate::protocol::Report;
use crate::workspace::{Workspace, kinds};
use crate::{shell, text};

/// The estimate for a feature that has none.
const DEFAULT_ESTIMATE_MINUTES: u64 = 15;
/// The developer may take this many times the estimate.
const TIME_LIMIT_FACTOR: u64 = 3;
const MAX_DEVELOPER_DIFF_LENGTH: usize = 12_000;
const MAX_TESTER_DIFF_LENGTH: usize = 30_000;
/// How many tries the reviewer gets to give a complete answer.
const MAX_REVIEW_TRIES: usize = 2;

/// How a step ended.
pub enum StepOutcome {
    /// The developer has finished.
    ReadyForTesting,
    /// The test cases pass, and the reviewer approves.
    Approved,
    Failed(Failure),
    /// The developer changed a protected file. No later result could be trusted, so there is no retry.
    BrokeTheRules(Failure),
}

/// Has the developer implement the feature, or fix what was wrong with the last attempt.
pub async fn develop(project: &mut Project<'_>, feature: &Feature) -> Result<StepOutcome> {
    let id = &feature.id;
    // Going on with an attempt that was interrupted does not count as a new one.
    if feature.status != Status::InProgress {
        project.progress_mut().record_mut(id).attempts += 1;
    }
    project.set_status(id, Status::InProgress, None)?;

    let estimate_minutes = feature.estimate_minutes.unwrap_or(DEFAULT_ESTIMATE_MINUTES).max(1);
    let assignment = Assignment {
        role: Role::Developer,
        id,
        task: &developer_task(project, feature)?,
        time_limit: Some(Duration::from_secs(60 * TIME_LIMIT_FACTOR * estimate_minutes)),
        protected_files: &protected_test_files(project, id)?,
    };
    let report = assignment.run(project).await?;

    if let Some(name) = protected::find_changed(&report.files_changed, &protected_test_files(project, id)?) {
        let reason = format!("the developer changed {name}, which judges its work");
        return Ok(StepOutcome::BrokeTheRules(Failure::in_code(reason)));
    }
    if let Some(failure) = Failure::from_report(&report) {
        return Ok(StepOutcome::Failed(failure));
    }
    if let Some(work) = project.progress().work(id)
        && let Some(reason) = protected::find_dropped_step(&project.settings().root, &work.recipes)
    {
        return Ok(StepOutcome::Failed(Failure::in_code(reason)));
    }
    Ok(StepOutcome::ReadyForTesting)
}

/// Has the tester add tests, runs the feature's test cases, and has the reviewer judge the result.
pub async fn test_and_review(project: &mut Project<'_>, feature: &Feature) -> Result<StepOutcome> {
    let diff = project.changes(&feature.id)?.diff();
    let task = format!("Test {}\n<diff>\n{}\n</diff>", feature.definition(), text::clip(&diff, MAX_TESTER_DIFF_LENGTH));
    let report = Assignment::new(Role::Tester, &feature.id, &task).run(project).await?;
    if let Some(name) = find_non_test_change(project.settings(), &report)? {
        let reason = format!("the tester changed {name}, which is no test; check that change");
        return Ok(StepOutcome::Failed(Failure::in_code(reason)));
    }
    if let Err(failure) = run_test_cases(project.settings(), feature).await {
        return Ok(StepOutcome::Failed(failure));
    }
    run_review(project, feature).await
}

fn developer_task(project: &Project, feature: &Feature) -> Result<String> {
    let root = &project.settings().root;
    let feedback = project.progress().work(&feature.id).map_or("", |work| &work.feedback);
    let diff = project.changes(&feature.id)?.diff();
    let sections: [(&str, &str); 4] = [
        ("to_fix", feedback),
        ("done_so_far", &text::clip(&diff, MAX_DEVELOPER_DIFF_LENGTH)),
        ("progress", &notes::recent(root)),
        ("recent_commits", &Repository::at(root).recent_commits()),
    ];
    let mut task = format!("Implement {}", feature.definition());
    for (tag, content) in sections {
        if !content.is_empty() {
            task += &format!("\n<{tag}>\n{}\n</{tag}>", content.trim());
        }
    }
    Ok(task)
}

fn protected_test_files(project: &mut Project, id: &str) -> Result<Vec<String>> {
    let list = project.load_list()?;
    Ok(protected::test_files(&project.settings().root, &list, &project.changes(id)?.edits()))
}

/// Finds a file that the tester's session changed although its profile allows only test files, as a script can do.
///
/// Running tests leaves new files behind, such as caches and coverage reports. Those do not count, unless they are
/// source code.
fn find_non_test_change(settings: &Settings, report: &Report) -> Result<Option<String>> {
    let bounds = Bounds::default().narrowed(&Role::Tester.profile(settings)?);
    let workspace = Workspace::of(settings);
    let ran_a_check = report.commands_run.iter().any(|run| runs_a_check(&run.command, settings));
    for edit in Changes::of_sessions(settings, std::slice::from_ref(&report.session))?.edits() {
        let name = workspace.show(&edit.path);
        let is_by_product = ran_a_check && edit.before == Content::Absent && !kinds::is_source(&edit.path);
        if !bounds.may_change(&name) && !is_by_product {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

/// Whether a command line runs a test, a linter, a build or the like.
fn runs_a_check(command: &str, settings: &Settings) -> bool {
    shell::parse(command, &settings.root).parts.iter().any(|part| shell::stage(&part.texts()).is_some())
}

async fn run_test_cases(settings: &Settings, feature: &Feature) -> Result<(), Failure> {
    let runner = TestRunner::new(settings);
    let mut result = runner.run_init_script().await;
    if result.is_ok() {
        result = runner.run_tests(&feature.tests).await;
    }
    runner.shut_down().await;
    result
}

async fn run_review(project: &mut Project<'_>, feature: &Feature) -> Result<StepOutcome> {
    let mut task = review::task(feature, &project.changes(&feature.id)?.diff());
    for _ in 0..MAX_REVIEW_TRIES {
        let report = Assignment::new(Role::Reviewer, &feature.id, &task).run(project).await?;
        match review::outcome(feature, &report.summary) {
            ReviewOutcome::Approved => return Ok(StepOutcome::Approved),
            ReviewOutcome::Rejected(objections) => {
                return Ok(StepOutcome::Failed(Failure::in_code(format!("the reviewer sent it back: {objections}"))));
            }
            ReviewOutcome::Incomplete(why) => task += &format!("\n\nYour last review did not count, as {why}."),
        }
    }
    Ok(StepOutcome::Failed(Failure::in_code("the reviewer gave no complete answer".to_owned())))
}
