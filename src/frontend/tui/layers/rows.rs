//! The keys for the selected row of the conversation. Letters are never among them, so typing always goes on below.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Size;
use ratatui::text::{Line, Span};

use super::{Viewer, copy, page_rows};
use crate::frontend::tui::compositor::{Depth, Handled, Input, Layer, Letters, Region, Slot};
use crate::frontend::tui::context::Context;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{self, Action, Hint, Scope};
use crate::frontend::tui::panes::Entry;
use crate::frontend::tui::theme::theme;
use crate::protocol::Command;

/// The layer passes all input while no row is selected.
pub struct Rows;

impl Layer for Rows {
    fn depth(&self) -> Depth {
        Depth::Rows
    }

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled {
        let Some(selected) = cx.panes.transcript().selected() else { return Handled::Passed };
        let page = page_rows(cx.panes.focused_height());
        match input {
            Input::Key(key) => return handle_key(*key, selected, cx),
            Input::Shortcut(Action::Escape | Action::Cancel) => cx.panes.focus_home(),
            Input::Shortcut(Action::PageUp) => cx.panes.transcript_mut().scroll_with_selection(-page),
            Input::Shortcut(Action::PageDown) => cx.panes.transcript_mut().scroll_with_selection(page),
            Input::Wheel { rows, .. } => cx.panes.transcript_mut().scroll_with_selection(*rows),
            Input::Shortcut(Action::FullOutput) => open_in_viewer(selected, cx),
            Input::Shortcut(Action::Copy) => {
                let source = cx.panes.transcript().entry(selected).source();
                copy(cx, Some(source));
            }
            Input::Paste(_) => {
                cx.panes.transcript_mut().deselect();
                return Handled::Passed;
            }
            _ => return Handled::Passed,
        }
        Handled::Taken
    }

    /// An empty composer gives its row to a reminder of where the keys go.
    fn height(&mut self, slot: Slot, _room: Size, cx: &Context) -> Option<u16> {
        let is_selecting = cx.panes.transcript().selected().is_some();
        if slot == Slot::Field && is_selecting && cx.composer.is_empty() { Some(1) } else { None }
    }

    fn draw(&mut self, region: Region, frame: &mut Frame, _cx: &mut Context) {
        let reminder = Line::from(vec![
            Span::styled(" ▲ Keys go to the selected row.", theme().accent),
            Span::styled(" To write a message, just type it.", theme().muted),
        ]);
        frame.render_widget(reminder, region.area);
    }

    fn hints(&self, cx: &Context) -> Option<Hints> {
        let transcript = cx.panes.transcript();
        let selected = transcript.selected()?;
        let keys = &cx.keys;
        let mut hints = vec![Hint::new("↑↓", "select")];
        if transcript.entry(selected).can_expand() {
            hints.push(keys.hint_as(Action::Send, if transcript.is_expanded(selected) { "fold" } else { "expand" }));
        }
        hints.extend([
            keys.hint_as(Action::FullOutput, "view all"),
            keys.hint_as(Action::Copy, "copy"),
            keys.hint_as(Action::Escape, "back"),
        ]);
        Some(Hints::new(hints))
    }

    fn letters(&self, _cx: &Context) -> Option<Letters> {
        None
    }
}

fn handle_key(key: KeyEvent, selected: usize, cx: &mut Context) -> Handled {
    let action = if keys::letter(key).is_some() { None } else { cx.keys.action(Scope::Composer, key) };
    let transcript = cx.panes.transcript_mut();
    match (action, key.code) {
        (Some(Action::Older), _) => transcript.move_selection(-1),
        (Some(Action::Newer), _) => transcript.move_selection(1),
        (_, KeyCode::Home) => transcript.move_selection(isize::MIN),
        (_, KeyCode::End) => transcript.move_selection(isize::MAX),
        (Some(Action::Send), _) => toggle(selected, cx),
        _ => {
            transcript.deselect();
            return Handled::Passed;
        }
    }
    // A prompt that opens now must not take the next of these keys for its answer.
    cx.rhythm.mark_typed();
    Handled::Taken
}

/// Expands or folds an entry, and asks the agent for the output that it needs.
pub fn toggle(index: usize, cx: &mut Context) {
    if let Some(call) = cx.panes.transcript_mut().toggle(index) {
        cx.outbox.send(Command::ReadOutput(call));
    }
}

fn open_in_viewer(index: usize, cx: &mut Context) {
    match cx.panes.transcript().entry(index) {
        Entry::Call(call) => cx.outbox.send(Command::ShowOutput(call.id())),
        Entry::Applied(edit) => cx.outbox.open(Viewer::of_diff("Applied", edit.files().to_vec())),
        entry => cx.outbox.open(Viewer::of_text("Full text", &entry.source())),
    }
}
