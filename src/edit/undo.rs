//! Works out how to take changes back while keeping what the user has done since.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Content;
use super::checkpoint::{Author, Change, Checkpoint, by_path};
use super::merge::merge;
use super::transaction::Write;
use crate::store::Blobs;
use crate::text;
use crate::workspace::{Stamp, Workspace, entries, follow_parent_links, kinds};

/// How often a running command's checkpoint is marked as alive.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// A write up to this long after the last heartbeat is taken for that of the command that was cut off.
const MAX_WRITE_AFTER_HEARTBEAT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

/// A reason why a plan may not be what the user means, so that they are asked first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caveat {
    OtherSession,
    /// The session's last turn changed no files, so the plan is for an earlier one.
    NotLastTurn,
    /// Git has a new commit, or another one checked out, in which these files differ.
    CrossesCommit,
}

/// The writes that undo or redo one or more turns.
pub struct UndoPlan {
    pub direction: Direction,
    /// The user's message that began the first of the turns, shortened.
    pub task: String,
    pub files: Vec<Restore>,
    /// Descriptions of what cannot be restored, each with the reason.
    pub lost: Vec<String>,
    pub caveats: Vec<Caveat>,
    folders: Vec<Write>,
    /// Oldest first.
    pub(super) checkpoints: Vec<Checkpoint>,
}

/// One file of a plan.
pub struct Restore {
    pub name: String,
    /// Whether the user has since changed the same lines, so that restoring replaces their version.
    pub overlaps: bool,
    /// Whether it changed while a command ran, and so perhaps by the user's hand.
    pub by_command: bool,
    /// Whether it differs between the commit at which the turn began and the present one.
    pub is_committed: bool,
    write: Write,
}

/// Plans one path at a time.
struct PathPlanner<'a> {
    checkpoints: &'a [Checkpoint],
    paths: &'a BTreeMap<PathBuf, Vec<Change>>,
    blobs: &'a Blobs,
}

struct PlannedPath {
    write: Write,
    overlaps: bool,
}

impl Direction {
    pub fn verb(self) -> &'static str {
        if self == Self::Undo { "undo" } else { "redo" }
    }

    pub fn opposite(self) -> Self {
        if self == Self::Undo { Self::Redo } else { Self::Undo }
    }
}

impl Caveat {
    /// A sentence for the user.
    fn describe(self) -> &'static str {
        match self {
            Self::OtherSession => "That turn belongs to another session.",
            Self::NotLastTurn => "The last turn changed no files, so this is an earlier one.",
            Self::CrossesCommit => {
                "Its files have been committed since, or another commit is checked out. Undo leaves commits as they are."
            }
        }
    }
}

/// Takes `changes` out of `now`. Returns `None` if they overlap with someone else's work.
pub(super) fn without(changes: &[Change], now: &Content, blobs: &Blobs) -> io::Result<Option<Content>> {
    let mut content = now.clone();
    for change in changes.iter().rev() {
        let before = change.before.load(blobs)?;
        let after = change.after.load(blobs)?;
        let Some(merged) = merge(&after, &content, &before) else { return Ok(None) };
        content = merged;
    }
    Ok(Some(content))
}

