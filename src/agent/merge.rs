//! The turn that brings a task's changes into the workspace: merged three ways, reviewed, and written as one edit.

use anyhow::Result;

use super::tool_loop::Agent;
use crate::config::PrivateCopy;
use crate::edit::{self, FileEdit, Fitted, Proposal};
use crate::exec::lasting_copy::{self, CopyChanges};
use crate::protocol::{
    Answer, CallKind, DiffLine, Event, Hunk, LabelledDiff, Level, MergeOutcome, MergeRequest, Prompt,
};
use crate::runtime::{Denial, EditError, Runtime, Stop, TurnEnv, show_diffs};
use crate::store::Fact;
use crate::text;

const MAX_CONFLICT_BYTES_FOR_MODEL: usize = 60_000;
/// The options of the prompt come below its diffs, so all sides share this many lines.
const MAX_CONFLICT_LINES_SHOWN: usize = 150;
const MAX_SHOWN_LINE_BYTES: usize = 300;
const MAX_FILES_NAMED: usize = 5;

const NOT_MERGED: &str = "That was a task in a private copy. Its changes were not merged; do not make them yourself.";

/// What becomes of the hunks that conflict.
#[derive(Clone, Copy, PartialEq)]
enum Resolution {
    AskModel,
    KeepMine,
}

/// Why nothing was merged.
enum NotMerged {
    Declined,
    /// The user has commented on the review, as this tells.
    Revise(String),
    Failed(String),
}

/// What was merged, and what is left for the model.
#[derive(Default)]
struct Merged {
    notes: Vec<String>,
    needs_model: bool,
    /// Whether some of the task's work exists only in its copy, although the user has not turned it down.
    is_incomplete: bool,
}

/// Merges, and has the model finish what the user leaves to it. Returns why the model stopped, if it did.
pub async fn run(agent: &mut Agent<'_>, request: &MergeRequest) -> Option<Stop> {
    let runtime = &agent.equipment().runtime;
    let events = &runtime.env.events;
    let summary = &request.summary;
    if !summary.is_empty() {
        events.show(Event::Message(summary.clone()));
    }
    // If nobody waits for the reply, the task just stays.
    let reply = |outcome| _ = request.reply.send(outcome);
    let merged = match merge(runtime, request).await {
        Ok(merged) => merged,
        Err(why) => {
            match why {
                NotMerged::Declined => {}
                NotMerged::Revise(account) => reply(MergeOutcome::Revise(account)),
                NotMerged::Failed(why) => events.add_fact(Fact::Blocker(format!("Nothing was merged: {why}."))),
            }
            agent.conversation().push_note(NOT_MERGED);
            return None;
        }
    };
    let notes = merged.notes.join("\n");
    agent.conversation().push_note(&format!(
        "A task has done that in a private copy, and answered:\n{summary}\nIts changes are merged.\n{notes}"
    ));
    let stop = if merged.needs_model { agent.run_tool_loop().await.err() } else { None };
    if stop.is_none() && !merged.is_incomplete {
        reply(MergeOutcome::Merged);
    }
    stop
}

async fn merge(runtime: &Runtime, request: &MergeRequest) -> Result<Merged, NotMerged> {
    let env = &runtime.env;
    let changes = tokio::task::block_in_place(|| read_changes(env, request));
    let CopyChanges { edits, unreadable } = changes.map_err(|error| NotMerged::Failed(format!("{error:#}")))?;
    let mut merged = Merged { is_incomplete: !unreadable.is_empty(), ..Merged::default() };
    for path in unreadable {
        env.events.warn_of_risk(format!(
            "{} is too large to merge, or cannot be read. The task is kept, and has it in {}.",
            env.workspace.show(&path),
            request.folder.display()
        ));
    }
    let Fitted { proposal, conflicts } = tokio::task::block_in_place(|| edit::fit(&edits));
    if proposal.files.is_empty() && conflicts.is_empty() {
        env.events.notify(Level::Info, "The task has no changes that your files lack.");
        return Ok(merged);
    }
    let names = file_names(env, &conflicts);
    let sides = both_sides(env, &conflicts);
    let resolution = if conflicts.is_empty() { None } else { Some(choose_resolution(runtime, &names, &sides).await?) };
    if !proposal.files.is_empty() {
        apply(runtime, proposal, &mut merged).await?;
    }
    match resolution {
        Some(Resolution::AskModel) => {
            merged.needs_model = true;
            let hunks: String = sides.iter().map(LabelledDiff::to_text).collect();
            merged.notes.push(format!(
                "These hunks of the task are not applied, as the same lines have changed here since it began. Read \
                 the files, and make the task's change while keeping what is there now.\n{}",
                text::clip(&hunks, MAX_CONFLICT_BYTES_FOR_MODEL)
            ));
        }
        Some(Resolution::KeepMine) => {
            env.events.warn_of_risk(format!("The task's conflicting changes to {names} were left out."));
            merged.notes.push(format!("The user left out its changes to {names} that conflict with their own."));
        }
        None => {}
    }
    Ok(merged)
}

