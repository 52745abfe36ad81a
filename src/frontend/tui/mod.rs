//! The full-screen front end. It knows the agent only through the protocol.
//!
//! This file is the event loop. It hands the terminal's input and the agent's events to the [`App`], which is a stack
//! of layers (see [`compositor`]), and carries out the effects that the layers ask for.

mod app;
mod burst;
mod composer;
mod compositor;
mod context;
mod field;
mod hints;
mod keys;
mod layers;
mod pacing;
mod panes;
mod render;
pub mod setup;
mod signals;
mod slash;
mod status;
mod terminal;
mod theme;

use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use futures::StreamExt;
use tokio::sync::mpsc;

use self::app::App;
use self::context::Effect;
pub use self::keys::Keys;
use self::pacing::Pacing;
use self::signals::{Signal, Signals};
use self::terminal::Screen;
pub use self::theme::Theme;
use crate::config::Settings;
use crate::logging::LogError;
use crate::protocol::{Answer, Command, Connection, Event, Level};
use crate::text;

const EXIT_AGENT_FAILED: u8 = 101;
const EXIT_TERMINAL_GONE: u8 = 129;
const MAX_EVENTS_PER_FRAME: usize = 20_000;

/// Renders the feature list as text. It is passed in because a front end may not import `features`.
pub type Board = fn(&Settings) -> Result<String>;

/// Runs the interface until the user leaves, and returns the exit code. `opening` is sent to the agent at once.
pub async fn run(
    settings: &Settings,
    keys: Keys,
    board: Board,
    connection: Connection,
    opening: Option<Command>,
) -> Result<u8> {
    let signals = Signals::listen()?;
    theme::choose(settings)?;
    let screen = Screen::open(settings.ui.mouse)?;
    let app = App::new(settings, keys, board, connection.commands);
    if let Some(command) = opening {
        app.send(command);
    }
    let mut event_loop = EventLoop { app, screen, signals, events: connection.events };
    let code = event_loop.run().await?;

    let EventLoop { app, screen, .. } = event_loop;
    app.send(Command::Quit);
    drop(screen);
    if code == EXIT_AGENT_FAILED {
        let logs = settings.launch.home.state.join("logs");
        eprintln!("coder-tui: an internal error ended the session. The log in {} has the details.", logs.display());
    }
    if !settings.ui.is_throwaway {
        let summary = app.parting_summary();
        std::io::stdout().write_all(text::printable(&summary).as_bytes()).log_error("cannot print the summary");
    }
    Ok(code)
}

struct EventLoop {
    app: App,
    screen: Screen,
    signals: Signals,
    events: mpsc::UnboundedReceiver<Event>,
}

impl EventLoop {
    /// Returns the exit code.
    async fn run(&mut self) -> Result<u8> {
        let mut pacing = Pacing::new();
        loop {
            for event in std::iter::from_fn(|| self.events.try_recv().ok()).take(MAX_EVENTS_PER_FRAME) {
                self.app.handle_event(event);
                pacing.mark_changed();
            }
            self.app.tick();
            for effect in self.app.take_effects() {
                if matches!(effect, Effect::Quit) {
                    return Ok(0);
                }
                if let Err(error) = self.perform(effect).await {
                    self.app.context().panes.notify(Level::Error, format!("{error:#}"));
                }
            }
            if pacing.is_frame_due() {
                self.screen.draw(|frame| self.app.draw(frame))?;
                pacing.mark_drawn();
            }
            let next_frame = pacing.next_frame();
            tokio::select! {
                biased;
                signal = self.signals.next() => match signal {
                    Signal::Exit(code) => return Ok(code),
                    Signal::Resumed => self.screen.retake().await?,
                },
                input = self.screen.input().next() => {
                    let Some(Ok(input)) = input else { return Ok(EXIT_TERMINAL_GONE) };
                    for input in burst::starting_with(input, self.screen.input()).await {
                        self.app.handle_input(input);
                    }
                    pacing.mark_input();
                }
                // While a frame is pending, events gather in the channel and are taken together.
                event = self.events.recv(), if next_frame.is_none() => match event {
                    Some(event) => self.app.handle_event(event),
                    None => return Ok(EXIT_AGENT_FAILED),
                },
                () = sleep_until(next_frame.or_else(|| self.app.wake_at())) => {}
            }
            pacing.mark_changed();
        }
    }

    async fn perform(&mut self, effect: Effect) -> Result<()> {
        let lends_terminal = matches!(effect, Effect::EditFile(..) | Effect::EditDraft | Effect::Suspend);
        let result = perform(effect, &mut self.screen, &mut self.app).await;
        if lends_terminal {
            self.signals.forget_keyboard_signals()?;
        }
        result
    }
}

async fn perform(effect: Effect, screen: &mut Screen, app: &mut App) -> Result<()> {
    let cx = app.context();
    match effect {
        Effect::Quit => {}
        Effect::Suspend => screen.suspend().await?,
        Effect::Copy(text) => screen.copy(&text)?,
        Effect::Bell => screen.ring()?,
        Effect::Redraw => screen.redraw()?,
        Effect::ToggleMouse => {
            if screen.toggle_mouse()? {
                cx.flash.show("The wheel scrolls.");
            } else {
                cx.flash.show("The terminal has the mouse: select text as usual.");
            }
        }
        Effect::EditFile(prompt, path) => {
            screen.edit(&path).await?;
            cx.outbox.send(Command::Answer(prompt, Answer::Edited));
        }
        Effect::EditDraft => {
            let file = tempfile::Builder::new().suffix(".md").tempfile()?;
            std::fs::write(file.path(), cx.composer.text())?;
            screen.edit(file.path()).await?;
            cx.composer.set(text::read(file.path())?.trim_end());
        }
    }
    Ok(())
}

/// Sleeps for ever if there is no deadline.
async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
