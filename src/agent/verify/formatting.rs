//! Mends a failed format check without the model, and only on the lines that the turn changed.

use crate::agent::conversation::Conversation;
use crate::edit::{self, Content, FileEdit, Proposal};
use crate::exec::{Confinement, ExitReason, JobSpec};
use crate::logging::LogError;
use crate::policy::Ruling;
use crate::protocol::{CallKind, Level};
use crate::runtime::{AppliedEdit, CallHandle, EditError, Runtime, ShellCommand};
use crate::text;
use crate::tools::{ToolError, ToolOutput};
use crate::validate::{self, Check};

const MAX_FILES_FORMATTED: usize = 100;

/// Makes an ordinary edit of it, which is reviewed like the model's. Returns whether one was applied.
pub async fn format_changes(
    runtime: &Runtime,
    conversation: &mut Conversation,
    check: &Check,
    changes: &[FileEdit],
) -> bool {
    let mut files = Vec::new();
    for change in changes.iter().filter(|change| change.path.starts_with(&check.folder)).take(MAX_FILES_FORMATTED) {
        files.extend(format_file(runtime, check, change).await.filter(FileEdit::changes_something));
    }
    if files.is_empty() {
        return false;
    }
    let proposal = Proposal { files, notes: Vec::new() };
    let names = runtime.editor.file_names(&proposal);
    let mut call = runtime.env.events.new_call("format", CallKind::Edit, "");
    call.describe(CallKind::Edit, format!("edit {}", text::list(&names, 5)), names);
    match apply(runtime, proposal, &call).await {
        Ok(applied) => {
            runtime.env.events.notify(Level::Info, format!("Formatted the changed lines for `{}`.", check.command));
            conversation.push_note(&format!("The program formatted your changes. {}", applied.for_model));
            true
        }
        Err(error) => {
            call.finish(false, ToolOutput::from(ToolError::from(error)).summary);
            false
        }
    }
}

async fn apply(runtime: &Runtime, proposal: Proposal, call: &CallHandle) -> Result<AppliedEdit, EditError> {
    let approved = runtime.editor.approve(proposal, call).await?;
    runtime.editor.commit(approved, call).await
}

/// Returns `None` if there is no formatter for the file, or if it may not run or fails.
async fn format_file(runtime: &Runtime, check: &Check, change: &FileEdit) -> Option<FileEdit> {
    let Runtime { services, env, approver, .. } = runtime;
    let formatter = validate::formatter(check, &change.path)?;
    // The check that runs the same tool has been approved, but a rule may deny this use of it.
    if approver.ruling(&ShellCommand::parse(env, &formatter, check.folder.clone())).await == Ruling::Deny {
        return None;
    }
    let current = Content::read(&change.path).log_error("cannot read a file to format")?;
    let result = tempfile::NamedTempFile::new().log_error("cannot make a file for the formatter")?;
    let command = format!("{formatter} > {}", shlex::try_quote(result.path().to_str()?).ok()?);
    let started = services.jobs.runner().start(JobSpec::new(&command, &check.folder, &Confinement::default())).await;
    let exit =
        started.log_error("cannot start the formatter")?.finish(env.settings.command_timeout, &env.cancel, drop).await;
    let formatted = std::fs::read(result.path()).log_error("cannot read the formatter's output")?;
    if exit != ExitReason::Exited(0) || formatted.is_empty() {
        tracing::warn!(?exit, "the formatter gave no result");
        return None;
    }
    let original = change.before.bytes().map_or(&[][..], |bytes| bytes);
    let after = current.with_bytes(edit::format_edited_lines(original, current.bytes()?, &formatted)?);
    Some(FileEdit::new(change.path.clone(), current, after))
}
