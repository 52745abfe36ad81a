//! A session's journal: everything that happened, in order.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Appender, Hash};
use crate::config::Home;
use crate::llm::Item;
use crate::protocol::{Answer, CheckReport, CommandRun, Event, PromptId, RepairAttempt, Usage, Verdict};

pub(super) const FORMAT: u32 = 1;
pub(super) const FILE: &str = "journal.jsonl";

/// Stored: add variants and optional fields, never change what is here.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Session {
        format: u32,
        id: String,
        root: String,
        model: String,
    },
    /// Something that the user was shown.
    Shown(Event),
    Answered(PromptId, Answer),
    /// Something that the model was sent, or sent itself.
    Item(Item),
    /// The same, of a sub-agent.
    Delegated(Item),
    /// The model's history was cut back to this many items.
    Truncated(usize),
    /// The model's history was rewritten as this, by a compaction or after a crash.
    Replaced(Vec<Item>),
    Setup(Setup),
    /// A turn begins, with the name of its undo record.
    Turn {
        text: String,
        checkpoint: String,
    },
    /// The model knows the file with this content.
    Knows {
        path: String,
        hash: Hash,
    },
    Fact(Fact),
}

/// With whom, and as what, the next turn is held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub provider: Option<String>,
    pub agent: Option<String>,
    pub base_url: String,
    pub model: String,
}

/// What the report is computed from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Usage(Usage),
    Command(CommandRun),
    EditApplied,
    EditFailed,
    FilesChanged(Vec<String>),
    /// By the rules or for want of a person to ask; a person's own "no" is only an answer.
    Refused(String),
    Risk(String),
    Blocker(String),
    ProviderFailed(String),
    Proposed(String),
    /// A limit ran out, or the model was stopped in a loop.
    Stopped(String),
    Repair(RepairAttempt),
    Validated {
        verdict: Verdict,
        explanation: String,
        checks: Vec<CheckReport>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line<E> {
    at_ms: i64,
    #[serde(flatten)]
    pub entry: E,
}

pub struct Journal {
    pub id: String,
    /// Also holds the commands' stored output, and the archives.
    pub folder: PathBuf,
    /// Opened by the first entry, so that a launch with no message leaves nothing behind.
    file: Option<Appender>,
    /// What a full disk has kept from being written; it is tried again with each entry.
    unwritten: VecDeque<Line<Entry>>,
    pub is_begun: bool,
    pub fault: Option<String>,
}

impl Line<Entry> {
    fn now(entry: Entry) -> Self {
        Self { at_ms: jiff::Timestamp::now().as_millisecond(), entry }
    }
}

impl Journal {
    pub fn new(home: &Home, root: &Path, model: &str) -> Self {
        let id = super::new_id();
        let header = Entry::Session {
            format: FORMAT,
            id: id.clone(),
            root: root.to_string_lossy().into_owned(),
            model: model.to_owned(),
        };
        Self {
            folder: home.state.join("sessions").join(&id),
            id,
            file: None,
            unwritten: [Line::now(header)].into(),
            is_begun: false,
            fault: None,
        }
    }

    pub(super) fn reopen(id: &str, folder: &Path) -> anyhow::Result<Self> {
        let file = Appender::open(&folder.join(FILE))?;
        anyhow::ensure!(file.claim(), super::InUse);
        Ok(Self {
            id: id.to_owned(),
            folder: folder.to_owned(),
            file: Some(file),
            unwritten: VecDeque::new(),
            is_begun: true,
            fault: None,
        })
    }

    pub fn append(&mut self, entry: Entry) {
        self.unwritten.push_back(Line::now(entry));
        self.is_begun = true;
        self.fault = self
            .write()
            .err()
            .map(|error| format!("The journal in {} cannot be written ({error}).", self.folder.display()));
    }

    fn write(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(Appender::open(&self.folder.join(FILE)).inspect(|file| _ = file.claim())?),
        };
        while let Some(line) = self.unwritten.front() {
            file.append(line)?;
            self.unwritten.pop_front();
        }
        Ok(())
    }
}
