//! An edit's way from the model to the disk: plan, permission or review, commit, and an exact account of what landed.

use std::path::Path;
use std::time::Instant;

use futures::future::OptionFuture;

use super::authorise::Denial;
use super::calls::Outcome;
use super::session::Session;
use crate::config::Ceiling;
use crate::edit::{Content, FileEdit, HeldPatch, LineEdit, Patch, Planner, Proposal};
use crate::policy::{self, Decision, Ruling};
use crate::protocol::{Answer, CallKind, Event, FileDiff, Level, Prompt, Sign, Ticks};
use crate::store::Fact;
use crate::text;
use crate::validate;

const LONGEST_ACCOUNT: usize = 6000;

/// What is to be written, and what the model must know of how it differs from its proposal.
struct Accepted {
    proposal: Proposal,
    account: String,
}

enum Setback {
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
        (!self.role.is_sub_agent).then(|| self.desk.note(Fact::Proposed(patch.clone())));
        self.turn.proposals.push(patch);
        Outcome::done("Recorded as a proposal. This agent cannot apply it, so the files are unchanged.", "")
    }

    async fn land(&mut self, tool: &str, proposal: Proposal, names: &str) -> Result<Outcome, Setback> {
        let created = self.with_ledger(|ledger| ledger.created()).await;
        let action = tokio::task::block_in_place(|| self.examiner(&created).edit(&proposal.files));
        let Decision { ruling, reason, .. } = self.decide(&action).await;
        let weakens = || !validate::weakenings(&proposal.files).is_empty();
        let accepted = match ruling {
            Ruling::Deny => Err(Setback::Denied(self.refuse(&format!("editing {names}"), reason))),
            Ruling::Allow => Ok(Accepted { proposal, account: String::new() }),
            Ruling::Ask if self.turn.applies_edits_unasked && !weakens() => {
                Ok(Accepted { proposal, account: String::new() })
            }
            _ if self.desk.is_attended() => self.review(proposal, (ruling == Ruling::Confirm).then_some(reason)).await,
            _ => {
                let rules = self.in_situation(true, |situation| policy::rules_for(&action, situation));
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
        self.with_ledger(|ledger| ledger.apply(&proposal))
            .await
            .map_err(|error| Setback::Failed(format!("{error:#}")))?;

        self.talk.seen.record_edits(&proposal);
        proposal.files.iter().for_each(|file| {
            file.after.bytes().into_iter().for_each(|bytes| self.note_known(file.final_path(), bytes))
        });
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

    fn rebase(&self, proposal: &Proposal) -> Result<Proposal, Setback> {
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

    async fn review(&mut self, mut proposal: Proposal, reason: Option<String>) -> Result<Accepted, Setback> {
        let desk = self.desk.clone();
        let all_ticked =
            |diffs: &[FileDiff]| -> Ticks { diffs.iter().map(|diff| vec![true; diff.hunks.len()]).collect() };
        let mut diffs = self.diffs(&proposal.files);
        let (mut ticks, mut edited, mut editing) = (all_ticked(&diffs), Vec::new(), None);
        let mut prompt = desk.open(Prompt::Review { files: diffs.clone(), reason: reason.clone() });
        let (id, this) = (prompt.id, &*self);
        let mut preview = Some(Box::pin(this.preview(id, proposal.clone())));
        let (rest_of_turn, comment) = loop {
            let (files_before, ticks_before) = (proposal.files.clone(), ticks.clone());
            tokio::select! {
                () = this.cancel.cancelled() => return Err(Setback::Denied(Denial::Interrupted)),
                Some(()) = OptionFuture::from(preview.as_mut()) => preview = None,
                () = this.files_changed.notified() => proposal = this.rebase(&proposal)?,
                answer = prompt.next() => match answer {
                    Some(Answer::Ticked(new)) => ticks = new,
                    Some(Answer::Edit { file, ticks: new }) => editing = this.open_in_editor(id, &proposal, file, &new).map(|copy| (file, copy)),
                    Some(Answer::Edited) => edited.extend(editing.take().and_then(|(file, copy)| take_edit(&mut proposal.files[file], &copy))),
                    Some(Answer::Apply { ticks: new, rest_of_turn, comment }) => {
                        ticks = new;
                        break (rest_of_turn, comment);
                    }
                    Some(Answer::Reject { comment }) => return Err(Setback::Denied(Denial::Declined(comment))),
                    _ => return Err(Setback::Denied(Denial::Declined(None))),
                },
            }
            if proposal.files != files_before {
                let earlier = std::mem::replace(&mut diffs, this.diffs(&proposal.files));
                ticks = diffs
                    .iter()
                    .zip(earlier.iter().zip(&ticks))
                    .map(|(diff, (earlier, ticks))| diff.carry_ticks(earlier, ticks))
                    .collect();
                desk.show(Event::Prompt(id, Prompt::Review { files: diffs.clone(), reason: reason.clone() }));
            }
            if proposal.files != files_before || ticks != ticks_before {
                preview = Some(Box::pin(this.preview(id, proposal.with_ticks(&ticks))));
            }
        };
        drop((preview, prompt));

        let chosen = proposal.with_ticks(&ticks);
        if chosen.files.is_empty() {
            return Err(Setback::Denied(Denial::Declined(comment)));
        }
        self.turn.applies_edits_unasked |= rest_of_turn;
        self.turn
            .approved_weakenings
            .extend(validate::weakenings(&chosen.files).into_iter().map(|found| (found.path, found.test)));
        let edited: Vec<String> = edited.iter().map(|path| desk.workspace.show(path)).collect();
        Ok(Accepted { proposal: chosen, account: account(&diffs, &ticks, &edited, comment) })
    }

    /// A private copy of the file with its ticked hunks, under its own name so that the editor knows the language.
    fn open_in_editor(&self, id: u64, proposal: &Proposal, file: usize, ticks: &Ticks) -> Option<tempfile::TempDir> {
        let file = proposal.files.get(file)?.with_ticks(ticks.get(file)?);
        let copy = || {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join(file.path.file_name().unwrap_or_default());
            std::fs::write(&path, file.after.bytes().ok_or(std::io::Error::other("it would not be a file"))?)?;
            self.desk.show(Event::OpenEditor(id, path));
            Ok(folder)
        };
        copy()
            .inspect_err(|error: &std::io::Error| self.desk.notify(Level::Warning, format!("Cannot edit it: {error}.")))
            .ok()
    }
}

/// Returns the file's path if the user changed the copy.
fn take_edit(file: &mut FileEdit, copy: &tempfile::TempDir) -> Option<std::path::PathBuf> {
    let saved = Content::read(&copy.path().join(file.path.file_name()?)).ok()?;
    let after = file.after.with_bytes(saved.bytes()?.clone());
    (std::mem::replace(&mut file.after, after) != file.after).then(|| file.path.clone())
}

fn account(diffs: &[FileDiff], ticks: &Ticks, edited: &[String], comment: Option<String>) -> String {
    let hunks = |wanted: &dyn Fn(&FileDiff, bool) -> bool| -> String {
        let all = diffs
            .iter()
            .zip(ticks)
            .flat_map(|(diff, ticks)| diff.hunks.iter().zip(ticks).map(move |(hunk, ticked)| (diff, hunk, *ticked)));
        let line = |hunk: &crate::protocol::Hunk| {
            hunk.lines.iter().find(|line| line.sign != Sign::Context).map_or(1, |line| line.number.max(1))
        };
        let texts = all
            .filter(|(diff, _, ticked)| wanted(diff, *ticked))
            .map(|(diff, hunk, _)| format!("@@ {} near line {}\n{}", diff.path, line(hunk), hunk.to_text()));
        text::clip(&texts.collect::<String>(), LONGEST_ACCOUNT).into_owned()
    };
    let parts = [
        (
            "The user rejected these hunks, so they are NOT applied; the others are. Do not resend them unasked:\n",
            hunks(&|_, ticked| !ticked),
        ),
        (
            "The user rewrote your edit. This is what landed:\n",
            hunks(&|diff, ticked| ticked && edited.contains(&diff.path)),
        ),
        ("The user says: ", comment.unwrap_or_default()),
    ];
    parts.iter().filter(|(_, body)| !body.is_empty()).map(|(heading, body)| format!("{heading}{body}")).collect()
}
