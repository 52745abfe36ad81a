//! The user's review of an edit, hunk by hunk.

use std::time::Duration;

use futures::future::OptionFuture;

use super::account::{Account, PlacedHunk, Standing};
use super::external_editor::EditorCopy;
use super::preview::{Previewer, Ticked};
use super::{ApprovedEdit, EditError, failed, rebase, show_diffs};
use crate::edit::{Content, FileEdit, Proposal, hunks_that_fit};
use crate::protocol::{Answer, Event, FileDiff, HunkComment, Level, Prompt, PromptId, Ticks};
use crate::runtime::{CallHandle, Checks, Consent, Denial, Prompter, Services, TurnEnv};
use crate::{text, validate};

/// An editor empties or renames a file before it writes it, so a clash counts only if it outlasts these retries.
const MAX_REBASE_RETRIES: usize = 20;
const REBASE_RETRY_PAUSE: Duration = Duration::from_millis(40);

/// Puts edits before the user.
pub struct Reviewer {
    env: TurnEnv,
    prompter: Prompter,
    checks: Checks,
    consent: Consent,
}

/// What the user made of changes that were on disk.
pub struct ReviewedChanges {
    /// The edits from the files as the command left them to the files as the user wants them.
    pub reversals: Vec<FileEdit>,
    /// It is empty if all was kept, without a comment.
    pub account: String,
}

/// An edit under review, as the user has it now.
struct Draft {
    standing: Standing,
    /// What each file held after the edit at first. The user may rewrite that in their editor.
    first_results: Vec<Content>,
    proposal: Proposal,
    diffs: Vec<FileDiff>,
    ticks: Ticks,
    account: Account,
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
        let mut draft = Draft::new(&self.env, proposal, Standing::Proposed);
        self.wait_for_decision(&mut draft, reason, call).await?;
        let proposal = draft.ticked();
        if proposal.files.is_empty() && draft.account.has_comments() {
            return Err(Denial::ChangesRequested(draft.account.for_model()).into());
        }
        if proposal.files.is_empty() {
            return Err(Denial::Declined(None).into());
        }
        Ok(ApprovedEdit { proposal, account: draft.account.for_model(), has_comments: draft.account.has_comments() })
    }

    /// Reviews changes that are on disk already. Returns `None` if the user interrupts.
    pub async fn review_written(
        &self,
        files: Vec<FileEdit>,
        reason: Option<String>,
        call: &CallHandle,
    ) -> Option<ReviewedChanges> {
        if self.env.cancel.is_cancelled() {
            return None;
        }
        let mut draft = Draft::new(&self.env, Proposal { files, notes: Vec::new() }, Standing::Written);
        self.wait_for_decision(&mut draft, reason, call).await.ok()?;
        Some(ReviewedChanges { reversals: draft.reversals(), account: draft.account.for_model() })
    }

    async fn wait_for_decision(
        &self,
        draft: &mut Draft,
        reason: Option<String>,
        call: &CallHandle,
    ) -> Result<(), EditError> {
        let as_prompt =
            |draft: &Draft| Prompt::Review { call: call.info(), files: draft.diffs.clone(), reason: reason.clone() };
        let mut prompt = self.prompter.open(as_prompt(draft));
        let id = prompt.id();
        let previewer = Previewer::new(&self.env, &self.checks, id);
        let start_preview = |draft: &Draft| Box::pin(previewer.run(draft.to_test(self.consent.user_messages())));
        let mut preview = Some(start_preview(draft));
        loop {
            let files_before = draft.proposal.files.clone();
            let ticks_before = draft.ticks.clone();
            tokio::select! {
                () = self.env.cancel.cancelled() => return Err(Denial::Interrupted.into()),
                Some(()) = OptionFuture::from(preview.as_mut()) => preview = None,
                () = draft.proposal.outdated(), if draft.standing == Standing::Proposed => self.follow_save(draft).await?,
                answer = prompt.next_answer() => match answer {
                    Some(Answer::Ticked(ticks)) => draft.ticks = ticks,
                    Some(Answer::Edit { file, ticks }) => draft.open_editor(&self.env, id, file, &ticks),
                    Some(Answer::Edited) => draft.take_editors_version(&self.env),
                    Some(Answer::Apply { ticks, rest_of_turn, comment, hunk_comments }) => {
                        draft.decide(ticks, hunk_comments, comment);
                        self.conclude(draft, rest_of_turn, previewer.shown_changed_tests());
                        return Ok(());
                    }
                    other => {
                        let comment = if let Some(Answer::Reject { comment }) = other { comment } else { None };
                        let none = draft.diffs.iter().map(|diff| vec![false; diff.hunks.len()]).collect();
                        draft.decide(none, Vec::new(), comment);
                        self.conclude(draft, false, Vec::new());
                        return Ok(());
                    }
                },
            }
            let has_new_files = draft.proposal.files != files_before;
            if has_new_files {
                draft.renew_diffs(&self.env);
                prompt.show(as_prompt(draft));
            }
            if has_new_files || draft.ticks != ticks_before {
                preview = Some(start_preview(draft));
            }
        }
    }

    /// Puts the decision in the conversation, and notes what the user has agreed to. `changed_tests` are those that the
    /// preview showed to pass only because they were changed.
    fn conclude(&self, draft: &Draft, rest_of_turn: bool, changed_tests: Vec<String>) {
        if let Some(summary) = draft.account.summary() {
            self.env.events.notify(Level::Info, summary);
        }
        for comment in draft.account.comments() {
            self.env.events.show(Event::UserMessage(comment));
        }
        let accepted = draft.ticked();
        if accepted.files.is_empty() {
            return;
        }
        if rest_of_turn {
            self.consent.apply_further_edits_unasked();
        }
        let weakenings = validate::weakenings(&self.env.workspace, &accepted.files);
        self.consent.approve_weakenings(weakenings.into_iter().map(|weakening| weakening.test).chain(changed_tests));
    }

    /// Moves the edit onto the files as the user has saved them. It fails only if none of its hunks is left.
    async fn follow_save(&self, draft: &mut Draft) -> Result<(), EditError> {
        let mut rebased = Err(String::new());
        for _ in 0..MAX_REBASE_RETRIES {
            tokio::time::sleep(REBASE_RETRY_PAUSE).await;
            rebased = rebase(&self.env, &draft.proposal);
            if rebased.is_ok() {
                break;
            }
        }
        if rebased.is_err() {
            let withdrawn = tokio::task::block_in_place(|| draft.withdraw_clashing_hunks());
            if draft.proposal.files.iter().any(FileEdit::changes_something) {
                rebased = rebase(&self.env, &draft.proposal);
            }
            let what = if rebased.is_ok() { text::count(withdrawn, "hunk") } else { "the diff".to_owned() };
            self.env.events.notify(Level::Warning, format!("Withdrew {what}, as you have changed the same lines."));
        }
        draft.proposal = rebased.map_err(|why| failed(&self.env, why))?;
        Ok(())
    }
}

