//! The stored form of the events that a later look at a session should show.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parts::{StoredCall, StoredDiff, StoredPlan};
use crate::protocol::{CallInfo, CallKind, Event, FileDiff, Level, Prompt, Report, Usage};

/// An [`Event`] as journals hold it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    TurnStarted,
    UserMessage(String),
    Requesting,
    ReasoningDelta(String),
    Reasoned {
        millis: u64,
    },
    TextDelta(String),
    Retrying {
        attempt: u32,
        wait_ms: u64,
        reason: String,
    },
    Message(String),
    Usage {
        total: Usage,
        context_percent: u64,
    },
    Plan(StoredPlan),
    CallStarted(StoredCall),
    CallFinished {
        id: u64,
        ok: bool,
        summary: String,
        millis: u64,
    },
    Applied(Vec<StoredDiff>),
    /// The prompt with this id. It is kept for people to read, and is never interpreted.
    Prompt(u64, Value),
    Notice(Level, String),
    Rewound(usize),
    Compacted {
        before: u64,
        after: u64,
        summary: String,
    },
    TurnFinished(Box<Report>),
    Rechecked(Box<Report>),
    Checked(Box<Report>),
}

impl Shown {
    /// Returns `None` for an event that matters only while it is on the screen.
    pub fn from_event(event: &Event) -> Option<Self> {
        let shown = match *event {
            Event::TurnStarted => Self::TurnStarted,
            Event::UserMessage(ref text) => Self::UserMessage(text.clone()),
            Event::Requesting => Self::Requesting,
            Event::ReasoningDelta(ref text) => Self::ReasoningDelta(text.clone()),
            Event::Reasoned { millis } => Self::Reasoned { millis },
            Event::TextDelta(ref text) => Self::TextDelta(text.clone()),
            Event::Retrying { attempt, wait_ms, ref reason } => {
                Self::Retrying { attempt, wait_ms, reason: reason.clone() }
            }
            Event::Message(ref text) => Self::Message(text.clone()),
            Event::Usage { total, context_percent } => Self::Usage { total, context_percent },
            Event::Plan(ref plan) => Self::Plan(plan.clone().into()),
            Event::CallStarted(ref call) => Self::CallStarted(call.clone().into()),
            Event::CallFinished { id, ok, ref summary, millis } => {
                Self::CallFinished { id, ok, summary: summary.clone(), millis }
            }
            Event::Applied { ref files, .. } => Self::Applied(files.iter().map(StoredDiff::from).collect()),
            Event::Prompt(id, ref prompt) => Self::Prompt(id, prompt_as_json(prompt)),
            Event::Notice(level, ref text) => Self::Notice(level, text.clone()),
            Event::Rewound(turn) => Self::Rewound(turn),
            Event::Compacted { before, after, ref summary } => {
                Self::Compacted { before, after, summary: summary.clone() }
            }
            Event::TurnFinished(ref report) => Self::TurnFinished(report.clone()),
            Event::Rechecked(ref report) => Self::Rechecked(report.clone()),
            Event::Checked(ref report) => Self::Checked(report.clone()),
            _ => return None,
        };
        Some(shown)
    }

    /// Returns the event to replay. A prompt has none, as it was answered long ago.
    pub fn into_event(self) -> Option<Event> {
        let event = match self {
            Self::TurnStarted => Event::TurnStarted,
            Self::UserMessage(text) => Event::UserMessage(text),
            Self::Requesting => Event::Requesting,
            Self::ReasoningDelta(text) => Event::ReasoningDelta(text),
            Self::Reasoned { millis } => Event::Reasoned { millis },
            Self::TextDelta(text) => Event::TextDelta(text),
            Self::Retrying { attempt, wait_ms, reason } => Event::Retrying { attempt, wait_ms, reason },
            Self::Message(text) => Event::Message(text),
            Self::Usage { total, context_percent } => Event::Usage { total, context_percent },
            Self::Plan(plan) => Event::Plan(plan.into()),
            Self::CallStarted(call) => Event::CallStarted(call.into()),
            Self::CallFinished { id, ok, summary, millis } => Event::CallFinished { id, ok, summary, millis },
            Self::Applied(files) => {
                let files: Vec<FileDiff> = files.into_iter().map(FileDiff::from).collect();
                let paths = files.iter().map(|file| file.path.clone()).collect();
                let call = CallInfo { kind: CallKind::Edit, paths, ..CallInfo::default() };
                Event::Applied { call, files }
            }
            Self::Prompt(..) => return None,
            Self::Notice(level, text) => Event::Notice(level, text),
            Self::Rewound(turn) => Event::Rewound(turn),
            Self::Compacted { before, after, summary } => Event::Compacted { before, after, summary },
            Self::TurnFinished(report) => Event::TurnFinished(report),
            Self::Rechecked(report) => Event::Rechecked(report),
            Self::Checked(report) => Event::Checked(report),
        };
        Some(event)
    }
}

/// A review is stored with its hunks, but without the whole text of each file.
fn prompt_as_json(prompt: &Prompt) -> Value {
    if let Prompt::Review { call, files, reason } = prompt {
        let files: Vec<StoredDiff> = files.iter().map(StoredDiff::from).collect();
        json!({"review": {"call": call, "files": files, "reason": reason}})
    } else {
        json!(prompt)
    }
}
