//! The record of what one turn changed, and of its undoing and redoing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::content::Version;
use crate::store::{Hash, any_path};

pub const FORMAT: u32 = 2;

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
    /// The change was seen while a command ran, so it may also be a save from the user's editor.
    Command,
}

/// A line of a checkpoint file. Variants and optional fields may be added, but what is here must stay as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Turn(Header),
    Changed {
        by: Author,
        changes: Vec<Change>,
        /// The command that was running, if the user is to review these changes.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        awaits_review: Option<String>,
    },
    /// The user has reviewed the changes up to here, counted from the turn's first.
    Reviewed {
        steps: usize,
    },
    /// Descriptions of changes of which there is no copy.
    Uncovered(Vec<String>),
    /// A command has started or, with `None`, has ended.
    Running(Option<String>),
    /// An undo, or the redo of one, with what it wrote.
    Reversed {
        at_ms: i64,
        #[serde(default)]
        sequence: u64,
        changes: Vec<Change>,
    },
}

/// The first record of a checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub session: String,
    pub task: String,
    /// Orders the turns, undos and redos of a workspace, whatever the clock says. It is 0 in format 1.
    #[serde(default)]
    pub sequence: u64,
    /// The commit that was checked out when the turn first changed something. It is empty before the first commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// When a turn was undone. Records of format 1 have only the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UndoneAt {
    pub sequence: u64,
    at_ms: i64,
}

#[derive(Clone)]
pub struct Step {
    pub author: Author,
    pub change: Change,
    /// The command that was running, for as long as the user has yet to review this change.
    pub awaits_review: Option<String>,
}

/// A command that started and never ended, so that its last changes may be missing from the record.
#[derive(Clone)]
pub struct UnfinishedCommand {
    pub text: String,
    /// Where its changes start in [`Checkpoint::steps`].
    pub first_step: usize,
}

/// What the records of one turn add up to.
#[derive(Clone, Default)]
pub struct Checkpoint {
    pub name: String,
    pub header: Header,
    /// What reversing takes back: the turn's changes, or those of its last undo or redo.
    pub steps: Vec<Step>,
    /// Descriptions of the changes that cannot be undone.
    pub uncovered: BTreeSet<String>,
    pub unfinished_command: Option<UnfinishedCommand>,
    pub undone_at: Option<UndoneAt>,
    /// The blobs that any record names.
    pub hashes: HashSet<Hash>,
    /// The modification time of its file, which a running command keeps current.
    pub last_alive: Option<SystemTime>,
}

impl Change {
    /// Whether either side is a file or a link.
    pub fn is_file(&self) -> bool {
        self.before.is_file() || self.after.is_file()
    }

    /// The blobs of both sides.
    pub fn hashes(&self) -> impl Iterator<Item = &Hash> {
        self.before.hash().into_iter().chain(self.after.hash())
    }
}

impl Record {
    pub fn changes_mut(&mut self) -> &mut [Change] {
        match self {
            Self::Changed { changes, .. } | Self::Reversed { changes, .. } => changes,
            Self::Turn(_) | Self::Reviewed { .. } | Self::Uncovered(_) | Self::Running(_) => &mut [],
        }
    }
}

impl Checkpoint {
    pub fn is_undone(&self) -> bool {
        self.undone_at.is_some()
    }

    pub fn awaits_review(&self) -> bool {
        self.steps.iter().any(|step| step.awaits_review.is_some())
    }

    /// Whether reversing it would restore anything, or at least name something that it cannot restore.
    pub fn has_effects(&self) -> bool {
        !self.uncovered.is_empty() || self.unfinished_command.is_some() || !by_path(&self.steps).is_empty()
    }

    /// Describes everything of this turn that undo cannot restore.
    pub fn not_restorable(&self) -> Vec<String> {
        let mut descriptions: Vec<String> = self.uncovered.iter().cloned().collect();
        if let Some(command) = &self.unfinished_command {
            descriptions.push(format!("anything that `{}` changed just before it was cut off", command.text));
        }
        descriptions
    }

    pub fn apply_record(&mut self, record: Record) {
        match record {
            Record::Turn(header) => self.header = header,
            Record::Running(command) => {
                self.unfinished_command = command.map(|text| UnfinishedCommand { text, first_step: self.steps.len() });
            }
            Record::Uncovered(descriptions) => self.uncovered.extend(descriptions),
            Record::Changed { by, changes, awaits_review } => self.add_steps(by, changes, awaits_review),
            Record::Reviewed { steps } => {
                for step in self.steps.iter_mut().take(steps) {
                    step.awaits_review = None;
                }
            }
            Record::Reversed { at_ms, sequence, changes } => {
                self.undone_at = if self.is_undone() { None } else { Some(UndoneAt { sequence, at_ms }) };
                self.steps.clear();
                self.uncovered.clear();
                self.unfinished_command = None;
                self.add_steps(Author::Edit, changes, None);
            }
        }
    }

    fn add_steps(&mut self, author: Author, changes: Vec<Change>, awaits_review: Option<String>) {
        for change in changes {
            self.hashes.extend(change.hashes().cloned());
            self.steps.push(Step { author, change, awaits_review: awaits_review.clone() });
        }
    }
}

/// Each path's changes, in order. Consecutive changes are joined, so a path has several only if someone else changed
/// it in between.
pub fn by_path<'a>(steps: impl IntoIterator<Item = &'a Step>) -> BTreeMap<PathBuf, Vec<Change>> {
    let mut paths: BTreeMap<PathBuf, Vec<Change>> = BTreeMap::new();
    for Step { change, .. } in steps {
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
