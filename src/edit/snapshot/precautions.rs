//! Chooses the further copies to make just before a command runs, going by what it names and what it may do to git.

use std::path::{Path, PathBuf};

use super::copies::priority;
use super::git_store::GitStore;
use super::keeper::Kept;
use super::listing::Kind;
use super::tree::{Entry, Tree};
use crate::edit::{MAX_FILE_BYTES, WriteScope};
use crate::workspace::{Workspace, kinds};

/// How much is copied of the single files that a command plainly changes, and that have no copy yet.
const MAX_BYTES_OF_TARGETS: u64 = 256 << 20;
/// How much is copied from one folder that a command writes to, moves or deletes.
const MAX_BYTES_OF_A_FOLDER: u64 = 64 << 20;
/// Git packs its loose objects when there are about 6,700, so a repository seldom has more than this.
const MAX_LOOSE_OBJECTS: usize = 7000;
/// How much of what git holds in loose objects is copied before a command that may write to git's folder.
const MAX_LOOSE_BYTES: u64 = 16 << 20;

/// The files without a copy that a command names, and those in the folders that it names.
#[derive(Default)]
pub struct NamedPaths {
    pub to_copy: Vec<PathBuf>,
    /// Those that it plainly changes, but that are too much to copy.
    pub too_large: Vec<PathBuf>,
}

pub fn named_paths(scope: &WriteScope, tree: &Tree, workspace: &Workspace) -> NamedPaths {
    let mut named = NamedPaths::default();
    for path in scope.mentioned.iter().filter(|path| may_follow(path, tree, workspace)) {
        // The command may only read it, and that is no reason to copy a secret or a build's output.
        let mut folders = path.ancestors().take_while(|folder| *folder != workspace.root);
        if !workspace.is_home() && !kinds::is_secret(path) && !folders.any(kinds::is_build_output) {
            named.to_copy.push(path.clone());
        }
    }
    let mut target_bytes = 0;
    for target in scope.targets.iter().filter(|target| may_follow(target, tree, workspace)) {
        let Ok(metadata) = target.symlink_metadata() else { continue };
        if !metadata.is_dir() {
            if tree.get(target).is_none_or(|entry| matches!(entry.kept, Kept::NoCopy | Kept::Unfollowed)) {
                target_bytes += metadata.len().min(MAX_FILE_BYTES);
                if target_bytes > MAX_BYTES_OF_TARGETS {
                    named.too_large.push(target.clone());
                    continue;
                }
            }
            named.to_copy.push(target.clone());
        } else if !workspace.folders().any(|folder| folder == target) {
            let mut uncopied: Vec<(&Path, &Entry)> = tree.subtree(target).collect();
            uncopied.retain(|(path, entry)| lacks_copy(path, entry, target));
            named.too_large.extend(keep_most_valuable(&mut uncopied, MAX_BYTES_OF_A_FOLDER));
            named.to_copy.extend(uncopied.into_iter().map(|(path, _)| path.to_owned()));
        }
    }
    named
}

/// Whether naming this path can make undo cover it. That never holds for git's own files, dependencies and caches.
fn may_follow(path: &Path, tree: &Tree, workspace: &Workspace) -> bool {
    let mut within = path.ancestors().take_while(|above| !workspace.folders().any(|folder| folder == above));
    tree.get(path).is_some_and(Entry::is_followed)
        || (workspace.contains(path) && !within.any(|above| workspace.is_always_ignored(above, above.is_dir())))
}

/// Whether an entry in the folder `target` has no copy, and is something that no build would make again.
fn lacks_copy(path: &Path, entry: &Entry, target: &Path) -> bool {
    match entry.kept {
        Kept::NoCopy => true,
        Kept::Unfollowed => {
            !path.ancestors().take_while(|folder| folder.starts_with(target)).any(kinds::is_build_output)
        }
        _ => false,
    }
}

/// The files that only the git store at `position` holds, and that it may lose.
///
/// It may lose an object that its index no longer names. A command that can write to git's folder may delete any
/// object. Packs are then held open, so only the files in loose objects need a copy.
pub fn at_risk_in_git(scope: &WriteScope, tree: &Tree, position: usize, store: &mut GitStore) -> Vec<PathBuf> {
    let held_files = || {
        tree.iter().filter_map(move |(path, entry)| match entry.kept {
            Kept::InGit(object) if object.store == position => Some((path, entry, object.id)),
            _ => None,
        })
    };
    let mut at_risk = Vec::new();
    if let Some(index) = store.take_changed_index() {
        for (path, _, id) in held_files() {
            let entry = store.repository().name_in_index(path).and_then(|name| index.get(name));
            if entry.is_none_or(|entry| entry.id() != id) {
                at_risk.push(path.to_owned());
            }
        }
    }
    if !scope.may_write_git {
        return at_risk;
    }
    let objects = store.repository().common.join("objects");
    let names_objects = scope.targets.iter().any(|target| objects.starts_with(target) || target.starts_with(&objects));
    if !store.protect_packs() && !names_objects {
        return at_risk;
    }
    let Some(loose) = store.objects().loose_ids(if names_objects { usize::MAX } else { MAX_LOOSE_OBJECTS }) else {
        return at_risk;
    };
    let in_loose = held_files().filter(|(.., id)| loose.contains(&id.to_string()));
    let mut files: Vec<(&Path, &Entry)> = in_loose.map(|(path, entry, _)| (path, entry)).collect();
    if !names_objects {
        keep_most_valuable(&mut files, MAX_LOOSE_BYTES);
    }
    at_risk.extend(files.into_iter().map(|(path, _)| path.to_owned()));
    at_risk
}

/// Cuts `entries` down to `max_bytes`, and returns the paths that were cut.
fn keep_most_valuable(entries: &mut Vec<(&Path, &Entry)>, max_bytes: u64) -> Vec<PathBuf> {
    entries.sort_by_cached_key(|(path, entry)| priority(path, &entry.listed.stamp));
    let mut bytes = 0;
    let mut cut = Vec::new();
    entries.retain(|(path, entry)| {
        let size = if entry.listed.kind == Kind::File { entry.listed.stamp.size } else { 0 };
        if bytes + size > max_bytes {
            cut.push(path.to_path_buf());
            return false;
        }
        bytes += size;
        true
    });
    cut
}
