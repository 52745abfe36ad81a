//! `coder-tui exec`: everything is checked before the first request.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::args::{Common, Exec};
use crate::config::{Input, Launch};
use crate::frontend::headless::{self, Format};
use crate::protocol::Command;
use crate::{agent, text, tools};

const MAX_INPUT_BYTES: u64 = 4 << 20;

pub async fn run(common: Common, args: Exec) -> Result<u8> {
    let input = match (&args.input, args.task) {
        (Some(path), _) => {
            let bytes = read(path, MAX_INPUT_BYTES)?;
            let (json, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(!is_malformed, "invalid input: it is not UTF-8, nor UTF-16 with a byte order mark");
            Input::parse(&json).context("invalid input")?
        }
        (None, Some(task)) if task == "-" => {
            Input::of_task(text::decode(&read(Path::new("-"), MAX_INPUT_BYTES)?).into_owned())
        }
        (None, task) => Input::of_task(task.unwrap_or_default()),
    };
    let message = input.message()?;
    let folder_is_named = common.folder.is_some() || input.repository_path.is_some();
    let mut launch = Launch { allowed_tools: input.allowed_tools.clone(), ..common.launch(false)? };
    launch.folder = input.repository_path.clone().unwrap_or(launch.folder);
    input.merge_into(&mut launch.flags)?;
    let stored =
        args.resume.map(|id| super::sessions::reopen(&mut launch, folder_is_named, &id, args.fork)).transpose()?;
    let settings = launch.resolve()?;
    if let Some((_, fault)) = launch.allowed_tools.as_deref().and_then(tools::unknown) {
        bail!("allowed_tools: {fault}");
    }
    settings.endpoint.require_key()?;

    super::start_logging(&launch.home);
    let (connection, agent) = agent::start(settings, stored)?;
    let format = if args.events {
        Format::Events
    } else if args.json {
        Format::Json
    } else {
        Format::Text
    };
    super::finish(headless::run(connection, Command::Send(message), format).await, agent).await
}

/// From a file, a pipe or, for `-`, standard input.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).context(name.clone())?)
    };
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).context(name.clone())?;
    ensure!(bytes.len() as u64 <= limit, "{name} is over the limit of {}", text::size(limit));
    Ok(bytes)
}
