//! What the actor and its running task share: the line to the front end, the journal, and what the user may change at any time.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::config::{Rules, Settings};
use crate::context::embed::{Embedder, Source};
use crate::exec::{JobRunner, SandboxKind};
use crate::protocol::{Answer, CallId, Event, Level, Mode, PromptId, Report, SessionState, Usage};
use crate::store::{Entry, Fact, Journal};
use crate::text::redact::Redactor;
use crate::tools::find_code::Index;
use crate::tools::mcp::Servers;
use crate::validate::report;
use crate::workspace::{Workspace, git, library};

pub struct Desk {
    pub settings: Mutex<Arc<Settings>>,
    pub workspace: Workspace,
    pub redactor: Redactor,
    pub runner: JobRunner,
    pub index: Index,
    pub mcp: Servers,
    /// The conversation's, with its sub-agents' and side requests.
    pub usage: Mutex<Usage>,
    pub rules: Mutex<Rules>,
    pub journal: Mutex<Journal>,
    /// Taken when the session ends, which tells the front end.
    outbox: Mutex<Option<mpsc::UnboundedSender<Event>>>,
    state: Mutex<SessionState>,
    this_turn: Mutex<Vec<Entry>>,
    pub prompts: Mutex<HashMap<PromptId, mpsc::UnboundedSender<Answer>>>,
    steering: Mutex<Vec<String>>,
    /// For the model, at its next step.
    pub news: Mutex<Vec<String>>,
    pub last_call: AtomicU64,
    pub last_prompt: AtomicU64,
}

