//! `coder-tui mem`: lets the user see and correct the project's memory.

use anyhow::{Context, Result};

use super::args::MemCommand;
use super::{EXIT_SUCCESS, console};
use crate::config::Launch;
use crate::store::memory::{Change, Checkpoints, Entry, EntryState, Memory, USER_SOURCE};
use crate::text;
use crate::text::redact::Redactor;

pub fn run(launch: &Launch, command: MemCommand) -> Result<u8> {
    let mut memory = Memory::open(&launch.home, &launch.root()?, USER_SOURCE)?;
    let output = match command {
        MemCommand::Status => status(&memory),
        MemCommand::Audit => audit(&mut memory)?,
        MemCommand::Prune { module } => prune(&mut memory, module.as_deref())?,
        MemCommand::Override { id, text } => override_entry(&mut memory, &id, text)?,
        MemCommand::History { id } => memory.entry(&id)?.describe_history(),
        MemCommand::Forget { id } => {
            memory.forget(&id)?;
            format!("{}\n", memory.entry(&id)?.describe())
        }
        MemCommand::Restore { tag } => Checkpoints::of(&mut memory).restore(&tag)?,
        MemCommand::Checkpoint { tag, promote } => {
            format!("Saved the checkpoint as {}.\n", Checkpoints::of(&mut memory).save(&tag, promote)?.display())
        }
    };
    console::print(&output)?;
    if let Some(warning) = memory.overflow_warning() {
        console::warn(&warning);
    }
    Ok(EXIT_SUCCESS)
}

fn status(memory: &Memory) -> String {
    let count = |state: EntryState| memory.entries.iter().filter(|entry| entry.state() == state).count();
    let mut output = format!(
        "{}\n{} active, {} proposed, {} demoted; {}",
        memory.folder().display(),
        count(EntryState::Active),
        count(EntryState::Proposed),
        count(EntryState::Demoted),
        text::count(memory.session_count(), "session")
    );
    if memory.damaged_records() > 0 {
        output += &format!(", {} skipped", text::count(memory.damaged_records(), "damaged record"));
    }
    output += "\n";
    for entry in &memory.entries {
        output += &format!("{}\n", entry.describe());
    }
    if let Some(summary) = memory.last_summary() {
        output += &format!("The last session: {summary}\n");
    }
    output
}

/// Asks the user about each entry that is not demoted: the proposed ones first, then by rising priority.
fn audit(memory: &mut Memory) -> Result<String> {
    let mut entries: Vec<&Entry> = memory.entries.iter().filter(|entry| entry.state() != EntryState::Demoted).collect();
    entries.sort_by_key(|entry| (entry.state() != EntryState::Proposed, entry.priority()));
    let ids: Vec<String> = entries.iter().map(|entry| entry.id.clone()).collect();

    let mut reviewed = 0;
    for id in &ids {
        let question = format!("\n{}\n[k]eep, [d]emote, [e]dit, [s]kip, [q]uit: ", memory.entry(id)?.describe());
        let Some(answer) = console::ask(&question) else { break };
        match answer.to_lowercase().chars().next() {
            Some('k') => memory.change(id, Change::Confirmed)?,
            Some('d') => memory.change(id, Change::Demoted)?,
            Some('e') => {
                let text = console::ask("New text: ").unwrap_or_default();
                memory.override_text(id, &text, &Redactor::shared())?;
            }
            Some('q') => break,
            _ => continue,
        }
        reviewed += 1;
    }
    Ok(format!("\nEntries reviewed: {reviewed} of {}.\n", ids.len()))
}

fn prune(memory: &mut Memory, module: Option<&str>) -> Result<String> {
    let demoted = memory.prune(module)?;
    if demoted.is_empty() {
        return Ok("Nothing to prune.\n".to_owned());
    }
    let mut output = String::new();
    for id in demoted {
        output += &format!("Demoted {}\n", memory.entry(&id)?.quote());
    }
    Ok(output + "To bring an entry back, run `coder-tui mem override ID`.\n")
}

fn override_entry(memory: &mut Memory, id: &str, text: Option<String>) -> Result<String> {
    let current = memory.entry(id)?.describe();
    let text = match text {
        Some(text) => text,
        None => console::ask(&format!("{current}\nNew text (or Enter, to make this text your own): "))
            .context("give the new text after the id, or on standard input")?,
    };
    memory.override_text(id, &text, &Redactor::shared())?;
    Ok(format!("{}\n", memory.entry(id)?.describe()))
}
