//! A run in a git worktree: the plan is brought along, and committed there so that a merge brings back the statuses.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::commit::Repository;
use super::progress::Progress;
use super::project::Project;
use super::{plan, protected};
use crate::config::Settings;
use crate::edit::{FileEdit, working_change};
use crate::protocol::Level;
use crate::workspace::Workspace;

/// Copies the checkout's uncommitted planning files and spec into a worktree in which no run has been yet.
pub fn bring_plan(settings: &Settings) -> Result<()> {
    let Some(checkout) = checkout_of(settings) else { return Ok(()) };
    if Progress::is_stored(settings) || Repository::at(&checkout).head() != Repository::at(&settings.root).head() {
        return Ok(());
    }
    for (name, edit) in uncommitted_plan(settings, &checkout)? {
        let path = settings.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&settings.root))?;
        edit.after.write(&path)?;
    }
    Ok(())
}

/// Commits the worktree's planning files, and tells the user how to merge. It does nothing outside a worktree.
pub fn hand_back(project: &Project) -> Result<()> {
    let settings = project.settings();
    let Some(checkout) = checkout_of(settings) else { return Ok(()) };
    let repository = Repository::at(&settings.root);
    let names = |root| -> Result<Vec<String>> {
        Ok(uncommitted_plan(settings, root)?.into_iter().map(|(name, _)| name).collect())
    };
    repository.commit_files(&names(&settings.root)?, "chore: Update the feature list and its notes")?;

    let mut command = format!("git merge {}", repository.branch().unwrap_or_default());
    let in_the_way = names(&checkout)?;
    if !in_the_way.is_empty() {
        let files = shlex::try_join(in_the_way.iter().map(String::as_str))?;
        command = format!("git stash --include-untracked -- {files} && {command}");
    }
    let notice = format!(
        "The work and its plan are in {}; edit the spec and the list there. To take them into your checkout, run: {command}",
        settings.root.display()
    );
    project.notify(Level::Info, notice);
    Ok(())
}

/// The folder of the user's checkout that the workspace stands for, if it is a worktree.
fn checkout_of(settings: &Settings) -> Option<PathBuf> {
    settings.launch.worktree.as_ref()?;
    let origin = settings.launch.home.origin(&settings.root)?;
    Some(origin.original.join(settings.root.strip_prefix(&origin.copy).ok()?).components().collect())
}

/// The planning files and the spec that differ from the last commit in the workspace at `root`, each with its name.
fn uncommitted_plan(settings: &Settings, root: &Path) -> Result<Vec<(String, FileEdit)>> {
    let progress = Progress::load(&Settings { root: root.to_owned(), ..settings.clone() })?;
    let workspace = Workspace::new(root, &[], &settings.launch.home);
    let mut files = Vec::new();
    for edit in working_change(&workspace, None, settings.command_timeout)?.edits {
        let name = workspace.show(edit.final_path());
        if protected::is_plan_file(&name) || plan::is_default_spec(&name) || progress.spec_name() == Some(&name) {
            files.push((name, edit));
        }
    }
    Ok(files)
}
