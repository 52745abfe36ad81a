//! The state of a conversation, and what is put into the model's history besides its own exchanges.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::desk::Desk;
use super::role::Role;
use crate::config::Settings;
use crate::context::{self, History};
use crate::edit::{ChangeLog, HeldPatch, SeenFiles};
use crate::exec::Confinement;
use crate::llm::{Client, Item, ToolSpec};
use crate::policy::Cooldown;
use crate::protocol::{Event, Level, Mode, Plan, Usage};
use crate::store::{Entry, Hash, Journal};
use crate::tools::{self, FileView};
use crate::validate::repair::StallWatch;
use crate::validate::{Assessor, Run};
use crate::workspace::instructions::Instructions;
use crate::workspace::library::Skill;

pub struct Session {
    pub desk: Arc<Desk>,
    /// Ends the running task's waits: on Esc, on quitting, or when time is up.
    pub cancel: CancellationToken,
    pub client: Client,
    pub tools: Vec<ToolSpec>,
    /// Locked for the length of the first scan, which runs beside the first request.
    pub change_log: Arc<tokio::sync::Mutex<ChangeLog>>,
    pub files_changed: Arc<Notify>,
    pub cooldown: Cooldown,
    pub role: Role,
    pub talk: Conversation,
    pub turn: Turn,
}

/// What `/new` forgets.
#[derive(Default)]
pub struct Conversation {
    pub history: History,
    pub seen: SeenFiles,
    pub instructions: Instructions,
    pub plan: Plan,
    pub skills: Vec<Skill>,
    pub has_reflected: bool,
    pub held_patch: Option<HeldPatch>,
    pub marks: Vec<TurnMark>,
    /// The mode that the model was last told of.
    pub told_mode: Option<Mode>,
    /// Files that changed while the session was closed.
    pub changed_meanwhile: Vec<String>,
    /// By command, for a compaction to keep.
    pub check_results: BTreeMap<String, String>,
}

/// Where a turn began, for rewinding to it.
pub struct TurnMark {
    pub text: String,
    /// `None` once compaction has rewritten that part of the history.
    pub items: Option<usize>,
    pub ledger_turn: usize,
}

#[derive(Default)]
pub struct Turn {
    /// What the agent was asked, with any steering.
    pub task: String,
    /// The same, but for a sub-agent, whose task a model wrote.
    pub users_words: String,
    pub last_answer: String,
    /// The patches of a profile that may only propose them.
    pub proposals: Vec<String>,
    pub deadline: Option<Instant>,
    pub steps: u32,
    pub messages: usize,
    /// Hashes of the calls made, to tell progress from going over old ground.
    pub calls: HashSet<Hash>,
    pub has_done_something_new: bool,
    pub idle_compactions: u32,
    /// What followed `/compact`.
    pub summary_focus: String,
    pub has_used_tools: bool,
    pub was_told_to_wrap_up: bool,
    pub applies_edits_unasked: bool,
    pub stall: StallWatch,
    pub assessor: Assessor,
    /// Each command's latest run, with the change_log's generation then.
    pub runs: HashMap<String, (u64, Run)>,
    /// Weakenings of tests that a person saw marked in a review, and applied.
    pub approved_weakenings: HashSet<(PathBuf, String)>,
    /// Commands have changed ignored source files.
    pub has_unrecorded_sources: bool,
    /// A background command has been alive since the last look at the files.
    pub had_background_work: AtomicBool,
    /// A check is asked about once in a turn.
    pub permitted_checks: HashMap<String, Confinement>,
}

