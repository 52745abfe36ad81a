//! The command line. A public interface: add to it, never change it.

use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};

use crate::config::Layer;
use crate::context::compress::FAILURE_BUDGET;

/// A terminal pair programmer that you need not double-check.
#[derive(Parser)]
#[command(name = "coder-tui", version)]
pub struct Cli {
    /// Sent at once
    pub prompt: Option<String>,
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct Common {
    /// Work in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Layer,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Run one task without a screen, and print a report
    Exec(Exec),
    /// Go on with an earlier session; without an id, pick one
    Resume {
        id: Option<String>,
        /// The latest in this folder
        #[arg(long, conflicts_with = "id")]
        last: bool,
        /// Go on in a copy
        #[arg(long)]
        fork: bool,
    },
    /// List, show, export or archive sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// See and correct what is remembered of this project
    #[command(subcommand)]
    Mem(MemCommand),
    /// Build a project from a spec, one feature at a time
    Features {
        #[command(subcommand)]
        command: FeaturesCommand,
        /// Approve the plans and the commits without asking
        #[arg(long, short, global = true)]
        yes: bool,
    },
    /// Take back the last turn in this workspace
    Undo {
        /// Bring back what was last undone
        #[arg(long)]
        redo: bool,
    },
    /// Cut a failing log down to the failure, from standard input to standard output
    Compress {
        #[arg(long, value_name = "CHARS", default_value_t = FAILURE_BUDGET)]
        budget: usize,
        /// Prefer lines with these words
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        query: String,
    },
    /// Print a JSON Schema
    Schema { of: Schema },
    /// Take a tour with a replayed model; needs no key
    Demo,
    /// Report the settings in force and what the sandbox enforces
    Doctor,
    /// Apply this project's own settings, until they change
    Trust,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Exec {
    /// What to do; `-` reads it from standard input
    #[arg(conflicts_with = "input")]
    pub task: Option<String>,
    /// The task as a JSON object, from a file or `-`; see `coder-tui schema input`
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long, conflicts_with = "events")]
    pub json: bool,
    /// Print one JSON event a line, the report last
    #[arg(long)]
    pub events: bool,
    /// Go on with this session
    #[arg(long, value_name = "ID")]
    pub resume: Option<String>,
    /// With --resume: go on in a copy
    #[arg(long, requires = "resume")]
    pub fork: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    Input,
    Output,
    Tools,
    Config,
}

#[derive(clap::Subcommand)]
pub enum SessionCommand {
    /// This folder's sessions, the latest first
    List {
        /// Those of every folder, and archived ones
        #[arg(long)]
        all: bool,
    },
    /// Print the conversation
    Show { id: String },
    /// Print it as Markdown, with its diffs
    Export {
        id: String,
        /// Print the journal's records instead, one a line
        #[arg(long)]
        json: bool,
    },
    /// Hide it from the list and the picker
    Archive { id: String },
}

#[derive(clap::Subcommand)]
pub enum MemCommand {
    /// List the entries
    Status,
    /// Go through them, keeping, editing or demoting each
    Audit,
    /// Demote the entries that have lost priority or their files
    Prune {
        /// Demote all that are about this module instead
        #[arg(long, value_name = "NAME")]
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        module: Option<String>,
    },
    /// Replace an entry's text with your own
    Override { id: String, text: Option<String> },
    /// Show where an entry came from, and what has happened to it
    History { id: String },
    /// Keep a copy of the index as it is now
    Checkpoint {
        #[arg(long)]
        tag: String,
        /// Also pin its entries against demotion, and accept the proposed ones
        #[arg(long)]
        promote: bool,
    },
}

#[derive(clap::Subcommand)]
pub enum FeaturesCommand {
    /// Have the feature list and the architecture written, or brought in line with a changed spec
    Init {
        /// [default: app_spec.md or app_spec.txt]
        spec: Option<String>,
    },
    /// Work through the list
    Run {
        /// Stop after this many features
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// How often a feature goes back to the developer before it is blocked
        #[arg(long, value_name = "N", default_value_t = 2)]
        retries: u32,
    },
    /// Show the board
    Status,
    /// Show rates, time, cost, and what needs attention
    Report {
        #[arg(long)]
        json: bool,
    },
}
