//! Works out, before a command runs, what undo should expect it to write.

use std::path::PathBuf;

use super::ShellCommand;
use crate::config::Access;
use crate::edit::WriteScope;
use crate::exec::SandboxKind;
use crate::runtime::{Jobs, TurnEnv};
use crate::workspace::{Workspace, follow_links};

pub async fn of(command: &ShellCommand, env: &TurnEnv, jobs: &Jobs) -> WriteScope {
    let runner = jobs.runner();
    let confinement = &command.confinement;
    let is_confined = runner.sandbox_kind().await == SandboxKind::Namespaces && !confinement.unsandboxed;
    let can_reach_git = !is_confined || confinement.writes_git || !confinement.also_writable.is_empty();
    let written = command.action.files.iter().filter(|file| file.access != Access::Read);
    let mut scope = WriteScope {
        targets: written.map(|file| file.path.clone()).collect(),
        may_write_git: can_reach_git && !plainly_spares_git(command, &env.workspace),
        ..WriteScope::default()
    };
    if command.stage().is_none() {
        scope.mentioned = mentioned_files(command);
    }
    // Where changes are committed with nobody to ask whose they are, a change that the command cannot have made is
    // taken for the user's. Elsewhere undo asks, so every change counts as the command's.
    if env.settings.commits_unattended {
        if runner.running().is_empty() {
            scope.only = command.written_files();
        }
        if is_confined {
            let protected = confinement.protected.iter().map(|path| env.workspace.root.join(path));
            scope.never = protected.filter(|path| path.exists()).collect();
        }
    }
    scope
}

/// Whether the command does no more than write the files that it names, and none of them is git's.
fn plainly_spares_git(command: &ShellCommand, workspace: &Workspace) -> bool {
    let runs_more = command.stage().is_some() || command.script.parts.iter().any(|part| part.program() == "git");
    let is_gits = |path: &PathBuf| path.iter().any(|name| name == ".git") || workspace.root.starts_with(path);
    !runs_more && command.written_files().is_some_and(|files| !files.iter().any(is_gits))
}

/// The existing files that an argument names, as in `sqlite3 dev.db` or `dd of=dev.db`.
/// What an unknown program does with them cannot be told, so each counts as one that it may write.
fn mentioned_files(command: &ShellCommand) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for part in &command.script.parts {
        for word in part.words.iter().skip(1).filter(|word| word.is_literal) {
            let value = word.text.split_once('=').map(|(_, value)| value);
            for name in std::iter::once(word.text.as_str()).chain(value) {
                let paths = part.folders.iter().map(|folder| folder.join(name));
                files.extend(paths.filter(|path| path.is_file()).map(|path| follow_links(&path)));
            }
        }
    }
    files
}
