//! A task's folder in the state folder, which one process at a time has a claim on.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Home, PrivateCopy, create_private_dir, write_private};
use crate::exec::remove_tree;
use crate::logging::LogError;
use crate::protocol::{Report, Usage};
use crate::store::{self, SessionSummary};
use crate::workspace::entries;

const FILE: &str = "task.json";
const FORMAT: u32 = 1;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_IDLE_TIME_OF_ATTEMPT: Duration = DAY.saturating_mul(7);
/// A task whose project is no longer there is kept this long, as the project may be on a disk that comes back.
const MAX_IDLE_TIME_WITHOUT_PROJECT: Duration = DAY.saturating_mul(30);

/// What is stored of a task besides its copy and its session.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub name: String,
    /// The user's workspace.
    pub root: PathBuf,
    pub message: String,
    pub keep: Keep,
    pub session: Option<String>,
    pub usage: Usage,
    /// What the attempts that lost to this one have used.
    pub rivals_usage: Usage,
    /// The report of its last turn that changed files, or else of its last turn.
    pub report: Option<Report>,
    /// Whether the model came to the end of the last turn by itself.
    pub is_done: bool,
}

/// How long a task's copy stays.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    UntilMerged,
    /// An attempt of `exec`, which goes if its process dies.
    WhileRunning,
    /// An attempt of `exec` after none has landed.
    ForAWeek,
}

/// The claim ends when this is dropped, or the process dies.
pub struct TaskFolder {
    path: PathBuf,
    _lock: File,
}

impl Record {
    pub fn new(name: String, root: &Path, message: &str, keep: Keep) -> Self {
        Self {
            format: FORMAT,
            name,
            root: root.to_owned(),
            message: message.to_owned(),
            keep,
            session: None,
            usage: Usage::default(),
            rivals_usage: Usage::default(),
            report: None,
            is_done: false,
        }
    }
}

impl TaskFolder {
    pub fn create(home: &Home) -> io::Result<Self> {
        create_private_dir(&home.tasks())?;
        let _listing = lock_listing(home)?;
        let path = tempfile::TempDir::with_prefix_in(format!("{}-", store::new_id()), home.tasks())?.keep();
        Self::claim(&path).ok_or_else(|| io::Error::other("the new folder cannot be locked"))
    }

    /// Claims the stored tasks of the workspace at `root` that no other process has, oldest first.
    pub fn claim_all(home: &Home, root: &Path) -> Vec<(Self, Record)> {
        let mut claimed = Vec::new();
        for folder in claim_where(home, |folder| folder.read().is_some_and(|record| record.root == root)) {
            if !folder.is_leftover(home)
                && let Some(record) = folder.read()
            {
                claimed.push((folder, record));
            }
        }
        claimed
    }

    fn claim(path: &Path) -> Option<Self> {
        let lock = File::open(path).ok()?;
        lock.try_lock().ok()?;
        Some(Self { path: path.canonicalize().ok()?, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns `None` if the record is missing, damaged or from a newer release.
    fn read(&self) -> Option<Record> {
        let json = fs::read(self.path.join(FILE)).ok()?;
        let record: Record = serde_json::from_slice(&json).log_error("cannot read a task's record")?;
        if record.format > FORMAT { None } else { Some(record) }
    }

    pub fn write(&self, record: &Record) -> io::Result<()> {
        write_private(&self.path.join(FILE), &serde_json::to_vec(record)?)
    }

    /// The record goes first, so that a removal that is cut off is finished by the next start.
    pub fn remove(&self) {
        let removed = remove_tree(&self.path.join(FILE)).and_then(|()| remove_tree(&self.path));
        removed.log_error("cannot remove a task's folder");
    }

    /// A task whose record cannot be understood is left alone.
    fn is_leftover(&self, home: &Home) -> bool {
        let Some(record) = self.read() else { return !self.path.join(FILE).exists() };
        // No tool runs before the copy is complete, so there is no work in it.
        if !PrivateCopy::is_complete_in(&self.path) {
            return true;
        }
        let max_idle_time = match record.keep {
            Keep::WhileRunning => Duration::ZERO,
            Keep::ForAWeek => MAX_IDLE_TIME_OF_ATTEMPT,
            Keep::UntilMerged if record.root.exists() => return false,
            Keep::UntilMerged => MAX_IDLE_TIME_WITHOUT_PROJECT,
        };
        let Some(session) = record.session.and_then(|id| SessionSummary::find(home, &id).ok()) else { return true };
        session.idle_time() >= max_idle_time && !session.is_open()
    }
}

/// Removes what killed processes have left, and the copies whose time is up.
pub fn remove_leftovers(home: &Home) {
    for folder in claim_where(home, |folder| folder.is_leftover(home)) {
        folder.remove();
    }
}

fn claim_where(home: &Home, is_wanted: impl Fn(&TaskFolder) -> bool) -> Vec<TaskFolder> {
    // Until there has been a task, there is no folder to lock.
    let Ok(_listing) = lock_listing(home) else { return Vec::new() };
    let mut paths: Vec<PathBuf> = entries(&home.tasks()).collect();
    paths.sort();
    paths.iter().filter_map(|path| TaskFolder::claim(path)).filter(is_wanted).collect()
}

/// While this is held, no other process makes a folder or tries the lock of one.
fn lock_listing(home: &Home) -> io::Result<File> {
    let lock = File::open(home.tasks())?;
    lock.lock()?;
    Ok(lock)
}
