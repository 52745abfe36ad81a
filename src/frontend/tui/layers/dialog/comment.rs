//! The field in which the user writes a comment: on a command that they deny, or on a hunk or a line of a review.

use crossterm::event::KeyEvent;

use super::form::{Kind, Reply};
use super::review;
use crate::frontend::tui::context::Context;
use crate::frontend::tui::field::TextField;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{Action, Hint, Scope};
use crate::frontend::tui::panes::DiffPane;
use crate::protocol::Answer;

pub struct CommentField {
    field: TextField,
    is_in_review: bool,
}

impl CommentField {
    pub fn open(kind: Kind, cx: &mut Context) -> Self {
        let is_in_review = kind == Kind::Review;
        let mut field = TextField::new(" comment › ", "What should it do instead?");
        if is_in_review {
            cx.panes.diff_mut().begin_comment();
            field.set(saved_text(cx.panes.diff()));
        }
        Self { field, is_in_review }
    }

    pub fn close(self, cx: &mut Context) {
        if self.is_in_review {
            cx.panes.diff_mut().end_comment();
        }
    }

    pub fn field(&self) -> &TextField {
        &self.field
    }

    pub fn paste(&mut self, text: &str) {
        self.field.insert(text);
    }

    /// Returns a reply once the comment is finished.
    pub fn handle_key(&mut self, key: KeyEvent, cx: &mut Context) -> Option<Reply> {
        let text = self.field.text();
        let comment = if text.trim().is_empty() { None } else { Some(text.clone()) };
        let diff = cx.panes.diff_mut();
        match cx.keys.action(Scope::Composer, key) {
            Some(Action::Send) if self.is_in_review => return Some(save(&text, diff)),
            Some(Action::Send) => return Some(Reply::Final(Answer::Reject { comment })),
            Some(Action::ApplyWithComment) if self.is_in_review => {
                // A saved comment that is applied with its hunk must not hold that hunk back.
                set_saved_text(diff, "");
                return Some(Reply::Final(review::submit(diff, diff.ticks(), false, comment)));
            }
            Some(Action::Older) if self.is_in_review => self.move_vertically(-1, diff),
            Some(Action::Newer) if self.is_in_review => self.move_vertically(1, diff),
            Some(Action::Newline) => self.field.insert("\n"),
            Some(Action::DeleteToStart) => self.field.delete_to_line_start(),
            _ => self.field.handle_key(key),
        }
        None
    }

    /// Past the edge of the text, this picks another line. A text that is not saved yet comes along.
    fn move_vertically(&mut self, rows: isize, diff: &mut DiffPane) {
        if self.field.move_vertically(rows) {
            return;
        }
        let is_saved = self.field.text() == saved_text(diff);
        diff.pick_line(rows);
        if is_saved {
            self.field.set(saved_text(diff));
        } else if !saved_text(diff).is_empty() {
            // Saving here would overwrite that line's comment.
            diff.pick_line(-rows);
        }
    }

    pub fn hints(&self, cx: &Context) -> Hints {
        let keys = &cx.keys;
        let back = keys.hint_as(Action::Escape, "back");
        if !self.is_in_review {
            return Hints::new([keys.hint_as(Action::Send, "deny with this comment"), back]);
        }
        let finish = if is_all_there_is_to_say(cx.panes.diff()) { "ask for changes" } else { "hold the hunk back" };
        let apply = keys.hint_as(Action::ApplyWithComment, "apply it anyway");
        Hints::new([keys.hint_as(Action::Send, finish), Hint::new("↑↓", "pick a line"), apply, back])
    }
}

fn saved_text(diff: &DiffPane) -> &str {
    diff.review_state().zip(diff.target()).map_or("", |(review, target)| review.comments().text(target))
}

fn set_saved_text(diff: &mut DiffPane, text: &str) {
    if let Some(target) = diff.target()
        && let Some(review) = diff.review_state_mut()
    {
        review.set_comment(target, text);
    }
}

/// Whether the comment is on the whole of the review's only hunk, which leaves nothing else to decide.
fn is_all_there_is_to_say(diff: &DiffPane) -> bool {
    diff.hunk_count() == 1 && diff.target().is_some_and(|target| target.line.is_none())
}

fn save(text: &str, diff: &mut DiffPane) -> Reply {
    set_saved_text(diff, text);
    if is_all_there_is_to_say(diff) && !text.trim().is_empty() {
        Reply::Final(review::submit(diff, diff.ticks(), false, None))
    } else {
        Reply::Update(Answer::Ticked(diff.ticks()))
    }
}
