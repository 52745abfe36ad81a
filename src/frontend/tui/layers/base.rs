//! The bottom layer: the panes and the composer. It takes whatever input no other layer wants.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Size;
use ratatui::text::{Line, Span};

use super::search::{self, Search};
use super::{Viewer, copy, page_rows, rows};
use crate::frontend::tui::compositor::{Depth, Handled, Input, Layer, Letters, Region, Slot};
use crate::frontend::tui::context::{Context, Effect};
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{self, Action, Hint, Scope};
use crate::frontend::tui::slash;
use crate::frontend::tui::status::Activity;
use crate::frontend::tui::theme::theme;
use crate::protocol::{Command, Event};
use crate::text;

/// Two presses of a key within this time count as a double press.
const DOUBLE_PRESS: Duration = Duration::from_millis(1500);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const SPINNER_STEP: Duration = Duration::from_millis(120);
const MAX_QUEUED_SHOWN: usize = 3;

/// The layer that is always there.
#[derive(Default)]
pub struct Base {
    /// The messages and commands that the agent has not yet taken up.
    queued: Vec<String>,
    /// The last input, if it may be the first half of a double press.
    first_press: Option<(Action, Instant)>,
}

impl Base {
    fn handle_shortcut(&mut self, action: Action, cx: &mut Context) {
        let first_press = self.first_press.take();
        let is_double = first_press.is_some_and(|(first, at)| first == action && at.elapsed() < DOUBLE_PRESS);
        match action {
            Action::Escape if cx.composer.has_menu() => cx.composer.close_menu(),
            Action::Escape if cx.status.activity().is_some() => cx.outbox.send(Command::Interrupt),
            Action::Escape if is_double => cx.outbox.send(Command::Rewind),
            Action::Escape => {
                self.first_press = Some((action, Instant::now()));
                cx.panes.unzoom();
                cx.panes.focus_home();
            }
            Action::Cancel if is_double => cx.outbox.perform(Effect::Quit),
            Action::Cancel => {
                self.first_press = Some((action, Instant::now()));
                cancel(cx);
            }
            Action::NextPane if cx.composer.has_menu() => {
                cx.composer.complete();
                cx.composer.refresh_menu(&cx.slash_commands, &cx.outbox);
            }
            Action::NextPane => cx.panes.focus_next(),
            Action::Background => cx.outbox.send(Command::Background),
            Action::NextMode => cx.outbox.send(Command::SetMode(cx.status.mode().next())),
            Action::PageUp => cx.panes.scroll_focused(-page_rows(cx.panes.focused_height())),
            Action::PageDown => cx.panes.scroll_focused(page_rows(cx.panes.focused_height())),
            Action::Zoom => cx.panes.toggle_zoom(),
            Action::FullOutput if cx.composer.has_chips() => cx.composer.open_chips(),
            Action::FullOutput => {
                if let Some(call) = cx.panes.transcript().last_command() {
                    cx.outbox.send(Command::ShowOutput(call.id()));
                }
            }
            Action::Find => {
                cx.panes.focus_conversation();
                cx.outbox.open(Search::new());
            }
            Action::Copy => {
                let answer = cx.panes.transcript().last_answer();
                copy(cx, answer);
            }
            Action::Redraw => cx.outbox.perform(Effect::Redraw),
            Action::Suspend => cx.outbox.perform(Effect::Suspend),
            Action::Help => Viewer::open_help(cx, None),
            _ => {}
        }
    }

    fn send_message(&mut self, message: &str, cx: &mut Context) {
        if let Some(command) = message.strip_prefix('!') {
            if command.trim().is_empty() {
                return cx.flash.show("Type a shell command after the !.");
            }
            // What the command changed would be taken for the agent's doing.
            if cx.status.is_in_turn() {
                cx.composer.set(message);
                return cx.flash.show("A ! command must wait for the turn to end.");
            }
            cx.panes.transcript_mut().expect_users_command();
            cx.outbox.perform(Effect::RunShell(command.trim().to_owned()));
        } else {
            cx.outbox.send(Command::Send(message.to_owned()));
        }
        cx.composer.add_to_history(message);
    }

    fn is_taking_back(&self, key: KeyEvent, cx: &Context) -> bool {
        !self.queued.is_empty() && cx.composer.is_empty() && cx.keys.action(Scope::Composer, key) == Some(Action::Older)
    }

