//! `coder-tui resume` and `coder-tui session`: the commands that work on stored sessions.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::args::{GlobalArgs, ResumeArgs, SessionCommand};
use super::transcript::{self, Diffs};
use super::{EXIT_SUCCESS, atif, console, interactive};
use crate::config::{Home, Launch};
use crate::protocol::{Command, Event};
use crate::store::{self, JournalContents, Record, SessionSummary, StoredSession};
use crate::text;

/// What `session export` prints.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ExportFormat {
    /// The conversation, with the diff of each edit
    Markdown,
    /// The stored records, one JSON object a line
    Json,
    /// A trajectory for Harbor
    Atif,
}

/// The folder in which a resumed session goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum ResumeFolder {
    /// The one in which it ran before, if that still exists.
    Original,
    /// The one that the user has named.
    Named,
}

impl ResumeFolder {
    /// Chooses the original folder, unless the user has named one.
    pub fn unless_named(folder: Option<&PathBuf>) -> Self {
        if folder.is_some() { Self::Named } else { Self::Original }
    }
}

/// Runs `coder-tui resume`.
pub async fn resume(global: GlobalArgs, args: ResumeArgs) -> Result<u8> {
    interactive::require_terminal()?;
    let folder = ResumeFolder::unless_named(global.folder.as_ref());
    let mut launch = global.into_interactive_launch()?;
    let id = if args.last { Some(most_recent_id(&launch)?) } else { args.id };
    let Some(id) = id else {
        // This command opens the list from which the user picks a session.
        return interactive::run(launch, None, Some(Command::Resume { fork: args.fork })).await;
    };
    let stored = reopen(&mut launch, folder, &id, args.fork)?;
    interactive::run(launch, Some(stored), None).await
}

/// Opens a stored session, or with `fork` a copy of it.
///
/// `launch` takes on the session's folder, agent profile, provider and model, except where the user has named others.
pub fn reopen(launch: &mut Launch, folder: ResumeFolder, id: &str, fork: bool) -> Result<StoredSession> {
    let summary = SessionSummary::find(&launch.home, id)?;
    if folder == ResumeFolder::Original && summary.root.is_dir() {
        launch.folder = summary.root;
    }
    let stored = StoredSession::open(&launch.home, &summary.id, fork)?;
    if let Some(setup) = stored.last_setup() {
        let flags = &mut launch.flags;
        if flags.agent.is_none() {
            flags.agent = setup.agent.clone();
        }
        let user_named_endpoint = flags.provider.is_some() || flags.base_url.is_some() || flags.api.is_some();
        if setup.provider.is_some() && !user_named_endpoint {
            flags.provider = setup.provider.clone();
            flags.model.get_or_insert_with(|| setup.model.clone());
        }
    }
    Ok(stored)
}

/// Opens the most recent session of the launch's folder, for `--continue`.
pub fn reopen_most_recent(launch: &mut Launch, fork: bool) -> Result<StoredSession> {
    let id = most_recent_id(launch)?;
    reopen(launch, ResumeFolder::Named, &id, fork)
}

fn most_recent_id(launch: &Launch) -> Result<String> {
    let sessions = store::sessions(&launch.home, Some(&launch.root()?));
    let most_recent = sessions.into_iter().find(|session| !session.is_archived);
    Ok(most_recent.context("there is no session in this folder yet")?.id)
}

/// Runs `coder-tui session`.
pub fn run(launch: &Launch, command: SessionCommand) -> Result<u8> {
    let home = &launch.home;
    match command {
        SessionCommand::List { all: false } => list_in_folder(launch)?,
        SessionCommand::List { all: true } => list_all(home)?,
        SessionCommand::Show { id } => console::print(&transcript::to_markdown(read_events(home, &id)?, Diffs::Omit))?,
        SessionCommand::Export { id, json: true, .. } => export(home, &id, ExportFormat::Json)?,
        SessionCommand::Export { id, format, .. } => export(home, &id, format)?,
        SessionCommand::Archive { id } => archive(home, &id)?,
    }
    Ok(EXIT_SUCCESS)
}

fn list_in_folder(launch: &Launch) -> Result<()> {
    let mut sessions = store::sessions(&launch.home, Some(&launch.root()?));
    sessions.retain(|session| !session.is_archived);
    if sessions.is_empty() {
        console::warn("No sessions in this folder. Add --all to list those of every folder.");
    }
    for session in &sessions {
        console::print(&format!("{}\n", list_line(session)))?;
    }
    Ok(())
}

fn list_all(home: &Home) -> Result<()> {
    let sessions = store::sessions(home, None);
    if sessions.is_empty() {
        console::warn("No sessions yet.");
    }
    for session in &sessions {
        let archived = if session.is_archived { ", archived" } else { "" };
        console::print(&format!("{}  ({}{archived})\n", list_line(session), session.root.display()))?;
    }
    Ok(())
}

fn list_line(session: &SessionSummary) -> String {
    format!("{}  {:>12}  {}", session.id, session.age(), session.task)
}

fn export(home: &Home, id: &str, format: ExportFormat) -> Result<()> {
    match format {
        ExportFormat::Markdown => console::print(&transcript::to_markdown(read_events(home, id)?, Diffs::Include)),
        ExportFormat::Json => export_records(home, id),
        ExportFormat::Atif => export_trajectory(home, id),
    }
}

fn export_trajectory(home: &Home, id: &str) -> Result<()> {
    let session = SessionSummary::find(home, id)?;
    let (lines, damaged) = session.read_lines()?;
    warn_of_damage(damaged);
    let trajectory = atif::trajectory(&session.id, lines).context("that session has no messages")?;
    console::print_verbatim(&format!("{trajectory:#}\n"))
}

fn export_records(home: &Home, id: &str) -> Result<()> {
    for record in read_journal(home, id)? {
        console::print_verbatim(&format!("{}\n", serde_json::to_string(&record)?))?;
    }
    Ok(())
}

fn archive(home: &Home, id: &str) -> Result<()> {
    let session = SessionSummary::find(home, id)?;
    session.set_archived(true)?;
    console::print(&format!("Archived {0}. To bring it back, run `coder-tui resume {0}`.\n", session.id))
}

/// Reads a session's journal, and warns the user if part of it is damaged.
fn read_journal(home: &Home, id: &str) -> Result<Vec<Record>> {
    let JournalContents { records, damaged } = SessionSummary::find(home, id)?.read_journal()?;
    warn_of_damage(damaged);
    Ok(records)
}

fn warn_of_damage(damaged: usize) {
    if damaged > 0 {
        console::warn(&format!("Skipped {} in the journal.", text::count(damaged, "damaged record")));
    }
}

/// The events that the user saw in a session, in order.
fn read_events(home: &Home, id: &str) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for record in read_journal(home, id)? {
        if let Record::Shown(shown) = record {
            events.extend(shown.into_event());
        }
    }
    Ok(events)
}
