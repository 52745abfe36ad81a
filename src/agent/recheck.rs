//! Checks changes outside a turn, with no model: for `/check`, and for what a turn has left for afterwards.

use super::conversation::Conversation;
use super::verify::{self, Conclusion, Depth, Judge};
use crate::edit::{ChangeLog, FileEdit};
use crate::protocol::{Event, Level, Verdict};
use crate::runtime::Runtime;

/// Judges the changes from checkpoint `first` on, or else the latest, and shows the report. Returns false if interrupted.
pub async fn run(runtime: &Runtime, conversation: &mut Conversation, first: Option<usize>) -> bool {
    let Runtime { services, env, .. } = runtime;
    services.changes.sync().await;
    let changes = match first {
        Some(first) => services.changes.read(|log| log.changes_since(first)).await,
        None => services.changes.read(ChangeLog::latest_changes).await,
    };
    // The user may have gone on from the agent's version, and it is their files that the checks will see.
    let changes: Vec<FileEdit> = changes.into_iter().filter_map(FileEdit::up_to_now).collect();
    if changes.is_empty() {
        if first.is_none() {
            env.events.notify(
                Level::Info,
                "The agent has changed nothing. To check your own changes, run `coder-tui verify`.",
            );
        }
        return true;
    }
    env.events.show(Event::BackgroundCheck { is_running: true });
    let conclusion =
        Judge::new(runtime, Depth::CompleteInView).conclude(&verify::subject(changes, runtime, conversation)).await;
    env.events.show(Event::BackgroundCheck { is_running: false });
    if env.cancel.is_cancelled() {
        return false;
    }
    let report = env.events.report();
    tracing::info!(verdict = ?report.verdict, "the checks finished");
    env.events.show(Event::Rechecked(Box::new(report)));
    if conclusion.verdict == Verdict::Failed {
        conversation.push_note(&format!("After your turn, the program ran all the checks. {}", conclusion.explanation));
        env.events.notify(Level::Warning, "The model is told of this failure with your next message.");
    }
    tell_model(conversation, &conclusion);
    true
}

/// Passes on what the tests say of the change. The model reads it with its next request.
pub fn tell_model(conversation: &mut Conversation, conclusion: &Conclusion) {
    if !conclusion.news.is_empty() {
        conversation.push_note(&format!("What the tests say of your changes:\n{}", conclusion.news.join("\n")));
    }
}
