//! The user's review of an edit, and an exact account of it for the model.

use std::path::PathBuf;
use std::time::Duration;

use futures::future::OptionFuture;

use super::authorise::Denial;
use super::edits::{Accepted, Setback};
use super::session::Session;
use crate::edit::{self, Content, Proposal};
use crate::protocol::{Answer, Event, FileDiff, Level, Prompt, Sign, Ticks};
use crate::text;
use crate::validate;

const MAX_ACCOUNT_LENGTH: usize = 6000;
/// An editor empties or renames a file before it writes it, so a clash counts only if it outlasts these looks.
const LOOKS_AT_A_SAVE: usize = 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(40);

/// A private copy of a file with its ticked hunks, under its own name so that the editor knows the language.
struct EditorCopy {
    index: usize,
    path: PathBuf,
    /// The real file when the copy was made; the user may save that one meanwhile.
    base: Content,
    folder: tempfile::TempDir,
}

impl Session {
    pub async fn review(&mut self, mut proposal: Proposal, reason: Option<String>) -> Result<Accepted, Setback> {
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
                () = this.files_changed.notified() => proposal = this.rebase_after_save(&proposal).await?,
                answer = prompt.next() => match answer {
                    Some(Answer::Ticked(new)) => ticks = new,
                    Some(Answer::Edit { file, ticks: new }) => editing = this.open_in_editor(id, &proposal, file, &new),
                    Some(Answer::Edited) => edited.extend(editing.take().and_then(|copy| this.take_edit(&mut proposal, copy))),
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

    async fn rebase_after_save(&self, proposal: &Proposal) -> Result<Proposal, Setback> {
        for _ in 1..LOOKS_AT_A_SAVE {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            if let Ok(rebased) = self.rebase(proposal) {
                return Ok(rebased);
            }
        }
        let withdrawn = "You have changed the same lines, so the diff is withdrawn and the model is told.";
        self.rebase(proposal).inspect_err(|_| self.desk.notify(Level::Warning, withdrawn))
    }

    fn open_in_editor(&self, id: u64, proposal: &Proposal, index: usize, ticks: &Ticks) -> Option<EditorCopy> {
        let file = proposal.files.get(index)?.with_ticks(ticks.get(index)?);
        let copy = || {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join(file.path.file_name().unwrap_or_default());
            std::fs::write(&path, file.after.bytes().ok_or(std::io::Error::other("it would not be a file"))?)?;
            self.desk.show(Event::OpenEditor(id, path.clone()));
            Ok(EditorCopy { index, path, base: file.before.clone(), folder })
        };
        copy()
            .inspect_err(|error: &std::io::Error| self.desk.notify(Level::Warning, format!("Cannot edit it: {error}.")))
            .ok()
    }

    /// Returns the file's path if the user changed the copy.
    fn take_edit(&self, proposal: &mut Proposal, copy: EditorCopy) -> Option<PathBuf> {
        let file = proposal.files.get_mut(copy.index)?;
        let saved = file.after.with_bytes(Content::read(&copy.path).ok()?.bytes()?.clone());
        let Some(after) = edit::merge(&copy.base, &file.before, &saved) else {
            let kept = copy.folder.keep();
            let warning = format!(
                "The file itself has changed on the lines that you edited. Your version is in {}.",
                kept.display()
            );
            self.desk.notify(Level::Warning, warning);
            return None;
        };
        (std::mem::replace(&mut file.after, after) != file.after).then(|| file.path.clone())
    }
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
        text::clip(&texts.collect::<String>(), MAX_ACCOUNT_LENGTH).into_owned()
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
