//! The rewind picker, which takes the files, the conversation or both back to before an earlier turn.

use super::undo;
use crate::agent::conversation::{Conversation, TurnStart};
use crate::protocol::{Event, Level};
use crate::runtime::{Services, TurnEnv};
use crate::text;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Files,
    FilesAndConversation,
    Conversation,
}

impl Scope {
    fn label(self) -> &'static str {
        match self {
            Self::Files => "Files only",
            Self::FilesAndConversation => "Files and conversation",
            Self::Conversation => "Conversation only",
        }
    }
}

pub async fn run(services: &Services, env: &TurnEnv, conversation: &mut Conversation) {
    let turns = conversation.turns();
    if turns.is_empty() {
        return env.events.notify(Level::Info, "Nothing to rewind.");
    }
    let latest_first: Vec<String> = turns.iter().rev().map(label).collect();
    let Some(steps_back) = services.prompter.choose("Rewind to before", "", &latest_first, &env.cancel).await else {
        return;
    };
    let index = turns.len() - 1 - steps_back;
    let checkpoint = turns[index].checkpoint;
    let Some(scope) = choose_scope(services, env, &turns[index]).await else { return };

    if scope != Scope::Conversation {
        match services.changes.read(|log| log.plan_rewind(checkpoint)).await {
            Ok(Some(mut plan)) => {
                if !undo::restore_files(services, env, &mut plan).await {
                    return;
                }
                if scope == Scope::Files {
                    undo::tell_model(conversation, &plan);
                }
            }
            Ok(None) => env.events.notify(Level::Info, "No files have changed since."),
            Err(error) => return env.events.notify(Level::Error, format!("{error:#}")),
        }
    }
    let notice = match scope {
        Scope::Files => return,
        Scope::FilesAndConversation => "Rewound the files and the conversation; /redo brings the files back.",
        Scope::Conversation => "Rewound the conversation.",
    };
    if let Some(message) = conversation.rewind_to(index) {
        env.events.show(Event::Unsent(message));
        env.events.notify(Level::Info, notice);
    }
}

async fn choose_scope(services: &Services, env: &TurnEnv, turn: &TurnStart) -> Option<Scope> {
    let (detail, scopes) = if turn.history_length.is_some() {
        (label(turn), vec![Scope::Files, Scope::FilesAndConversation, Scope::Conversation])
    } else {
        ("That part of the conversation has been compacted.".to_owned(), vec![Scope::Files])
    };
    let labels: Vec<&str> = scopes.iter().map(|scope| scope.label()).collect();
    Some(scopes[services.prompter.choose("Rewind what?", &detail, &labels, &env.cancel).await?])
}

fn label(turn: &TurnStart) -> String {
    text::fit(&turn.message, 100)
}
