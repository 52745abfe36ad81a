//! The one record of what the agent changed in a workspace, by edits and by commands.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::checkpoint::{self, Author, Change, Checkpoint, Record, by_path};
use super::content::Version;
use super::tracker::Tracker;
use super::undo::{self, Direction, UndoPlan};
use super::{FileEdit, Proposal, WriteScope, transaction};
use crate::logging::LogError;
use crate::store::{self, Blobs};
use crate::text::redact::Redactor;
use crate::workspace::{Watch, Workspace, kinds};

const MAX_TURNS: usize = 200;
/// For earlier versions, beyond the copy of the present tree. The last turn is kept whatever its size.
const MAX_HISTORY_BYTES: u64 = 512 << 20;

pub struct ChangeLog {
    workspace: Workspace,
    folder: PathBuf,
    blobs: Blobs,
    tracker: Option<Tracker>,
    /// This session's turns. Each reaches the disk with its first change.
    turns: Vec<(Checkpoint, Option<Record>)>,
    /// Held shared by every process in this workspace; pruning needs it alone.
    in_use: File,
    generation: u64,
    /// The ignored paths that the running command has changed.
    unrecorded: Vec<PathBuf>,
    reach: WriteScope,
}

impl ChangeLog {
    /// Also rolls back an edit that was killed midway, and returns a notice of that.
    pub fn open(workspace: &Workspace, folder: &Path) -> Result<(Self, Option<String>)> {
        let blobs = Blobs::open(folder.join("blobs")).with_context(|| {
            format!("cannot keep undo data in {}; set CODER_TUI_HOME to a writable folder", folder.display())
        })?;
        let in_use =
            File::create(folder.join("in-use")).with_context(|| format!("cannot write to {}", folder.display()))?;
        in_use.lock_shared()?;
        let restored = transaction::recover(&blobs, folder).context("cannot roll back an interrupted edit")?;
        let names: Vec<String> = restored.iter().map(|path| workspace.show(path)).collect();
        let notice = (!names.is_empty())
            .then(|| format!("Rolled back an edit that was cut off: {}.", crate::text::list(&names, 10)));
        Ok((
            Self {
                workspace: workspace.clone(),
                folder: folder.to_owned(),
                blobs,
                tracker: None,
                turns: Vec::new(),
                in_use,
                generation: 0,
                unrecorded: Vec::new(),
                reach: WriteScope::default(),
            },
            notice,
        ))
    }

    /// The first scan; slow in a large tree. A home folder is never scanned.
    pub fn start_tracking(&mut self, redactor: &Redactor, on_change: impl Fn() + Send + 'static) {
        if self.tracker.is_none() && !self.workspace.is_home() {
            let watch = Watch::new(&self.folder, on_change)
                .inspect_err(|error| tracing::warn!(%error, "no file watching"))
                .ok();
            self.tracker = Some(Tracker::scan(&self.workspace, &self.blobs, redactor, watch, &self.scan_cache()));
        }
        self.prune().unwrap_or_else(|error| tracing::warn!(%error, "cannot prune the undo store"));
    }

    fn scan_cache(&self) -> PathBuf {
        self.folder.join("scan-cache-1.json")
    }

    /// Returns the name of the turn's record.
    pub fn begin_turn(&mut self, session: &str, task: &str) -> String {
        let name = store::new_id();
        self.adopt(&name, session, task);
        name
    }

    /// Counts a turn of an earlier run as this session's, and returns its index.
    pub fn adopt(&mut self, name: &str, session: &str, task: &str) -> usize {
        let file = self.folder.join("checkpoints").join(format!("{name}.jsonl"));
        let header =
            Record::Turn { format: checkpoint::FORMAT, session: session.to_owned(), task: crate::text::fit(task, 200) };
        self.turns.push(
            Checkpoint::load(&file)
                .map_or((Checkpoint { file, ..Checkpoint::default() }, Some(header)), |stored| (stored, None)),
        );
        self.turns.len() - 1
    }

    /// Counts all turns of these sessions as this one's.
    pub fn adopt_sessions(&mut self, sessions: &[String]) -> io::Result<()> {
        self.turns.extend(
            self.stored()?.into_iter().filter(|turn| sessions.contains(&turn.session)).map(|turn| (turn, None)),
        );
        Ok(())
    }

    pub fn turn_count(&self) -> usize {
        self.turns.len()
    }

