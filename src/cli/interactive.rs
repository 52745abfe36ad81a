//! Starts the full-screen interface, with an agent behind it.

use std::io::IsTerminal;

use anyhow::{Result, ensure};

use super::{EXIT_INVALID, demo, login};
use crate::config::{CHATGPT_PROVIDER, Launch, Settings, Vendor};
use crate::frontend::tui::{self, setup};
use crate::protocol::Command;
use crate::store::StoredSession;
use crate::tasks;

/// Runs the interface, after the setup screen if there is no API key yet.
///
/// `stored` is a session to resume, and `first_command` is sent to the agent at once.
pub async fn run(mut launch: Launch, stored: Option<StoredSession>, first_command: Option<Command>) -> Result<u8> {
    require_terminal()?;
    let mut settings = launch.resolve()?;
    if settings.endpoint.lacks_key() {
        if let Some(exit_code) = set_up(&mut launch).await? {
            return Ok(exit_code);
        }
        settings = launch.resolve()?;
    }
    run_with_settings(settings, stored, first_command).await
}

/// Shows the setup screen until there is a key. Returns an exit code if the user quits, or sees the demo instead.
pub async fn set_up(launch: &mut Launch) -> Result<Option<u8>> {
    loop {
        let settings = launch.resolve()?;
        if !settings.endpoint.lacks_key() {
            return Ok(None);
        }
        let variable = &settings.endpoint.key_variable;
        // The setup screen cannot store the key of a provider that names a variable of its own.
        ensure!(variable == Vendor::of(settings.endpoint.api).key_variables[0], "no API key: set {variable}");
        match setup::run(&settings).await? {
            setup::SetupResult::Quit => return Ok(Some(EXIT_INVALID)),
            setup::SetupResult::Demo => return demo::run().await.map(Some),
            setup::SetupResult::SignIn => {
                login::continue_with_chatgpt(&launch.home).await?;
                launch.flags.provider = Some(CHATGPT_PROVIDER.to_owned());
            }
            setup::SetupResult::Configured => {}
        }
    }
}

/// Runs the interface with settings that are already complete.
pub async fn run_with_settings(
    settings: Settings,
    stored: Option<StoredSession>,
    first_command: Option<Command>,
) -> Result<u8> {
    let keys = tui::Keys::of(&settings)?;
    super::start_logging(&settings.launch.home);
    let (connection, agent) = tasks::start(settings.clone(), stored, Some(super::features::start_run))?;
    let result = tui::run(&settings, keys, crate::features::board, connection, first_command).await;
    super::wait_for_shutdown(agent).await;
    result
}

pub fn require_terminal() -> Result<()> {
    ensure!(
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal(),
        "the full-screen interface needs a terminal; in a script or a pipe, use `coder-tui exec \"TASK\"`"
    );
    Ok(())
}
