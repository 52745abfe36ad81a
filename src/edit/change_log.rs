//! The one record of what a session has changed in a workspace, by edits and by commands.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::checkpoint::{Author, Change, Checkpoint, Record};
use super::claims::Claims;
use super::content::Version;
use super::snapshot::{MAX_PATHS, Snapshot};
use super::tracker::Tracker;
use super::transaction::{self, ReadOnlyFiles, Write};
use super::turns::{Turns, net_edit};
use super::undo::{Caveat, Direction, UndoPlan};
use super::undo_store::UndoStore;
use super::{FileEdit, Proposal, Unreviewed, WriteScope};
use crate::logging::LogError;
use crate::store;
use crate::text;
use crate::workspace::{Watch, Workspace, kinds};

/// With less free space than this for the record, no command is started.
const MIN_FREE_BYTES: u64 = 256 << 10;
const MAX_COMMAND_COLUMNS: usize = 60;

/// Records a session's changes, answers questions about them, and takes them back.
pub struct ChangeLog {
    workspace: Workspace,
    store: UndoStore,
    turns: Turns,
    claims: Claims,
    /// There is none until a command may write.
    tracker: Option<Tracker>,
    generation: u64,
    is_baseline_complete: bool,
    /// The command whose changes are recorded as awaiting review.
    held_command: Option<String>,
}

/// What a command has changed since the last look.
#[derive(Default)]
pub struct CommandEffects {
    pub edits: Vec<FileEdit>,
    /// The ignored files with someone's data that it changed, and that undo cannot restore.
    pub lost_data: Vec<PathBuf>,
    /// Why the changes could not be stored for undo. They still count as the turn's.
    pub error: Option<io::Error>,
}

impl ChangeLog {
    /// Also rolls back an edit that was killed midway, and returns a notice of that.
    pub fn open(workspace: &Workspace, folder: &Path) -> Result<(Self, Option<String>)> {
        let store = UndoStore::open(&workspace.root, folder)?;
        let restored = transaction::recover(&store).context("cannot roll back an interrupted edit")?;
        let names: Vec<String> = restored.iter().map(|path| workspace.show(path)).collect();
        let notice = if names.is_empty() {
            None
        } else {
            Some(format!("Rolled back an edit that was cut off: {}.", text::list(&names, 10)))
        };
        let log = Self {
            workspace: workspace.clone(),
            store,
            turns: Turns::default(),
            claims: Claims::new(folder),
            tracker: None,
            generation: 0,
            is_baseline_complete: true,
            held_command: None,
        };
        Ok((log, notice))
    }

    /// Returns the name of the turn's checkpoint.
    pub fn begin_turn(&mut self, session: &str, task: &str) -> String {
        let name = store::new_id();
        self.turns.push_new(&name, session, task);
        self.claims.forget_all();
        self.is_baseline_complete = true;
        self.held_command = None;
        if let Some(tracker) = &mut self.tracker {
            tracker.begin_turn();
        }
        name
    }

    /// Counts a turn of an earlier run as this session's, and returns its index.
    pub fn adopt(&mut self, name: &str, session: &str, task: &str) -> usize {
        match self.store.load(name) {
            Ok(checkpoint) => self.turns.push_stored(checkpoint),
            // The turn changed nothing, or has been pruned.
            Err(_) => self.turns.push_new(name, session, task),
        }
        self.turns.len() - 1
    }

    /// Counts all turns of these sessions as this one's.
    pub fn adopt_sessions(&mut self, sessions: &[String]) -> io::Result<()> {
        for checkpoint in self.store.load_all()? {
            if sessions.contains(&checkpoint.header.session) {
                self.turns.push_stored(checkpoint);
            }
        }
        Ok(())
    }

    /// Counts all stored turns of the workspace as this session's.
    pub fn adopt_all_sessions(&mut self) -> io::Result<()> {
        for checkpoint in self.store.load_all()? {
            self.turns.push_stored(checkpoint);
        }
        Ok(())
    }

    pub fn turn_count(&self) -> usize {
        self.turns.len()
    }

    /// The commit that was checked out when the turns from `first` on first recorded something.
    pub fn starting_commit(&self, first: usize) -> Option<String> {
        self.turns.iter().skip(first).find_map(|turn| turn.header.commit.clone())
    }

    /// Grows whenever files change, so a check's result holds while it stays the same.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether taking back this turn's recorded changes gives the state before the turn, and not only a part of it.
    pub fn is_baseline_complete(&self) -> bool {
        self.is_baseline_complete
    }

    /// The net changes of this session's turns from `first` on, except those that were undone.
    pub fn changes_since(&self, first: usize) -> Vec<FileEdit> {
        let mut edits = self.turns.changes_since(first, self.store.blobs());
        self.drop_build_output(&mut edits);
        edits
    }

