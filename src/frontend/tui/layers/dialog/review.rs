//! The prompt that asks which hunks of an edit to apply. The diff pane shows the hunks and holds their ticks.

use std::rc::Rc;

use super::form::{Form, Kind, Reply, Role, View};
use super::gate::Stakes;
use crate::frontend::tui::keys::Action;
use crate::frontend::tui::panes::{DiffPane, Panes};
use crate::protocol::{Answer, CallInfo, CallKind, FileDiff, Ticks};

#[derive(Clone)]
pub struct Review {
    files: Rc<[FileDiff]>,
    /// Why the edit must be confirmed, if it must.
    reason: Option<String>,
    /// The command that made the changes, if they are on disk already.
    command: Option<String>,
}

impl Review {
    pub fn new(call: &CallInfo, files: &[FileDiff], reason: Option<String>) -> Self {
        let command = if call.kind == CallKind::Command { Some(call.title.clone()) } else { None };
        Self { files: files.into(), reason, command }
    }
}

/// The answer that applies `ticks`, and sends `remark` along with all the comments that the user has saved.
pub fn submit(diff: &DiffPane, ticks: Ticks, rest_of_turn: bool, remark: Option<String>) -> Answer {
    let comments = diff.review_state().map(|review| review.comments().clone()).unwrap_or_default();
    let mut remarks = comments.orphans().to_vec();
    remarks.extend(remark);
    let comment = if remarks.is_empty() { None } else { Some(remarks.join("\n")) };
    Answer::Apply { ticks, rest_of_turn, comment, hunk_comments: comments.all_on_hunks().to_vec() }
}

impl Form for Review {
    fn kind(&self) -> Kind {
        Kind::Review
    }

    fn actions(&self, panes: &Panes) -> &'static [Action] {
        use Action::{Apply, ApplyAll, AskForTests, Comment, EditFile, Help, NextHunk, NextUntested};
        use Action::{PreviousHunk, Reject, SideBySide, ToggleHunk};
        if panes.diff().untested_count() > 0 {
            &[Apply, Reject, ToggleHunk, Comment, NextUntested, AskForTests, Help, NextHunk, ApplyAll, EditFile]
        } else {
            &[Apply, Reject, ToggleHunk, NextHunk, Comment, ApplyAll, Help, EditFile, PreviousHunk, SideBySide]
        }
    }

    fn role(&self, action: Action, panes: &Panes) -> Option<Role> {
        Some(match action {
            Action::NextUntested | Action::AskForTests if panes.diff().untested_count() == 0 => return None,
            Action::ApplyAll | Action::AskForTests => Role::Answer(Stakes::High),
            Action::Apply if self.reason.is_some() => Role::Answer(Stakes::High),
            Action::Apply | Action::Reject | Action::Comment | Action::EditFile => Role::Answer(Stakes::Ordinary),
            _ => Role::Move,
        })
    }

    fn act(&mut self, action: Action, panes: &mut Panes) -> Reply {
        let was_in_sight = panes.is_diff_in_sight();
        panes.focus_diff();
        if !was_in_sight {
            // Nothing is approved unseen, so this key only brings the diff back.
            return Reply::Nothing;
        }
        let diff = panes.diff_mut();
        match action {
            Action::Apply => Reply::Final(submit(diff, diff.ticks(), false, None)),
            Action::ApplyAll => Reply::Final(submit(diff, diff.ticks(), true, None)),
            Action::AskForTests => match diff.request_for_tests() {
                Some(request) => Reply::Final(submit(diff, diff.ticks(), false, Some(request))),
                None => Reply::Nothing,
            },
            Action::Reject if diff.review_state().is_some_and(|review| review.comments().count() > 0) => {
                let none = diff.ticks().iter().map(|ticks| vec![false; ticks.len()]).collect();
                Reply::Final(submit(diff, none, false, None))
            }
            Action::Reject => Reply::Final(Answer::Reject { comment: None }),
            Action::Comment => Reply::AskForComment,
            Action::EditFile => Reply::Update(Answer::Edit { file: diff.current_file(), ticks: diff.ticks() }),
            Action::ToggleHunk => {
                diff.toggle_hunk();
                Reply::Update(Answer::Ticked(diff.ticks()))
            }
            Action::ToggleFile => {
                diff.toggle_file();
                Reply::Update(Answer::Ticked(diff.ticks()))
            }
            _ => {
                diff.navigate(action);
                Reply::Nothing
            }
        }
    }

    fn fill_pane(&self, panes: &mut Panes) {
        panes.show_review(self.files.to_vec(), self.reason.clone());
        panes.diff_mut().set_reviewed_command(self.command.clone());
    }

    fn duplicate(&self) -> Box<dyn Form> {
        Box::new(self.clone())
    }

    fn view(&self, _width: u16) -> Option<View> {
        None
    }
}
