//! Facts about the git repository around the workspace. Nothing here writes to it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use super::{Workspace, entries, follow_links};
use crate::logging::LogError;
use crate::text;

/// Where a repository's files are.
#[derive(Clone)]
pub struct Repository {
    /// The top folder of the working tree.
    pub top: PathBuf,
    /// The git folder of this working tree, which holds `HEAD` and the index.
    pub dir: PathBuf,
    /// The git folder that holds the objects and the config. It differs from `dir` in a linked worktree.
    pub common: PathBuf,
}

impl Repository {
    /// The repository that `folder` is in.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|folder| folder.join(".git").exists())?;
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
        Some(Self { top: top.to_owned(), dir, common })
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

/// The output of `git status --short` for the folder `root`.
pub fn status(root: &Path) -> Option<String> {
    run(root, &["status", "--short", "--", "."])
}

/// The files that git tracks although an ignore rule matches them.
pub fn tracked_but_ignored(workspace: &Workspace) -> Vec<PathBuf> {
    if workspace.git.is_none() {
        return Vec::new();
    }
    let names = run(&workspace.root, &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
    names.unwrap_or_default().split_terminator('\0').map(|name| workspace.root.join(name)).collect()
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
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "color.ui=false"]).args(args);
    let output = git.current_dir(root).stdin(Stdio::null()).output().log_error("cannot run git")?;
    if !output.status.success() {
        tracing::info!(?args, status = %output.status, "git failed");
        return None;
    }
    Some(text::decode(&output.stdout).trim_end().to_owned())
}
