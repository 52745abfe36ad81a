//! The two ways in which the work on a feature ends: committed and completed, or rolled back and blocked.
//!
//! Both can safely be repeated, because a run may be killed halfway through either.

use anyhow::{Context, Result, bail};

use super::commit::{Repository, closing_mark};
use super::failure::Failure;
use super::list::{Feature, Status};
use super::project::Project;
use super::{Interruption, handoff, history, notes};
use crate::edit::FileEdit;
use crate::protocol::Level;
use crate::text::{self, pattern};

const MAX_SUBJECT_TITLE_WIDTH: usize = 60;
const MAX_FILES_LISTED: usize = 20;

/// Commits the feature's changes, notes that in `progress.md`, and marks the feature as completed.
pub fn complete(project: &mut Project, feature: &Feature) -> Result<()> {
    let id = &feature.id;
    let root = &project.settings().root;
    let mut edits = project.changes(id)?.edits();
    if closing_commit(project, id).is_none() {
        commit(project, feature, &mut edits)?;
    }
    Repository::at(root).update_index(&edits)?;

    let hash = closing_commit(project, id).unwrap_or_default();
    let files = text::list(&Repository::at(root).files_of(&hash), MAX_FILES_LISTED);
    let outcome = if is_regression(project, id) { "mended" } else { "completed" };
    let record = project.progress_mut().record_mut(id);
    let mut entry = format!(
        "## {id} {outcome}: {}\nCommit {hash}. Files: {files}. Passed: {}.\n",
        feature.title,
        feature.tests.join("; ")
    );
    if let Some(verdict) = &record.verdict {
        entry += &format!("Verdict: {verdict}.\n");
    }
    entry += &notes::quote("Left open by the tests", &record.risks.join("\n"));
    record.built_as = None;
    record.undone = None;
    if !record.commits.contains(&hash) {
        record.commits.push(hash);
    }
    end(project, id, &entry, Status::Completed, None)
}

/// Marks a regression as completed again, because other work has mended it.
pub fn complete_unchanged(project: &mut Project, feature: &Feature) -> Result<()> {
    let entry = format!("## {} works again: {}\n", feature.id, feature.title);
    end(project, &feature.id, &entry, Status::Completed, Some("its test cases pass again"))
}

/// Rolls back the feature's changes, notes why in `progress.md`, and marks the feature as blocked.
pub fn block(project: &mut Project, feature: &Feature, failure: &Failure) -> Result<()> {
    let id = &feature.id;
    let reason = format!("{}: {}", failure.kind.name(), failure.reason);
    let mut entry = format!("## {id} blocked: {}\n{reason}\n", feature.title);
    if let Some(way_back) = set_aside(project, feature)? {
        entry += &format!("{way_back}\n");
    }
    end(project, id, &entry, Status::Blocked, Some(&reason))
}

/// Keeps the work on a feature in a commit that is on no branch, and then undoes it. Returns how to get it back.
pub fn set_aside(project: &mut Project, feature: &Feature) -> Result<Option<String>> {
    let id = &feature.id;
    let edits = project.changes(id)?.edits();
    if !edits.is_empty() {
        let kept = Repository::at(&project.settings().root)
            .keep(&edits, id, &format!("Unfinished work on {id}: {}", feature.title))
            .with_context(|| {
                Interruption(format!("The work on {id} cannot be set aside, so it stays in your files."))
            })?;
        project.progress_mut().record_mut(id).undone = Some(kept);
        project.progress().save()?;
        project.roll_back(id)?;
    }
    let way_back = project.progress().record(id).and_then(|record| record.way_back());
    if let Some(way_back) = &way_back {
        project.notify(Level::Info, format!("{id}: {way_back}"));
    }
    Ok(way_back)
}

/// Writes the entry with what the roles have to hand on, sets the status, and forgets the work in progress.
fn end(project: &mut Project, id: &str, entry: &str, status: Status, reason: Option<&str>) -> Result<()> {
    let work = project.progress().work(id).cloned().unwrap_or_default();
    let mut entry = entry.to_owned();
    entry += &notes::quote("What went wrong on the way", &work.setbacks.join("\n"));
    entry += &notes::quote("The developer's notes", &work.notes.join("\n\n"));
    entry += &notes::quote("The reviewer's remarks", &work.reviewers_remarks);
    notes::append(&project.settings().root, &entry)?;
    project.set_status(id, status, reason)?;
    project.progress_mut().end_work(id)?;
    history::save(project);
    handoff::tell_next_session(project, "The run had not reached its gate.");
    Ok(())
}

/// The commit that completes the work in progress on a feature, if it has been made.
pub fn closing_commit(project: &Project, id: &str) -> Option<String> {
    let work = project.progress().work(id)?;
    Repository::at(&project.settings().root).closing_commit(id, &work.base_commit)
}

/// Makes the feature's commit. Edits that conflict with the user's uncommitted work are removed from `edits`.
fn commit(project: &mut Project, feature: &Feature, edits: &mut Vec<FileEdit>) -> Result<()> {
    let id = &feature.id;
    let repository = Repository::at(&project.settings().root);
    let conflicting = repository.remove_conflicting(edits);
    if !conflicting.is_empty() {
        let risk = format!(
            "These files are left out of the commit, as you have uncommitted changes in the same lines: {}.",
            conflicting.join(", ")
        );
        project.notify(Level::Warning, format!("{id}: {risk}"));
        project.progress_mut().record_mut(id).risks.push(risk);
    }
    let commit_type = if is_regression(project, id) { "fix" } else { "feat" };
    let result = repository.commit(edits, &commit_message(commit_type, feature));
    // The `git commit` of a killed run may still have been running, and have made the commit first.
    if let Err(error) = result
        && closing_commit(project, id).is_none()
    {
        bail!(Interruption(format!("{id} is ready, but cannot be committed: {error:#}")));
    }
    Ok(())
}

/// A message in the Conventional Commits style, such as `feat(cart): Add totals [Closes #F001]`.
fn commit_message(commit_type: &str, feature: &Feature) -> String {
    let category = pattern!(r"\W+").replace_all(feature.category.trim(), "-").to_lowercase();
    let scope = if category.is_empty() { "app" } else { &category };
    let title = text::fit(&feature.title, MAX_SUBJECT_TITLE_WIDTH);
    format!("{commit_type}({scope}): {title} {}\n\n{}\n", closing_mark(&feature.id), feature.description)
}

fn is_regression(project: &Project, id: &str) -> bool {
    project.progress().work(id).is_some_and(|work| work.is_regression)
}
