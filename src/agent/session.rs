//! What lasts from one turn to the next, and which code answers which command.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::compaction::{Compactor, ContextWindow};
use super::conversation::Conversation;
use super::handover::Handover;
use super::inbox::Inbox;
use super::lessons::Lessons;
use super::readouts::Readouts;
use super::recheck::Rechecks;
use super::role::Role;
use super::tool_loop::{Agent, Equipment};
use super::turn::{self, Timer, TurnRequest};
use super::{briefing, resume, slash};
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
    readouts: Readouts,
    rechecks: Rechecks,
    handover: Handover,
    /// Whether the latest turn has left a plan that the user is yet to be asked about.
    has_plan_to_offer: bool,
    /// Whether a front end is waiting for a report.
    is_in_turn: bool,
}

impl Session {
    pub fn new(settings: Arc<Settings>, role: Role, services: Services, toolbox: Toolbox) -> Self {
        let readouts = Readouts::new(&services, &settings);
        Self {
            client: Client::new(settings.endpoint.clone(), settings.stream_idle_timeout),
            inbox: Inbox::new(&services),
            conversation: Conversation::new(services.events.clone(), services.workspace.clone()),
            lessons: Lessons::default(),
            tools: ToolSet::default(),
            consent: Consent::default(),
            rechecks: Rechecks::new(&services, &readouts.verdict),
            readouts,
            handover: Handover::default(),
            has_plan_to_offer: false,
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

    pub fn readouts(&self) -> &Readouts {
        &self.readouts
    }

    /// Whether there is work for [`Self::follow_up`]. Plan mode runs no checks, so those wait until it is left.
    pub fn has_follow_up(&self) -> bool {
        let may_check = self.services.prompter.is_attended() && self.services.permissions.mode() != Mode::Plan;
        self.has_plan_to_offer || (may_check && self.rechecks.are_owed())
    }

    /// Does the next piece of what turns have left for afterwards.
    pub async fn follow_up(&mut self, cancel: CancellationToken) {
        let env = TurnEnv::new(&self.services, self.settings.clone(), cancel);
        if std::mem::take(&mut self.has_plan_to_offer) {
            slash::plan::offer_at_its_end(&self.services, &env, &self.inbox).await;
        } else {
            self.recheck(env).await;
        }
    }

    /// Brings what is known of the session outside it up to date, after anything that may have changed it.
    pub fn publish(&mut self) {
        self.readouts.context.update(&self.conversation, &self.context_window());
        // A feature's role is only a part of the work, whose whole is summed up elsewhere.
        if !self.settings.commits_unattended {
            self.handover.save(&self.services, &self.conversation, &self.readouts.verdict.changes());
        }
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
        self.publish();
    }

    pub async fn handle(&mut self, command: Command, cancel: CancellationToken) {
        let services = self.services.clone();
        let env = TurnEnv::new(&services, self.settings.clone(), cancel);
        let conversation = &mut self.conversation;
        match command {
            Command::Send(message) => self.take_turn(TurnRequest { message, sub_agent: None, merge: None }, env).await,
            Command::Merge(merge) => {
                let message = merge.message.clone();
                self.take_turn(TurnRequest { message, sub_agent: None, merge: Some(merge) }, env).await;
            }
            Command::Custom(name, arguments) => {
                if let Some(request) = slash::custom::expand(&env, &name, &arguments) {
                    self.take_turn(request, env).await;
                }
            }
            Command::SetMode(_) => {
                if let Some(request) = slash::plan::offer_on_leaving(&services, &env, conversation).await {
                    self.take_turn(request, env).await;
                }
            }
            Command::Shell(run) => slash::user_shell::record(&services, &env, &self.role, conversation, &run).await,
            Command::Check if services.permissions.mode() == Mode::Plan => {
                env.events.notify(Level::Warning, "Plan mode only reads, so it runs no checks.");
            }
            Command::Check => {
                self.rechecks.ask_for_all();
                self.recheck(env).await;
            }
            Command::Undo | Command::Redo => {
                let direction = if matches!(command, Command::Undo) { Direction::Undo } else { Direction::Redo };
                slash::undo::reverse(&services, &env, conversation, direction).await;
                self.rechecks.note_reversal().await;
            }
            Command::Rewind => {
                slash::rewind::run(&services, &env, conversation).await;
                self.rechecks.note_reversal().await;
            }
            Command::Trust => self.adopt(slash::trust::offer(&services, &env).await),
            Command::SwitchModel(words) => self.adopt(slash::model::switch_model(&services, &env, &words).await),
            Command::SwitchEffort(level) => self.adopt(slash::model::switch_effort(&services, &env, &level).await),
            Command::Compact(focus) => {
                let model = ModelClient::new(env.clone(), self.client.clone());
                let mut compactor = Compactor::new(&env, &model, &services.changes, self.context_window());
                compactor.compact_on_request(&mut self.conversation, &focus).await;
            }
            Command::NewConversation => self.start_afresh().await,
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
        self.consent = self.rechecks.consent_after(&self.consent);
        let equipment = self.equip(&env).await;
        self.conversation.begin_turn(&request.message, checkpoint.index);
        env.events.record(Record::Setup(describe_setup(&self.settings)));
        env.events.record(Record::Turn { text: request.message.clone(), checkpoint: checkpoint.name });
        env.events.record(Record::Mode(self.services.permissions.mode()));
        self.handover.note_turn_begun();
        self.publish();

        let agent = Agent::new(&equipment, &mut self.conversation, Some(self.inbox.clone()));
        let agent = agent.showing_context_in(&self.readouts.context);
        let result = turn::run(agent, request, self.rechecks.unverified(), timer).await;
        self.rechecks.note_turn(checkpoint.index, result.conclusion.as_ref(), &self.conversation, &self.consent).await;
        self.has_plan_to_offer = slash::plan::is_ready(&self.services, self.conversation.plan());
        if result.has_begun {
            self.lessons.learn_from_turn(&equipment.runtime, &self.conversation, result.has_passed()).await;
        }
        self.finish_turn(result.has_begun);
    }

    /// Briefs the model if need be, and gathers what the main agent works with in this turn.
    async fn equip(&mut self, env: &TurnEnv) -> Equipment {
        let Self { services, role, settings, .. } = self;
        let rules = services.permissions.rules();
        services.jobs.warm_up(rules.clone());
        let skills = briefing::brief(&mut self.conversation, env, role, services);
        briefing::piped_input::attach(services, env, &mut self.conversation).await;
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

    async fn recheck(&mut self, mut env: TurnEnv) {
        if !self.rechecks.next_continues_turn() {
            env.events = env.events.outside_turn();
        }
        let runtime = self.runtime(&env);
        self.rechecks.run_next(&runtime, &mut self.conversation).await;
    }

    fn finish_turn(&mut self, has_begun: bool) {
        let Services { events, status, .. } = &self.services;
        let mut report = events.report();
        report.worktree = self.settings.launch.worktree.as_ref().map(|tree| tree.folder.to_string_lossy().into_owned());
        tracing::info!(status = ?report.status, verdict = ?report.verdict, "the turn finished");
        self.conversation.end_turn();
        self.conversation.retire_plan(&report);
        self.handover.note_turn_ended(&report, has_begun);
        events.show(Event::TurnFinished(Box::new(report)));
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
        self.readouts.verdict.withdraw().await;
        self.finish_turn(true);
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
        self.services.settings.send_replace(self.settings.clone());
    }

    async fn start_afresh(&mut self) {
        self.publish();
        self.readouts.verdict.start_afresh().await;
        let Self { services, settings, .. } = &*self;
        let journal = Journal::new(&settings.launch.home, &settings.root, &settings.endpoint.model);
        services.events.switch_journal(journal, Usage::default(), 0);
        services.jobs.runner().forget_ended_jobs();
        services.events.send(Event::Rewound(0));
        services.events.send(Event::Usage { total: Usage::default(), context_percent: 0 });
        services.status.publish();
        self.conversation = Conversation::new(services.events.clone(), services.workspace.clone());
        self.lessons = Lessons::default();
        self.rechecks = Rechecks::new(&self.services, &self.readouts.verdict);
        self.handover = Handover::default();
        self.has_plan_to_offer = false;
    }

    async fn restore(&mut self, stored: StoredSession) {
        self.start_afresh().await;
        for record in &stored.contents.records {
            if let Record::Omitted { server, omission } = record {
                self.client.remember(server, omission.clone());
            }
        }
        resume::restore_mode(&self.services, &self.settings, &stored);
        let owed =
            resume::restore(&self.services, &describe_setup(&self.settings), stored, &mut self.conversation).await;
        self.rechecks.restore(owed).await;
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
