//! `shell` runs a command in the sandbox.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::edit_call::{EditCall, EditRequest};
use super::tool::{parse_arguments, spec};
use super::{CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput, apply_patch};
use crate::config::{Access, Settings};
use crate::edit::{Document, MAX_FILE_BYTES};
use crate::exec::ExitReason;
use crate::llm::{Call, ToolSpec};
use crate::policy::Needs;
use crate::protocol::{CallKind, Mode};
use crate::runtime::{CallHandle, FileView, Runtime, ShellCommand, TurnEnv};
use crate::text::redact::MASK;
use crate::text::{self, pattern};

const DESCRIPTION: &str = "Run a bash command in a fresh shell without input. The sandbox allows writes to the workspace and temp, and loopback; say in `needs` if it must have more.";
/// Linux refuses a single argument of more than 128 KiB.
const MAX_COMMAND_BYTES: usize = 120_000;
/// A command may be refused one thing after another, such as a database and then a cache.
const MAX_RETRIES: usize = 3;
const MAX_FILES_VIEWED: usize = 50;
/// A command that shows more lines of a file than this counts as a deliberate read of it.
const MAX_LINES_OF_A_GLIMPSE: usize = 20;

pub struct Shell;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    command: String,
    workdir: Option<String>,
    timeout_s: Option<f64>,
    /// Return at once
    background: Option<bool>,
    needs: Option<Needs>,
}

struct ShellCall {
    command: ShellCommand,
}

impl Tool for Shell {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("shell", DESCRIPTION)
    }

    fn prepare(&self, call: &Call, context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        let args: Args = parse_arguments(call)?;
        let env = &context.runtime.env;
        let folder = env.workspace.resolve(args.workdir.as_deref().unwrap_or("."));
        if !folder.is_dir() {
            return Err(ToolError::Failed(format!("workdir {} is not a folder", env.workspace.show(&folder))));
        }
        let command = ShellCommand::parse(env, &args.command, folder);
        if let Some((source, folder)) = command.script().as_patch()
            && !args.command.contains('\0')
        {
            let request = EditRequest::Patch { source: source.to_owned(), folder: folder.to_owned() };
            return Ok(Box::new(EditCall::new(request)));
        }
        ensure_runnable(&command).map_err(ToolError::Failed)?;

        let mut command = command.with_needs(args.needs).in_background(args.background == Some(true));
        if let Some(seconds) = args.timeout_s
            && seconds > 0.0
        {
            let longest = longest_timeout(&env.settings);
            command = command.with_timeout(Duration::from_secs_f64(seconds.min(longest.as_secs_f64())));
        }
        Ok(Box::new(ShellCall { command }))
    }
}

/// The most time that the model may give one call.
pub fn longest_timeout(settings: &Settings) -> Duration {
    settings.command_timeout.max(settings.check_timeout)
}

/// Tells the model how to give more time to a command that has run out of `limit`.
fn advice_on_time(limit: Duration, settings: &Settings) -> String {
    let longest = longest_timeout(settings);
    let more = if limit < longest { format!("timeout_s (up to {}), or ", longest.as_secs()) } else { String::new() };
    format!("\n[If it needs longer, use {more}background: true and then read_output with wait_s.]")
}

fn ensure_runnable(command: &ShellCommand) -> Result<(), String> {
    let text = command.text();
    if text.trim().is_empty() || text.contains('\0') || text.len() > MAX_COMMAND_BYTES {
        Err(format!("a command is text of 1 to {MAX_COMMAND_BYTES} bytes, without NUL"))
    } else if text.contains(MASK) && !command.is_read_only() {
        Err(format!(
            "{MASK} stands for a secret that you cannot see, and a command could write it over the real one; edit such a file with apply_patch"
        ))
    } else if command.script().parts.iter().any(|part| part.program() == apply_patch::NAME) {
        Err("nothing was run; send the patch by itself with the apply_patch tool, and other commands after it"
            .to_owned())
    } else {
        Ok(())
    }
}

#[async_trait]
impl PreparedCall for ShellCall {
    fn describe(&self) -> CallDescription {
        let paths = self.command.action().files.iter().map(|file| file.name.clone()).collect();
        CallDescription { paths, ..CallDescription::new(CallKind::Command, self.command.text()) }
    }

