//! Facts about the git repository around the workspace. Nothing here writes to it.

mod command;
mod config;
mod index;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

pub use self::command::GitCommand;
pub use self::config::{GitConfig, Setting, query};
pub use self::index::{Index, ObjectFormat, ObjectId};
use super::{Stamp, Workspace, entries, follow_links};
use crate::logging::LogError;
use crate::text::{self, pattern};

/// Where a repository's files are.
#[derive(Clone)]
pub struct Repository {
    /// The top folder of the working tree.
    pub top: PathBuf,
    /// The git folder of this working tree, which holds `HEAD` and the index.
    pub dir: PathBuf,
    /// The git folder that holds the objects and the config. It differs from `dir` in a linked worktree.
    pub common: PathBuf,
    /// The index as it was last read. Clones share it.
    index: Arc<Mutex<Arc<Index>>>,
}

impl Repository {
    /// The repository that `folder` is in.
    pub fn around(folder: &Path) -> Option<Self> {
        Self::at(folder.ancestors().find(|folder| folder.join(".git").exists())?)
    }

    /// The repository whose working tree starts at `top`.
    pub fn at(top: &Path) -> Option<Self> {
        if !top.join(".git").exists() {
            return None;
        }
        // In a linked worktree or a submodule, `.git` is a file that points to the git folder.
        let pointer = text::read(&top.join(".git")).unwrap_or_default();
        let dir = follow_links(&top.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim)));
        let common = match text::read(&dir.join("commondir")) {
            Ok(relative) => follow_links(&dir.join(relative.trim())),
            Err(_) => dir.clone(),
        };
        // The sandbox may make these folders writable, so a pointer to anything but a git folder is refused.
        if !dir.join("HEAD").is_file() || !common.join("objects").is_dir() {
            return None;
        }
        Some(Self { top: top.to_owned(), dir, common, index: Arc::default() })
    }

    pub fn object_format(&self) -> ObjectFormat {
        let config = text::read(&self.common.join("config")).unwrap_or_default();
        if pattern!(r"(?im)^\s*objectformat\s*=\s*sha256").is_match(&config) {
            ObjectFormat::Sha256
        } else {
            ObjectFormat::Sha1
        }
    }

    /// The index as it is now. It is empty if there is none, or if it cannot be read.
    pub fn index(&self) -> Arc<Index> {
        let file = self.dir.join("index");
        let stamp = file.metadata().ok().map(|metadata| Stamp::of(&metadata));
        let mut index = self.index.lock();
        if index.stamp() != stamp {
            let read = Index::read(&file, self.object_format()).log_error("cannot read git's index");
            *index = Arc::new(read.unwrap_or_else(|| Index::unreadable(stamp)));
        }
        index.clone()
    }

    /// How the index would name an absolute path in the working tree.
    pub fn name_in_index<'a>(&self, path: &'a Path) -> Option<&'a [u8]> {
        path.as_os_str().as_bytes().strip_prefix(self.top.as_os_str().as_bytes())?.strip_prefix(b"/")
    }

    /// Whether git tracks this absolute path, or something below it.
    pub fn tracks(&self, path: &Path) -> bool {
        self.name_in_index(path).is_some_and(|name| self.index().tracks(name))
    }

    /// The id of the current commit, or `None` before the first one.
    pub fn head_commit(&self) -> Option<String> {
        run(&self.top, &["rev-parse", "--quiet", "--verify", "HEAD"])
    }

    /// The files that differ between `commit` and the current commit, or `None` if git cannot tell.
    /// An empty `commit` stands for the time before the first one.
    pub fn changed_since(&self, commit: &str) -> Option<HashSet<PathBuf>> {
        if self.head_commit().unwrap_or_default() == commit {
            return Some(HashSet::new());
        }
        let args: &[&str] = if commit.is_empty() {
            &["ls-tree", "-r", "-z", "--name-only", "HEAD"]
        } else {
            &["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--end-of-options", commit, "HEAD"]
        };
        let names = GitCommand::new(&self.top, args).output().log_error("cannot compare two commits")?;
        Some(names.split(|byte| *byte == 0).map(|name| self.top.join(OsStr::from_bytes(name))).collect())
    }

    /// The name of the current branch or, with a detached `HEAD`, the start of the commit's id.
    pub fn branch(&self) -> String {
        let head = text::read(&self.dir.join("HEAD")).unwrap_or_default();
        head.trim().strip_prefix("ref: refs/heads/").map_or_else(|| head.chars().take(8).collect(), str::to_owned)
    }

    /// The modification time of each hook and of the config, from which a change to them can be told.
    pub fn settings_stamp(&self) -> Vec<(PathBuf, Option<SystemTime>)> {
        let mut stamps = Vec::new();
        for path in entries(&self.common.join("hooks")).chain([self.common.join("config")]) {
            let modified = path.metadata().and_then(|file| file.modified()).ok();
            stamps.push((path, modified));
        }
        stamps
    }

    /// The hooks and config files, through which a write to the repository could run code later.
    pub fn executable_settings(&self) -> Vec<PathBuf> {
        let submodules = entries(&self.common.join("modules"));
        let folders = [self.dir.clone(), self.common.clone()].into_iter().chain(submodules);
        let names = ["hooks", "config", "config.worktree", "commondir"];
        let mut paths: Vec<_> = folders.flat_map(|folder| names.map(|name| folder.join(name))).collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

/// The output of `git status --short` for the workspace.
pub fn status(workspace: &Workspace) -> Option<String> {
    let mut args = without_own_filters(&workspace.root)?;
    if workspace.copy.is_some() {
        // A copy keeps its files' sizes and times, but not their inodes. Git would otherwise read every one.
        args.extend(["-c", "core.checkStat=minimal", "-c", "core.trustctime=false"].map(str::to_owned));
    }
    args.extend(["status", "--short", "--ignore-submodules=dirty"].map(str::to_owned));
    // To list untracked files, git would read the ignore files that were refused, and might wait on one for ever.
    if !workspace.refused_ignore_files.is_empty() {
        args.push("--untracked-files=no".to_owned());
    }
    args.extend(["--", "."].map(str::to_owned));
    run(&workspace.root, &args.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Whether the working tree at `top` has changes or new files that are not committed.
pub fn has_uncommitted_changes(top: &Path) -> bool {
    let Some(mut args) = without_own_filters(top) else { return false };
    args.extend(["status", "--porcelain", "--ignore-submodules=dirty"].map(str::to_owned));
    run(top, &args.iter().map(String::as_str).collect::<Vec<_>>()).is_some_and(|status| !status.is_empty())
}

/// Options that switch off the filters named in the repository's own config, which may have come with a download.
/// Git would run them, outside the sandbox, on any file whose time has changed. So with `None`, which means that the
/// config cannot be read, git must not look at the files.
fn without_own_filters(root: &Path) -> Option<Vec<String>> {
    let config = GitConfig::read(root)?;
    let filter = pattern!(r"^filter\..*\.(clean|process|required)$");
    let mut options = Vec::new();
    for setting in config.settings().iter().filter(|setting| setting.is_local && filter.is_match(&setting.key)) {
        let key = &setting.key;
        // `-c` would cut a key at its `=`. `--config-env` does not, but needs git 2.31.
        if key.contains('=') {
            options.push(format!("--config-env={key}={}", command::EMPTY_VARIABLE));
        } else {
            options.extend(["-c".to_owned(), format!("{key}=")]);
        }
    }
    Some(options)
}

/// The folders of the repository above the workspace, innermost first. A repository of the whole home folder has none.
pub fn enclosing_folders(workspace: &Workspace) -> impl Iterator<Item = &Path> {
    let top = workspace.git.as_ref().map(|git| &git.top).filter(|top| Some(*top) != workspace.user_home.as_ref());
    workspace.root.ancestors().skip(1).take_while(move |folder| top.is_some_and(|top| folder.starts_with(top)))
}

/// Whether git tracks `path`, or a file beneath it.
pub fn is_tracked(workspace: &Workspace, path: &Path) -> bool {
    let args = ["--literal-pathspecs", "ls-files", "--", &path.to_string_lossy()];
    workspace.git.is_some() && run(&workspace.root, &args).is_some_and(|names| !names.is_empty())
}

/// Whether an ignore rule matches `path`, which may be anywhere in the repository and need not exist.
pub fn is_ignored(workspace: &Workspace, path: &Path) -> bool {
    run(&workspace.root, &["check-ignore", "--quiet", "--", &path.to_string_lossy()]).is_some()
}

/// The subjects of the last three commits, one a line.
pub fn recent_commits(root: &Path) -> Option<String> {
    run(root, &["log", "-3", "--no-show-signature", "--format=%s"])
}

/// The output of a git command, or `None` if it fails.
fn run(root: &Path, args: &[&str]) -> Option<String> {
    let output = GitCommand::new(root, args).output().inspect_err(|error| tracing::info!(?args, %error, "git failed"));
    Some(text::decode(&output.ok()?).trim_end().to_owned())
}
