//! The checkpoints of one session, and what they say that it has changed.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::checkpoint::{Change, Checkpoint, FORMAT, Header, Record, Step, by_path};
use super::content::Version;
use super::undo::without;
use super::undo_store::UndoStore;
use super::{Content, FileEdit};
use crate::store::Blobs;
use crate::text;
use crate::workspace::Workspace;

const MAX_TASK_COLUMNS: usize = 200;

/// A session's turns, oldest first. A turn is stored only once it has something to record.
#[derive(Default)]
pub struct Turns {
    turns: Vec<Turn>,
}

struct Turn {
    checkpoint: Checkpoint,
    is_stored: bool,
}

impl Turns {
    pub fn len(&self) -> usize {
        self.turns.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Checkpoint> {
        self.turns.iter().map(|turn| &turn.checkpoint)
    }

    pub fn push_new(&mut self, name: &str, session: &str, task: &str) {
        let task = text::fit(task, MAX_TASK_COLUMNS);
        let header = Header { format: FORMAT, session: session.to_owned(), task, ..Header::default() };
        let checkpoint = Checkpoint { name: name.to_owned(), header, ..Checkpoint::default() };
        self.turns.push(Turn { checkpoint, is_stored: false });
    }

    pub fn push_stored(&mut self, checkpoint: Checkpoint) {
        self.turns.push(Turn { checkpoint, is_stored: true });
    }

    /// Takes over the new state of a checkpoint, if it is one of these.
    pub fn update(&mut self, checkpoint: Checkpoint) {
        if let Some(turn) = self.turns.iter_mut().find(|turn| turn.checkpoint.name == checkpoint.name) {
            turn.checkpoint = checkpoint;
        }
    }

    /// Stores a record of the last turn. It does not count until it is [applied](Self::apply).
    pub fn store(&mut self, record: &Record, store: &UndoStore, workspace: &Workspace) -> io::Result<()> {
        let turn = self.turns.last_mut().ok_or_else(|| io::Error::other("no turn has begun"))?;
        if !turn.is_stored {
            let header = &mut turn.checkpoint.header;
            header.sequence = store.next_sequence()?;
            header.commit = workspace.git.as_ref().map(|git| git.head_commit().unwrap_or_default());
            store.append(&turn.checkpoint.name, &Record::Turn(header.clone()))?;
            turn.is_stored = true;
        }
        store.append(&turn.checkpoint.name, record)
    }

    /// Adds a record to the last turn in memory.
    pub fn apply(&mut self, record: Record) {
        if let Some(turn) = self.turns.last_mut() {
            turn.checkpoint.apply_record(record);
        }
    }

    /// The net changes of the turns from `first` on, except those that were undone.
    pub fn changes_since(&self, first: usize, blobs: &Blobs) -> Vec<FileEdit> {
        let standing = self.iter().skip(first).filter(|turn| !turn.is_undone());
        let paths = by_path(standing.flat_map(|turn| &turn.steps));
        let files = paths.values().filter(|changes| changes.iter().any(Change::is_file));
        files.map(|changes| net_edit(changes, blobs)).filter(FileEdit::changes_something).collect()
    }

    /// Whether the session has changed the file, and that has not been undone.
    pub fn has_changed(&self, path: &Path) -> bool {
        let steps = self.iter().filter(|turn| !turn.is_undone()).flat_map(|turn| &turn.steps);
        !by_path(steps.filter(|step| step.change.path == path)).is_empty()
    }

    /// The paths that exist because of the session, and that nobody else has changed.
    pub fn created(&self) -> HashSet<PathBuf> {
        created_by(self.iter().flat_map(|turn| &turn.steps))
    }

    /// Notes that the user has reviewed a turn's first `steps`. That holds for this run even if it cannot be stored.
    pub fn mark_reviewed(&mut self, name: &str, steps: usize, store: &UndoStore) -> io::Result<()> {
        let Some(turn) = self.turns.iter_mut().find(|turn| turn.checkpoint.name == name) else { return Ok(()) };
        turn.checkpoint.apply_record(Record::Reviewed { steps });
        if turn.is_stored { store.append(name, &Record::Reviewed { steps }) } else { Ok(()) }
    }
}

/// The paths that exist because of these steps, and that nobody else has changed.
pub fn created_by<'a>(steps: impl IntoIterator<Item = &'a Step>) -> HashSet<PathBuf> {
    let mut paths = by_path(steps);
    paths.retain(|_, changes| matches!(&changes[..], [only] if only.before == Version::Absent));
    paths.into_keys().collect()
}

/// One path's changes as one edit. What others changed in between is on both sides of it.
pub fn net_edit(changes: &[Change], blobs: &Blobs) -> FileEdit {
    // A version without a copy is stood in for by binary content that differs from any other version's.
    let load = |version: &Version| {
        version.load(blobs).unwrap_or_else(|_| Content::Absent.with_bytes(format!("\0{version:?}").into_bytes()))
    };
    let first = &changes[0];
    let after = load(&changes[changes.len() - 1].after);
    if changes.len() > 1
        && let Ok(Some(before)) = without(changes, &after, blobs)
    {
        return FileEdit::new(first.path.clone(), before, after);
    }
    FileEdit::new(first.path.clone(), load(&first.before), after)
}
