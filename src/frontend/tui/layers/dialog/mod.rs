//! The layer for the agent's prompts. They are shown one at a time, in the order in which they came.
//!
//! Each kind of prompt is a [`Form`]. This file decides which input reaches the form.

mod form;
mod list;
mod panel;
mod permission;
mod review;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Size;

use self::form::{Form, Kind, Reply};
use self::panel::Panel;
use super::{Viewer, copy, page_rows};
use crate::frontend::tui::compositor::{Depth, Handled, Input, Layer, Letters, Region, Slot};
use crate::frontend::tui::context::Context;
use crate::frontend::tui::field::TextField;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{self, Action, Scope};
use crate::protocol::{Answer, Command, Event, Prompt, PromptId};

/// A dialog takes no keys for this long after it opens, as they were meant for the composer.
const OPENING_DELAY: Duration = Duration::from_millis(400);
/// Nor does it take keys for this long after the user has typed.
const TYPING_PAUSE: Duration = Duration::from_millis(500);
/// While there is a draft, a letter answers only if no other key follows within this time.
const HOLD_TIME: Duration = Duration::from_millis(350);

/// The open prompts. The layer passes all input while there are none.
#[derive(Default)]
pub struct Dialogs {
    queue: VecDeque<Dialog>,
    held: Option<HeldKey>,
}

/// A letter that is bound to an answer, but may yet turn out to begin a word.
struct HeldKey {
    prompt: PromptId,
    action: Action,
    letter: char,
    until: Instant,
}

struct Dialog {
    id: PromptId,
    form: Box<dyn Form>,
    panel: Panel,
    opened_at: Instant,
    /// The field is there while the user writes a comment.
    comment: Option<TextField>,
    /// Whether the draft was written with this question in sight, and so is meant as its answer.
    owns_draft: bool,
}

impl Dialog {
    /// When the dialog will begin to take keys, or `None` if it takes them already.
    fn ready_at(&self, cx: &Context) -> Option<Instant> {
        let mut ready_at = self.opened_at + OPENING_DELAY;
        if let Some(typed_at) = cx.composer.typed_at() {
            ready_at = ready_at.max(typed_at + TYPING_PAUSE);
        }
        if ready_at > Instant::now() { Some(ready_at) } else { None }
    }
}

impl Dialogs {
    /// Opens a prompt, or replaces the one with the same id.
    fn open(&mut self, id: PromptId, prompt: &Prompt, cx: &mut Context) {
        let earlier = self.remove(id);
        if let Prompt::Review { files, reason, .. } = prompt {
            if earlier.is_none() {
                cx.panes.close_review();
            }
            cx.panes.show_review(files.clone(), reason.clone());
        }
        self.queue.push_back(Dialog {
            id,
            form: form::of(prompt),
            panel: Panel::default(),
            opened_at: Instant::now(),
            comment: earlier.and_then(|earlier| earlier.comment),
            owns_draft: false,
        });
    }

    fn remove(&mut self, id: PromptId) -> Option<Dialog> {
        let index = self.queue.iter().position(|dialog| dialog.id == id)?;
        self.queue.remove(index)
    }

    fn close(&mut self, id: PromptId, cx: &mut Context) {
        if self.remove(id).is_some_and(|dialog| dialog.form.kind() == Kind::Review) {
            cx.panes.close_review();
            cx.panes.unzoom();
        }
    }

    /// Answers the dialog in sight, and closes it.
    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        let Some(id) = self.queue.front().map(|dialog| dialog.id) else { return };
        self.close(id, cx);
        cx.outbox.send(Command::Answer(id, answer));
    }

    fn act(&mut self, action: Action, cx: &mut Context) {
        let Some(dialog) = self.queue.front_mut() else { return };
        dialog.panel.invalidate();
        match dialog.form.act(action, &mut cx.panes) {
            Reply::Nothing => {}
            Reply::Update(answer) => cx.outbox.send(Command::Answer(dialog.id, answer)),
            Reply::Final(answer) => self.answer(answer, cx),
            Reply::AskForComment => dialog.comment = Some(TextField::new(" comment › ", "What should it do instead?")),
        }
    }

    fn handle_key(&mut self, key: KeyEvent, cx: &mut Context) -> Handled {
        let Some(dialog) = self.queue.front_mut() else { return Handled::Passed };
        if let Some(field) = &mut dialog.comment {
            let text = field.text();
            let comment = if text.trim().is_empty() { None } else { Some(text) };
            match cx.keys.action(Scope::Composer, key) {
                Some(Action::Send) => self.answer(Answer::Reject { comment }, cx),
                Some(Action::ApplyWithComment) if dialog.form.kind() == Kind::Review => {
                    self.answer(Answer::Apply { ticks: cx.panes.diff().ticks(), rest_of_turn: false, comment }, cx);
                }
                Some(Action::Newline) => field.insert("\n"),
                _ => field.handle_key(key),
            }
            return Handled::Taken;
        }
        let is_ready = dialog.ready_at(cx).is_none();
        if dialog.form.kind() == Kind::Question {
            dialog.owns_draft |= cx.composer.is_empty() || is_ready;
            if !cx.composer.is_empty() || matches!(key.code, KeyCode::Char(_)) {
                return Handled::Passed;
            }
        }
        if !is_ready || cx.composer.has_menu() {
            return Handled::Passed;
        }
        if let Some(action) = cx.keys.action(dialog.form.kind().scope(), key) {
            match keys::letter(key) {
                Some(letter) if !cx.composer.is_empty() => {
                    self.held = Some(HeldKey { prompt: dialog.id, action, letter, until: Instant::now() + HOLD_TIME });
                }
                _ => self.act(action, cx),
            }
            return Handled::Taken;
        }
        let can_scroll = dialog.panel.overflows() && dialog.form.kind() == Kind::Permission && cx.composer.is_empty();
        match cx.keys.action(Scope::Viewer, key) {
            Some(Action::LineDown) if can_scroll => dialog.panel.scroll(1),
            Some(Action::LineUp) if can_scroll => dialog.panel.scroll(-1),
            _ => return Handled::Passed,
        }
        Handled::Taken
    }

    fn handle_shortcut(&mut self, action: Action, cx: &mut Context) -> Handled {
        let Some(dialog) = self.queue.front_mut() else { return Handled::Passed };
        let kind = dialog.form.kind();
        match action {
            Action::Escape | Action::Cancel if cx.composer.has_menu() => return Handled::Passed,
            Action::Escape | Action::Cancel if dialog.comment.is_some() => dialog.comment = None,
            Action::Escape | Action::Cancel if kind == Kind::List => self.answer(Answer::Reject { comment: None }, cx),
            Action::Escape => cx.outbox.send(Command::Interrupt),
            Action::PageUp if dialog.panel.overflows() => dialog.panel.scroll(-page_rows(dialog.panel.rows())),
            Action::PageDown if dialog.panel.overflows() => dialog.panel.scroll(page_rows(dialog.panel.rows())),
            Action::Copy if dialog.form.subject().is_some() => copy(cx, dialog.form.subject()),
            Action::Help => Viewer::open_help(cx, Some(kind.scope())),
            _ => return Handled::Passed,
        }
        Handled::Taken
    }
}

