//! Decides which changes a turn's verdict is about.

use super::Subject;
use crate::agent::conversation::Conversation;
use crate::edit::FileEdit;
use crate::runtime::{ChangeTracker, Runtime};

/// The changes of earlier turns whose checks never finished.
pub struct Unverified {
    /// The first of their checkpoints.
    pub first: usize,
    /// What they were made for.
    pub task: String,
    pub is_baseline_complete: bool,
}

/// The turn's own changes, and any unverified ones. Left out, their failures would count as old and never be repaired.
#[derive(Default)]
pub struct Scope {
    pub unverified: Option<Unverified>,
}

impl Scope {
    pub async fn subject(&self, runtime: &Runtime, conversation: &Conversation) -> Subject {
        let tracker = &runtime.services.changes;
        let mut subject = Subject {
            changes: tracker.turn_changes().await,
            task: conversation.focus(),
            planned_checks: conversation.plan().checks.clone(),
            is_baseline_complete: tracker.is_baseline_complete(),
            ..Subject::default()
        };
        if let Some(earlier) = &self.unverified {
            subject.changes = changes_up_to_now(tracker, earlier.first).await;
            subject.task = format!("{}\n{}", earlier.task, subject.task);
            subject.is_baseline_complete &= earlier.is_baseline_complete;
        }
        subject
    }
}

/// Returns the changes from checkpoint `first` on. The user may have gone on from the agent's version of a file, and
/// it is theirs that the checks will see.
pub async fn changes_up_to_now(tracker: &ChangeTracker, first: usize) -> Vec<FileEdit> {
    tracker.read(|log| log.changes_since(first).into_iter().filter_map(FileEdit::up_to_now).collect()).await
}
