//! The user's and the project's `AGENTS.md` files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Workspace, follow_links, kinds};
use crate::text;

const LONGEST: usize = 64 << 10;

/// Gives out each folder's instructions once.
#[derive(Default)]
pub struct Instructions {
    visited: HashSet<PathBuf>,
    /// For the user, about files that were not given whole.
    pub faults: Vec<String>,
}

impl Instructions {
    /// The user's own, then the project's from the top of the repository down to the workspace.
    pub fn at_start(&mut self, workspace: &Workspace) -> String {
        let own = file_in(&workspace.own_folders[0]).map(|path| self.section("the user's own AGENTS.md", &path));
        own.unwrap_or_default() + &self.on_the_way_to(workspace, &workspace.root)
    }

    /// Those not yet given of the folders that lead to `path`.
    pub fn on_the_way_to(&mut self, workspace: &Workspace, path: &Path) -> String {
        let top = workspace.git.as_ref().map_or(&workspace.root, |git| &git.top);
        let mut folders: Vec<&Path> = path.ancestors().take_while(|folder| folder.starts_with(top)).collect();
        folders.reverse();
        let own_folders = folders.into_iter().take_while(|folder| folder == top || !kinds::is_rebuildable(folder));
        let files = own_folders.filter(|folder| self.visited.insert(folder.to_path_buf())).filter_map(file_in);
        // A link in a cloned repository must not pull a private file into the prompt.
        let harmless = |file: &PathBuf| {
            let target = follow_links(file);
            target.starts_with(top) && !kinds::is_secret(&target)
        };
        let files: Vec<PathBuf> = files.filter(harmless).collect();
        files.iter().map(|file| self.section(&workspace.show(file), file)).collect()
    }

    fn section(&mut self, name: &str, path: &Path) -> String {
        let body = text::read(path).unwrap_or_else(|error| {
            self.faults.push(format!("Cannot read {name}: {error}."));
            format!("(not read: {error})")
        });
        if body.len() > LONGEST {
            self.faults.push(format!("Only the first {} of {name} go to the model.", text::size(LONGEST as u64)));
        }
        let body = body.replace("\r\n", "\n");
        format!("\n\n<instructions from=\"{name}\">\n{}\n</instructions>", text::clip(body.trim(), LONGEST))
    }
}

/// `AGENTS.md`, else `CLAUDE.md`, in any letter case.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let mut names: Vec<_> = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name()).collect();
    names.retain(|name| name.len() == "AGENTS.md".len());
    names.sort();
    let named = |wanted: &str| names.iter().find(|name| name.eq_ignore_ascii_case(wanted));
    named("AGENTS.md").or_else(|| named("CLAUDE.md")).map(|name| folder.join(name))
}
