//! `coder-tui mem`.

use anyhow::{Context, Result};

use super::args::MemCommand;
use super::{ask, print};
use crate::config::Launch;
use crate::store::memory::{Change, Entry, Memory, Standing};
use crate::text;
use crate::text::redact::Redactor;

pub fn run(launch: &Launch, command: MemCommand) -> Result<u8> {
    let mut memory = Memory::open(&launch.home, &launch.root()?, "the user")?;
    let outcome = match command {
        MemCommand::Status => status(&memory),
        MemCommand::Audit => audit(&mut memory)?,
        MemCommand::Prune { module } => {
            let is_about = |entry: &Entry, module: &str| {
                entry.files.iter().chain([&entry.text]).any(|text| text.to_lowercase().contains(&module.to_lowercase()))
            };
            let is_spent = |entry: &&Entry| {
                module.as_deref().map_or_else(
                    || entry.priority < 3 || memory.has_lost_its_files(entry),
                    |module| is_about(entry, module),
                )
            };
            let ids: Vec<String> = memory
                .entries
                .iter()
                .filter(|entry| entry.standing() != Standing::Demoted)
                .filter(is_spent)
                .map(|entry| entry.id.clone())
                .collect();
            ids.iter().try_for_each(|id| memory.change(id, Change::Demoted))?;
            if ids.is_empty() {
                "Nothing to prune.\n".to_owned()
            } else {
                format!("Demoted {}. Nothing is erased; `mem override ID` brings one back.\n", ids.join(", "))
            }
        }
        MemCommand::Override { id, text } => {
            let entry = memory.entry(&id)?;
            let text = text
                .or_else(|| ask(&format!("{}\nNew text (empty keeps it, as your own): ", entry.describe())))
                .context("give the new text after the id, or on standard input")?;
            rewrite(&mut memory, &id, &text)?;
            memory.entry(&id)?.describe() + "\n"
        }
        MemCommand::History { id } => {
            let entry = memory.entry(&id)?;
            let records = entry.history.iter().map(|record| {
                format!(
                    "{}  {}  {}\n",
                    record.at,
                    record.source,
                    serde_json::json!(record.change).to_string().trim_matches('"')
                )
            });
            format!("{}\n{}", entry.describe(), records.collect::<String>())
        }
        MemCommand::Checkpoint { tag, promote } => {
            format!("Kept as {}.\n", memory.checkpoint(&tag, promote)?.display())
        }
    };
    print(&text::printable(&outcome))
}

fn rewrite(memory: &mut Memory, id: &str, text: &str) -> Result<()> {
    let entry = memory.entry(id)?;
    let text = if text.is_empty() { entry.text.clone() } else { Memory::tidied(text, &Redactor::shared())? };
    memory.change(&entry.id.clone(), Change::Overridden(text))
}

fn status(memory: &Memory) -> String {
    let count = |standing: Standing| memory.entries.iter().filter(|entry| entry.standing() == standing).count();
    let [active, proposed, demoted] = [Standing::Active, Standing::Proposed, Standing::Demoted].map(count);
    let damage = if memory.damaged == 0 {
        String::new()
    } else {
        format!(", {} skipped", text::count(memory.damaged, "damaged record"))
    };
    let (entries, last): (String, _) =
        (memory.entries.iter().map(|entry| entry.describe() + "\n").collect(), memory.summaries.last());
    let last = last.map(|(_, summary)| format!("The last session: {summary}\n")).unwrap_or_default();
    format!(
        "{}\n{active} active, {proposed} proposed, {demoted} demoted; {}{damage}\n{entries}{last}",
        memory.folder.display(),
        text::count(memory.summaries.len(), "session")
    )
}

/// The proposed entries first, then the weakest.
fn audit(memory: &mut Memory) -> Result<String> {
    let mut entries: Vec<&Entry> =
        memory.entries.iter().filter(|entry| entry.standing() != Standing::Demoted).collect();
    entries.sort_by_key(|entry| (entry.standing() != Standing::Proposed, entry.priority));
    let (entries, mut changed): (Vec<(String, String)>, _) =
        (entries.iter().map(|entry| (entry.id.clone(), entry.describe())).collect(), 0);
    for (id, description) in &entries {
        match ask(&format!("\n{description}\n[k]eep, [d]emote, [e]dit, [s]kip, [q]uit: "))
            .map(|answer| answer.to_lowercase().chars().next())
        {
            Some(Some('k')) => memory.change(id, Change::Confirmed)?,
            Some(Some('d')) => memory.change(id, Change::Demoted)?,
            Some(Some('e')) => rewrite(memory, id, &ask("New text: ").unwrap_or_default())?,
            None | Some(Some('q')) => break,
            Some(_) => continue,
        }
        changed += 1;
    }
    Ok(format!("\nDecided on {changed} of {}.\n", entries.len()))
}
