//! An edit's way from the model to the disk: plan, permission, commit.

use std::path::Path;
use std::time::Instant;

use super::authorise::Denial;
use super::calls::Outcome;
use super::session::Session;
use crate::config::Ceiling;
use crate::edit::{FileEdit, HeldPatch, LineEdit, Patch, Planner, Proposal};
use crate::policy::{self, Decision, Ruling};
use crate::protocol::{CallKind, Event, FileDiff};
use crate::store::Fact;
use crate::text;
use crate::validate;

/// What is to be written, and what the model must know of how it differs from its proposal.
pub struct Accepted {
    pub proposal: Proposal,
    pub account: String,
}

pub enum Setback {
    Denied(Denial),
    Failed(String),
}

impl Session {
    pub async fn apply_patch(&mut self, tool: &str, source: &str, folder: &Path) -> Outcome {
        self.sync_files().await;
        let (from, held) = (self.desk.workspace.show(folder), self.talk.held_patch.take());
        let planned = Patch::parse(source).map(|patch| patch.starting_from(&from)).and_then(|patch| {
            let mended = held.and_then(|held| held.mended_by(&patch));
            let (was_mended, patch) = (mended.is_some(), mended.unwrap_or(patch));
            let mut proposal = self.plan(|planner| planner.plan_patch(&patch)).map_err(|rejection| {
                self.talk.held_patch = HeldPatch::new(&patch, &rejection);
                let offer = self.talk.held_patch.as_ref().map(
                    |_| "\nThe rest of the patch is held: resend just the failed hunks, and it applies with them.",
                );
                rejection.faults.join("\n") + offer.unwrap_or_default()
            })?;
            proposal
                .notes
                .extend(was_mended.then(|| "The held rest of your earlier patch was applied too.".to_owned()));
            Ok(proposal)
        });
        self.propose(tool, planned).await
    }

    pub async fn edit_lines(&mut self, tool: &str, edits: &[LineEdit]) -> Outcome {
        self.sync_files().await;
        let planned = self.plan(|planner| planner.plan_lines(edits));
        self.propose(tool, planned).await
    }

    fn plan<R>(&mut self, work: impl FnOnce(&mut Planner) -> R) -> R {
        let may_show = self.may_show();
        let mut planner = Planner {
            workspace: &self.desk.workspace,
            redactor: &self.desk.redactor,
            seen: &mut self.talk.seen,
            may_show: &may_show,
        };
        tokio::task::block_in_place(|| work(&mut planner))
    }

    pub async fn propose(&mut self, tool: &str, planned: Result<Proposal, String>) -> Outcome {
        let names: Vec<String> = planned
            .iter()
            .flat_map(|proposal| &proposal.files)
            .map(|file| self.desk.workspace.show(&file.path))
            .collect();
        let landed = match planned {
            Ok(proposal) if proposal.files.is_empty() => {
                return Outcome::done("That changes nothing: the files already read like this.", "");
            }
            Ok(proposal) if self.role.bounds.ceiling == Ceiling::Propose => return self.set_aside(&proposal),
            Ok(proposal) => self.land(tool, proposal, &text::list(&names, 10)).await,
            Err(why) => Err(Setback::Failed(why)),
        };
        let outcome = match landed {
            Ok(outcome) => return outcome,
            Err(Setback::Denied(denial)) => denial.into(),
            Err(Setback::Failed(why)) => {
                self.desk.note(Fact::EditFailed);
                Outcome::error(format!("{why}\nNo file was changed."))
            }
        };
        self.shown(CallKind::Tool, format!("edit {}", text::list(&names, 5)).trim().to_owned(), async { outcome }).await
    }

    /// For a profile that returns its patch unapplied.
    fn set_aside(&mut self, proposal: &Proposal) -> Outcome {
        let may_show = self.may_show();
        if let Some(file) = proposal.files.iter().find(|file| !may_show(&file.path)) {
            return Outcome::error(format!("{} may not be shown", self.desk.workspace.show(&file.path)));
        }
        let patch = format!(
            "*** Begin Patch\n{}*** End Patch",
            self.diffs(&proposal.files).iter().map(FileDiff::to_patch).collect::<String>()
        );
        if !self.role.is_sub_agent {
            self.desk.note(Fact::Proposed(patch.clone()));
        }
        self.turn.proposals.push(patch);
        Outcome::done("Recorded as a proposal. This agent cannot apply it, so the files are unchanged.", "")
    }

