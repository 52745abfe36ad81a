//! The review of what commands have changed, in `review` mode.
//!
//! The changes stay on disk while the user decides, so that running servers and open editors see no churn. What the
//! user rejects is then put back by an ordinary edit, on top of whatever they have saved meanwhile.

use std::sync::atomic::{AtomicBool, Ordering};

use super::review::Reviewer;
use crate::edit::{FileEdit, Proposal, Unreviewed, hunks_that_fit};
use crate::policy::Ruling;
use crate::protocol::{CallKind, Level, Mode};
use crate::runtime::{Authorizer, ChangeTracker, Checks, Consent, Jobs, Services, TurnEnv};
use crate::{text, validate};

const MAX_NAMED_FILES: usize = 10;

/// Brings the changes that await review before the user, and puts back those that they reject.
pub struct CommandReview {
    env: TurnEnv,
    authorizer: Authorizer,
    changes: ChangeTracker,
    jobs: Jobs,
    consent: Consent,
    reviewer: Reviewer,
    has_postponed: AtomicBool,
}

impl CommandReview {
    pub fn new(
        services: &Services,
        env: &TurnEnv,
        authorizer: &Authorizer,
        checks: &Checks,
        consent: &Consent,
    ) -> Self {
        Self {
            env: env.clone(),
            authorizer: authorizer.clone(),
            changes: services.changes.clone(),
            jobs: services.jobs.clone(),
            consent: consent.clone(),
            reviewer: Reviewer::new(services, env, checks, consent),
            has_postponed: AtomicBool::new(false),
        }
    }

    /// Reviews what has changed so far, and holds for review what background commands change from now on.
    /// Returns what the model must be told, which is nothing if all was kept without a comment.
    pub async fn catch_up(&self) -> Option<String> {
        let jobs = self.jobs.in_background();
        let commands: Vec<String> = jobs.iter().map(|(_, job)| job.command.clone()).collect();
        let is_watching = self.authorizer.reviews_commands() && !commands.is_empty();
        self.changes.hold_for_review(if is_watching { Some(commands.join(" & ")) } else { None }).await;
        self.review().await
    }

    /// Like [`Self::catch_up`], for when the model has finished. Later changes are more likely the user's than a
    /// background command's, so they are not held.
    pub async fn finish(&self) -> Option<String> {
        self.changes.hold_for_review(None).await;
        self.review().await
    }

    async fn review(&self) -> Option<String> {
        if !self.authorizer.is_attended() {
            return None;
        }
        let unreviewed = self.changes.unreviewed().await?;
        let mut account = Vec::new();
        if !unreviewed.edits.is_empty()
            && let Some(need) = self.need_for_review(&unreviewed).await
        {
            let mut call = self.env.events.new_call("shell", CallKind::Command, "");
            call.describe(CallKind::Command, unreviewed.commands.join("; "), self.names(&unreviewed.edits));
            let Some(reviewed) = self.reviewer.review_written(unreviewed.edits.clone(), need.reason, &call).await
            else {
                self.postpone(&unreviewed);
                return None;
            };
            if !reviewed.account.is_empty() {
                let commands = text::fit(&unreviewed.commands.join("; "), 200);
                account.push(format!("The user reviewed what changed while `{commands}` ran.\n{}", reviewed.account));
            }
            account.extend(self.put_back(&unreviewed, reviewed.reversals).await);
        }
        if !unreviewed.without_copy.is_empty() {
            let names: Vec<String> = unreviewed.without_copy.iter().map(|path| self.env.workspace.show(path)).collect();
            self.env.events.warn_of_risk(format!(
                "These changes stay without review, as there is no copy of the files: {}.",
                text::list(&names, MAX_NAMED_FILES)
            ));
        }
        self.changes.mark_reviewed(&unreviewed).await;
        if account.is_empty() { None } else { Some(account.join("\n")) }
    }

    /// The changes need a review if an edit that made them would.
    async fn need_for_review(&self, unreviewed: &Unreviewed) -> Option<Need> {
        if self.authorizer.permissions().mode() >= Mode::Auto {
            return None;
        }
        let analyzer = self.authorizer.analyzer(&unreviewed.created_before);
        let action = tokio::task::block_in_place(|| analyzer.edit(&unreviewed.edits));
        let decision = self.authorizer.decide_in(Mode::Review, &action);
        let weakens_a_test = || !validate::weakenings(&self.env.workspace, &unreviewed.edits).is_empty();
        match decision.ruling {
            Ruling::Allow => None,
            Ruling::Ask if self.consent.applies_edits_unasked() && !weakens_a_test() => None,
            Ruling::Ask | Ruling::Classify => Some(Need { reason: None }),
            Ruling::Confirm | Ruling::Deny => Some(Need { reason: Some(decision.reason.to_string()) }),
        }
    }

    /// An interrupt decides nothing. The changes may hold a save of the user's, so they are not put back unasked.
    fn postpone(&self, unreviewed: &Unreviewed) {
        if !self.has_postponed.swap(true, Ordering::Relaxed) {
            let names = text::list(&self.names(&unreviewed.edits), MAX_NAMED_FILES);
            self.env.events.notify(
                Level::Warning,
                format!(
                    "Changed and not reviewed yet: {names}. The review opens again with your next message, or /undo takes the turn back."
                ),
            );
        }
    }

    /// Writes the reversals as far as they fit the files as they are now. Returns what could not be done, which the
    /// user is told too.
    async fn put_back(&self, unreviewed: &Unreviewed, reversals: Vec<FileEdit>) -> Option<String> {
        if reversals.is_empty() {
            return None;
        }
        self.changes.sync().await;
        let mut proposal = Proposal::default();
        let mut clashing = Vec::new();
        for reversal in reversals {
            let fitting = hunks_that_fit(&reversal, reversal.runs_by_hunk().map_or(1, |hunks| hunks.len()));
            let part = reversal.accepted_part(&fitting);
            if part.changes_something() {
                proposal.files.push(part);
            }
            if fitting.contains(&false) {
                clashing.push(reversal);
            }
        }
        let problem = match self.write(unreviewed, &proposal).await {
            Err(error) => format!("The rejected changes are still on disk, as they could not be put back: {error:#}."),
            Ok(()) if clashing.is_empty() => return None,
            Ok(()) => format!(
                "Some rejected lines have changed again since, and stay as they are now, in {}.",
                text::list(&self.names(&clashing), MAX_NAMED_FILES)
            ),
        };
        self.env.events.warn_of_risk(problem.clone());
        Some(problem)
    }

    async fn write(&self, unreviewed: &Unreviewed, proposal: &Proposal) -> anyhow::Result<()> {
        let mut proposal =
            proposal.rebased().map_err(|path| anyhow::anyhow!("{} keeps changing", self.env.workspace.show(&path)))?;
        unreviewed.add_emptied_folders(&mut proposal);
        self.changes.put_back(&proposal).await
    }

    fn names(&self, edits: &[FileEdit]) -> Vec<String> {
        edits.iter().map(|edit| self.env.workspace.show(&edit.path)).collect()
    }
}

/// That the user has to see some changes.
struct Need {
    /// Why they are on the must-confirm list, or denied, if they are.
    reason: Option<String>,
}
