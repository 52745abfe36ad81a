//! The folder being worked in: its paths, its facts and its changes.

pub mod git;
pub mod instructions;
pub mod kinds;
pub mod library;
pub mod overview;
mod watch;

use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;

pub use watch::Watch;

use crate::config::{self, Home, Settings};

/// As many links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

#[derive(Clone)]
pub struct Workspace {
    pub root: PathBuf,
    pub add_dirs: Vec<PathBuf>,
    pub git: Option<git::Repository>,
    pub user_home: Option<PathBuf>,
    /// This program's own config and state.
    pub own_folders: [PathBuf; 2],
}

impl Workspace {
    pub fn new(root: &Path, add_dirs: &[PathBuf], home: &Home) -> Self {
        Self {
            root: root.to_owned(),
            add_dirs: add_dirs.to_vec(),
            git: git::Repository::around(root),
            user_home: config::user_home(),
            own_folders: [follow_links(&home.config), follow_links(&home.state)],
        }
    }

    pub fn of(settings: &Settings) -> Self {
        Self::new(&settings.root, &settings.add_dirs, &settings.launch.home)
    }

    /// A path as the model wrote it, made absolute. Its last part may be a link.
    pub fn locate(&self, path: &str) -> PathBuf {
        follow_parent_links(&self.root.join(config::expand_tilde(Path::new(path))))
    }

    /// The file that a path really leads to.
    pub fn resolve(&self, path: &str) -> PathBuf {
        follow_links(&self.locate(path))
    }

    /// Relative to the root where possible.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            Ok(relative) => relative.to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.root).chain(&self.add_dirs)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.folders().any(|folder| path.starts_with(folder))
    }

    pub fn is_own_state(&self, path: &Path) -> bool {
        self.own_folders.iter().any(|own| path.starts_with(own) && !self.root.starts_with(own))
    }

    /// The home folder or one above it: too large and too private to scan.
    pub fn is_home(&self) -> bool {
        self.root.parent().is_none() || self.user_home.as_ref().is_some_and(|home| home.starts_with(&self.root))
    }

    /// Walks `start` by the ignore files, with or without git, hidden files included.
    pub fn walker(&self, start: &Path) -> WalkBuilder {
        let mut walker = WalkBuilder::new(start);
        let workspace = self.clone();
        walker
            .hidden(false)
            .require_git(self.git.is_some())
            .parents(self.git.is_some() || start != self.root)
            .current_dir(&self.root)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                !workspace.is_set_aside(entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()))
            });
        walker
    }

    /// What counts as ignored even where no ignore file says so.
    pub fn is_set_aside(&self, path: &Path, is_dir: bool) -> bool {
        path.ends_with(".git")
            || (is_dir && (kinds::is_rebuildable(path) || self.own_folders.iter().any(|own| own == path)))
    }

    /// Whether undo has no copy of what is at this path in the workspace, for an ignore rule.
    pub fn is_ignored(&self, path: &Path) -> bool {
        let relative =
            path.strip_prefix(&self.root).ok().filter(|relative| !relative.as_os_str().is_empty() && path.exists());
        relative.is_some_and(|relative| {
            self.walker(&self.root)
                .build_matchers()
                .iter_mut()
                .any(|ignore| ignore.matched(relative, path.is_dir()).is_ignore())
        })
    }

    /// The first `limit` files, relative to the root.
    pub fn files(&self, limit: usize) -> Vec<String> {
        let entries = self.walker(&self.root).build().flatten();
        let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        files.take(limit).map(|entry| self.show(entry.path())).collect()
    }
}

/// Resolves `..` and links as the kernel would, also where the file does not exist yet.
pub fn follow_links(path: &Path) -> PathBuf {
    fn follow(mut resolved: PathBuf, path: &Path, links: &mut u32) -> PathBuf {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => {
                    resolved.push(component);
                    if let Some(target) = resolved.read_link().ok().filter(|_| *links < MAX_LINKS) {
                        *links += 1;
                        resolved.pop();
                        resolved = follow(resolved, &target, links);
                    }
                }
            }
        }
        resolved
    }
    follow(PathBuf::new(), path, &mut 0)
}

/// The same, but a link at the end stays a link, as for deleting or renaming.
pub fn follow_parent_links(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => follow_links(parent).join(name),
        _ => follow_links(path),
    }
}
