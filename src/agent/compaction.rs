//! Keeps the conversation within the model's context window, by having its older part summarised.

use super::conversation::Conversation;
use crate::context::compaction::{CompactionPlan, SUMMARY_PROMPT, THRESHOLD_PERCENT};
use crate::context::{BYTES_PER_TOKEN, History, count_tokens};
use crate::llm::{Failure, Item, ToolSpec};
use crate::protocol::{Event, Level, Plan, StopReason};
use crate::runtime::{ChangeTracker, ModelClient, RequestError, Stop, TurnEnv};
use crate::{store, text};

/// A turn is stopped after this many compactions in a row with no new call between them.
const MAX_IDLE_COMPACTIONS: u32 = 2;
/// The transcript that is to be summarised may fill this much of the window.
const TRANSCRIPT_PERCENT: u64 = 70;
/// A transcript that the provider finds too long is halved, but not below this.
const MIN_TRANSCRIPT_TOKENS: u64 = 1000;
const MAX_EMPTY_SUMMARIES: u32 = 2;
/// No server's window is smaller than this, so a lower count of a request is not a sign that it was cut.
const MIN_WINDOW_TOKENS: u64 = 1000;
/// Tokenizers differ, but not by so much that a server's count of a whole request is under this share of ours.
const MIN_COUNT_PERCENT: u64 = 70;
const TOO_FULL: &str = "Compaction cannot free enough of the context window; raise --context-window, shorten the request or AGENTS.md, or start a new conversation.";
const NO_PROGRESS: &str = "The context window filled again and again with nothing new done between compactions; split the task, or raise --context-window.";

/// The size of the model's window, and the part of every request that does not change.
#[derive(Clone)]
pub struct ContextWindow {
    size: u64,
    fixed_text: String,
}

impl ContextWindow {
    pub fn new(size: u64, system_prompt: &str, tools: &[ToolSpec]) -> Self {
        let tools: String =
            tools.iter().map(|tool| format!("{}{}{}", tool.name, tool.description, tool.parameters)).collect();
        Self { size, fixed_text: tools + system_prompt }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns the system prompt and the tools as one text.
    pub fn fixed_text(&self) -> &str {
        &self.fixed_text
    }

    /// Returns the number of tokens at which compaction starts.
    pub fn threshold(&self) -> u64 {
        self.size * THRESHOLD_PERCENT / 100
    }

    /// Returns the tokens that a request with this history would have.
    pub fn used(&self, history: &History) -> u64 {
        history.tokens(self.fixed_text.len() as u64 / BYTES_PER_TOKEN, self.threshold())
    }

    pub fn show_usage(&self, history: &History, env: &TurnEnv) {
        let tokens = self.used(history);
        env.events.show(Event::Usage { total: env.events.total_usage(), context_percent: 100 * tokens / self.size });
        env.events.show(Event::ContextUsed { tokens, window: self.size });
    }
}

/// Compacts one agent's conversation during one turn.
pub struct Compactor {
    env: TurnEnv,
    model: ModelClient,
    changes: ChangeTracker,
    window: ContextWindow,
    /// How many compactions there have been since the model last made a call that it had not made before.
    idle_compactions: u32,
    has_progressed: bool,
    has_warned_of_cut: bool,
}

impl Compactor {
    pub fn new(env: &TurnEnv, model: &ModelClient, changes: &ChangeTracker, window: ContextWindow) -> Self {
        Self {
            env: env.clone(),
            model: model.clone(),
            changes: changes.clone(),
            window,
            idle_compactions: 0,
            has_progressed: false,
            has_warned_of_cut: false,
        }
    }

    pub fn window(&self) -> &ContextWindow {
        &self.window
    }

    /// Takes note that the model has made a call that it had not made before.
    pub fn note_progress(&mut self) {
        self.has_progressed = true;
    }

    /// Compacts if the window is nearly full.
    pub async fn make_room(&mut self, conversation: &mut Conversation) -> Result<(), Stop> {
        if self.window.used(conversation.history()) < self.window.threshold() {
            return Ok(());
        }
        let was_compacted = self.compact(conversation, self.window.size, "").await?;
        if !was_compacted && self.window.used(conversation.history()) >= self.window.size {
            return Err(Stop::blocked(TOO_FULL));
        }
        Ok(())
    }

    /// Compacts after the provider has refused a request as too large, whatever our own count said.
    pub async fn recover_from_overflow(
        &mut self,
        conversation: &mut Conversation,
        refusal: &Failure,
    ) -> Result<(), Stop> {
        self.window.size = self.window.size.min(self.model.context_window());
        let real_size = self.window.size.min(self.window.used(conversation.history()));
        if self.compact(conversation, real_size, "").await? {
            return Ok(());
        }
        Err(Stop::blocked(format!(
            "{refusal} Compaction cannot make the request smaller; shorten it or AGENTS.md, or start a new conversation."
        )))
    }

