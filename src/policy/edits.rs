//! The must-confirm list as it applies to changed files.

use std::collections::HashSet;
use std::path::PathBuf;

use super::action::FileUse;
use super::files::FileClassifier;
use super::{exports, manifests};
use crate::edit::{Content, FileEdit};
use crate::shell::Touch;
use crate::text;
use crate::workspace::{Workspace, kinds};

/// A change to more files or lines than these must be confirmed.
const MAX_FILES: usize = 20;
const MAX_LINES: usize = 1000;

/// Says how large the change is, if it is so large that it must be confirmed.
pub fn describe_if_large(edits: &[FileEdit]) -> Option<String> {
    if edits.len() > MAX_FILES {
        return Some(format!("it changes {} files", edits.len()));
    }
    let lines: usize = edits.iter().map(FileEdit::changed_lines).sum();
    if lines > MAX_LINES { Some(format!("it changes {lines} lines")) } else { None }
}

/// Classifies each path that the edits change. `created` holds the files that the agent made.
pub(super) fn file_uses(workspace: &Workspace, created: &HashSet<PathBuf>, edits: &[FileEdit]) -> Vec<FileUse> {
    let classifier = FileClassifier::new(workspace, created);
    let size_concern = describe_if_large(edits);
    let mut files = Vec::new();
    for edit in edits {
        let name = workspace.show(&edit.path);
        let is_deleted = edit.after == Content::Absent;
        let is_own = created.contains(&edit.path);
        // The edit's path is resolved already, and `MoveAway` is the change that follows no further link.
        let mut file = classifier.classify(&edit.path, if is_deleted { Touch::Delete } else { Touch::MoveAway });
        if file.concern.is_none() {
            file.concern = if !workspace.contains(&edit.path) {
                Some(format!("it changes {name}, outside the workspace"))
            } else if is_deleted && !is_own {
                Some(format!("it deletes {name}, which this session did not create"))
            } else {
                size_concern.clone().or_else(|| concern_in_content(workspace, created, edit))
            };
        }
        files.push(file);
        if let Some(destination) = &edit.moved_to {
            let mut file = classifier.classify(destination, Touch::Write);
            if !workspace.contains(destination) {
                file.concern.get_or_insert_with(|| format!("it moves {name} outside the workspace"));
            }
            files.push(file);
        }
    }
    files
}

fn concern_in_content(workspace: &Workspace, created: &HashSet<PathBuf>, edit: &FileEdit) -> Option<String> {
    let name = workspace.show(&edit.path);
    if edit.before.bytes().is_some_and(|bytes| kinds::has_generated_header(bytes)) {
        return Some(format!("it changes {name}, which is a generated file"));
    }
    let before = edit.before.text();
    let after = edit.after.text();
    let added = manifests::new_dependencies(edit.final_path(), &before, &after);
    if !added.is_empty() {
        return Some(format!("it adds a production dependency to {name}: {}", text::list(&added, 5)));
    }
    // Nobody can depend yet on what the agent's own files export.
    if created.contains(&edit.path) {
        return None;
    }
    // A file that is moved exports nothing at its old place.
    let left_in_place = if edit.moved_to.is_some() { "" } else { &after };
    let broken = exports::broken(workspace, &edit.path, &before, left_in_place);
    if broken.is_empty() {
        return None;
    }
    Some(format!("it removes or changes what {name} exports: {}", text::list(&broken, 5)))
}
