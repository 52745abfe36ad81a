//! The `/` commands.

use super::app::{App, Effect};
use crate::protocol::{Command, Level};
use crate::text;

type Handler = fn(&mut App, String);

const COMMANDS: &[(&str, &str, Handler)] = &[
    ("help", "keys and commands", |app, _| app.show_help()),
    ("diff", "the last turn's changes; `/diff session` for all", |app, scope| {
        app.send(Command::Diff { whole_session: !scope.is_empty() })
    }),
    ("undo", "take the last turn's changes back", |app, _| app.send(Command::Undo)),
    ("redo", "bring them back", |app, _| app.send(Command::Redo)),
    ("rewind", "go back to before a message", |app, _| app.send(Command::Rewind)),
    ("new", "start a new conversation", |app, _| app.send(Command::NewConversation)),
    ("clear", "the same as /new", |app, _| app.send(Command::NewConversation)),
    ("resume", "reopen an earlier session", |app, _| app.send(Command::Resume { fork: false })),
    ("compact", "summarise the conversation to free room", |app, focus| app.send(Command::Compact(focus))),
    ("context", "where the tokens are, and the last summary", |app, _| app.send(Command::ShowContext)),
    ("status", "context and spending", |app, _| {
        app.show_cost();
        app.send(Command::ShowContext);
    }),
    ("model", "switch the model or the provider", |app, words| app.send(Command::SwitchModel(words))),
    ("effort", "how hard the model reasons", |app, words| app.send(Command::SwitchEffort(words))),
    ("remember", "keep a note for later sessions", |app, text| app.send(Command::Remember(text))),
    ("features", "the feature board", |app, _| app.show_board()),
    ("permissions", "see and change the rules", |app, words| app.send(Command::Permissions(words))),
    ("trust", "apply this project's own settings", |app, _| app.send(Command::Trust)),
    ("jobs", "see or stop background commands", |app, _| app.send(Command::Jobs)),
    ("cost", "spending and cache hits", |app, _| app.show_cost()),
    ("copy", "copy the last answer; `/copy code` or `/copy command`", |app, what| app.copy(&what)),
    ("mouse", "give the mouse to the terminal, or take it back", |app, _| app.effects.push(Effect::ToggleMouse)),
    ("quit", "leave", |app, _| app.effects.push(Effect::Quit)),
    ("exit", "the same as /quit", |app, _| app.effects.push(Effect::Quit)),
];

/// A path such as `/etc/hosts` starts a message, not a command.
pub fn parse(draft: &str) -> Option<(&str, &str)> {
    let (name, rest) =
        draft.strip_prefix('/').map(|line| line.split_once(char::is_whitespace).unwrap_or((line, "")))?;
    (!name.contains(['/', '.'])).then_some((name, rest.trim()))
}

pub fn all(app: &App) -> impl Iterator<Item = (&str, &str)> {
    COMMANDS
        .iter()
        .map(|(name, help, _)| (*name, *help))
        .chain(app.own_commands.iter().map(|(name, help)| (name.as_str(), help.as_str())))
}

/// Returns whether there is such a command.
pub fn run(app: &mut App, name: &str, rest: &str) -> bool {
    let name = name.to_lowercase();
    let is_known = all(app).any(|(known, _)| known == name);
    match COMMANDS.iter().find(|(known, ..)| *known == name) {
        Some((_, _, handler)) => handler(app, rest.to_owned()),
        None if is_known => app.send(Command::Custom(name, rest.to_owned())),
        None => {
            let nearest = text::nearest(&name, all(app).map(|(name, _)| name))
                .map_or("/help lists them.".to_owned(), |name| format!("did you mean /{name}?"));
            app.notify(Level::Warning, format!("There is no command /{name}; {nearest}"));
        }
    }
    is_known
}
