//! The screen as a stack of layers.
//!
//! Input goes to the top layer first, and each layer either takes it or passes it to the one below. The screen is
//! divided into slots, and each slot is drawn by the highest layer that has something to put there.

use std::collections::BTreeMap;
use std::time::Instant;

use crossterm::event::KeyEvent;
use ratatui::layout::{Constraint, Layout, Position, Rect, Size};

use super::context::Context;
use super::frame::Frame;
use super::hints::Hints;
use super::keys::Action;
use crate::protocol::Event;

const MAX_FIELD_ROWS: u16 = 10;
/// The rows that a dialog leaves for the status line, the hints and a glimpse of the panes.
const ROWS_BESIDE_DIALOG: u16 = 5;

/// Something for the layers to act on.
pub enum Input {
    /// A key that is not a shortcut.
    Key(KeyEvent),
    /// An action that works anywhere, such as closing or paging.
    Shortcut(Action),
    Paste(String),
    Wheel {
        at: Position,
        rows: isize,
    },
    Click(Position),
    /// A message that the user sent from the composer.
    Message(String),
    /// A search for `query`, which with `is_next` goes on from the last match.
    Find {
        query: String,
        is_next: bool,
    },
}

/// What a layer did with an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handled {
    Taken,
    Passed,
    /// The layer took the input, and is to be removed.
    Closed,
}

/// A layer's place in the stack, from the bottom up. There is at most one layer at each depth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Base,
    Task,
    Dialog,
    Rows,
    Viewer,
    Search,
}

/// The parts of the screen between the status line and the hints, from the top down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// The panes. It gets the rows that the other slots leave.
    Body,
    Dialog,
    /// The completion menu, or the queued messages.
    Menu,
    /// The text field.
    Field,
}

/// What a layer does with letters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Letters {
    /// They are text, even those that are bound to a shortcut.
    Text,
    /// They are commands, so no field shows a caret.
    Commands,
}

/// Where a layer is to draw.
#[derive(Clone, Copy)]
pub struct Region {
    pub slot: Slot,
    pub area: Rect,
    /// Whether a text field should show the caret.
    pub has_caret: bool,
}

/// One layer of the screen.
pub trait Layer {
    fn depth(&self) -> Depth;

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled;

    /// Sees each of the agent's events before the panes do.
    fn observe(&mut self, _event: &Event, _cx: &mut Context) {}

    /// The rows that the layer wants of `slot`, within `room`. `None` leaves the slot to the layers below.
    fn height(&mut self, slot: Slot, room: Size, cx: &Context) -> Option<u16>;

    /// Draws a slot for which the layer gave a height.
    fn draw(&mut self, region: Region, frame: &mut Frame, cx: &mut Context);

    /// The keys to show in the bottom line. `None` leaves the line to the layers below.
    fn hints(&self, cx: &Context) -> Option<Hints>;

    /// `None` leaves the letters to the layers below.
    fn letters(&self, cx: &Context) -> Option<Letters>;

    /// Whether the agent waits for an answer from this layer.
    fn awaits_answer(&self) -> bool {
        false
    }

    /// When the layer will next change without any input. While no layer names a time, the program sleeps.
    fn wake_at(&self, _cx: &Context) -> Option<Instant> {
        None
    }

    /// Does whatever has become due with time.
    fn tick(&mut self, _now: Instant, _cx: &mut Context) {}
}

/// What a layer can ask of the compositor. It is done once the current input has been handled.
pub enum Request {
    /// Adds a layer, in place of any other at its depth.
    Open(Box<dyn Layer>),
    /// Sends a further input through the stack, from the top.
    Dispatch(Input),
}

/// The stack of layers.
#[derive(Default)]
pub struct Compositor {
    layers: BTreeMap<Depth, Box<dyn Layer>>,
}

/// The layer that has a slot in this frame, and the rows that it wants.
#[derive(Clone, Copy, Default)]
struct Claim {
    owner: Option<Depth>,
    height: u16,
}

impl Compositor {
    pub fn open(&mut self, layer: Box<dyn Layer>) {
        self.layers.insert(layer.depth(), layer);
    }

    /// Offers `input` to each layer from the top down, until one takes it.
    pub fn dispatch(&mut self, input: &Input, cx: &mut Context) {
        let mut closed = None;
        for (depth, layer) in self.layers.iter_mut().rev() {
            match layer.handle_input(input, cx) {
                Handled::Passed => continue,
                Handled::Taken => {}
                Handled::Closed => closed = Some(*depth),
            }
            break;
        }
        if let Some(depth) = closed {
            self.layers.remove(&depth);
        }
        self.serve_requests(cx);
    }

    pub fn observe(&mut self, event: &Event, cx: &mut Context) {
        for layer in self.layers.values_mut() {
            layer.observe(event, cx);
        }
        self.serve_requests(cx);
    }

    pub fn tick(&mut self, now: Instant, cx: &mut Context) {
        for layer in self.layers.values_mut() {
            layer.tick(now, cx);
        }
        self.serve_requests(cx);
    }

    fn serve_requests(&mut self, cx: &mut Context) {
        for request in cx.outbox.take_requests() {
            match request {
                Request::Open(layer) => self.open(layer),
                Request::Dispatch(input) => self.dispatch(&input, cx),
            }
        }
    }

    pub fn wake_at(&self, cx: &Context) -> Option<Instant> {
        let layers = self.layers.values().filter_map(|layer| layer.wake_at(cx));
        layers.chain(self.hints(cx).changes_at()).min()
    }

    pub fn awaits_answer(&self) -> bool {
        self.layers.values().any(|layer| layer.awaits_answer())
    }

    pub fn letters(&self, cx: &Context) -> Option<Letters> {
        self.layers.values().rev().find_map(|layer| layer.letters(cx))
    }

    pub fn hints(&self, cx: &Context) -> Hints {
        self.layers.values().rev().find_map(|layer| layer.hints(cx)).unwrap_or_default()
    }

    /// Draws every slot into `area`.
    pub fn draw(&mut self, area: Rect, frame: &mut Frame, cx: &mut Context) {
        let screen_height = frame.area().height;
        let room = |height: u16| Size::new(area.width, height);
        let body = self.claim(Slot::Body, room(area.height), cx);
        let menu = self.claim(Slot::Menu, room(area.height), cx);
        let field = self.claim(Slot::Field, room((screen_height / 3).min(MAX_FIELD_ROWS)), cx);
        let dialog_rows = screen_height.saturating_sub(field.height + ROWS_BESIDE_DIALOG).max(3);
        let dialog = self.claim(Slot::Dialog, room(dialog_rows), cx);

        let areas: [Rect; 4] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(dialog.height),
            Constraint::Length(menu.height),
            Constraint::Length(field.height),
        ])
        .areas(area);
        let claims = [(Slot::Body, body), (Slot::Dialog, dialog), (Slot::Menu, menu), (Slot::Field, field)];
        let has_caret = self.letters(cx) != Some(Letters::Commands);
        for ((slot, claim), area) in claims.into_iter().zip(areas) {
            if let Some(layer) = claim.owner.and_then(|depth| self.layers.get_mut(&depth)) {
                layer.draw(Region { slot, area, has_caret }, frame, cx);
            }
        }
    }

    fn claim(&mut self, slot: Slot, room: Size, cx: &Context) -> Claim {
        for (depth, layer) in self.layers.iter_mut().rev() {
            if let Some(height) = layer.height(slot, room, cx) {
                return Claim { owner: Some(*depth), height };
            }
        }
        Claim::default()
    }
}
