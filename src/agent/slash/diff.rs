//! `/diff` shows what the agent has changed. It also runs beside a turn.

use crate::protocol::{Event, Level};
use crate::runtime::{Services, TurnEnv, show_diffs};

/// `first` is the session's first checkpoint.
pub async fn show(services: &Services, env: &TurnEnv, first: usize, whole_session: bool) {
    let (title, changes) = if whole_session {
        ("Changes of this session", services.changes.read(|log| log.changes_since(first)).await)
    } else {
        ("Changes of the last turn", services.changes.read(|log| log.latest_changes(first)).await)
    };
    if changes.is_empty() {
        env.events.notify(Level::Info, "The agent has no changes to show.");
    } else {
        env.events.show(Event::ShowDiff { title: title.to_owned(), files: show_diffs(env, &changes) });
    }
}
