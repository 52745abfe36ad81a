//! The command line's grammar. The doc comments on commands and arguments are the text of `--help`.
//!
//! Scripts rely on this interface: add to it, but never change what is here.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, ValueEnum};

use crate::config::{Home, Launch, Layer};
use crate::context::compress::FAILURE_BUDGET;

const EXEC_HELP: &str = "\
Example:
  coder-tui exec \"Fix the failing test\" --check \"cargo test\" --json

Exit codes:
  0  The task was completed. The report's verdict says whether checks ran.
  1  The task failed: a check fails, or a limit ran out.
  2  The input or the configuration is invalid.
  3  The task is blocked, for example by a refused action or by the provider.";

const UNDO_HELP: &str = "\
Exit codes:
  0  The files were changed back.
  1  There was nothing to undo, or a file could not be written.
  3  Nothing was changed: you have since changed the same lines, or committed the files and not given --yes.";

/// A terminal pair programmer that you need not double-check.
///
/// Without a command, it opens the full-screen interface in the current folder.
#[derive(Parser)]
#[command(name = "coder-tui", version)]
pub struct Cli {
    /// A first message, to send as soon as the interface opens
    pub prompt: Option<String>,
    /// Continue the most recent session in this folder
    #[arg(long = "continue", short = 'c')]
    pub continues: bool,
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
    #[command(flatten)]
    pub global: GlobalArgs,
}

// The arguments that every command takes. This is not a doc comment, as clap would print it.
#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct GlobalArgs {
    /// Work in this folder instead of the current one
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    /// Work in a git worktree and branch of its own, and leave your checkout alone
    #[arg(long, value_name = "NAME", global = true, num_args = 0..=1, default_missing_value = "")]
    pub worktree: Option<String>,
    #[command(flatten)]
    pub flags: Layer,
}

impl GlobalArgs {
    /// Turns the arguments into the launch of a command that does not use the full screen.
    pub fn into_launch(self) -> Result<Launch> {
        let launch = Launch {
            home: Home::locate()?,
            folder: self.folder.unwrap_or(".".into()),
            flags: self.flags,
            interactive: false,
            allowed_tools: None,
            piped_input: None,
            worktree: None,
        };
        if let Ok(root) = launch.root() {
            crate::store::follow_moved_workspace(&launch.home, &root);
        }
        Ok(launch)
    }

    /// Turns the arguments into the launch of the full-screen interface, which has other defaults.
    pub fn into_interactive_launch(self) -> Result<Launch> {
        Ok(Launch { interactive: true, ..self.into_launch()? })
    }
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Run one task without the interface, and print a report
    #[command(after_help = EXEC_HELP)]
    Exec(ExecArgs),
    /// Check a change that anyone made, and show which of its hunks the tests run. It needs no model
    #[command(after_help = super::verify::HELP)]
    Verify(super::verify::VerifyArgs),
    /// Serve an editor, such as Zed, over the Agent Client Protocol on standard input and output
    Acp(super::acp::AcpArgs),
    /// Continue an earlier session
    Resume(ResumeArgs),
    /// List, show, export or archive sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// View and correct the notes that are remembered about this project
    #[command(subcommand)]
    Mem(MemCommand),
    /// Build a project from a spec, one feature at a time
    Features(FeaturesArgs),
    /// Undo the file changes of the last turn, and keep your own
    #[command(after_help = UNDO_HELP)]
    Undo(UndoArgs),
    /// Read a build or test log from standard input, and print the lines that explain its failure
    Compress {
        /// The most characters to print
        #[arg(long, value_name = "CHARS", default_value_t = FAILURE_BUDGET)]
        budget: usize,
        /// Prefer lines that contain these words
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        query: String,
    },
    /// Print the JSON Schema of exec's input or report, the tools or the config file
    Schema {
        /// Which schema to print
        #[arg(value_name = "SCHEMA")]
        of: Schema,
    },
    /// Continue with ChatGPT, so that your plan pays for the model, or sign in to an MCP server
    Login(super::login::LoginArgs),
    /// Sign out of ChatGPT, or of an MCP server
    Logout(super::login::LoginArgs),
    /// List the known models, with their prices, context windows and efforts
    Models(super::models::ModelsArgs),
    /// Watch a scripted model fix a bug in a temporary folder; needs no API key
    Demo,
    /// Check the setup: settings, API key, the project's checks and the sandbox
    Doctor,
    /// Find out what the permission rules make of a command
    #[command(subcommand)]
    Policy(super::policy::PolicyCommand),
    /// Allow this project's own settings to apply, until they next change
    Trust,
    /// Print a completion script for a shell
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct ExecArgs {
    /// What to do, in your own words; `-` reads it from standard input. Otherwise piped input goes to the model as data
    #[arg(conflicts_with = "input")]
    pub task: Option<String>,
    /// Read the task and its options as JSON from a file, or from standard input with `-`; see `coder-tui schema input`
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long, conflicts_with = "events")]
    pub json: bool,
    /// Print each event as a line of JSON when it happens; the last one holds the report
    #[arg(long)]
    pub events: bool,
    /// Also write the report to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Only for a throwaway container: use no sandbox, ask and prohibit nothing, and leave servers running at the end
    #[arg(long, conflicts_with = "attempts")]
    pub disposable: bool,
    /// Continue the session with this id instead of starting a new one
    #[arg(long, value_name = "ID", group = "earlier_session")]
    pub resume: Option<String>,
    /// Continue the most recent session in this folder
    #[arg(long = "continue", short = 'c', group = "earlier_session")]
    pub continues: bool,
    /// With --resume or --continue: go on in a copy, and leave the original session as it is
    #[arg(long, requires = "earlier_session")]
    pub fork: bool,
    /// Try the task this many times at once, each in a private copy, and keep only the best result
    #[arg(long, value_name = "N", conflicts_with = "resume", value_parser = clap::value_parser!(u8).range(1..=i64::from(crate::tasks::MAX_ATTEMPTS)))]
    pub attempts: Option<u8>,
}