impl Desk {
    pub fn new(settings: Settings, journal: Journal, outbox: mpsc::UnboundedSender<Event>) -> Self {
        let (workspace, redactor) = (Workspace::of(&settings), Redactor::shared());
        for key in &settings.api_keys {
            redactor.learn(key);
        }
        let at_home = workspace.user_home.as_ref().and_then(|home| workspace.root.strip_prefix(home).ok());
        let state = SessionState {
            folder: at_home.map_or(workspace.root.display().to_string(), |inside| format!("~/{}", inside.display())),
            branch: workspace.git.as_ref().map(git::Repository::branch),
            mode: settings.mode,
            ..SessionState::default()
        };
        let (home, reporter) = (&settings.launch.home, outbox.downgrade());
        let source = match settings.embedding_model.as_deref() {
            Some(off) if off == "off" => Source::Off,
            Some(folder) => Source::Folder(folder.to_owned()),
            None => Source::Hub(home.state.join("models")),
        };
        let report = move |news: String| {
            if let Some(outbox) = reporter.upgrade() {
                outbox.send(Event::Notice(Level::Info, news)).ok();
            }
        };
        Self {
            index: Index::new(Embedder::new(source, home.workspace(&settings.root), report)),
            runner: JobRunner::new(&settings, &redactor),
            rules: Mutex::new(settings.rules.clone()),
            settings: Mutex::new(Arc::new(settings)),
            journal: Mutex::new(journal),
            outbox: Mutex::new(Some(outbox)),
            state: Mutex::new(state),
            this_turn: Mutex::default(),
            prompts: Mutex::default(),
            steering: Mutex::default(),
            news: Mutex::default(),
            mcp: Servers::default(),
            usage: Mutex::default(),
            last_call: AtomicU64::new(0),
            last_prompt: AtomicU64::new(0),
            workspace,
            redactor,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().clone()
    }

    pub fn is_attended(&self) -> bool {
        self.settings().launch.interactive
    }

    pub fn greet(self: &Arc<Self>) {
        self.publish_state();
        for notice in self.settings().notices.iter() {
            self.notify(Level::Warning, notice);
        }
        self.refresh_state();
        self.start_servers();
        let commands = self.is_attended().then(|| library::slash_commands(&self.workspace)).into_iter().flatten();
        self.show(Event::Commands(
            commands
                .map(|(name, command)| (name, command.map(|command| command.description).unwrap_or_default()))
                .collect(),
        ));
    }

    pub fn start_servers(self: &Arc<Self>) {
        let (settings, desk) = (self.settings(), Arc::downgrade(self));
        self.mcp.start(&settings.mcp, &settings.root, &self.redactor, move |fault| {
            if let Some(desk) = desk.upgrade() {
                desk.notify(Level::Warning, &fault);
            }
        });
    }

    pub fn pass_on(&self, news: String) {
        self.news.lock().push(news);
    }

    pub fn spend(&self, usage: Usage) {
        self.usage.lock().add(usage);
        self.note(Fact::Usage(usage));
    }

    pub async fn close(&self) {
        self.outbox.lock().take();
        tokio::join!(self.runner.shut_down(), self.mcp.stop());
    }

    /// Journals what a later look at the session should show, before anyone sees it.
    pub fn show(&self, event: Event) {
        let is_passing = matches!(
            event,
            Event::State(_)
                | Event::Output { .. }
                | Event::Files(_)
                | Event::Commands(_)
                | Event::ShowDiff { .. }
                | Event::ShowText { .. }
                | Event::Unsent(_)
                | Event::Drafting(_)
                | Event::Preview(..)
                | Event::OpenEditor(..)
                | Event::PromptClosed(_)
                | Event::Progress(_)
        );
        if is_passing {
            self.send(event);
        } else if let Entry::Shown(event) = self.record(Entry::Shown(event)) {
            self.send(event);
        }
    }

    pub fn send(&self, event: Event) {
        if let Some(outbox) = &*self.outbox.lock() {
            outbox.send(event).ok();
        }
    }

    /// What a resumed session once showed. Only a screen has use for it.
    pub fn replay(&self, event: Event) {
        if self.is_attended() {
            self.send(event);
        }
    }

    pub fn notify(&self, level: Level, text: impl Into<String>) {
        self.show(Event::Notice(level, text.into()));
    }

    pub fn note(&self, fact: Fact) {
        self.record(Entry::Fact(fact));
    }

    /// Returns the entry with its secrets masked, or a warning in its place if they cannot be.
    pub fn record(&self, entry: Entry) -> Entry {
        let entry = self.redactor.masked(entry).unwrap_or_else(|error| {
            tracing::warn!("a journal entry is withheld, as {error}");
            Entry::Shown(Event::Notice(Level::Warning, format!("An entry of this session is withheld, as {error}.")))
        });
        let mut journal = self.journal.lock();
        // A launch with no message leaves no session behind.
        if journal.is_begun
            || !matches!(entry, Entry::Shown(Event::Notice(..) | Event::Prompt(..)) | Entry::Answered(..))
        {
            journal.append(entry.clone());
        }
        if matches!(entry, Entry::Fact(_) | Entry::Shown(Event::Message(_) | Event::Plan(_))) {
            self.this_turn.lock().push(entry.clone());
        }
        entry
    }

    pub fn begin_turn(&self) {
        self.this_turn.lock().clear();
        self.show(Event::TurnStarted);
    }

    pub fn report(&self) -> Report {
        let id = self.session_id();
        report::of_turn(&id, &self.this_turn.lock())
    }

    pub fn session_id(&self) -> String {
        self.journal.lock().id.clone()
    }

    pub fn next_call(&self) -> CallId {
        self.last_call.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn mode(&self) -> Mode {
        self.state.lock().mode
    }

    /// Returns the mode before.
    pub fn set_mode(&self, mode: Mode) -> Mode {
        let before = std::mem::replace(&mut self.state.lock().mode, mode);
        self.publish_state();
        before
    }

    pub fn publish_state(&self) {
        let state = self.state.lock().clone();
        let background_jobs = self.runner.running().iter().filter(|(_, job)| job.is_in_background()).count();
        self.show(Event::State(SessionState {
            session: self.session_id(),
            model: self.settings().endpoint.model.clone(),
            background_jobs,
            ..state
        }));
    }

    /// Between turns, in the background: looks up the slow parts of the status line, and lets the sandbox go.
    pub fn refresh_state(self: &Arc<Self>) {
        let desk = self.clone();
        let refresh = async move {
            if desk.state.lock().sandboxed.is_none() {
                let sandboxed = desk.runner.sandbox_kind().await != SandboxKind::None;
                desk.state.lock().sandboxed = Some(sandboxed);
            }
            desk.publish_state();
            desk.runner.rest().await;
            let workspace = desk.workspace.clone();
            let branch = move || {
                let is_dirty =
                    !workspace.is_home() && git::status(&workspace.root).is_some_and(|changes| !changes.is_empty());
                Some(workspace.git?.branch() + if is_dirty { "*" } else { "" })
            };
            let branch = if desk.workspace.git.is_some() {
                tokio::task::spawn_blocking(branch).await.ok().flatten()
            } else {
                None
            };
            desk.state.lock().branch = branch;
            desk.publish_state();
        };
        if self.is_attended() {
            tokio::spawn(refresh);
        }
    }

    pub fn steer(&self, text: String) {
        self.steering.lock().push(text);
    }

    pub fn is_steered(&self) -> bool {
        !self.steering.lock().is_empty()
    }

    pub fn take_steering(&self) -> Vec<String> {
        std::mem::take(&mut self.steering.lock())
    }
}
