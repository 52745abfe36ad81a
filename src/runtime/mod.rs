//! What tools and the agent act through: events, prompts, permissions, commands, edits, checks and hooks.
//!
//! [`Services`] live as long as the session. A [`Runtime`] is built on them for one agent and one turn, so whatever its
//! parts remember is forgotten when the turn ends. Both are plain bundles: the logic is in their parts.

mod call;
mod changes;
mod checks;
mod commands;
mod consent;
mod cores;
mod edits;
mod events;
mod hooks;
mod jobs;
mod memory;
mod model;
mod permissions;
mod prompts;
mod status;
mod turn;
mod views;

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

pub use self::call::CallHandle;
pub use self::changes::{ChangeTracker, Generation, Work};
pub use self::checks::{Checks, Manner, RunCache, gather_evidence, near_tests_if_slow};
pub use self::commands::{CommandApprover, CommandRunner, LatestChecks, SessionFacts, ShellCommand};
pub use self::consent::Consent;
pub use self::edits::{AppliedEdit, ApprovedEdit, CommandReview, EditError, Editor, FileView, KnownFiles, show_diffs};
pub use self::events::EventSink;
pub use self::hooks::Hooks;
pub use self::jobs::{Foreground, Jobs, output_file};
pub use self::memory::ProjectMemory;
pub use self::model::{ModelClient, RequestError};
pub use self::permissions::{Approval, Authorizer, Denial, Permissions, ReadFilter};
pub use self::prompts::Prompter;
pub use self::status::StatusLine;
pub use self::turn::{Stop, TurnEnv};
use crate::config::{Home, Settings};
use crate::exec::JobRunner;
use crate::llm::Client;
use crate::policy::Bounds;
use crate::protocol::Event;
use crate::store::Journal;
use crate::text::redact::Redactor;
use crate::validate::repair::StallDetector;
use crate::workspace::Workspace;

/// The handles that the whole session shares, sub-agents included.
#[derive(Clone)]
pub struct Services {
    /// The latest settings. A turn goes by the snapshot in its [`TurnEnv`].
    pub settings: watch::Sender<Arc<Settings>>,
    pub workspace: Arc<Workspace>,
    pub redactor: Redactor,
    pub events: EventSink,
    pub prompter: Prompter,
    pub permissions: Permissions,
    pub changes: ChangeTracker,
    pub runs: RunCache,
    pub jobs: Jobs,
    pub status: StatusLine,
    pub memory: ProjectMemory,
}

impl Services {
    /// Starts a new journal. It and the undo record are kept in `records`, and events go to `outbox`.
    pub fn open(settings: &Arc<Settings>, records: &Home, outbox: mpsc::UnboundedSender<Event>) -> Result<Self> {
        let workspace = Arc::new(Workspace::of(settings));
        let redactor = Redactor::shared();
        for key in &settings.api_keys {
            redactor.learn(key);
        }
        let journal = Journal::new(records, &settings.root, &settings.endpoint.model);
        let events = EventSink::new(journal, redactor.clone(), outbox);
        let permissions = Permissions::new(settings.clone());
        let runner = Arc::new(JobRunner::new(settings, &redactor));
        let status = StatusLine::new(settings, &workspace, &events, &permissions, &runner);
        let jobs = Jobs::new(runner, events.clone(), status.clone(), redactor.clone());
        Ok(Self {
            prompter: Prompter::new(events.clone(), redactor.clone(), settings.launch.interactive),
            changes: ChangeTracker::open(records, &workspace, &redactor, &events, &jobs)?,
            memory: ProjectMemory::new(settings, events.clone()),
            settings: watch::Sender::new(settings.clone()),
            workspace,
            redactor,
            events,
            permissions,
            jobs,
            status,
            runs: RunCache::default(),
        })
    }

    /// Ends the events and every command, and deletes what only the session needed.
    pub async fn close(&self) {
        self.events.close();
        self.jobs.runner().shut_down().await;
        self.runs.remove_marks();
    }
}

/// What differs from one agent to the next within a session.
pub struct RuntimeOptions {
    pub env: TurnEnv,
    pub client: Client,
    /// The most that the agent's profile, and its parent's, let it do.
    pub bounds: Bounds,
    /// The commands that the user or the profile named as checks.
    pub required_checks: Vec<String>,
    pub consent: Consent,
    pub known_files: KnownFiles,
    pub latest_checks: LatestChecks,
}

/// The handles through which one agent acts during one turn.
pub struct Runtime {
    pub services: Services,
    pub env: TurnEnv,
    pub model: ModelClient,
    pub authorizer: Authorizer,
    pub approver: CommandApprover,
    pub commands: CommandRunner,
    pub checks: Checks,
    pub editor: Editor,
    pub command_review: CommandReview,
    pub hooks: Hooks,
    pub consent: Consent,
    pub stall: Arc<Mutex<StallDetector>>,
}

impl Runtime {
    pub fn new(services: &Services, options: RuntimeOptions) -> Self {
        let RuntimeOptions { env, client, bounds, required_checks, consent, known_files, latest_checks } = options;
        let stall = Arc::default();
        let model = ModelClient::new(env.clone(), client);
        let authorizer = Authorizer::new(services, &env, &model, &consent, bounds);
        let approver = CommandApprover::new(services, &env, &authorizer, required_checks);
        let commands = CommandRunner::new(services, &env, &authorizer, &stall, latest_checks);
        let checks = Checks::new(services, &env, &authorizer, &approver, &commands, &consent);
        let editor = Editor::new(services, &env, &authorizer, &checks, &consent, &stall, known_files);
        let command_review = CommandReview::new(services, &env, &authorizer, &checks, &consent);
        let hooks = Hooks::new(services, &env);
        Self {
            services: services.clone(),
            env,
            model,
            authorizer,
            approver,
            commands,
            checks,
            editor,
            command_review,
            hooks,
            consent,
            stall,
        }
    }
}
