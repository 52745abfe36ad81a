//! The command line: parses the arguments and runs the command that they name.
//!
//! Each command returns the process's exit code. An error that reaches `main` is printed and gives exit code 2.

mod acp;
mod args;
mod atif;
mod console;
mod demo;
mod doctor;
mod exec;
mod features;
mod info;
mod interactive;
mod login;
mod memory;
mod models;
mod policy;
mod sessions;
mod transcript;
mod undo;
mod verify;
mod worktree;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::task::JoinHandle;

use self::args::{Cli, Subcommand};
use crate::config::{Home, Launch, ProjectConfig, create_private_dir};
use crate::features::DEFAULT_WORKTREE;
use crate::logging::{self, LogError};
use crate::protocol::Command;
use crate::text;

const EXIT_SUCCESS: u8 = 0;
/// The arguments, the input or the configuration are invalid.
const EXIT_INVALID: u8 = 2;
const MAX_SHUTDOWN_WAIT: Duration = Duration::from_secs(5);

pub fn main() -> ExitCode {
    match run_on_runtime(Cli::parse_from(worktree::separate_from_next_word(std::env::args_os().collect()))) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            // If standard error is closed, there is nowhere left to report to.
            _ = writeln!(std::io::stderr(), "coder-tui: {}", text::printable(&format!("{error:#}")));
            ExitCode::from(EXIT_INVALID)
        }
    }
}

fn run_on_runtime(cli: Cli) -> Result<u8> {
    let runtime = crate::agent::new_runtime()?;
    let result = runtime.block_on(run(cli));
    // A scan or a search may still be running. Nobody needs its result, so do not wait for it.
    runtime.shutdown_background();
    result
}

async fn run(cli: Cli) -> Result<u8> {
    let Cli { global, prompt, continues, subcommand } = cli;
    let worktree_name = global.worktree.clone();
    let Some(subcommand) = subcommand else {
        let first_command = prompt.filter(|prompt| !prompt.trim().is_empty()).map(Command::Send);
        let mut launch = global.into_interactive_launch()?;
        let _worktree = worktree::enter(&mut launch, worktree_name.as_deref())?;
        let mut stored = None;
        if continues {
            interactive::require_terminal()?;
            stored = Some(sessions::reopen_most_recent(&mut launch, false)?);
        }
        return interactive::run(launch, stored, first_command).await;
    };
    if continues {
        bail!("--continue takes no command; to go on without the interface, use `coder-tui exec --continue \"TASK\"`");
    }
    match subcommand {
        Subcommand::Exec(args) => exec::run(global, args).await,
        Subcommand::Features(args) => {
            let mut launch = global.into_launch()?;
            let name = worktree_name.as_deref().map(|name| if name.is_empty() { DEFAULT_WORKTREE } else { name });
            let _worktree = worktree::enter(&mut launch, name)?;
            features::run(&launch, args).await
        }
        _ if worktree_name.is_some() => bail!("--worktree is only for the interface, `exec` and `features`"),
        Subcommand::Verify(args) => verify::run(global, args).await,
        Subcommand::Acp(args) => acp::run(global, args).await,
        Subcommand::Resume(args) => sessions::resume(global, args).await,
        Subcommand::Session(command) => sessions::run(&global.into_launch()?, command),
        Subcommand::Mem(command) => memory::run(&global.into_launch()?, command),
        Subcommand::Undo(args) => undo::run(&global.into_launch()?, args),
        Subcommand::Compress { budget, query } => info::compress(budget, &query),
        Subcommand::Schema { of } => info::schema(of),
        Subcommand::Login(args) => login::login(&global.into_launch()?, args).await,
        Subcommand::Logout(args) => login::logout(&global.into_launch()?, args).await,
        Subcommand::Models(args) => models::run(&global.into_launch()?, args).await,
        Subcommand::Demo => demo::run().await,
        Subcommand::Doctor => doctor::run(&global.into_launch()?).await,
        Subcommand::Policy(command) => policy::run(global, command).await,
        Subcommand::Trust => trust(&global.into_launch()?),
        Subcommand::Completions { shell } => info::completions(shell),
    }
}

/// Gives the agent time to stop its commands. If that takes too long, they still end with this process.
async fn wait_for_shutdown(agent: JoinHandle<()>) {
    if let Some(result) = tokio::time::timeout(MAX_SHUTDOWN_WAIT, agent).await.log_error("the agent did not stop") {
        result.log_error("the agent crashed");
    }
}

/// Starts the log file. If that fails, the work goes on without a log.
fn start_logging(home: &Home) {
    let folder = home.state.join("logs");
    // There is nowhere to report this error, as it is the log that failed.
    _ = create_private_dir(&folder).map_err(anyhow::Error::from).and_then(|()| logging::start(&folder));
}

/// Runs `coder-tui trust`.
fn trust(launch: &Launch) -> Result<u8> {
    match ProjectConfig::load(&launch.root()?, &launch.home)? {
        None => console::print("This project has no settings of its own.\n")?,
        Some(project) => {
            project.trust()?;
            console::print(&format!(
                "{}\n\nTrusted. If any of this changes, you must trust it again.\n",
                project.describe()
            ))?;
        }
    }
    Ok(EXIT_SUCCESS)
}
