//! The state of a conversation, and what is put into the model's history besides its own exchanges.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::desk::Desk;
use crate::config::Settings;
use crate::context::{self, History};
use crate::edit::{HeldPatch, Ledger, Seen};
use crate::exec::Confinement;
use crate::llm::{Client, Item, ToolSpec};
use crate::policy::Cooldown;
use crate::protocol::{Event, Level, Mode, Plan, Usage};
use crate::repair::StallWatch;
use crate::store::{Entry, Hash, Journal};
use crate::text::pattern;
use crate::tools::{self, Observer, Reader, Sight, read_file};
use crate::validate::{self, Assessor, Run};
use crate::workspace::instructions::Instructions;
use crate::workspace::overview;

const MOST_MENTIONS: usize = 10;

pub struct Session {
    pub desk: Arc<Desk>,
    /// Ends the running task's waits: on Esc, on quitting, or when time is up.
    pub cancel: CancellationToken,
    pub client: Client,
    pub tools: Vec<ToolSpec>,
    /// Locked for the length of the first scan, which runs beside the first request.
    pub ledger: Arc<tokio::sync::Mutex<Ledger>>,
    pub files_changed: Arc<Notify>,
    pub cooldown: Cooldown,
    pub usage: Usage,
    pub talk: Conversation,
    pub turn: Turn,
}

/// What `/new` forgets.
#[derive(Default)]
pub struct Conversation {
    pub history: History,
    pub seen: Seen,
    pub instructions: Instructions,
    pub plan: Plan,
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
    /// What the user asked, with any steering.
    pub task: String,
    pub deadline: Option<Instant>,
    pub steps: u32,
    pub messages: usize,
    /// Hashes of the calls made, to tell progress from going over old ground.
    pub calls: HashSet<Hash>,
    pub has_done_something_new: bool,
    pub idle_compactions: u32,
    pub has_used_tools: bool,
    pub was_told_to_wrap_up: bool,
    pub applies_edits_unasked: bool,
    pub stall: StallWatch,
    pub assessor: Assessor,
    /// Each command's latest run, with the ledger's generation then.
    pub runs: HashMap<String, (u64, Run)>,
    /// Weakenings of tests that a person saw marked in a review, and applied.
    pub approved_weakenings: HashSet<(PathBuf, String)>,
    /// Ignored source files that commands changed.
    pub unrecorded_sources: Vec<String>,
    /// A check is asked about once in a turn.
    pub permitted_checks: HashMap<String, Confinement>,
}

impl Session {
    pub fn open(settings: Settings, outbox: mpsc::UnboundedSender<Event>) -> Result<Self> {
        let (home, client) = (&settings.launch.home, Client::new(&settings));
        let mut tools = tools::specs();
        tools.retain(|tool| {
            settings.launch.allowed_tools.as_ref().is_none_or(|allowed| allowed.iter().any(|name| name == tool.name))
        });
        let (state, journal) = (home.workspace(&settings.root), Journal::new(home, &settings.root, &settings.model));
        let desk = Arc::new(Desk::new(settings, journal, outbox));
        let (ledger, notice) = Ledger::open(&desk.workspace, &state)?;
        notice.into_iter().for_each(|notice| desk.notify(Level::Warning, notice));
        Ok(Self {
            desk,
            cancel: CancellationToken::new(),
            client,
            tools,
            ledger: Arc::new(ledger.into()),
            files_changed: Arc::default(),
            cooldown: Cooldown::default(),
            usage: Usage::default(),
            talk: Conversation::default(),
            turn: Turn::default(),
        })
    }

    pub fn start_afresh(&mut self) {
        let settings = self.desk.settings();
        *self.desk.journal.lock() = Journal::new(&settings.launch.home, &settings.root, &settings.model);
        (self.talk, self.usage) = Default::default();
        self.desk.send(Event::Rewound(0));
        self.desk.send(Event::Usage { total: self.usage, context_percent: 0 });
        self.desk.publish_state();
    }

