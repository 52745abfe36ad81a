//! Takes up a stored session where it stopped, however it stopped.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;

use super::session::{Session, TurnMark};
use crate::edit::Content;
use crate::llm::Item;
use crate::protocol::{CallKind, Event, Level, Plan};
use crate::store::{self, Entry, Fact, Hash, Stored};

impl Session {
    pub async fn pick_session(&mut self, fork: bool) {
        let (desk, settings) = (self.desk.clone(), self.desk.settings());
        let mut sessions = tokio::task::block_in_place(|| store::sessions(&settings.launch.home, Some(&settings.root)));
        sessions.retain(|session| !session.is_archived && session.id != desk.session_id());
        if sessions.is_empty() {
            return desk.notify(Level::Info, "There is no earlier session in this folder.");
        }
        let labels: Vec<String> =
            sessions.iter().map(|session| format!("{:>10}  {}", session.age(), session.task)).collect();
        let chosen =
            desk.choose("Resume", "", &labels.iter().map(String::as_str).collect::<Vec<_>>(), &self.cancel).await;
        let Some(session) = chosen.and_then(|chosen| sessions.get(chosen)) else { return };
        let open = |fork: bool| Stored::open(&settings.launch.home, &session.id, fork);
        let stored = match open(fork) {
            Err(error)
                if error.is::<store::InUse>()
                    && desk
                        .choose(
                            "That session is open elsewhere",
                            "",
                            &["Go on in a copy of it", "Cancel"],
                            &self.cancel,
                        )
                        .await
                        == Some(0) =>
            {
                open(true)
            }
            opened => opened,
        };
        match stored {
            Ok(stored) => self.restore(stored).await,
            Err(error) => desk.notify(Level::Error, format!("{error:#}")),
        }
    }

    pub async fn restore(&mut self, stored: Stored) {
        let (desk, now, agent) =
            (self.desk.clone(), &self.client.endpoint, self.desk.settings().launch.flags.agent.clone());
        let earlier = stored
            .last_setup()
            .filter(|then| (&then.base_url, &then.model, &then.agent) != (&now.base_url, &now.model, &agent));
        let as_agent = |agent: &Option<String>| agent.as_ref().map(|name| format!(" as {name}")).unwrap_or_default();
        let switch = earlier.map(|then| {
            format!(
                "This session was with {} at {}{}; it goes on with {} at {}{}.",
                then.model,
                then.base_url,
                as_agent(&then.agent),
                now.model,
                now.base_url,
                as_agent(&agent)
            )
        });
        let Stored { journal, entries, damaged } = stored;
        self.start_afresh();
        *desk.journal.lock() = journal;
        let (mut known, mut open_calls, mut was_cut_off) = (HashMap::new(), BTreeSet::new(), false);
        let mut last_command = None;
        for entry in entries {
            match entry {
                Entry::Item(item) => self.talk.history.push(item),
                Entry::Truncated(items) => self.talk.history.truncate(items),
                Entry::Replaced(items) => {
                    self.talk.history.replace(items);
                    for mark in &mut self.talk.marks {
                        mark.items = None;
                    }
                }
                Entry::Turn { text, checkpoint } => {
                    let ledger_turn =
                        self.with_ledger(|change_log| change_log.adopt(&checkpoint, &desk.session_id(), &text)).await;
                    self.talk.marks.push(TurnMark { text, items: Some(self.talk.history.items().len()), ledger_turn });
                }
                Entry::Knows { path, hash } => _ = known.insert(path, hash),
                Entry::Fact(Fact::Usage(usage)) => desk.usage.lock().add(usage),
                Entry::Fact(Fact::Validated { checks, .. }) => {
                    self.talk.check_results.extend(checks.into_iter().map(|check| (check.command, check.summary)))
                }
                Entry::Shown(Event::Prompt(..)) => {}
                Entry::Shown(event) => {
                    match &event {
                        Event::Plan(plan) => self.talk.plan = plan.clone(),
                        Event::Rewound(turn) => {
                            self.talk.marks.truncate(*turn);
                            self.talk.plan = Plan::default();
                        }
                        Event::TurnStarted | Event::TurnFinished(_) => {
                            was_cut_off = matches!(event, Event::TurnStarted)
                        }
                        Event::CallStarted { id, kind, .. } => {
                            last_command = Some(*id).filter(|_| *kind != CallKind::Tool).or(last_command);
                            open_calls.insert(*id);
                            desk.last_call.fetch_max(*id, Ordering::Relaxed);
                        }
                        Event::CallFinished { id, .. } => _ = open_calls.remove(id),
                        _ => {}
                    }
                    desk.replay(event);
                }
                _ => {}
            }
        }
        for id in open_calls {
            desk.replay(Event::CallFinished { id, ok: false, summary: "cut off".to_owned(), millis: 0 });
        }
        if let Some((id, (output, _))) = last_command.and_then(|id| Some((id, super::jobs::stored_output(&desk, id)?)))
        {
            desk.replay(Event::Output { id, tail: crate::text::tail(&output, 8000).to_owned() });
        }
        desk.replay(Event::Resumed);
        if let Some(items) = self.talk.history.mended() {
            self.replace_history(items);
        }
        self.recall_files(known);
        let warnings = [
            (was_cut_off, "The last turn was cut off; say “go on” to continue it.".to_owned()),
            (damaged > 0, format!("Skipped {} in the journal.", crate::text::count(damaged, "damaged record"))),
        ];
        for (_, warning) in warnings.into_iter().filter(|(holds, _)| *holds) {
            desk.send(Event::Notice(Level::Warning, warning));
        }
        if let Some(switch) = switch {
            desk.notify(Level::Warning, switch);
        }
        self.renew_instructions();
        // Whatever it was last told, it is told the mode again if that matters.
        self.talk.told_mode = self.talk.history.items().iter().rev().find_map(super::converse::mode_told_in);
        desk.publish_state();
    }

    /// Passes on an `AGENTS.md` that has come or changed since the session began.
    fn renew_instructions(&mut self) {
        let now = self.desk.redactor.mask(self.talk.instructions.at_start(&self.desk.workspace).trim()).into_owned();
        let items = self.talk.history.items();
        if !items.is_empty() && !items.iter().any(|item| matches!(item, Item::Standing(text) if text.contains(&now))) {
            self.remember(Item::Standing(format!("The instructions now read:\n{now}")));
        }
    }

    /// A file that is still as the model last knew it may be patched without another read.
    fn recall_files(&mut self, known: HashMap<String, Hash>) {
        let mut changed = Vec::new();
        for (name, hash) in known {
            let path = self.desk.workspace.resolve(&name);
            match Content::read(&path)
                .ok()
                .and_then(|content| content.bytes().cloned())
                .filter(|bytes| Hash::of(bytes) == hash)
            {
                Some(bytes) => self.talk.seen.record(&path, bytes, []),
                None => changed.push(name),
            }
        }
        changed.sort();
        self.talk.changed_meanwhile = changed;
    }
}
