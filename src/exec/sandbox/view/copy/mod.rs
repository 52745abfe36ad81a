//! A view made of clones or copies, for systems without user namespaces.
//!
//! The copy lies in the state folder, and is kept between uses and brought up to date by difference. Links, variables
//! and text files that point at the real project are made to point at the copy. For the pointers that this misses, the
//! real project is unreadable: a command that follows one fails, and cannot pass on the wrong code.

pub mod lasting;
mod manifest;
mod mirror;
mod plan;
mod relocation;
mod slot;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use self::mirror::Mirror;
use self::relocation::Relocation;
use self::slot::Slot;
use super::{Entry, FailureCause, View, ViewFile, outermost};
use crate::exec::editables;
use crate::exec::sandbox::Confinement;
use crate::text::pattern;
use crate::workspace::{Workspace, kinds};

/// The user's caches are read-only in a copy. These variables move the ones that a tool must write to.
const CACHE_VARIABLES: [&str; 5] =
    ["GOCACHE", "CCACHE_DIR", "UV_CACHE_DIR", "ZIG_GLOBAL_CACHE_DIR", "npm_config_cache"];

pub struct CopyView {
    entry: CopyEntry,
    writable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// These are readable although they lie in hidden folders: the copy, and the real files that it links to.
    readable: Vec<PathBuf>,
    _temp_folder: Option<TempDir>,
    _slot: Slot,
}

/// What the supervisor needs to start a command in a copy.
#[derive(Clone, Serialize, Deserialize)]
pub struct CopyEntry {
    relocation: Relocation,
    variables: Vec<(String, PathBuf)>,
}

impl CopyView {
    /// Brings a copy of the project up to date, and puts `files` in it. `project` lists the folders that a command
    /// may write: the workspace and its build output.
    pub async fn open(
        workspace: Workspace,
        project: Vec<PathBuf>,
        state_folder: &Path,
        files: Vec<ViewFile>,
    ) -> io::Result<Self> {
        // Copies are prepared one at a time. If the caller gives up, the next one then finds this copy warm and free.
        static PREPARING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

        if workspace.is_home() {
            return Err(io::Error::other("the home folder is too large to copy for a private view"));
        }
        let turn = PREPARING.lock().await;
        let slot = Slot::claim(state_folder).await?;
        let (sender, receiver) = tokio::sync::oneshot::channel();
        // Unlike a blocking task, a thread does not keep the program from exiting.
        std::thread::spawn(move || {
            _ = sender.send(Self::prepare(&workspace, &project, slot, &files));
            drop(turn);
        });
        receiver.await.map_err(io::Error::other)?
    }

    fn prepare(workspace: &Workspace, project: &[PathBuf], slot: Slot, files: &[ViewFile]) -> io::Result<Self> {
        let started = Instant::now();
        let originals = folders_to_copy(workspace, project);
        let relocation = Relocation::new(&slot.tree(), originals.clone())?;
        let mirror = Mirror::new(workspace, project, &relocation);
        let mut readable = mirror.update(&slot.manifest())?;
        for (path, content) in files {
            mirror.replace(path, content)?;
        }
        readable.extend([slot.tree(), slot.caches()]);
        readable.extend(workspace.git.iter().flat_map(|git| [git.dir.clone(), git.common.clone()]));

        let mut writable: Vec<PathBuf> = project.iter().filter_map(|folder| relocation.real_copy(folder)).collect();
        writable.push(slot.caches());
        let hidden: Vec<PathBuf> = originals.into_iter().chain(workspace.own_folders.clone()).collect();
        let mut variables: Vec<_> = CACHE_VARIABLES.map(|name| (name.to_owned(), slot.caches().join(name))).into();
        let temp_folder = if is_any_in_temp_folder(&hidden) { Some(TempDir::with_prefix("view-")?) } else { None };
        variables.extend(temp_folder.iter().map(|folder| ("TMPDIR".to_owned(), folder.path().to_owned())));

        tracing::info!(milliseconds = started.elapsed().as_millis(), "a copied view is ready");
        let entry = CopyEntry { relocation, variables };
        Ok(Self { entry, writable, hidden, readable, _temp_folder: temp_folder, _slot: slot })
    }
}

/// The whole repository is copied, because its other packages may link to the workspace's.
fn folders_to_copy(workspace: &Workspace, project: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = project.to_vec();
    if let Some(git) = &workspace.git
        && git.top.parent().is_some()
        && !workspace.user_home.as_ref().is_some_and(|home| home.starts_with(&git.top))
    {
        folders.push(git.top.clone());
    }
    outermost(folders)
}

/// Landlock cannot protect a part of a writable folder. So if a hidden folder lies in the system's temp folder, a
/// command cannot create files there, and needs a temp folder of its own.
fn is_any_in_temp_folder(hidden: &[PathBuf]) -> bool {
    let temp_folders = kinds::temp_folders();
    hidden.iter().any(|path| temp_folders.iter().any(|temp| path.starts_with(temp)))
}

impl View for CopyView {
    fn entry(&self) -> Entry {
        Entry::Copy(self.entry.clone())
    }

    fn confine(&self, confinement: &Confinement) -> Confinement {
        let mut confinement = Confinement { read_only: true, ..confinement.clone() };
        confinement.also_writable.extend_from_slice(&self.writable);
        confinement.hidden.extend_from_slice(&self.hidden);
        confinement.exposed.extend_from_slice(&self.readable);
        confinement
    }

    fn translate(&self, output: Arc<String>) -> Arc<String> {
        Arc::new(self.entry.relocation.restore(&output))
    }

    fn judge_failure(&self, output: &str) -> FailureCause {
        let refusal = pattern!(r"(?i)permission ?denied|operation not permitted|AccessDenied|\bEACCES\b|\bEPERM\b");
        match self.entry.relocation.first_original_in(output) {
            Some(path) if refusal.is_match(output) => FailureCause::LeftTheView(path),
            _ if pattern!(r"(?i)address already in use|EADDRINUSE").is_match(output) => {
                FailureCause::View("the check found its port taken, as a copy shares the machine's ports")
            }
            _ => FailureCause::CodeOrLocation,
        }
    }
}

impl CopyEntry {
    /// Returns where a folder of the workspace is in the copy.
    pub fn folder(&self, original: &Path) -> PathBuf {
        self.relocation.path(original)
    }

    pub fn command(&self, original: &str) -> String {
        self.relocation.command(original)
    }

    /// Returns the variables that must differ from this process's.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables = Vec::new();
        for (name, value) in std::env::vars_os() {
            variables.extend(self.relocation.value(&value).map(|value| (name, value)));
        }
        variables.extend(self.variables.iter().map(|(name, path)| (name.into(), path.into())));
        let editables = self.relocation.originals().iter().flat_map(|folder| editables::import_folders(folder));
        let editables: Vec<PathBuf> = editables.map(|folder| self.relocation.path(&folder)).collect();
        if !editables.is_empty() {
            let users_own = std::env::var_os("PYTHONPATH").map(|value| self.relocation.value(&value).unwrap_or(value));
            let folders: Vec<OsString> =
                users_own.into_iter().chain(editables.into_iter().map(OsString::from)).collect();
            variables.push(("PYTHONPATH".into(), folders.join(":".as_ref())));
        }
        variables
    }
}
