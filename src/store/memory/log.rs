//! The memory's log, and the entries that it adds up to. Nothing in it is ever erased.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::store::{Appender, read_records};

const FORMAT: u32 = 1;
const FILE: &str = "log.jsonl";
const HIGHEST_PRIORITY: i32 = 9;

/// Stored: add variants and optional fields, never change what is here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub at: String,
    pub id: String,
    pub source: String,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added {
        text: String,
        kind: Kind,
        by: Author,
        files: Vec<String>,
    },
    Confirmed,
    /// A turn that worked on its files failed, or the model found it wrong.
    Implicated,
    FilesGone,
    Demoted,
    /// The user has rewritten it, or vouched for it.
    Overridden(String),
    /// Pinned by the checkpoint of this tag.
    Promoted(String),
    /// What the session did; about no entry.
    Summarised(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Environment,
    Lesson,
    Preference,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    User,
    Model,
    Reflection,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Active,
    /// Out of the index until the user accepts it, or it is confirmed.
    Proposed,
    Demoted,
}

pub struct Entry {
    pub id: String,
    pub text: String,
    pub kind: Kind,
    pub by: Author,
    pub files: Vec<String>,
    pub priority: i32,
    is_pinned: bool,
    pub history: Vec<Record>,
}

pub fn read(folder: &Path) -> Result<(Vec<Record>, usize)> {
    let (records, damaged) =
        if folder.join(FILE).exists() { read_records::<Record>(&folder.join(FILE))? } else { Default::default() };
    ensure!(
        records.iter().all(|record| record.format <= FORMAT),
        "the memory in {} was written by a newer release",
        folder.display()
    );
    Ok((records, damaged))
}

pub fn append(folder: &Path, record: &Record) -> std::io::Result<()> {
    Appender::open(&folder.join(FILE))?.append(record)
}

impl Record {
    pub fn now(id: &str, source: &str, change: Change) -> Self {
        Self {
            format: FORMAT,
            at: format!("{:.0}", jiff::Timestamp::now()),
            id: id.to_owned(),
            source: source.to_owned(),
            change,
        }
    }
}

impl Entry {
    pub(super) fn new(record: Record) -> Option<Self> {
        let Change::Added { text, kind, by, files } = record.change.clone() else { return None };
        Some(Self {
            id: record.id.clone(),
            text,
            kind,
            by,
            files,
            priority: if by == Author::User { 6 } else { 3 },
            is_pinned: false,
            history: vec![record],
        })
    }

    pub(super) fn absorb(&mut self, record: Record) {
        let floor = i32::from(self.is_pinned);
        self.priority = match &record.change {
            Change::Confirmed => (self.priority + 1).min(HIGHEST_PRIORITY),
            Change::Implicated => (self.priority - 1).max(floor),
            Change::FilesGone => (self.priority - 3).max(floor),
            Change::Demoted => 0,
            Change::Overridden(_) | Change::Promoted(_) => self.priority.max(6),
            Change::Added { .. } | Change::Summarised(_) => self.priority,
        };
        match &record.change {
            Change::Overridden(text) => {
                self.files.retain(|file| text.contains(file));
                (self.text, self.by) = (text.clone(), Author::User);
            }
            Change::Promoted(_) | Change::Demoted => self.is_pinned = record.change != Change::Demoted,
            _ => {}
        }
        self.history.push(record);
    }

    pub fn standing(&self) -> Standing {
        match self.by {
            _ if self.priority == 0 => Standing::Demoted,
            Author::Reflection if self.priority <= 3 && !self.is_pinned => Standing::Proposed,
            _ => Standing::Active,
        }
    }

    /// One session counts once.
    pub fn was_weighed_by(&self, source: &str) -> bool {
        self.history.iter().any(|record| record.source == source)
    }

    pub fn describe(&self) -> String {
        format!(
            "{} [{}] {}",
            self.id,
            format!("{:?}, priority {}, {:?} by {:?}", self.standing(), self.priority, self.kind, self.by)
                .to_lowercase(),
            self.text
        )
    }
}
