//! Compaction, and `/context`.

use super::converse::Halt;
use super::session::{Session, Turn};
use crate::context::compaction::{self, Cut, SUMMARY_PROMPT};
use crate::context::{count_tokens, item_tokens};
use crate::llm::{Failure, Item};
use crate::protocol::{Event, Level};
use crate::store::{self, Entry};
use crate::text;

const MAX_IDLE_COMPACTIONS: u32 = 2;
const TOO_FULL: &str = "Compaction cannot free enough of the context window; raise --context-window, shorten the request or AGENTS.md, or start a new conversation.";

impl Session {
    fn threshold(&self) -> u64 {
        self.client.endpoint.context_window * compaction::THRESHOLD / 100
    }

    fn fixed_text(&self) -> String {
        self.tools
            .iter()
            .map(|tool| format!("{}{}{}", tool.name, tool.description, tool.parameters))
            .chain([self.system_prompt()])
            .collect()
    }

    pub fn context_tokens(&self) -> u64 {
        let fixed = if self.talk.history.cached_tokens() == 0 { self.fixed_text().len() as u64 / 4 } else { 0 };
        self.talk.history.tokens(fixed, self.threshold())
    }

    pub async fn make_room(&mut self) -> Result<(), Halt> {
        if self.context_tokens() >= self.threshold()
            && !self.compact().await?
            && self.context_tokens() >= self.client.endpoint.context_window
        {
            return Err(Halt::Blocked(TOO_FULL.to_owned()));
        }
        Ok(())
    }

    /// For a provider that has refused a request as too long, whatever we counted.
    pub async fn recover_from_overflow(&mut self) -> Result<(), Halt> {
        let window = self.client.endpoint.context_window.min(self.context_tokens());
        self.compact_for(window).await?.then_some(()).ok_or(Halt::Blocked(TOO_FULL.to_owned()))
    }

    /// Returns whether there was anything to compact.
    async fn compact(&mut self) -> Result<bool, Halt> {
        self.compact_for(self.client.endpoint.context_window).await
    }

    async fn compact_for(&mut self, window: u64) -> Result<bool, Halt> {
        let Some(cut) = tokio::task::block_in_place(|| Cut::of(self.talk.history.items(), window, self.turn.messages))
        else {
            return Ok(false);
        };
        self.turn.idle_compactions =
            if std::mem::take(&mut self.turn.has_done_something_new) { 0 } else { self.turn.idle_compactions + 1 };
        if self.turn.idle_compactions > MAX_IDLE_COMPACTIONS {
            return Err(Halt::Limit("The context window filled again and again with nothing new done between compactions; split the task, or raise --context-window.".to_owned()));
        }
        let before = self.context_tokens();
        self.desk.show(Event::Progress("Compacting the conversation".to_owned()));
        let summary = self.summarise(&cut, window).await;
        self.desk.show(Event::Progress(String::new()));
        let (summary, facts) = (
            self.desk.redactor.mask(&summary?).into_owned(),
            self.desk.redactor.mask(&self.facts().await).into_owned(),
        );

        let folder = self.desk.journal.lock().folder.clone();
        store::archive(&folder, self.talk.history.items(), &summary).unwrap_or_else(|error| {
            self.desk.notify(Level::Warning, format!("No archive was written ({error}); the journal still has it all."))
        });
        self.replace_history(cut.rebuild(&summary, &facts));
        self.show_own(Event::Compacted { before, after: self.context_tokens(), summary });
        self.show_usage();
        Ok(true)
    }

    pub fn replace_history(&mut self, items: Vec<Item>) {
        if !self.role.is_sub_agent {
            self.desk.record(Entry::Replaced(items.clone()));
        }
        self.talk.history.replace(items);
        for mark in &mut self.talk.marks {
            mark.items = None;
        }
        self.talk.told_mode = self.talk.told_mode.filter(|mode| *mode != self.desk.mode());
    }

