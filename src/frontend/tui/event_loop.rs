//! Waits for keys, the agent's events and signals, draws frames, and does what needs the terminal itself.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::{Context as _, Result};
use futures::StreamExt;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::app::App;
use super::context::{Context, Effect};
use super::pacing::Pacing;
use super::signals::{Signal, Signals};
use super::terminal::Screen;
use super::{attention, burst, clipboard, mouse, shell, theme};
use crate::config::Settings;
use crate::protocol::{Answer, Command, Event, Level};
use crate::text;

pub const EXIT_AGENT_FAILED: u8 = 101;
const EXIT_TERMINAL_GONE: u8 = 129;
const MAX_EVENTS_PER_FRAME: usize = 20_000;

/// Whether to go on, or to leave with an exit code.
type Next = ControlFlow<u8>;

/// Owns the terminal until it is dropped.
pub struct EventLoop<'a> {
    settings: &'a Settings,
    screen: Screen,
    signals: Signals,
    events: mpsc::UnboundedReceiver<Event>,
}

impl<'a> EventLoop<'a> {
    pub fn open(settings: &'a Settings, events: mpsc::UnboundedReceiver<Event>) -> Result<Self> {
        let signals = Signals::listen()?;
        theme::choose(settings)?;
        Ok(Self { settings, screen: Screen::open(settings.ui.mouse)?, signals, events })
    }

    /// Returns the exit code.
    pub async fn run(&mut self, app: &mut App) -> Result<u8> {
        let mut pacing = Pacing::new();
        loop {
            for event in std::iter::from_fn(|| self.events.try_recv().ok()).take(MAX_EVENTS_PER_FRAME) {
                app.handle_event(event);
                pacing.mark_changed();
            }
            if let Next::Break(code) = self.perform_effects(app).await? {
                return Ok(code);
            }
            // This is asked before drawing too, as a change that falls due during the frame needs another one.
            let due_before = app.wake_at();
            if pacing.is_frame_due() {
                self.screen.draw(|frame| app.draw(frame))?;
                self.screen.set_title(attention::title(app.phase(), &self.folder_name()))?;
                pacing.mark_drawn();
            }
            let next_frame = pacing.next_frame();
            // A frame that is pending comes first, and shows whatever has fallen due by then.
            let wake_at = next_frame.or([due_before, app.wake_at()].into_iter().flatten().min());
            tokio::select! {
                biased;
                signal = self.signals.next() => match signal {
                    Signal::Exit(code) => return Ok(code),
                    Signal::Resumed => self.screen.retake().await?,
                },
                input = self.screen.input().next() => {
                    let Some(Ok(input)) = input else { return Ok(EXIT_TERMINAL_GONE) };
                    self.handle_input(input, app).await?;
                    pacing.mark_input();
                }
                // This comes after the input, so that a busy machine never mistakes an unread key for silence.
                () = sleep_until(wake_at) => app.tick(Instant::now()),
                // While a frame is pending, events gather in the channel and are taken together.
                event = self.events.recv(), if next_frame.is_none() => match event {
                    Some(event) => app.handle_event(event),
                    None => return Ok(EXIT_AGENT_FAILED),
                },
            }
            pacing.mark_changed();
        }
    }

    fn folder_name(&self) -> String {
        self.settings.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    async fn handle_input(&mut self, first: crossterm::event::Event, app: &mut App) -> Result<()> {
        let inputs = burst::starting_with(first, self.screen.input()).await;
        let now = Instant::now();
        for input in inputs {
            if input.is_resize() {
                self.screen.announce_unread_keys()?;
            }
            if mouse::is_press(&input) {
                // A selection needs the cells of the screen, which are too many to copy after every frame.
                let shown = self.screen.draw(|frame| app.draw(frame))?;
                app.remember_frame(shown);
            }
            app.handle_input(input, now);
            if app.context().outbox.will_lend_terminal() {
                // The rest was typed ahead for the other program, and must not become a message.
                break;
            }
        }
        Ok(())
    }

    async fn perform_effects(&mut self, app: &mut App) -> Result<Next> {
        for effect in app.take_effects() {
            let lends_terminal = effect.lends_terminal();
            match self.perform(effect, app.context()).await {
                Ok(Next::Continue(())) => {}
                Ok(leave) => return Ok(leave),
                Err(error) => app.context().panes.notify(Level::Error, format!("{error:#}")),
            }
            if lends_terminal {
                self.signals.forget_keyboard_signals()?;
            }
        }
        Ok(Next::Continue(()))
    }

    async fn perform(&mut self, effect: Effect, cx: &mut Context) -> Result<Next> {
        match effect {
            Effect::Quit => return Ok(Next::Break(0)),
            Effect::RunShell(command) => return self.run_shell(command, cx).await,
            Effect::Suspend => self.screen.suspend().await?,
            Effect::Copy(text) => self.screen.copy(text)?,
            Effect::PasteImage => match clipboard::read_image().await {
                Ok(png) => cx.composer.paste_image(&png).context("cannot save the image")?,
                Err(error) => cx.panes.notify(Level::Warning, error.to_string()),
            },
            Effect::Alert(alert) if self.settings.ui.bell => {
                self.screen.send(&attention::notification(alert, &self.folder_name()))?;
            }
            Effect::Alert(_) => {}
            Effect::Redraw => self.screen.redraw()?,
            Effect::ToggleMouse => {
                if self.screen.toggle_mouse()? {
                    cx.flash.show("The wheel scrolls, and a drag copies.");
                } else {
                    cx.flash.show("The terminal has the mouse: select text as usual.");
                }
            }
            Effect::EditFile(prompt, path) => {
                self.screen.edit(&path).await?;
                cx.outbox.send(Command::Answer(prompt, Answer::Edited));
            }
            Effect::EditDraft => {
                let file = tempfile::Builder::new().suffix(".md").tempfile()?;
                std::fs::write(file.path(), cx.composer.text())?;
                self.screen.edit(file.path()).await?;
                cx.composer.set(text::read(file.path())?.trim_end());
            }
        }
        Ok(Next::Continue(()))
    }

    /// Lends the terminal to a `!` command, and hands its output to the agent.
    async fn run_shell(&mut self, command: String, cx: &Context) -> Result<Next> {
        let folder = self.settings.root.clone();
        let stop = CancellationToken::new();
        let mut next = Next::Continue(());
        let work = async {
            let stop_in_thread = stop.clone();
            let mut thread = tokio::task::spawn_blocking(move || shell::run(&command, &folder, &stop_in_thread));
            loop {
                tokio::select! {
                    result = &mut thread => return result,
                    signal = self.signals.next() => if let Signal::Exit(code) = signal {
                        next = Next::Break(code);
                        stop.cancel();
                    },
                }
            }
        };
        let result = self.screen.lend(work).await;
        if next.is_continue() {
            cx.outbox.send(Command::Shell(result???));
        }
        Ok(next)
    }
}

/// Sleeps for ever if there is no deadline.
async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
