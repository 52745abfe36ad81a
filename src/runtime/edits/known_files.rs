//! What the model knows of the workspace's files. Edits are planned against it, so that none is based on a stale read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::edit::{Content, HeldPatch, LineEdit, Patch, Planner, Proposal, SeenFiles};
use crate::runtime::{ReadFilter, TurnEnv};
use crate::store::{Hash, Record};
use crate::workspace::Workspace;

/// Lines of a file that the model was shown.
pub struct FileView {
    pub path: PathBuf,
    /// The whole file at that moment.
    pub bytes: Arc<[u8]>,
    /// The lines' indexes, from 0.
    pub lines: Vec<usize>,
    /// Whether the model asked for the file, rather than coming across it in a search.
    pub is_deliberate: bool,
}

/// One conversation's knowledge of files. Clones share it.
#[derive(Clone, Default)]
pub struct KnownFiles(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    seen: SeenFiles,
    /// The sound part of a patch that was rejected, which waits for its failed hunks to be sent again.
    held_patch: Option<HeldPatch>,
    changed_while_closed: Vec<String>,
}

impl KnownFiles {
    /// Rebuilds the knowledge of a resumed session from the hash that each file last had. A file that is unchanged can
    /// be patched without another read.
    pub fn restore(&self, workspace: &Workspace, hashes: BTreeMap<String, Hash>) {
        let mut state = self.0.lock();
        for (name, hash) in hashes {
            let path = workspace.resolve(&name);
            match Content::read(&path) {
                Ok(Content::File { bytes, .. }) if Hash::of(&bytes) == hash => state.seen.record(&path, bytes, []),
                _ => state.changed_while_closed.push(name),
            }
        }
    }

    pub fn clear(&self) {
        *self.0.lock() = State::default();
    }

    pub fn record_views(&self, env: &TurnEnv, views: Vec<FileView>) {
        let seen = &mut self.0.lock().seen;
        for FileView { path, bytes, lines, is_deliberate } in views {
            journal_hash(env, &path, &bytes);
            if is_deliberate {
                seen.record(&path, bytes, lines);
            } else {
                seen.record_in_passing(&path, bytes, lines);
            }
        }
    }

    pub(super) fn record_edits(&self, env: &TurnEnv, applied: &Proposal) {
        self.0.lock().seen.record_edits(applied);
        for file in &applied.files {
            if let Some(bytes) = file.after.bytes() {
                journal_hash(env, file.final_path(), bytes);
            }
        }
    }

    /// Names the files that are no longer as the model knows them. Each is named once until it is read again.
    pub fn take_changed(&self, workspace: &Workspace) -> Vec<String> {
        let mut state = self.0.lock();
        let mut changed = std::mem::take(&mut state.changed_while_closed);
        changed.extend(state.seen.take_changed().iter().map(|path| workspace.show(path)));
        changed
    }

    /// A patch that is no more than the failed hunks of the one before is planned together with the rest of that one.
    pub(super) fn plan_patch(
        &self,
        env: &TurnEnv,
        filter: &ReadFilter,
        parsed: Result<Patch, String>,
    ) -> Result<Proposal, String> {
        let held = self.0.lock().held_patch.take();
        let sent = parsed?;
        let completed = held.and_then(|held| held.corrected_by(&sent));
        let patch = completed.as_ref().unwrap_or(&sent);
        match self.with_planner(env, filter, |planner| planner.plan_patch(patch)) {
            Ok(mut proposal) => {
                if completed.is_some() {
                    proposal.notes.push("The held rest of your earlier patch was applied too.".to_owned());
                }
                Ok(proposal)
            }
            Err(rejection) => {
                let mut message = rejection.errors.join("\n");
                if let Some(held) = HeldPatch::new(patch, &rejection) {
                    self.0.lock().held_patch = Some(held);
                    message +=
                        "\nThe rest of the patch is held: resend just the failed hunks, and it applies with them.";
                }
                Err(message)
            }
        }
    }

    pub(super) fn plan_lines(
        &self,
        env: &TurnEnv,
        filter: &ReadFilter,
        edits: &[LineEdit],
    ) -> Result<Proposal, String> {
        self.with_planner(env, filter, |planner| planner.plan_lines(edits))
    }

    fn with_planner<R>(&self, env: &TurnEnv, filter: &ReadFilter, work: impl FnOnce(&mut Planner) -> R) -> R {
        tokio::task::block_in_place(|| {
            work(&mut Planner {
                workspace: &env.workspace,
                redactor: &env.redactor,
                seen: &mut self.0.lock().seen,
                may_show: &|path| filter.allows(path),
            })
        })
    }
}

/// Lets a resumed session tell whether the file has changed since the model knew it.
fn journal_hash(env: &TurnEnv, path: &Path, bytes: &[u8]) {
    env.events.record(Record::Knows { path: env.workspace.show(path), hash: Hash::of(bytes) });
}
