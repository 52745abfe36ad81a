//! The user's and the project's `AGENTS.md` files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Workspace, entries, follow_links, kinds};
use crate::text;

/// The model is given this much of each file.
const MAX_BYTES: usize = 64 << 10;

/// Loads instruction files for the model, each folder's only once.
#[derive(Default)]
pub struct Instructions {
    visited: HashSet<PathBuf>,
    /// Warnings for the user about files that the model was not given in full.
    pub warnings: Vec<String>,
}

impl Instructions {
    /// The user's own instructions, then the project's from the top of the repository down to the workspace.
    pub fn at_start(&mut self, workspace: &Workspace) -> String {
        let own = file_in(workspace.config_folder()).map(|path| self.section("the user's own AGENTS.md", &path));
        own.unwrap_or_default() + &self.for_path(workspace, &workspace.root)
    }

    /// The instructions of the folders that lead to `path`, except those already given.
    pub fn for_path(&mut self, workspace: &Workspace, path: &Path) -> String {
        let top = workspace.git.as_ref().map_or(&workspace.root, |git| &git.top);
        let folders: Vec<&Path> = path.ancestors().take_while(|folder| folder.starts_with(top)).collect();
        let mut sections = String::new();
        for folder in folders.into_iter().rev() {
            // What lies in a dependency's folder is not the project's word.
            if folder != top && kinds::is_rebuildable(folder) {
                break;
            }
            if !self.visited.insert(folder.to_owned()) {
                continue;
            }
            let Some(file) = file_in(folder) else { continue };
            // A link in a cloned repository must not pull a private file into the prompt.
            let target = follow_links(&file);
            if target.starts_with(top) && !kinds::is_secret(&target) {
                sections += &self.section(&workspace.show(&file), &file);
            }
        }
        sections
    }

    fn section(&mut self, name: &str, path: &Path) -> String {
        let body = text::read(path).unwrap_or_else(|error| {
            self.warnings.push(format!("Cannot read {name}: {error}."));
            format!("(not read: {error})")
        });
        if body.len() > MAX_BYTES {
            self.warnings.push(format!("Only the first {} of {name} go to the model.", text::size(MAX_BYTES as u64)));
        }
        let body = body.replace("\r\n", "\n");
        format!("\n\n<instructions from=\"{name}\">\n{}\n</instructions>", text::clip(body.trim(), MAX_BYTES))
    }
}

/// The folder's `AGENTS.md` or, if it has none, its `CLAUDE.md`, in any letter case.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let named = |wanted: &str| {
        entries(folder).filter(|path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(wanted))).min()
    };
    named("AGENTS.md").or_else(|| named("CLAUDE.md"))
}
