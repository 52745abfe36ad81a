//! `/remember` adds the user's own words to the project's memory, and `/memory` shows, edits and forgets its entries.

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use crate::protocol::{Event, Level};
use crate::runtime::Services;
use crate::store::memory::{Author, Change, Checkpoints, Entry, EntryState, Memory};
use crate::text;

const USAGE: &str = "type /memory alone, or with `edit ID TEXT`, `forget ID`, `checkpoint TAG` or `restore TAG`";

/// What the user can do with an entry that they have picked.
#[derive(Clone, Copy)]
enum Action {
    Accept,
    MakeOwn,
    Edit,
    Forget,
    ShowHistory,
}

pub fn remember(services: &Services, note: &str) {
    change(services, "Not remembered", |memory| {
        let id = memory.add(note, Author::User, &services.redactor)?;
        Ok(with_conflict(format!("Remembered as {id}, for later sessions too."), memory, &id))
    });
}

/// Runs `/memory`, given the words that followed it.
pub async fn run(services: Services, words: String) {
    if !words.is_empty() {
        change(&services, "The memory is unchanged", |memory| carry_out(&services, memory, &words));
    } else if let Err(error) = browse(&services).await {
        services.events.notify(Level::Error, format!("Cannot show the memory: {error:#}."));
    }
}

/// Makes a change, and tells the user and the model. `work` returns what to tell the user.
fn change(services: &Services, on_failure: &str, work: impl FnOnce(&mut Memory) -> Result<String>) {
    let result = services.memory.open().and_then(|mut memory| Ok((work(&mut memory)?, memory.overflow_warning())));
    match result {
        Ok((notice, warning)) => {
            services.memory.announce_change();
            services.events.notify(Level::Info, notice.trim_end());
            if let Some(warning) = warning {
                services.events.notify(Level::Warning, warning);
            }
        }
        Err(error) => services.events.notify(Level::Error, format!("{on_failure}: {error:#}.")),
    }
}

fn with_conflict(notice: String, memory: &Memory, id: &str) -> String {
    match memory.conflict_notice(id) {
        Some(conflict) => format!("{notice} {conflict}"),
        None => notice,
    }
}

fn carry_out(services: &Services, memory: &mut Memory, words: &str) -> Result<String> {
    match &words.split_whitespace().collect::<Vec<_>>()[..] {
        ["edit", id, text @ ..] if !text.is_empty() => make_own(services, memory, id, &text.join(" ")),
        ["forget", id] => forget(memory, id),
        ["checkpoint", tag] => {
            Checkpoints::of(memory).save(tag, false)?;
            Ok(format!("Saved. `/memory restore {tag}` puts the memory back as it is now."))
        }
        ["restore", tag] => Checkpoints::of(memory).restore(tag),
        _ => bail!(USAGE),
    }
}

/// An empty `text` keeps the entry's own.
fn make_own(services: &Services, memory: &mut Memory, id: &str, text: &str) -> Result<String> {
    memory.override_text(id, text, &services.redactor)?;
    let entry = memory.entry(id)?;
    Ok(with_conflict(format!("Remembered as your own: {}.", entry.quote()), memory, &entry.id))
}

fn forget(memory: &mut Memory, id: &str) -> Result<String> {
    memory.forget(id)?;
    Ok(format!("Forgot {}. /memory can bring it back.", memory.entry(id)?.quote()))
}

/// Lists the entries, and does with one what the user picks.
async fn browse(services: &Services) -> Result<()> {
    let Services { events, prompter, .. } = services;
    let memory = services.memory.open()?;
    let mut entries: Vec<&Entry> = memory.entries.iter().rev().collect();
    if entries.is_empty() {
        events.notify(Level::Info, "The memory has no entries yet. `/remember TEXT` adds one.");
        return Ok(());
    }
    entries.sort_by_key(|entry| {
        (entry.state() == EntryState::Demoted, !entry.is_rule(), entry.state() == EntryState::Active)
    });
    let labels: Vec<String> = entries.iter().map(|entry| format!("{:<9} {}", standing(entry), entry.text())).collect();
    let detail = memory.overflow_warning().unwrap_or_default();
    // This runs beside any turn, so interrupting the turn does not close it.
    let never = CancellationToken::new();
    let Some(chosen) = prompter.choose("Memory", &detail, &labels, &never).await else { return Ok(()) };
    let entry = entries[chosen];

    let actions = actions_for(entry);
    let labels: Vec<&str> = actions.iter().map(|(label, _)| *label).collect();
    let title = format!("Memory entry {} ({})", entry.id, standing(entry));
    let Some(chosen) = prompter.choose(&title, entry.text(), &labels, &never).await else { return Ok(()) };
    let id = &entry.id;
    match actions[chosen].1 {
        Action::Accept => change(services, "Not accepted", |memory| {
            memory.change(id, Change::Confirmed)?;
            Ok(format!("Accepted {}, for later sessions.", entry.quote()))
        }),
        Action::MakeOwn => change(services, "Not remembered", |memory| make_own(services, memory, id, "")),
        Action::Forget => change(services, "Not forgotten", |memory| forget(memory, id)),
        Action::Edit => events.send(Event::Unsent(format!("/memory edit {id} {}", entry.text()))),
        Action::ShowHistory => {
            let title = format!("History of {}", text::fit(entry.text(), 50));
            events.show(Event::ShowText { title, text: entry.describe_history() });
        }
    }
    Ok(())
}

fn standing(entry: &Entry) -> &'static str {
    match entry.state() {
        EntryState::Active if entry.is_rule() => "yours",
        EntryState::Active => "model's",
        EntryState::Proposed => "proposed",
        EntryState::Demoted if entry.is_forgotten() => "forgotten",
        EntryState::Demoted => "demoted",
    }
}

fn actions_for(entry: &Entry) -> Vec<(&'static str, Action)> {
    let mut actions = Vec::new();
    if entry.state() == EntryState::Proposed {
        actions.push(("Accept it as the model's note", Action::Accept));
    }
    actions.push(("Edit it", Action::Edit));
    if entry.state() == EntryState::Demoted {
        actions.push(("Bring it back as my own", Action::MakeOwn));
    } else if !entry.is_rule() {
        actions.push(("Make it my own rule", Action::MakeOwn));
    }
    if !entry.is_forgotten() {
        actions.push(("Forget it", Action::Forget));
    }
    actions.push(("Show its history", Action::ShowHistory));
    actions
}
