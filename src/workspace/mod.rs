//! The folder that the agent works in: how its paths resolve, what is ignored, and what it says about itself.

pub mod git;
mod ignore_rules;
pub mod instructions;
pub mod kinds;
pub mod library;
pub mod overview;
mod secret_files;
mod stamp;
mod watch;
pub mod worktree;

use std::path::{Component, Path, PathBuf};

use ignore::WalkBuilder;

pub use ignore_rules::{FolderRules, IgnoreRules, RefusedIgnoreFiles, is_ignore_file};
pub use secret_files::{SecretFiles, learn_secrets_in, learn_secrets_near};
pub use stamp::Stamp;
pub use watch::{MARKER_FOLDER_PREFIX, Watch};

use crate::config::{self, Home, Origin, PrivateCopy, Settings};

/// As many links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// The folders that the agent may work in. All paths are absolute and free of links.
#[derive(Clone)]
pub struct Workspace {
    pub root: PathBuf,
    /// Further writable folders, from `--add-dir`.
    pub add_dirs: Vec<PathBuf>,
    pub git: Option<git::Repository>,
    /// The user's tree, if this program made the workspace from it.
    pub origin: Option<Origin>,
    /// The task's copy of the project, if the workspace lies in one.
    pub copy: Option<PrivateCopy>,
    pub user_home: Option<PathBuf>,
    /// This program's config folder and state folder.
    pub own_folders: [PathBuf; 2],
    pub refused_ignore_files: RefusedIgnoreFiles,
}

impl Workspace {
    pub fn new(root: &Path, add_dirs: &[PathBuf], home: &Home) -> Self {
        Self {
            root: root.to_owned(),
            add_dirs: add_dirs.to_vec(),
            git: git::Repository::around(root),
            origin: home.origin(root),
            copy: None,
            user_home: config::user_home(),
            own_folders: [follow_links(&home.config), follow_links(&home.state)],
            refused_ignore_files: RefusedIgnoreFiles::default(),
        }
    }

    pub fn of(settings: &Settings) -> Self {
        let home = &settings.launch.home;
        let mut workspace = Self::new(&settings.root, &settings.add_dirs, home);
        if let Some(copy) = &settings.copy {
            workspace.copy = Some(copy.clone());
            workspace.git = workspace.repository_around(&settings.root);
            // If the copy is of a worktree, the checkout behind that must stay out of reach too.
            workspace.origin = home.origin(copy.original_root());
        }
        workspace
    }

    /// Returns the workspace from which to describe the project. While a task's copy is being filled, that is the user's.
    pub fn to_describe(&self) -> Self {
        let Some(copy) = self.copy.as_ref().filter(|copy| !copy.is_complete()) else { return self.clone() };
        let root = copy.original_root();
        Self { root: root.to_owned(), git: git::Repository::around(root), copy: None, ..self.clone() }
    }

    /// The folder of the user's own settings for this program.
    pub fn config_folder(&self) -> &Path {
        &self.own_folders[0]
    }

    /// Makes a path that the model wrote absolute. If its last part is a link, that is not followed.
    /// In a task, the path of one of the user's files means its copy.
    pub fn locate(&self, path: &str) -> PathBuf {
        let path = self.root.join(config::expand_tilde(Path::new(path)));
        follow_parent_links(&self.copy.as_ref().map_or_else(|| path.clone(), |copy| copy.path_in_copy(&path)))
    }

    /// Makes a path that the model wrote absolute, and follows every link.
    pub fn resolve(&self, path: &str) -> PathBuf {
        follow_links(&self.locate(path))
    }

    /// A path for display: relative to the root if it is inside it.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            Ok(relative) => relative.to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }

    /// The root and the added folders.
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.root).chain(&self.add_dirs)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.folders().any(|folder| path.starts_with(folder))
    }

    /// Whether the path is in this program's config or state folder, unless the workspace itself is in there.
    pub fn is_own_state(&self, path: &Path) -> bool {
        let is_needed = |own: &Path| match &self.copy {
            Some(copy) => path.starts_with(copy.tree()),
            None => self.root.starts_with(own),
        };
        self.own_folders.iter().any(|own| crate::platform::is_within(path, own) && !is_needed(own))
    }

    /// Whether the root is the home folder or one above it. Those are too large and too private to scan.
    pub fn is_home(&self) -> bool {
        self.root.parent().is_none() || self.user_home.as_ref().is_some_and(|home| home.starts_with(&self.root))
    }

    /// The repository that `folder` is in.
    pub fn repository_around(&self, folder: &Path) -> Option<git::Repository> {
        let found = git::Repository::around(folder)?;
        // A repository around the state folder, such as one of the home folder, is not a copy's.
        if self.copy.as_ref().is_some_and(|copy| folder.starts_with(copy.tree()) && !found.top.starts_with(copy.tree()))
        {
            return None;
        }
        match &self.git {
            // The workspace's own may have read the index already.
            Some(own) if own.top == found.top => Some(own.clone()),
            _ => Some(found),
        }
    }

    /// A walk of `start` that leaves out what is ignored, and includes hidden files. A caller that sets its own
    /// `filter_entry` loses that, so it must filter the results instead.
    pub fn walker(&self, start: &Path) -> WalkBuilder {
        let rules = IgnoreRules::new(self, start);
        let mut walker = WalkBuilder::new(start);
        walker.standard_filters(false).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
            !rules.is_ignored(entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()))
        });
        walker
    }

    /// Whether the path is ignored even if no ignore file says so: `.git`, dependencies, caches and our own folders.
    pub fn is_always_ignored(&self, path: &Path, is_dir: bool) -> bool {
        path.ends_with(".git")
            || (is_dir && (kinds::is_rebuildable(path) || self.own_folders.iter().any(|own| own == path)))
    }

    /// Whether something exists at this path below the root, and is ignored.
    pub fn is_ignored(&self, path: &Path) -> bool {
        path.starts_with(&self.root)
            && path.exists()
            && IgnoreRules::new(self, &self.root).is_ignored(path, path.is_dir())
    }

    /// The first `limit` files, relative to the root.
    pub fn files(&self, limit: usize) -> Vec<String> {
        let entries = self.walker(&self.root).build().flatten();
        let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        files.take(limit).map(|entry| self.show(entry.path())).collect()
    }
}

/// The paths in a folder. There are none if it is missing or cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Resolves `..` and links as the kernel would, even if the file does not exist yet.
pub fn follow_links(path: &Path) -> PathBuf {
    fn follow(resolved: &mut PathBuf, path: &Path, links_followed: &mut u32) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                _ => {
                    resolved.push(component);
                    if *links_followed < MAX_LINKS
                        && let Ok(target) = resolved.read_link()
                    {
                        *links_followed += 1;
                        resolved.pop();
                        follow(resolved, &target, links_followed);
                    }
                }
            }
        }
    }
    let mut resolved = PathBuf::new();
    follow(&mut resolved, path, &mut 0);
    resolved
}

/// Like [`follow_links`], but a link at the end stays a link, as it must for deleting or renaming.
pub fn follow_parent_links(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => follow_links(parent).join(name),
        _ => follow_links(path),
    }
}
