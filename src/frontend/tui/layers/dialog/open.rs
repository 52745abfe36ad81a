//! One open prompt, and the rules by which a key goes to it or to the composer.
//!
//! While the composer holds a draft, every key goes there. While it is empty, keys go to the prompt, but a letter is
//! only taken on trial, as it may begin a sentence.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use ratatui::layout::{Rect, Size};

use super::comment::CommentField;
use super::form::{self, Form, Kind, Reply, Role};
use super::gate::{Gate, Pending, Stakes};
use super::panel::Panel;
use crate::frontend::tui::compositor::Input;
use crate::frontend::tui::context::Context;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::keys::{self, Action, Scope};
use crate::frontend::tui::layers::{Viewer, copy, page_rows};
use crate::frontend::tui::panes::Bookmark;
use crate::frontend::tui::rhythm::PASTE_GAP;
use crate::protocol::{Answer, Command, Prompt, PromptId};

/// A dialog takes no keys for this long after it comes into sight, as they were meant for something else.
const OPENING_DELAY: Duration = Duration::from_millis(400);
/// Nor does it take keys for this long after the user has typed, as with a second Enter after a message.
const TYPING_PAUSE: Duration = Duration::from_millis(500);

/// What a dialog did with an input.
pub enum Outcome {
    Passed,
    Taken,
    Answered(Answer),
}

/// Where letters go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyboard {
    Prompt,
    /// To the composer, whose text will answer the model's question.
    Answer,
    /// To the composer, whose text is a message.
    Message,
}

/// What the keys that move or tick can change.
struct Snapshot {
    form: Box<dyn Form>,
    diff: Bookmark,
}

pub struct Dialog {
    id: PromptId,
    form: Box<dyn Form>,
    panel: Panel,
    gate: Gate<Snapshot>,
    shown_at: Instant,
    /// The field is there while the user writes a comment.
    comment: Option<CommentField>,
    /// Whether the user has turned to this prompt in spite of a draft. At a question, the draft is then the answer.
    overrides_draft: bool,
}

impl Dialog {
    pub fn new(id: PromptId, prompt: &Prompt) -> Self {
        Self {
            id,
            form: form::of(prompt),
            panel: Panel::default(),
            gate: Gate::new(),
            shown_at: Instant::now(),
            comment: None,
            overrides_draft: false,
        }
    }

    pub fn id(&self) -> PromptId {
        self.id
    }

    pub fn kind(&self) -> Kind {
        self.form.kind()
    }