#[derive(Args)]
pub struct ResumeArgs {
    /// The session's id; without one, you choose from a list
    pub id: Option<String>,
    /// Continue the most recent session in this folder
    #[arg(long, conflicts_with = "id")]
    pub last: bool,
    /// Continue in a copy, and leave the original session as it is
    #[arg(long)]
    pub fork: bool,
}

#[derive(Args)]
pub struct UndoArgs {
    /// Restore the changes that were last undone
    #[arg(long)]
    pub redo: bool,
    /// Undo even if the files have been committed since
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct FeaturesArgs {
    #[command(subcommand)]
    pub command: FeaturesCommand,
    /// Approve the plans, the test commands and the commits without asking
    #[arg(long, short, global = true)]
    pub yes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    /// What `exec --input` reads
    Input,
    /// What `exec --json` prints
    Output,
    /// The tools that the model can call
    Tools,
    /// The config file
    Config,
}

#[derive(clap::Subcommand)]
pub enum SessionCommand {
    /// List this folder's sessions, most recent first
    List {
        /// Include the sessions of other folders, and archived ones
        #[arg(long)]
        all: bool,
    },
    /// Print a session's conversation
    Show {
        /// The session's id, from `session list`
        id: String,
    },
    /// Print a session as Markdown, as its stored records, or as a trajectory
    Export {
        /// The session's id, from `session list`
        id: String,
        /// What to print
        #[arg(long, default_value = "markdown")]
        format: super::sessions::ExportFormat,
        /// The same as --format json
        #[arg(long, conflicts_with = "format")]
        json: bool,
    },
    /// Hide a session from the lists, without deleting it
    Archive {
        /// The session's id, from `session list`
        id: String,
    },
}

#[derive(clap::Subcommand)]
pub enum MemCommand {
    /// List the entries, each with its id, state and priority
    Status,
    /// Review the entries one by one, and keep, edit or demote each
    Audit,
    /// Demote the model's entries that have a low priority or whose files are gone
    ///
    /// A demoted entry is left out of new sessions, but is not deleted.
    Prune {
        /// Demote the entries that have this name as a word instead, your own too
        #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
        module: Option<String>,
    },
    /// Replace an entry's text with your own; this also restores a demoted entry
    Override {
        /// The entry's id, from `mem status`
        id: String,
        /// The new text; without it, you are asked
        text: Option<String>,
    },
    /// Take an entry out of use; `override` brings it back
    Forget {
        /// The entry's id, from `mem status`
        id: String,
    },
    /// Put the entries back as a checkpoint has them
    Restore {
        /// The checkpoint's tag
        tag: String,
    },
    /// Show where an entry came from, and each change to it since
    History {
        /// The entry's id, from `mem status`
        id: String,
    },
    /// Save a copy of the active entries as a Markdown file
    Checkpoint {
        /// A name for the copy, such as v1.0
        #[arg(long)]
        tag: String,
        /// Also accept the proposed entries, and protect them and the active ones from automatic demotion
        #[arg(long)]
        promote: bool,
    },
}

#[derive(clap::Subcommand)]
pub enum FeaturesCommand {
    /// Write the feature list and the architecture from a spec, or update the list after the spec has changed
    Init {
        /// The file that describes what to build [default: app_spec.md or app_spec.txt]
        spec: Option<String>,
    },
    /// Implement, test, review and commit the features, one at a time
    Run {
        /// Stop after this many features
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// How many times a feature that fails is tried again before it is marked as blocked
        #[arg(long, value_name = "N", default_value_t = 2)]
        retries: u32,
    },
    /// List the features by status
    Status,
    /// Show the completion rate, each feature's time and cost, and what needs your attention
    Report {
        /// Print the report as one JSON object
        #[arg(long)]
        json: bool,
    },
}
