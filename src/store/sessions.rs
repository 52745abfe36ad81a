//! Lists the stored sessions, and opens one to go on with it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::journal::{self, FILE, FORMAT, Line};
use super::{Appender, Journal, Record, Setup, read_records};
use crate::config::{Home, create_private_dir, write_private};
use crate::logging::LogError;
use crate::protocol::Mode;
use crate::text;

/// A file of this name in a session's folder marks it as archived.
const ARCHIVED: &str = "archived";
/// A file of this name holds the path of a session's workspace, if that has been moved since the session began.
const MOVED_TO: &str = "moved-to";
/// A listing reads only this far into each journal for its first message.
const MAX_LINES_SKIMMED: usize = 50;

/// What a list of sessions shows of one.
pub struct SessionSummary {
    pub id: String,
    /// The workspace. It is empty if the records that name it are damaged.
    pub root: PathBuf,
    /// The user's first message.
    pub task: String,
    pub is_archived: bool,
    pub folder: PathBuf,
    pub changed_at: SystemTime,
}

/// All that can be read of a journal.
pub struct JournalContents {
    pub records: Vec<Record>,
    /// How many lines could not be read.
    pub damaged: usize,
}

/// A stored session that this process has opened for writing.
pub struct StoredSession {
    pub journal: Journal,
    pub contents: JournalContents,
}

#[derive(Debug, thiserror::Error)]
#[error("that session is open in another coder-tui; close it there, or go on in a copy with --fork")]
pub struct InUse;

/// Lists the sessions, the most recently used first. With `root`, it lists only those of that workspace.
pub fn sessions(home: &Home, root: Option<&Path>) -> Vec<SessionSummary> {
    let folders = home.state.join("sessions").read_dir().into_iter().flatten().flatten();
    let mut sessions: Vec<SessionSummary> = folders
        .filter_map(|folder| SessionSummary::read(folder.path()))
        .filter(|session| root.is_none_or(|root| session.belongs_to(root)))
        .collect();
    sessions.sort_by_key(|session| std::cmp::Reverse(session.changed_at));
    sessions
}

impl SessionSummary {
    /// Returns `None` for a folder that holds no journal.
    fn read(folder: PathBuf) -> Option<Self> {
        let file = File::open(folder.join(FILE)).ok()?;
        let mut summary = Self {
            id: folder.file_name()?.to_str()?.to_owned(),
            root: PathBuf::new(),
            task: String::new(),
            is_archived: folder.join(ARCHIVED).exists(),
            folder,
            changed_at: file.metadata().ok()?.modified().ok()?,
        };
        for line in BufReader::new(file).split(b'\n').take(MAX_LINES_SKIMMED).flatten() {
            match serde_json::from_slice::<Line>(&line).map(|line| line.record) {
                Ok(Record::Session { root, .. } | Record::Setup(Setup { root: Some(root), .. })) => {
                    summary.root = root.into();
                }
                Ok(Record::Turn { text, .. }) => {
                    summary.task = text::fit(&text, 80);
                    break;
                }
                _ => {}
            }
        }
        if let Ok(moved_to) = std::fs::read(summary.folder.join(MOVED_TO)) {
            summary.root = OsString::from_vec(moved_to).into();
        }
        Some(summary)
    }

    /// Notes that the session's workspace has been moved to `root`.
    pub(super) fn move_to(&self, root: &Path) -> io::Result<()> {
        write_private(&self.folder.join(MOVED_TO), root.as_os_str().as_encoded_bytes())
    }

    fn belongs_to(&self, root: &Path) -> bool {
        if self.root.as_os_str().is_empty() {
            std::fs::read(self.folder.join(FILE)).is_ok_and(|bytes| journal::mentions_workspace(&bytes, root))
        } else {
            self.root == root
        }
    }