    pub fn remember(&mut self, item: Item) {
        if let Entry::Item(item) = self.desk.record(Entry::Item(item)) {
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

    pub async fn with_ledger<R>(&self, work: impl FnOnce(&mut Ledger) -> R) -> R {
        let mut ledger = self.ledger.lock().await;
        tokio::task::block_in_place(|| work(&mut ledger))
    }

    /// Opens a turn of the undo record, and returns its index and name. The scan for changes goes on in the background.
    pub async fn begin_checkpoint(&self, task: &str) -> Option<(usize, String)> {
        let mut ledger = self.cancel.run_until_cancelled(self.ledger.clone().lock_owned()).await?;
        let (desk, changed, index) = (self.desk.clone(), self.files_changed.clone(), ledger.turn_count());
        let name = ledger.begin_turn(&desk.session_id(), &desk.redactor.mask(task));
        tokio::task::spawn_blocking(move || {
            ledger.start_tracking(&desk.redactor, move || changed.notify_one());
            ledger.catch_up();
        });
        Some((index, name))
    }

    /// The repository's facts and instructions, once at the start.
    pub fn brief(&mut self) {
        if self.talk.history.items().is_empty() {
            let (workspace, settings) = (&self.desk.workspace, self.desk.settings());
            let briefing = tokio::task::block_in_place(|| {
                let checks =
                    if settings.checks.is_empty() { validate::at_root(workspace) } else { settings.checks.clone() };
                overview::describe(workspace, &checks) + &self.talk.instructions.at_start(workspace)
            });
            self.remember(Item::Standing(briefing));
        }
    }

    /// The user's message, and the files that it names with `@`.
    pub fn hear(&mut self, text: &str) {
        self.desk.show(Event::UserMessage(text.to_owned()));
        self.remember(Item::User(text.to_owned()));
        self.turn.messages += 1;
        self.turn.task += &format!("{text}\n");
        let desk = self.desk.clone();
        let mentions =
            pattern!(r#"(?:^|[\s(])@(?:"([^"]+)"|(\S+))"#).captures_iter(text).map(|groups| groups.extract::<1>().1[0]);
        let paths = mentions.filter_map(|word| {
            [word, word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')'])]
                .into_iter()
                .find(|path| desk.workspace.resolve(path).is_file())
        });
        for path in paths.take(MOST_MENTIONS) {
            let reader = Reader {
                workspace: &desk.workspace,
                redactor: &desk.redactor,
                may_show: &|_| false,
                focus: "",
                index: &desk.index,
                cancel: &self.cancel,
            };
            let read = Observer::ReadFile(read_file::Args { path: path.to_owned(), offset: None, limit: None });
            // Naming a file is the user's consent to its being read, short of a deny rule.
            match self.denial_of_read(path).map_or_else(|| read.run(&reader), Err) {
                Ok(observation) => {
                    self.remember(Item::Note(format!("<file path=\"{path}\">\n{}</file>", observation.text)));
                    self.absorb(observation.sights);
                    self.enter(&desk.workspace.resolve(path));
                }
                Err(why) => desk.notify(Level::Warning, format!("Not attached: {why}.")),
            }
        }
    }

    pub fn absorb(&mut self, sights: Vec<Sight>) {
        for Sight { path, bytes, lines, is_deliberate } in sights {
            self.note_known(&path, &bytes);
            if is_deliberate {
                self.talk.seen.record(&path, bytes, lines)
            } else {
                self.talk.seen.glimpse(&path, bytes, lines)
            }
        }
    }

    pub fn note_known(&self, path: &Path, bytes: &[u8]) {
        self.desk.record(Entry::Knows { path: self.desk.workspace.show(path), hash: Hash::of(bytes) });
    }

    pub fn system_prompt(&self) -> String {
        context::SYSTEM_PROMPT.to_owned()
    }

    /// Passes on the instructions of the folders that the work has entered.
    pub fn enter(&mut self, path: &Path) {
        let instructions = self.talk.instructions.on_the_way_to(&self.desk.workspace, path);
        if !instructions.is_empty() {
            self.remember(Item::Standing(instructions.trim().to_owned()));
        }
    }

    /// The task and the plan in a few lines, for ranking and for finding the tests that they name.
    pub fn focus(&self) -> String {
        let Plan { steps, objective, deliverables, checks, .. } = &self.talk.plan;
        let planned = objective.iter().chain(steps.iter().map(|step| &step.text)).chain(deliverables).chain(checks);
        std::iter::once(&self.turn.task).chain(planned).map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}
