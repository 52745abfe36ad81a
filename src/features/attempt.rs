//! The two steps of one attempt at a feature: developing it, and then testing and reviewing it.

use std::time::Duration;

use anyhow::{Result, bail};

use super::changes::Changes;
use super::commit::Repository;
use super::failure::Failure;
use super::list::{Feature, Status};
use super::project::Project;
use super::proof::{self, Proof};
use super::review::{self, ReviewOutcome};
use super::roles::{Assignment, Role};
use super::{ARCHITECTURE_FILE, GUIDELINES_FILE, Interruption, NOTES_FILE, handoff, notes, protected, tagged};
use crate::config::Settings;
use crate::edit::Content;
use crate::policy::Bounds;
use crate::protocol::{Report, Verdict};
use crate::text::pattern;
use crate::workspace::{Workspace, kinds};
use crate::{shell, text};

/// The estimate for a feature that has none.
const DEFAULT_ESTIMATE_MINUTES: u64 = 15;
/// The developer may take this many times the estimate.
const TIME_LIMIT_FACTOR: u64 = 3;
const MAX_DEVELOPER_DIFF_LENGTH: usize = 12_000;
const MAX_TESTER_DIFF_LENGTH: usize = 30_000;
/// How many tries the reviewer gets to give a complete answer.
const MAX_REVIEW_TRIES: usize = 3;
/// How much of a planning file or of a role's message goes into another role's task.
const MAX_QUOTED_LENGTH: usize = 8000;

/// How a step ended.
pub enum StepOutcome {
    /// The developer has finished.
    ReadyForTesting,
    /// The checks pass, and the reviewer approves.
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
    let work = project.progress_mut().work_mut(id);
    work.testers_note = None;
    work.is_approved = false;
    project.set_status(id, Status::InProgress, None)?;

    let estimate_minutes = feature.estimate_minutes.unwrap_or(DEFAULT_ESTIMATE_MINUTES).max(1);
    let assignment = Assignment {
        role: Role::Developer,
        id,
        task: &developer_task(project, feature)?,
        time_limit: Some(Duration::from_secs(60 * TIME_LIMIT_FACTOR * estimate_minutes)),
        protected_files: &protected_test_files(project, id)?,
    };
    let finished = assignment.run(project).await?;
    project.progress_mut().work_mut(id).notes.extend(handoff::developers_note(&finished.messages));
    let report = finished.report;

    if let Some(name) = protected::find_changed(&report.files_changed, &protected_test_files(project, id)?) {
        let reason = format!("the developer changed {name}, which judges its work");
        return Ok(StepOutcome::BrokeTheRules(Failure::in_code(reason)));
    }
    if let Some(failure) = Failure::from_report(&report) {
        // The session knows only that the project's suite fails. The proof tells which features are broken.
        if report.verdict == Verdict::Failed
            && let Err(regression) = proof::prove(project, feature).await?
            && !regression.broke.is_empty()
        {
            return Ok(StepOutcome::Failed(regression));
        }
        return Ok(StepOutcome::Failed(failure));
    }
    if let Some(work) = project.progress().work(id)
        && let Some(reason) = protected::find_dropped_step(&project.settings().root, &work.recipes)
    {
        return Ok(StepOutcome::Failed(Failure::in_code(reason)));
    }
    Ok(StepOutcome::ReadyForTesting)
}

/// Has the tester add tests, runs the checks, and has the reviewer judge the result.
pub async fn test_and_review(project: &mut Project<'_>, feature: &Feature) -> Result<StepOutcome> {
    let id = &feature.id;
    // A run that stopped after the tester does not pay for it again.
    if project.progress_mut().work_mut(id).testers_note.is_none() {
        let task = tester_task(project, feature)?;
        let report = Assignment::new(Role::Tester, id, &task).run(project).await?.report;
        if let Some(name) = find_non_test_change(project.settings(), &report)? {
            let reason = format!("the tester changed {name}, which is no test; check that change");
            return Ok(StepOutcome::Failed(Failure::in_code(reason)));
        }
        let note = text::clip(&report.summary, MAX_QUOTED_LENGTH).into_owned();
        project.progress_mut().work_mut(id).testers_note = Some(note);
    }
    match proof::prove(project, feature).await? {
        Ok(proof) => run_review(project, feature, proof).await,
        Err(failure) => Ok(StepOutcome::Failed(failure)),
    }
}

/// Returns a feature to the developer, who will be told of the failure.
pub fn send_back(project: &mut Project, id: &str, failure: &Failure) -> Result<()> {
    project.progress_mut().record_mut(id).retries += 1;
    let work = project.progress_mut().work_mut(id);
    work.failures += 1;
    work.feedback = failure.in_full() + &tagged("testers_note", work.testers_note.as_deref().unwrap_or_default());
    work.setbacks.push(failure.reason.clone());
    project.set_status(id, Status::Bug, Some(&failure.reason))
}

