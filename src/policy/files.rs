//! Classifies one use of a file: whether it must be confirmed, and what the sandbox would have to open for it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::action::{FileUse, Opening};
use crate::config::Access;
use crate::edit::MAX_FILE_BYTES;
use crate::shell::{Touch, Word};
use crate::workspace::{Workspace, follow_links, follow_parent_links, kinds};

/// A folder with more entries is assumed to hold files that the agent did not create.
const MAX_FILES_EXAMINED: usize = 5000;

/// Resolves paths and classifies their uses in one workspace.
pub struct FileClassifier<'a> {
    workspace: &'a Workspace,
    /// The files that the agent created, and so may delete.
    created: &'a HashSet<PathBuf>,
}

/// Why a use of a file must be confirmed.
struct Concern {
    /// The clause that follows the file's name, such as "outside the workspace".
    why: String,
    opening: Opening,
}

impl Concern {
    fn new(why: &str, opening: Opening) -> Self {
        Self { why: why.to_owned(), opening }
    }
}

impl<'a> FileClassifier<'a> {
    pub fn new(workspace: &'a Workspace, created: &'a HashSet<PathBuf>) -> Self {
        Self { workspace, created }
    }

    /// Classifies the file that a word of a command names, once for each folder that the command may run in.
    /// A word that is only known at run time matters only if it is deleted; the sandbox confines the other uses.
    pub fn classify_word(&self, word: &Word, folders: &[PathBuf], touch: Touch) -> Vec<FileUse> {
        if word.is_literal {
            return folders.iter().map(|folder| self.classify(&folder.join(&word.text), touch)).collect();
        }
        if touch != Touch::Delete {
            return Vec::new();
        }
        vec![FileUse {
            access: Access::Delete,
            path: PathBuf::from("?"),
            name: word.text.clone(),
            alias: word.text.clone(),
            concern: Some(format!("it deletes {}, which cannot be checked beforehand", word.text)),
            operand: None,
            is_ignored: true,
            opening: Opening::Nothing,
        }]
    }

    /// Classifies a use of the absolute path `named`, which may still contain links.
    pub fn classify(&self, named: &Path, touch: Touch) -> FileUse {
        let workspace = self.workspace;
        // Deleting or moving a link leaves its target alone, unless the name ends in a slash.
        let ends_in_slash = named.as_os_str().as_encoded_bytes().ends_with(b"/");
        let acts_on_link = matches!(touch, Touch::Delete | Touch::MoveAway) && !ends_in_slash;
        let path = if acts_on_link { follow_parent_links(named) } else { follow_links(named) };
        let name = workspace.show(&path);
        let (access, verb) = match touch {
            Touch::List | Touch::Read => (Access::Read, "reads"),
            Touch::Write | Touch::MoveAway => (Access::Edit, "changes"),
            Touch::Delete => (Access::Delete, "deletes"),
        };
        let concern = match access {
            Access::Read => self.concern_of_read(&path, touch),
            Access::Edit | Access::Delete => self.concern_of_change(&path, touch),
        };
        FileUse {
            access,
            is_ignored: access != Access::Read && workspace.is_ignored(&path) && !self.is_disposable(&path),
            alias: workspace.show(&follow_parent_links(named)),
            concern: concern.as_ref().map(|concern| format!("it {verb} {name}, {}", concern.why)),
            opening: concern.map_or(Opening::Nothing, |concern| concern.opening),
            operand: None,
            path,
            name,
        }
    }

    /// Whether `path` exists and reading it would have to be confirmed.
    pub fn is_private(&self, path: &Path) -> bool {
        let is_private_file = path.is_file() && (kinds::is_secret(path) || !self.is_open_to_read(path));
        is_private_file || (path.exists() && self.is_credential(path))
    }

