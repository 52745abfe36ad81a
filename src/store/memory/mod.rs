//! A project's memory: notes that outlast a session, and a summary of each session.
//!
//! Every change is appended to a log. The entries are rebuilt from the log when the memory is opened, and the index
//! that the model sees is rendered from the entries.

mod checkpoint;
mod entry;
mod index;
mod log;
mod note;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use self::checkpoint::Checkpoints;
pub use self::entry::{Entry, EntryState};
use self::index::Index;
use self::log::Record;
pub use self::log::{Author, Change, USER_SOURCE};
use crate::config::{Home, project_root};
use crate::text;
use crate::text::redact::Redactor;

const MAX_SUMMARY_WIDTH: usize = 600;

/// The memory of one project, opened on behalf of one session or command.
pub struct Memory {
    /// Where the log and the index are stored.
    folder: PathBuf,
    /// The project's root, to which the entries' files are relative.
    root: PathBuf,
    /// The folder in which the session works, relative to `root`.
    subfolder: PathBuf,
    /// The name under which changes are recorded.
    source: String,
    /// All entries, oldest first.
    pub entries: Vec<Entry>,
    /// One summary for each session, oldest first.
    summaries: Vec<SessionSummary>,
    record_count: usize,
    damaged_records: usize,
}

struct SessionSummary {
    session: String,
    text: String,
}

impl Memory {
    /// Opens the memory of the project that `workspace` lies in. Changes will be recorded as made by `source`.
    pub fn open(home: &Home, workspace: &Path, source: &str) -> Result<Self> {
        let folder_of = |root: &Path| home.shared_state(root, "memory");
        // Version 0.1.0 stored a memory for each folder that it was started in. Such a memory stays in use.
        let root = if folder_of(workspace).exists() { workspace } else { project_root(workspace) };
        let folder = folder_of(root);
        let contents = log::read(&folder)?;
        let mut memory = Self {
            folder,
            root: root.to_owned(),
            subfolder: workspace.strip_prefix(root).unwrap_or(workspace).to_owned(),
            source: source.to_owned(),
            entries: Vec::new(),
            summaries: Vec::new(),
            record_count: 0,
            damaged_records: contents.damaged,
        };
        for record in contents.records {
            memory.apply(record);
        }
        Ok(memory)
    }

    /// The folder in which the memory is stored.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How many lines of the log could not be read.
    pub fn damaged_records(&self) -> usize {
        self.damaged_records
    }

    /// How many sessions have left a summary.
    pub fn session_count(&self) -> usize {
        self.summaries.len()
    }

    pub fn last_summary(&self) -> Option<&str> {
        self.summaries.last().map(|summary| summary.text.as_str())
    }

    /// Finds an entry by its id, in any letter case.
    pub fn entry(&self, id: &str) -> Result<&Entry> {
        self.entries
            .iter()
            .find(|entry| entry.id.eq_ignore_ascii_case(id.trim()))
            .with_context(|| format!("there is no entry `{id}`; `coder-tui mem status` lists them"))
    }

    /// Adds a note and returns its entry's id. A note that is already there is confirmed instead.
    pub fn add(&mut self, text: &str, author: Author, redactor: &Redactor) -> Result<String> {
        let text = note::normalize(text, redactor)?;
        if let Some(existing) = self.entries.iter().find(|entry| entry.text().eq_ignore_ascii_case(&text)) {
            ensure!(author == Author::User || !existing.is_forgotten(), "the user has taken that note out of use");
            let id = existing.id.clone();
            // Proposing a lesson twice must not count as accepting it.
            if author == Author::Reflection {
                return Ok(id);
            }
            let change = if author == Author::User { Change::Overridden(text) } else { Change::Confirmed };
            self.change(&id, change)?;
            return Ok(id);
        }
        let id = self.unused_id();
        let kind = note::guess_kind(&text, author);
        let files = self.files_named_in(&text);
        self.change(&id, Change::Added { text, kind, by: author, files })?;
        Ok(id)
    }

    /// Makes an entry the user's own, with new text. If `text` is empty, the entry keeps the text that it has.
    pub fn override_text(&mut self, id: &str, text: &str, redactor: &Redactor) -> Result<()> {
        let entry = self.entry(id)?;
        let id = entry.id.clone();
        let text = if text.is_empty() { entry.text().to_owned() } else { note::normalize(text, redactor)? };
        self.change(&id, Change::Overridden(text))
    }

    /// Takes an entry out of use at the user's word.
    pub fn forget(&mut self, id: &str) -> Result<()> {
        let id = self.entry(id)?.id.clone();
        self.change(&id, Change::Demoted)
    }

    /// Appends a change to the log, applies it, and rewrites the index.
    pub fn change(&mut self, id: &str, change: Change) -> Result<()> {
        let record = Record::now(id, &self.source, change);
        log::append(&self.folder, &record)
            .with_context(|| format!("cannot write the memory in {}", self.folder.display()))?;
        self.apply(record);
        Ok(index::write_pages(&self.folder, &self.layout().render())?)
    }

