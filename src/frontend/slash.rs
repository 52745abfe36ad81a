//! The built-in `/` commands, which the screen and editors share.

use crate::protocol::{Command, TaskCommand};
use crate::text;

/// What a slash command asks for. Only the screen acts on anything but `Agent`.
pub enum Request {
    Agent(Command),
    Help,
    Status,
    Cost,
    Features,
    /// The text says what to copy.
    Copy(String),
    ToggleMouse,
    Quit,
}

/// A built-in command.
pub struct BuiltIn {
    pub name: &'static str,
    pub help: &'static str,
    /// What may follow the name, for an editor to show as a placeholder.
    pub hint: Option<&'static str>,
    /// An editor has its own ways to show help, to switch sessions and to quit, so it gets only some commands.
    pub is_in_editors: bool,
    /// Makes the request, given the text that followed the name.
    pub request: fn(String) -> Request,
}

pub const BUILT_IN: &[BuiltIn] = {
    use Request::Agent;
    &[
        on_screen("help", "keys and commands", |_| Request::Help),
        everywhere("diff", "the last turn's changes; `/diff session` for all", |scope| {
            Agent(Command::Diff { whole_session: !scope.is_empty() })
        })
        .taking("session"),
        everywhere("check", "check this session's changes, and your own", |_| Agent(Command::Check)),
        everywhere("undo", "take the last turn's changes back", |_| Agent(Command::Undo)),
        everywhere("redo", "bring back what /undo took back", |_| Agent(Command::Redo)),
        everywhere("rewind", "go back to before a message", |_| Agent(Command::Rewind)),
        on_screen("new", "start a new conversation", |_| Agent(Command::NewConversation)),
        on_screen("clear", "the same as /new", |_| Agent(Command::NewConversation)),
        on_screen("resume", "reopen an earlier session", |_| Agent(Command::Resume { fork: false })),
        everywhere("compact", "summarise the conversation to free room", |focus| Agent(Command::Compact(focus)))
            .taking("what to dwell on"),
        everywhere("context", "what fills the context, and the last summary", |_| Agent(Command::ShowContext)),
        on_screen("status", "context and spending", |_| Request::Status),
        everywhere("model", "switch the model or the provider", |words| Agent(Command::SwitchModel(words)))
            .taking("a provider, a model or both"),
        everywhere("effort", "set how hard the model reasons", |words| Agent(Command::SwitchEffort(words)))
            .taking("a level"),
        everywhere("remember", "keep a note for later sessions", |note| Agent(Command::Remember(note)))
            .taking("the note"),
        on_screen("memory", "see, edit or forget the notes", |words| Agent(Command::Memory(words))),
        on_screen("spawn", "start a task in the background; `--attempts N` tries it N times", |words| {
            Agent(Command::Task(TaskCommand::Spawn(words)))
        }),
        on_screen("tasks", "open, stop or discard a background task", |words| {
            Agent(Command::Task(TaskCommand::Manage(words)))
        }),
        on_screen("merge", "review a task's changes, and bring them in", |name| {
            Agent(Command::Task(TaskCommand::Merge(name)))
        }),
        on_screen("features", "the feature board; `/features run` builds the list in the background", |words| {
            match words.strip_prefix("run") {
                Some(options) => Agent(Command::Task(TaskCommand::RunFeatures(options.to_owned()))),
                None => Request::Features,
            }
        }),
        everywhere("permissions", "see and change the rules", |words| Agent(Command::Permissions(words)))
            .taking("allow RULE, or deny RULE"),
        everywhere("trust", "apply this project's own settings", |_| Agent(Command::Trust)),
        everywhere("jobs", "see or stop background commands", |_| Agent(Command::Jobs)),
        on_screen("cost", "spending and cache hits", |_| Request::Cost),
        on_screen("copy", "copy the last answer; `/copy code` or `/copy command`", Request::Copy),
        on_screen("mouse", "give the mouse to the terminal, or take it back", |_| Request::ToggleMouse),
        on_screen("quit", "leave", |_| Request::Quit),
        on_screen("exit", "the same as /quit", |_| Request::Quit),
    ]
};

const fn everywhere(name: &'static str, help: &'static str, request: fn(String) -> Request) -> BuiltIn {
    BuiltIn { name, help, hint: None, is_in_editors: true, request }
}

const fn on_screen(name: &'static str, help: &'static str, request: fn(String) -> Request) -> BuiltIn {
    BuiltIn { is_in_editors: false, ..everywhere(name, help, request) }
}

impl BuiltIn {
    const fn taking(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

/// A command as the user typed it.
pub struct Invocation<'a> {
    pub name: &'a str,
    pub arguments: &'a str,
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

impl Invocation<'_> {
    /// Whether an editor may run it, as it may any command that is not built in.
    pub fn is_in_editors(&self) -> bool {
        BUILT_IN.iter().all(|command| command.is_in_editors || !command.name.eq_ignore_ascii_case(self.name))
    }

    /// Finds the command among the built-in ones and then among `custom`, which holds names and descriptions. The error
    /// is a message for the user.
    pub fn resolve(&self, custom: &[(String, String)]) -> Result<Request, String> {
        let name = self.name.to_lowercase();
        let arguments = self.arguments.to_owned();
        if let Some(command) = BUILT_IN.iter().find(|command| command.name == name) {
            return Ok((command.request)(arguments));
        }
        if custom.iter().any(|(known, _)| *known == name) {
            return Ok(Request::Agent(Command::Custom(name, arguments)));
        }
        let names = BUILT_IN.iter().map(|command| command.name).chain(custom.iter().map(|(name, _)| name.as_str()));
        let advice = match text::nearest(&name, names) {
            Some(nearest) => format!("did you mean /{nearest}?"),
            None => "type / to see them.".to_owned(),
        };
        Err(format!("There is no command /{name}; {advice}"))
    }
}
