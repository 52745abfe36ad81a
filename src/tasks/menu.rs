//! Asks which task the user means, and what to do with it.

use tokio_util::sync::CancellationToken;

use super::request::Action;
use super::row::{Phase, Row};
use crate::runtime::Prompter;

/// A task as the menu offers it.
pub struct Item {
    name: String,
    description: String,
    actions: Vec<Action>,
}

impl Item {
    pub fn of(row: &Row) -> Self {
        let summary = row.summary();
        let description = format!("{}: {}", summary.state.words(), summary.detail);
        Self { name: summary.name, description, actions: actions_for(row) }
    }
}

/// Returns what can be done with the task in its present state.
pub fn actions_for(row: &Row) -> Vec<Action> {
    match row.phase() {
        Phase::Working => vec![Action::Open, Action::Stop],
        Phase::Waiting | Phase::Merging => vec![Action::Open],
        Phase::Idle if row.task().is_some() => vec![Action::Open, Action::Merge, Action::Discard],
        Phase::Idle => vec![Action::Open, Action::Discard],
    }
}

/// Asks for the task unless there is just one, and for the action unless it is given. A discard is confirmed.
pub async fn choose(
    prompter: &Prompter,
    items: &[Item],
    action: Option<Action>,
    cancel: &CancellationToken,
) -> Option<(Action, String)> {
    let item = if let [only] = items {
        only
    } else {
        let title = action.map_or("Tasks".to_owned(), |action| format!("Which task do you want to {}?", action.word()));
        let labels: Vec<String> = items.iter().map(|item| format!("{} ({})", item.name, item.description)).collect();
        &items[prompter.choose(&title, "", &labels, cancel).await?]
    };
    let action = match action {
        Some(action) => action,
        None => {
            let labels: Vec<&str> = item.actions.iter().map(|action| describe(*action)).collect();
            item.actions[prompter.choose(&item.name, &item.description, &labels, cancel).await?]
        }
    };
    if action == Action::Discard {
        let title = format!("Discard {}?", item.name);
        let options = ["Keep it", "Discard it"];
        if prompter.choose(&title, "Its changes are deleted for good.", &options, cancel).await? == 0 {
            return None;
        }
    }
    Some((action, item.name.clone()))
}

fn describe(action: Action) -> &'static str {
    match action {
        Action::Open => "Open it, to read, answer or steer",
        Action::Merge => "Merge it",
        Action::Stop => "Stop it",
        Action::Discard => "Discard it",
    }
}
