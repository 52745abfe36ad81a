//! Describes the lasting copy of a project in which a task works.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

use super::{Home, Rule, RuleSource, Settings, write_private};
use crate::logging::LogError;

/// It is written once the copy is complete.
const FILE: &str = "copy.json";
const FORMAT: u32 = 1;
const TREE: &str = "tree";

/// A copy of the user's folders. Each lies beneath [`Self::tree`], at its whole path.
#[derive(Clone)]
pub struct PrivateCopy {
    folder: PathBuf,
    original_root: PathBuf,
    originals: Vec<PathBuf>,
    /// The real files that the copy links to. They are known once it is complete.
    linked: Arc<SetOnce<Vec<PathBuf>>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    original_root: PathBuf,
    originals: Vec<PathBuf>,
    linked: Vec<PathBuf>,
}

impl PrivateCopy {
    /// Describes a copy of `originals` that is being made in `folder`, for the workspace at `original_root`.
    pub fn new(folder: &Path, original_root: &Path, originals: Vec<PathBuf>) -> Self {
        Self { folder: folder.to_owned(), original_root: original_root.to_owned(), originals, linked: Arc::default() }
    }

    /// Returns the copy that `path` lies in, if it lies in one.
    pub fn around(home: &Home, path: &Path) -> Result<Option<Self>> {
        home.task_folder_around(path).map(|folder| Self::load(&folder)).transpose()
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let json = std::fs::read(folder.join(FILE)).context("the task's copy is gone, or was never finished")?;
        let stored: Stored = serde_json::from_slice(&json).context("cannot read the record of the task's copy")?;
        ensure!(stored.format <= FORMAT, "the task was started by a newer release; upgrade to open it");
        let copy = Self::new(folder, &stored.original_root, stored.originals);
        _ = copy.linked.set(stored.linked);
        Ok(copy)
    }

    pub fn is_complete_in(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// Records that every file is in place, and ends [`Self::until_complete`].
    pub fn complete(&self, linked: Vec<PathBuf>) -> io::Result<()> {
        let stored = Stored {
            format: FORMAT,
            original_root: self.original_root.clone(),
            originals: self.originals.clone(),
            linked,
        };
        write_private(&self.folder.join(FILE), &serde_json::to_vec(&stored)?)?;
        // Only the copy's maker calls this, and only once.
        _ = self.linked.set(stored.linked);
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        self.linked.initialized()
    }

    /// Waits for the bulk of the files, which are copied while the model thinks about its first step.
    pub async fn until_complete(&self) {
        self.linked.wait().await;
    }

    /// The task's folder, which holds the copy and all other state of the task.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folder that stands for `/`.
    pub fn tree(&self) -> PathBuf {
        self.folder.join(TREE)
    }

    /// The copy of the user's workspace.
    pub fn root(&self) -> PathBuf {
        self.path_in_copy(&self.original_root)
    }

    pub fn original_root(&self) -> &Path {
        &self.original_root
    }

    /// The user's folders that were copied. None lies inside another.
    pub fn originals(&self) -> &[PathBuf] {
        &self.originals
    }

    pub fn linked(&self) -> &[PathBuf] {
        self.linked.get().map_or(&[], Vec::as_slice)
    }

    /// Whether the path is in one of the user's own folders. The state folder, and so the copy, may be in there too.
    pub fn is_original(&self, path: &Path) -> bool {
        self.originals.iter().any(|folder| path.starts_with(folder)) && !path.starts_with(&self.folder)
    }

    /// Returns the copy of one of the user's paths. Any other path is returned as it is.
    pub fn path_in_copy(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("/") {
            Ok(relative) if self.is_original(path) => self.tree().join(relative),
            _ => path.to_owned(),
        }
    }

    /// Returns the user's path of which `path` is the copy.
    pub fn original_of(&self, path: &Path) -> Option<PathBuf> {
        original_of(&self.folder, path)
    }

    /// Turns the settings of the user's workspace into those of a session in this copy.
    pub fn adapt(&self, mut settings: Settings) -> Settings {
        settings.root = self.root();
        settings.launch.folder = self.root();
        settings.add_dirs = settings.add_dirs.iter().map(|folder| self.path_in_copy(folder)).collect();
        // The work may never be merged, so there is nothing to learn from it yet.
        settings.asks_for_lessons = false;
        for rule in self.deny_rules_for_copy(&settings) {
            settings.rules.add(&rule, false, RuleSource::Session).log_error("cannot carry a deny rule over to a copy");
        }
        settings.copy = Some(self.clone());
        settings
    }

    /// A deny rule that names one of the user's files by its whole path holds for that file's copy too.
    fn deny_rules_for_copy(&self, settings: &Settings) -> Vec<String> {
        let tree = globset::escape(&self.tree().to_string_lossy());
        let mut rules = Vec::new();
        for entry in settings.rules.denying() {
            if let Rule::Path(_, glob) = &entry.rule
                && let Some((access, _)) = entry.text.split_once(':')
                && glob.glob().glob().starts_with('/')
            {
                rules.push(format!("{access}:{tree}{}", glob.glob().glob()));
            }
        }
        rules
    }
}

pub(super) fn original_of(task_folder: &Path, path: &Path) -> Option<PathBuf> {
    Some(Path::new("/").join(path.strip_prefix(task_folder.join(TREE)).ok()?))
}
