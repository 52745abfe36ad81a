//! `/diff` shows what the agent has changed.

use crate::edit::ChangeLog;
use crate::protocol::{Event, Level};
use crate::runtime::{Services, TurnEnv, show_diffs};

pub async fn show(services: &Services, env: &TurnEnv, whole_session: bool) {
    let (title, changes) = if whole_session {
        ("Changes of this session", services.changes.read(|log| log.changes_since(0)).await)
    } else {
        ("Changes of the last turn", services.changes.read(ChangeLog::latest_changes).await)
    };
    if changes.is_empty() {
        env.events.notify(Level::Info, "No files have changed.");
    } else {
        env.events.show(Event::ShowDiff { title: title.to_owned(), files: show_diffs(env, &changes) });
    }
}
