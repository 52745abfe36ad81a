//! `coder-tui verify`: gives the verdict and the evidence for a change that anyone made. It needs no model and no key.

use anyhow::Result;
use clap::Args;

use super::args::GlobalArgs;
use crate::agent;
use crate::edit::working_change;
use crate::frontend::headless::{self, Format, Output};
use crate::protocol::{Command, Mode};
use crate::workspace::Workspace;

pub const HELP: &str = "\
Examples:
  coder-tui verify                      what you have not committed yet
  coder-tui verify --base origin/main   all that your branch changes

Exit codes:
  0  No check fails because of the change. The verdict says whether any test ran.
  1  A check fails, a failing test was deleted or skipped, or --require-tests is not met.
  2  The arguments or the configuration are invalid.
  3  A check that you named cannot run.";

#[derive(Args)]
pub struct VerifyArgs {
    /// Compare with where HEAD branched from this commit, instead of with HEAD
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Print the report as one JSON object
    #[arg(long, conflicts_with = "github")]
    json: bool,
    /// Also print annotations for GitHub Actions
    #[arg(long)]
    github: bool,
    /// Also write the report to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<std::path::PathBuf>,
}

pub async fn run(global: GlobalArgs, args: VerifyArgs) -> Result<u8> {
    let mut launch = global.into_launch()?;
    // Running the project's checks is just what the user has asked for. They stay sandboxed, and deny rules still hold.
    launch.flags.mode.get_or_insert(Mode::Bypass);
    let settings = launch.resolve()?;
    let workspace = Workspace::of(&settings);
    let change = working_change(&workspace, args.base.as_deref(), settings.command_timeout)?;
    let format = if args.json {
        Format::Json
    } else if args.github {
        // An annotation's path starts at the repository's top, and ours at the workspace.
        let below_top = workspace.git.as_ref().and_then(|git| workspace.root.strip_prefix(&git.top).ok());
        Format::GitHub(below_top.map(ToOwned::to_owned).unwrap_or_default())
    } else {
        Format::AnnotatedDiff
    };
    let output = Output::new(format, args.report.as_deref())?;

    super::start_logging(&launch.home);
    let (connection, task) = agent::start_verifying(settings, change)?;
    let result = headless::run(connection, Command::Check, output).await;
    super::wait_for_shutdown(task).await;
    result
}
