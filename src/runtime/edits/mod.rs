//! An edit's way from the model to the disk. It is planned into a proposal, then approved, then committed.

mod account;
mod command_review;
mod diffs;
mod external_editor;
mod known_files;
mod preview;
mod review;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::command_review::CommandReview;
pub use self::diffs::show_diffs;
pub use self::known_files::{FileView, KnownFiles};
use self::review::Reviewer;
use super::{Authorizer, CallHandle, ChangeTracker, Checks, Consent, Denial, RunCache, Services, TurnEnv};
use crate::edit::{LineEdit, Patch, Proposal};
use crate::policy::{Action, Ruling};
use crate::protocol::{Event, FileDiff};
use crate::store::Fact;
use crate::validate::repair::StallDetector;
use crate::{text, validate};

/// Plans, approves and commits one agent's edits.
pub struct Editor {
    env: TurnEnv,
    authorizer: Authorizer,
    changes: ChangeTracker,
    runs: RunCache,
    reviewer: Reviewer,
    consent: Consent,
    stall: Arc<Mutex<StallDetector>>,
    known_files: KnownFiles,
    /// The patches of a profile that may only propose them.
    proposed_patches: Mutex<Vec<String>>,
}

/// Why an edit changed nothing.
#[derive(Debug)]
pub enum EditError {
    Denied(Denial),
    /// It does not fit the files, or could not be written.
    Failed(String),
}

impl From<Denial> for EditError {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

/// An edit that may be written. Only the [`Editor`] makes one.
pub struct ApprovedEdit {
    proposal: Proposal,
    /// Tells the model how this differs from what it proposed.
    account: String,
    has_comments: bool,
}

impl ApprovedEdit {
    fn unreviewed(proposal: Proposal) -> Self {
        Self { proposal, account: String::new(), has_comments: false }
    }

    /// Whether the user has commented on it in the review.
    pub fn has_comments(&self) -> bool {
        self.has_comments
    }
}

/// An edit that was written.
pub struct AppliedEdit {
    pub paths: Vec<PathBuf>,
    pub for_model: String,
}

impl Editor {
    pub fn new(
        services: &Services,
        env: &TurnEnv,
        authorizer: &Authorizer,
        checks: &Checks,
        consent: &Consent,
        stall: &Arc<Mutex<StallDetector>>,
        known_files: KnownFiles,
    ) -> Self {
        Self {
            env: env.clone(),
            authorizer: authorizer.clone(),
            changes: services.changes.clone(),
            runs: services.runs.clone(),
            reviewer: Reviewer::new(services, env, checks, consent),
            consent: consent.clone(),
            stall: stall.clone(),
            known_files,
            proposed_patches: Mutex::default(),
        }
    }

    /// Plans a V4A patch whose paths start from `folder`.
    pub async fn plan_patch(&self, source: &str, folder: &Path) -> Result<Proposal, EditError> {
        self.changes.sync().await;
        let patch = Patch::parse(source).map(|patch| patch.relative_to_folder(&self.env.workspace.show(folder)));
        let planned = self.known_files.plan_patch(&self.env, &self.authorizer.read_filter(), patch);
        planned.map_err(|why| failed(&self.env, why))
    }

    pub async fn plan_lines(&self, edits: &[LineEdit]) -> Result<Proposal, EditError> {
        self.changes.sync().await;
        let planned = self.known_files.plan_lines(&self.env, &self.authorizer.read_filter(), edits);
        planned.map_err(|why| failed(&self.env, why))
    }

    /// Gets a yes from the rules or from the user's review, which may leave out or rewrite some hunks.
    pub async fn approve(&self, proposal: Proposal, call: &CallHandle) -> Result<ApprovedEdit, EditError> {
        let action = self.action_of(&proposal).await;
        let decision = self.authorizer.decide(&action).await;
        let subject = format!("editing {}", text::list(&self.file_names(&proposal), 10));
        match decision.ruling {
            Ruling::Deny => Err(self.authorizer.refuse(&subject, decision.reason.to_string()).into()),
            Ruling::Allow => Ok(ApprovedEdit::unreviewed(proposal)),
            Ruling::Ask
                if self.consent.applies_edits_unasked()
                    && validate::weakenings(&self.env.workspace, &proposal.files).is_empty() =>
            {
                Ok(ApprovedEdit::unreviewed(proposal))
            }
            _ if !self.authorizer.is_attended() => {
                Err(self.authorizer.refuse_unattended(&subject, &action, &decision).await.into())
            }
            // A task's edits are reviewed when it is merged.
            _ if self.env.settings.copy.is_some()
                && proposal.results().iter().all(|(path, _)| self.env.workspace.contains(path)) =>
            {
                Ok(ApprovedEdit::unreviewed(proposal))
            }
            Ruling::Confirm => self.reviewer.review(proposal, Some(decision.reason.to_string()), call).await,
            Ruling::Ask | Ruling::Classify => self.reviewer.review(proposal, None, call).await,
        }
    }

