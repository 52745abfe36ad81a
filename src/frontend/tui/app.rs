//! The whole interface, apart from the terminal: it takes input and the agent's events, and draws frames.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossterm::event::{self, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position};
use tokio::sync::mpsc;

use super::attention::{Alert, Phase};
use super::composer::{Composer, paste};
use super::compositor::{Compositor, Input, Letters};
use super::context::{Context, Effect, Outbox};
use super::frame::Frame;
use super::hints::Flash;
use super::keys::{self, Keys, Scope};
use super::layers::{self, Base, Dialogs, OpenTask, Rows};
use super::mouse::Mouse;
use super::panes::Panes;
use super::rhythm::Rhythm;
use super::slash::SlashCommands;
use super::status::Status;
use super::tasks::Tasks;
use crate::protocol::{Command, Event, Level, TaskState, Verdict};

const WHEEL_ROWS: isize = 3;
/// How soon to look again for syntax colours that another thread is working out.
const COLOUR_POLL: Duration = Duration::from_millis(16);
/// A user who has pressed no key for this long has probably looked away.
const AWAY_AFTER: Duration = Duration::from_secs(15);

/// The stack of layers, and the state that they share.
pub struct App {
    compositor: Compositor,
    cx: Context,
    mouse: Mouse,
    /// Whether the terminal's window has the keyboard.
    has_focus: bool,
    /// When to draw again, if the last frame lacked some syntax colours.
    recolour_at: Option<Instant>,
}

impl App {
    pub fn new(
        keys: Keys,
        status: Status,
        slash_commands: SlashCommands,
        history_file: PathBuf,
        commands: mpsc::UnboundedSender<Command>,
    ) -> Self {
        let mut compositor = Compositor::default();
        compositor.open(Box::new(Base::default()));
        compositor.open(Box::new(OpenTask));
        compositor.open(Box::new(Dialogs::default()));
        compositor.open(Box::new(Rows));
        let cx = Context {
            keys,
            status,
            panes: Panes::default(),
            tasks: Tasks::default(),
            composer: Composer::new(history_file),
            rhythm: Rhythm::new(),
            slash_commands,
            flash: Flash::default(),
            outbox: Outbox::new(commands),
        };
        Self { compositor, cx, mouse: Mouse::default(), has_focus: true, recolour_at: None }
    }

    /// Calls the user back, if they have looked away.
    fn alert(&mut self, alert: Alert) {
        if !self.has_focus || self.cx.rhythm.last_key().elapsed() > AWAY_AFTER {
            self.cx.outbox.perform(Effect::Alert(alert));
        }
    }

    pub fn phase(&self) -> Phase {
        if self.compositor.awaits_answer() {
            Phase::Waiting
        } else if self.cx.status.activity().is_some() {
            Phase::Working
        } else {
            Phase::Ready
        }
    }

    pub fn context(&mut self) -> &mut Context {
        &mut self.cx
    }

    pub fn send(&self, command: Command) {
        self.cx.outbox.send(command);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.cx.outbox.take_effects()
    }

