//! One remembered note, and the rules by which its priority rises and falls.

use super::log::{Author, Change, Kind, Record, USER_SOURCE};
use super::note;
use crate::text;

/// The priority with which an entry of the model's starts.
const MODEL_PRIORITY: i32 = 3;
/// The priority with which an entry of the user's starts, and to which the user's approval raises any entry.
const USER_PRIORITY: i32 = 6;
const MAX_PRIORITY: i32 = 9;
/// How much priority an entry loses in each session that finds its files gone.
const FILES_GONE_PENALTY: i32 = 3;

/// Whether an entry is shown to the model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryState {
    /// It is in the index.
    Active,
    /// It comes from a reflection, and stays out of the index until it is accepted or confirmed.
    Proposed,
    /// Its priority has fallen to zero. Only a search finds it.
    Demoted,
}

impl EntryState {
    fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Proposed => "proposed",
            Self::Demoted => "demoted",
        }
    }
}

/// A note as it stands after all of its records in the log.
pub struct Entry {
    pub id: String,
    text: String,
    kind: Kind,
    author: Author,
    /// The files that the text names, relative to the project's root.
    files: Vec<String>,
    priority: i32,
    /// A pinned entry can lose priority, but only the user can demote it.
    is_pinned: bool,
    /// Whether the user took it out of use, so that only they may bring it back.
    is_forgotten: bool,
    /// The position in the log at which it got its text.
    written_at: usize,
    history: Vec<Record>,
}

impl Entry {
    /// Starts an entry from the record that added it, at this position in the log. Any other record gives `None`.
    pub(super) fn from_record(record: Record, position: usize) -> Option<Self> {
        let Change::Added { text, kind, by: author, files } = record.change.clone() else { return None };
        let priority = if author == Author::User { USER_PRIORITY } else { MODEL_PRIORITY };
        Some(Self {
            id: record.id.clone(),
            text,
            kind,
            author,
            files,
            priority,
            is_pinned: false,
            is_forgotten: false,
            written_at: position,
            history: vec![record],
        })
    }

    /// Applies a later record to the entry.
    pub(super) fn apply(&mut self, record: Record, position: usize) {
        let min_priority = if self.is_pinned { 1 } else { 0 };
        match &record.change {
            // Only the user lowers what the user said.
            Change::Implicated | Change::FilesGone if self.author == Author::User => {}
            Change::Confirmed => self.priority = (self.priority + 1).min(MAX_PRIORITY),
            Change::Implicated => self.priority = (self.priority - 1).max(min_priority),
            Change::FilesGone => self.priority = (self.priority - FILES_GONE_PENALTY).max(min_priority),
            Change::Demoted => {
                self.priority = 0;
                self.is_pinned = false;
                self.is_forgotten = true;
            }
            Change::Overridden(text) => {
                self.priority = self.priority.max(USER_PRIORITY);
                self.files.retain(|file| text.contains(file));
                self.text = text.clone();
                self.author = Author::User;
                self.written_at = position;
            }
            Change::Restored { text, by, .. } => {
                // A lesson that was in the checkpoint had been accepted.
                self.priority = self.priority.max(if *by == Author::User { USER_PRIORITY } else { MODEL_PRIORITY + 1 });
                self.text = text.clone();
                self.author = *by;
                self.written_at = position;
            }
            Change::Promoted(_) => {
                self.priority = self.priority.max(USER_PRIORITY);
                self.is_pinned = true;
            }
            Change::Added { .. } | Change::Summarised(_) => {}
        }
        self.is_forgotten &= self.priority == 0;
        self.history.push(record);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn files(&self) -> &[String] {
        &self.files
    }

    pub fn priority(&self) -> i32 {
        self.priority
    }

    pub(super) fn written_at(&self) -> usize {
        self.written_at
    }

    /// The entry's records, oldest first.
    pub(super) fn history(&self) -> &[Record] {
        &self.history
    }

    pub fn is_forgotten(&self) -> bool {
        self.is_forgotten
    }

    /// Whether it is the user's own word, and in use.
    pub fn is_rule(&self) -> bool {
        self.author == Author::User && self.state() == EntryState::Active
    }

    pub fn state(&self) -> EntryState {
        if self.priority == 0 {
            EntryState::Demoted
        } else if self.author == Author::Reflection && self.priority <= MODEL_PRIORITY && !self.is_pinned {
            EntryState::Proposed
        } else {
            EntryState::Active
        }
    }

    /// Whether the entry has fallen below the lowest priority with which any entry starts.
    pub fn has_low_priority(&self) -> bool {
        self.priority < MODEL_PRIORITY
    }

    /// Whether the entry's text or one of its files has `name` as a word.
    pub fn mentions(&self, name: &str) -> bool {
        self.files.iter().chain([&self.text]).any(|text| note::has_word(text, name))
    }

    /// Whether `source` has already changed this entry. A session may move an entry's priority only once.
    pub fn was_changed_by(&self, source: &str) -> bool {
        self.history.iter().any(|record| record.source == source)
    }

    /// Describes the entry in one line, such as `m1a2b [active, priority 3, lesson by model] Totals are in cents`.
    pub fn describe(&self) -> String {
        let Self { id, priority, text, .. } = self;
        let state = self.state().name();
        format!("{id} [{state}, priority {priority}, {} by {}] {text}", self.kind.name(), self.author.name())
    }

    /// Names the entry within a sentence, by its id and the start of its text.
    pub fn quote(&self) -> String {
        format!("{} “{}”", self.id, text::fit(&self.text, 60))
    }

    /// Describes the entry, and then each change to it on a line of its own.
    pub fn describe_history(&self) -> String {
        let mut lines = format!("{}\n", self.describe());
        for Record { at, source, change, .. } in &self.history {
            let time = at.replace('T', " ").replace('Z', " UTC");
            let place = if source == USER_SOURCE { String::new() } else { format!(" (session {source})") };
            lines += &format!("  {time}  {}{place}\n", change.describe());
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry_after(author: Author, changes: &[Change]) -> Entry {
        let added = Change::Added { text: "A note".into(), kind: Kind::Lesson, by: author, files: Vec::new() };
        let mut entry = Entry::from_record(Record::now("m1", "first", added), 0).unwrap();
        for change in changes {
            entry.apply(Record::now("m1", "later", change.clone()), 1);
        }
        entry
    }

    #[test]
    fn a_reflection_is_proposed_until_it_is_confirmed() {
        assert_eq!(entry_after(Author::Reflection, &[]).state(), EntryState::Proposed);
        assert_eq!(entry_after(Author::Reflection, &[Change::Confirmed]).state(), EntryState::Active);
    }

    #[test]
    fn only_the_user_demotes_a_pinned_entry() {
        let mut changes = vec![Change::Promoted("v1".into()), Change::FilesGone, Change::FilesGone, Change::Implicated];
        assert_eq!(entry_after(Author::Model, &changes).state(), EntryState::Active);
        changes.push(Change::Demoted);
        assert_eq!(entry_after(Author::Model, &changes).state(), EntryState::Demoted);
    }

    #[test]
    fn neither_disputes_nor_missing_files_lower_the_users_entry() {
        let changes = [Change::FilesGone, Change::FilesGone, Change::Implicated];
        assert_eq!(entry_after(Author::User, &changes).priority(), USER_PRIORITY);
    }

    #[test]
    fn an_override_brings_a_demoted_entry_back_as_the_users_own() {
        let entry = entry_after(Author::Model, &[Change::Demoted, Change::Overridden("Mine".into())]);
        assert_eq!(entry.describe(), "m1 [active, priority 6, lesson by user] Mine");
    }
}
