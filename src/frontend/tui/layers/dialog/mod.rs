//! The layer for the agent's prompts, which are shown one at a time.
//!
//! This file keeps the queue of prompts. A [`Dialog`] decides which keys reach its prompt, with the help of the
//! [`gate`], and a [`form`] knows what one kind of prompt shows and answers.

mod comment;
mod form;
mod gate;
mod guide;
mod list;
mod open;
mod panel;
mod permission;
mod review;
#[cfg(test)]
mod tests;

use std::time::Instant;

use ratatui::layout::Size;

use self::form::Kind;
use self::open::{Dialog, Keyboard, Outcome};
use crate::frontend::tui::compositor::{Depth, Handled, Input, Layer, Letters, Region, Slot};
use crate::frontend::tui::context::Context;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::hints::Hints;
use crate::protocol::{Command, Event, Prompt, PromptId};

/// The open prompts. The layer passes all input while there are none.
#[derive(Default)]
pub struct Dialogs {
    /// The first is the one in sight.
    queue: Vec<Dialog>,
    in_sight: Option<PromptId>,
    /// The review whose diff is in the diff pane.
    in_diff_pane: Option<PromptId>,
}

impl Dialogs {
    fn position(&self, id: PromptId) -> Option<usize> {
        self.queue.iter().position(|dialog| dialog.id() == id)
    }

    /// Opens a prompt, or replaces the one with the same id.
    fn open(&mut self, id: PromptId, prompt: &Prompt, cx: &mut Context) {
        let Some(index) = self.position(id) else { return self.queue.push(Dialog::new(id, prompt)) };
        self.queue[index].replace(prompt, cx);
        if self.in_diff_pane == Some(id) {
            self.queue[index].fill_pane(cx);
        }
    }

    fn close(&mut self, id: PromptId, cx: &mut Context) {
        if let Some(index) = self.position(id) {
            self.queue.remove(index).abandon_keys(cx);
        }
    }

    /// Brings the right dialog into sight. A review waits for any other prompt, which may be about that review,
    /// but nothing takes the keyboard from a comment that is being written.
    fn arrange(&mut self, cx: &mut Context) {
        self.queue.sort_by_key(|dialog| (dialog.comment().is_none(), dialog.kind() == Kind::Review));
        let first = self.queue.first().map(Dialog::id);
        if self.in_sight != first {
            self.in_sight = first;
            for dialog in &mut self.queue {
                dialog.start_afresh(cx);
            }
        }
        let review = self.queue.iter().find(|dialog| dialog.kind() == Kind::Review);
        if self.in_diff_pane != review.map(Dialog::id) {
            self.in_diff_pane = review.map(Dialog::id);
            cx.panes.close_review();
            match review {
                Some(review) => review.fill_pane(cx),
                None => cx.panes.unzoom(),
            }
        }
    }

    fn conclude(&mut self, outcome: Outcome, cx: &mut Context) -> Handled {
        let handled = match outcome {
            Outcome::Passed => Handled::Passed,
            Outcome::Taken => Handled::Taken,
            Outcome::Answered(answer) => {
                cx.outbox.send(Command::Answer(self.queue.remove(0).id(), answer));
                Handled::Taken
            }
        };
        self.arrange(cx);
        handled
    }
}

impl Layer for Dialogs {
    fn depth(&self) -> Depth {
        Depth::Dialog
    }

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled {
        let Some(dialog) = self.queue.first_mut() else { return Handled::Passed };
        let outcome = dialog.handle_input(input, cx);
        self.conclude(outcome, cx)
    }

    fn observe(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Prompt(id, prompt) => self.open(*id, prompt, cx),
            Event::PromptClosed(id) => self.close(*id, cx),
            Event::Preview(id, preview) if self.in_diff_pane == Some(*id) => {
                if let Some(review) = cx.panes.diff_mut().review_state_mut() {
                    review.set_preview(preview.clone());
                }
            }
            Event::ReviewEvidence(id, evidence) if self.in_diff_pane == Some(*id) => {
                if let Some(review) = cx.panes.diff_mut().review_state_mut() {
                    review.set_evidence(evidence.clone());
                }
            }
            _ => return,
        }
        self.arrange(cx);
    }

    fn height(&mut self, slot: Slot, room: Size, cx: &Context) -> Option<u16> {
        let dialog = self.queue.first_mut()?;
        match (slot, dialog.comment()) {
            (Slot::Dialog, _) => dialog.panel_height(room),
            (Slot::Field, Some(comment)) => Some(comment.field().height(room)),
            (Slot::Field, None) if dialog.keyboard(cx) == Keyboard::Prompt => Some(1),
            _ => None,
        }
    }

    fn draw(&mut self, region: Region, frame: &mut Frame, cx: &mut Context) {
        let Some(dialog) = self.queue.first_mut() else { return };
        match (region.slot, dialog.comment()) {
            (Slot::Field, Some(comment)) => comment.field().draw(region, frame),
            (Slot::Field, None) => frame.render_widget(guide::in_place_of_composer(dialog, cx), region.area),
            _ => dialog.draw_panel(region.area, frame, cx),
        }
    }

    fn hints(&self, cx: &Context) -> Option<Hints> {
        let dialog = self.queue.first()?;
        if cx.composer.has_menu() { None } else { Some(guide::hints(dialog, cx)) }
    }

    fn letters(&self, cx: &Context) -> Option<Letters> {
        let dialog = self.queue.first()?;
        if dialog.comment().is_some() || dialog.pending().is_some() {
            Some(Letters::Text)
        } else if dialog.keyboard(cx) == Keyboard::Prompt {
            Some(Letters::Commands)
        } else {
            None
        }
    }

    fn awaits_answer(&self) -> bool {
        !self.queue.is_empty()
    }

    fn wake_at(&self, cx: &Context) -> Option<Instant> {
        let dialog = self.queue.first()?;
        if let Some(pending) = dialog.pending() {
            return pending.due;
        }
        let ready_at = dialog.ready_at(cx);
        if ready_at > Instant::now() { Some(ready_at) } else { None }
    }

    fn tick(&mut self, now: Instant, cx: &mut Context) {
        if let Some(dialog) = self.queue.first_mut() {
            let outcome = dialog.tick(now, cx);
            self.conclude(outcome, cx);
        }
    }
}