    /// Acts on an event that came from the terminal at `now`.
    pub fn handle_input(&mut self, event: event::Event, now: Instant) {
        let input = match event {
            event::Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.mouse.reset();
                match keys::typed_char(key) {
                    Some(_) => self.cx.rhythm.record_text(now),
                    None => self.cx.rhythm.record_key(now),
                }
                Some(self.key_input(key))
            }
            event::Event::Paste(pasted) => match paste::prepare(pasted) {
                Ok(text) => {
                    self.cx.rhythm.record_text(now);
                    Some(Input::Paste(text))
                }
                Err(error) => return self.cx.panes.notify(Level::Warning, error.to_string()),
            },
            event::Event::Mouse(mouse) => self.mouse_input(mouse, now),
            event::Event::FocusGained | event::Event::FocusLost => {
                self.has_focus = event == event::Event::FocusGained;
                None
            }
            _ => None,
        };
        if let Some(input) = input {
            self.compositor.dispatch(&input, &mut self.cx);
        }
    }

    fn key_input(&self, key: KeyEvent) -> Input {
        let is_text = keys::letter(key).is_some() && self.compositor.letters(&self.cx) == Some(Letters::Text);
        match self.cx.keys.action(Scope::Anywhere, key) {
            Some(action) if !is_text => Input::Shortcut(action),
            _ => Input::Key(key),
        }
    }

    /// Text is copied as soon as it is selected, since the terminal's own copy key knows nothing of the selection.
    fn mouse_input(&mut self, event: MouseEvent, now: Instant) -> Option<Input> {
        let at = Position::new(event.column, event.row);
        let mut selected = None;
        match event.kind {
            MouseEventKind::ScrollUp => return Some(Input::Wheel { at, rows: -WHEEL_ROWS }),
            MouseEventKind::ScrollDown => return Some(Input::Wheel { at, rows: WHEEL_ROWS }),
            MouseEventKind::Down(MouseButton::Left) => selected = self.mouse.press(at),
            MouseEventKind::Drag(MouseButton::Left) => self.mouse.drag(at),
            MouseEventKind::Up(MouseButton::Left) => selected = self.mouse.release(now),
            _ => {}
        }
        if selected.is_some() {
            layers::copy(&mut self.cx, selected);
        }
        None
    }

    /// Acts on an event from the agent.
    pub fn handle_event(&mut self, event: Event) {
        match &event {
            Event::Prompt(..) => {
                // A drag holds the screen still, which would hide the prompt.
                self.mouse.reset();
                self.alert(Alert::Prompt);
            }
            Event::Task(_) => match self.cx.tasks.call_for_user(&event) {
                Some(TaskState::NeedsAnswer) => self.alert(Alert::Prompt),
                Some(_) => self.alert(Alert::TurnEnded),
                None => {}
            },
            Event::TurnFinished(_) => self.alert(Alert::TurnEnded),
            Event::Rechecked(report) | Event::Checked(report) if report.verdict == Verdict::Failed => {
                self.alert(Alert::CheckFailed);
            }
            Event::OpenEditor(prompt, path) => self.cx.outbox.perform(Effect::EditFile(*prompt, path.clone())),
            // The events so far were a replay, which must not ring or open anything.
            Event::Resumed => drop(self.cx.outbox.take_effects()),
            _ => {}
        }
        if self.cx.tasks.must_close_for(&event) {
            OpenTask::close(&mut self.cx);
        }
        self.cx.status.observe(&event);
        self.compositor.observe(&event, &mut self.cx);
        self.cx.tasks.route(event, &mut self.cx.panes);
    }

    /// Does whatever has become due with time.
    pub fn tick(&mut self, now: Instant) {
        if let Some(at) = self.mouse.take_click(now) {
            self.compositor.dispatch(&Input::Click(at), &mut self.cx);
        }
        self.compositor.tick(now, &mut self.cx);
        // Straight after a key's frame, this would keep the processor from the terminal that is reading the frame.
        self.cx.panes.transcript_mut().lay_out_page_above();
    }

    /// When the screen will next change by itself. `None` lets an idle session sleep.
    pub fn wake_at(&self) -> Option<Instant> {
        [self.compositor.wake_at(&self.cx), self.cx.flash.ends_at(), self.recolour_at, self.mouse.click_due_at()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let [top, middle, bottom] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        frame.render_widget(self.cx.status.line(top.width), top);
        self.compositor.draw(middle, frame, &mut self.cx);
        let hints = self.cx.flash.line().unwrap_or_else(|| self.compositor.hints(&self.cx).line(bottom.width));
        frame.render_widget(hints, bottom);
        self.mouse.draw(frame.buffer_mut());
        let awaits_colours = self.cx.panes.transcript_mut().take_awaits_colours();
        self.recolour_at = if awaits_colours { Some(Instant::now() + COLOUR_POLL) } else { None };
    }

    /// Takes note of the frame in which the user is about to select text.
    pub fn remember_frame(&mut self, shown: &Buffer) {
        self.mouse.remember(shown);
    }

    /// The text to leave in the terminal's scrollback on exit.
    pub fn parting_summary(&self) -> String {
        let mut summary = self.cx.status.parting_summary();
        if self.cx.panes.transcript().has_messages() {
            summary += &format!("Resume with: coder-tui resume {}\n", self.cx.status.session());
        }
        summary
    }
}
