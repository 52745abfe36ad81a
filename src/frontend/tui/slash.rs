//! The `/` commands.

use super::compositor::Input;
use super::context::{Context, Effect};
use super::keys::Action;
use super::layers::{self, Viewer};
use super::render::last_code_block;
use crate::protocol::{Command, Level};
use crate::text;

/// Runs a command, given the text that followed its name.
type Handler = fn(&mut Context, String);

/// Each built-in command's name, description and handler.
const BUILT_IN: &[(&str, &str, Handler)] = &[
    ("help", "keys and commands", |cx, _| cx.outbox.dispatch(Input::Shortcut(Action::Help))),
    ("diff", "the last turn's changes; `/diff session` for all", |cx, scope| {
        cx.outbox.send(Command::Diff { whole_session: !scope.is_empty() });
    }),
    ("check", "run the checks on the last changes again", |cx, _| send_afresh(cx, Command::Check)),
    ("undo", "take the last turn's changes back", |cx, _| send_afresh(cx, Command::Undo)),
    ("redo", "bring back what /undo took back", |cx, _| send_afresh(cx, Command::Redo)),
    ("rewind", "go back to before a message", |cx, _| send_afresh(cx, Command::Rewind)),
    ("new", "start a new conversation", |cx, _| cx.outbox.send(Command::NewConversation)),
    ("clear", "the same as /new", |cx, _| cx.outbox.send(Command::NewConversation)),
    ("resume", "reopen an earlier session", |cx, _| cx.outbox.send(Command::Resume { fork: false })),
    ("compact", "summarise the conversation to free room", |cx, focus| cx.outbox.send(Command::Compact(focus))),
    ("context", "what fills the context, and the last summary", |cx, _| cx.outbox.send(Command::ShowContext)),
    ("status", "context and spending", |cx, _| {
        show_spending(cx);
        cx.outbox.send(Command::ShowContext);
    }),
    ("model", "switch the model or the provider", |cx, words| cx.outbox.send(Command::SwitchModel(words))),
    ("effort", "set how hard the model reasons", |cx, words| cx.outbox.send(Command::SwitchEffort(words))),
    ("remember", "keep a note for later sessions", |cx, note| cx.outbox.send(Command::Remember(note))),
    ("features", "the feature board", |cx, _| show_board(cx)),
    ("permissions", "see and change the rules", |cx, words| cx.outbox.send(Command::Permissions(words))),
    ("trust", "apply this project's own settings", |cx, _| cx.outbox.send(Command::Trust)),
    ("jobs", "see or stop background commands", |cx, _| cx.outbox.send(Command::Jobs)),
    ("cost", "spending and cache hits", |cx, _| show_spending(cx)),
    ("copy", "copy the last answer; `/copy code` or `/copy command`", |cx, what| copy(cx, &what)),
    ("mouse", "give the mouse to the terminal, or take it back", |cx, _| cx.outbox.perform(Effect::ToggleMouse)),
    ("quit", "leave", |cx, _| cx.outbox.perform(Effect::Quit)),
    ("exit", "the same as /quit", |cx, _| cx.outbox.perform(Effect::Quit)),
];

/// A command as the user typed it.
pub struct Invocation<'a> {
    pub name: &'a str,
    pub arguments: &'a str,
}

/// A command as the menu and the help list it.
pub struct CommandHelp<'a> {
    pub name: &'a str,
    pub help: &'a str,
}

/// The commands of this session: the built-in ones and the user's own.
pub struct SlashCommands {
    /// The names and descriptions of the commands that are not built in.
    custom: Vec<(String, String)>,
    render_board: Box<dyn Fn() -> anyhow::Result<String>>,
}

impl SlashCommands {
    pub fn new(render_board: Box<dyn Fn() -> anyhow::Result<String>>) -> Self {
        Self { custom: Vec::new(), render_board }
    }

    pub fn set_custom(&mut self, custom: Vec<(String, String)>) {
        self.custom = custom;
    }

    pub fn all(&self) -> Vec<CommandHelp<'_>> {
        let built_in = BUILT_IN.iter().map(|(name, help, _)| CommandHelp { name, help });
        built_in.chain(self.custom.iter().map(|(name, help)| CommandHelp { name, help })).collect()
    }
}

/// Reads a draft as a command. One that starts with a path, such as `/etc/hosts`, is a message instead.
pub fn parse(draft: &str) -> Option<Invocation<'_>> {
    let line = draft.strip_prefix('/')?;
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if name.contains(['/', '.']) {
        return None;
    }
    Some(Invocation { name, arguments: arguments.trim() })
}

/// Runs a command. If there is none of that name, it tells the user so and returns `false`.
pub fn run(cx: &mut Context, invocation: &Invocation) -> bool {
    let name = invocation.name.to_lowercase();
    let arguments = invocation.arguments.to_owned();
    if let Some((_, _, handler)) = BUILT_IN.iter().find(|(known, ..)| *known == name) {
        handler(cx, arguments);
        return true;
    }
    let names: Vec<&str> = cx.slash_commands.all().iter().map(|command| command.name).collect();
    if names.contains(&name.as_str()) {
        cx.outbox.send(Command::Custom(name, arguments));
        return true;
    }
    let advice = match text::nearest(&name, names) {
        Some(nearest) => format!("did you mean /{nearest}?"),
        None => "/help lists them.".to_owned(),
    };
    cx.panes.notify(Level::Warning, format!("There is no command /{name}; {advice}"));
    false
}

/// Sends a command, such as an undo, after which the last diff and output would mislead.
pub fn send_afresh(cx: &mut Context, command: Command) {
    if !cx.status.is_in_turn() {
        cx.panes.clear_diff_and_output();
    }
    cx.outbox.send(command);
}

fn show_spending(cx: &mut Context) {
    cx.panes.notify(Level::Info, cx.status.spending());
}

fn show_board(cx: &mut Context) {
    match (cx.slash_commands.render_board)() {
        Ok(board) => cx.outbox.open(Viewer::of_text("Features", &board)),
        Err(error) => cx.panes.notify(Level::Warning, format!("{error:#}")),
    }
}

fn copy(cx: &mut Context, what: &str) {
    let transcript = cx.panes.transcript();
    let source = match what {
        "command" => transcript.last_command(),
        "code" => transcript.last_answer().and_then(|answer| last_code_block(&answer)),
        _ => return cx.outbox.dispatch(Input::Shortcut(Action::Copy)),
    };
    layers::copy(cx, source);
}