    /// A build may write files before the marker by which its folder is known, and those have been recorded.
    fn drop_build_output(&self, edits: &mut Vec<FileEdit>) {
        let is_below_root =
            |folder: &&Path| self.workspace.root.as_path() != *folder && folder.starts_with(&self.workspace.root);
        let is_build_output =
            |path: &Path| path.ancestors().skip(1).take_while(is_below_root).any(crate::lang::is_marked_as_rebuildable);
        edits.retain(|edit| edit.before != super::Content::Absent || !is_build_output(&edit.path));
    }

    pub fn is_holding_for_review(&self) -> bool {
        self.held_command.is_some()
    }

    /// Records what commands change from now on as awaiting review, under this command's name. `None` ends that.
    pub fn hold_for_review(&mut self, command: Option<&str>) {
        self.held_command = command.map(|command| text::fit(command, MAX_COMMAND_COLUMNS));
    }

    pub fn awaits_review(&self) -> bool {
        self.turns.iter().any(Checkpoint::awaits_review)
    }

    pub fn unreviewed(&self) -> Unreviewed {
        let mut unreviewed = Unreviewed::of(self.turns.iter(), self.store.blobs());
        self.drop_build_output(&mut unreviewed.edits);
        unreviewed
    }

    pub fn mark_reviewed(&mut self, reviewed: &Unreviewed) {
        for turn in &reviewed.turns {
            self.turns.mark_reviewed(&turn.name, turn.steps, &self.store).log_error("cannot record a review");
        }
    }

    /// The net changes of the last turn.
    pub fn turn_changes(&self) -> Vec<FileEdit> {
        self.changes_since(self.turns.len().saturating_sub(1))
    }

    /// The changes of the last turn that changed anything, among those from `oldest` on.
    pub fn latest_changes(&self, oldest: usize) -> Vec<FileEdit> {
        let mut since_each_turn = (oldest..self.turn_count()).rev().map(|first| self.changes_since(first));
        since_each_turn.find(|changes| !changes.is_empty()).unwrap_or_default()
    }

    /// Whether this session has changed the file, and that has not been undone.
    pub fn has_changed(&self, path: &Path) -> bool {
        self.turns.has_changed(path)
    }

    /// The paths that exist because of this session.
    pub fn created(&self) -> HashSet<PathBuf> {
        self.turns.created()
    }

    /// The outermost ignored paths that hold someone's data. None are known until tracking has started.
    pub fn ignored_data(&self) -> Vec<PathBuf> {
        self.tracker.as_ref().map(|tracker| tracker.snapshot().ignored_data()).unwrap_or_default()
    }

    pub fn is_tracking(&self) -> bool {
        self.tracker.is_some()
    }

    /// Whether the system has refused file watches, so that each look scans the whole tree.
    pub fn is_unwatched(&self) -> bool {
        self.tracker.as_ref().is_some_and(|tracker| tracker.snapshot().is_unwatched())
    }

    /// Takes the snapshot that commands are compared with, unless there is one. Returns warnings for the user.
    pub fn start_tracking(
        &mut self,
        on_change: impl Fn() + Send + 'static,
        cancel: &CancellationToken,
    ) -> Result<Vec<String>> {
        if self.tracker.is_some() {
            return Ok(Vec::new());
        }
        let watch = Watch::new(self.store.folder(), on_change).log_error("cannot watch files");
        let snapshot = Snapshot::take(&self.workspace, self.store.folder(), self.store.blobs(), watch, cancel)
            // Changes go unnoticed meanwhile, so no result may be kept.
            .inspect_err(|_| self.generation += 1)
            .with_context(|| self.cannot_record())?;
        let warnings = snapshot.warnings();
        self.tracker = Some(Tracker::new(&self.workspace, snapshot));
        Ok(warnings)
    }

    /// Drops a snapshot that may lack some copies, so that the next command takes a new one.
    fn stop_tracking(&mut self) {
        self.tracker = None;
        self.generation += 1;
    }

    fn cannot_record(&self) -> String {
        format!("its changes cannot be recorded for undo in {}", self.store.folder().display())
    }

    /// Takes in what has changed on disk without recording it, as it is the user's work.
    pub fn sync_user_changes(&mut self) {
        if self.tracker.as_mut().is_some_and(|tracker| tracker.skip_changes(&mut self.claims)) {
            self.generation += 1;
        }
    }