    /// Grows whenever files change, so a check's result holds while it stays the same.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    fn record(turns: &mut [(Checkpoint, Option<Record>)], record: Record) -> io::Result<()> {
        let (checkpoint, header) = turns.last_mut().ok_or_else(|| io::Error::other("no turn has begun"))?;
        header.take().into_iter().chain([record]).try_for_each(|record| checkpoint.append(record))
    }

    /// Takes in what has changed on disk without recording it: it is the user's work.
    pub fn sync_user_changes(&mut self) {
        let changed = self.tracker.as_mut().is_none_or(|tracker| tracker.sync().changes.iter().any(Change::is_file));
        self.generation += u64::from(changed && self.tracker.is_some());
    }

    /// Until it ends, a change beyond its `reach` is the user's.
    pub fn begin_command(&mut self, command: &str, reach: WriteScope) {
        self.reach = reach;
        self.unrecorded.clear();
        Self::record(&mut self.turns, Record::Running(Some(crate::text::fit(command, 60))))
            .log_error("cannot record the start of a command");
    }

    /// Its last changes, and the ignored paths that it changed.
    pub fn end_command(&mut self, is_check: bool) -> Result<(Vec<FileEdit>, Vec<PathBuf>)> {
        let edits = self.record_command(is_check);
        self.reach.only = None;
        let edits = edits?;
        Self::record(&mut self.turns, Record::Running(None))?;
        Ok((edits, std::mem::take(&mut self.unrecorded)))
    }

    /// What was there at the start and has no copy, so that undo could not bring it back.
    pub fn ignored_data(&self) -> Vec<PathBuf> {
        self.tracker.iter().flat_map(|tracker| &tracker.ignored_data).take(500).cloned().collect()
    }

    /// The secret files, ignored ones too; with `all`, every tracked file as well.
    pub fn files(&self, all: bool) -> Vec<PathBuf> {
        self.tracker
            .iter()
            .flat_map(|tracker| tracker.secret_files.iter().chain(tracker.files().filter(move |_| all)))
            .cloned()
            .collect()
    }

    /// Records what has changed on disk as a command's work. A check's new files, but for source code, are by-products and outdate no result.
    pub fn record_command(&mut self, is_check: bool) -> Result<Vec<FileEdit>> {
        let Some(tracker) = &mut self.tracker else {
            self.generation += u64::from(!is_check);
            Self::record(
                &mut self.turns,
                Record::Uncovered(vec!["whatever commands changed (a home folder is not tracked)".to_owned()]),
            )?;
            return Ok(Vec::new());
        };
        let mut delta = tracker.sync();
        let mut uncovered: Vec<String> =
            delta.ignored.iter().take(200).map(|path| format!("{} (ignored)", self.workspace.show(path))).collect();
        uncovered
            .extend(tracker.is_partial.then(|| "whatever commands changed past the first 300,000 files".to_owned()));
        uncovered.extend(
            delta
                .moved_in
                .iter()
                .map(|path| format!("{} (moved from an ignored place, so it stays)", self.workspace.show(path))),
        );
        self.unrecorded.extend(delta.ignored.iter().take(200).cloned());
        let outdates = |change: &Change| {
            change.is_file() && (!is_check || change.before != Version::Absent || kinds::is_source(&change.path))
        };
        self.generation += u64::from(delta.changes.iter().any(outdates) || (!is_check && !delta.ignored.is_empty()));
        delta.changes.retain(|change| self.reach.includes(&change.path));
        if !uncovered.is_empty() {
            Self::record(&mut self.turns, Record::Uncovered(uncovered))?;
        }
        let edits = delta
            .changes
            .iter()
            .filter(|change| change.is_file())
            .map(|change| self.edit(std::slice::from_ref(change)))
            .collect();
        if !delta.changes.is_empty() {
            Self::record(&mut self.turns, Record::Changed { by: Author::Command, changes: delta.changes })
                .context("cannot record the command's changes for undo")?;
        }
        Ok(edits)
    }

    pub fn apply(&mut self, proposal: &Proposal) -> Result<()> {
        let record = |changes: &[Change]| {
            Self::record(&mut self.turns, Record::Changed { by: Author::Edit, changes: changes.to_vec() })
        };
        let changes = transaction::commit(proposal.writes(), &self.blobs, &self.folder, record)?;
        self.accept(&changes);
        Ok(())
    }

    fn accept(&mut self, changes: &[Change]) {
        self.generation += 1;
        if let Some(tracker) = &mut self.tracker {
            tracker.accept(changes);
        }
    }

    /// From before the first change to after the last, leaving out what others changed between.
    /// A file of which no copy is kept has stand-in content that says so.
    fn edit(&self, changes: &[Change]) -> FileEdit {
        let load = |version: &Version| {
            version
                .load(&self.blobs)
                .unwrap_or_else(|_| super::Content::Absent.with_bytes(format!("\0{version:?}").into_bytes()))
        };
        let after = load(&changes[changes.len() - 1].after);
        let merged = (changes.len() > 1).then(|| undo::without(changes, &after, &self.blobs).ok().flatten()).flatten();
        FileEdit::new(changes[0].path.clone(), merged.unwrap_or_else(|| load(&changes[0].before)), after)
    }

    /// The net changes of this session's turns from `first` on, but for those undone.
    pub fn changes_since(&self, first: usize) -> Vec<FileEdit> {
        let standing = self.turns.iter().skip(first).map(|(turn, _)| turn).filter(|turn| turn.undone_at.is_none());
        let paths = by_path(standing.flat_map(|turn| &turn.steps));
        let files = paths.values().filter(|changes| changes.iter().any(Change::is_file));
        files.map(|changes| self.edit(changes)).filter(FileEdit::changes_something).collect()
    }

    pub fn turn_changes(&self) -> Vec<FileEdit> {
        self.changes_since(self.turns.len().saturating_sub(1))
    }

    /// The changes of the last turn that changed anything.
    pub fn latest_changes(&self) -> Vec<FileEdit> {
        let mut since_each_turn = (0..self.turn_count()).rev().map(|first| self.changes_since(first));
        since_each_turn.find(|changes| !changes.is_empty()).unwrap_or_default()
    }

    /// Whether this session has changed the file, and that has not been undone.
    pub fn has_changed(&self, path: &Path) -> bool {
        let standing = self.turns.iter().filter(|(turn, _)| turn.undone_at.is_none());
        !by_path(standing.flat_map(|(turn, _)| &turn.steps).filter(|(_, change)| change.path == path)).is_empty()
    }

    /// The files that exist because of this session.
    pub fn created(&self) -> HashSet<PathBuf> {
        let paths = by_path(self.turns.iter().flat_map(|(turn, _)| &turn.steps));
        paths
            .into_iter()
            .filter(|(_, changes)| matches!(&changes[..], [only] if only.before == Version::Absent))
            .map(|(path, _)| path)
            .collect()
    }

    /// Every session's checkpoints in this workspace, oldest first.
    fn stored(&self) -> io::Result<Vec<Checkpoint>> {
        let mut files: Vec<PathBuf> = self
            .folder
            .join("checkpoints")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        files.sort();
        files.iter().map(|file| Checkpoint::load(file)).collect()
    }

    /// The last turn that still stands, or the one most recently undone.
    pub fn plan(&self, direction: Direction) -> Result<Option<UndoPlan>> {
        let candidates = self
            .stored()?
            .into_iter()
            .filter(|turn| !by_path(&turn.steps).is_empty() || !turn.not_restorable().is_empty());
        let chosen = match direction {
            Direction::Undo => candidates.rev().find(|turn| turn.undone_at.is_none()),
            Direction::Redo => candidates.filter(|turn| turn.undone_at.is_some()).max_by_key(|turn| turn.undone_at),
        };
        Ok(chosen.map(|turn| UndoPlan::plan(direction, vec![turn], &self.workspace, &self.blobs)))
    }

    /// Undoes this session's turns from `first` on, as one.
    pub fn plan_rewind(&self, first: usize) -> Result<Option<UndoPlan>> {
        let mut turns = self.stored()?;
        turns.retain(|stored| {
            stored.undone_at.is_none() && self.turns.iter().skip(first).any(|(own, _)| own.file == stored.file)
        });
        Ok((!turns.is_empty()).then(|| UndoPlan::plan(Direction::Undo, turns, &self.workspace, &self.blobs)))
    }

    /// What it replaces is stored first, so that the opposite direction brings it back.
    pub fn reverse(&mut self, reversal: &UndoPlan) -> Result<()> {
        let writes = reversal.files.iter().map(|file| &file.write).chain(&reversal.folders).cloned().collect();
        let mut turns = reversal.checkpoints.clone();
        let record = |changes: &[Change]| {
            let (at_ms, mut changes) = (jiff::Timestamp::now().as_millisecond(), changes.to_vec());
            turns
                .iter_mut()
                .try_for_each(|turn| turn.append(Record::Reversed { at_ms, changes: std::mem::take(&mut changes) }))
        };
        let changes = transaction::commit(writes, &self.blobs, &self.folder, record)?;
        self.accept(&changes);
        for (own, _) in &mut self.turns {
            if let Some(turn) = turns.iter().find(|turn| turn.file == own.file) {
                *own = turn.clone();
            }
        }
        Ok(())
    }

    fn prune(&mut self) -> io::Result<()> {
        let alone = self.in_use.try_lock().is_ok();
        let pruned = if alone { self.prune_alone() } else { Ok(()) };
        self.in_use.lock_shared().and(pruned)
    }

    fn prune_alone(&self) -> io::Result<()> {
        transaction::recover(&self.blobs, &self.folder).map_err(io::Error::other)?;
        let turns = self.stored()?;
        let mut wanted: HashSet<_> =
            self.tracker.iter().flat_map(Tracker::versions).filter_map(Version::hash).collect();
        let mut bytes = 0;
        for (age, turn) in turns.iter().rev().enumerate() {
            let new: HashSet<_> =
                turn.versions.iter().filter_map(Version::hash).filter(|hash| !wanted.contains(hash)).collect();
            bytes += new.iter().filter_map(|hash| self.blobs.size(hash)).sum::<u64>();
            if turn.versions.is_empty()
                && turn.not_restorable().is_empty()
                && self.turns.last().is_none_or(|(own, _)| own.file != turn.file)
            {
                std::fs::remove_file(&turn.file)?;
            } else if age == 0 || (age < MAX_TURNS && bytes <= MAX_HISTORY_BYTES) {
                wanted.extend(new);
            } else {
                std::fs::remove_file(&turn.file)?;
            }
        }
        // The cache must never name a copy that is gone.
        let save_cache = || {
            if let Some(tracker) = &self.tracker {
                tracker.save(&self.scan_cache());
            }
        };
        self.blobs.keep_only(&wanted, save_cache)
    }
}