    pub fn actions(&self, cx: &Context) -> &'static [Action] {
        self.form.actions(&cx.panes)
    }

    pub fn comment(&self) -> Option<&CommentField> {
        self.comment.as_ref()
    }

    pub fn pending(&self) -> Option<Pending> {
        self.gate.pending()
    }

    pub fn keyboard(&self, cx: &Context) -> Keyboard {
        if cx.composer.has_menu() || !(cx.composer.is_empty() || self.overrides_draft) {
            Keyboard::Message
        } else if self.kind() == Kind::Question {
            Keyboard::Answer
        } else {
            Keyboard::Prompt
        }
    }

    /// When the dialog begins to take keys.
    pub fn ready_at(&self, cx: &Context) -> Instant {
        let opened = self.shown_at + OPENING_DELAY;
        match cx.rhythm.typed_at() {
            Some(typed_at) if !self.overrides_draft => opened.max(typed_at + TYPING_PAUSE),
            _ => opened,
        }
    }

    /// Shows a newer version of the prompt. A key that was pressed for the older one does not answer it.
    pub fn replace(&mut self, prompt: &Prompt, cx: &mut Context) {
        self.start_afresh(cx);
        self.form = form::of(prompt);
        self.panel = Panel::default();
    }

    /// Treats the dialog as if it had only just opened.
    pub fn start_afresh(&mut self, cx: &mut Context) {
        self.abandon_keys(cx);
        self.shown_at = Instant::now();
    }

    /// Forgets the letters on trial. One that was waiting to answer goes to the composer, as it may begin a word.
    pub fn abandon_keys(&mut self, cx: &mut Context) {
        if self.gate.pending().is_some() {
            self.turn_to_typing(cx);
        }
        self.gate.clear();
    }

    pub fn fill_pane(&self, cx: &mut Context) {
        self.form.fill_pane(&mut cx.panes);
    }

    pub fn panel_height(&mut self, room: Size) -> Option<u16> {
        self.panel.height(self.form.as_ref(), room)
    }

    pub fn draw_panel(&mut self, area: Rect, frame: &mut Frame, cx: &Context) {
        let is_active = self.keyboard(cx) != Keyboard::Message || self.comment.is_some();
        self.panel.draw(area, frame, &cx.keys, is_active);
    }

    /// Gives the answer whose key has stood alone for long enough.
    pub fn tick(&mut self, now: Instant, cx: &mut Context) -> Outcome {
        match self.gate.take_due(now) {
            Some(action) => self.act(action, cx),
            None => Outcome::Passed,
        }
    }

    pub fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if let Some(outcome) = self.handle_in_comment(input, cx) {
            return outcome;
        }
        if self.kind() == Kind::Question && cx.composer.is_empty() && matches!(input, Input::Key(_) | Input::Paste(_)) {
            // A text that was begun before the user could read the question is not its answer.
            self.overrides_draft = cx.rhythm.last_key() >= self.shown_at + OPENING_DELAY;
        }
        match input {
            Input::Key(key) => self.handle_key(*key, cx),
            Input::Shortcut(action) => self.handle_shortcut(*action, cx),
            Input::Paste(_) => self.turn_to_typing(cx),
            Input::Wheel { at, rows } if !cx.panes.contains(*at) => {
                self.panel.scroll(*rows);
                Outcome::Taken
            }
            Input::Message(text) if self.kind() == Kind::Question && self.overrides_draft => {
                Outcome::Answered(Answer::Text(text.clone()))
            }
            _ => Outcome::Passed,
        }
    }

    fn handle_in_comment(&mut self, input: &Input, cx: &mut Context) -> Option<Outcome> {
        let comment = self.comment.as_mut()?;
        let reply = match input {
            Input::Shortcut(Action::Escape | Action::Cancel) => Some(Reply::Nothing),
            Input::Paste(text) => {
                comment.paste(text);
                None
            }
            Input::Key(key) => comment.handle_key(*key, cx),
            _ => return None,
        };
        let Some(reply) = reply else { return Some(Outcome::Taken) };
        self.comment.take()?.close(cx);
        Some(self.follow(reply, cx))
    }

    fn handle_key(&mut self, key: KeyEvent, cx: &mut Context) -> Outcome {
        if let Some(pending) = self.gate.pending() {
            return self.handle_key_after(pending, key, cx);
        }
        if cx.keys.action(Scope::Prompt, key).is_some() && !cx.composer.is_empty() {
            self.overrides_draft = !self.overrides_draft;
            cx.composer.close_menu();
            cx.rhythm.end_text();
            return Outcome::Taken;
        }
        let typed = keys::typed_char(key);
        let Some((action, role)) = self.meaning_of(key, cx) else {
            if keys::letter(key).is_none() {
                self.gate.clear();
            }
            return self.turn_to_typing(cx);
        };
        match (role, typed) {
            (Role::Move, Some(char)) => self.gate.remember_move(char, self.snapshot(cx), &cx.rhythm),
            (Role::Answer(stakes), Some(char)) => {
                self.gate.hold(char, action, stakes, self.snapshot(cx), &cx.rhythm);
                return Outcome::Taken;
            }
            (Role::Answer(Stakes::Highest), None) => {
                self.gate.await_second_key(action);
                return Outcome::Taken;
            }
            (_, None) => self.gate.clear(),
        }
        self.act(action, cx)
    }

    /// Handles the key that follows one whose answer is pending.
    fn handle_key_after(&mut self, pending: Pending, key: KeyEvent, cx: &mut Context) -> Outcome {
        let is_second_key = cx.keys.action(Scope::Prompt, key).is_some();
        let is_enter = keys::is_enter(key) && cx.rhythm.silence_before() >= PASTE_GAP;
        if is_second_key || (is_enter && pending.due.is_some()) {
            self.gate.clear();
            return self.act(pending.action, cx);
        }
        if is_enter && pending.stands_alone {
            // Enter is the wrong second key, but one letter is no message either.
            return Outcome::Taken;
        }
        self.turn_to_typing(cx)
    }

    /// What `key` does in this dialog at this moment, if anything.
    fn meaning_of(&self, key: KeyEvent, cx: &Context) -> Option<(Action, Role)> {
        let takes_key = match self.keyboard(cx) {
            Keyboard::Prompt => true,
            Keyboard::Answer => cx.composer.is_empty() && keys::letter(key).is_none(),
            Keyboard::Message => false,
        };
        if !takes_key || cx.rhythm.last_key() < self.ready_at(cx) {
            return None;
        }
        if let Some(action) = cx.keys.action(self.kind().scope(), key) {
            return Some((action, self.form.role(action, &cx.panes)?));
        }
        match cx.keys.action(Scope::Viewer, key)? {
            action @ (Action::LineDown | Action::LineUp) if self.panel.overflows() => Some((action, Role::Move)),
            _ => None,
        }
    }

    fn handle_shortcut(&mut self, action: Action, cx: &mut Context) -> Outcome {
        if action == Action::Escape && self.gate.pending().is_some() {
            self.gate.clear();
            return Outcome::Taken;
        }
        self.abandon_keys(cx);
        match action {
            Action::Escape | Action::Cancel if cx.composer.has_menu() => return Outcome::Passed,
            Action::Cancel if !cx.composer.is_empty() => return Outcome::Passed,
            Action::Escape | Action::Cancel if self.kind() == Kind::List => {
                return Outcome::Answered(Answer::Reject { comment: None });
            }
            Action::Escape => cx.outbox.send(Command::Interrupt),
            Action::PageUp if self.panel.overflows() => self.panel.scroll(-page_rows(self.panel.rows())),
            Action::PageDown if self.panel.overflows() => self.panel.scroll(page_rows(self.panel.rows())),
            Action::Copy if self.form.subject().is_some() => copy(cx, self.form.subject()),
            Action::Help => Viewer::open_help(cx, Some(self.kind().scope())),
            _ => return Outcome::Passed,
        }
        Outcome::Taken
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Outcome {
        match action {
            Action::LineDown => self.panel.scroll(1),
            Action::LineUp => self.panel.scroll(-1),
            _ => self.panel.invalidate(),
        }
        let reply = self.form.act(action, &mut cx.panes);
        self.follow(reply, cx)
    }

    fn follow(&mut self, reply: Reply, cx: &mut Context) -> Outcome {
        match reply {
            Reply::Nothing => {}
            Reply::Update(answer) => cx.outbox.send(Command::Answer(self.id, answer)),
            Reply::Final(answer) => return Outcome::Answered(answer),
            Reply::AskForComment => self.comment = Some(CommentField::open(self.kind(), cx)),
        }
        Outcome::Taken
    }

    fn snapshot(&self, cx: &Context) -> Snapshot {
        Snapshot { form: self.form.duplicate(), diff: cx.panes.diff().bookmark() }
    }

    /// Takes back what the letters on trial did, and puts them in the composer ahead of the current input.
    fn turn_to_typing(&mut self, cx: &mut Context) -> Outcome {
        if self.kind() != Kind::Question {
            self.overrides_draft = false;
        }
        if let Some(typing) = self.gate.take_typing(&cx.rhythm) {
            cx.composer.insert(&typing.text);
            self.form = typing.state_before.form;
            self.panel.invalidate();
            if self.kind() == Kind::Review {
                let ticks = cx.panes.diff().ticks();
                cx.panes.diff_mut().return_to(typing.state_before.diff);
                if cx.panes.diff().ticks() != ticks {
                    cx.outbox.send(Command::Answer(self.id, Answer::Ticked(cx.panes.diff().ticks())));
                }
            }
        }
        Outcome::Passed
    }
}