fn developer_task(project: &Project, feature: &Feature) -> Result<String> {
    let root = &project.settings().root;
    let record = project.progress().record(&feature.id).cloned().unwrap_or_default();
    let work = record.work.unwrap_or_default();
    let changes = project.changes(&feature.id)?;
    let rewritten_tests = proof::rewritten_tests(&Workspace::of(project.settings()), &changes);
    let mut task = format!("Implement {}", feature.definition());
    if let Some(built_as) = &record.built_as {
        task += "\nThe spec has changed since this was built. Change the code, and the tests that expect the old behaviour.";
        task += &tagged("as_it_was_built", built_as);
    }
    if let Some(commit) = &record.undone {
        task += &format!("\nAn earlier try was given up and undone. `git show {commit}` shows it.");
    }
    task += &tagged("to_fix", &work.feedback);
    task += &tagged("taken_out_of_tests_by_earlier_tries", &text::clip(&rewritten_tests, MAX_QUOTED_LENGTH));
    task += &tagged("notes_of_earlier_tries", &work.notes.join("\n\n"));
    task += &tagged("done_so_far", &text::clip(&changes.diff(), MAX_DEVELOPER_DIFF_LENGTH));
    task += &tagged("progress", &notes::for_feature(&project.text_of(NOTES_FILE), feature));
    task += &tagged("recent_commits", &Repository::at(root).recent_commits());
    Ok(format!("{task}\n{}", handoff::NOTE_REQUEST))
}

fn tester_task(project: &Project, feature: &Feature) -> Result<String> {
    let diff = project.changes(&feature.id)?.diff();
    let architecture = project.text_of(ARCHITECTURE_FILE);
    let developers_notes = project.progress().work(&feature.id).map(|work| work.notes.join("\n\n")).unwrap_or_default();
    let mut task = format!("Test {}", feature.definition());
    task += &tagged("test_standard", &text::clip(test_standard(&architecture), MAX_QUOTED_LENGTH));
    task += &tagged("developers_notes", &developers_notes);
    task += &tagged("progress", &notes::for_feature(&project.text_of(NOTES_FILE), feature));
    Ok(task + &tagged("diff", &text::clip(&diff, MAX_TESTER_DIFF_LENGTH)))
}

/// The architecture's section on how the project is tested, which is empty if there is none.
fn test_standard(architecture: &str) -> &str {
    let section = pattern!(r"(?ims)^#{1,3} [^\n]*\btest(?:ing)? standards?\b[^\n]*\n(.*?)(?:^#{1,2} |\z)");
    section.captures(architecture).and_then(|found| found.get(1)).map_or("", |text| text.as_str())
}

/// The test files that the developer may not change. After a change of the spec there are none, as any may expect the
/// old behaviour. The verdict and the reviewer still see how they were changed.
fn protected_test_files(project: &mut Project, id: &str) -> Result<Vec<String>> {
    if project.progress().record(id).is_some_and(|record| record.built_as.is_some()) {
        return Ok(Vec::new());
    }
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

async fn run_review(project: &mut Project<'_>, feature: &Feature, proof: Proof) -> Result<StepOutcome> {
    let id = &feature.id;
    let mut context = tagged("evidence", &format!("{}\n{}", proof.details, proof.risks.join("\n")));
    context += &tagged("architecture", &text::clip(&project.text_of(ARCHITECTURE_FILE), MAX_QUOTED_LENGTH));
    context += &tagged("guidelines", &text::clip(&project.text_of(GUIDELINES_FILE), MAX_QUOTED_LENGTH));
    let first_task = review::task(feature, &context, &project.changes(id)?.diff());
    let mut task = first_task.clone();
    for _ in 0..MAX_REVIEW_TRIES {
        let message = Assignment::new(Role::Reviewer, id, &task).run(project).await?.report.summary;
        match review::outcome(feature, &message) {
            ReviewOutcome::Approved { remarks } => {
                let record = project.progress_mut().record_mut(id);
                record.verdict = Some(proof.headline);
                record.risks = proof.risks;
                let work = project.progress_mut().work_mut(id);
                work.reviewers_remarks = remarks;
                work.is_approved = true;
                project.progress().save()?;
                return Ok(StepOutcome::Approved);
            }
            ReviewOutcome::Rejected(objections) => {
                return Ok(StepOutcome::Failed(Failure::in_code(format!("the reviewer sent it back: {objections}"))));
            }
            ReviewOutcome::Incomplete(why) => {
                let last_review = tagged("your_last_review", &text::clip(&message, MAX_QUOTED_LENGTH));
                task = format!("{first_task}{last_review}\nYour last review did not count, as {why}.");
            }
        }
    }
    bail!(Interruption(format!(
        "{id} passes its checks, but the reviewer gave no complete answer in {MAX_REVIEW_TRIES} tries. Its work stays in \
         your files, and the next `coder-tui features run` asks for the review again, if need be with another --model."
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_standard_is_its_section_of_the_architecture() {
        let architecture = "# Shop\n## Test standard\nRun the binary.\n### Data\nIn a temp folder.\n## Folders\nsrc\n";
        assert_eq!(test_standard(architecture), "Run the binary.\n### Data\nIn a temp folder.\n");
    }
}
