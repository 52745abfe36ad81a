//! A text or a diff that covers the panes until the user closes it.

use crossterm::event::KeyEvent;
use ratatui::layout::Size;

use super::{page_rows, search};
use crate::frontend::tui::compositor::{Depth, Handled, Input, Layer, Letters, Region, Slot};
use crate::frontend::tui::context::Context;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{Action, Scope};
use crate::frontend::tui::panes::{DiffPane, TextPane};
use crate::frontend::tui::render::draw_border;
use crate::frontend::tui::theme::theme;
use crate::protocol::FileDiff;

/// The layer that shows the help, a command's full output, `/diff` and the like.
pub struct Viewer {
    content: Content,
    /// The rows inside the border, as last drawn.
    height: u16,
}

enum Content {
    Text(TextPane),
    Diff(Box<DiffPane>),
}

impl Viewer {
    pub fn of_text(title: &str, text: &str) -> Self {
        Self { content: Content::Text(TextPane::page(title, text)), height: 0 }
    }

    pub fn of_diff(title: &str, files: Vec<FileDiff>) -> Self {
        Self { content: Content::Diff(Box::new(DiffPane::showing(title, files))), height: 0 }
    }

    /// Opens the list of keys and commands, with the keys of `first` at the top.
    pub fn open_help(cx: &mut Context, first: Option<Scope>) {
        let mut help =
            "In the composer, @ attaches a file, / runs a command and ! runs your own shell command.\n\n".to_owned();
        help += &cx.keys.help(first);
        help += "Commands\n";
        for command in cx.slash_commands.all() {
            help += &format!("  /{:29} {}\n", command.name, command.help);
        }
        cx.outbox.open(Self::of_text("Help", &help));
    }

    fn scroll(&mut self, rows: isize) {
        match &mut self.content {
            Content::Text(text) => text.scroll(rows),
            Content::Diff(diff) => diff.scroll(rows),
        }
    }

    fn handle_key(&mut self, key: KeyEvent, cx: &Context) -> Handled {
        match (cx.keys.action(Scope::Viewer, key), &mut self.content) {
            (Some(Action::Close), _) => return Handled::Closed,
            (Some(Action::LineDown), _) => self.scroll(1),
            (Some(Action::LineUp), _) => self.scroll(-1),
            (Some(Action::Top), Content::Text(text)) => text.scroll(isize::MIN),
            (Some(Action::Bottom), Content::Text(text)) => text.scroll(isize::MAX),
            (Some(end @ (Action::Top | Action::Bottom)), Content::Diff(diff)) => diff.navigate(end),
            (_, Content::Diff(diff)) => {
                if let Some(action) = cx.keys.action(Scope::Review, key) {
                    diff.navigate(action);
                }
            }
            (_, Content::Text(_)) => {}
        }
        Handled::Taken
    }
}

impl Layer for Viewer {
    fn depth(&self) -> Depth {
        Depth::Viewer
    }

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled {
        match (input, &mut self.content) {
            (Input::Key(key), _) => return self.handle_key(*key, cx),
            (Input::Shortcut(Action::Escape | Action::Cancel | Action::FullOutput), _) => return Handled::Closed,
            (Input::Shortcut(Action::PageUp), _) => self.scroll(-page_rows(self.height)),
            (Input::Shortcut(Action::PageDown), _) => self.scroll(page_rows(self.height)),
            (Input::Wheel { rows, .. }, _) => self.scroll(*rows),
            // These would act on the panes, which are covered.
            (Input::Click(_) | Input::Shortcut(Action::NextPane), _) => {}
            (Input::Find { query, is_next }, Content::Text(text)) => {
                if !text.find(query, *is_next) {
                    cx.flash.show(search::NO_MATCH);
                }
            }
            _ => return Handled::Passed,
        }
        Handled::Taken
    }

    fn height(&mut self, slot: Slot, room: Size, _cx: &Context) -> Option<u16> {
        if slot == Slot::Body { Some(room.height) } else { None }
    }

    fn draw(&mut self, region: Region, frame: &mut Frame, _cx: &mut Context) {
        let title = match &self.content {
            Content::Text(text) => text.title().to_owned(),
            Content::Diff(diff) => diff.title(),
        };
        let inside = draw_border(frame, region.area, &title, theme().accent);
        self.height = inside.height;
        match &mut self.content {
            Content::Text(text) => text.draw(inside, frame),
            Content::Diff(diff) => diff.draw(inside, frame),
        }
    }

    fn hints(&self, cx: &Context) -> Option<Hints> {
        let actions = [Action::Close, Action::LineDown, Action::LineUp, Action::Top, Action::Bottom, Action::PageDown];
        Some(Hints::new(actions.map(|action| cx.keys.hint(action))))
    }

    fn letters(&self, _cx: &Context) -> Option<Letters> {
        Some(Letters::Commands)
    }
}
