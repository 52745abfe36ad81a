//! `coder-tui resume` and `coder-tui session`.

use anyhow::{Context, Result};

use super::args::{Common, SessionCommand};
use super::print;
use crate::config::{Home, Launch};
use crate::protocol::{Command, Event};
use crate::store::{self, Entry, Stored, Summary};
use crate::text;

/// Opens the session, and points `launch` at the folder in which it ran and at its provider and profile, unless the user named others.
pub fn reopen(launch: &mut Launch, folder_is_named: bool, id: &str, fork: bool) -> Result<Stored> {
    let summary = Summary::find(&launch.home, id)?;
    if !folder_is_named && summary.root.is_dir() {
        launch.folder = summary.root;
    }
    let stored = Stored::open(&launch.home, &summary.id, fork)?;
    if let (Some(setup), flags) = (stored.last_setup(), &mut launch.flags) {
        flags.agent = flags.agent.take().or(setup.agent.clone());
        if setup.provider.is_some() && flags.provider.is_none() && flags.base_url.is_none() && flags.api.is_none() {
            (flags.provider, flags.model) = (setup.provider.clone(), flags.model.take().or(Some(setup.model.clone())));
        }
    }
    Ok(stored)
}

pub async fn resume(common: Common, id: Option<String>, last: bool, fork: bool) -> Result<u8> {
    super::need_terminal()?;
    let (folder_is_named, mut launch) = (common.folder.is_some(), common.launch(true)?);
    let latest = || {
        let sessions = store::sessions(&launch.home, Some(&launch.root()?));
        sessions
            .into_iter()
            .find(|session| !session.is_archived)
            .map(|session| session.id)
            .context("there is no session in this folder yet")
    };
    match if last { Some(latest()?) } else { id } {
        Some(id) => {
            let stored = reopen(&mut launch, folder_is_named, &id, fork)?;
            super::interactive(launch, Some(stored), None).await
        }
        None => super::interactive(launch, None, Some(Command::Resume { fork })).await,
    }
}

pub fn run(launch: &Launch, command: SessionCommand) -> Result<u8> {
    let home = &launch.home;
    print(&match command {
        SessionCommand::List { all } => {
            let mut sessions = store::sessions(home, (!all).then(|| launch.root()).transpose()?.as_deref());
            sessions.retain(|session| all || !session.is_archived);
            let place = |session: &Summary| {
                if all {
                    format!("  ({}{})", session.root.display(), if session.is_archived { ", archived" } else { "" })
                } else {
                    String::new()
                }
            };
            if sessions.is_empty() {
                eprintln!("No sessions here; --all lists those of every folder.");
            }
            text::printable(
                &sessions
                    .iter()
                    .map(|session| {
                        format!("{}  {:>12}  {}{}\n", session.id, session.age(), session.task, place(session))
                    })
                    .collect::<String>(),
            )
            .into_owned()
        }
        SessionCommand::Show { id } => text::printable(&transcript(home, &id, false)?).into_owned(),
        SessionCommand::Export { id, json: false } => text::printable(&transcript(home, &id, true)?).into_owned(),
        SessionCommand::Export { id, json: true } => entries(home, &id)?
            .iter()
            .map(|entry| serde_json::to_string(entry).map(|line| line + "\n"))
            .collect::<Result<_, _>>()?,
        SessionCommand::Archive { id } => {
            let session = Summary::find(home, &id)?;
            session.set_archived(true)?;
            format!("Archived {}. It is kept, and resuming it by its id brings it back.\n", session.id)
        }
    })
}

fn entries(home: &Home, id: &str) -> Result<Vec<Entry>> {
    let (entries, damaged) = Summary::find(home, id)?.entries()?;
    if damaged > 0 {
        eprintln!("Skipped {} in the journal.", text::count(damaged, "damaged record"));
    }
    Ok(entries)
}

/// Markdown. `in_full` adds each applied diff.
fn transcript(home: &Home, id: &str, in_full: bool) -> Result<String> {
    let (mut markdown, mut streamed) = (String::new(), String::new());
    for event in entries(home, id)?
        .into_iter()
        .filter_map(|entry| if let Entry::Shown(event) = entry { Some(event) } else { None })
    {
        markdown += &match event {
            Event::TextDelta(piece) => {
                streamed += &piece;
                continue;
            }
            Event::Message(text) => {
                streamed.clear();
                format!("\n{text}\n\n")
            }
            Event::Retrying { .. } => {
                streamed.clear();
                continue;
            }
            Event::UserMessage(text) => format!("{}\n## User\n\n{text}\n\n## Agent\n\n", std::mem::take(&mut streamed)),
            Event::CallStarted { title, .. } => format!("- {}\n", text::fit(&title, 300)),
            Event::CallFinished { ok, summary, .. } => format!("  {} {summary}\n", if ok { '✓' } else { '✗' }),
            Event::Applied(files) => {
                let diff = |file: &crate::protocol::FileDiff| {
                    format!(
                        "\n````diff\n{}````\n",
                        file.hunks.iter().map(|hunk| format!("@@\n{}", hunk.to_text())).collect::<String>()
                    )
                };
                files
                    .iter()
                    .map(|file| {
                        format!("- edited {}\n{}", file.headline(), if in_full { diff(file) } else { String::new() })
                    })
                    .collect()
            }
            Event::Notice(_, text) => format!("\n> {text}\n\n"),
            Event::Compacted { summary, .. } => format!("\n## Compacted\n\n{summary}\n\n"),
            Event::Rewound(turn) => format!("\n> Rewound to before message {}.\n\n", turn + 1),
            Event::TurnFinished(report) => {
                format!("{}\n````text\n{}````\n", std::mem::take(&mut streamed), report.to_text())
            }
            _ => continue,
        };
    }
    Ok(markdown + &streamed)
}
