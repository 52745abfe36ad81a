//! The two ways in which the work on a feature ends: committed and completed, or rolled back and blocked.
//!
//! Both can safely be repeated, because a run may be killed halfway through either.

use anyhow::{Result, bail};

use super::commit::{Repository, closing_mark};
use super::failure::Failure;
use super::list::{Feature, Status};
use super::project::Project;
use super::{Interruption, notes};
use crate::edit::FileEdit;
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
    let names: Vec<String> = edits
        .iter()
        .filter_map(|edit| edit.path.strip_prefix(root).ok())
        .map(|name| name.display().to_string())
        .collect();
    let outcome = if is_regression(project, id) { "mended" } else { "completed" };
    let entry = format!(
        "## {id} {outcome}: {}\nCommit {hash}. Files: {}. Passed: {}.\n",
        feature.title,
        text::list(&names, MAX_FILES_LISTED),
        feature.tests.join("; ")
    );
    notes::append(root, &entry)?;

    let commits = &mut project.progress_mut().record_mut(id).commits;
    if !commits.contains(&hash) {
        commits.push(hash);
    }
    project.set_status(id, Status::Completed, None)?;
    project.progress_mut().end_work(id)
}

/// Rolls back the feature's changes, notes why in `progress.md`, and marks the feature as blocked.
pub fn block(project: &mut Project, feature: &Feature, failure: &Failure) -> Result<()> {
    let id = &feature.id;
    let reason = format!("{}: {}", failure.kind.name(), failure.reason);
    project.roll_back(id)?;
    notes::append(&project.settings().root, &format!("## {id} blocked: {}\nRolled back. {reason}\n", feature.title))?;
    project.set_status(id, Status::Blocked, Some(&reason))?;
    project.progress_mut().end_work(id)
}

/// The commit that completes the work in progress on a feature, if it has been made.
pub fn closing_commit(project: &Project, id: &str) -> Option<String> {
    let work = project.progress().work(id)?;
    Repository::at(&project.settings().root).closing_commit(id, &work.base_commit)
}

/// Makes the feature's commit. Edits that conflict with the user's uncommitted work are removed from `edits`.
fn commit(project: &Project, feature: &Feature, edits: &mut Vec<FileEdit>) -> Result<()> {
    let id = &feature.id;
    let repository = Repository::at(&project.settings().root);
    let conflicting = repository.remove_conflicting(edits);
    if !conflicting.is_empty() {
        project.ui().announce(&format!(
            "{id}: these files are left out of the commit, as you have uncommitted changes in the same lines: {}",
            conflicting.join(", ")
        ));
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
