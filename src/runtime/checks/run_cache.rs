//! Remembers how commands ended on each tree, so that none is run twice on the same files.
//!
//! A tree is named by how it differs from a starting point. The starting point moves whenever the workspace changes in
//! any way but by an edit, since then we do not know exactly what has changed.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::edit::{Content, FileEdit};
use crate::exec::ViewFile;
use crate::runtime::Generation;
use crate::store::Hash;
use crate::validate::Run;

/// Each run holds its whole output.
const MAX_RUNS: usize = 48;

/// Is equal for the workspace after an edit and for a private view that held that edit.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeId {
    starting_point: u64,
    differences: BTreeMap<PathBuf, Fingerprint>,
}

/// Where a command ran.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Workspace,
    View,
}

/// The runs of the current turn, and of any checking that follows it. Sub-agents share it.
#[derive(Clone, Default)]
pub struct RunCache(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    starting_point: u64,
    /// The generation that the workspace has, as far as `edited` accounts for it.
    generation: Option<Generation>,
    edited: BTreeMap<PathBuf, Versions>,
    runs: VecDeque<PastRun>,
    marks: Option<TempDir>,
    has_seen_check: bool,
}

struct Versions {
    at_start: Fingerprint,
    now: Fingerprint,
}

struct PastRun {
    tree: TreeId,
    command: String,
    place: Place,
    run: Run,
}

#[derive(Clone, Debug, PartialEq)]
enum Fingerprint {
    File { hash: Hash, mode: u32 },
    Link(PathBuf),
    Folder,
    Absent,
    Unreadable,
}

impl Fingerprint {
    fn of(content: &Content) -> Self {
        match content {
            Content::File { bytes, mode } => Self::File { hash: Hash::of(bytes), mode: *mode },
            Content::Link(target) => Self::Link(target.clone()),
            Content::Folder { .. } => Self::Folder,
            Content::Absent => Self::Absent,
        }
    }
}

impl RunCache {
    /// Forgets all runs. Between two turns the user may have changed what no file shows, such as by starting a database.
    pub fn clear(&self) {
        let mut state = self.0.lock();
        state.start_afresh(None);
        state.has_seen_check = false;
    }

    pub fn note_check(&self) {
        self.0.lock().has_seen_check = true;
    }

    /// Whether anyone has run a check to its end since [`Self::clear`].
    pub fn has_seen_check(&self) -> bool {
        self.0.lock().has_seen_check
    }

    /// Names the workspace of this generation, with `files` changed.
    pub fn tree(&self, generation: Generation, files: &[ViewFile]) -> TreeId {
        let mut state = self.0.lock();
        if state.generation != Some(generation) {
            state.start_afresh(Some(generation));
        }
        let changed = state.edited.iter().filter(|(_, versions)| versions.now != versions.at_start);
        let mut differences: BTreeMap<_, _> =
            changed.map(|(path, versions)| (path.clone(), versions.now.clone())).collect();
        for (path, content) in files {
            let at_start = match state.edited.get(path) {
                Some(versions) => versions.at_start.clone(),
                None => Content::read(path).map_or(Fingerprint::Unreadable, |content| Fingerprint::of(&content)),
            };
            let in_view = Fingerprint::of(content);
            if in_view == at_start {
                differences.remove(path);
            } else {
                differences.insert(path.clone(), in_view);
            }
        }
        TreeId { starting_point: state.starting_point, differences }
    }

    /// Takes note that these edits, and nothing else, took the workspace from one generation to the other.
    pub fn note_edits(&self, before: Generation, after: Generation, edits: &[FileEdit]) {
        let mut state = self.0.lock();
        if state.generation != Some(before) {
            state.start_afresh(Some(before));
        }
        state.generation = Some(after);
        for edit in edits {
            for ((path, old), (_, new)) in edit.old_files().into_iter().zip(edit.new_files()) {
                let now = Fingerprint::of(&new);
                let at_start =
                    state.edited.remove(&path).map_or_else(|| Fingerprint::of(&old), |versions| versions.at_start);
                state.edited.insert(path, Versions { at_start, now });
            }
        }
    }

    /// `command` is the command's key. A run that could hide its exit code, such as `pytest || true`, has another key
    /// than the plain command, and so never stands for it.
    pub fn add(&self, tree: TreeId, command: String, run: Run, place: Place) {
        let runs = &mut self.0.lock().runs;
        runs.truncate(MAX_RUNS - 1);
        runs.push_front(PastRun { tree, command, place, run });
    }

    /// Returns the command's latest run on this tree in the given place, or with `None` in either.
    pub fn latest(&self, tree: &TreeId, command: &str, place: Option<Place>) -> Option<Run> {
        let state = self.0.lock();
        let mut runs = state.runs_of(tree, command);
        runs.find(|past| place.is_none_or(|place| place == past.place)).map(|past| past.run.clone())
    }

    pub fn forget(&self, tree: &TreeId, command: &str) {
        self.0.lock().runs.retain(|past| past.tree != *tree || past.command != command);
    }

    /// Whether the command has been let run, on whichever tree.
    pub fn has_run_in_workspace(&self, command: &str) -> bool {
        self.0.lock().runs.iter().any(|past| past.command == command && past.place == Place::Workspace)
    }

    /// Whether the last two runs have failed with the same tests, so that a third would not show them to be flaky.
    pub fn has_failed_twice_alike(&self, tree: &TreeId, command: &str) -> bool {
        let state = self.0.lock();
        let mut runs = state.runs_of(tree, command).map(|past| &past.run);
        let (Some(last), Some(before)) = (runs.next(), runs.next()) else { return false };
        last.has_failed() && last.exit_reason == before.exit_reason && last.failing() == before.failing()
    }

    /// Returns a folder for the marks of the probes that tell `new` from `old` when `commands` run.
    ///
    /// The same question gets the same folder. The probed files are then the same too, so their run is found here.
    pub fn marks_folder(&self, old: &TreeId, new: &TreeId, commands: &[&str]) -> io::Result<PathBuf> {
        let mut state = self.0.lock();
        let parent = match &state.marks {
            Some(parent) => parent,
            None => state.marks.insert(TempDir::with_prefix("coder-tui-marks-")?),
        };
        let folder = parent.path().join(Hash::of(format!("{old:?} {new:?} {commands:?}").as_bytes()).as_str());
        std::fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Deletes the marks. The cache may outlive the program's last chance to drop it.
    pub fn remove_marks(&self) {
        self.0.lock().marks = None;
    }
}

impl State {
    fn start_afresh(&mut self, generation: Option<Generation>) {
        self.starting_point += 1;
        self.generation = generation;
        self.edited.clear();
        self.runs.clear();
    }

    fn runs_of(&self, tree: &TreeId, command: &str) -> impl Iterator<Item = &PastRun> {
        self.runs.iter().filter(move |past| past.tree == *tree && past.command == command)
    }
}
