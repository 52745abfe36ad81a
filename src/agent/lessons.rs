//! What the project's memory learns when a turn ends. The memory is only a help, so a fault here is only logged.

use std::collections::HashSet;

use anyhow::Result;

use super::conversation::Conversation;
use crate::llm::Item;
use crate::logging::LogError;
use crate::protocol::{Level, Report, Verdict};
use crate::runtime::{ModelClient, Runtime, Services};
use crate::store::memory::Author;
use crate::text::{self, pattern};

const REFLECTION_PROMPT: &str = include_str!("../../assets/reflection-prompt.md");
const MAX_LESSONS: usize = 3;
const MAX_ITEM_BYTES: usize = 600;
const MAX_KNOWN_BYTES: usize = 4000;
const MAX_MESSAGE_BYTES: usize = 2000;
/// The limit for the user's messages, and again for the model's work.
const MAX_TRANSCRIPT_BYTES: usize = 12_000;

/// Decides when the model is asked for lessons: after the first turn that reaches a verdict, and after each turn that
/// may have been a correction. Asking after every turn would cost too much.
#[derive(Default)]
pub struct Lessons {
    /// How many turns the last reflection covered.
    reflected_turns: usize,
    /// The files that earlier turns have changed.
    changed_files: HashSet<String>,
}

impl Lessons {
    pub async fn learn_from_turn(&mut self, runtime: &Runtime, conversation: &Conversation, has_passed: bool) {
        let Runtime { services, env, model, .. } = runtime;
        let report = env.events.report();
        let has_failed = report.verdict == Verdict::Failed;
        let is_first_verdict = (has_passed || has_failed) && self.reflected_turns == 0;
        if env.settings.asks_for_lessons
            && (is_first_verdict || self.may_be_correction(conversation, &report))
            && !env.cancel.is_cancelled()
        {
            let mut record = transcript(self.unreflected(conversation));
            record += &format!("\nThe last turn's checks: {}.", report.verdict.words());
            self.reflected_turns = conversation.turns().len();
            let reflection = reflect(services.clone(), model.clone(), record);
            // A person should not wait for it, whereas `exec` would end before it did.
            if services.prompter.is_attended() {
                tokio::spawn(reflection);
            } else {
                reflection.await;
            }
        }
        record_outcome(services, &report).log_error("cannot update the memory");
        self.changed_files.extend(report.files_changed);
    }

    /// Whether the turn changed earlier work again, or the user answered that work with words of correction.
    fn may_be_correction(&self, conversation: &Conversation, report: &Report) -> bool {
        let cue = pattern!(
            r"(?i)^no\b|\b(never|always|don['’]?t|do not|stop|instead|wrong|prefer|rather|actually|from now on|we use)\b"
        );
        let messages = conversation.history().items().iter().filter_map(|item| match item {
            Item::User(text) => Some(text),
            _ => None,
        });
        let follow_ups: Vec<&String> = messages.skip(1).collect();
        follow_ups.iter().rev().take(conversation.open_message_count()).any(|text| cue.is_match(text))
            || report.files_changed.iter().any(|file| self.changed_files.contains(file))
    }

    /// The history since the last reflection, with the turn before it, which a correction is about.
    fn unreflected<'a>(&self, conversation: &'a Conversation) -> &'a [Item] {
        let items = conversation.history().items();
        let first_turn = conversation.turns().get(self.reflected_turns.saturating_sub(1));
        items.get(first_turn.and_then(|turn| turn.history_length).unwrap_or(0)..).unwrap_or(items)
    }
}

/// Weighs the entries about the changed files by the verdict.
fn record_outcome(services: &Services, report: &Report) -> Result<()> {
    if matches!(report.verdict, Verdict::Passed | Verdict::Failed) {
        services.memory.open()?.record_turn_outcome(&report.files_changed, report.verdict == Verdict::Passed)?;
    }
    Ok(())
}

/// Leaves out what tools returned, so that no file or page can plant a lesson. If there is too much, the latest is kept,
/// and the model's work never crowds out the user's words.
fn transcript(items: &[Item]) -> String {
    let mut lines = Vec::new();
    let mut user_bytes = 0;
    let mut model_bytes = 0;
    for item in items.iter().rev() {
        let (line, used_bytes) = match item {
            Item::User(text) => (format!("User: {}", text::clip(text, MAX_MESSAGE_BYTES)), &mut user_bytes),
            _ if item.is_from_model() && !item.is_reasoning() => {
                (format!("Agent: {}", text::clip(&item.readable(), MAX_ITEM_BYTES)), &mut model_bytes)
            }
            _ => continue,
        };
        *used_bytes += line.len();
        if *used_bytes <= MAX_TRANSCRIPT_BYTES {
            lines.push(line);
        }
    }
    lines.reverse();
    lines.join("\n")
}

/// Asks the model for lessons, and proposes them for the memory.
async fn reflect(services: Services, model: ModelClient, mut transcript: String) {
    let Some(memory) = services.memory.open().log_error("cannot open the memory") else { return };
    let known: String = memory.entries.iter().map(|entry| format!("* {}\n", entry.text())).collect();
    if !known.is_empty() {
        transcript += &format!("\n\nNoted already:\n{}", text::tail(&known, MAX_KNOWN_BYTES));
    }
    // The client has logged a failure already.
    let Ok(answer) = model.side_request(REFLECTION_PROMPT, &transcript).await else { return };
    let Some(mut memory) = services.memory.open().log_error("cannot open the memory") else { return };
    let known_count = memory.entries.len();
    for lesson in answer.lines().filter_map(|line| line.trim().strip_prefix("- ")).take(MAX_LESSONS) {
        memory.add(lesson, Author::Reflection, &services.redactor).log_error("cannot propose a lesson");
    }
    let proposed = memory.entries.len() - known_count;
    if proposed > 0 {
        let lessons = text::count(proposed, "lesson");
        let command = if services.prompter.is_attended() { "/memory" } else { "`coder-tui mem audit`" };
        services
            .events
            .notify(Level::Info, format!("Proposed {lessons} for the memory; accept or drop with {command}."));
    }
}