fn read_changes(env: &TurnEnv, request: &MergeRequest) -> Result<CopyChanges> {
    lasting_copy::changes(&PrivateCopy::load(&request.folder)?, &env.settings.launch.home)
}

/// Shows the conflicts, and asks what to do about them.
async fn choose_resolution(runtime: &Runtime, names: &str, sides: &[LabelledDiff]) -> Result<Resolution, NotMerged> {
    let Runtime { services, env, .. } = runtime;
    if !services.prompter.is_attended() {
        return Err(NotMerged::Failed(format!("the same lines of {names} have changed here meanwhile")));
    }
    let title = format!("The task conflicts with what has changed since in {names}");
    let options = [
        "Review the rest, then have the model resolve the conflicts",
        "Review the rest, and keep my lines",
        "Merge nothing",
    ];
    let prompt = Prompt::Choose {
        title,
        detail: String::new(),
        diffs: shortened(sides),
        options: options.map(String::from).into(),
    };
    match services.prompter.ask(prompt, &env.cancel).await {
        Some(Answer::Chose(0)) => Ok(Resolution::AskModel),
        Some(Answer::Chose(1)) => Ok(Resolution::KeepMine),
        _ => Err(NotMerged::Declined),
    }
}

async fn apply(runtime: &Runtime, proposal: Proposal, merged: &mut Merged) -> Result<(), NotMerged> {
    let editor = &runtime.editor;
    let names = editor.file_names(&proposal);
    let mut call = runtime.env.events.new_call("merge", CallKind::Edit, "");
    call.describe(CallKind::Edit, format!("merge {}", text::list(&names, MAX_FILES_NAMED)), names);
    let approved = editor.approve_merge(proposal, &call).await?;
    merged.needs_model = approved.has_comments();
    merged.notes.push(editor.commit(approved, &call).await?.for_model);
    Ok(())
}

impl From<EditError> for NotMerged {
    fn from(error: EditError) -> Self {
        match error {
            EditError::Denied(Denial::ChangesRequested(account)) => Self::Revise(account),
            EditError::Denied(Denial::Refused(why)) | EditError::Failed(why) => Self::Failed(why),
            EditError::Denied(_) => Self::Declined,
        }
    }
}

fn file_names(env: &TurnEnv, edits: &[FileEdit]) -> String {
    let names: Vec<String> = edits.iter().map(|edit| env.workspace.show(&edit.path)).collect();
    text::list(&names, MAX_FILES_NAMED)
}

/// Returns both sides of each conflict, with secrets masked.
fn both_sides(env: &TurnEnv, conflicts: &[FileEdit]) -> Vec<LabelledDiff> {
    let mut sides = Vec::new();
    for conflict in conflicts {
        let other_side = tokio::task::block_in_place(|| edit::other_side(conflict));
        for (label, side) in [("Changed by the task", Some(conflict)), ("Changed here since", other_side.as_ref())] {
            let diffs = show_diffs(env, side.map_or(&[], std::slice::from_ref));
            sides.extend(diffs.into_iter().map(|diff| LabelledDiff::new(label, diff)));
        }
    }
    sides
}

/// Gives each side an equal share of the lines, so that a long one does not push the other out.
fn shortened(sides: &[LabelledDiff]) -> Vec<LabelledDiff> {
    let share = MAX_CONFLICT_LINES_SHOWN / sides.len().max(1);
    sides
        .iter()
        .map(|side| LabelledDiff { heading: side.heading.clone(), hunks: first_lines(&side.hunks, share) })
        .collect()
}

/// Returns the first `room` lines of `hunks`, and a note that counts the others.
fn first_lines(hunks: &[Hunk], mut room: usize) -> Vec<Hunk> {
    let clipped =
        |line: &DiffLine| DiffLine { text: text::clip(&line.text, MAX_SHOWN_LINE_BYTES).into_owned(), ..*line };
    let mut shown = Vec::new();
    let mut left_out = 0;
    for Hunk { lines } in hunks {
        let (first, rest) = lines.split_at(lines.len().min(room));
        room -= first.len();
        left_out += rest.len();
        if !first.is_empty() {
            shown.push(Hunk { lines: first.iter().map(clipped).collect() });
        }
    }
    if left_out > 0 {
        shown.push(Hunk::note(format!("… {}", text::count(left_out, "more line"))));
    }
    shown
}