    fn is_read_only(&self) -> bool {
        self.command.is_read_only()
    }

    async fn authorize(&mut self, context: &ToolContext, call: &mut CallHandle) -> Result<(), ToolError> {
        Ok(context.runtime.approver.approve(&mut self.command, call).await?)
    }

    async fn run(mut self: Box<Self>, context: &ToolContext, call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let Runtime { env, approver, commands, services, .. } = context.runtime;
        let mut result = commands.run(&self.command, call, &context.focus).await;
        for _ in 0..MAX_RETRIES {
            let Some(denial) = result.denial.take() else { break };
            // A command that really succeeded is not repeated on a guess, or without the user's word.
            let may_have_failed = !result.is_ok() || self.command.script().masks_status;
            let is_worth_asking = denial.is_certain() && services.permissions.mode() != Mode::Bypass;
            if !may_have_failed && !is_worth_asking || env.cancel.is_cancelled() {
                break;
            }
            let mut retry = call.another_attempt();
            if !approver.approve_retry(&mut self.command, &denial, &retry).await {
                break;
            }
            result = commands.run(&self.command, &mut retry, &context.focus).await;
        }
        if let Some(run) = &result.run
            && let ExitReason::TimedOut(limit) = run.exit_reason
        {
            result.for_model += &advice_on_time(limit, &env.settings);
        }
        let mut output =
            ToolOutput { failed: !result.is_ok(), visited: result.visited, ..ToolOutput::new(result.for_model, "") };
        if self.command.is_read_only() {
            output.file_views = tokio::task::block_in_place(|| file_views(&self.command, &result.excerpt, env));
            output.visited.extend(output.file_views.iter().map(|view| view.path.clone()));
        }
        Ok(output)
    }
}

/// Works out which lines of which files a read-only command has shown, so that the model may patch them without another
/// read. The candidates are the files that the command named, and those whose names it printed.
fn file_views(command: &ShellCommand, shown: &str, env: &TurnEnv) -> Vec<FileView> {
    // This is what `grep`, `cat -n` and `diff` put before a line: a file's name, a line number or a sign.
    let line_prefix = pattern!(r"^(?:(\S+?)[:-])??\s*\d+[:\t-]|^(\S+?):|^[+ ]");
    let mut printed_lines = HashSet::new();
    let mut paths = BTreeSet::new();
    for line in shown.lines() {
        printed_lines.insert(line.trim());
        printed_lines.insert(line_prefix.splitn(line, 2).last().unwrap_or(line).trim());
        let name_in_prefix = || Some(line_prefix.captures(line)?.iter().skip(1).flatten().next()?.as_str());
        if let Some(name) = line.strip_prefix("+++ b/").or_else(name_in_prefix) {
            paths.insert(name);
        }
    }
    let named = command.action().files.iter().filter(|file| file.access == Access::Read).map(|file| file.path.clone());
    let printed = paths.iter().map(|name| env.workspace.resolve(name));
    let files: BTreeSet<PathBuf> = named.chain(printed).filter(|path| path.is_file()).take(MAX_FILES_VIEWED).collect();
    files.into_iter().filter_map(|path| file_view(path, &printed_lines, env)).collect()
}

fn file_view(path: PathBuf, printed_lines: &HashSet<&str>, env: &TurnEnv) -> Option<FileView> {
    // A file that is too large or binary cannot be patched either, so nothing is lost by passing over it.
    let bytes: Arc<[u8]> = text::read_bytes(&path, MAX_FILE_BYTES).ok()?.into();
    let texts = Document::parse(&bytes)?.masked_lines(&env.redactor);
    let lines: Vec<usize> = (0..texts.len()).filter(|index| printed_lines.contains(texts[*index].trim())).collect();
    if lines.iter().all(|index| texts[*index].trim().is_empty()) {
        return None;
    }
    let is_deliberate = lines.len() > MAX_LINES_OF_A_GLIMPSE || lines.len() == texts.len();
    Some(FileView { path, bytes, lines, is_deliberate })
}
