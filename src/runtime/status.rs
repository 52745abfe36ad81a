//! Keeps the front end's status line up to date.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{EventSink, Permissions};
use crate::config::{Endpoint, Settings};
use crate::exec::{JobRunner, SandboxKind};
use crate::logging::LogError;
use crate::protocol::{Event, SessionChanges, SessionState};
use crate::workspace::{Workspace, git};

/// Gathers the session's state from its owners, and sends it as an [`Event::State`].
#[derive(Clone)]
pub struct StatusLine {
    workspace: Arc<Workspace>,
    events: EventSink,
    permissions: Permissions,
    runner: Arc<JobRunner>,
    has_screen: bool,
    /// The parts that have no other owner, or are slow to look up.
    cached: Arc<Mutex<SessionState>>,
}

impl StatusLine {
    pub fn new(
        settings: &Settings,
        workspace: &Arc<Workspace>,
        events: &EventSink,
        permissions: &Permissions,
        runner: &Arc<JobRunner>,
    ) -> Self {
        let folder = match workspace.user_home.as_ref().map(|home| workspace.root.strip_prefix(home)) {
            Some(Ok(under_home)) => format!("~/{}", under_home.display()),
            _ => workspace.root.display().to_string(),
        };
        let mut cached = SessionState {
            folder,
            branch: workspace.git.as_ref().map(git::Repository::branch),
            ..SessionState::default()
        };
        describe_model(&mut cached, &settings.endpoint);
        Self {
            workspace: workspace.clone(),
            events: events.clone(),
            permissions: permissions.clone(),
            runner: runner.clone(),
            has_screen: settings.launch.interactive,
            cached: Arc::new(Mutex::new(cached)),
        }
    }

    pub fn set_model(&self, endpoint: &Endpoint) {
        describe_model(&mut self.cached.lock(), endpoint);
        self.publish();
    }

    pub fn set_changes(&self, changes: SessionChanges) {
        self.cached.lock().changes = changes;
        self.publish();
    }

    pub fn publish(&self) {
        let cached = self.cached.lock().clone();
        self.events.show(Event::State(SessionState {
            session: self.events.session_id(),
            mode: self.permissions.mode(),
            background_jobs: self.runner.running().iter().filter(|(_, job)| job.is_in_background()).count(),
            ..cached
        }));
    }

    /// Looks up the slow parts in the background. It is for use between turns, as it also lets an idle sandbox go.
    pub fn refresh(&self) {
        if self.has_screen {
            tokio::spawn(self.clone().look_up_slow_parts());
        }
    }

    async fn look_up_slow_parts(self) {
        if self.cached.lock().sandboxed.is_none() {
            let kind = self.runner.sandbox_kind().await;
            let mut cached = self.cached.lock();
            cached.sandboxed = Some(kind != SandboxKind::None);
            cached.open_to_checks = kind.open_to_checks().map(str::to_owned);
        }
        self.publish();
        self.runner.stop_sandbox_if_idle().await;
        if self.workspace.git.is_some() {
            let workspace = self.workspace.clone();
            let branch = tokio::task::spawn_blocking(move || describe_branch(&workspace)).await;
            self.cached.lock().branch = branch.log_error("cannot look up the branch").flatten();
        }
        self.publish();
    }
}

fn describe_model(state: &mut SessionState, endpoint: &Endpoint) {
    state.model.clone_from(&endpoint.model);
    state.effort = endpoint.effort.to_string();
    state.known_models = endpoint.known_models();
    state.known_efforts = endpoint.known_efforts();
}

fn describe_branch(workspace: &Workspace) -> Option<String> {
    let branch = workspace.git.as_ref()?.branch();
    let is_dirty = !workspace.is_home() && git::status(workspace).is_some_and(|changes| !changes.is_empty());
    Some(if is_dirty { branch + "*" } else { branch })
}
