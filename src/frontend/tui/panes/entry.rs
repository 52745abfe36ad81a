//! One entry of the conversation, and how it looks.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::card;
use crate::frontend::tui::render::{Piece, markdown, wrap};
use crate::frontend::tui::theme::theme;
use crate::protocol::{CallId, CallKind, FileDiff, Level, Report};
use crate::text;

/// A pasted log goes to the model whole, but only its start is shown.
const MAX_USER_LINES: usize = 12;
const MAX_USER_BYTES: usize = 4000;
const MAX_TITLE_COLUMNS: usize = 200;

pub enum Entry {
    /// A message of the user's, which either starts a turn or steers one.
    User {
        text: String,
        starts_turn: bool,
    },
    /// `millis` is known once the model has stopped reasoning.
    Reasoning {
        text: String,
        millis: Option<u64>,
    },
    Answer {
        text: String,
        is_finished: bool,
    },
    Call(Call),
    Applied(Vec<AppliedFile>),
    Notice(Level, String),
    Report(Box<Report>),
}

/// A tool call, a command or a check.
pub struct Call {
    pub id: CallId,
    pub kind: CallKind,
    pub title: String,
    pub result: Option<CallResult>,
}

pub struct CallResult {
    pub ok: bool,
    pub summary: String,
    pub millis: u64,
}

/// What the conversation keeps of an edited file.
pub struct AppliedFile {
    headline: String,
    warnings: Vec<String>,
}

impl AppliedFile {
    pub fn of(file: &FileDiff) -> Self {
        Self { headline: file.headline(), warnings: file.warnings.iter().map(ToString::to_string).collect() }
    }

    fn rows(&self, width: u16) -> Vec<Line<'static>> {
        let mut pieces = vec![(self.headline.clone(), Style::new())];
        pieces.extend(self.warnings.iter().map(|warning| (format!("\n! {warning}"), theme().warning)));
        marked(Span::styled("✎ ", theme().good), &pieces, width)
    }
}

impl Entry {
    /// Whether this is a call or an edit. A run of those has no blank rows within it.
    pub fn is_step(&self) -> bool {
        matches!(self, Self::Call(_) | Self::Applied(_))
    }

    /// The text that a search looks through.
    pub fn searchable(&self) -> String {
        match self {
            Self::User { text, .. }
            | Self::Reasoning { text, .. }
            | Self::Answer { text, .. }
            | Self::Notice(_, text) => text.clone(),
            Self::Call(Call { title, result: Some(result), .. }) => format!("{title} {}", result.summary),
            Self::Call(call) => call.title.clone(),
            Self::Applied(files) => files.iter().map(|file| file.headline.as_str()).collect(),
            Self::Report(report) => card::rows(report, u16::MAX).iter().map(|row| format!("{row}\n")).collect(),
        }
    }

    pub fn rows(&self, width: u16) -> Vec<Line<'static>> {
        match self {
            Self::User { text, .. } => user_rows(text, width),
            Self::Reasoning { text, millis } => reasoning_rows(text, *millis, width),
            Self::Answer { text, is_finished } => markdown(text, Style::new(), width, *is_finished),
            Self::Call(call) => call_rows(call, width),
            Self::Applied(files) => files.iter().flat_map(|file| file.rows(width)).collect(),
            Self::Notice(level, text) => {
                let (marker, style) = match level {
                    Level::Info => ("· ", theme().muted),
                    Level::Warning => ("! ", theme().warning),
                    Level::Error => ("! ", theme().bad),
                };
                marked(Span::styled(marker, style), &[(text.clone(), style)], width)
            }
            Self::Report(report) => card::rows(report, width),
        }
    }
}

/// Wraps `pieces` to the right of `marker`.
fn marked(marker: Span<'static>, pieces: &[Piece], width: u16) -> Vec<Line<'static>> {
    wrap(pieces, width, marker, "  ".into())
}

fn user_rows(message: &str, width: u16) -> Vec<Line<'static>> {
    let shown: Vec<&str> = message.lines().take(MAX_USER_LINES).collect();
    let mut pieces = vec![(text::clip(&shown.join("\n"), MAX_USER_BYTES).into_owned(), Style::new().bold())];
    let hidden = message.lines().count() - shown.len();
    if hidden > 0 {
        pieces.push((format!("\n… {}", text::count(hidden, "more line")), theme().muted));
    }
    marked(Span::styled("› ", theme().accent.bold()), &pieces, width)
}

fn reasoning_rows(reasoning: &str, millis: Option<u64>, width: u16) -> Vec<Line<'static>> {
    let heading = match millis {
        Some(millis) => format!("Thought for {}", text::duration(Duration::from_millis(millis))),
        None => "Thinking…".to_owned(),
    };
    let mut rows = vec![Line::styled(heading, theme().muted)];
    rows.extend(markdown(reasoning, theme().muted.italic(), width, false));
    rows
}

fn call_rows(call: &Call, width: u16) -> Vec<Line<'static>> {
    let theme = theme();
    let is_tool = !call.kind.runs_in_shell();
    let mut pieces = vec![(text::fit(&call.title, MAX_TITLE_COLUMNS), if is_tool { Style::new() } else { theme.code })];
    let lines = call.title.lines().count();
    if lines > 1 {
        pieces.push((format!(" ({lines} lines)"), theme.muted));
    }
    if let Some(CallResult { ok, summary, millis }) = &call.result {
        pieces.push(if !ok {
            (format!("  ✗ {summary}"), theme.bad)
        } else if is_tool {
            (format!("  {summary}"), theme.muted)
        } else {
            (format!("  ✓ {summary}"), theme.good)
        });
        if !is_tool && *millis > 0 {
            // A no-break space keeps the number and its unit on one row.
            let time = text::duration(Duration::from_millis(*millis)).replace(' ', "\u{a0}");
            pieces.push((format!("  {time}"), theme.muted));
        }
    }
    let marker = if call.kind == CallKind::Check { "◆ " } else { "● " };
    marked(Span::styled(marker, if call.result.is_some() { theme.muted } else { theme.accent }), &pieces, width)
}
