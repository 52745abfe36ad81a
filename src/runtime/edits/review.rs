//! The user's review of an edit, hunk by hunk.

use std::time::Duration;

use futures::future::OptionFuture;

use super::external_editor::EditorCopy;
use super::preview::{Previewer, Ticked};
use super::{ApprovedEdit, EditError, account, failed, rebase, show_diffs};
use crate::edit::Proposal;
use crate::protocol::{Answer, Event, FileDiff, Level, Prompt, PromptId, Ticks};
use crate::runtime::{CallHandle, Checks, Consent, Denial, Prompter, Services, TurnEnv};
use crate::validate;

/// An editor empties or renames a file before it writes it, so a clash counts only if it outlasts these retries.
const MAX_REBASE_RETRIES: usize = 19;
const REBASE_RETRY_PAUSE: Duration = Duration::from_millis(40);

/// Puts edits before the user.
pub struct Reviewer {
    env: TurnEnv,
    prompter: Prompter,
    checks: Checks,
    consent: Consent,
}

/// An edit under review, as the user has it now.
struct Draft {
    proposal: Proposal,
    diffs: Vec<FileDiff>,
    ticks: Ticks,
    /// The files that the user has rewritten in their editor.
    rewritten: Vec<String>,
    open_in_editor: Option<EditorCopy>,
}

impl Reviewer {
    pub fn new(services: &Services, env: &TurnEnv, checks: &Checks, consent: &Consent) -> Self {
        Self { env: env.clone(), prompter: services.prompter.clone(), checks: checks.clone(), consent: consent.clone() }
    }

    /// Waits for the user's decision. Meanwhile it tests the ticked hunks, and follows the user's saves. `reason` says
    /// why the edit is on the must-confirm list, if it is.
    pub async fn review(
        &self,
        proposal: Proposal,
        reason: Option<String>,
        call: &CallHandle,
    ) -> Result<ApprovedEdit, EditError> {
        let mut draft = Draft::new(&self.env, proposal);
        let as_prompt =
            |draft: &Draft| Prompt::Review { call: call.info(), files: draft.diffs.clone(), reason: reason.clone() };
        let mut prompt = self.prompter.open(as_prompt(&draft));
        let id = prompt.id();
        let previewer = Previewer::new(&self.env, &self.checks, id);
        let start_preview = |draft: &Draft| {
            let task = self.consent.user_messages();
            Box::pin(previewer.run(Ticked {
                proposal: draft.ticked(),
                diffs: draft.diffs.clone(),
                ticks: draft.ticks.clone(),
                task,
            }))
        };
        let mut preview = Some(start_preview(&draft));
        loop {
            let files_before = draft.proposal.files.clone();
            let ticks_before = draft.ticks.clone();
            tokio::select! {
                () = self.env.cancel.cancelled() => return Err(Denial::Interrupted.into()),
                Some(()) = OptionFuture::from(preview.as_mut()) => preview = None,
                () = draft.proposal.outdated() => draft.proposal = self.rebase_after_save(&draft.proposal).await?,
                answer = prompt.next_answer() => match answer {
                    Some(Answer::Ticked(ticks)) => draft.ticks = ticks,
                    Some(Answer::Edit { file, ticks }) => draft.open_editor(&self.env, id, file, &ticks),
                    Some(Answer::Edited) => draft.take_editors_version(&self.env),
                    Some(Answer::Apply { ticks, rest_of_turn, comment }) => {
                        let approved = self.accept(&Draft { ticks, ..draft }, rest_of_turn, comment)?;
                        self.consent.approve_weakenings(previewer.shown_changed_tests());
                        return Ok(approved);
                    }
                    Some(Answer::Reject { comment }) => return Err(Denial::Declined(comment).into()),
                    _ => return Err(Denial::Declined(None).into()),
                },
            }
            let has_new_files = draft.proposal.files != files_before;
            if has_new_files {
                draft.renew_diffs(&self.env);
                prompt.show(as_prompt(&draft));
            }
            if has_new_files || draft.ticks != ticks_before {
                preview = Some(start_preview(&draft));
            }
        }
    }

    fn accept(&self, draft: &Draft, rest_of_turn: bool, comment: Option<String>) -> Result<ApprovedEdit, EditError> {
        let proposal = draft.ticked();
        if proposal.files.is_empty() {
            return Err(Denial::Declined(comment).into());
        }
        if rest_of_turn {
            self.consent.apply_further_edits_unasked();
        }
        let weakenings = validate::weakenings(&self.env.workspace, &proposal.files);
        self.consent.approve_weakenings(weakenings.into_iter().map(|weakening| weakening.test));
        Ok(ApprovedEdit { proposal, account: account::write(&draft.diffs, &draft.ticks, &draft.rewritten, comment) })
    }

    async fn rebase_after_save(&self, proposal: &Proposal) -> Result<Proposal, EditError> {
        for _ in 0..MAX_REBASE_RETRIES {
            tokio::time::sleep(REBASE_RETRY_PAUSE).await;
            if let Ok(rebased) = rebase(&self.env, proposal) {
                return Ok(rebased);
            }
        }
        rebase(&self.env, proposal).map_err(|why| {
            let notice = "You have changed the same lines, so the diff is withdrawn and the model is told.";
            self.env.events.notify(Level::Warning, notice);
            failed(&self.env, why)
        })
    }
}

impl Draft {
    fn new(env: &TurnEnv, proposal: Proposal) -> Self {
        let diffs = show_diffs(env, &proposal.files);
        let ticks = diffs.iter().map(|diff| vec![true; diff.hunks.len()]).collect();
        Self { proposal, diffs, ticks, rewritten: Vec::new(), open_in_editor: None }
    }

    /// Returns the edit without the hunks that the user has unticked.
    fn ticked(&self) -> Proposal {
        self.proposal.accepted_part(&self.ticks)
    }

    /// Redraws the diffs after the proposal has changed. Hunks that are still there keep their ticks.
    fn renew_diffs(&mut self, env: &TurnEnv) {
        let diffs = show_diffs(env, &self.proposal.files);
        let earlier = self.diffs.iter().zip(&self.ticks);
        self.ticks =
            diffs.iter().zip(earlier).map(|(diff, (earlier, ticks))| diff.carry_ticks(earlier, ticks)).collect();
        self.diffs = diffs;
    }

    fn open_editor(&mut self, env: &TurnEnv, prompt: PromptId, index: usize, ticks: &Ticks) {
        self.open_in_editor = None;
        let (Some(file), Some(ticks)) = (self.proposal.files.get(index), ticks.get(index)) else { return };
        match EditorCopy::create(index, &file.accepted_part(ticks)) {
            Ok(copy) => {
                env.events.show(Event::OpenEditor(prompt, copy.path().to_owned()));
                self.open_in_editor = Some(copy);
            }
            Err(error) => env.events.notify(Level::Warning, format!("Cannot edit it: {error}.")),
        }
    }

    fn take_editors_version(&mut self, env: &TurnEnv) {
        let Some(copy) = self.open_in_editor.take() else { return };
        let Some(file) = self.proposal.files.get_mut(copy.file_index()) else { return };
        match copy.merge_into(file) {
            Ok(after) if after != file.after => {
                file.after = after;
                self.rewritten.push(env.workspace.show(&file.path));
            }
            Ok(_) => {}
            Err(error) => env.events.notify(Level::Warning, format!("{error:#}")),
        }
    }
}
