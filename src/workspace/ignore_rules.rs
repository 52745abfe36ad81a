//! Decides which paths are ignored. Every walk of the workspace goes by these rules.
//!
//! The sources are, from the strongest: what git tracks, which is never ignored; the folders that are always ignored;
//! `.ignore` files; `.gitignore` files; the repository's `info/exclude`; and the user's global ignore file.
//! The `ignore` crate matches the patterns. The files are read here, because it would read any size and wait on a pipe.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use parking_lot::Mutex;

use super::Workspace;
use super::git::Repository;
use crate::logging::LogError;
use crate::text;

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// The rules for one folder and everything below it. Each ignore file is read once, when it is first needed.
pub struct IgnoreRules {
    workspace: Workspace,
    /// This folder is not ignored itself, whatever the rules above it say.
    start: PathBuf,
    /// The ignore files above this folder do not count.
    outermost: PathBuf,
    folders: Mutex<HashMap<PathBuf, Arc<FolderRules>>>,
}

/// The rules for the entries of one folder.
#[derive(Clone, Default)]
pub struct FolderRules {
    /// The patterns of the `.ignore` files from here upwards, nearest first.
    dot_ignore: Vec<Arc<Gitignore>>,
    /// Git's patterns, strongest first. They do not reach into a nested repository.
    git_ignore: Vec<Arc<Gitignore>>,
    repository: Option<Repository>,
    /// Whether a rule matches the folder itself, so that only tracked files in it count.
    is_excluded: bool,
}

/// Whether a change to this file may change what is ignored.
pub fn is_ignore_file(path: &Path) -> bool {
    path.ends_with(".gitignore") || path.ends_with(".ignore")
}

impl IgnoreRules {
    pub fn new(workspace: &Workspace, start: &Path) -> Self {
        let outermost = match workspace.repository_around(start) {
            Some(repository) => repository.top,
            None if start.starts_with(&workspace.root) => workspace.root.clone(),
            None => start.to_owned(),
        };
        Self { workspace: workspace.clone(), start: start.to_owned(), outermost, folders: Mutex::default() }
    }

    /// Whether a path below the start is ignored.
    pub fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        match path.parent() {
            Some(folder) if path != self.start => self.is_ignored_in(&self.in_folder(folder), path, is_dir),
            _ => false,
        }
    }

    /// Like [`Self::is_ignored`], for a caller that already has the rules of the path's folder.
    pub fn is_ignored_in(&self, folder: &FolderRules, path: &Path, is_dir: bool) -> bool {
        let is_own_folder = || self.workspace.own_folders.iter().any(|own| own == path);
        self.is_excluded(folder, path, is_dir) && (!folder.tracks(path) || is_own_folder())
    }

    fn is_excluded(&self, folder: &FolderRules, path: &Path, is_dir: bool) -> bool {
        if folder.is_excluded || self.workspace.is_always_ignored(path, is_dir) {
            return true;
        }
        let mut matches = folder.dot_ignore.iter().chain(&folder.git_ignore).map(|file| file.matched(path, is_dir));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }

    pub fn in_folder(&self, folder: &Path) -> Arc<FolderRules> {
        if let Some(rules) = self.folders.lock().get(folder) {
            return rules.clone();
        }
        let rules = Arc::new(self.load(folder));
        self.folders.lock().insert(folder.to_owned(), rules.clone());
        rules
    }

    fn load(&self, folder: &Path) -> FolderRules {
        let mut rules = match folder.parent() {
            Some(parent) if parent.starts_with(&self.outermost) => {
                let above = self.in_folder(parent);
                let is_excluded = !self.start.starts_with(folder) && self.is_excluded(&above, folder, true);
                FolderRules { is_excluded, ..FolderRules::clone(&above) }
            }
            _ => {
                let repository = self.workspace.repository_around(folder);
                FolderRules {
                    git_ignore: self.base_patterns(folder, repository.as_ref()),
                    repository,
                    ..FolderRules::default()
                }
            }
        };
        let is_known_top = rules.repository.as_ref().is_some_and(|git| git.top == folder);
        let is_ignored = rules.is_excluded && !rules.tracks(folder);
        if !is_known_top
            && !is_ignored
            && let Some(nested) = Repository::at(folder)
        {
            rules.is_excluded = false;
            rules.git_ignore = self.base_patterns(folder, Some(&nested));
            rules.repository = Some(nested);
        }
        if !rules.is_excluded {
            rules.dot_ignore.splice(0..0, self.read(&folder.join(".ignore"), folder));
            rules.git_ignore.splice(0..0, self.read(&folder.join(".gitignore"), folder));
        }
        rules
    }

    /// The patterns that apply to a whole repository or, without one, to everything in `folder`.
    fn base_patterns(&self, folder: &Path, repository: Option<&Repository>) -> Vec<Arc<Gitignore>> {
        let top = repository.map_or(folder, |git| &git.top);
        let exclude = repository.map(|git| git.common.join("info/exclude"));
        exclude.into_iter().chain(gitconfig_excludes_path()).filter_map(|file| self.read(&file, top)).collect()
    }

    /// Reads an ignore file whose patterns are relative to `folder`.
    fn read(&self, file: &Path, folder: &Path) -> Option<Arc<Gitignore>> {
        let bytes = match text::read_bytes(file, MAX_IGNORE_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) => {
                if file.exists() && !file.is_dir() {
                    self.workspace.refused_ignore_files.add(file, &error);
                }
                return None;
            }
        };
        let mut builder = GitignoreBuilder::new(folder);
        for line in text::decode(&bytes).lines() {
            // Git passes over a malformed pattern too.
            _ = builder.add_line(None, line);
        }
        builder.build().log_error("cannot use an ignore file").map(Arc::new)
    }
}

impl FolderRules {
    /// Whether git tracks this entry of the folder, or something in it.
    pub fn tracks(&self, path: &Path) -> bool {
        self.repository.as_ref().is_some_and(|git| git.tracks(path))
    }

    /// The innermost repository that the folder is in.
    pub fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }
}

/// The ignore files that could not be used. Clones share the list.
#[derive(Clone, Default)]
pub struct RefusedIgnoreFiles {
    /// Each file with a warning, which is `None` once the user has been given it.
    warnings: Arc<Mutex<HashMap<PathBuf, Option<String>>>>,
}

impl RefusedIgnoreFiles {
    fn add(&self, file: &Path, error: &std::io::Error) {
        let warning = format!("The ignore file {} is not used: {error}.", file.display());
        self.warnings.lock().entry(file.to_owned()).or_insert(Some(warning));
    }

    pub fn is_empty(&self) -> bool {
        self.warnings.lock().is_empty()
    }

    /// Returns the warnings that have not been taken before.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.lock().values_mut().filter_map(Option::take).collect()
    }
}
