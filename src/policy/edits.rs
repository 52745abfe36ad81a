//! The must-confirm list as it applies to changed files, whether proposed or found after a command.

use super::action::{Action, ActionAnalyzer, FileUse};
use super::{exports, manifests};
use crate::edit::{Content, FileEdit};
use crate::shell::Touch;
use crate::text;
use crate::workspace::kinds;

const MAX_FILES: usize = 20;
const MAX_LINES: usize = 1000;

pub fn describe_if_large(edits: &[FileEdit]) -> Option<String> {
    let lines: usize = edits.iter().take(MAX_FILES).map(FileEdit::changed_lines).sum();
    match edits.len() {
        files if files > MAX_FILES => Some(format!("it changes {files} files")),
        _ => (lines > MAX_LINES).then(|| format!("it changes {lines} lines")),
    }
}

impl ActionAnalyzer<'_> {
    pub fn edit(&self, edits: &[FileEdit]) -> Action {
        let large = describe_if_large(edits);
        let mut files = Vec::new();
        for edit in edits {
            let name = self.workspace.show(&edit.path);
            let deleted = edit.after == Content::Absent;
            let touch = if deleted { Touch::Delete } else { Touch::MoveAway };
            let file = self.file(&edit.path, touch);
            let outside =
                (!self.workspace.contains(&edit.path)).then(|| format!("it changes {name}, outside the workspace"));
            let foreign = (deleted && !self.created.contains(&edit.path))
                .then(|| format!("it deletes {name}, which this session did not create"));
            let concern = file
                .concern
                .clone()
                .or(outside)
                .or(foreign)
                .or_else(|| large.clone())
                .or_else(|| self.in_content(edit, &name));
            files.push(FileUse { concern, ..file });
            if let Some(to) = &edit.moved_to {
                let file = self.file(to, Touch::Write);
                let outside = (!self.workspace.contains(to)).then(|| format!("it moves {name} outside the workspace"));
                files.push(FileUse { concern: file.concern.clone().or(outside), ..file });
            }
        }
        Action { files, is_edit: true, ..Action::default() }
    }

    fn in_content(&self, edit: &FileEdit, name: &str) -> Option<String> {
        if edit.before.bytes().is_some_and(|bytes| kinds::has_generated_header(bytes)) {
            return Some(format!("it changes {name}, which is a generated file"));
        }
        let (before, after) = (edit.before.text(), edit.after.text());
        let added = manifests::new_dependencies(edit.final_path(), &before, &after);
        if !added.is_empty() {
            return Some(format!("it adds a production dependency to {name}: {}", text::list(&added, 5)));
        }
        let after = if edit.moved_to.is_some() { "" } else { &after };
        let broken = exports::broken(self.workspace, &edit.path, &before, after);
        (!broken.is_empty() && !self.created.contains(&edit.path))
            .then(|| format!("it removes or changes what {name} exports: {}", text::list(&broken, 5)))
    }
}