    /// The completion menu if it is open, and otherwise what is queued.
    fn menu_lines(&self, width: u16, cx: &Context) -> Vec<Line<'static>> {
        cx.composer.menu_lines(width).unwrap_or_else(|| self.queued_lines(width))
    }

    /// The end of the queue stays in view, as that is where the user adds and takes back.
    fn queued_lines(&self, width: u16) -> Vec<Line<'static>> {
        let hidden = self.queued.len().saturating_sub(MAX_QUEUED_SHOWN);
        let mut lines = Vec::new();
        if hidden > 0 {
            lines.push(Line::styled(format!(" ⋮ {hidden} more"), theme().muted));
        }
        for typed in &self.queued[hidden..] {
            let typed = text::fit(&text::printable(typed), width.saturating_sub(4).into());
            lines.push(Line::styled(format!(" queued: {typed}"), theme().muted));
        }
        lines
    }

    fn has_queued_command(&self) -> bool {
        self.queued.iter().any(|typed| slash::parse(typed).is_some())
    }
}

impl Layer for Base {
    fn depth(&self) -> Depth {
        Depth::Base
    }

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled {
        match input {
            Input::Shortcut(action) => self.handle_shortcut(*action, cx),
            Input::Key(key) if self.is_taking_back(*key, cx) => cx.outbox.send(Command::TakeBack),
            Input::Key(key) => {
                self.first_press = None;
                handle_key(*key, cx);
            }
            // Some terminals paste an empty text when the clipboard holds an image.
            Input::Paste(text) if text.is_empty() => cx.outbox.perform(Effect::PasteImage),
            Input::Paste(text) => {
                cx.rhythm.mark_typed();
                cx.composer.paste(text);
                cx.composer.refresh_menu(&cx.slash_commands, &cx.outbox);
            }
            Input::Wheel { at, rows } => cx.panes.scroll_at(*at, *rows),
            Input::Click(at) => {
                if let Some(entry) = cx.panes.focus_at(*at) {
                    rows::toggle(entry, cx);
                }
            }
            Input::Message(message) => self.send_message(message, cx),
            Input::Find { query, is_next } => {
                if !cx.panes.transcript_mut().find(query, *is_next) {
                    cx.flash.show(search::NO_MATCH);
                }
            }
        }
        Handled::Taken
    }

    fn observe(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Queued(queued) => self.queued.clone_from(queued),
            Event::Unsent(text) => {
                let draft = cx.composer.take();
                cx.composer.set(format!("{text}\n{draft}").trim_end());
            }
            Event::Commands(commands) => cx.slash_commands.set_custom(commands.clone()),
            Event::Files(files) => {
                cx.composer.set_files(files.clone());
                cx.composer.refresh_menu(&cx.slash_commands, &cx.outbox);
            }
            Event::TurnFinished(_) => cx.composer.forget_files(),
            Event::ShowDiff { title, files } => cx.outbox.open(Viewer::of_diff(title, files.clone())),
            Event::ShowText { title, text } => cx.outbox.open(Viewer::of_text(title, text)),
            _ => {}
        }
    }

    fn height(&mut self, slot: Slot, room: Size, cx: &Context) -> Option<u16> {
        match slot {
            Slot::Body => Some(room.height),
            Slot::Dialog => None,
            Slot::Menu => Some(self.menu_lines(room.width, cx).len() as u16),
            Slot::Field => Some(cx.composer.field().height(room)),
        }
    }

    fn draw(&mut self, region: Region, frame: &mut Frame, cx: &mut Context) {
        match region.slot {
            Slot::Body => cx.panes.draw(cx.tasks.draw(region.area, frame), frame),
            Slot::Dialog => {}
            Slot::Menu => frame.draw_rows(&self.menu_lines(region.area.width, cx), region.area),
            Slot::Field => cx.composer.draw(region, frame),
        }
    }

    fn hints(&self, cx: &Context) -> Option<Hints> {
        let keys = &cx.keys;
        if cx.composer.has_menu() {
            return Some(Hints::new([
                keys.hint_as(Action::Send, "choose"),
                keys.hint_as(Action::NextPane, "complete"),
                keys.hint_as(Action::Escape, "close"),
            ]));
        }
        if let Some(activity) = cx.status.activity() {
            let mut hints = vec![keys.hint_as(Action::Escape, "interrupt")];
            if !self.queued.is_empty() && cx.composer.is_empty() {
                hints.push(keys.hint_as(Action::Older, "take back"));
            }
            if activity.is_command {
                hints.push(keys.hint_as(Action::Background, "background"));
            }
            hints.push(keys.hint_as(Action::Send, if self.has_queued_command() { "queue" } else { "steer" }));
            hints.push(keys.hint_as(Action::NextPane, "open a row"));
            return Some(Hints::new(hints).led_by(spinner(activity)).changing_in(SPINNER_STEP));
        }
        let mut hints = vec![keys.hint(Action::Send), keys.hint(Action::Help)];
        if cx.composer.has_chips() {
            hints.push(keys.hint_as(Action::FullOutput, "open the paste"));
        }
        if !cx.panes.transcript().is_blank() {
            hints.push(keys.hint_as(Action::NextPane, "open a row"));
        }
        hints.extend([Hint::new("@", "file"), Hint::new("/", "command"), Hint::new("!", "shell")]);
        hints.push(keys.hint(Action::NextMode));
        if cx.status.is_checking() {
            return Some(Hints::new(hints).led_by(Span::styled("◆ Checking in the background  ", theme().muted)));
        }
        Some(Hints::new(hints))
    }

    fn letters(&self, cx: &Context) -> Option<Letters> {
        if cx.composer.is_empty() { None } else { Some(Letters::Text) }
    }
}