impl UndoPlan {
    pub(super) fn new(
        direction: Direction,
        checkpoints: Vec<Checkpoint>,
        workspace: &Workspace,
        blobs: &Blobs,
    ) -> Self {
        let steps = || checkpoints.iter().flat_map(|checkpoint| &checkpoint.steps);
        let by_command: HashSet<&PathBuf> =
            steps().filter(|step| step.author == Author::Command).map(|step| &step.change.path).collect();
        let paths = by_path(steps());
        let planner = PathPlanner { checkpoints: &checkpoints, paths: &paths, blobs };
        let mut lost: Vec<String> = checkpoints.iter().flat_map(Checkpoint::not_restorable).collect();
        let mut files = Vec::new();
        let mut folders = Vec::new();
        for (path, changes) in &paths {
            let name = workspace.show(path);
            match planner.plan(path, changes) {
                Err(error) => lost.push(format!("{name} ({error})")),
                Ok(PlannedPath { write, .. }) if write.before == write.after => {}
                Ok(PlannedPath { write, overlaps }) if changes.iter().any(Change::is_file) => {
                    files.push(Restore {
                        name,
                        overlaps,
                        by_command: by_command.contains(path),
                        is_committed: false,
                        write,
                    });
                }
                Ok(PlannedPath { write, overlaps: false }) => folders.push(write),
                // The user has since removed the folder, replaced it or changed its mode. That stays.
                Ok(PlannedPath { overlaps: true, .. }) => {}
            }
        }
        let stranded = stranded_by_move(&folders, &paths);
        lost.extend(stranded.iter().map(|path| format!("{} (not tracked, so it stays there)", workspace.show(path))));
        let mut caveats = Vec::new();
        if direction == Direction::Undo {
            mark_committed(&mut files, &checkpoints, workspace);
        }
        if files.iter().any(|file| file.is_committed) {
            caveats.push(Caveat::CrossesCommit);
        }
        let task = checkpoints.first().map(|checkpoint| text::fit(&checkpoint.header.task, 60)).unwrap_or_default();
        Self { direction, task, files, lost, caveats, folders, checkpoints }
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = &Write> {
        self.files.iter().map(|file| &file.write).chain(&self.folders)
    }

    /// The names of the files in which the user has since changed the same lines.
    pub fn overlapping(&self) -> Vec<&str> {
        self.files.iter().filter(|file| file.overlaps).map(|file| file.name.as_str()).collect()
    }

    /// Asks the user whether to carry out the plan.
    pub fn question(&self) -> String {
        let verb = if self.direction == Direction::Undo { "Undo" } else { "Redo" };
        format!("{verb} “{}”?", self.task)
    }

    /// Tells the user which files the plan would change, and why they may not want that.
    pub fn explain(&self, caveats: &[Caveat]) -> String {
        let mut sentences: Vec<String> = caveats.iter().map(|caveat| caveat.describe().to_owned()).collect();
        let names: Vec<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        if !names.is_empty() {
            sentences.push(format!("It would change {}.", text::list(&names, 10)));
        }
        sentences.join(" ")
    }

    /// Tells the user what happened, once the plan has been carried out.
    pub fn outcome(&self) -> String {
        let names: Vec<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        let verb = if self.direction == Direction::Undo { "Undid" } else { "Redid" };
        let mut message = if names.is_empty() {
            format!("No file was restored for “{}”.", self.task)
        } else {
            format!("{verb} “{}”: {}.", self.task, text::list(&names, 20))
        };
        if !self.lost.is_empty() {
            message += &format!("\nNot restored: {}.", text::list(&self.lost, 20));
        }
        message
    }
}

impl PathPlanner<'_> {
    /// The error says why the path cannot be restored.
    fn plan(&self, path: &Path, changes: &[Change]) -> io::Result<PlannedPath> {
        let link_is_undone_too =
            path.ancestors().skip(1).any(|folder| self.paths.contains_key(folder) && folder.is_symlink());
        if !link_is_undone_too && follow_parent_links(path) != path {
            return Err(io::Error::other("its folder is now a link"));
        }
        let now = if link_is_undone_too { Content::Absent } else { Content::read(path)? };
        let cut_off = self.cut_off_while_written(path);
        let merged = match cut_off {
            // The command was writing this file, so what it holds beyond the record is the command's too.
            Some(turn) if has_unfinished_change(turn, path) => {
                without(changes, &changes[changes.len() - 1].after.load(self.blobs)?, self.blobs)?
            }
            _ => without(changes, &now, self.blobs)?,
        };
        let overlaps = merged.is_none();
        if overlaps && cut_off.is_some() {
            return Err(io::Error::other("it changed again around the time that a command was cut off"));
        }
        let after = match merged {
            Some(merged) => merged,
            None => changes[0].before.load(self.blobs)?,
        };
        Ok(PlannedPath { write: Write { path: path.to_owned(), before: now, after }, overlaps })
    }

    /// The last turn, if its command was cut off and the file has not been written since.
    fn cut_off_while_written(&self, path: &Path) -> Option<&Checkpoint> {
        let turn = self.checkpoints.last().filter(|turn| turn.unfinished_command.is_some())?;
        // Removing a file changes the time of its folder.
        let metadata = path.ancestors().find_map(|path| path.symlink_metadata().ok())?;
        if Stamp::of(&metadata).changed_at() <= turn.last_alive? + MAX_WRITE_AFTER_HEARTBEAT {
            Some(turn)
        } else {
            None
        }
    }
}

/// Whether the turn's unfinished command is on record as having changed `path`.
fn has_unfinished_change(turn: &Checkpoint, path: &Path) -> bool {
    let Some(command) = &turn.unfinished_command else { return false };
    turn.steps[command.first_step..].iter().any(|step| step.change.path == path)
}

/// When a folder's move is undone, what it holds besides the recorded files stays at its new place.
fn stranded_by_move(folders: &[Write], paths: &BTreeMap<PathBuf, Vec<Change>>) -> Vec<PathBuf> {
    if !folders.iter().any(|folder| folder.before == Content::Absent) {
        return Vec::new();
    }
    let leaving = folders.iter().filter(|folder| folder.after == Content::Absent);
    let contents = leaving.flat_map(|folder| entries(&folder.path));
    contents.filter(|path| !paths.contains_key(path) && !kinds::is_rebuildable(path)).collect()
}

fn mark_committed(files: &mut [Restore], checkpoints: &[Checkpoint], workspace: &Workspace) {
    let Some(git) = &workspace.git else { return };
    let Some(then) = checkpoints.iter().find_map(|checkpoint| checkpoint.header.commit.as_ref()) else { return };
    let committed = git.changed_since(then);
    for file in files {
        // If git cannot tell, the old commit is gone, and so history has been rewritten.
        file.is_committed = committed.as_ref().is_none_or(|committed| committed.contains(&file.write.path));
    }
}
