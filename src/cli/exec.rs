//! `coder-tui exec`: runs one task without the interface. All input is checked before the first request is sent.

mod piped_input;

use anyhow::{Context, Result, bail, ensure};

use super::args::{ExecArgs, GlobalArgs};
use super::console;
use super::sessions::{self, ResumeFolder};
use crate::config::{Input, Layer, SandboxChoice, Settings};
use crate::frontend::headless::{self, Format, Output};
use crate::protocol::{Command, Mode};
use crate::workspace::{Workspace, library};
use crate::{agent, tasks, text, tools};

const MAX_INPUT_BYTES: u64 = 4 << 20;

pub async fn run(global: GlobalArgs, args: ExecArgs) -> Result<u8> {
    let input = read_input(&args)?;
    let message = input.message()?;

    let resume_folder = ResumeFolder::unless_named(input.repository_path.as_ref().or(global.folder.as_ref()));
    let worktree_name = global.worktree.clone();
    let mut launch = global.into_launch()?;
    launch.allowed_tools = input.allowed_tools.clone();
    if let Some(folder) = &input.repository_path {
        launch.folder = folder.clone();
    }
    input.merge_into(&mut launch.flags)?;
    if args.disposable {
        make_disposable(&mut launch.flags)?;
    }
    let mut stored = match &args.resume {
        Some(id) => Some(sessions::reopen(&mut launch, resume_folder, id, args.fork)?),
        None => None,
    };
    let _worktree = super::worktree::enter(&mut launch, worktree_name.as_deref())?;
    if args.continues {
        stored = Some(sessions::reopen_most_recent(&mut launch, args.fork)?);
    }
    let mut settings = launch.resolve()?;
    if let Some((_, problem)) = launch.allowed_tools.as_deref().and_then(tools::unknown) {
        bail!("allowed_tools: {problem}");
    }
    settings.endpoint.require_key()?;
    let output = Output::new(output_format(&args), args.report.as_deref())?;
    let opening = opening_command(message.clone(), &settings)?;
    // If the task itself came from standard input, nothing is left there.
    settings.launch.piped_input = piped_input::read()?.map(Into::into);

    super::start_logging(&launch.home);
    tasks::remove_leftovers(&launch.home);
    let (connection, agent) = match args.attempts {
        Some(count @ 2..) => tasks::start_attempts(settings, &message, count)?,
        _ => agent::start(settings, stored)?,
    };
    let result = headless::run(connection, opening, output).await;
    super::wait_for_shutdown(agent).await;
    result
}

fn make_disposable(flags: &mut Layer) -> Result<()> {
    ensure!(
        flags.mode.is_none_or(|mode| mode == Mode::Bypass)
            && flags.sandbox.is_none_or(|kind| kind == SandboxChoice::Off),
        "--disposable asks nothing and has no sandbox, so it cannot be combined with --mode or --sandbox"
    );
    flags.mode = Some(Mode::Bypass);
    flags.sandbox = Some(SandboxChoice::Off);
    flags.is_disposable = true;
    Ok(())
}

/// Reads the task from wherever the arguments say that it is.
fn read_input(args: &ExecArgs) -> Result<Input> {
    if let Some(path) = &args.input {
        let bytes = console::read_file_or_stdin(path, MAX_INPUT_BYTES)?;
        let (json, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_malformed, "invalid input: it is neither UTF-8 nor UTF-16 with a byte order mark");
        return Input::parse(&json).context("invalid input");
    }
    let task = match args.task.as_deref() {
        Some("-") => text::decode(&console::read_stdin(MAX_INPUT_BYTES)?).into_owned(),
        task => task.unwrap_or_default().to_owned(),
    };
    Ok(Input::from_task(task))
}

/// A task such as `/release 1.2` runs the command or skill of that name, if the user or the project has one.
fn opening_command(task: String, settings: &Settings) -> Result<Command> {
    let Some(line) = task.strip_prefix('/') else { return Ok(Command::Send(task)) };
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = name.to_lowercase();
    match library::slash_commands(&Workspace::of(settings)).remove(&name).transpose()? {
        Some(_) => Ok(Command::Custom(name, arguments.trim().to_owned())),
        None => Ok(Command::Send(task)),
    }
}

fn output_format(args: &ExecArgs) -> Format {
    if args.events {
        Format::Events
    } else if args.json {
        Format::Json
    } else {
        Format::Text
    }
}
