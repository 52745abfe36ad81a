//! The background tasks as the screen knows them.
//!
//! An open task's conversation takes the main one's place in the panes, so that scrolling, search and copying work on it.

use ratatui::layout::Rect;

use super::frame::Frame;
use super::panes::{self, Panes};
use crate::protocol::{Event, Level, Prompt, TaskEvent, TaskState, TaskSummary};

#[derive(Default)]
pub struct Tasks {
    list: Vec<TaskSummary>,
    opened: Option<Opened>,
}

struct Opened {
    name: String,
    /// The main conversation goes on out of sight.
    main_panes: Panes,
}

impl Tasks {
    pub fn opened(&self) -> Option<&str> {
        self.opened.as_ref().map(|opened| opened.name.as_str())
    }

    /// Returns the state that a task has newly reached with `event`, if it is one that calls for the user.
    pub fn call_for_user(&self, event: &Event) -> Option<TaskState> {
        let Event::Task(TaskEvent::List(list)) = event else { return None };
        let was_running =
            |task: &&TaskSummary| self.list.iter().any(|old| old.name == task.name && old.state == TaskState::Running);
        let mut states = list.iter().filter(was_running).map(|task| task.state);
        states.find(|state| matches!(state, TaskState::NeedsAnswer | TaskState::Done | TaskState::Stopped))
    }

    /// Whether the event is for the main conversation, and cannot be dealt with while a task hides that.
    pub fn must_close_for(&self, event: &Event) -> bool {
        self.opened.is_some() && matches!(event, Event::Prompt(_, Prompt::Review { .. }))
    }

    /// Gives the event to the conversation that it belongs to. `panes` are those in sight.
    pub fn route(&mut self, event: Event, panes: &mut Panes) {
        match (event, &mut self.opened) {
            (Event::Task(TaskEvent::List(list)), _) => self.list = list,
            (Event::Task(TaskEvent::Opened(name)), _) => {
                self.close(panes);
                self.opened = Some(Opened { name, main_panes: std::mem::take(panes) });
            }
            (Event::Task(TaskEvent::Closed), _) => self.close(panes),
            (Event::Task(TaskEvent::Shown(event)), Some(_)) => panes.receive(*event),
            (Event::Task(TaskEvent::Shown(_)), None) => {}
            (event, Some(opened)) => {
                // It may be the answer to what the user has just typed.
                if let Event::Notice(level @ (Level::Warning | Level::Error), text) = &event {
                    panes.notify(*level, text.clone());
                }
                opened.main_panes.receive(event);
            }
            (event, None) => panes.receive(event),
        }
    }

    /// Brings the main conversation back into sight.
    pub fn close(&mut self, panes: &mut Panes) {
        if let Some(opened) = self.opened.take() {
            *panes = opened.main_panes;
        }
    }

    /// Draws the list at the top of `area`, and returns the rest.
    pub fn draw(&self, area: Rect, frame: &mut Frame) -> Rect {
        let height = panes::tasks::height(&self.list, area.height).min(area.height);
        if height > 0 {
            panes::tasks::draw(&self.list, self.opened(), Rect { height, ..area }, frame);
        }
        Rect { y: area.y + height, height: area.height - height, ..area }
    }

    /// What to tell the user on exit.
    pub fn parting_line(&self) -> String {
        if self.list.is_empty() {
            return String::new();
        }
        let names: Vec<&str> = self.list.iter().map(|task| task.name.as_str()).collect();
        format!("Tasks that are kept for the next start in this folder: {}\n", crate::text::list(&names, 10))
    }
}
