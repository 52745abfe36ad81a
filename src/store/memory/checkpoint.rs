//! Checkpoints of the memory. Each is a copy of the index, from which the entries can be put back as they were.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::index::{self, Listed};
use super::{Author, Change, Entry, EntryState, Memory};
use crate::config::{markdown_files, write_private};
use crate::text::{self, pattern};

/// Saves and restores the checkpoints of one memory.
pub struct Checkpoints<'a> {
    memory: &'a mut Memory,
}

impl<'a> Checkpoints<'a> {
    pub fn of(memory: &'a mut Memory) -> Self {
        Self { memory }
    }

    /// Saves a copy of the index under `tag`, and returns its path.
    ///
    /// With `promote`, the active and the proposed entries are pinned first, which also accepts the proposed ones.
    pub fn save(&mut self, tag: &str, promote: bool) -> Result<PathBuf> {
        let file = self.file(tag)?;
        ensure!(!file.exists(), "there is already a checkpoint `{tag}`; choose another tag");
        if promote {
            let ids = self.memory.ids_where(|entry| entry.state() != EntryState::Demoted);
            self.memory.change_all(&ids, Change::Promoted(tag.to_owned()))?;
        }
        write_private(&file, self.memory.layout().render().join("\n").as_bytes())?;
        Ok(file)
    }

    /// Makes the checkpoint's entries the active ones, each with the text that it had. Returns an account for the user.
    pub fn restore(&mut self, tag: &str) -> Result<String> {
        let saved = self.read(tag)?;
        let listed = index::parse(&saved);
        // Every entry is looked up first, so that a faulty checkpoint changes nothing.
        let mut restored = Vec::new();
        for listed in &listed {
            let entry = self.memory.entry(listed.id)?;
            restored.push((entry.id.clone(), restoration(entry, listed, tag)?));
        }
        let dropped = self.memory.ids_where(|entry| {
            entry.state() == EntryState::Active && !listed.iter().any(|listed| listed.id == entry.id)
        });

        let mut account = format!("Restored the checkpoint {tag}.\n");
        // Entries that have not changed are written too, as the order says which of two rules is the later.
        for (id, change) in restored {
            let entry = self.memory.entry(&id)?;
            let differs = entry.state() != EntryState::Active || change.text() != Some(entry.text());
            self.memory.change(&id, change)?;
            if differs {
                account += &format!("Put back: {}\n", self.memory.entry(&id)?.quote());
            }
        }
        for id in dropped {
            self.memory.forget(&id)?;
            account +=
                &format!("Taken out of use, as it is not in the checkpoint: {}\n", self.memory.entry(&id)?.quote());
        }
        Ok(account)
    }

    fn read(&self, tag: &str) -> Result<String> {
        let file = self.file(tag)?;
        if !file.exists() {
            let files = markdown_files(&self.folder());
            let tags: Vec<_> = files.values().filter_map(|file| file.file_stem()?.to_str()).collect();
            let known = if tags.is_empty() { "none".to_owned() } else { text::list(&tags, 20) };
            bail!("there is no checkpoint `{tag}`; saved so far: {known}");
        }
        text::read(&file).with_context(|| format!("cannot read {}", file.display()))
    }

    fn folder(&self) -> PathBuf {
        self.memory.folder().join("checkpoints")
    }

    fn file(&self, tag: &str) -> Result<PathBuf> {
        ensure!(pattern!(r"^\w[\w.-]{0,63}$").is_match(tag), "a tag has up to 64 letters, digits, `.`, `-` and `_`");
        Ok(self.folder().join(format!("{tag}.md")))
    }
}

/// The change that puts an entry back as it is listed. The exact text comes from the log.
fn restoration(entry: &Entry, listed: &Listed, tag: &str) -> Result<Change> {
    let mut texts = entry.history().iter().filter_map(|record| record.change.text());
    let text = texts
        .rfind(|text| index::escape_tags(text) == listed.text)
        .with_context(|| format!("the checkpoint `{tag}` has been edited: {} never had that text", entry.id))?;
    let by = match entry.history()[0].change {
        _ if listed.is_rule => Author::User,
        Change::Added { by, .. } => by,
        _ => Author::Model,
    };
    Ok(Change::Restored { tag: tag.to_owned(), text: text.to_owned(), by })
}
