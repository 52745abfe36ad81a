//! While a task is open, messages go to it, and Esc goes back to the main conversation.

use ratatui::layout::Size;

use crate::frontend::tui::compositor::{Depth, Handled, Input, Layer, Letters, Region, Slot};
use crate::frontend::tui::context::Context;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{Action, Hint};
use crate::protocol::{Command, TaskCommand};

/// The layer passes all input while no task is open.
pub struct OpenTask;

impl OpenTask {
    pub fn close(cx: &mut Context) {
        cx.tasks.close(&mut cx.panes);
        cx.outbox.send(Command::Task(TaskCommand::Close));
    }
}

impl Layer for OpenTask {
    fn depth(&self) -> Depth {
        Depth::Task
    }

    fn handle_input(&mut self, input: &Input, cx: &mut Context) -> Handled {
        if cx.tasks.opened().is_none() {
            return Handled::Passed;
        }
        match input {
            Input::Message(message) if message.starts_with('!') => {
                cx.composer.set(message);
                cx.flash.show("A ! command runs in your own files, so leave the task first.");
            }
            Input::Message(message) => {
                cx.composer.add_to_history(message);
                cx.outbox.send(Command::Task(TaskCommand::Steer(message.clone())));
                cx.flash.show("Sent. The task reads it at its next step.");
            }
            Input::Shortcut(Action::Escape) if !cx.composer.has_menu() => Self::close(cx),
            // Below, it would interrupt the main conversation, which is out of sight.
            Input::Shortcut(Action::Cancel) if cx.composer.is_empty() => Self::close(cx),
            _ => return Handled::Passed,
        }
        Handled::Taken
    }

    fn height(&mut self, _slot: Slot, _room: Size, _cx: &Context) -> Option<u16> {
        None
    }

    fn draw(&mut self, _region: Region, _frame: &mut Frame, _cx: &mut Context) {}

    fn hints(&self, cx: &Context) -> Option<Hints> {
        if cx.tasks.opened().is_none() || cx.composer.has_menu() {
            return None;
        }
        Some(Hints::new([
            cx.keys.hint_as(Action::Escape, "back"),
            cx.keys.hint_as(Action::Send, "steer the task"),
            Hint::new("/tasks stop", "stop it"),
            Hint::new("/merge", "review its changes"),
        ]))
    }

    fn letters(&self, _cx: &Context) -> Option<Letters> {
        None
    }
}
