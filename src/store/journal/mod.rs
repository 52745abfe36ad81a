//! A session's journal: everything that happened in it, in order.
//!
//! The types here are the stored format. They gain variants and optional fields, and never change otherwise, so that
//! the protocol and the history can change while stored sessions still open. Of the protocol, they embed only what is
//! a public interface anyway: the report and its parts, the plan's steps, modes, levels and kinds of call.

mod item;
mod parts;
mod record;
mod shown;
mod upgrade;

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use item::StoredItem;
pub use record::{Fact, Record, Setup};
pub use shown::Shown;
pub(super) use upgrade::{mentions_workspace, upgrade};

use super::Appender;
use crate::config::Home;
use crate::logging::LogError;

pub(super) const FORMAT: u32 = 1;
pub(super) const FILE: &str = "journal.jsonl";

/// One line of the file.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub at_ms: i64,
    #[serde(flatten)]
    pub record: Record,
}

impl Line {
    fn now(record: Record) -> Self {
        Self { at_ms: jiff::Timestamp::now().as_millisecond(), record }
    }
}

/// The journal of the open session. No other process can write to it meanwhile.
pub struct Journal {
    id: String,
    folder: PathBuf,
    /// The first record opens it, so that a launch with no message leaves nothing behind.
    file: Option<Appender>,
    /// What a full disk has kept from being written. It is tried again with each new record.
    unwritten: VecDeque<Line>,
    has_records: bool,
    write_error: Option<String>,
}

impl Journal {
    pub fn new(home: &Home, root: &Path, model: &str) -> Self {
        let id = super::new_id();
        let header = Record::Session {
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
            has_records: false,
            write_error: None,
        }
    }

    pub(super) fn reopen(id: &str, folder: &Path) -> anyhow::Result<Self> {
        let file = Appender::open(&folder.join(FILE))?;
        anyhow::ensure!(file.try_lock_patiently(), super::InUse);
        Ok(Self {
            id: id.to_owned(),
            folder: folder.to_owned(),
            file: Some(file),
            unwritten: VecDeque::new(),
            has_records: true,
            write_error: None,
        })
    }

    /// Returns the session's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Returns the session's folder, which also holds its archives and its commands' output.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn has_records(&self) -> bool {
        self.has_records
    }

    /// Says why the latest record is not on disk, if it is not.
    pub fn write_error(&self) -> Option<&str> {
        self.write_error.as_deref()
    }

    pub fn append(&mut self, record: Record) {
        self.unwritten.push_back(Line::now(record));
        self.has_records = true;
        self.write_error = match self.flush() {
            Ok(()) => None,
            Err(error) => Some(format!("The journal in {} cannot be written ({error}).", self.folder.display())),
        };
    }

    /// Lets the session be opened again at once, although a task that is still ending may hold on to this.
    pub fn release(&self) {
        if let Some(file) = &self.file {
            file.unlock().log_error("cannot unlock the journal");
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let file = Appender::open(&self.folder.join(FILE))?;
                // The id is new, so nobody else can hold the claim.
                file.try_lock();
                self.file.insert(file)
            }
        };
        while let Some(line) = self.unwritten.front() {
            file.append(line)?;
            self.unwritten.pop_front();
        }
        Ok(())
    }
}
