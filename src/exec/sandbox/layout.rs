//! Decides which paths a command may write, and which it cannot see.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Confinement;
use super::caches::Caches;
use super::view::outermost;
use crate::exec::origin;
use crate::workspace::git::Repository;
use crate::workspace::{Workspace, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    Writable,
}

/// The access to a path and to everything beneath it.
#[derive(Serialize, Deserialize)]
pub struct PathRule {
    pub path: PathBuf,
    pub access: Access,
}

/// The files as one command sees them. A path that no rule covers is read-only.
#[derive(Default, Serialize, Deserialize)]
pub struct PathLayout {
    rules: Vec<PathRule>,
    hidden: Vec<PathBuf>,
    exposed: Vec<PathBuf>,
}

/// Returns the folders in which the project's own work happens: the workspace and its build output.
pub fn project_folders(workspace: &Workspace, caches: &Caches) -> Vec<PathBuf> {
    workspace.folders().chain(caches.build_output()).cloned().collect()
}

/// Returns the workspace's repository, those of added folders, and one that `git init` has made meanwhile.
fn repositories(workspace: &Workspace) -> Vec<Repository> {
    let mut found: Vec<Repository> = workspace.git.iter().cloned().collect();
    for folder in workspace.folders() {
        // A command may have made this `.git`, so it must not lead anywhere else.
        if let Some(git) = Repository::around(folder)
            && git.dir == folder.join(".git")
            && git.common == git.dir
            && found.iter().all(|known| known.dir != git.dir)
        {
            found.push(git);
        }
    }
    found
}

impl PathLayout {
    pub fn new(workspace: &Workspace, caches: &Caches, confinement: &Confinement) -> Self {
        let exposed = outermost(confinement.exposed.iter().filter(|path| path.exists()).cloned().collect());
        let mut layout = Self { rules: Vec::new(), hidden: hidden_paths(workspace, confinement), exposed };
        layout.add(Access::Writable, kinds::temp_folders());
        // The home folder, and the tree that this one was made from, may themselves lie in a temporary folder.
        layout.add(Access::ReadOnly, workspace.user_home.clone());
        layout.add(Access::ReadOnly, workspace.origin.iter().map(|origin| origin.original.clone()));

        let work_access = if confinement.read_only { Access::ReadOnly } else { Access::Writable };
        layout.add(work_access, project_folders(workspace, caches));
        layout.add(work_access, caches.writable_paths());
        layout.add(Access::Writable, confinement.also_writable.clone());

        layout.add(Access::ReadOnly, caches.protected_paths());
        for folder in workspace.folders() {
            layout.add(Access::ReadOnly, [folder.join(".git"), folder.join(".coder")]);
        }
        let protected = confinement.protected.iter().map(|path| workspace.root.join(path));
        layout.add(Access::ReadOnly, protected.filter(|path| !path.is_symlink()));
        for git in repositories(workspace) {
            let git_access = if confinement.writes_git { Access::Writable } else { Access::ReadOnly };
            layout.add(git_access, [git.dir.clone(), git.common.clone()]);
            layout.add(Access::ReadOnly, git.executable_settings());
        }
        // The sort is stable, so of two rules for one path the later one still wins.
        layout.rules.sort_by_key(|rule| rule.path.components().count());
        layout
    }

    /// Adds a rule for each of the paths that exists.
    fn add(&mut self, access: Access, paths: impl IntoIterator<Item = PathBuf>) {
        self.rules.extend(paths.into_iter().filter(|path| path.exists()).map(|path| PathRule { path, access }));
    }

    /// Returns the rules in the order in which to apply them. Where two overlap, the later one wins.
    pub fn rules(&self) -> &[PathRule] {
        &self.rules
    }

    pub fn access(&self, path: &Path) -> Access {
        self.rules.iter().rfind(|rule| path.starts_with(&rule.path)).map_or(Access::ReadOnly, |rule| rule.access)
    }

    /// Says whether a rule makes `path` read-only on purpose, which is any but the rule for the whole home folder.
    pub fn is_protected(&self, path: &Path) -> bool {
        let home = crate::config::user_home();
        let rule = self.rules.iter().rfind(|rule| path.starts_with(&rule.path));
        rule.is_some_and(|rule| rule.access == Access::ReadOnly && Some(&rule.path) != home.as_ref())
    }

    /// Returns the paths that can be neither read nor written.
    pub fn hidden(&self) -> &[PathBuf] {
        &self.hidden
    }

    /// Returns the paths that stay in reach although they lie in hidden folders. None lies inside another.
    pub fn exposed(&self) -> &[PathBuf] {
        &self.exposed
    }

    /// Of the hidden and the exposed paths above `path`, the innermost decides.
    pub fn is_hidden(&self, path: &Path) -> bool {
        let depth_in = |paths: &[PathBuf]| {
            paths.iter().filter(|above| path.starts_with(above)).map(|above| above.components().count()).max()
        };
        depth_in(&self.hidden).is_some_and(|hidden| Some(hidden) >= depth_in(&self.exposed))
    }
}

fn hidden_paths(workspace: &Workspace, confinement: &Confinement) -> Vec<PathBuf> {
    let contains_needed_path = |folder: &Path| {
        let mut needed = workspace.folders().chain(&confinement.revealed).chain(&confinement.also_writable);
        needed.any(|path| path.starts_with(folder))
    };
    let mut hidden = kinds::credential_paths(workspace);
    hidden.extend_from_slice(&workspace.own_folders);
    hidden.extend(origin::hidden_paths(workspace));
    hidden.retain(|path| path.exists() && !contains_needed_path(path));
    hidden.extend_from_slice(&confinement.hidden);
    hidden.dedup();
    hidden
}