    /// Raises the priority of the entries about `changed_files` if the turn passed its checks, and lowers it if not.
    pub fn record_turn_outcome(&mut self, changed_files: &[String], passed: bool) -> Result<()> {
        let was_changed = |file: &String| changed_files.iter().any(|name| self.subfolder.join(name).starts_with(file));
        let ids = self.ids_where(|entry| self.may_reprioritize(entry) && entry.files().iter().any(was_changed));
        self.change_all(&ids, if passed { Change::Confirmed } else { Change::Implicated })
    }

    /// Returns the index's first page for a new session, or `None` if the memory has nothing to tell.
    ///
    /// Entries whose files are gone lose priority first.
    pub fn index(&mut self) -> Result<Option<String>> {
        let stale = self.ids_where(|entry| self.may_reprioritize(entry) && self.has_lost_its_files(entry));
        self.change_all(&stale, Change::FilesGone)?;
        Ok(self.layout().render().into_iter().next())
    }

    /// Tells a model that has been sent the texts `sent` what the user has changed since, if anything.
    pub fn news(&self, sent: &[&str]) -> Option<String> {
        self.layout().news(&self.entries, sent)
    }

    /// Names the user's own entries that the model is not sent, if there are any.
    pub fn overflow_warning(&self) -> Option<String> {
        let index = self.layout();
        let left_out: Vec<String> = index.rules_left_out().into_iter().map(Entry::quote).collect();
        if left_out.is_empty() {
            return None;
        }
        Some(format!(
            "The memory is full, so these notes of yours are left out of the prompt: {}. Forget some, or move them to AGENTS.md.",
            text::list(&left_out, 5)
        ))
    }

    /// Says which earlier note of the user's the one with this id may conflict with, if any.
    pub fn conflict_notice(&self, id: &str) -> Option<String> {
        let rival = self.layout().rival_of(id)?.quote();
        Some(format!("If it conflicts with {rival}, this later one counts."))
    }

    /// Demotes the entries that mention `module`, and returns their ids. Without a module, it demotes those of the
    /// model's that have a low priority or have lost their files.
    pub fn prune(&mut self, module: Option<&str>) -> Result<Vec<String>> {
        let should_prune = |entry: &Entry| match module {
            Some(module) => entry.mentions(module),
            None => !entry.is_rule() && (entry.has_low_priority() || self.has_lost_its_files(entry)),
        };
        let ids = self.ids_where(|entry| entry.state() != EntryState::Demoted && should_prune(entry));
        self.change_all(&ids, Change::Demoted)?;
        Ok(ids)
    }

    /// Stores what this session has done, in place of its earlier summary.
    pub fn save_summary(&mut self, summary: &str) -> Result<()> {
        let masked = note::mask_stated_secrets(&summary.replace('\n', " "));
        self.change("", Change::Summarised(text::fit(&masked, MAX_SUMMARY_WIDTH)))
    }

    fn apply(&mut self, record: Record) {
        self.record_count += 1;
        if let Change::Summarised(text) = record.change {
            self.summaries.retain(|summary| summary.session != record.source);
            self.summaries.push(SessionSummary { session: record.source, text });
        } else if let Some(entry) = self.entries.iter_mut().find(|entry| entry.id == record.id) {
            entry.apply(record, self.record_count);
        } else if let Some(entry) = Entry::from_record(record, self.record_count) {
            self.entries.push(entry);
        }
    }

    fn change_all(&mut self, ids: &[String], change: Change) -> Result<()> {
        for id in ids {
            self.change(id, change.clone())?;
        }
        Ok(())
    }

    fn ids_where(&self, matches: impl Fn(&Entry) -> bool) -> Vec<String> {
        self.entries.iter().filter(|entry| matches(entry)).map(|entry| entry.id.clone()).collect()
    }

    /// A session moves the priority only of the model's active entries, and of each only once.
    fn may_reprioritize(&self, entry: &Entry) -> bool {
        entry.state() == EntryState::Active && !entry.is_rule() && !entry.was_changed_by(&self.source)
    }

    fn has_lost_its_files(&self, entry: &Entry) -> bool {
        !entry.files().is_empty() && !entry.files().iter().any(|file| self.root.join(file).exists())
    }

    /// The existing files that `text` names, whether from the session's folder or from the project's root.
    fn files_named_in(&self, text: &str) -> Vec<String> {
        let mut files = Vec::new();
        for word in note::path_like_words(text) {
            let candidates = [self.subfolder.join(word), PathBuf::from(word)];
            if let Some(file) = candidates.iter().find(|file| self.root.join(file).exists()) {
                files.push(file.display().to_string());
            }
        }
        files
    }

    /// Ids are random rather than counted, because two sessions may add entries at the same time.
    fn unused_id(&self) -> String {
        loop {
            let id = format!("m{:04x}", fastrand::u16(..));
            if self.entry(&id).is_err() {
                return id;
            }
        }
    }

    fn layout(&self) -> Index<'_> {
        Index::new(&self.entries, self.last_summary())
    }
}
