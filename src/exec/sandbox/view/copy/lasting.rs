//! A copy that lasts: the workspace of a task.
//!
//! It is made like a copied view, with any kind of sandbox. The user's own folders are hidden from its commands, so
//! they can neither change those nor pass on their code.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use bstr::ByteSlice;

use super::mirror::Mirror;
use super::relocation::Relocation;
use super::{CopyEntry, folders_to_copy, is_any_in_temp_folder};
use crate::config::{Home, PrivateCopy, create_private_dir};
use crate::edit::{ChangeLog, Content, FileEdit};
use crate::exec::sandbox::scratch::remove_tree;
use crate::exec::sandbox::{Confinement, build_output};
use crate::workspace::git::Repository;
use crate::workspace::{Workspace, entries};

/// The name of the task's own temp folder, which it has if the system's holds a hidden folder.
const TEMP_FOLDER: &str = "tmp";

/// What a task has changed, with the paths and contents that it would have in the user's tree.
#[derive(Default)]
pub struct CopyChanges {
    pub edits: Vec<FileEdit>,
    /// The changed files that cannot be carried over, as they are too large or cannot be read.
    pub unreadable: Vec<PathBuf>,
}

/// Copies the project into `folder`. It calls `on_usable` as soon as a session can send its first request.
pub fn make(workspace: &Workspace, folder: &Path, on_usable: impl FnOnce(PrivateCopy)) -> io::Result<()> {
    if workspace.is_home() {
        return Err(io::Error::other("the home folder is too large to copy"));
    }
    let started = Instant::now();
    let project: Vec<PathBuf> = workspace.folders().cloned().chain(build_output::find(workspace)).collect();
    let copy = PrivateCopy::new(folder, &workspace.root, folders_to_copy(workspace, &project));
    if is_any_in_temp_folder(&hidden_folders(&copy, workspace)) {
        create_private_dir(&folder.join(TEMP_FOLDER))?;
    }
    create_private_dir(&copy.tree())?;
    let relocation = Relocation::new(&copy.tree(), copy.originals().to_vec())?;
    let repository = workspace.git.as_ref().filter(|git| copy.is_original(&git.top));
    let mut linked = Mirror::new(workspace, &project, &relocation).fill(workspace, || {
        if let Some(git) = repository {
            make_git_folder(git, &relocation.in_tree(&git.top.join(".git")))?;
        }
        tracing::info!(milliseconds = started.elapsed().as_millis(), "a task's copy can be used");
        on_usable(copy.clone());
        Ok(())
    })?;
    linked.extend(repository.iter().flat_map(|git| [git.dir.clone(), git.common.clone()]));
    tracing::info!(milliseconds = started.elapsed().as_millis(), "a task's copy is complete");
    copy.complete(linked)
}

/// Gives the copy a `HEAD` and an index of its own, so that `git diff` there stays right when the user commits.
/// To git it is a linked worktree, but the repository is not told of it, so there is nothing to clean up.
fn make_git_folder(git: &Repository, folder: &Path) -> io::Result<()> {
    remove_tree(folder)?;
    fs::create_dir(folder)?;
    fs::write(folder.join("commondir"), git.common.as_os_str().as_encoded_bytes())?;
    fs::copy(git.dir.join("HEAD"), folder.join("HEAD"))?;
    if !git.dir.join("reftable").exists()
        && let Some(commit) = git.head_commit()
    {
        fs::write(folder.join("HEAD"), commit + "\n")?;
    }
    for path in entries(&git.dir) {
        let name = path.file_name().unwrap_or_default();
        if name == "index" {
            fs::copy(&path, folder.join(name))?;
        } else if name == "modules" || name == "reftable" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
            symlink(&path, folder.join(name))?;
        }
    }
    Ok(())
}

fn hidden_folders(copy: &PrivateCopy, workspace: &Workspace) -> Vec<PathBuf> {
    copy.originals().iter().chain(&workspace.own_folders).cloned().collect()
}

/// Hides the user's folders and the state folder from a command, but for the copy and the files that it links to.
pub fn confine(copy: &PrivateCopy, workspace: &Workspace, confinement: &mut Confinement) {
    // A copied view of the copy hides that in turn.
    if !confinement.hidden.iter().any(|hidden| workspace.root.starts_with(hidden)) {
        confinement.exposed.push(copy.tree());
    }
    confinement.hidden.extend(hidden_folders(copy, workspace));
    confinement.exposed.extend_from_slice(copy.linked());
    confinement.exposed.push(copy.folder().join(TEMP_FOLDER));
    confinement.also_writable.push(copy.folder().join(TEMP_FOLDER));
    confinement.writes_git = false;
}

/// Returns what makes a command and its variables point at the copy.
pub fn entry(copy: &PrivateCopy) -> io::Result<CopyEntry> {
    let temp_folder = copy.folder().join(TEMP_FOLDER);
    let variables = if temp_folder.exists() { vec![("TMPDIR".to_owned(), temp_folder)] } else { Vec::new() };
    Ok(CopyEntry { relocation: Relocation::new(&copy.tree(), copy.originals().to_vec())?, variables })
}

/// Reads what the sessions in a copy have changed. None of them may be running.
pub fn changes(copy: &PrivateCopy, home: &Home) -> Result<CopyChanges> {
    let root = copy.root();
    let (mut log, _) = ChangeLog::open(&Workspace::new(&root, &[], home), &home.workspace(&root))?;
    log.adopt_all_sessions()?;
    let mut changes = CopyChanges::default();
    for edit in log.changes_since(0) {
        // An edit may also have been made in the temp folder.
        let Some(path) = copy.original_of(&edit.path) else { continue };
        match read_as_original(copy, &path) {
            Ok(after) => changes.edits.push(FileEdit::new(path, as_original(copy, edit.before), after)),
            Err(_) => changes.unreadable.push(path),
        }
    }
    changes.edits.retain(FileEdit::changes_something);
    Ok(changes)
}

/// Reads the copy of one of the user's files.
pub fn read_as_original(copy: &PrivateCopy, original: &Path) -> io::Result<Content> {
    Ok(as_original(copy, Content::read(&copy.path_in_copy(original))?))
}

/// Makes the paths in a file or link of the copy point at the user's tree again.
fn as_original(copy: &PrivateCopy, content: Content) -> Content {
    let prefix = copy.tree().join("");
    let prefix = prefix.as_os_str().as_encoded_bytes();
    match &content {
        Content::Link(target) => copy.original_of(target).map_or(content, Content::Link),
        Content::File { bytes, .. } if !bytes.contains(&0) && bytes.contains_str(prefix) => {
            content.with_bytes(bytes.replace(prefix, "/"))
        }
        _ => content,
    }
}