    /// A task's changes are reviewed in every mode. With nobody there, the task had to keep to the same rules already.
    pub async fn approve_merge(&self, proposal: Proposal, call: &CallHandle) -> Result<ApprovedEdit, EditError> {
        let decision = self.authorizer.decide(&self.action_of(&proposal).await).await;
        let reason = decision.reason.to_string();
        match decision.ruling {
            Ruling::Deny => Err(self.authorizer.refuse("the merge", reason).into()),
            _ if !self.authorizer.is_attended() => Ok(ApprovedEdit::unreviewed(proposal)),
            Ruling::Confirm => self.reviewer.review(proposal, Some(reason), call).await,
            _ => self.reviewer.review(proposal, None, call).await,
        }
    }

    async fn action_of(&self, proposal: &Proposal) -> Action {
        let created = self.changes.read(|log| log.created()).await;
        tokio::task::block_in_place(|| self.authorizer.analyzer(&created).edit(&proposal.files))
    }

    /// Writes the edit on top of whatever the user has saved meanwhile.
    pub async fn commit(&self, edit: ApprovedEdit, call: &CallHandle) -> Result<AppliedEdit, EditError> {
        let before = self.changes.sync().await;
        let proposal = rebase(&self.env, &edit.proposal).map_err(|why| failed(&self.env, why))?;
        let after = self.changes.apply(&proposal).await.map_err(|error| failed(&self.env, format!("{error:#}")))?;
        self.runs.note_edits(before, after, &proposal.files);

        self.known_files.record_edits(&self.env, &proposal);
        let diffs = show_diffs(&self.env, &proposal.files);
        self.stall.lock().edited(diffs.iter().map(|diff| diff.path.clone()));
        let for_model = describe_applied(&diffs, &edit.account, &proposal.notes);
        self.env.events.add_fact(Fact::EditApplied);
        self.env.events.show(Event::Applied { call: call.info(), files: diffs });
        Ok(AppliedEdit { paths: proposal.files.iter().map(|file| file.final_path().to_owned()).collect(), for_model })
    }

    /// Keeps the edit as a patch without applying it, for a profile that may only propose.
    pub fn keep_as_proposal(&self, proposal: &Proposal) -> Result<(), String> {
        let filter = self.authorizer.read_filter();
        if let Some(file) = proposal.files.iter().find(|file| !filter.allows(&file.path)) {
            return Err(format!("{} may not be shown", self.env.workspace.show(&file.path)));
        }
        let body: String = show_diffs(&self.env, &proposal.files).iter().map(FileDiff::to_patch).collect();
        let patch = format!("*** Begin Patch\n{body}*** End Patch");
        self.env.events.add_fact(Fact::Proposed(patch.clone()));
        self.proposed_patches.lock().push(patch);
        Ok(())
    }

    pub fn proposed_patches(&self) -> Vec<String> {
        self.proposed_patches.lock().clone()
    }

    /// Returns the proposal's files as the user knows them.
    pub fn file_names(&self, proposal: &Proposal) -> Vec<String> {
        proposal.files.iter().map(|file| self.env.workspace.show(&file.path)).collect()
    }
}

/// Counts a failed edit in the report.
fn failed(env: &TurnEnv, why: String) -> EditError {
    env.events.add_fact(Fact::EditFailed);
    EditError::Failed(why)
}

/// Moves the proposal onto the files as they are now. The error is for the model.
fn rebase(env: &TurnEnv, proposal: &Proposal) -> Result<Proposal, String> {
    tokio::task::block_in_place(|| proposal.rebased()).map_err(|path| {
        let name = env.workspace.show(&path);
        format!("{name}: the user has just changed the same lines. Read it again, and keep their change.")
    })
}

fn describe_applied(diffs: &[FileDiff], account: &str, notes: &[String]) -> String {
    let headlines: Vec<String> = diffs.iter().map(FileDiff::headline).collect();
    let mut lines = vec![format!("Applied: {}.", text::list(&headlines, 50))];
    if !account.is_empty() {
        lines.push(account.to_owned());
    }
    lines.extend_from_slice(notes);
    for diff in diffs {
        lines.extend(diff.warnings.iter().map(|warning| format!("Warning: {}: {warning}.", diff.path)));
    }
    lines.join("\n")
}
