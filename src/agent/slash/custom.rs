//! The slash commands that the user and the project define in Markdown files.

use crate::agent::turn::TurnRequest;
use crate::protocol::{Event, Level};
use crate::runtime::{Services, TurnEnv};
use crate::workspace::library;

/// Tells the front end which commands there are. A faulty one is listed too, so that running it explains the fault.
pub fn announce(services: &Services) {
    let mut commands = Vec::new();
    if services.prompter.is_attended() {
        for (name, command) in library::slash_commands(&services.workspace) {
            commands.push((name, command.map(|command| command.description).unwrap_or_default()));
        }
    }
    services.events.show(Event::Commands(commands));
}

/// Returns the turn that the command stands for, or tells the user why there is none.
pub fn expand(env: &TurnEnv, name: &str, arguments: &str) -> Option<TurnRequest> {
    match library::slash_commands(&env.workspace).remove(name) {
        Some(Ok(command)) => {
            return Some(TurnRequest { message: command.message(arguments), sub_agent: command.agent, merge: None });
        }
        Some(Err(error)) => env.events.notify(Level::Error, format!("{error:#}")),
        None => env.events.notify(Level::Warning, format!("There is no command /{name}.")),
    }
    None
}
