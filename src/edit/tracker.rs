//! Tells a command's changes from everyone else's.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::WriteScope;
use super::checkpoint::Change;
use super::claims::{Claim, Claims};
use super::content::Version;
use super::snapshot::{Snapshot, outermost};
use crate::workspace::{Workspace, kinds};

/// The most ignored paths that are named for one command.
const MAX_IGNORED_NAMED: usize = 200;

/// A snapshot, and what is known about the command whose changes it is being asked for.
pub struct Tracker {
    workspace: Workspace,
    snapshot: Snapshot,
    command: Option<RunningCommand>,
    /// The ignored paths that have changed since they were last taken, each with whether it existed before.
    changed_ignored: BTreeMap<PathBuf, bool>,
    /// The ignored paths that this turn's commands have made. Nothing of the user's is in them.
    made_this_turn: HashSet<PathBuf>,
}

struct RunningCommand {
    scope: WriteScope,
    _claim: Claim,
}

/// What one look found that a command has done.
pub struct CommandChanges {
    pub changes: Vec<Change>,
    /// New files that came from an ignored place.
    pub moved_in: Vec<PathBuf>,
    /// Whether earlier results of checks no longer hold, whoever made the changes.
    pub outdates_checks: bool,
}

/// The ignored paths that a command has changed, without a copy to restore them from.
#[derive(Default)]
pub struct IgnoredChanges {
    pub all: Vec<PathBuf>,
    /// Those that held someone's data before.
    pub lost_data: Vec<PathBuf>,
}

impl Tracker {
    pub fn new(workspace: &Workspace, snapshot: Snapshot) -> Self {
        Self {
            workspace: workspace.clone(),
            snapshot,
            command: None,
            changed_ignored: BTreeMap::new(),
            made_this_turn: HashSet::new(),
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn snapshot_mut(&mut self) -> &mut Snapshot {
        &mut self.snapshot
    }

    pub fn begin_turn(&mut self) {
        self.snapshot.unpin_all();
        self.made_this_turn.clear();
    }

    /// Takes in what has changed as the work of others. Returns whether any file has.
    pub fn skip_changes(&mut self, claims: &mut Claims) -> bool {
        claims.around_look(|| self.snapshot.look()).0.has_changed_file()
    }

    /// Makes the copies that the command calls for. Returns the files that it plainly changes and that have none.
    pub fn begin_command(&mut self, mut scope: WriteScope, claims: &Claims) -> Vec<PathBuf> {
        let is_made_this_turn = |path: &PathBuf| path.ancestors().any(|above| self.made_this_turn.contains(above));
        scope.targets.retain(|path| !is_made_this_turn(path));
        scope.mentioned.retain(|path| !is_made_this_turn(path));
        let without_copy = self.snapshot.prepare_for(&scope);
        // A folder as the target of `cp` or `mv` says too little about which files are written.
        let claim = claims.claim(scope.targets.iter().filter(|target| !target.is_dir()));
        self.command = Some(RunningCommand { scope, _claim: claim });
        without_copy
    }

    pub fn end_command(&mut self) {
        self.command = None;
    }

    pub fn is_command_running(&self) -> bool {
        self.command.is_some()
    }

    /// Takes in what has changed as the work of the running command, or else of one in the background.
    /// The new files that a check leaves are by-products, unless they are source code.
    pub fn take_changes(&mut self, claims: &mut Claims, is_check: bool) -> CommandChanges {
        let (differences, claimed) = claims.around_look(|| self.snapshot.look());
        let mut delta = self.snapshot.store(differences);
        // A new cache, such as `__pycache__`, is not worth a mention. A deleted one is.
        delta.ignored.retain(|change| {
            !self.workspace.is_always_ignored(&change.path, change.path.is_dir()) || !change.path.exists()
        });
        let outdates = |change: &Change| {
            change.is_file() && (!is_check || change.before != Version::Absent || kinds::is_source(&change.path))
        };
        let outdates_checks = delta.changes.iter().any(outdates) || (!is_check && !delta.ignored.is_empty());

        let claimed: HashSet<&Path> = claimed.iter().map(PathBuf::as_path).collect();
        let scope = self.command.as_ref().map(|command| &command.scope);
        let is_others = |path: &Path| {
            let is_own_target = scope.is_some_and(|scope| scope.targets.iter().any(|target| target == path));
            claimed.contains(path) && !is_own_target
        };
        delta
            .changes
            .retain(|change| !is_others(&change.path) && scope.is_none_or(|scope| scope.includes(&change.path)));
        for change in delta.ignored.into_iter().filter(|change| !is_others(&change.path)) {
            self.changed_ignored.entry(change.path).or_insert(change.existed_before);
        }
        CommandChanges { changes: delta.changes, moved_in: delta.moved_in, outdates_checks }
    }

    /// Returns the outermost ignored paths that have changed, except those that came and went.
    pub fn take_ignored_changes(&mut self) -> IgnoredChanges {
        let mut changed = std::mem::take(&mut self.changed_ignored);
        changed.retain(|path, existed_before| *existed_before || path.symlink_metadata().is_ok());
        let mut changes = IgnoredChanges::default();
        for path in outermost(changed.keys()) {
            if !changed[&path] {
                self.made_this_turn.insert(path.clone());
            } else if self.held_data(&path) && changes.lost_data.len() < MAX_IGNORED_NAMED {
                changes.lost_data.push(path.clone());
            }
            if changes.all.len() < MAX_IGNORED_NAMED {
                changes.all.push(path);
            }
        }
        changes
    }

    /// Whether an ignored path held something from before this turn that no build would make again.
    fn held_data(&self, path: &Path) -> bool {
        let mut within = path.ancestors().take_while(|above| !self.workspace.folders().any(|folder| folder == above));
        !within.any(|above| kinds::is_build_output(above) || self.made_this_turn.contains(above))
    }
}