    async fn land(&mut self, tool: &str, proposal: Proposal, names: &str) -> Result<Outcome, Setback> {
        let created = self.with_ledger(|change_log| change_log.created()).await;
        let action = tokio::task::block_in_place(|| self.analyzer(&created).edit(&proposal.files));
        let Decision { ruling, reason, .. } = self.decide(&action).await;
        let reason = reason.to_string();
        let weakens = || !validate::weakenings(&proposal.files).is_empty();
        let accepted = match ruling {
            Ruling::Deny => Err(Setback::Denied(self.refuse(&format!("editing {names}"), reason))),
            Ruling::Allow => Ok(Accepted { proposal, account: String::new() }),
            Ruling::Ask if self.turn.applies_edits_unasked && !weakens() => {
                Ok(Accepted { proposal, account: String::new() })
            }
            _ if self.desk.is_attended() => self.review(proposal, (ruling == Ruling::Confirm).then_some(reason)).await,
            _ => {
                let rules = self.in_situation(true, |context| policy::rules_for(&action, context));
                Err(Setback::Denied(self.refuse_unattended(&format!("editing {names}"), &reason, &rules)))
            }
        };
        self.cooldown.record(
            tool,
            matches!(accepted, Err(Setback::Denied(Denial::Refused(_) | Denial::Declined(_)))),
            Instant::now(),
        );
        let Accepted { proposal, account } = accepted?;
        self.sync_files().await;
        let proposal = self.rebase(&proposal)?;
        self.with_ledger(|change_log| change_log.apply(&proposal))
            .await
            .map_err(|error| Setback::Failed(format!("{error:#}")))?;

        self.talk.seen.record_edits(&proposal);
        for file in &proposal.files {
            if let Some(bytes) = file.after.bytes() {
                self.note_known(file.final_path(), bytes);
            }
        }
        let diffs = self.diffs(&proposal.files);
        self.turn.stall.edited(diffs.iter().map(|diff| diff.path.clone()));
        let warnings = diffs
            .iter()
            .flat_map(|diff| diff.warnings.iter().map(|warning| format!("Warning: {}: {warning}.", diff.path)));
        let headline =
            format!("Applied: {}.", text::list(&diffs.iter().map(FileDiff::headline).collect::<Vec<_>>(), 50));
        let lines: Vec<String> = [headline, account]
            .into_iter()
            .chain(proposal.notes.clone())
            .chain(warnings)
            .filter(|line| !line.is_empty())
            .collect();
        self.desk.note(Fact::EditApplied);
        self.desk.show(Event::Applied(diffs));
        Ok(Outcome {
            entered: proposal.files.iter().map(|file| file.final_path().to_owned()).collect(),
            ..Outcome::done(lines.join("\n"), "")
        })
    }

    pub fn rebase(&self, proposal: &Proposal) -> Result<Proposal, Setback> {
        let clash = |path: std::path::PathBuf| {
            Setback::Failed(format!(
                "{}: the user has just changed the same lines. Read it again, and keep their change.",
                self.desk.workspace.show(&path)
            ))
        };
        tokio::task::block_in_place(|| proposal.rebased().map_err(clash))
    }

    pub fn diffs(&self, files: &[FileEdit]) -> Vec<FileDiff> {
        tokio::task::block_in_place(|| {
            let weakenings = validate::weakenings(files);
            let show = |file: &FileEdit| {
                let mut diff = file.show(&self.desk.workspace, &self.desk.redactor);
                diff.warnings
                    .extend(weakenings.iter().filter(|found| found.path == file.path).map(|found| found.what.clone()));
                diff
            };
            files.iter().map(show).collect()
        })
    }
}
