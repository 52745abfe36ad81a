//! The lines that `exec --events` prints. They are a public interface: add kinds and fields, but never change them.

use serde::Serialize;

use crate::protocol::{CallClass, CallInfo, CallKind, Event, Level, PlanStep, Report, Usage};

/// One line of JSON. It is a type of its own so that the protocol can change without changing the output.
#[derive(Serialize)]
pub struct Line<'a> {
    schema_version: u32,
    #[serde(flatten)]
    kind: Kind<'a>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Kind<'a> {
    Started,
    Message { text: &'a str },
    Plan { steps: &'a [PlanStep] },
    CallStarted { id: u64, class: CallClass, title: &'a str, tool: &'a str, action: CallKind, paths: &'a [String] },
    CallFinished { id: u64, ok: bool, summary: &'a str, millis: u64 },
    Edited { files: Vec<&'a str>, id: u64, tool: &'a str },
    Retrying { attempt: u32, wait_ms: u64, reason: &'a str },
    Notice { level: Level, text: &'a str },
    Compacted { tokens_before: u64, tokens_after: u64, summary: &'a str },
    Usage { usage: Usage },
    Report { report: &'a Report },
}

impl<'a> Line<'a> {
    /// The line for `event`, or `None` if that kind of event is not printed.
    pub fn of(event: &'a Event) -> Option<Self> {
        let kind = match event {
            Event::TurnStarted => Kind::Started,
            Event::Message(text) => Kind::Message { text },
            Event::Plan(plan) => Kind::Plan { steps: &plan.steps },
            Event::CallStarted(CallInfo { id, tool, kind, title, paths }) => {
                Kind::CallStarted { id: *id, class: kind.class(), title, tool, action: *kind, paths }
            }
            Event::CallFinished { id, ok, summary, millis, .. } => {
                Kind::CallFinished { id: *id, ok: *ok, summary, millis: *millis }
            }
            Event::Applied { call, files } => Kind::Edited {
                files: files.iter().map(|file| file.path.as_str()).collect(),
                id: call.id,
                tool: &call.tool,
            },
            Event::Retrying { attempt, wait_ms, reason, .. } => {
                Kind::Retrying { attempt: *attempt, wait_ms: *wait_ms, reason }
            }
            Event::Notice(level, text) => Kind::Notice { level: *level, text },
            Event::Usage { total, .. } => Kind::Usage { usage: *total },
            Event::Compacted { before, after, summary } => {
                Kind::Compacted { tokens_before: *before, tokens_after: *after, summary }
            }
            Event::TurnFinished(report) => Kind::Report { report },
            _ => return None,
        };
        Some(Self { schema_version: 1, kind })
    }
}
