//! What lasts from one turn to the next, and which code answers which command.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::compaction::{Compactor, ContextWindow};
use super::conversation::Conversation;
use super::inbox::Inbox;
use super::lessons::Lessons;
use super::role::Role;
use super::tool_loop::{Agent, Equipment};
use super::turn::{self, Timer, TurnRequest};
use super::{briefing, recheck, resume, slash};
use crate::config::Settings;
use crate::edit::Direction;
use crate::llm::Client;
use crate::protocol::{Command, Event, Level, Mode, StopReason, Usage};
use crate::runtime::{Consent, ModelClient, Runtime, RuntimeOptions, Services, Stop, TurnEnv};
use crate::store::{Fact, Journal, Record, Setup, StoredSession};
use crate::tools::{ToolSet, Toolbox};

/// The main conversation, and the settings under which it goes on.
pub struct Session {
    settings: Arc<Settings>,
    role: Role,
    services: Services,
    toolbox: Toolbox,
    /// It is kept between turns so that its connection stays open.
    client: Client,
    inbox: Inbox,
    conversation: Conversation,
    lessons: Lessons,
    /// The tools of the latest turn.
    tools: ToolSet,
    /// What the user agreed to in the latest turn. It also holds for the checks that follow that turn.
    consent: Consent,
    /// The first checkpoint whose changes still wait for the rest of a slow suite, or for their evidence.
    unchecked_since: Option<usize>,
    /// Whether a front end is waiting for a report.
    is_in_turn: bool,
}

impl Session {
    pub fn new(settings: Arc<Settings>, role: Role, services: Services, toolbox: Toolbox) -> Self {
        Self {
            client: Client::new(settings.endpoint.clone(), settings.stream_idle_timeout),
            inbox: Inbox::default(),
            conversation: Conversation::new(services.events.clone(), services.workspace.clone()),
            lessons: Lessons::default(),
            tools: ToolSet::default(),
            consent: Consent::default(),
            unchecked_since: None,
            is_in_turn: false,
            settings,
            role,
            services,
            toolbox,
        }
    }

    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    /// Whether a turn has left checks for a [`Command::Check`] to finish.
    pub fn has_more_to_check(&self) -> bool {
        self.unchecked_since.is_some()
    }

    /// Restores a stored session, if there is one, and tells the front end what it needs to start.
    pub async fn open(&mut self, stored: Option<StoredSession>) {
        if let Some(stored) = stored {
            self.restore(stored).await;
        }
        self.services.status.publish();
        for notice in &self.settings.notices {
            self.services.events.notify(Level::Warning, notice);
        }
        self.services.status.refresh();
        self.toolbox.start_servers(&self.settings);
        slash::custom::announce(&self.services);
    }

    pub async fn handle(&mut self, command: Command, cancel: CancellationToken) {
        let services = self.services.clone();
        let env = TurnEnv::new(&services, self.settings.clone(), cancel);
        let conversation = &mut self.conversation;
        match command {
            Command::Send(message) => self.take_turn(TurnRequest { message, sub_agent: None }, env).await,
            Command::Custom(name, arguments) => {
                if let Some(request) = slash::custom::expand(&env, &name, &arguments) {
                    self.take_turn(request, env).await;
                }
            }
            Command::SetMode(_) => {
                if let Some(request) = slash::plan::offer_to_carry_out(&services, &env, conversation).await {
                    self.take_turn(request, env).await;
                }
            }
            Command::Shell(run) => slash::user_shell::record(&services, &env, &self.role, conversation, &run).await,
            Command::Check => self.recheck(&env).await,
            Command::Undo => slash::undo::reverse(&services, &env, conversation, Direction::Undo).await,
            Command::Redo => slash::undo::reverse(&services, &env, conversation, Direction::Redo).await,
            Command::Rewind => {
                self.unchecked_since = None;
                slash::rewind::run(&services, &env, conversation).await;
            }
            Command::Diff { whole_session } => slash::diff::show(&services, &env, whole_session).await,
            Command::Trust => self.adopt(slash::trust::offer(&services, &env).await),
            Command::SwitchModel(words) => self.adopt(slash::model::switch_model(&services, &env, &words).await),
            Command::SwitchEffort(level) => self.adopt(slash::model::switch_effort(&services, &env, &level).await),
            Command::Compact(focus) => {
                let model = ModelClient::new(env.clone(), self.client.clone());
                let mut compactor = Compactor::new(&env, &model, &services.changes, self.context_window());
                compactor.compact_on_request(&mut self.conversation, &focus).await;
            }
            Command::ShowContext => slash::context::show(&env, &self.conversation, &self.context_window()),
            Command::NewConversation => self.start_afresh(),
            Command::Resume { fork } => {
                if let Some(stored) = slash::pick_session::run(&services, &env, fork).await {
                    self.restore(stored).await;
                }
            }
            // The actor answers the other commands itself.
            _ => {}
        }
    }

