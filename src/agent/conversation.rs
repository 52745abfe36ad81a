//! One agent's history and plan. Every change to the history is journalled here, so that it can be resumed.

use std::path::Path;
use std::sync::Arc;

use crate::context::{self, History};
use crate::llm::{Item, Origin};
use crate::protocol::{Event, Level, Mode, Plan, Report, Status};
use crate::runtime::{EventSink, KnownFiles, LatestChecks, ReadFilter};
use crate::store::{Fact, Record, Shown, StoredItem};
use crate::text::redact::Redactor;
use crate::workspace::Workspace;
use crate::workspace::instructions::Instructions;

/// All that `/new` forgets.
pub struct Conversation {
    events: EventSink,
    workspace: Arc<Workspace>,
    history: History,
    plan: Plan,
    turns: Vec<TurnStart>,
    /// The messages that set and steered the running task.
    open_messages: Vec<String>,
    /// Knows which instruction files the model has been sent.
    instructions: Instructions,
    known_files: KnownFiles,
    latest_checks: LatestChecks,
    last_summary: Option<String>,
}

/// Where a turn began, for rewinding to it.
pub struct TurnStart {
    pub message: String,
    /// The history's length before the turn. It is `None` once a compaction has rewritten that part.
    pub history_length: Option<usize>,
    /// The index of the turn's checkpoint in the change log.
    pub checkpoint: usize,
}

