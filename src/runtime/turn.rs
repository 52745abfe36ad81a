//! What stays fixed during a turn, and the ways in which a turn is cut short.

use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::{EventSink, Services};
use crate::config::Settings;
use crate::llm::Failure;
use crate::protocol::StopReason;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

/// The surroundings of a turn, or of a slash command. Settings change only between those, so this holds a snapshot.
#[derive(Clone)]
pub struct TurnEnv {
    pub settings: Arc<Settings>,
    pub workspace: Arc<Workspace>,
    pub redactor: Redactor,
    /// A sub-agent has a sink of its own here.
    pub events: EventSink,
    /// Ends every wait when the user interrupts or quits, or when the deadline passes.
    pub cancel: CancellationToken,
    pub deadline: Option<Instant>,
}

impl TurnEnv {
    /// Returns surroundings with no deadline.
    pub fn new(services: &Services, settings: Arc<Settings>, cancel: CancellationToken) -> Self {
        Self {
            settings,
            workspace: services.workspace.clone(),
            redactor: services.redactor.clone(),
            events: services.events.clone(),
            cancel,
            deadline: None,
        }
    }

    /// A task's copy of the project is still being filled while its first request is on the way.
    pub async fn until_files_are_in_place(&self) {
        if let Some(copy) = &self.settings.copy {
            self.cancel.run_until_cancelled(copy.until_complete()).await;
        }
    }

    pub fn ensure_not_cancelled(&self) -> Result<(), Stop> {
        if !self.cancel.is_cancelled() {
            Ok(())
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Stop::new(StopReason::TimeLimit, "The time limit (timeout_limits.total_s) ran out."))
        } else {
            Err(Stop::interrupted())
        }
    }
}

/// Why the work ended before the model was done.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    pub reason: StopReason,
    /// What the user is told.
    pub message: String,
}

impl Stop {
    pub fn new(reason: StopReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub fn interrupted() -> Self {
        Self::new(StopReason::Interrupted, StopReason::INTERRUPTED)
    }

    pub fn blocked(message: impl Into<String>) -> Self {
        Self::new(StopReason::Blocked, message)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::blocked(failure.to_string())
    }
}