impl Draft {
    fn new(env: &TurnEnv, proposal: Proposal, standing: Standing) -> Self {
        let diffs = show_diffs(env, &proposal.files);
        let ticks = diffs.iter().map(|diff| vec![true; diff.hunks.len()]).collect();
        let first_results = proposal.files.iter().map(|file| file.after.clone()).collect();
        Self { standing, first_results, proposal, diffs, ticks, account: Account::new(standing), open_in_editor: None }
    }

    /// For changes that are on disk: the edits that leave only the ticked hunks.
    fn reversals(&self) -> Vec<FileEdit> {
        let mut reversals = Vec::new();
        for ((file, ticks), written) in self.proposal.files.iter().zip(&self.ticks).zip(&self.first_results) {
            reversals.push(FileEdit::new(file.path.clone(), written.clone(), file.accepted_part(ticks).after));
        }
        reversals.retain(FileEdit::changes_something);
        reversals
    }

    fn to_test(&self, task: String) -> Ticked {
        let proposal = self.ticked();
        let (with_hunks, without_hunks) = match self.standing {
            Standing::Proposed => (proposal.results(), Vec::new()),
            Standing::Written => (
                self.reversals().iter().flat_map(FileEdit::new_files).collect(),
                self.proposal.files.iter().flat_map(FileEdit::old_files).collect(),
            ),
        };
        Ticked { proposal, with_hunks, without_hunks, diffs: self.diffs.clone(), ticks: self.ticks.clone(), task }
    }

    /// Returns the edit without the hunks that the user has unticked.
    fn ticked(&self) -> Proposal {
        self.proposal.accepted_part(&self.ticks)
    }

    fn decide(&mut self, ticks: Ticks, comments: Vec<HunkComment>, remark: Option<String>) {
        self.ticks = ticks;
        for comment in &comments {
            if let Some(tick) = self.ticks.get_mut(comment.file).and_then(|ticks| ticks.get_mut(comment.hunk)) {
                *tick = false;
            }
        }
        self.account.decide(&self.diffs, &self.ticks, comments, remark);
    }

    /// Drops the hunks that do not fit the files as they are now, and returns how many those were. A file that loses
    /// all its hunks keeps its place, so that an answer which is on its way still names the right files.
    fn withdraw_clashing_hunks(&mut self) -> usize {
        let mut withdrawn = 0;
        for (file, diff) in self.proposal.files.iter_mut().zip(&self.diffs) {
            let kept = hunks_that_fit(file, diff.hunks.len());
            for (hunk, _) in diff.hunks.iter().zip(&kept).filter(|(_, is_kept)| !**is_kept) {
                self.account.note_withdrawn(PlacedHunk { path: diff.path.clone(), hunk: hunk.clone() });
                withdrawn += 1;
            }
            *file = file.accepted_part(&kept);
        }
        withdrawn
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
                self.account.note_rewritten(env.workspace.show(&file.path));
            }
            Ok(_) => {}
            Err(error) => env.events.notify(Level::Warning, format!("{error:#}")),
        }
    }
}