impl Conversation {
    pub fn new(events: EventSink, workspace: Arc<Workspace>) -> Self {
        Self {
            events,
            workspace,
            history: History::default(),
            plan: Plan::default(),
            turns: Vec::new(),
            open_messages: Vec::new(),
            instructions: Instructions::default(),
            known_files: KnownFiles::default(),
            latest_checks: LatestChecks::default(),
            last_summary: None,
        }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn turns(&self) -> &[TurnStart] {
        &self.turns
    }

    pub fn open_message_count(&self) -> usize {
        self.open_messages.len()
    }

    pub fn known_files(&self) -> &KnownFiles {
        &self.known_files
    }

    pub fn latest_checks(&self) -> &LatestChecks {
        &self.latest_checks
    }

    /// Returns the summary that the last compaction wrote.
    pub fn last_summary(&self) -> Option<&str> {
        self.last_summary.as_deref()
    }

    /// Returns the task and the plan in a few lines, for ranking output and for finding the tests that they name.
    pub fn focus(&self) -> String {
        let Plan { steps, objective, deliverables, checks, .. } = &self.plan;
        let planned = objective.iter().chain(steps.iter().map(|step| &step.text)).chain(deliverables).chain(checks);
        self.open_messages.iter().chain(planned).map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    /// Whether the last thing that the model was told of the mode is that it may only plan.
    pub fn is_told_to_plan(&self) -> bool {
        let last_mode = self.history.items().iter().rev().find_map(|item| match item {
            Item::Program(Origin::ModeChange(mode), _) => Some(*mode),
            _ => None,
        });
        last_mode == Some(Mode::Plan)
    }

    /// Masks and journals an item, and adds it to the history.
    pub fn push(&mut self, item: Item) {
        self.history.push(self.events.record_item(item));
    }

    /// Adds a message that sets or steers the task, after any instruction file that has changed.
    pub fn push_user_message(&mut self, text: &str) {
        self.push_instructions("");
        self.push(Item::User(text.to_owned()));
        self.open_messages.push(text.to_owned());
    }

    /// Adds the program's own words to the model.
    pub fn push_note(&mut self, text: &str) {
        self.push(context::note(Origin::Note, text));
    }

    pub fn set_measured_tokens(&mut self, tokens: u64) {
        self.history.set_measured_tokens(tokens);
    }

    pub fn set_plan(&mut self, plan: Plan) {
        self.events.show(Event::Plan(plan.clone()));
        self.plan = plan;
    }

    /// Keeps the imports of instruction files within what `filter` lets be read.
    pub fn set_read_filter(&mut self, filter: ReadFilter) {
        self.instructions.set_read_rules(move |path| filter.allows(path));
    }

    /// Sends `preface`, followed by the instruction files that are new or have changed. The user is told of any file
    /// that could not be given whole.
    pub fn push_instructions(&mut self, preface: &str) {
        let update = self.instructions.update(&self.workspace, &Redactor::shared());
        for warning in update.warnings {
            self.events.notify(Level::Warning, warning);
        }
        let text = format!("{preface}{}", update.for_model);
        if !text.is_empty() {
            self.push(Item::Program(Origin::Instructions, text.trim().to_owned()));
        }
    }

    /// Sends the instructions of the folders that lead to `path`, unless they have been sent before.
    pub fn visit(&mut self, path: &Path) {
        if self.instructions.visit(&self.workspace, path) {
            self.push_instructions("");
        }
    }

    /// Works out from the history which instruction files the model has.
    pub fn recall_instructions(&mut self) {
        let texts = self.history.items().iter().filter_map(|item| match item {
            Item::Program(Origin::Instructions, text) => Some(text.as_str()),
            _ => None,
        });
        self.instructions.recall(&self.workspace, texts);
    }

    pub fn begin_turn(&mut self, message: &str, checkpoint: usize) {
        let history_length = Some(self.history.items().len());
        self.turns.push(TurnStart { message: message.to_owned(), history_length, checkpoint });
    }

    /// The plan's blockers and risks were about the turn that has ended.
    pub fn end_turn(&mut self) {
        self.open_messages.clear();
        self.plan.blockers.clear();
        self.plan.risks.clear();
    }

    /// Forgets a plan that has been carried out, so that its checks do not judge the next task.
    pub fn retire_plan(&mut self, report: &Report) {
        let is_over = self.plan.is_done() || (self.plan.steps.is_empty() && !self.is_told_to_plan());
        if is_over && report.status == Status::Completed {
            self.plan = Plan::default();
        }
    }

    /// Cuts the history back to `length` items. What the model had read goes with them.
    pub fn truncate(&mut self, length: usize) {
        self.events.record(Record::Truncated(length));
        self.history.truncate(length);
        self.known_files.clear();
        self.recall_instructions();
    }

    /// Forgets the turn with this index and all later ones, and returns the message that began it.
    pub fn rewind_to(&mut self, turn: usize) -> Option<String> {
        self.truncate(self.turns.get(turn)?.history_length?);
        self.plan = Plan::default();
        self.events.show(Event::Rewound(turn));
        Some(self.turns.drain(turn..).next()?.message)
    }

    pub fn replace_history(&mut self, items: Vec<Item>) {
        self.events.record(Record::Replaced(items.iter().cloned().map(StoredItem::from).collect()));
        self.set_history(items);
    }

    /// Replaces the history with its compacted form.
    pub fn compact_to(&mut self, items: Vec<Item>, summary: String) {
        self.replace_history(items);
        self.last_summary = Some(summary);
    }

    /// Gives a result to any call that a crash has left without one.
    pub fn repair_history(&mut self) {
        if let Some(items) = self.history.repaired() {
            self.replace_history(items);
        }
    }

    /// Applies a record of a stored session without journalling it again.
    pub fn replay(&mut self, record: &Record) {
        match record {
            Record::Item(item) => self.history.push(item.clone().into()),
            Record::Truncated(length) => self.history.truncate(*length),
            Record::Replaced(items) => self.set_history(items.iter().cloned().map(Item::from).collect()),
            Record::Shown(Shown::Plan(plan)) => self.plan = plan.clone().into(),
            Record::Shown(Shown::TurnFinished(report)) => self.retire_plan(report),
            Record::Shown(Shown::Compacted { summary, .. }) => self.last_summary = Some(summary.clone()),
            Record::Shown(Shown::Rewound(turn)) => {
                self.turns.truncate(*turn);
                self.plan = Plan::default();
            }
            Record::Fact(Fact::Validated { checks, .. }) => {
                for check in checks {
                    self.latest_checks.set(check.command.clone(), check.summary.clone());
                }
            }
            _ => {}
        }
    }

    fn set_history(&mut self, items: Vec<Item>) {
        self.history.replace(items);
        for turn in &mut self.turns {
            turn.history_length = None;
        }
    }
}
