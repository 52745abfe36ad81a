//! The stored record of what one turn changed, and of its undoing and redoing.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::{Version, any_path};
use crate::store::{Appender, read_records};

pub const FORMAT: u32 = 1;
const CUT_OFF: &str = "just before it was cut off";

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

/// Stored: add variants and optional fields, never change what is here.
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
    /// A command has started, or with `None` ended.
    Running(Option<String>),
    /// An undo, or the redo of one: what it wrote.
    Reversed {
        at_ms: i64,
        changes: Vec<Change>,
    },
}

#[derive(Clone, Default)]
pub struct Checkpoint {
    pub file: PathBuf,
    pub session: String,
    pub task: String,
    /// What reversing takes back: the turn's changes, or those of the last undo or redo.
    pub steps: Vec<(Author, Change)>,
    pub uncovered: BTreeSet<String>,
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
            checkpoint.absorb(record);
        }
        Ok(checkpoint)
    }

    pub fn append(&mut self, record: Record) -> io::Result<()> {
        Appender::open(&self.file)?.append(&record)?;
        self.absorb(record);
        Ok(())
    }

    fn absorb(&mut self, record: Record) {
        let (by, changes) = match record {
            Record::Turn { session, task, .. } => return (self.session, self.task) = (session, task),
            Record::Running(command) => {
                self.uncovered.retain(|name| !name.ends_with(CUT_OFF));
                return self
                    .uncovered
                    .extend(command.map(|command| format!("anything that `{command}` changed {CUT_OFF}")));
            }
            Record::Uncovered(names) => return self.uncovered.extend(names),
            Record::Changed { by, changes } => (by, changes),
            Record::Reversed { at_ms, changes } => {
                self.undone_at = self.undone_at.is_none().then_some(at_ms);
                self.steps.clear();
                self.uncovered.clear();
                (Author::Edit, changes)
            }
        };
        self.versions.extend(changes.iter().flat_map(|change| [change.before.clone(), change.after.clone()]));
        self.steps.extend(changes.into_iter().map(|change| (by, change)));
    }
}

/// Each path's changes in order. Consecutive ones are joined, so a gap means that someone else changed the file between.
pub fn by_path<'a>(steps: impl IntoIterator<Item = &'a (Author, Change)>) -> BTreeMap<PathBuf, Vec<Change>> {
    let mut paths: BTreeMap<PathBuf, Vec<Change>> = BTreeMap::new();
    for (_, change) in steps {
        let changes = paths.entry(change.path.clone()).or_default();
        let before =
            changes.pop_if(|last| last.after == change.before).map_or(change.before.clone(), |last| last.before);
        changes.extend((before != change.after).then(|| Change { before, ..change.clone() }));
    }
    paths.retain(|_, changes| !changes.is_empty());
    paths
}
