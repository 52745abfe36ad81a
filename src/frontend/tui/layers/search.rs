//! The search field. It only collects the query; the highest layer that has text to search does the searching.

use ratatui::layout::Size;

use crate::frontend::tui::compositor::{Depth, Handled, Input, Layer, Letters, Region, Slot};
use crate::frontend::tui::context::Context;
use crate::frontend::tui::field::TextField;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{Action, Scope};

pub const NO_MATCH: &str = "No further match.";

/// The layer that is open while the user searches.
pub struct Search {
    field: TextField,
}

impl Search {
    pub fn new() -> Self {
        Self { field: TextField::new(" find › ", "Search") }
    }
}

impl Layer for Search {
    fn depth(&self) -> Depth {
        Depth::Search
    }

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled {
        let mut is_next = false;
        match input {
            Input::Shortcut(Action::Escape | Action::Cancel) => {
                cx.panes.transcript_mut().end_search();
                return Handled::Closed;
            }
            Input::Shortcut(Action::Find) => is_next = true,
            Input::Key(key) => match cx.keys.action(Scope::Composer, *key) {
                Some(Action::Send | Action::Older) => is_next = true,
                _ => self.field.handle_key(*key),
            },
            Input::Paste(text) => self.field.insert(text),
            _ => return Handled::Passed,
        }
        cx.rhythm.mark_typed();
        cx.outbox.dispatch(Input::Find { query: self.field.text(), is_next });
        Handled::Taken
    }

    fn height(&mut self, slot: Slot, room: Size, _cx: &Context) -> Option<u16> {
        if slot == Slot::Field { Some(self.field.height(room)) } else { None }
    }

    fn draw(&mut self, region: Region, frame: &mut Frame, _cx: &mut Context) {
        self.field.draw(region, frame);
    }

    fn hints(&self, cx: &Context) -> Option<Hints> {
        Some(Hints::new([cx.keys.hint_as(Action::Send, "next match"), cx.keys.hint_as(Action::Escape, "close")]))
    }

    fn letters(&self, _cx: &Context) -> Option<Letters> {
        Some(Letters::Text)
    }
}
