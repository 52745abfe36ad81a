//! Works out how to take changes back while keeping what the user has done since.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use super::Content;
use super::checkpoint::{Author, Change, Checkpoint, by_path};
use super::merge::merge;
use super::transaction::Write;
use crate::store::Blobs;
use crate::text;
use crate::workspace::{Workspace, follow_parent_links, kinds};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

impl Direction {
    pub fn verb(self) -> &'static str {
        if self == Self::Undo { "undo" } else { "redo" }
    }

    pub fn opposite(self) -> Self {
        if self == Self::Undo { Self::Redo } else { Self::Undo }
    }
}

pub struct UndoPlan {
    pub direction: Direction,
    pub task: String,
    pub files: Vec<Restore>,
    /// What cannot be restored, each with the reason.
    pub lost: Vec<String>,
    pub(super) folders: Vec<Write>,
    /// Oldest first.
    pub(super) checkpoints: Vec<Checkpoint>,
}

pub struct Restore {
    pub name: String,
    /// The user has since changed the same lines; restoring replaces their version.
    pub overlaps: bool,
    /// Changed while a command ran, so perhaps by the user.
    pub by_command: bool,
    pub(super) write: Write,
}

/// `now` without `changes`, or `None` where they overlap with other work.
pub(super) fn without(changes: &[Change], now: &Content, blobs: &Blobs) -> io::Result<Option<Content>> {
    let mut content = Some(now.clone());
    for change in changes.iter().rev() {
        let (before, after) = (change.before.load(blobs)?, change.after.load(blobs)?);
        content = content.and_then(|content| merge(&after, &content, &before));
    }
    Ok(content)
}

impl UndoPlan {
    pub(super) fn plan(
        direction: Direction,
        checkpoints: Vec<Checkpoint>,
        workspace: &Workspace,
        blobs: &Blobs,
    ) -> Self {
        let steps = || checkpoints.iter().flat_map(|checkpoint| &checkpoint.steps);
        let by_command: BTreeSet<&PathBuf> =
            steps().filter(|(by, _)| *by == Author::Command).map(|(_, change)| &change.path).collect();
        let mut lost: Vec<String> = checkpoints.iter().flat_map(Checkpoint::not_restorable).collect();
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        let paths = by_path(steps());
        for (path, changes) in &paths {
            let name = workspace.show(path);
            let plan = || -> io::Result<(Write, bool)> {
                let link_goes_too =
                    path.ancestors().skip(1).any(|folder| folder.is_symlink() && paths.contains_key(folder));
                if follow_parent_links(path) != *path && !link_goes_too {
                    return Err(io::Error::other("its folder is now a link"));
                }
                let now = if link_goes_too { Content::Absent } else { Content::read(path)? };
                let merged = without(changes, &now, blobs)?;
                let overlaps = merged.is_none();
                Ok((
                    Write {
                        path: path.clone(),
                        before: now,
                        after: merged.map_or_else(|| changes[0].before.load(blobs), Ok)?,
                    },
                    overlaps,
                ))
            };
            match plan() {
                Err(error) => lost.push(format!("{name} ({error})")),
                Ok((write, _)) if write.before == write.after => {}
                Ok((write, overlaps)) if !changes.iter().any(Change::is_file) => {
                    if !overlaps {
                        folders.push(write);
                    }
                }
                Ok((write, overlaps)) => {
                    files.push(Restore { name, overlaps, by_command: by_command.contains(path), write });
                }
            }
        }
        // What a moved folder held besides tracked files stays at its new place.
        if folders.iter().any(|folder| folder.after == Content::Folder) {
            let leaving = folders.iter().filter(|folder| folder.after == Content::Absent);
            let entries = leaving
                .flat_map(|folder| folder.path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            let stranded = entries.filter(|path| !paths.contains_key(path) && !kinds::is_rebuildable(path));
            lost.extend(stranded.map(|path| format!("{} (not tracked, so it stays there)", workspace.show(&path))));
        }
        let task = checkpoints.first().map(|checkpoint| text::fit(&checkpoint.task, 60)).unwrap_or_default();
        Self { direction, task, files, lost, folders, checkpoints }
    }

    pub fn overlapping(&self) -> Vec<&str> {
        self.files.iter().filter(|file| file.overlaps).map(|file| file.name.as_str()).collect()
    }

    /// What happened, once it has been carried out.
    pub fn outcome(&self) -> String {
        let names: Vec<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        let verb = if self.direction == Direction::Undo { "Undid" } else { "Redid" };
        let mut message = match names.len() {
            0 => format!("No file was restored for “{}”.", self.task),
            _ => format!("{verb} “{}”: {}.", self.task, text::list(&names, 20)),
        };
        if !self.lost.is_empty() {
            message += &format!("\nNot restored: {}.", text::list(&self.lost, 20));
        }
        message
    }
}