impl Session {
    pub fn open(settings: Settings, outbox: mpsc::UnboundedSender<Event>) -> Result<Self> {
        let (home, client) = (&settings.launch.home, Client::new(settings.endpoint.clone(), settings.stream_idle));
        if let Some((_, fault)) = settings.hooks.iter().find_map(|hook| tools::unknown(&hook.tools)) {
            anyhow::bail!("hooks: {fault}");
        }
        let role = Role::of(settings.profile.clone().map(tools::with_known_tools).transpose()?, None);
        let (state, journal) =
            (home.workspace(&settings.root), Journal::new(home, &settings.root, &settings.endpoint.model));
        let desk = Arc::new(Desk::new(settings, journal, outbox));
        let (change_log, notice) = ChangeLog::open(&desk.workspace, &state)?;
        if let Some(notice) = notice {
            desk.notify(Level::Warning, notice);
        }
        Ok(Self {
            desk,
            cancel: CancellationToken::new(),
            client,
            tools: Vec::new(),
            change_log: Arc::new(change_log.into()),
            files_changed: Arc::default(),
            cooldown: Cooldown::default(),
            role,
            talk: Conversation::default(),
            turn: Turn::default(),
        })
    }

    pub fn start_afresh(&mut self) {
        let settings = self.desk.settings();
        *self.desk.journal.lock() = Journal::new(&settings.launch.home, &settings.root, &settings.endpoint.model);
        (self.talk, *self.desk.usage.lock()) = Default::default();
        self.desk.runner.forget_ended_jobs();
        self.desk.send(Event::Rewound(0));
        self.desk.send(Event::Usage { total: Usage::default(), context_percent: 0 });
        self.desk.publish_state();
    }

    pub fn remember(&mut self, item: Item) {
        if let Entry::Item(item) | Entry::Delegated(item) =
            self.desk.record(if self.role.is_sub_agent { Entry::Delegated(item) } else { Entry::Item(item) })
        {
            self.talk.history.push(item);
        }
    }

    pub fn tell(&mut self, text: &str) {
        self.remember(context::note(text));
    }

    pub fn forget_from(&mut self, items: usize) {
        self.desk.record(Entry::Truncated(items));
        self.talk.history.truncate(items);
        (self.talk.seen, self.talk.held_patch, self.talk.told_mode) = Default::default();
        self.talk.instructions = Instructions::default();
        self.talk.instructions.at_start(&self.desk.workspace);
    }

    pub async fn with_ledger<R>(&self, work: impl FnOnce(&mut ChangeLog) -> R) -> R {
        let mut change_log = self.change_log.lock().await;
        tokio::task::block_in_place(|| work(&mut change_log))
    }

    /// Opens a turn of the undo record, and returns its index and name. The scan for changes goes on in the background.
    pub async fn begin_checkpoint(&self, task: &str) -> Option<(usize, String)> {
        let mut change_log = self.cancel.run_until_cancelled(self.change_log.clone().lock_owned()).await?;
        let (desk, changed, index) = (self.desk.clone(), self.files_changed.clone(), change_log.turn_count());
        let name = change_log.begin_turn(&desk.session_id(), &desk.redactor.mask(task));
        tokio::task::spawn_blocking(move || {
            change_log.start_tracking(&desk.redactor, move || changed.notify_one());
            change_log.catch_up();
        });
        Some((index, name))
    }

    pub fn absorb(&mut self, file_views: Vec<FileView>) {
        for FileView { path, bytes, lines, is_deliberate } in file_views {
            self.note_known(&path, &bytes);
            if is_deliberate {
                self.talk.seen.record(&path, bytes, lines)
            } else {
                self.talk.seen.glimpse(&path, bytes, lines)
            }
        }
    }

    pub fn note_known(&self, path: &Path, bytes: &[u8]) {
        if !self.role.is_sub_agent {
            self.desk.record(Entry::Knows { path: self.desk.workspace.show(path), hash: Hash::of(bytes) });
        }
    }

    /// The checks that decide completion: the profile's, and the user's.
    pub fn users_checks(&self) -> Vec<String> {
        let settings = self.desk.settings();
        [self.role.checks(), if self.role.is_sub_agent { &[] } else { &settings.checks }].concat()
    }

    /// The task and the plan in a few lines, for ranking and for finding the tests that they name.
    pub fn focus(&self) -> String {
        let Plan { steps, objective, deliverables, checks, .. } = &self.talk.plan;
        let planned = objective.iter().chain(steps.iter().map(|step| &step.text)).chain(deliverables).chain(checks);
        std::iter::once(&self.turn.task).chain(planned).map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}
