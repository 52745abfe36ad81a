//! `coder-tui features`: builds a project from a spec. The work itself is in `crate::features`.

use anyhow::Result;

use super::args::{FeaturesArgs, FeaturesCommand};
use super::{EXIT_SUCCESS, console};
use crate::config::{Launch, Settings};
use crate::features::{self, FeatureReport, Interruption, Project, RunLimits, RunOutcome, UserInterface};
use crate::frontend::headless;
use crate::logging::LogError;
use crate::protocol::{Event, Status};

/// Talks to the user over standard input and output.
struct Terminal {
    /// Set by `--yes`.
    confirms_everything: bool,
}

impl UserInterface for Terminal {
    fn announce(&self, message: &str) {
        console::print(&format!("{message}\n")).log_error("cannot print the progress");
    }

    fn show_event(&self, event: &Event) {
        headless::show_progress(event);
    }

    fn confirm(&self, question: &str) -> bool {
        if self.confirms_everything {
            return true;
        }
        let answer = console::ask(&format!("{question} [y/N] ")).unwrap_or_default();
        matches!(answer.to_lowercase().as_str(), "y" | "yes")
    }
}

pub async fn run(launch: &Launch, args: FeaturesArgs) -> Result<u8> {
    let settings = launch.resolve()?;
    super::start_logging(&launch.home);
    match run_command(&settings, args).await {
        Err(error) if error.is::<Interruption>() => {
            console::warn(&error.to_string());
            Ok(Status::Blocked.exit_code())
        }
        result => result,
    }
}

async fn run_command(settings: &Settings, args: FeaturesArgs) -> Result<u8> {
    let terminal = Terminal { confirms_everything: args.yes };
    match args.command {
        FeaturesCommand::Status => console::print(&features::board(settings)?)?,
        FeaturesCommand::Report { json } => {
            let report = FeatureReport::build(settings).await?;
            if json {
                console::print_verbatim(&format!("{}\n", serde_json::to_string(&report)?))?;
            } else {
                console::print(&report.to_text())?;
            }
        }
        FeaturesCommand::Init { spec } => {
            features::init(&mut Project::open(settings, &terminal)?, spec).await?;
            console::print(&format!("\n{}", features::board(settings)?))?;
        }
        FeaturesCommand::Run { limit, retries } => {
            let limits = RunLimits { max_features: limit.unwrap_or(usize::MAX), max_retries: retries };
            let outcome = features::run(&mut Project::open(settings, &terminal)?, limits).await?;
            console::print(&format!("\n{}", features::board(settings)?))?;
            if outcome == RunOutcome::SomeBlocked {
                return Ok(Status::Blocked.exit_code());
            }
        }
    }
    Ok(EXIT_SUCCESS)
}