    /// Returns whether the server's count of a request's tokens can be of the whole `history`. Some servers cut a
    /// request to fit their window, and this count is the only sign of it.
    pub fn check_count(&mut self, history: &History, counted: u64) -> bool {
        if counted < MIN_WINDOW_TOKENS {
            return counted > 0;
        }
        let mut sent = self.window.fixed_text.clone();
        sent.extend(history.items().iter().map(Item::readable));
        // The estimate spares loading the tokenizer in all but doubtful cases.
        let is_too_low = |expected: u64| counted * 100 < expected * MIN_COUNT_PERCENT;
        if !is_too_low(sent.len() as u64 / BYTES_PER_TOKEN) {
            return true;
        }
        if self.has_warned_of_cut {
            return false;
        }
        let expected = tokio::task::block_in_place(|| count_tokens(&sent));
        if !is_too_low(expected) {
            return true;
        }
        self.has_warned_of_cut = true;
        self.env.events.warn_of_risk(format!(
            "The server seems to cut the conversation: it read {counted} of about {expected} tokens. Raise its context \
             window (for Ollama, with OLLAMA_CONTEXT_LENGTH), and set --context-window to the same."
        ));
        false
    }

    /// Compacts for `/compact`. `focus`, which may be empty, says what the summary should dwell on.
    pub async fn compact_on_request(&mut self, conversation: &mut Conversation, focus: &str) {
        match self.compact(conversation, self.window.size, focus).await {
            Ok(true) | Err(Stop { reason: StopReason::Interrupted, .. }) => {}
            Ok(false) => self.env.events.notify(Level::Info, "There is nothing to compact yet."),
            Err(stop) => self.env.events.notify(Level::Error, stop.message),
        }
    }

    /// Returns whether there was anything to compact.
    async fn compact(&mut self, conversation: &mut Conversation, window: u64, focus: &str) -> Result<bool, Stop> {
        let items = conversation.history().items();
        let open_count = conversation.open_message_count();
        let Some(plan) = tokio::task::block_in_place(|| CompactionPlan::new(items, window, open_count)) else {
            return Ok(false);
        };
        self.idle_compactions = if std::mem::take(&mut self.has_progressed) { 0 } else { self.idle_compactions + 1 };
        if self.idle_compactions > MAX_IDLE_COMPACTIONS {
            return Err(Stop::new(StopReason::Loop, NO_PROGRESS));
        }

        let events = &self.env.events;
        let before = self.window.used(conversation.history());
        events.show(Event::Progress("Compacting the conversation".to_owned()));
        let summary = self.summarise(&plan, window, focus).await;
        events.show(Event::Progress(String::new()));
        let summary = self.env.redactor.mask(&summary?).into_owned();
        let facts = self.env.redactor.mask(&self.known_facts(conversation).await).into_owned();

        if let Err(error) = store::archive(&events.session_folder(), items, &summary) {
            events.notify(Level::Warning, format!("No archive was written ({error}); the journal still has it all."));
        }
        conversation.compact_to(plan.rebuild(&summary, &facts), summary.clone());
        let after = self.window.used(conversation.history());
        tracing::info!(before, after, "compacted the conversation");
        events.show(Event::Compacted { before, after, summary });
        self.window.show_usage(conversation.history(), &self.env);
        Ok(true)
    }

    async fn summarise(&self, plan: &CompactionPlan, window: u64, focus: &str) -> Result<String, Stop> {
        let mut max_tokens = window * TRANSCRIPT_PERCENT / 100;
        let mut empty_summaries = 0;
        loop {
            let mut input = tokio::task::block_in_place(|| plan.transcript(max_tokens));
            if !focus.is_empty() {
                input += &format!("\n\nThe user asks of this summary: {focus}");
            }
            match self.model.essential_side_request(SUMMARY_PROMPT, &input).await {
                Err(RequestError::Provider(Failure::TooLarge(_))) if max_tokens > MIN_TRANSCRIPT_TOKENS => {
                    max_tokens /= 2;
                }
                Err(error) => return Err(error.into()),
                Ok(summary) if summary.trim().is_empty() && empty_summaries < MAX_EMPTY_SUMMARIES => {
                    empty_summaries += 1;
                }
                Ok(summary) if summary.trim().is_empty() => {
                    return Err(Stop::blocked("The model wrote no summary, so nothing was compacted; try again."));
                }
                Ok(summary) => return Ok(text::clip(&summary, window as usize / 2).into_owned()),
            }
        }
    }

    /// Lists what the program knows for itself, and so need not trust the summary for.
    async fn known_facts(&self, conversation: &Conversation) -> String {
        let mut facts = String::new();
        if *conversation.plan() != Plan::default() {
            facts += &format!("The plan: {}\n", serde_json::json!(conversation.plan()));
        }
        if let Some(first_turn) = conversation.turns().first() {
            let changes = self.changes.read(|log| log.changes_since(first_turn.checkpoint)).await;
            let names: Vec<String> = changes.iter().map(|change| self.env.workspace.show(&change.path)).collect();
            if !names.is_empty() {
                facts += &format!("Files changed: {}\n", text::list(&names, 100));
            }
        }
        let checks = conversation.latest_checks().describe();
        if !checks.is_empty() {
            facts += &format!("Latest check results: {}\n", text::list(&checks, 20));
        }
        facts
    }
}
