//! Stored sessions: listing them, and opening one for a single writer.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::journal::{FILE, FORMAT, Line};
use super::{Entry, Journal, read_records};
use crate::config::{Home, create_private_dir, write_private};
use crate::text;

const ARCHIVED: &str = "archived";

pub struct Summary {
    pub id: String,
    pub root: PathBuf,
    /// The first message.
    pub task: String,
    pub is_archived: bool,
    pub folder: PathBuf,
    changed_at: SystemTime,
}

pub struct Stored {
    pub journal: Journal,
    pub entries: Vec<Entry>,
    pub damaged: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("that session is open in another coder-tui; close it there, or go on in a copy with --fork")]
pub struct InUse;

/// The most recently used first. With `root`, only that workspace's.
pub fn sessions(home: &Home, root: Option<&Path>) -> Vec<Summary> {
    let folders = home.state.join("sessions").read_dir().into_iter().flatten().flatten();
    let mut sessions: Vec<Summary> = folders
        .filter_map(|folder| Summary::read(folder.path()))
        .filter(|session| root.is_none_or(|root| session.root == root || session.was_in(root)))
        .collect();
    sessions.sort_by_key(|session| std::cmp::Reverse(session.changed_at));
    sessions
}

impl Summary {
    fn read(folder: PathBuf) -> Option<Self> {
        let file = File::open(folder.join(FILE)).ok()?;
        let (id, changed_at) = (folder.file_name()?.to_str()?.to_owned(), file.metadata().ok()?.modified().ok()?);
        let mut summary = Self {
            id,
            root: PathBuf::new(),
            task: String::new(),
            is_archived: folder.join(ARCHIVED).exists(),
            folder,
            changed_at,
        };
        for line in BufReader::new(file).split(b'\n').take(50).flatten() {
            match serde_json::from_slice::<Line<Entry>>(&line).map(|line| line.entry) {
                Ok(Entry::Session { root, .. }) => summary.root = root.into(),
                Ok(Entry::Turn { text, .. }) => return Some(Self { task: text::fit(&text, 80), ..summary }),
                _ => {}
            }
        }
        Some(summary)
    }

    /// For a session whose first record is damaged: the briefing names the folder too.
    fn was_in(&self, root: &Path) -> bool {
        let named = format!(" {} (", root.display());
        self.root.as_os_str().is_empty()
            && std::fs::read(self.folder.join(FILE)).is_ok_and(|journal| journal.contains_str(&named))
    }

    /// By its id, or any part that only one id starts or ends with.
    pub fn find(home: &Home, id: &str) -> Result<Self> {
        let mut matching = sessions(home, None);
        matching.retain(|session| !id.is_empty() && (session.id.starts_with(id) || session.id.ends_with(id)));
        ensure!(matching.len() < 2, "{} sessions have an id like `{id}`; give more of it", matching.len());
        matching.pop().with_context(|| format!("there is no session `{id}`; `coder-tui session list` shows them"))
    }

    pub fn age(&self) -> String {
        match self.changed_at.elapsed().unwrap_or_default().as_secs() / 60 {
            0 => "just now".to_owned(),
            minutes @ ..120 => format!("{minutes} min ago"),
            minutes @ ..2880 => format!("{} h ago", minutes / 60),
            minutes => format!("{} days ago", minutes / 1440),
        }
    }

    /// With the number of damaged records.
    pub fn entries(&self) -> Result<(Vec<Entry>, usize)> {
        let (lines, damaged) =
            read_records::<Line<Entry>>(&self.folder.join(FILE)).with_context(|| self.folder.display().to_string())?;
        if lines.iter().any(|line| matches!(line.entry, Entry::Session { format, .. } if format > FORMAT)) {
            bail!("session {} was written by a newer release; upgrade to open it", self.id);
        }
        Ok((lines.into_iter().map(|line| line.entry).collect(), damaged))
    }

    pub fn set_archived(&self, archived: bool) -> std::io::Result<()> {
        match archived {
            true => write_private(&self.folder.join(ARCHIVED), b""),
            false if self.is_archived => std::fs::remove_file(self.folder.join(ARCHIVED)),
            false => Ok(()),
        }
    }
}

impl Stored {
    pub fn last_setup(&self) -> Option<&super::Setup> {
        self.entries.iter().rev().find_map(|entry| if let Entry::Setup(setup) = entry { Some(setup) } else { None })
    }

    pub fn open(home: &Home, id: &str, fork: bool) -> Result<Self> {
        let mut summary = Summary::find(home, id)?;
        if fork {
            let copy = summary.folder.with_file_name(super::new_id());
            create_private_dir(&copy)?;
            summary
                .folder
                .read_dir()?
                .flatten()
                .try_for_each(|file| std::fs::copy(file.path(), copy.join(file.file_name())).map(drop))
                .context("cannot copy the session")?;
            summary = Summary::read(copy).context("cannot read the copy")?;
        }
        let journal = Journal::reopen(&summary.id, &summary.folder)?;
        summary.set_archived(false).ok();
        let (entries, damaged) = summary.entries()?;
        Ok(Self { journal, entries, damaged })
    }
}
