//! Turns the agent's events into the conversation that the editor draws. Text that has been sent cannot be taken back.

use agent_client_protocol::v1::schema::{self, SessionUpdate, ToolCallStatus};

use super::calls::{Calls, RowId};
use super::editor::Editor;
use super::markdown::{self, escape};
use crate::protocol::{CallInfo, Event, FileDiff, Level, Plan, Report, StepStatus};
use crate::text;

const MAX_SHOWN_TEXT_BYTES: usize = 64 << 10;

pub struct Transcript {
    editor: Editor,
    calls: Calls,
    /// What has been sent of the model's current message.
    streamed: String,
    /// Whether the agent has said anything since the user's last message.
    has_spoken: bool,
    /// The latest report. It is shown when no check is left that could replace it.
    report: Option<Box<Report>>,
    cost_usd: Option<f64>,
}

impl Transcript {
    pub fn new(editor: Editor) -> Self {
        let calls = Calls::new(editor.clone());
        Self { editor, calls, streamed: String::new(), has_spoken: false, report: None, cost_usd: None }
    }

    pub fn calls(&mut self) -> &mut Calls {
        &mut self.calls
    }

    /// Shows a stored session, with the user's own messages, which the editor otherwise draws by itself.
    pub fn replay(&mut self, mut events: Vec<Event>) {
        // The agent clears the screen before it replays.
        let start = events.iter().position(|event| matches!(event, Event::Rewound(_))).map_or(0, |index| index + 1);
        for (number, event) in join_deltas(events.split_off(start)).into_iter().enumerate() {
            match event {
                Event::UserMessage(text) => {
                    self.editor.update(SessionUpdate::UserMessageChunk(chunk(&text)));
                    self.begin_reply();
                }
                Event::Applied { call, files } => {
                    let title = format!("edit {}", text::list(&call.paths, 5));
                    self.show_edit(RowId::StoredEdit(number), &CallInfo { title, ..call }, &files);
                }
                event => self.show(event),
            }
        }
        self.end_turn();
    }

