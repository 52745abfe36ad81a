//! Wiring: from the command line to a front end and an agent.

mod args;
mod demo;
mod exec;
mod features;
mod info;
mod mem;
mod sessions;
mod undo;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tokio::task::JoinHandle;

use self::args::{Cli, Common, Subcommand};
use crate::config::{Home, Launch, ProjectConfig, Settings, create_private_dir};
use crate::frontend::tui::{self, setup};
use crate::protocol::Command;
use crate::store::Stored;
use crate::{agent, logging, text};

const INVALID: u8 = 2;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let run_all = || {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let code = runtime.block_on(run(cli));
        // A scan or a search may still be under way, and nobody wants its result.
        runtime.shutdown_background();
        code
    };
    ExitCode::from(run_all().unwrap_or_else(|error| {
        writeln!(std::io::stderr(), "coder-tui: {}", text::printable(&format!("{error:#}"))).ok();
        INVALID
    }))
}

async fn run(cli: Cli) -> Result<u8> {
    let Cli { common, prompt, subcommand } = cli;
    match subcommand {
        None => {
            interactive(
                common.launch(true)?,
                None,
                prompt.filter(|prompt| !prompt.trim().is_empty()).map(Command::Send),
            )
            .await
        }
        Some(Subcommand::Exec(args)) => exec::run(common, args).await,
        Some(Subcommand::Resume { id, last, fork }) => sessions::resume(common, id, last, fork).await,
        Some(Subcommand::Session(command)) => sessions::run(&common.launch(false)?, command),
        Some(Subcommand::Mem(command)) => mem::run(&common.launch(false)?, command),
        Some(Subcommand::Features { command, yes }) => features::run(&common.launch(false)?, command, yes).await,
        Some(Subcommand::Undo { redo }) => undo::run(&common.launch(false)?, redo),
        Some(Subcommand::Compress { budget, query }) => info::compress(budget, &query),
        Some(Subcommand::Schema { of }) => info::schema(of),
        Some(Subcommand::Demo) => demo::run().await,
        Some(Subcommand::Doctor) => info::doctor(&common.launch(false)?).await,
        Some(Subcommand::Trust) => trust(&common.launch(false)?),
        Some(Subcommand::Completions { shell }) => info::completions(shell),
    }
}

impl Common {
    fn launch(self, interactive: bool) -> Result<Launch> {
        Ok(Launch {
            home: Home::locate()?,
            folder: self.folder.unwrap_or(".".into()),
            flags: self.flags,
            interactive,
            allowed_tools: None,
        })
    }
}

/// A reader that stops early, as `head` does, is no error.
fn print(text: &str) -> Result<u8> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(0),
    }
}

/// One line from standard input; `None` at its end.
fn ask(question: &str) -> Option<String> {
    eprint!("{}", text::printable(question));
    std::io::stdin().lines().next()?.ok().map(|answer| answer.trim().to_owned())
}

fn need_terminal() -> Result<()> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    ensure!(
        has_terminal,
        "the full-screen interface needs a terminal; in a script or a pipe, use `coder-tui exec \"TASK\"`"
    );
    Ok(())
}

async fn interactive(launch: Launch, stored: Option<Stored>, opening: Option<Command>) -> Result<u8> {
    need_terminal()?;
    let mut settings = launch.resolve()?;
    while settings.endpoint.lacks_key() {
        ensure!(
            settings.endpoint.key_variable == "OPENAI_API_KEY",
            "no API key: set {}",
            settings.endpoint.key_variable
        );
        match setup::run(&settings).await? {
            setup::SetupResult::Quit => return Ok(INVALID),
            setup::SetupResult::Demo => return demo::run().await,
            setup::SetupResult::Configured => settings = launch.resolve()?,
        }
    }
    show(settings, stored, opening).await
}

async fn show(settings: Settings, stored: Option<Stored>, opening: Option<Command>) -> Result<u8> {
    let keys = tui::Keys::of(&settings)?;
    start_logging(&settings.launch.home);
    let (connection, agent) = agent::start(settings.clone(), stored)?;
    finish(tui::run(&settings, keys, crate::features::report::board, connection, opening).await, agent).await
}

/// Lets the agent end its commands. Should that hang, they still end with this process.
async fn finish(code: Result<u8>, agent: JoinHandle<()>) -> Result<u8> {
    tokio::time::timeout(Duration::from_secs(5), agent).await.ok();
    code
}

/// The work goes on without a log.
fn start_logging(home: &Home) {
    let folder = home.state.join("logs");
    // There is nowhere to report this error, as it is the log that failed.
    _ = create_private_dir(&folder).map_err(anyhow::Error::from).and_then(|()| logging::start(&folder));
}

fn trust(launch: &Launch) -> Result<u8> {
    let Some(project) = ProjectConfig::load(&launch.root()?, &launch.home)? else {
        return print("This project has no settings of its own.\n");
    };
    project.trust()?;
    print(&text::printable(&format!("{}\n\nTrusted, until any of this changes.\n", project.describe())))
}