    async fn summarise(&mut self, cut: &Cut, window: u64) -> Result<String, Halt> {
        let mut tokens = window * 70 / 100;
        loop {
            let mut input = tokio::task::block_in_place(|| cut.transcript(tokens));
            if !self.turn.summary_focus.is_empty() {
                input += &format!("\n\nThe user asks of this summary: {}", self.turn.summary_focus);
            }
            match self.ask_aside(SUMMARY_PROMPT, input).await? {
                Err(Failure::ContextFull) if tokens > 1000 => tokens /= 2,
                Ok(summary) if summary.trim().is_empty() => {
                    return Err(Halt::Blocked(
                        "The model wrote no summary, so nothing was compacted; try again.".to_owned(),
                    ));
                }
                summary => return Ok(text::clip(&summary?, window as usize / 2).into_owned()),
            }
        }
    }

    async fn facts(&self) -> String {
        let first = self.talk.marks.first().map_or(usize::MAX, |mark| mark.ledger_turn);
        let changed: Vec<String> = self
            .with_ledger(|change_log| change_log.changes_since(first))
            .await
            .iter()
            .map(|change| self.desk.workspace.show(&change.path))
            .collect();
        let checks: Vec<String> =
            self.talk.check_results.iter().map(|(command, result)| format!("`{command}`: {result}")).collect();
        let plan = Some(&self.talk.plan)
            .filter(|plan| **plan != Default::default())
            .and_then(|plan| serde_json::to_string(plan).ok());
        let facts = [
            ("The plan", plan.unwrap_or_default()),
            ("Files changed", text::list(&changed, 100)),
            ("Latest check results", text::list(&checks, 20)),
        ];
        facts.iter().filter(|(_, fact)| !fact.is_empty()).map(|(label, fact)| format!("{label}: {fact}\n")).collect()
    }

    pub async fn compact_on_request(&mut self, focus: String) {
        self.turn = Turn { summary_focus: focus, ..Turn::default() };
        match self.compact().await {
            Ok(true) | Err(Halt::Interrupted) => {}
            Ok(false) => self.desk.notify(Level::Info, "There is nothing to compact yet."),
            Err(Halt::Blocked(why) | Halt::Limit(why)) => self.desk.notify(Level::Error, why),
        }
    }

    pub fn show_context(&self) {
        let (window, items) = (self.client.endpoint.context_window, self.talk.history.items());
        let of =
            |wanted: &dyn Fn(&Item) -> bool| items.iter().filter(|item| wanted(item)).map(item_tokens).sum::<u64>();
        let is_memory = |item: &Item| matches!(item, Item::Standing(text) if text.starts_with("<memory"));
        let regions = tokio::task::block_in_place(|| {
            [
                (
                    "System prompt, tools, instructions",
                    count_tokens(&self.fixed_text())
                        + of(&|item| matches!(item, Item::Standing(_)) && !is_memory(item)),
                    compaction::SYSTEM,
                ),
                ("Memory", of(&is_memory), compaction::MEMORY),
                (
                    "Conversation",
                    of(&|item| !matches!(item, Item::Standing(_) | Item::Result { .. })),
                    compaction::HISTORY,
                ),
                ("Tool results", of(&|item| matches!(item, Item::Result { .. })), compaction::TOOL_RESULTS),
            ]
        });
        let rows: String = regions
            .iter()
            .map(|(name, tokens, share)| format!("{name:36} {tokens:>8} {:>8}\n", window * share / 100))
            .collect();
        let total = format!(
            "In all {} of {window}, by the provider's last count where there is one. A region lends what it does not use; compaction starts at {}.",
            self.context_tokens(),
            self.threshold()
        );
        let summary = items.iter().find_map(|item| {
            if let Item::Note(note) = item {
                Some(note.split_once("<summary>")?.1.rsplit_once("</summary>")?.0)
            } else {
                None
            }
        });
        let summary =
            summary.map(|summary| format!("\n\nThe summary of the last compaction:{summary}")).unwrap_or_default();
        self.desk.show(Event::ShowText {
            title: "Context".to_owned(),
            text: format!("{:36} {:>8} {:>8}\n{rows}\n{total}{summary}", "", "tokens", "budget"),
        });
    }
}
