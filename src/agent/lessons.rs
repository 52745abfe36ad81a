//! What the project's memory learns when a turn ends. The memory is only a help, so a fault here is only logged.

use anyhow::Result;

use super::conversation::Conversation;
use crate::llm::Item;
use crate::logging::LogError;
use crate::protocol::{Level, Report, Verdict};
use crate::runtime::{ModelClient, Runtime, Services};
use crate::store::memory::Author;
use crate::text;

const REFLECTION_PROMPT: &str = include_str!("../../assets/reflection-prompt.md");
const MAX_LESSONS: usize = 3;
const MAX_ITEM_BYTES: usize = 600;
const MAX_TRANSCRIPT_BYTES: usize = 16_000;

/// Remembers whether the model has been asked for lessons, which happens once in a conversation.
#[derive(Default)]
pub struct Lessons {
    has_reflected: bool,
}

impl Lessons {
    pub async fn learn_from_turn(&mut self, runtime: &Runtime, conversation: &Conversation, has_passed: bool) {
        let Runtime { services, env, model, .. } = runtime;
        if has_passed && env.settings.asks_for_lessons && !self.has_reflected {
            self.has_reflected = true;
            let reflection = reflect(services.clone(), model.clone(), transcript(conversation));
            // A person should not wait for it, whereas `exec` would end before it did.
            if services.prompter.is_attended() {
                tokio::spawn(reflection);
            } else {
                reflection.await;
            }
        }
        record_outcome(services, &env.events.report()).log_error("cannot update the memory");
    }
}

/// Weighs the entries about the changed files by the verdict.
fn record_outcome(services: &Services, report: &Report) -> Result<()> {
    if matches!(report.verdict, Verdict::Passed | Verdict::Failed) {
        services.memory.open()?.record_turn_outcome(&report.files_changed, report.verdict == Verdict::Passed)?;
    }
    Ok(())
}

/// Leaves out what tools returned, so that no file or page can plant a lesson.
fn transcript(conversation: &Conversation) -> String {
    let mut transcript = String::new();
    for item in conversation.history().items() {
        if item.is_from_model() || matches!(item, Item::User(_)) {
            transcript += &format!("{}\n", text::clip(&item.readable(), MAX_ITEM_BYTES));
        }
    }
    text::tail(&transcript, MAX_TRANSCRIPT_BYTES).to_owned()
}

/// Asks the model for lessons, and proposes them for the memory.
async fn reflect(services: Services, model: ModelClient, transcript: String) {
    // The client has logged a failure already.
    let Ok(answer) = model.side_request(REFLECTION_PROMPT, &transcript).await else { return };
    let Some(mut memory) = services.memory.open().log_error("cannot open the memory") else { return };
    let mut proposed = 0;
    for lesson in answer.lines().filter_map(|line| line.trim().strip_prefix("- ")).take(MAX_LESSONS) {
        if memory.add(lesson, Author::Reflection, &services.redactor).log_error("cannot propose a lesson").is_some() {
            proposed += 1;
        }
    }
    if proposed > 0 {
        let lessons = text::count(proposed, "lesson");
        let notice = format!("Proposed {lessons} for the memory; `coder-tui mem audit` accepts or drops them.");
        services.events.notify(Level::Info, notice);
    }
}
