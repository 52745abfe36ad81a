//! `/undo`, `/redo`, the rewind picker and `/diff`.

use super::session::Session;
use crate::edit::{Direction, UndoPlan};
use crate::protocol::{Answer, Choice, Event, Level, Plan, Prompt};
use crate::text;

impl Session {
    pub async fn reverse(&mut self, direction: Direction) {
        match self.with_ledger(|change_log| change_log.plan(direction)).await {
            Ok(Some(reversal)) => drop(self.carry_out(reversal, true).await),
            Ok(None) => self.desk.notify(Level::Info, format!("Nothing to {}.", direction.verb())),
            Err(error) => self.desk.notify(Level::Error, format!("{error:#}")),
        }
    }

    /// Returns whether the files were restored.
    async fn carry_out(&mut self, mut reversal: UndoPlan, tell_model: bool) -> bool {
        if reversal.files.iter().any(|file| file.overlaps || file.by_command) {
            reversal.files.sort_by_key(|file| (file.overlaps, file.by_command));
            let choice = |file: &crate::edit::Restore| {
                let group = match (file.overlaps, file.by_command) {
                    (true, _) => "You have since changed the same lines; ticking replaces your version",
                    (_, true) => "Changed while a command ran: its work, or a save of yours",
                    _ => "Edited by the agent",
                };
                Choice { group: group.to_owned(), label: file.name.clone(), ticked: !file.overlaps }
            };
            let title = format!("Files to {} for “{}”", reversal.direction.verb(), reversal.task);
            let detail = format!("What this replaces is kept for /{}.", reversal.direction.opposite().verb());
            let prompt = Prompt::Checklist { title, detail, choices: reversal.files.iter().map(choice).collect() };
            let Some(Answer::Checked(ticks)) = self.desk.ask(prompt, &self.cancel).await else { return false };
            if !ticks.contains(&true) {
                return false;
            }
            let mut ticks = ticks.into_iter();
            let kept: Vec<_> = reversal.files.extract_if(.., |_| ticks.next() != Some(true)).collect();
            reversal.lost.extend(kept.into_iter().map(|file| format!("{} (left as it is)", file.name)));
        }
        let done = self.with_ledger(|change_log| change_log.reverse(&reversal)).await;
        match &done {
            Ok(()) => self
                .desk
                .notify(if reversal.lost.is_empty() { Level::Info } else { Level::Warning }, reversal.outcome()),
            Err(error) => self.desk.notify(Level::Error, format!("Nothing was changed: {error:#}")),
        }
        if done.is_ok() && tell_model && !self.talk.history.items().is_empty() {
            self.tell(&format!("The user used /{}. {}", reversal.direction.verb(), reversal.outcome()));
        }
        self.desk.refresh_state();
        done.is_ok()
    }

    pub async fn rewind(&mut self) {
        let (desk, cancel) = (self.desk.clone(), self.cancel.clone());
        let turns: Vec<String> = self.talk.marks.iter().rev().map(|mark| text::fit(&mark.text, 100)).collect();
        if turns.is_empty() {
            return desk.notify(Level::Info, "Nothing to rewind.");
        }
        let turns: Vec<&str> = turns.iter().map(String::as_str).collect();
        let Some(back) = desk.choose("Rewind to before", "", &turns, &cancel).await.filter(|back| *back < turns.len())
        else {
            return;
        };
        let index = turns.len() - 1 - back;
        let (items, first) = (self.talk.marks[index].items, self.talk.marks[index].ledger_turn);
        let (detail, options) = match items {
            Some(_) => (turns[back], &["Files only", "Files and conversation", "Conversation only"][..]),
            None => ("That part of the conversation has been compacted.", &["Files only"][..]),
        };
        let Some(scope) = desk.choose("Rewind what?", detail, options, &cancel).await else { return };
        if scope < 2 {
            match self.with_ledger(|change_log| change_log.plan_rewind(first)).await {
                Ok(Some(reversal)) => {
                    if !self.carry_out(reversal, scope == 0).await {
                        return;
                    }
                }
                Ok(None) => desk.notify(Level::Info, "No files have changed since."),
                Err(error) => return desk.notify(Level::Error, format!("{error:#}")),
            }
        }
        if let Some(items) = items.filter(|_| scope > 0) {
            self.forget_from(items);
            self.talk.plan = Plan::default();
            desk.show(Event::Rewound(index));
            desk.show(Event::Unsent(self.talk.marks.split_off(index).remove(0).text));
            desk.notify(
                Level::Info,
                if scope == 1 {
                    "Rewound the files and the conversation; /redo brings the files back."
                } else {
                    "Rewound the conversation."
                },
            );
        }
    }

    pub async fn show_diff(&mut self, whole_session: bool) {
        let changes = self.with_ledger(|change_log| {
            let latest_first = (0..change_log.turn_count()).rev().filter(|first| !whole_session || *first == 0);
            latest_first.map(|first| change_log.changes_since(first)).find(|changes| !changes.is_empty())
        });
        let title = if whole_session { "Changes of this session" } else { "Changes of the last turn" };
        match changes.await {
            Some(changes) => self.desk.show(Event::ShowDiff { title: title.to_owned(), files: self.diffs(&changes) }),
            None => self.desk.notify(Level::Info, "No files have changed."),
        }
    }
}