    async fn take_turn(&mut self, request: TurnRequest, env: TurnEnv) {
        let session = self.services.events.session_id();
        let span = tracing::info_span!("turn", session, number = self.conversation.turns().len() + 1);
        self.is_in_turn = true;
        self.run_turn(request, env).instrument(span).await;
        self.is_in_turn = false;
    }

    async fn run_turn(&mut self, request: TurnRequest, mut env: TurnEnv) {
        let timer = Timer::start(&mut env);
        let Some(checkpoint) = self.services.changes.begin_turn(&request.message, &env.cancel).await else {
            env.events.show(Event::Unsent(request.message));
            return;
        };
        env.events.begin_turn();
        self.services.runs.clear();
        self.consent = if self.has_more_to_check() { self.consent.keeping_weakenings() } else { Consent::default() };
        let equipment = self.equip(&env).await;
        self.conversation.begin_turn(&request.message, checkpoint.index);
        env.events.record(Record::Setup(describe_setup(&self.settings)));
        env.events.record(Record::Turn { text: request.message.clone(), checkpoint: checkpoint.name });

        let agent = Agent::new(&equipment, &mut self.conversation, self.inbox.clone());
        let result = turn::run(agent, request, timer).await;
        if result.has_more_to_check {
            self.unchecked_since.get_or_insert(checkpoint.index);
        }
        if result.has_begun {
            self.lessons.learn_from_turn(&equipment.runtime, &self.conversation, result.has_passed).await;
        }
        self.finish_turn();
    }

    /// Briefs the model if need be, and gathers what the main agent works with in this turn.
    async fn equip(&mut self, env: &TurnEnv) -> Equipment {
        let Self { services, role, settings, .. } = self;
        let rules = services.permissions.rules();
        services.jobs.warm_up(rules.clone());
        let skills = briefing::brief(&mut self.conversation, env, role, &services.memory);
        let is_first_turn = self.tools.specs().is_empty();
        let available = self.toolbox.ready_tools(settings, &rules, is_first_turn, &env.cancel).await;
        self.tools = role.choose_tools(&available, settings, &rules, !skills.is_empty());
        Equipment { role: self.role.clone(), tools: self.tools.clone(), skills, runtime: self.runtime(env) }
    }

    fn runtime(&self, env: &TurnEnv) -> Runtime {
        let options = RuntimeOptions {
            env: env.clone(),
            client: self.client.clone(),
            bounds: self.role.bounds().clone(),
            required_checks: self.role.required_checks(&self.settings),
            consent: self.consent.clone(),
            known_files: self.conversation.known_files().clone(),
            latest_checks: self.conversation.latest_checks().clone(),
        };
        Runtime::new(&self.services, options)
    }