    /// Prepares for a command, which must not run if this fails. Tracking must have started, and be up to date.
    /// Returns the files that the command plainly changes, and of which there is no copy.
    pub fn begin_command(&mut self, command: &str, scope: WriteScope) -> Result<Vec<PathBuf>> {
        let result = self.try_begin_command(command, scope);
        if result.is_err() {
            self.stop_tracking();
        }
        result.with_context(|| self.cannot_record())
    }

    fn try_begin_command(&mut self, command: &str, scope: WriteScope) -> Result<Vec<PathBuf>> {
        ensure!(self.store.blobs().free_bytes() >= MIN_FREE_BYTES, "the disk is full");
        let tracker = self.tracker.as_mut().context("there is no snapshot")?;
        let without_copy = tracker.begin_command(scope, &self.claims);
        if let Some(error) = tracker.snapshot_mut().take_error() {
            return Err(error.into());
        }
        let record = Record::Running(Some(text::fit(command, MAX_COMMAND_COLUMNS)));
        self.turns.store(&record, &self.store, &self.workspace)?;
        self.turns.apply(record);
        Ok(without_copy)
    }

    /// Notes that the command is still running.
    pub fn mark_alive(&self) {
        if let Some(turn) = self.turns.iter().next_back() {
            self.store.mark_alive(&turn.name).log_error("cannot mark a command as running");
        }
    }

    /// Records the command's last changes, and its end.
    pub fn end_command(&mut self, is_check: bool) -> CommandEffects {
        let mut effects = self.record_command(is_check);
        if let Some(tracker) = &mut self.tracker {
            tracker.end_command();
        }
        self.record_ignored_changes(is_check, &mut effects);
        self.record_fact(Record::Running(None), &mut effects);
        if effects.error.is_some() {
            self.stop_tracking();
        }
        effects
    }

    /// Records what has changed on disk as the work of the running command, or else of one in the background.
    pub fn record_command(&mut self, is_check: bool) -> CommandEffects {
        let Some(tracker) = &mut self.tracker else { return CommandEffects::default() };
        let found = tracker.take_changes(&mut self.claims, is_check);
        let mut effects = CommandEffects { error: tracker.snapshot_mut().take_error(), ..CommandEffects::default() };
        let is_in_background = !tracker.is_command_running();
        let blind_spot = if self.workspace.is_home() {
            Some("whatever else commands changed (a home folder is not tracked)".to_owned())
        } else if tracker.snapshot().is_partial() {
            Some(format!("whatever commands changed beyond the first {MAX_PATHS} files"))
        } else {
            None
        };
        let may_have_written_unseen = blind_spot.is_some() && !is_check;
        if found.outdates_checks || may_have_written_unseen {
            self.generation += 1;
        }
        if may_have_written_unseen || found.changes.iter().any(|change| matches!(change.before, Version::NoCopy { .. }))
        {
            self.is_baseline_complete = false;
        }
        let describe =
            |path: &PathBuf| format!("{} (moved from an ignored place, so it stays)", self.workspace.show(path));
        self.record_uncovered(found.moved_in.iter().map(describe).chain(blind_spot).collect(), &mut effects);
        for change in found.changes.iter().filter(|change| change.is_file()) {
            effects.edits.push(net_edit(std::slice::from_ref(change), self.store.blobs()));
        }
        if !found.changes.is_empty() {
            let awaits_review = self.held_command.clone();
            self.record_fact(
                Record::Changed { by: Author::Command, changes: found.changes, awaits_review },
                &mut effects,
            );
        }
        if is_in_background {
            self.record_ignored_changes(is_check, &mut effects);
        }
        effects
    }

    fn record_ignored_changes(&mut self, is_check: bool, effects: &mut CommandEffects) {
        let Some(tracker) = &mut self.tracker else { return };
        let ignored = tracker.take_ignored_changes();
        if !is_check && (!ignored.lost_data.is_empty() || ignored.all.iter().any(|path| kinds::is_source(path))) {
            self.is_baseline_complete = false;
        }
        let descriptions = ignored.all.iter().map(|path| format!("{} (ignored)", self.workspace.show(path))).collect();
        self.record_uncovered(descriptions, effects);
        effects.lost_data.extend(ignored.lost_data);
    }

    fn record_uncovered(&mut self, mut descriptions: Vec<String>, effects: &mut CommandEffects) {
        if let Some(turn) = self.turns.iter().next_back() {
            descriptions.retain(|description| !turn.uncovered.contains(description));
        }
        if !descriptions.is_empty() {
            self.record_fact(Record::Uncovered(descriptions), effects);
        }
    }

    /// Records something that has happened already, so it counts even if it cannot be stored.
    fn record_fact(&mut self, record: Record, effects: &mut CommandEffects) {
        if let Err(error) = self.turns.store(&record, &self.store, &self.workspace) {
            effects.error.get_or_insert(error);
        }
        self.turns.apply(record);
    }

