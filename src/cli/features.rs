//! `coder-tui features`: builds a project from a spec. The work itself is in `crate::features`.

use anyhow::{Result, bail};
use clap::{Args, FromArgMatches};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::args::{FeaturesArgs, FeaturesCommand};
use super::{EXIT_SUCCESS, console};
use crate::config::{Launch, Settings};
use crate::features::{self, FeatureReport, Interruption, Project, Question, RunEvent, RunLimits, UserInterface};
use crate::frontend::headless;
use crate::logging::LogError;
use crate::protocol::{Connection, Status};

/// Talks to the user over standard input and output.
struct Terminal {
    /// Set by `--yes`.
    confirms_everything: bool,
}

impl UserInterface for Terminal {
    fn show(&self, event: RunEvent) {
        if let RunEvent::Session(event) = &event {
            headless::show_progress(event);
        } else if let Some(line) = event.describe() {
            console::print(&format!("{line}\n")).log_error("cannot print the progress");
        }
    }

    fn confirm(&self, Question { text, diff, impact }: &Question) -> bool {
        if self.confirms_everything {
            console::print(impact).log_error("cannot print the progress");
            return true;
        }
        let answer = console::ask(&format!("{diff}\n{impact}{text} [y/N] ")).unwrap_or_default();
        matches!(answer.to_lowercase().as_str(), "y" | "yes")
    }
}

pub async fn run(launch: &Launch, args: FeaturesArgs) -> Result<u8> {
    let settings = features::resolve_settings(launch)?;
    super::start_logging(&launch.home);
    match run_command(&settings, args).await {
        Err(error) if error.is::<Interruption>() => {
            console::warn(&format!("{error:#}"));
            Ok(Status::Blocked.exit_code())
        }
        result => result,
    }
}

/// Starts a run as a background task of the TUI, given the words that followed `/features run`.
pub fn start_run(settings: Settings, words: String) -> Result<(Connection, JoinHandle<()>)> {
    let grammar = FeaturesArgs::augment_args(clap::Command::new("/features"));
    let parsed = grammar.try_get_matches_from(["/features", "run"].into_iter().chain(words.split_whitespace()));
    match parsed.and_then(|matches| FeaturesArgs::from_arg_matches(&matches)) {
        Ok(FeaturesArgs { command: FeaturesCommand::Run { limit, retries }, yes }) => {
            Ok(features::start(settings, run_limits(limit, retries), yes))
        }
        _ => bail!("`/features run` takes only --limit N, --retries N and --yes"),
    }
}

fn run_limits(limit: Option<usize>, retries: u32) -> RunLimits {
    RunLimits { max_features: limit.unwrap_or(usize::MAX), max_retries: retries }
}

async fn run_command(settings: &Settings, args: FeaturesArgs) -> Result<u8> {
    let terminal = Terminal { confirms_everything: args.yes };
    // A signal ends the process, and the next run goes on from the last step that was saved.
    let open_project = || Project::open(settings, &terminal, CancellationToken::new());
    match args.command {
        FeaturesCommand::Status => console::print(&features::board(settings)?)?,
        FeaturesCommand::Report { json } => {
            let report = FeatureReport::measure(settings, args.yes).await?;
            if json {
                console::print_verbatim(&format!("{}\n", serde_json::to_string(&report)?))?;
            } else {
                console::print(&report.to_text())?;
            }
        }
        FeaturesCommand::Init { spec } => {
            features::init(&mut open_project()?, spec).await?;
            console::print(&format!("\n{}", features::board(settings)?))?;
        }
        FeaturesCommand::Run { limit, retries } => {
            let report = features::run(&mut open_project()?, run_limits(limit, retries)).await?;
            console::print(&format!("\n{}\n{}", features::board(settings)?, report.to_text()))?;
            return Ok(report.status().exit_code());
        }
    }
    Ok(EXIT_SUCCESS)
}
