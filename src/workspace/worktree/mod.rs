//! A git worktree with a branch of its own, in which a session works while the user's checkout stays as it is.

mod git;
mod ignored_files;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access};

use super::git::Repository;
use crate::config::{Home, Origin, create_private_dir};
use crate::logging::LogError;
use crate::text::{self, pattern};

/// A file in the worktree's git folder. It names the commit that the worktree started from, is written once the worktree
/// is ready, and is locked by each process that works there.
const START_FILE: &str = "coder-tui-start-1";

pub struct Worktree {
    home: Home,
    origin: Origin,
    branch: String,
    /// The folder that corresponds to the one in which the user started.
    workspace: PathBuf,
    start_file: File,
    notices: Vec<String>,
}

/// What became of a worktree when its session ended.
#[derive(PartialEq)]
pub enum Fate {
    Removed,
    Kept,
}

impl Worktree {
    /// Makes a worktree of the repository around `root`, or goes back to the one of this name.
    pub fn open(home: &Home, root: &Path, name: Option<&str>) -> Result<Self> {
        let checkout =
            Repository::around(root).with_context(|| format!("{} is not in a git repository", root.display()))?;
        let name = name.map_or_else(|| format!("task-{:06x}", fastrand::u32(..1 << 24)), str::to_owned);
        ensure!(
            pattern!(r"^\w[\w./-]{0,99}$").is_match(&name) && !name.contains(".."),
            "{name:?} cannot name a worktree: use up to 100 letters, digits, dots, dashes and slashes"
        );
        let branch = format!("coder/{name}");
        let origin = Origin { copy: place_for(home, &checkout.top, &name)?, original: checkout.top.clone() };
        let mut notices = Vec::new();
        if !origin.copy.exists() {
            notices = add(&checkout, &origin.copy, &branch)?;
        }
        let tree = Repository::at(&origin.copy).filter(|tree| {
            tree.common == checkout.common && (tree.branch() == branch || tree.dir.join(START_FILE).exists())
        });
        let tree = tree.with_context(|| {
            format!("{} exists, and is no worktree that coder-tui made here", origin.copy.display())
        })?;
        home.set_origin(&origin.copy, &origin.original)?;
        let start_path = tree.dir.join(START_FILE);
        if !start_path.exists() {
            notices.extend(ignored_files::copy(&origin)?);
            fs::write(&start_path, checkout.head_commit().unwrap_or_default())?;
        }
        let start_file = File::open(start_path)?;
        start_file.lock_shared()?;
        let workspace: PathBuf = origin.copy.join(root.strip_prefix(&checkout.top)?).components().collect();
        fs::create_dir_all(&workspace)?;
        Ok(Self { home: home.clone(), origin, branch, workspace, start_file, notices })
    }

    pub fn folder(&self) -> &Path {
        &self.origin.copy
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The branch that is checked out, which the user or the model may have switched.
    pub fn branch(&self) -> String {
        Repository::at(self.folder()).map_or_else(|| self.branch.clone(), |tree| tree.branch())
    }

    /// Messages that tell the user what of the checkout is missing here.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Removes the worktree and its branch, unless they hold any work or another process uses them.
    pub fn close(&self) -> Fate {
        let is_only_user = self.start_file.try_lock().is_ok();
        if !is_only_user || self.has_work().log_error("cannot tell whether a worktree holds work").unwrap_or(true) {
            return Fate::Kept;
        }
        self.remove().log_error("cannot remove an untouched worktree");
        if self.folder().exists() { Fate::Kept } else { Fate::Removed }
    }

    fn has_work(&self) -> Result<bool> {
        let tree = Repository::at(self.folder()).context("the worktree is gone")?;
        let start = text::read(&tree.dir.join(START_FILE))?;
        let changes = git::run(self.folder(), &["status", "--porcelain", "--untracked-files=normal"])?;
        Ok(!changes.is_empty()
            || self.branch() != self.branch
            || tree.head_commit() != Some(start)
            // Git would delete these without a word.
            || ignored_files::has_own(&self.origin)?)
    }

    fn remove(&self) -> Result<()> {
        git::run(&self.origin.original, &["worktree", "remove", &self.folder().to_string_lossy()])?;
        // A later worktree of this name must not inherit the undo record.
        for folder in [self.folder(), self.workspace()] {
            let state = self.home.workspace(folder);
            if state.exists() {
                fs::remove_dir_all(state).log_error("cannot remove a worktree's state");
            }
        }
        git::run(&self.origin.original, &["branch", "--delete", &self.branch]).map(drop)
    }
}

/// A worktree lies beside the checkout, so that a path like `../lib` works in both. Inside the checkout, tools that
/// search upwards would find the checkout's dependencies and settings.
fn place_for(home: &Home, checkout: &Path, name: &str) -> Result<PathBuf> {
    let mut folder_name = checkout.file_name().unwrap_or_default().to_owned();
    folder_name.push(format!(".{}", name.replace('/', "-")));
    if let Some(parent) = checkout.parent()
        && access(parent, AccessFlags::W_OK).is_ok()
    {
        return Ok(parent.join(folder_name));
    }
    // The state folder itself is hidden from commands.
    let spare = home.state.with_extension("worktrees");
    create_private_dir(&spare).with_context(|| spare.display().to_string())?;
    Ok(spare.canonicalize()?.join(folder_name))
}

/// Has git make the worktree. Returns messages that say what it lacks.
fn add(checkout: &Repository, folder: &Path, branch: &str) -> Result<Vec<String>> {
    let top = &checkout.top;
    let commit = checkout.head_commit().context("the repository has no commit to start from")?;
    let folder = folder.to_str().context("the repository's path is not UTF-8")?;
    let mut notices = Vec::new();
    if git::run(top, &["show-ref", "--quiet", "--verify", &format!("refs/heads/{branch}")]).is_ok() {
        // If the user has deleted this worktree's folder, git still counts the branch as checked out there.
        _ = git::run(top, &["worktree", "remove", folder]);
        git::run(top, &["worktree", "add", "--quiet", folder, branch])?;
    } else {
        // With tracking, worktrees that are made at the same time would fight over the lock of git's config.
        git::run(top, &["worktree", "add", "--quiet", "--no-track", "-b", branch, folder, &commit])?;
        if super::git::has_uncommitted_changes(top) {
            notices.push(format!("The worktree starts from commit {commit:.8}, without your uncommitted changes."));
        }
    }
    if top.join(".gitmodules").exists() {
        notices
            .push("The worktree's submodules are empty until you run `git submodule update --init` there.".to_owned());
    }
    Ok(notices)
}