    /// Writes an edit to disk, all of it or none.
    pub fn apply(&mut self, proposal: &Proposal) -> Result<()> {
        self.commit(proposal, ReadOnlyFiles::Refuse)
    }

    /// Writes an edit that takes a command's changes back, even to a file that the command has left read-only.
    pub fn put_back(&mut self, proposal: &Proposal) -> Result<()> {
        self.commit(proposal, ReadOnlyFiles::Replace)
    }

    fn commit(&mut self, proposal: &Proposal, read_only: ReadOnlyFiles) -> Result<()> {
        let record =
            |changes: &[Change]| Record::Changed { by: Author::Edit, changes: changes.to_vec(), awaits_review: None };
        let changes = transaction::commit(proposal.writes(), read_only, &self.store, &self.claims, |changes| {
            self.turns.store(&record(changes), &self.store, &self.workspace)
        })?;
        self.turns.apply(record(&changes));
        self.accept(&changes);
        Ok(())
    }

    fn accept(&mut self, changes: &[Change]) {
        self.generation += 1;
        if let Some(tracker) = &mut self.tracker {
            tracker.snapshot_mut().accept(changes);
        }
    }

    /// Plans to undo the last turn that changed something, or to redo the one that was undone last.
    /// This session's turns come first. If it has none, the plan is for another session's, and says so.
    pub fn plan(&self, direction: Direction) -> Result<Option<UndoPlan>> {
        let stored = self.store.load_all()?;
        let is_own = |turn: &Checkpoint| self.turns.iter().any(|own| own.name == turn.name);
        let candidates = stored.iter().filter(|turn| turn.is_undone() == (direction == Direction::Redo));
        // Of equal keys the last wins, and that is the latest turn.
        let Some(chosen) =
            candidates.filter(|turn| turn.has_effects()).max_by_key(|turn| (is_own(turn), turn.undone_at))
        else {
            return Ok(None);
        };
        let mut plan = UndoPlan::new(direction, vec![chosen.clone()], &self.workspace, self.store.blobs());
        let was_undone = |own: &Checkpoint| stored.iter().any(|turn| turn.name == own.name && turn.is_undone());
        let mut later_turns = self.turns.iter().rev().take_while(|own| own.name != chosen.name);
        if !is_own(chosen) {
            plan.caveats.insert(0, Caveat::OtherSession);
        } else if direction == Direction::Undo && later_turns.any(|own| !was_undone(own)) {
            plan.caveats.insert(0, Caveat::NotLastTurn);
        }
        Ok(Some(plan))
    }

    /// Plans to undo this session's turns from `first` on, as one.
    pub fn plan_rewind(&self, first: usize) -> Result<Option<UndoPlan>> {
        let mut turns = self.store.load_all()?;
        turns.retain(|turn| !turn.is_undone() && self.turns.iter().skip(first).any(|own| own.name == turn.name));
        if turns.is_empty() {
            return Ok(None);
        }
        Ok(Some(UndoPlan::new(Direction::Undo, turns, &self.workspace, self.store.blobs())))
    }

    /// Carries out a plan. What it replaces is stored first, so that the opposite direction brings it back.
    pub fn reverse(&mut self, plan: &UndoPlan) -> Result<()> {
        let writes: Vec<Write> = plan.writes().cloned().collect();
        let mut turns = plan.checkpoints.clone();
        let changes = transaction::commit(writes, ReadOnlyFiles::Replace, &self.store, &self.claims, |changes| {
            let at_ms = jiff::Timestamp::now().as_millisecond();
            let sequence = self.store.next_sequence()?;
            // The first turn gets all the changes, so that one redo brings them all back.
            let mut changes = changes.to_vec();
            for turn in &mut turns {
                let record = Record::Reversed { at_ms, sequence, changes: std::mem::take(&mut changes) };
                self.store.append(&turn.name, &record)?;
                turn.apply_record(record);
            }
            Ok(())
        })?;
        self.accept(&changes);
        for turn in turns {
            self.turns.update(turn);
        }
        Ok(())
    }

    /// Removes old undo data, unless another process is using it. It is called before a turn records anything.
    pub fn prune(&mut self) {
        let pruned = self.store.if_alone(|| {
            // An edit that another process left half done needs its blobs.
            transaction::recover(&self.store)?;
            if self.tracker.is_none() {
                self.store.remove_leftovers()?;
                self.claims.forget_all();
            }
            Ok(self.store.prune(self.tracker.iter().flat_map(|tracker| tracker.snapshot().hashes()))?)
        });
        pruned.log_error("cannot prune the undo data");
    }
}
