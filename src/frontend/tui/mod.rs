//! The full-screen front end. It knows the agent only by the protocol.

mod app;
mod burst;
mod completion;
mod composer;
mod dialog;
mod history;
mod input;
mod keys;
mod layout;
mod panes;
mod render;
pub mod setup;
mod slash;
mod terminal;
mod theme;

use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;

use self::app::{App, Effect};
pub use self::keys::Keys;
use self::terminal::Screen;
pub use self::theme::Theme;
use crate::config::Settings;
use crate::protocol::{Command, Connection, Level};
use crate::text;

/// Streaming is drawn no more often than this; a key is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
/// A run of keys is drawn once it pauses for this long, or at the next frame.
const LULL: Duration = Duration::from_millis(1);
const AGENT_FAILED: u8 = 101;
const MAX_EVENTS_A_FRAME: usize = 20_000;

/// Draws the feature list as text.
pub type Board = fn(&Settings) -> Result<String>;

/// Returns the exit code. `opening` is sent at once.
pub async fn run(
    settings: &Settings,
    keys: Keys,
    board: Board,
    connection: Connection,
    opening: Option<Command>,
) -> Result<u8> {
    let Connection { commands, mut events } = connection;
    let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let (mut interrupt, mut quit) = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
    let mut resumed = signal(SignalKind::from_raw(libc::SIGCONT))?;
    theme::choose(settings)?;
    let mut screen = Screen::open(settings.look.mouse)?;
    let mut app = App::new(settings, keys, board, commands);
    if let Some(command) = opening {
        app.send(command);
    }
    let [mut drawn_at, mut draw_at, mut input_at] = [Instant::now(); 3];
    let mut is_stale = true;
    let code = 'session: loop {
        for event in std::iter::from_fn(|| events.try_recv().ok()).take(MAX_EVENTS_A_FRAME) {
            app.receive(event);
            is_stale = true;
        }
        app.release_held_key();
        for effect in std::mem::take(&mut app.effects) {
            let lends_terminal = matches!(effect, Effect::EditFile(..) | Effect::EditDraft | Effect::Suspend);
            match effect {
                Effect::Quit => break 'session 0,
                effect => perform(effect, &mut screen, &mut app)
                    .await
                    .unwrap_or_else(|error| app.notify(Level::Error, format!("{error:#}"))),
            }
            // A Ctrl+C meanwhile was meant for the other program.
            if lends_terminal {
                (interrupt, quit) = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
            }
        }
        if is_stale && draw_at <= Instant::now() {
            screen.terminal.draw(|frame| layout::draw(frame, &mut app))?;
            (drawn_at, draw_at, is_stale) = (Instant::now(), Instant::now() + FRAME, false);
        }
        let wake_at = if is_stale { Some(draw_at) } else { app.next_change().map(|wait| Instant::now() + wait) };
        tokio::select! {
            biased;
            _ = terminate.recv() => break 143,
            _ = hang_up.recv() => break 129,
            _ = interrupt.recv() => break 130,
            _ = quit.recv() => break 131,
            _ = resumed.recv() => screen.retake().await?,
            input = screen.input().next() => {
                let Some(Ok(input)) = input else { break 129 };
                for input in burst::starting_with(input, screen.input()).await {
                    app.take_input(input);
                }
                let is_run = std::mem::replace(&mut input_at, Instant::now()).elapsed() < 2 * LULL;
                draw_at = if is_run { (input_at + LULL).min(drawn_at + FRAME) } else { input_at };
            }
            event = events.recv(), if !is_stale => match event {
                Some(event) => app.receive(event),
                None => break AGENT_FAILED,
            },
            () = tokio::time::sleep_until(wake_at.unwrap_or(drawn_at)), if wake_at.is_some() => {}
        }
        is_stale = true;
    };
    app.send(Command::Quit);
    drop(screen);
    if code == AGENT_FAILED {
        eprintln!(
            "coder-tui: an internal fault ended the session; the log in {} names it.",
            settings.launch.home.state.join("logs").display()
        );
    }
    if !settings.look.is_throwaway {
        std::io::Write::write_all(&mut std::io::stdout(), text::printable(&app.farewell()).as_bytes()).ok();
    }
    Ok(code)
}

async fn perform(effect: Effect, screen: &mut Screen, app: &mut App) -> Result<()> {
    match effect {
        Effect::Quit => {}
        Effect::Suspend => screen.suspend().await?,
        Effect::Copy(text) => screen.copy(&text)?,
        Effect::Bell => screen.ring()?,
        Effect::Redraw => screen.redraw()?,
        Effect::ToggleMouse => {
            let captures = screen.toggle_mouse()?;
            app.flash(if captures {
                "The wheel scrolls."
            } else {
                "The terminal has the mouse: select text as usual."
            });
        }
        Effect::EditFile(id, path) => {
            screen.edit(&path).await?;
            app.send(Command::Answer(id, crate::protocol::Answer::Edited));
        }
        Effect::EditDraft => {
            let file = tempfile::Builder::new().suffix(".md").tempfile()?;
            std::fs::write(file.path(), app.composer.text())?;
            screen.edit(file.path()).await?;
            app.composer.set(text::read(file.path())?.trim_end());
        }
    }
    Ok(())
}
