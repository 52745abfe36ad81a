//! The memory's stored form: a log of changes, one JSON record a line. Nothing in it is ever erased.
//!
//! These types are a stored format. Add variants and optional fields, but never change what is here.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::store::{Appender, read_records};

const FORMAT_VERSION: u32 = 1;
/// The source of a change that the user made with a `mem` command.
pub const USER_SOURCE: &str = "the user";
const FILE_NAME: &str = "log.jsonl";

/// One line of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// When the change was made, as an RFC 3339 timestamp.
    pub at: String,
    /// The id of the entry that changed. It is empty for a session's summary.
    pub id: String,
    /// Who made the change: a session's id, or [`USER_SOURCE`].
    pub source: String,
    pub change: Change,
}

/// What a record does to the memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A new entry. `files` are the project's files that its text names.
    Added { text: String, kind: Kind, by: Author, files: Vec<String> },
    /// A turn that changed the entry's files passed its checks, or someone agreed with the entry.
    Confirmed,
    /// A turn that changed the entry's files failed its checks, or the model found the entry wrong.
    Implicated,
    /// None of the entry's files exists any more.
    FilesGone,
    /// The user took the entry out of use.
    Demoted,
    /// The user rewrote the entry, or repeated it, and so made it their own.
    Overridden(String),
    /// The checkpoint with this tag pinned the entry.
    Promoted(String),
    /// The entry was put back as the checkpoint with this tag had it.
    Restored { tag: String, text: String, by: Author },
    /// A summary of what a session did. It belongs to no entry.
    Summarised(String),
}

/// What an entry is about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// How the project is set up or run.
    Environment,
    /// Something that the model found out.
    Lesson,
    /// Something that the user wants.
    Preference,
}

/// Who wrote an entry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    User,
    /// The model, with the memory tool.
    Model,
    /// The model, when it was asked for lessons after a turn.
    Reflection,
}

/// What could be read of a log.
#[derive(Default)]
pub struct Contents {
    pub records: Vec<Record>,
    /// How many lines were damaged, and so skipped.
    pub damaged: usize,
}

/// Reads the log in `folder`. A log that does not exist yet is empty.
pub fn read(folder: &Path) -> Result<Contents> {
    let file = folder.join(FILE_NAME);
    if !file.exists() {
        return Ok(Contents::default());
    }
    let (records, damaged) = read_records::<Record>(&file)?;
    ensure!(
        records.iter().all(|record| record.format <= FORMAT_VERSION),
        "the memory in {} was written by a newer release",
        folder.display()
    );
    Ok(Contents { records, damaged })
}

pub fn append(folder: &Path, record: &Record) -> std::io::Result<()> {
    Appender::open(&folder.join(FILE_NAME))?.append(record)
}

impl Record {
    /// Makes a record with the present time.
    pub fn now(id: &str, source: &str, change: Change) -> Self {
        Self {
            format: FORMAT_VERSION,
            at: format!("{:.0}", jiff::Timestamp::now()),
            id: id.to_owned(),
            source: source.to_owned(),
            change,
        }
    }
}

impl Change {
    /// The text that this change gives its entry, if it gives one.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Added { text, .. } | Self::Overridden(text) | Self::Restored { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Added { text, by: Author::User, .. } => format!("added by you: {text}"),
            Self::Added { text, by: Author::Model, .. } => format!("noted by the model: {text}"),
            Self::Added { text, by: Author::Reflection, .. } => format!("proposed as a lesson: {text}"),
            Self::Confirmed => "confirmed".to_owned(),
            Self::Implicated => "disputed by the model, or by failing checks".to_owned(),
            Self::FilesGone => "its files were missing".to_owned(),
            Self::Demoted => "taken out of use by you".to_owned(),
            Self::Overridden(text) => format!("made your own: {text}"),
            Self::Promoted(tag) => format!("pinned by the checkpoint {tag}"),
            Self::Restored { tag, text, .. } => format!("restored from the checkpoint {tag}: {text}"),
            Self::Summarised(text) => format!("summed up: {text}"),
        }
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Environment => "environment",
            Self::Lesson => "lesson",
            Self::Preference => "preference",
        }
    }
}

impl Author {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Model => "model",
            Self::Reflection => "reflection",
        }
    }
}
