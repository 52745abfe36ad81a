//! The stored record of what one turn changed, and of its undoing and redoing.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::{Version, any_path};
use crate::store::{Appender, read_records};

pub const FORMAT: u32 = 1;

/// One path's change from one version to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Version,
    pub after: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Edit,
    /// Seen while a command ran, so possibly a save from the user's editor.
    Command,
}

/// A line of a checkpoint file. Variants and optional fields may be added, but what is here must stay as it is.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Turn {
        format: u32,
        session: String,
        task: String,
    },
    Changed {
        by: Author,
        changes: Vec<Change>,
    },
    /// Changes of which there is no copy.
    Uncovered(Vec<String>),
    /// A command has started or, with `None`, has ended.
    Running(Option<String>),
    /// An undo, or the redo of one: what it wrote.
    Reversed {
        at_ms: i64,
        changes: Vec<Change>,
    },
}

/// What the records of one turn add up to.
#[derive(Clone, Default)]
pub struct Checkpoint {
    pub file: PathBuf,
    pub session: String,
    pub task: String,
    /// What reversing takes back: the turn's changes, or those of the last undo or redo.
    pub steps: Vec<(Author, Change)>,
    /// Descriptions of the changes that cannot be undone.
    pub uncovered: BTreeSet<String>,
    /// A command that started and never ended, so that its last changes may be missing.
    pub unfinished_command: Option<String>,
    pub undone_at: Option<i64>,
    /// Every version that any record names.
    pub versions: Vec<Version>,
}

impl Change {
    pub fn is_file(&self) -> bool {
        self.before.is_file() || self.after.is_file()
    }
}

impl Checkpoint {
    pub fn load(file: &Path) -> io::Result<Self> {
        let mut checkpoint = Self { file: file.to_owned(), ..Self::default() };
        for record in read_records(file)?.0 {
            if matches!(record, Record::Turn { format, .. } if format > FORMAT) {
                return Err(io::Error::other(format!("{} was written by a newer release", file.display())));
            }
            checkpoint.apply_record(record);
        }
        Ok(checkpoint)
    }

    pub fn append(&mut self, record: Record) -> io::Result<()> {
        Appender::open(&self.file)?.append(&record)?;
        self.apply_record(record);
        Ok(())
    }

    /// Describes everything of this turn that undo cannot restore.
    pub fn not_restorable(&self) -> Vec<String> {
        let mut descriptions: Vec<String> = self.uncovered.iter().cloned().collect();
        if let Some(command) = &self.unfinished_command {
            descriptions.push(format!("anything that `{command}` changed just before it was cut off"));
        }
        descriptions
    }

    fn apply_record(&mut self, record: Record) {
        match record {
            Record::Turn { session, task, .. } => {
                self.session = session;
                self.task = task;
            }
            Record::Running(command) => self.unfinished_command = command,
            Record::Uncovered(descriptions) => self.uncovered.extend(descriptions),
            Record::Changed { by, changes } => self.add_steps(by, changes),
            Record::Reversed { at_ms, changes } => {
                self.undone_at = if self.undone_at.is_some() { None } else { Some(at_ms) };
                self.steps.clear();
                self.uncovered.clear();
                self.unfinished_command = None;
                self.add_steps(Author::Edit, changes);
            }
        }
    }

    fn add_steps(&mut self, author: Author, changes: Vec<Change>) {
        for change in changes {
            self.versions.extend([change.before.clone(), change.after.clone()]);
            self.steps.push((author, change));
        }
    }
}

/// Each path's changes, in order. Consecutive changes are joined, so a path has several only if someone else changed
/// it in between.
pub fn by_path<'a>(steps: impl IntoIterator<Item = &'a (Author, Change)>) -> BTreeMap<PathBuf, Vec<Change>> {
    let mut paths: BTreeMap<PathBuf, Vec<Change>> = BTreeMap::new();
    for (_, change) in steps {
        let changes = paths.entry(change.path.clone()).or_default();
        let mut joined = change.clone();
        if let Some(previous) = changes.pop_if(|previous| previous.after == change.before) {
            joined.before = previous.before;
        }
        if joined.before != joined.after {
            changes.push(joined);
        }
    }
    paths.retain(|_, changes| !changes.is_empty());
    paths
}
