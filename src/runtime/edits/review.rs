//! The user's review of an edit, hunk by hunk.

use std::time::Duration;

use futures::future::OptionFuture;

use super::account::{Account, PlacedHunk};
use super::external_editor::EditorCopy;
use super::preview::{Previewer, Ticked};
use super::{ApprovedEdit, EditError, failed, rebase, show_diffs};
use crate::edit::{FileEdit, Proposal};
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

/// An edit under review, as the user has it now.
struct Draft {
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
                () = draft.proposal.outdated() => self.follow_save(&mut draft).await?,
                answer = prompt.next_answer() => match answer {
                    Some(Answer::Ticked(ticks)) => draft.ticks = ticks,
                    Some(Answer::Edit { file, ticks }) => draft.open_editor(&self.env, id, file, &ticks),
                    Some(Answer::Edited) => draft.take_editors_version(&self.env),
                    Some(Answer::Apply { ticks, rest_of_turn, comment, hunk_comments }) => {
                        draft.decide(ticks, hunk_comments, comment);
                        let approved = self.conclude(&draft, rest_of_turn)?;
                        self.consent.approve_weakenings(previewer.shown_changed_tests());
                        return Ok(approved);
                    }
                    Some(Answer::Reject { comment }) => {
                        let none = draft.diffs.iter().map(|diff| vec![false; diff.hunks.len()]).collect();
                        draft.decide(none, Vec::new(), comment);
                        return self.conclude(&draft, false);
                    }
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

    /// Puts the decision in the conversation, and returns what is to be applied.
    fn conclude(&self, draft: &Draft, rest_of_turn: bool) -> Result<ApprovedEdit, EditError> {
        if let Some(summary) = draft.account.summary() {
            self.env.events.notify(Level::Info, summary);
        }
        for comment in draft.account.comments() {
            self.env.events.show(Event::UserMessage(comment));
        }
        let proposal = draft.ticked();
        if proposal.files.is_empty() && draft.account.has_comments() {
            return Err(Denial::ChangesRequested(draft.account.for_model()).into());
        }
        if proposal.files.is_empty() {
            return Err(Denial::Declined(None).into());
        }
        if rest_of_turn {
            self.consent.apply_further_edits_unasked();
        }
        let weakenings = validate::weakenings(&self.env.workspace, &proposal.files);
        self.consent.approve_weakenings(weakenings.into_iter().map(|weakening| weakening.test));
        Ok(ApprovedEdit { proposal, account: draft.account.for_model() })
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

/// Says for each of a file's hunks whether it can still be applied.
fn hunks_that_fit(file: &FileEdit, count: usize) -> Vec<bool> {
    let fits =
        |ticks: &[bool]| Proposal { files: vec![file.accepted_part(ticks)], notes: Vec::new() }.rebased().is_ok();
    let mut kept = vec![true; count];
    if fits(&kept) {
        return kept;
    }
    for (index, is_kept) in kept.iter_mut().enumerate() {
        let alone: Vec<bool> = (0..count).map(|other| other == index).collect();
        *is_kept = fits(&alone);
    }
    if fits(&kept) { kept } else { vec![false; count] }
}

impl Draft {
    fn new(env: &TurnEnv, proposal: Proposal) -> Self {
        let diffs = show_diffs(env, &proposal.files);
        let ticks = diffs.iter().map(|diff| vec![true; diff.hunks.len()]).collect();
        Self { proposal, diffs, ticks, account: Account::default(), open_in_editor: None }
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
