//! A session's journal: everything that happened, in order.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Appender;
use crate::config::Home;
use crate::llm::Item;
use crate::protocol::{Answer, CheckReport, CommandRun, Event, PromptId, RepairAttempt, Usage, Verdict};

const FORMAT: u32 = 1;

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
    /// The model's history was cut back to this many items.
    Truncated(usize),
    Fact(Fact),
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
struct Line<E> {
    at_ms: i64,
    #[serde(flatten)]
    entry: E,
}

pub struct Journal {
    pub id: String,
    /// Also holds the commands' stored output.
    pub folder: PathBuf,
    header: Entry,
    /// Opened by the first entry, so that a launch with no message leaves nothing behind.
    file: Option<Appender>,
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
        Self { folder: home.state.join("sessions").join(&id), id, header, file: None }
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let at_ms = jiff::Timestamp::now().as_millisecond();
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let mut file = Appender::open(&self.folder.join("journal.jsonl"))?;
                file.append(&Line { at_ms, entry: &self.header })?;
                self.file.insert(file)
            }
        };
        file.append(&Line { at_ms, entry })
    }
}