    /// Call this after a message of the user's.
    pub fn begin_reply(&mut self) {
        self.has_spoken = false;
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::TurnStarted => drop(self.end_turn()),
            Event::Requesting => self.streamed.clear(),
            Event::TextDelta(piece) => self.stream(&piece),
            Event::Message(text) => self.finish_message(&text),
            Event::ReasoningDelta(piece) if !piece.is_empty() => {
                self.editor.update(SessionUpdate::AgentThoughtChunk(chunk(&piece)));
            }
            Event::Retrying { attempt, wait_ms, reason } => {
                self.remark(&format!("{reason}; retry {attempt} in {:.1} s.", wait_ms as f64 / 1000.0));
                self.streamed.clear();
            }
            Event::Plan(plan) => self.editor.update(SessionUpdate::Plan(plan_entries(&plan))),
            Event::CallStarted(call) => self.calls.describe(RowId::Call(call.id), &call, &[], |row| {
                row.status = ToolCallStatus::InProgress;
                row.note.clear();
            }),
            Event::Output { id, tail } if self.calls.has(RowId::Call(id)) => {
                self.calls.change(RowId::Call(id), |row| row.output = tail);
            }
            Event::CallFinished { id, ok, summary, .. } if self.calls.has(RowId::Call(id)) => {
                self.calls.change(RowId::Call(id), |row| {
                    row.status = if ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
                    row.note = escape(&summary);
                });
            }
            Event::Applied { call, files } => self.show_edit(RowId::Call(call.id), &call, &files),
            Event::Usage { total, .. } => self.cost_usd = total.cost_usd,
            Event::ContextUsed { tokens, window } => {
                let cost = self.cost_usd.map(|amount| schema::Cost::new(amount, "USD"));
                self.editor.update(SessionUpdate::UsageUpdate(schema::UsageUpdate::new(tokens, window).cost(cost)));
            }
            Event::Notice(Level::Info, text) => self.remark(&text),
            Event::Notice(_, text) => self.remark(&format!("⚠ {text}")),
            Event::Unsent(text) => self.remark(&format!("Not in the conversation: {}", text::fit(&text, 200))),
            Event::ShowDiff { title, files } => {
                self.say(&format!("**{}**\n\n{}", escape(&title), markdown::diff(&files)));
            }
            Event::ShowText { title, text } => {
                let block = markdown::fence("", &text::clip(&text, MAX_SHOWN_TEXT_BYTES));
                self.say(&format!("**{}**\n\n{block}", escape(&title)));
            }
            Event::Rewound(turn) => {
                self.remark(&format!("The model has forgotten the conversation from your message {} on.", turn + 1));
            }
            Event::Compacted { before, after, .. } => {
                self.remark(&format!("Compacted from {before} to {after} tokens."));
            }
            Event::TurnFinished(report) | Event::Rechecked(report) | Event::Checked(report) => {
                self.report = Some(report);
            }
            _ => {}
        }
    }

    /// Closes the turn with its verdict and evidence, and returns its report if it has one.
    pub fn end_turn(&mut self) -> Option<Box<Report>> {
        self.calls.end_turn();
        let report = self.report.take()?;
        let closing = markdown::report(&report);
        if !closing.is_empty() {
            self.say(&closing);
        }
        Some(report)
    }

    /// Shows the program's own words, set off from the model's.
    pub fn remark(&mut self, text: &str) {
        self.say(&format!("> {}", escape(text).replace('\n', "\n> ")));
    }

    /// Shows Markdown as a paragraph of its own.
    pub fn say(&mut self, markdown: &str) {
        let separator = if self.has_spoken { "\n\n" } else { "" };
        self.editor.update(SessionUpdate::AgentMessageChunk(chunk(&format!("{separator}{markdown}"))));
        self.has_spoken = true;
    }

    fn stream(&mut self, piece: &str) {
        if self.streamed.is_empty() {
            self.say(piece);
        } else {
            self.editor.update(SessionUpdate::AgentMessageChunk(chunk(piece)));
        }
        self.streamed += piece;
    }

    /// The end of a message is held back from the stream until it is known to hold no secret.
    fn finish_message(&mut self, text: &str) {
        match unsent_part(text, &self.streamed) {
            Some("") => {}
            Some(rest) => self.stream(rest),
            None => self.say(text),
        }
        self.streamed.clear();
    }

    fn show_edit(&mut self, id: RowId, call: &CallInfo, files: &[FileDiff]) {
        self.calls.describe(id, call, files, |row| {
            row.status = ToolCallStatus::Completed;
            row.note.clear();
        });
    }
}

fn chunk(text: &str) -> schema::ContentChunk {
    schema::ContentChunk::new(text.into())
}

/// Returns what follows `streamed` in the whole message, which may differ from its pieces in whitespace.
fn unsent_part<'a>(message: &'a str, streamed: &str) -> Option<&'a str> {
    if let Some(rest) = message.strip_prefix(streamed) {
        return Some(rest);
    }
    let mut rest = message;
    for char in streamed.chars().filter(|char| !char.is_whitespace()) {
        rest = rest.trim_start().strip_prefix(char)?;
    }
    Some(rest)
}

/// A stored message need not be sent word by word.
fn join_deltas(events: Vec<Event>) -> Vec<Event> {
    let mut joined: Vec<Event> = Vec::new();
    for event in events {
        match (joined.last_mut(), event) {
            (Some(Event::TextDelta(text)), Event::TextDelta(piece))
            | (Some(Event::ReasoningDelta(text)), Event::ReasoningDelta(piece)) => *text += &piece,
            (_, event) => joined.push(event),
        }
    }
    joined
}

fn plan_entries(plan: &Plan) -> schema::Plan {
    let mut entries = Vec::new();
    for step in &plan.steps {
        let status = match step.status {
            StepStatus::Pending => schema::PlanEntryStatus::Pending,
            StepStatus::Active => schema::PlanEntryStatus::InProgress,
            StepStatus::Done => schema::PlanEntryStatus::Completed,
        };
        entries.push(schema::PlanEntry::new(&step.text, schema::PlanEntryPriority::Medium, status));
    }
    schema::Plan::new(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rest_of_a_streamed_message_is_sent() {
        assert_eq!(unsent_part("It rounds once.", "It rounds "), Some("once."));
        assert_eq!(unsent_part("One.\n\nTwo words", "One.Two"), Some(" words"));
        assert_eq!(unsent_part("Another text", "It rounds"), None);
    }
}
