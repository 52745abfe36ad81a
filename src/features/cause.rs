//! Finds out what broke a completed feature.

use anyhow::Result;

use super::commit::{Commit, Repository};
use super::failure::Failure;
use super::list::Feature;
use super::project::Project;
use super::protected;
use super::testing::TestRunner;
use crate::edit::{Content, FileEdit, working_change};
use crate::exec::ViewFile;
use crate::logging::LogError;
use crate::text;
use crate::workspace::Workspace;

const MAX_FILES_NAMED: usize = 5;

/// What broke a feature that was found broken after its commit.
pub struct Cause {
    /// A phrase such as "the commit 1a2b3c4 (…), and in it the change to cart.py".
    pub description: String,
    /// The feature whose commit it was, if it was one's.
    pub feature: Option<String>,
}

/// Names the edits that most likely broke `broken`: those of its own files or of files that the output names, or else
/// those of any file that was there before.
pub fn among_edits(workspace: &Workspace, edits: &[FileEdit], broken: &Feature, output: &str) -> String {
    let has_old_files = edits.iter().any(|edit| edit.before != Content::Absent);
    let suspects = edits.iter().filter(|edit| !has_old_files || edit.before != Content::Absent);
    among_files(workspace, suspects.map(|edit| workspace.show(&edit.path)).collect(), broken, output)
}

fn among_files(workspace: &Workspace, mut files: Vec<String>, broken: &Feature, output: &str) -> String {
    files.retain(|name| !protected::is_plan_file(name));
    if files.is_empty() {
        return "outside the files, such as a tool, a dependency or the date".to_owned();
    }
    let repository = Repository::at(&workspace.root);
    let own_files: Vec<String> =
        repository.closing_commits(&broken.id).iter().flat_map(|commit| repository.files_of(commit)).collect();
    let is_related = |name: &String| own_files.contains(name) || output.contains(name);
    if files.iter().any(is_related) {
        files.retain(is_related);
    }
    format!("the change to {}", text::list(&files, MAX_FILES_NAMED))
}

/// Finds the commit that broke a feature, by running its failing test case on earlier commits in private views.
pub async fn in_history(project: &Project<'_>, broken: &Feature, failure: &Failure) -> Result<Cause> {
    let repository = Repository::at(&project.settings().root);
    let last_retest = project.progress().retest(&broken.id).map(|retest| retest.commit.clone());
    let last_good = last_retest.filter(|commit| repository.is_ancestor(commit));
    let Some(last_good) = last_good.or_else(|| repository.closing_commits(&broken.id).pop()) else {
        return Ok(Cause {
            description: "not known, as no commit is known in which it worked".to_owned(),
            feature: None,
        });
    };
    let later = repository.commits_since(&last_good);
    let runner = TestRunner::open(project.settings(), project.cancel_token()).await?;
    let first_bad = match &failure.command {
        Some(case) => bisect(&runner, case, &last_good, &later).await,
        None => None,
    };
    runner.shut_down().await;

    let workspace = Workspace::of(project.settings());
    let changes_since =
        |commit: &str| among_edits(&workspace, &edits_since(&workspace, commit), broken, &failure.output);
    Ok(match first_bad.map(|index| later.get(index)) {
        Some(Some(commit)) => {
            let files = among_files(&workspace, repository.files_of(&commit.hash), broken, &failure.output);
            let description = format!("{files} in the commit {} “{}”", commit.hash, commit.subject);
            Cause { description, feature: commit.closed_feature() }
        }
        Some(None) => {
            Cause { description: format!("{}, which is not committed", changes_since("HEAD")), feature: None }
        }
        None => {
            let description = format!("{}, since it last passed in {last_good}", changes_since(&last_good));
            Cause { description, feature: None }
        }
    })
}

/// Returns the index of the first of `later` in which the test case fails, or their number if it passes in all.
/// Returns `None` if it cannot be told, as when the test case does not pass in a view of `last_good` either.
async fn bisect(runner: &TestRunner<'_>, case: &str, last_good: &str, later: &[Commit]) -> Option<usize> {
    let passes_in = async |commit: &str| {
        let files: Vec<ViewFile> =
            edits_since(runner.workspace(), commit).iter().flat_map(FileEdit::old_files).collect();
        runner.passes_with(case, &files).await
    };
    if !passes_in(last_good).await? {
        return None;
    }
    let mut suspects = 0..later.len();
    while !suspects.is_empty() {
        let middle = suspects.start.midpoint(suspects.end);
        if passes_in(&later[middle].hash).await? {
            suspects.start = middle + 1;
        } else {
            suspects.end = middle;
        }
    }
    Some(suspects.start)
}

/// How the workspace differs from a commit, apart from the planning files.
pub fn edits_since(workspace: &Workspace, commit: &str) -> Vec<FileEdit> {
    const GIT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);
    let change =
        working_change(workspace, Some(commit), GIT_TIMEOUT).log_error("cannot compare the files with a commit");
    let mut edits = change.map(|change| change.edits).unwrap_or_default();
    edits.retain(|edit| !protected::is_plan_file(&workspace.show(&edit.path)));
    edits
}