    async fn recheck(&mut self, env: &TurnEnv) {
        // Taken at once, so that a panic below does not start the same work over and over.
        let first = self.unchecked_since.take();
        if first.is_none() {
            // The user has asked for a run, perhaps because something outside the files has changed.
            self.services.runs.clear();
        }
        if !recheck::run(&self.runtime(env), &mut self.conversation, first).await {
            self.unchecked_since = first;
        }
    }

    fn finish_turn(&mut self) {
        let Services { events, prompter, permissions, status, .. } = &self.services;
        let mut report = events.report();
        report.worktree = self.settings.launch.worktree.as_ref().map(|tree| tree.folder.to_string_lossy().into_owned());
        tracing::info!(status = ?report.status, verdict = ?report.verdict, "the turn finished");
        events.show(Event::TurnFinished(Box::new(report)));
        self.conversation.end_turn();
        if prompter.is_attended() && permissions.mode() == Mode::Plan && !self.conversation.plan().steps.is_empty() {
            events.notify(Level::Info, "Leave plan mode (Shift+Tab) to carry out the plan.");
        }
        status.refresh();
    }

    /// Ends the turn that a bug has cut off, and leaves the session fit for the next.
    pub async fn recover_from_panic(&mut self, panic: &str) {
        let events = self.services.events.clone();
        tracing::error!("a task panicked: {}", self.services.redactor.mask(panic));
        let message = format!(
            "coder-tui hit a bug ({panic}), and stopped the work in hand. The session is intact; the log is in {}.",
            self.settings.launch.home.state.join("logs").display()
        );
        self.conversation.repair_history();
        if !std::mem::take(&mut self.is_in_turn) {
            return events.notify(Level::Error, message);
        }
        turn::report_stop(&events, Stop::new(StopReason::InternalError, message));
        let changes = self.services.changes.turn_changes().await;
        events.add_fact(Fact::FilesChanged(
            changes.iter().map(|edit| self.services.workspace.show(&edit.path)).collect(),
        ));
        self.finish_turn();
    }

    fn context_window(&self) -> ContextWindow {
        ContextWindow::new(self.client.context_window(), &self.role.system_prompt(), self.tools.specs())
    }

    /// Goes on under the settings that a slash command has resolved, if it has.
    fn adopt(&mut self, settings: Option<Settings>) {
        let Some(settings) = settings else { return };
        for key in &settings.api_keys {
            self.services.redactor.learn(key);
        }
        self.services.jobs.runner().withhold_api_keys(&settings.api_keys);
        self.client = self.client.switched(settings.endpoint.clone(), settings.stream_idle_timeout);
        self.toolbox.start_servers(&settings);
        self.services.status.set_model(&settings.endpoint);
        self.settings = Arc::new(settings);
    }

    fn start_afresh(&mut self) {
        let Self { services, settings, .. } = &*self;
        let journal = Journal::new(&settings.launch.home, &settings.root, &settings.endpoint.model);
        services.events.switch_journal(journal, Usage::default(), 0);
        services.jobs.runner().forget_ended_jobs();
        services.events.send(Event::Rewound(0));
        services.events.send(Event::Usage { total: Usage::default(), context_percent: 0 });
        services.status.publish();
        self.conversation = Conversation::new(services.events.clone(), services.workspace.clone());
        self.lessons = Lessons::default();
        self.unchecked_since = None;
    }

    async fn restore(&mut self, stored: StoredSession) {
        self.start_afresh();
        for record in &stored.contents.records {
            if let Record::Omitted { server, omission } = record {
                self.client.remember(server, omission.clone());
            }
        }
        resume::restore(&self.services, &describe_setup(&self.settings), stored, &mut self.conversation).await;
    }
}

fn describe_setup(settings: &Settings) -> Setup {
    Setup {
        provider: settings.launch.flags.provider.clone(),
        agent: settings.launch.flags.agent.clone(),
        base_url: settings.endpoint.base_url.clone(),
        model: settings.endpoint.model.clone(),
        root: Some(settings.root.to_string_lossy().into_owned()),
    }
}