/// Clears the draft, or interrupts the agent if there is none.
fn cancel(cx: &mut Context) {
    let draft = cx.composer.take();
    if draft.is_empty() {
        cx.outbox.send(Command::Interrupt);
    } else {
        cx.composer.add_to_history(&draft);
    }
    cx.flash.show(&format!("{} again to quit", cx.keys.label(Action::Cancel)));
}

fn handle_key(key: KeyEvent, cx: &mut Context) {
    cx.rhythm.mark_typed();
    if keys::letter(key).is_some() && !cx.composer.is_empty() {
        cx.rhythm.learn_speed();
    }
    match cx.keys.action(Scope::Composer, key) {
        Some(Action::Older) => return cx.composer.move_vertically(-1),
        Some(Action::Newer) => return cx.composer.move_vertically(1),
        Some(Action::SearchHistory) if cx.composer.has_menu() => return cx.composer.move_vertically(1),
        Some(Action::SearchHistory) => return cx.composer.search_history(),
        Some(Action::Send) if cx.composer.has_selection() => {
            let is_final = cx.composer.is_selection_final();
            cx.composer.complete();
            if is_final {
                submit(cx);
            }
            return;
        }
        Some(Action::Send) => submit(cx),
        Some(Action::Newline) => cx.composer.insert("\n"),
        Some(Action::EditDraft) => cx.outbox.perform(Effect::EditDraft),
        Some(Action::PasteImage) => cx.outbox.perform(Effect::PasteImage),
        Some(Action::DeleteToStart) => cx.composer.delete_to_line_start(),
        Some(Action::QuitIfEmpty) if cx.composer.is_empty() => cx.outbox.perform(Effect::Quit),
        _ if key.code == KeyCode::End && cx.composer.is_empty() => cx.panes.transcript_mut().follow(),
        _ => cx.composer.edit(key),
    }
    cx.composer.refresh_menu(&cx.slash_commands, &cx.outbox);
}

/// Runs the draft if it is a `/` command, and otherwise offers it to the layers as a message.
fn submit(cx: &mut Context) {
    let draft = cx.composer.take();
    let message = draft.trim_end().trim_start_matches('\n');
    if message.is_empty() {
        return;
    }
    cx.panes.transcript_mut().follow();
    let Some(invocation) = slash::parse(message) else {
        return cx.outbox.dispatch(Input::Message(message.to_owned()));
    };
    if slash::run(cx, &invocation) {
        cx.composer.add_to_history(message);
    } else {
        cx.composer.set(message);
    }
}

fn spinner(activity: &Activity) -> Span<'static> {
    let elapsed = activity.since.elapsed();
    let symbol = SPINNER[(elapsed.as_millis() / SPINNER_STEP.as_millis()) as usize % SPINNER.len()];
    let label = text::printable(&activity.label);
    Span::styled(format!("{symbol} {label} · {} s   ", elapsed.as_secs()), theme().accent)
}
