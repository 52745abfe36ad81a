//! Runs the `/` commands on the screen. Their table is in `frontend::slash`.

use super::compositor::Input;
use super::context::{Context, Effect};
use super::keys::Action;
use super::layers::{self, Viewer};
use super::render::last_code_block;
pub use crate::frontend::slash::parse;
use crate::frontend::slash::{BUILT_IN, Invocation, Request};
use crate::protocol::{Command, Level};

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
        let built_in = BUILT_IN.iter().map(|command| CommandHelp { name: command.name, help: command.help });
        built_in.chain(self.custom.iter().map(|(name, help)| CommandHelp { name, help })).collect()
    }
}

/// Runs a command. If there is none of that name, it tells the user so and returns `false`.
pub fn run(cx: &mut Context, invocation: &Invocation) -> bool {
    match invocation.resolve(&cx.slash_commands.custom) {
        Ok(request) => {
            carry_out(cx, request);
            true
        }
        Err(message) => {
            cx.panes.notify(Level::Warning, message);
            false
        }
    }
}

fn carry_out(cx: &mut Context, request: Request) {
    match request {
        Request::Agent(command) => cx.outbox.send(command),
        Request::Help => cx.outbox.dispatch(Input::Shortcut(Action::Help)),
        Request::Status => {
            show_spending(cx);
            cx.outbox.send(Command::ShowContext);
        }
        Request::Cost => show_spending(cx),
        Request::Features => show_board(cx),
        Request::Copy(what) => copy(cx, &what),
        Request::ToggleMouse => cx.outbox.perform(Effect::ToggleMouse),
        Request::Quit => cx.outbox.perform(Effect::Quit),
    }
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
        "command" => transcript.last_command().map(|call| call.title().to_owned()),
        "code" => transcript.last_answer().and_then(|answer| last_code_block(&answer)),
        _ => return cx.outbox.dispatch(Input::Shortcut(Action::Copy)),
    };
    layers::copy(cx, source);
}
