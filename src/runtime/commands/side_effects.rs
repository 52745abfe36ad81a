//! Tells the user when a command turns out to have done more than they approved.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::SystemTime;

use super::ShellCommand;
use crate::config::Access;
use crate::edit::FileEdit;
use crate::runtime::{Authorizer, ChangeTracker, TurnEnv};
use crate::text;

/// Git's hooks and config files, each with the time of its last change.
type GitSettings = Vec<(PathBuf, Option<SystemTime>)>;

/// What was true before one command ran, to compare its effects with.
pub struct SideEffects<'a> {
    env: &'a TurnEnv,
    authorizer: &'a Authorizer,
    command: &'a ShellCommand,
    created_before: HashSet<PathBuf>,
    git_settings_before: Option<GitSettings>,
    /// Whether its changes come to review, where the user sees each concern before it counts.
    is_reviewed: bool,
}

impl<'a> SideEffects<'a> {
    /// In `review` mode, this also holds the command's changes for review.
    pub async fn watch(
        env: &'a TurnEnv,
        authorizer: &'a Authorizer,
        changes: &ChangeTracker,
        command: &'a ShellCommand,
    ) -> Self {
        let created_before = changes.read(|log| log.created()).await;
        let is_reviewed = authorizer.reviews_commands() && needs_review(command);
        changes.hold_for_review(if is_reviewed { Some(command.text.clone()) } else { None }).await;
        Self { env, authorizer, command, created_before, git_settings_before: git_settings(env), is_reviewed }
    }

    /// Warns of changes that would have needed confirming, had they been known beforehand.
    pub fn warn_of_unapproved(&self, edits: &[FileEdit]) {
        let concerns = self.unapproved(edits);
        if !concerns.is_empty() {
            let undo = if self.authorizer.is_attended() { "/undo" } else { "`coder-tui undo`" };
            self.warn(&format!(
                "did more than was approved: {}. {undo} takes the turn back.",
                text::list(&concerns, 4)
            ));
        }
        if !self.command.was_approved_to_configure_git() && git_settings(self.env) != self.git_settings_before {
            self.warn("changed git's hooks or config, which undo does not cover.");
        }
    }

    /// Warns of ignored files that held someone's data, and were changed without a copy.
    pub fn warn_of_lost_data(&self, paths: &[PathBuf]) {
        let names: Vec<String> = paths.iter().map(|path| self.env.workspace.show(path)).collect();
        if !names.is_empty() {
            self.warn(&format!("changed ignored files, which undo does not cover: {}.", text::list(&names, 5)));
        }
    }

    fn unapproved(&self, edits: &[FileEdit]) -> Vec<String> {
        if edits.is_empty() || self.is_reviewed {
            return Vec::new();
        }
        let action = tokio::task::block_in_place(|| self.authorizer.analyzer(&self.created_before).edit(edits));
        let unforeseen = action
            .files
            .iter()
            .filter(|file| !self.command.was_approved_to_change(&file.path, self.authorizer.permissions().mode()));
        let mut concerns: Vec<String> = unforeseen.filter_map(|file| file.concern.clone()).collect();
        if let Some(reason) = self.authorizer.denial_in_any_mode(&action) {
            concerns.push(format!("it changed a file although {reason}"));
        }
        concerns.dedup();
        concerns
    }

    fn warn(&self, what_it_did: &str) {
        self.env.events.warn_of_risk(format!("`{}` {what_it_did}", text::fit(&self.command.text, 80)));
    }
}

/// The program's own checks and what git takes from a commit are not the model's changes. Deletions that the user has
/// just confirmed need no second look.
fn needs_review(command: &ShellCommand) -> bool {
    let action = &command.action;
    let only_deletes = action.unclear.is_none()
        && action.files.iter().all(|file| file.access != Access::Edit)
        && command.script.parts.iter().all(|part| part.is_standard_program() && part.program() == "rm");
    let only_checks_out = action.only_checks_out() && !command.script.redirects.iter().any(|redirect| redirect.writes);
    !(command.is_check || only_checks_out || (command.was_confirmed && only_deletes))
}

fn git_settings(env: &TurnEnv) -> Option<GitSettings> {
    env.workspace.git.as_ref().map(|git| git.settings_stamp())
}
