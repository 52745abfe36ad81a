//! Reads from git how the working tree differs from a commit. Nothing is written to the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::{Content, FileEdit};
use crate::text;
use crate::workspace::Workspace;
use crate::workspace::git::GitCommand;

const MAX_CHANGED_FILES: usize = 5000;
/// Each deleted file is compared with this many added ones, line by line.
const MAX_RENAME_CANDIDATES: usize = 50;

/// The working tree's change, and what of it could not be taken in.
pub struct WorkingChange {
    pub edits: Vec<FileEdit>,
    /// A sentence for each changed file that is left out, such as one that is too large.
    pub left_out: Vec<String>,
}

/// Compares the workspace with `HEAD`, or with its merge base with `base`. Untracked files count as added.
///
/// `timeout` is for each run of git.
pub fn working_change(workspace: &Workspace, base: Option<&str>, timeout: Duration) -> Result<WorkingChange> {
    let repository = workspace
        .git
        .as_ref()
        .context("this folder is not in a git repository, so there is nothing to compare it with")?;
    let git = Git { top: &repository.top, within: &workspace.root, timeout };
    let commit = git.starting_commit(base)?;
    let paths = git.changed_paths(commit.as_deref())?;
    ensure!(
        paths.len() <= MAX_CHANGED_FILES,
        "{} files have changed, and the limit is {MAX_CHANGED_FILES}; is something missing from .gitignore?",
        paths.len()
    );
    let modes = match &commit {
        Some(commit) if !paths.is_empty() => git.modes(commit)?,
        _ => BTreeMap::new(),
    };

    let mut change = WorkingChange { edits: Vec::new(), left_out: Vec::new() };
    for name in paths {
        let path = repository.top.join(&name);
        let after = match Content::read(&path) {
            Ok(Content::Folder { .. }) => continue,
            Ok(content) => content,
            Err(error) => {
                change.left_out.push(format!("{} is left out of the change: {error}.", workspace.show(&path)));
                continue;
            }
        };
        let before = match (&commit, modes.get(&name)) {
            (Some(commit), Some(mode)) => git.content(commit, &name, *mode, &after)?,
            _ => Content::Absent,
        };
        if before != after {
            change.edits.push(FileEdit::new(path, before, after));
        }
    }
    change.edits = with_renames(change.edits);
    Ok(change)
}

struct Git<'a> {
    top: &'a Path,
    /// The folder to which the comparison is limited.
    within: &'a Path,
    timeout: Duration,
}

impl Git<'_> {
    fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<u8>> {
        let git = GitCommand::new(self.top, &["--literal-pathspecs"]).args(args).may_fetch().timeout(self.timeout);
        git.output_or_complaint().context("cannot compare the files with git's")
    }

    fn run_within(&self, args: &[&str]) -> Result<Vec<u8>> {
        let args: Vec<&OsStr> =
            args.iter().map(OsStr::new).chain([OsStr::new("--"), self.within.as_os_str()]).collect();
        self.run(&args)
    }

    /// Returns the commit that git prints, or `None` if it finds none. A git that hangs has not said that.
    fn find_commit(&self, args: &[&str]) -> Result<Option<String>> {
        match self.run(args) {
            Ok(id) => Ok(Some(text::decode(&id).trim().to_owned())),
            Err(error)
                if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::TimedOut) =>
            {
                Err(error)
            }
            Err(_) => Ok(None),
        }
    }

    fn commit_id(&self, name: &str) -> Result<Option<String>> {
        self.find_commit(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
    }

    /// Returns `None` in a repository that has no commit yet.
    fn starting_commit(&self, base: Option<&str>) -> Result<Option<String>> {
        let Some(base) = base else { return self.commit_id("HEAD") };
        let id = self
            .commit_id(base)?
            .with_context(|| format!("--base: there is no commit `{base}`; in CI, it may have to be fetched first"))?;
        let Some(merge_base) = self.find_commit(&["merge-base", &id, "HEAD"])? else {
            bail!("--base: `{base}` and HEAD have no commit in common; if the clone is shallow, fetch its history");
        };
        Ok(Some(merge_base))
    }

    /// Returns the paths, from the repository's top, that may differ from the commit.
    fn changed_paths(&self, commit: Option<&str>) -> Result<BTreeSet<PathBuf>> {
        let status = self.run_within(&[
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules",
        ])?;
        // Each entry starts with two letters of status and a space.
        let mut paths: BTreeSet<PathBuf> = entries(&status).filter_map(|entry| entry.get(3..)).map(as_path).collect();
        if let Some(commit) = commit {
            let committed =
                self.run_within(&["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules", commit, "HEAD"])?;
            paths.extend(entries(&committed).map(as_path));
        }
        Ok(paths)
    }

    fn modes(&self, commit: &str) -> Result<BTreeMap<PathBuf, u32>> {
        let listing = self.run_within(&["ls-tree", "-r", "-z", commit])?;
        let parse = |entry: &[u8]| {
            let mode = u32::from_str_radix(entry.get(..6)?.to_str().ok()?, 8).ok()?;
            Some((as_path(entry.split_once_str("\t")?.1), mode))
        };
        Ok(entries(&listing).filter_map(parse).collect())
    }

    /// Returns the file as a checkout of the commit would have it, with its filters and line endings applied.
    fn content(&self, commit: &str, name: &Path, git_mode: u32, now: &Content) -> Result<Content> {
        const LINK: u32 = 0o120_000;
        const SUBMODULE: u32 = 0o160_000;
        let object = [commit.as_bytes(), b":", name.as_os_str().as_bytes()].concat();
        let read = |how: &str| self.run(&[OsStr::new("cat-file"), OsStr::new(how), OsStr::from_bytes(&object)]);
        match git_mode {
            SUBMODULE => Ok(Content::Absent),
            LINK => Ok(Content::Link(as_path(&read("blob")?))),
            _ => {
                // Git keeps only whether a file is executable, so the other bits are taken to be as they are now.
                let mode = match now {
                    Content::File { mode, .. } if mode & 0o100 == git_mode & 0o100 => *mode,
                    _ => git_mode & 0o777,
                };
                Ok(Content::File { bytes: read("--filters")?.into(), mode })
            }
        }
    }
}

fn entries(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|entry| !entry.is_empty())
}

fn as_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Joins each deleted file with the added file that it most likely became.
fn with_renames(edits: Vec<FileEdit>) -> Vec<FileEdit> {
    let (mut added, mut others): (Vec<_>, Vec<_>) = edits.into_iter().partition(|edit| edit.before == Content::Absent);
    for deleted in others.iter_mut().filter(|edit| edit.after == Content::Absent) {
        let has_same_content = added.iter().position(|new| new.after == deleted.before);
        let is_similar =
            || added.iter().take(MAX_RENAME_CANDIDATES).position(|new| shares_most_lines(&deleted.before, &new.after));
        let has_same_name = || added.iter().position(|new| new.path.file_name() == deleted.path.file_name());
        if let Some(index) = has_same_content.or_else(is_similar).or_else(has_same_name) {
            let new = added.remove(index);
            deleted.after = new.after;
            deleted.moved_to = Some(new.path);
        }
    }
    others.extend(added);
    others.sort_by(|one, other| one.final_path().cmp(other.final_path()));
    others
}

fn shares_most_lines(old: &Content, new: &Content) -> bool {
    let (Some(old), Some(new)) = (old.bytes(), new.bytes()) else { return false };
    let old: BTreeSet<&[u8]> = old.lines().collect();
    let new: BTreeSet<&[u8]> = new.lines().collect();
    2 * old.intersection(&new).count() > old.len().max(new.len())
}