    fn concern_of_read(&self, path: &Path, touch: Touch) -> Option<Concern> {
        if self.is_credential(path) {
            Some(Concern::new("which may hold credentials", Opening::Reveal))
        } else if touch == Touch::Read && kinds::is_secret(path) && !path.is_dir() {
            Some(Concern::new("which may hold secrets", Opening::Nothing))
        } else if self.is_open_to_read(path) {
            None
        } else {
            Some(Concern::new("outside the workspace", Opening::Nothing))
        }
    }

    fn concern_of_change(&self, path: &Path, touch: Touch) -> Option<Concern> {
        let workspace = self.workspace;
        if self.is_credential(path) {
            return Some(Concern::new("which may hold credentials", Opening::Everything));
        }
        if self.is_scratch(path, touch) {
            return None;
        }
        if !workspace.contains(path) {
            return Some(Concern::new("outside the workspace", Opening::Writable(folder_to_open(path, touch))));
        }
        if touch == Touch::Delete && self.is_disposable(path) {
            return None;
        }
        let relative = workspace.folders().find_map(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
        let is_read_only_in_sandbox = relative.starts_with(".git") || relative.starts_with(".coder");
        let opening = if is_read_only_in_sandbox { Opening::Everything } else { Opening::Nothing };
        match kinds::protection(relative) {
            Some(kind) => Some(Concern::new(&format!("which is {kind}"), opening)),
            None if touch == Touch::Delete => Some(Concern::new("which this session did not create", opening)),
            None if touch == Touch::Write && is_too_large_to_copy(path) && !self.is_disposable(path) => {
                Some(Concern::new("which is too large for undo to keep a copy", opening))
            }
            None => None,
        }
    }

    fn is_open_to_read(&self, path: &Path) -> bool {
        self.workspace.contains(path) || kinds::is_readable_without_asking(self.workspace, path)
    }

    fn is_credential(&self, path: &Path) -> bool {
        let workspace = self.workspace;
        if workspace.is_own_state(path) {
            return true;
        }
        let is_part_of_project = workspace.contains(path) && !workspace.is_home();
        !is_part_of_project
            && kinds::credential_paths(workspace).iter().any(|folder| crate::platform::is_within(path, folder))
    }

    /// Whether the change stays in a temp folder. That folder itself may be written to, but not removed.
    fn is_scratch(&self, path: &Path, touch: Touch) -> bool {
        let workspace = self.workspace;
        let is_in_or_is_temp = kinds::is_temporary(workspace, &path.join("_"));
        is_in_or_is_temp
            && (touch == Touch::Write || kinds::is_temporary(workspace, path))
            && !workspace.root.starts_with(path)
    }

    /// Whether nothing is lost with `path`: it is absent, a build can make it again, or this session made all of it.
    fn is_disposable(&self, path: &Path) -> bool {
        let is_in_cache =
            path.ancestors().take_while(|folder| *folder != self.workspace.root).any(kinds::is_rebuildable);
        let is_bytecode = path.extension().is_some_and(|extension| extension == "pyc");
        if path.symlink_metadata().is_err() || is_in_cache || is_bytecode {
            return true;
        }
        if path.is_symlink() {
            return self.created.contains(path);
        }
        let entries = ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .filter_entry(|entry| !kinds::is_rebuildable(entry.path()))
            .build();
        entries.enumerate().all(|(count, entry)| {
            count < MAX_FILES_EXAMINED
                && entry.is_ok_and(|entry| entry.path().is_dir() || self.created.contains(entry.path()))
        })
    }
}

fn is_too_large_to_copy(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > MAX_FILE_BYTES)
}

/// The nearest existing folder that has to be writable for this change. Replacing or removing a path writes to its
/// parent.
fn folder_to_open(path: &Path, touch: Touch) -> PathBuf {
    let writes_to_parent = touch != Touch::Write || path.is_file();
    let mut folders = path.ancestors().skip(usize::from(writes_to_parent));
    folders.find(|folder| folder.exists()).unwrap_or(path).to_owned()
}