    /// Finds a session by its id, or by any part that only one id starts or ends with.
    pub fn find(home: &Home, id: &str) -> Result<Self> {
        let mut matching = sessions(home, None);
        matching.retain(|session| !id.is_empty() && (session.id.starts_with(id) || session.id.ends_with(id)));
        ensure!(matching.len() < 2, "{} sessions have an id like `{id}`; give more of it", matching.len());
        matching.pop().with_context(|| format!("there is no session `{id}`; `coder-tui session list` shows them"))
    }

    pub fn idle_time(&self) -> Duration {
        self.changed_at.elapsed().unwrap_or_default()
    }

    /// Whether a process has the session open for writing.
    pub fn is_open(&self) -> bool {
        Appender::open(&self.folder.join(FILE)).is_ok_and(|journal| !journal.try_lock())
    }

    /// Says how long ago the session was last used.
    pub fn age(&self) -> String {
        match self.idle_time().as_secs() / 60 {
            0 => "just now".to_owned(),
            minutes @ ..120 => format!("{minutes} min ago"),
            minutes @ ..2880 => format!("{} h ago", minutes / 60),
            minutes => format!("{} days ago", minutes / 1440),
        }
    }

    /// Returns the journal's lines as they were written, and how many could not be read.
    pub fn read_lines(&self) -> Result<(Vec<Line>, usize)> {
        let (lines, damaged) =
            read_records::<Line>(&self.folder.join(FILE)).with_context(|| self.folder.display().to_string())?;
        if lines.iter().any(|line| matches!(line.record, Record::Session { format, .. } if format > FORMAT)) {
            bail!("session {} was written by a newer release; upgrade to open it", self.id);
        }
        Ok((lines, damaged))
    }

    pub fn read_journal(&self) -> Result<JournalContents> {
        let (lines, damaged) = self.read_lines()?;
        let mut records: Vec<Record> = lines.into_iter().map(|line| line.record).collect();
        journal::upgrade(&mut records);
        Ok(JournalContents { records, damaged })
    }

    pub fn set_archived(&self, archived: bool) -> io::Result<()> {
        let marker = self.folder.join(ARCHIVED);
        if archived {
            write_private(&marker, b"")
        } else if self.is_archived {
            std::fs::remove_file(marker)
        } else {
            Ok(())
        }
    }

    /// Copies the session under a new id.
    fn fork(&self) -> Result<Self> {
        let copy = self.folder.with_file_name(super::new_id());
        create_private_dir(&copy)?;
        for file in self.folder.read_dir()?.flatten() {
            std::fs::copy(file.path(), copy.join(file.file_name())).context("cannot copy the session")?;
        }
        Self::read(copy).context("cannot read the copy")
    }
}

impl StoredSession {
    /// Opens the session, or with `fork` a copy of it. The error is [`InUse`] if another process has it open.
    pub fn open(home: &Home, id: &str, fork: bool) -> Result<Self> {
        let mut summary = SessionSummary::find(home, id)?;
        if fork {
            summary = summary.fork()?;
        }
        let journal = Journal::reopen(&summary.id, &summary.folder)?;
        summary.set_archived(false).log_error("cannot take the session out of the archive");
        Ok(Self { journal, contents: summary.read_journal()? })
    }

    /// Returns the workspace in which its last turn ran.
    pub fn last_root(&self) -> Option<&Path> {
        self.contents.records.iter().rev().find_map(|record| match record {
            Record::Session { root, .. } | Record::Setup(Setup { root: Some(root), .. }) => Some(Path::new(root)),
            _ => None,
        })
    }

    /// Returns the mode in which it was left. Releases up to 0.2.0 did not record it.
    pub fn last_mode(&self) -> Option<Mode> {
        self.contents.records.iter().rev().find_map(|record| match record {
            Record::Mode(mode) => Some(*mode),
            _ => None,
        })
    }

    /// Returns the provider, model and profile of its last turn.
    pub fn last_setup(&self) -> Option<&Setup> {
        self.contents.records.iter().rev().find_map(|record| match record {
            Record::Setup(setup) => Some(setup),
            _ => None,
        })
    }
}
