//! Puts the agent's prompts to the user as permission requests, which offer a few options and take no text.

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use agent_client_protocol::v1::schema::PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};
use agent_client_protocol::v1::schema::{self, RequestPermissionOutcome as Outcome, ToolCallStatus};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::calls::{Calls, RowId};
use super::editor::Editor;
use super::markdown::{escape, fence};
use crate::protocol::{Answer, Choice, FileDiff, Grant, HunkState, Preview, Prompt, PromptId, ReviewEvidence};
use crate::text;

/// An editor may draw a request only once, so a review waits this long for its tests before it is asked.
const MAX_PREVIEW_WAIT: Duration = Duration::from_secs(10);
const MAX_LISTED_PLACES: usize = 10;

/// What the user did with a prompt.
#[derive(Clone)]
pub enum Reply {
    Answer(Answer),
    /// They want to answer this question in their own words.
    InWords(String),
    Cancelled,
}

/// The prompts that wait for the user.
pub struct Prompts {
    editor: Editor,
    open: BTreeMap<PromptId, OpenPrompt>,
}

struct OpenPrompt {
    prompt: Prompt,
    preview: Option<Preview>,
    evidence: ReviewEvidence,
    stage: Stage,
}

enum Stage {
    /// The future ends when it is time to ask.
    Waiting(BoxFuture<'static, ()>),
    Asked(BoxFuture<'static, Option<Outcome>>),
}

/// One option of a request.
struct Button {
    label: String,
    kind: schema::PermissionOptionKind,
    reply: Reply,
}

impl Prompts {
    pub fn new(editor: Editor) -> Self {
        Self { editor, open: BTreeMap::new() }
    }

    /// A prompt that is sent again replaces the earlier one, whose request is withdrawn and whose answer is ignored.
    pub fn open(&mut self, id: PromptId, prompt: Prompt, calls: &mut Calls) {
        let wait = if matches!(prompt, Prompt::Review { .. }) { MAX_PREVIEW_WAIT } else { Duration::ZERO };
        let stage = Stage::Waiting(tokio::time::sleep(wait).boxed());
        let open = OpenPrompt { prompt, preview: None, evidence: ReviewEvidence::default(), stage };
        open.show(id, calls);
        self.open.insert(id, open);
    }

    pub fn close(&mut self, id: PromptId) {
        self.open.remove(&id);
    }

    pub fn show_preview(&mut self, id: PromptId, preview: Preview, calls: &mut Calls) {
        let Some(open) = self.open.get_mut(&id) else { return };
        if matches!(open.stage, Stage::Waiting(_)) && !matches!(preview, Preview::Running(_)) {
            open.stage = Stage::Waiting(std::future::ready(()).boxed());
        }
        open.preview = Some(preview);
        open.show(id, calls);
    }

    pub fn show_evidence(&mut self, id: PromptId, evidence: ReviewEvidence, calls: &mut Calls) {
        let Some(open) = self.open.get_mut(&id) else { return };
        open.evidence = evidence;
        open.show(id, calls);
    }

    /// Asks each prompt when its time has come, and returns the next reply. It is safe to drop the future.
    pub async fn next_reply(&mut self, calls: &mut Calls) -> (PromptId, Reply) {
        std::future::poll_fn(|context| {
            for (&id, open) in &mut self.open {
                if let Stage::Waiting(wait) = &mut open.stage
                    && wait.poll_unpin(context).is_ready()
                {
                    open.stage = Stage::Asked(self.editor.ask(calls.as_update(open.row(id)), open.options()));
                }
                if let Stage::Asked(request) = &mut open.stage
                    && let Poll::Ready(outcome) = request.poll_unpin(context)
                {
                    let reply = open.conclude(id, outcome, calls);
                    self.open.remove(&id);
                    return Poll::Ready((id, reply));
                }
            }
            Poll::Pending
        })
        .await
    }
}

impl OpenPrompt {
    fn row(&self, id: PromptId) -> RowId {
        match &self.prompt {
            Prompt::Permission { call, .. } | Prompt::Review { call, .. } | Prompt::Question { call, .. } => {
                RowId::Call(call.id)
            }
            Prompt::Choose { .. } | Prompt::Checklist { .. } => RowId::Prompt(id),
        }
    }

    fn show(&self, id: PromptId, calls: &mut Calls) {
        let row = self.row(id);
        let note = self.note();
        match &self.prompt {
            Prompt::Permission { call, .. } | Prompt::Question { call, .. } => calls.describe(row, call, &[], |row| {
                row.status = ToolCallStatus::Pending;
                row.note = note;
            }),
            Prompt::Review { call, files, .. } => calls.describe(row, call, files, |row| {
                row.status = ToolCallStatus::Pending;
                row.note = note;
                if call.kind.runs_in_shell() {
                    row.kind = schema::ToolKind::Edit;
                    row.title = format!("changes made by {}", call.title);
                }
                // Some editors show only the title and the diff.
                if let Some(preview) = &self.preview {
                    row.title += &format!(" ({})", outcome_of(preview));
                }
            }),
            Prompt::Choose { title, .. } | Prompt::Checklist { title, .. } => calls.change(row, |row| {
                row.title.clone_from(title);
                row.note = note;
            }),
        }
    }

    /// Returns what the user should read before answering, as Markdown.
    fn note(&self) -> String {
        let mut paragraphs = Vec::new();
        match &self.prompt {
            Prompt::Permission { title, subject, reason, rules, .. } => {
                paragraphs.push(escape(&format!("{title} Asks because {reason}.")));
                paragraphs.push(fence("sh", subject));
                if !rules.is_empty() {
                    paragraphs.push(escape(&format!("“Always” adds the rule: {}", rules.join(", "))));
                }
            }
            Prompt::Review { files, reason, .. } => {
                paragraphs.extend(reason.iter().map(|reason| escape(&format!("Asks because {reason}."))));
                paragraphs.extend(self.preview.iter().map(describe_preview));
                paragraphs.extend(describe_untested(files, &self.evidence));
                paragraphs.extend(self.evidence.remarks.iter().map(|remark| escape(remark)));
            }
            Prompt::Question { question, .. } => paragraphs.push(question.clone()),
            Prompt::Choose { detail, diffs, .. } => {
                paragraphs.extend(Some(escape(detail)).filter(|detail| !detail.is_empty()));
                paragraphs.extend(diffs.iter().map(|diff| fence("diff", &diff.to_text())));
            }
            Prompt::Checklist { detail, choices, .. } => {
                paragraphs.push(escape(detail));
                for group in choices.chunk_by(|one, next| one.group == next.group) {
                    paragraphs.push(escape(&group[0].group));
                    paragraphs.push(group.iter().map(checklist_item).collect());
                }
            }
        }
        paragraphs.join("\n\n")
    }

    fn options(&self) -> Vec<schema::PermissionOption> {
        let numbered = buttons(&self.prompt).into_iter().enumerate();
        numbered
            .map(|(index, button)| schema::PermissionOption::new(index.to_string(), button.label, button.kind))
            .collect()
    }

    /// Anything but the choice of an option that was offered counts as a refusal.
    fn conclude(&self, id: PromptId, outcome: Option<Outcome>, calls: &mut Calls) -> Reply {
        let chosen = match outcome {
            Some(Outcome::Cancelled) => return Reply::Cancelled,
            Some(Outcome::Selected(selected)) => selected.option_id.0.parse().ok(),
            _ => None,
        };
        let button = chosen.and_then(|index: usize| buttons(&self.prompt).into_iter().nth(index));
        let button = button.unwrap_or_else(|| Button::refusing("No"));
        if button.kind != RejectOnce {
            calls.change(self.row(id), |row| row.status = ToolCallStatus::InProgress);
        }
        button.reply
    }
}

impl Button {
    fn new(label: impl Into<String>, kind: schema::PermissionOptionKind, answer: Answer) -> Self {
        Self { label: label.into(), kind, reply: Reply::Answer(answer) }
    }

    fn refusing(label: &str) -> Self {
        Self::new(label, RejectOnce, Answer::Reject { comment: None })
    }
}

fn buttons(prompt: &Prompt) -> Vec<Button> {
    let mut buttons = Vec::new();
    match prompt {
        Prompt::Permission { rules, .. } => {
            buttons.push(Button::new("Allow once", AllowOnce, Answer::Allow(Grant::Once)));
            if !rules.is_empty() {
                buttons.push(Button::new("Always in this session", AllowAlways, Answer::Allow(Grant::Session)));
                buttons.push(Button::new("Always in this project", AllowAlways, Answer::Allow(Grant::Project)));
            }
            buttons.push(Button::refusing("Deny"));
        }
        Prompt::Review { call, files, reason } => {
            let apply = |rest_of_turn| Answer::Apply {
                ticks: files.iter().map(|file| vec![true; file.hunks.len()]).collect(),
                rest_of_turn,
                comment: None,
                hunk_comments: Vec::new(),
            };
            // What a command has changed is on disk already.
            let [yes, no] = if call.kind.runs_in_shell() { ["Keep", "Put back"] } else { ["Apply", "Reject"] };
            buttons.push(Button::new(yes, AllowOnce, apply(false)));
            if reason.is_none() {
                buttons.push(Button::new(
                    format!("{yes}, with the rest of this turn's edits"),
                    AllowAlways,
                    apply(true),
                ));
            }
            buttons.push(Button::refusing(no));
        }
        Prompt::Question { question, options, .. } => {
            buttons.extend(options.iter().map(|option| Button::new(option, AllowOnce, Answer::Text(option.clone()))));
            let reply = Reply::InWords(question.clone());
            buttons.push(Button { label: "Answer in my own words".to_owned(), kind: RejectOnce, reply });
        }
        Prompt::Choose { options, .. } => {
            for (index, option) in options.iter().enumerate() {
                buttons.push(Button::new(option, AllowOnce, Answer::Chose(index)));
            }
            buttons.push(Button::refusing("Cancel"));
        }
        Prompt::Checklist { choices, .. } => {
            let ticks: Vec<bool> = choices.iter().map(|choice| choice.ticked).collect();
            if ticks.contains(&true) {
                buttons.push(Button::new("The ticked ones", AllowOnce, Answer::Checked(ticks.clone())));
            }
            if ticks.contains(&false) {
                buttons.push(Button::new("All, ticked or not", AllowOnce, Answer::Checked(vec![true; ticks.len()])));
            }
            buttons.push(Button::refusing("Cancel"));
        }
    }
    buttons
}

fn outcome_of(preview: &Preview) -> &'static str {
    match preview {
        Preview::Running(_) => "tests running",
        Preview::Passes(_) => "tests pass",
        Preview::Fails(_) => "tests fail",
        Preview::Unavailable(_) => "not tested",
    }
}

fn describe_preview(preview: &Preview) -> String {
    let (Preview::Running(detail) | Preview::Passes(detail) | Preview::Fails(detail) | Preview::Unavailable(detail)) =
        preview;
    format!("**With this edit: {}.** {}", outcome_of(preview), escape(detail))
}

fn describe_untested(files: &[FileDiff], evidence: &ReviewEvidence) -> Option<String> {
    let mut places = Vec::new();
    for (file, states) in files.iter().zip(&evidence.hunks) {
        for (hunk, state) in file.hunks.iter().zip(states) {
            if *state == Some(HunkState::Untested) {
                places.push(format!("{}:{}", file.path, hunk.line_number(None)));
            }
        }
    }
    if places.is_empty() {
        return None;
    }
    Some(escape(&format!("Untested: no test runs all that changes in {}.", text::list(&places, MAX_LISTED_PLACES))))
}

fn checklist_item(choice: &Choice) -> String {
    format!("- [{}] {}\n", if choice.ticked { 'x' } else { ' ' }, escape(&choice.label))
}
