//! Makes sure that a file's content can be had again after the file has changed: from git, or else from a copy.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::copies::{Copier, priority};
use super::git_store::{GitStore, as_checked_out};
use super::listing::{Kind, Listed};
use crate::edit::content::MAX_FILE_BYTES;
use crate::logging::LogError;
use crate::store::Hash;
use crate::workspace::git::{ObjectId, Repository};
use crate::workspace::{Stamp, Workspace};

/// Copying this few small files is quicker than asking git about them.
const MAX_FILES_COPIED_UNASKED: usize = 8;
const MAX_BYTES_COPIED_UNASKED: u64 = 1 << 20;

/// How the content at a path is kept.
#[derive(Clone, Debug, PartialEq)]
pub enum Kept {
    Folder,
    Link(PathBuf),
    Copy(Hash),
    InGit(GitObject),
    /// The file is too large, could not be read, or did not fit the budget.
    NoCopy,
    /// The path is ignored. A change to it is named, but not recorded.
    Unfollowed,
}

/// An object in one of the keeper's repositories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GitObject {
    /// The repository's position in [`Keeper::stores`].
    pub store: usize,
    pub id: ObjectId,
    /// The size of the file that it stands for.
    pub size: u64,
}

/// The places where contents are kept.
pub struct Keeper {
    pub copier: Copier,
    /// Repositories are only ever added.
    pub stores: Vec<GitStore>,
    state_folder: PathBuf,
    /// The git folders of the repositories that the workspace's folders are in.
    git_folders: Vec<PathBuf>,
}

impl Keeper {
    pub fn new(workspace: &Workspace, state_folder: &Path, copier: Copier) -> Self {
        let repositories = workspace.folders().filter_map(|folder| workspace.repository_around(folder));
        let git_folders = repositories.map(|repository| repository.common).collect();
        Self { copier, stores: Vec::new(), state_folder: state_folder.to_owned(), git_folders }
    }

    /// Uses a repository that a walk has found, if it is the workspace's own or a submodule of it.
    /// Any other nested repository keeps its objects beside its files, where one `rm -r` removes both.
    pub fn add_repository(&mut self, repository: Repository) {
        let is_known = self.stores.iter().any(|store| store.repository().top == repository.top);
        if !is_known && self.git_folders.iter().any(|folder| repository.common.starts_with(folder)) {
            self.stores.extend(GitStore::open(repository, &self.state_folder).log_error("cannot use git for undo"));
        }
    }

    /// Keeps the content at each path.
    pub fn keep(&mut self, paths: &[(&Path, Listed)]) -> Vec<Kept> {
        let mut kept = Vec::with_capacity(paths.len());
        let mut files = Vec::new();
        for (position, (path, listed)) in paths.iter().enumerate() {
            kept.push(match listed.kind {
                Kind::Folder => Kept::Folder,
                Kind::Link => path.read_link().map_or(Kept::NoCopy, Kept::Link),
                Kind::File => Kept::NoCopy,
            });
            if listed.kind == Kind::File && listed.stamp.size <= MAX_FILE_BYTES {
                files.push(position);
            }
        }
        let file = |position: usize| (paths[position].0, paths[position].1.stamp);
        let bytes: u64 = files.iter().map(|position| file(*position).1.size).sum();
        if files.len() > MAX_FILES_COPIED_UNASKED || bytes > MAX_BYTES_COPIED_UNASKED {
            let objects = self.find_in_git(&files.iter().copied().map(file).collect::<Vec<_>>());
            for (position, object) in files.iter().zip(objects) {
                kept[*position] = object.map_or(Kept::NoCopy, Kept::InGit);
            }
            files.retain(|position| kept[*position] == Kept::NoCopy);
        }
        files.sort_by_cached_key(|position| priority(paths[*position].0, &paths[*position].1.stamp));
        for position in files {
            let (path, stamp) = file(position);
            kept[position] = self.copier.copy_within_budget(path, &stamp).map_or(Kept::NoCopy, Kept::Copy);
        }
        kept
    }

    fn find_in_git(&self, files: &[(&Path, Stamp)]) -> Vec<Option<GitObject>> {
        let mut objects = vec![None; files.len()];
        for (store, git) in self.stores.iter().enumerate() {
            for (position, id) in git.identify(files).into_iter().enumerate() {
                if let Some(id) = id {
                    objects[position] = Some(GitObject { store, id, size: files[position].1.size });
                }
            }
        }
        objects
    }

    /// Copies objects from git into the blob store. Those that git has lost are not in the result.
    pub fn fetch(&mut self, objects: &[GitObject]) -> HashMap<GitObject, Hash> {
        let mut hashes = HashMap::new();
        for (store, git) in self.stores.iter().enumerate() {
            // Files with other line endings can share an object.
            let mut by_id: HashMap<ObjectId, Vec<GitObject>> = HashMap::new();
            for object in objects.iter().filter(|object| object.store == store) {
                let sharing = by_id.entry(object.id).or_default();
                if !sharing.contains(object) {
                    sharing.push(*object);
                }
            }
            if by_id.is_empty() {
                continue;
            }
            git.objects().read(&by_id.keys().copied().collect::<Vec<_>>(), &mut |id, content| {
                for object in &by_id[&id] {
                    if let Some(bytes) = as_checked_out(content.clone(), object.size)
                        && let Some(hash) = self.copier.store(&bytes)
                    {
                        hashes.insert(*object, hash);
                    }
                }
            });
        }
        hashes
    }
}
