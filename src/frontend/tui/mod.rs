//! The full-screen front end. It knows the agent only through the protocol.
//!
//! The [`EventLoop`] hands the terminal's input and the agent's events to the [`App`], which is a stack of layers
//! (see [`compositor`]), and carries out the effects that the layers ask for.

mod app;
mod attention;
mod burst;
mod clipboard;
mod composer;
mod compositor;
mod context;
mod event_loop;
mod field;
mod frame;
mod hints;
mod keys;
mod layers;
mod mouse;
mod pacing;
mod panes;
mod render;
mod repaint;
mod rhythm;
pub mod setup;
mod shell;
mod signals;
mod slash;
#[cfg(test)]
mod snapshots;
mod status;
mod tasks;
mod terminal;
mod theme;

use std::io::Write;

use anyhow::Result;

use self::app::App;
use self::event_loop::{EXIT_AGENT_FAILED, EventLoop};
pub use self::keys::Keys;
use self::slash::SlashCommands;
use self::status::Status;
pub use self::theme::Theme;
use crate::config::Settings;
use crate::logging::LogError;
use crate::protocol::{Command, Connection};
use crate::text;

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
    let own_settings = settings.clone();
    let slash_commands = SlashCommands::new(Box::new(move || board(&own_settings)));
    let history_file = settings.launch.home.workspace(&settings.root).join("prompts.json");
    let mut event_loop = EventLoop::open(settings, connection.events)?;
    let mut app = App::new(keys, Status::new(settings), slash_commands, history_file, connection.commands);
    if let Some(command) = opening {
        app.send(command);
    }
    let code = event_loop.run(&mut app).await?;

    app.send(Command::Quit);
    drop(event_loop);
    if code == EXIT_AGENT_FAILED {
        let logs = settings.launch.home.state.join("logs");
        eprintln!("coder-tui: an internal error ended the session. The log in {} has the details.", logs.display());
    }
    if !settings.ui.is_throwaway {
        let summary = app.context().tasks.parting_line() + &app.parting_summary();
        std::io::stdout().write_all(text::printable(&summary).as_bytes()).log_error("cannot print the summary");
    }
    Ok(code)
}
