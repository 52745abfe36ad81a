//! Read-only facts from git.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::follow_links;
use crate::text;

#[derive(Clone)]
pub struct Repository {
    pub top: PathBuf,
    pub dir: PathBuf,
    /// Differs from `dir` in a linked worktree.
    pub common: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let pointer = text::read(&top.join(".git")).unwrap_or_default();
        let dir = follow_links(&top.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim)));
        let common = text::read(&dir.join("commondir")).map_or(dir.clone(), |to| follow_links(&dir.join(to.trim())));
        // These folders can become writable in the sandbox, so a pointer must lead to real ones.
        (dir.join("HEAD").is_file() && common.join("objects").is_dir()).then(|| Self {
            top: top.to_owned(),
            dir,
            common,
        })
    }

    pub fn branch(&self) -> String {
        let head = text::read(&self.dir.join("HEAD")).unwrap_or_default();
        head.trim().strip_prefix("ref: refs/heads/").map_or_else(|| head.chars().take(8).collect(), str::to_owned)
    }

    /// Differs once a hook or the config has changed.
    pub fn settings_stamp(&self) -> Vec<(PathBuf, Option<std::time::SystemTime>)> {
        let hooks = self.common.join("hooks").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let stamp = |path: PathBuf| (path.clone(), path.metadata().and_then(|file| file.modified()).ok());
        hooks.chain([self.common.join("config")]).map(stamp).collect()
    }

    /// The hooks and config files, through which a write to the repository could run code later.
    pub fn executable_settings(&self) -> Vec<PathBuf> {
        let submodules =
            self.common.join("modules").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let folders = [self.dir.clone(), self.common.clone()].into_iter().chain(submodules);
        let names = ["hooks", "config", "config.worktree", "commondir"];
        let mut paths: Vec<_> = folders.flat_map(|folder| names.map(|name| folder.join(name))).collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

pub fn status(root: &Path) -> Option<String> {
    run(root, &["status", "--short", "--", "."])
}

pub fn tracked_but_ignored(workspace: &super::Workspace) -> Vec<PathBuf> {
    let names = workspace
        .git
        .as_ref()
        .and_then(|_| run(&workspace.root, &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]));
    names.unwrap_or_default().split_terminator('\0').map(|name| workspace.root.join(name)).collect()
}

pub fn recent_commits(root: &Path) -> Option<String> {
    run(root, &["log", "-3", "--no-show-signature", "--format=%s"])
}

fn run(root: &Path, args: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "color.ui=false"]).args(args);
    let output = git.current_dir(root).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| text::decode(&output.stdout).trim_end().to_owned())
}