impl Layer for Dialogs {
    fn depth(&self) -> Depth {
        Depth::Dialog
    }

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled {
        if matches!(input, Input::Key(_) | Input::Shortcut(_) | Input::Paste(_))
            && let Some(held) = self.held.take()
        {
            cx.composer.insert(&held.letter.to_string());
            cx.composer.mark_typing();
        }
        let Some(dialog) = self.queue.front_mut() else { return Handled::Passed };
        match (input, &mut dialog.comment) {
            (Input::Key(key), _) => return self.handle_key(*key, cx),
            (Input::Shortcut(action), _) => return self.handle_shortcut(*action, cx),
            (Input::Paste(text), Some(field)) => field.insert(text),
            (Input::Wheel { at, rows }, _) if !cx.panes.contains(*at) => dialog.panel.scroll(*rows),
            (Input::Message(text), _) if dialog.owns_draft => self.answer(Answer::Text(text.clone()), cx),
            _ => return Handled::Passed,
        }
        Handled::Taken
    }

    fn observe(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Prompt(id, prompt) => self.open(*id, prompt, cx),
            Event::PromptClosed(id) => self.close(*id, cx),
            Event::Preview(id, preview) if self.queue.iter().any(|dialog| dialog.id == *id) => {
                cx.panes.diff_mut().set_preview(preview.clone());
            }
            _ => {}
        }
    }

    fn height(&mut self, slot: Slot, room: Size, _cx: &Context) -> Option<u16> {
        let dialog = self.queue.front_mut()?;
        match slot {
            Slot::Dialog => dialog.panel.height(dialog.form.as_ref(), room),
            Slot::Field => dialog.comment.as_ref().map(|field| field.height(room)),
            Slot::Body | Slot::Menu => None,
        }
    }

    fn draw(&mut self, region: Region, frame: &mut Frame, cx: &mut Context) {
        let Some(dialog) = self.queue.front_mut() else { return };
        match (region.slot, &dialog.comment) {
            (Slot::Field, Some(field)) => field.draw(region, frame),
            _ => dialog.panel.draw(region.area, frame, &cx.keys),
        }
    }

    fn hints(&self, cx: &Context) -> Option<Hints> {
        let dialog = self.queue.front()?;
        if cx.composer.has_menu() {
            return None;
        }
        let kind = dialog.form.kind();
        if dialog.comment.is_some() {
            let mut hints = vec![cx.keys.hint_as(Action::Send, "reject with this comment")];
            if kind == Kind::Review {
                hints.push(cx.keys.hint_as(Action::ApplyWithComment, "apply the ticked hunks with it"));
            }
            hints.push(cx.keys.hint_as(Action::Escape, "back"));
            return Some(Hints::new(hints));
        }
        let escape = cx.keys.hint_as(Action::Escape, if kind == Kind::List { "cancel" } else { "interrupt" });
        let hints = Hints::new(dialog.form.actions().iter().map(|action| cx.keys.hint(*action)).chain([escape]));
        Some(if dialog.ready_at(cx).is_some() { hints.dimmed() } else { hints })
    }

    fn letters(&self, _cx: &Context) -> Option<Letters> {
        self.queue.front()?.comment.as_ref().map(|_| Letters::Text)
    }

    fn wake_at(&self, cx: &Context) -> Option<Instant> {
        self.held.as_ref().map(|held| held.until).or_else(|| self.queue.front()?.ready_at(cx))
    }

    fn tick(&mut self, cx: &mut Context) {
        if let Some(held) = self.held.take_if(|held| Instant::now() >= held.until)
            && self.queue.front().is_some_and(|dialog| dialog.id == held.prompt && dialog.ready_at(cx).is_none())
        {
            self.act(held.action, cx);
        }
    }
}
