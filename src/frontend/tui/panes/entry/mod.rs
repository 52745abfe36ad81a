//! One entry of the conversation, and how it looks when it is folded and when it is expanded.

mod call;
mod draft;
mod edit;

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

pub use self::call::{Call, CallResult};
pub use self::draft::Draft;
pub use self::edit::Edit;
use super::{card, plan};
use crate::frontend::tui::render::{Piece, markdown, wrap, wrap_text};
use crate::frontend::tui::theme::theme;
use crate::protocol::{Level, Plan, Report};
use crate::text;

/// A pasted log goes to the model whole, but only its start and its end are shown until it is expanded.
const MAX_FOLDED_USER_LINES: usize = 8;
const MAX_FOLDED_USER_BYTES: usize = 2000;
const MAX_FOLDED_REASONING_ROWS: usize = 2;
/// Even an expanded entry has limits, as it is laid out whole. The viewer shows the rest.
const MAX_EXPANDED_LINES: usize = 300;
const MAX_EXPANDED_BYTES: usize = 40_000;

#[derive(Clone)]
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
    Draft(Draft),
    Applied(Edit),
    FinishedPlan(Box<Plan>),
    /// The history was compacted from `before` to `after` tokens.
    Compacted {
        before: u64,
        after: u64,
        summary: String,
    },
    Notice(Level, String),
    Report(Box<Report>),
}

/// How to lay an entry out.
#[derive(Clone, Copy)]
pub struct Look {
    pub width: u16,
    pub is_expanded: bool,
    /// Whether code gets syntax colours, which are slow.
    pub is_coloured: bool,
}

impl Entry {
    /// Whether this is a call or an edit. A run of those has no blank rows within it.
    pub fn is_step(&self) -> bool {
        matches!(self, Self::Call(_) | Self::Draft(_) | Self::Applied(_))
    }

    /// Whether the entry may hold more than it shows while it is folded.
    pub fn can_expand(&self) -> bool {
        match self {
            Self::User { text, .. } => {
                text.len() > MAX_FOLDED_USER_BYTES || text.lines().nth(MAX_FOLDED_USER_LINES).is_some()
            }
            Self::Answer { .. } | Self::Draft(_) | Self::Notice(..) => false,
            _ => true,
        }
    }

    /// Whether syntax colours may change its look. A growing answer gets none until it is finished.
    pub fn has_code(&self) -> bool {
        match self {
            Self::Answer { text, is_finished } => *is_finished && (text.contains("```") || text.contains("~~~")),
            Self::Applied(_) => true,
            _ => false,
        }
    }

    /// The text and its style, while the model is still writing it. It is shown whole, after any other rows.
    pub fn growing_text(&self) -> Option<(&str, Style)> {
        match self {
            Self::Reasoning { text, millis: None } => Some((text, reasoning_style())),
            Self::Answer { text, is_finished: false } => Some((text, Style::new())),
            _ => None,
        }
    }

    /// The text to copy, free of the screen's wrapping and marks.
    pub fn source(&self) -> String {
        match self {
            Self::User { text, .. }
            | Self::Reasoning { text, .. }
            | Self::Answer { text, .. }
            | Self::Compacted { summary: text, .. }
            | Self::Notice(_, text) => text.clone(),
            Self::Call(call) => call.title().to_owned(),
            Self::Draft(_) => String::new(),
            Self::Applied(edit) => edit.to_text(),
            Self::FinishedPlan(plan) => plan::rows(plan, u16::MAX).iter().map(|row| format!("{row}\n")).collect(),
            Self::Report(report) => report.to_text(),
        }
    }

    /// The text that a search looks through.
    pub fn searchable(&self) -> String {
        match self {
            Self::Call(call) => call.searchable(),
            Self::Report(report) => details(report),
            _ => self.source(),
        }
    }

    /// The rows of all but the [growing text](Self::growing_text).
    pub fn rows(&self, look: Look) -> Vec<Line<'static>> {
        let width = look.width;
        match self {
            Self::User { text, .. } => user_rows(text, look),
            Self::Reasoning { millis: None, .. } => wrap_text("Thinking…", theme().muted, width),
            Self::Reasoning { text, millis: Some(millis) } => reasoning_rows(text, *millis, look),
            Self::Answer { is_finished: false, .. } => Vec::new(),
            Self::Answer { text, .. } => markdown(text, Style::new(), width, look.is_coloured),
            Self::Call(call) => call.rows(look),
            Self::Draft(draft) => draft.rows(width),
            Self::Applied(edit) => edit.rows(look),
            Self::FinishedPlan(plan) => {
                let heading = format!("Finished the plan of {}.", text::count(plan.steps.len(), "step"));
                aside_rows(&heading, look, |width| plan::rows(plan, width))
            }
            Self::Compacted { before, after, summary } => {
                let heading = format!("Compacted the conversation from {before} to {after} tokens.");
                aside_rows(&heading, look, |width| markdown(summary, theme().muted, width, false))
            }
            Self::Notice(level, text) => notice_rows(*level, text, width),
            Self::Report(report) if look.is_expanded => {
                let bar = Span::styled("┃ ", theme().border);
                wrap(&[(details(report), Style::new())], width, bar.clone(), bar)
            }
            Self::Report(report) => card::rows(report, width),
        }
    }
}

/// Wraps `pieces` to the right of `marker`.
fn marked(marker: Span<'static>, pieces: &[Piece], width: u16) -> Vec<Line<'static>> {
    wrap(pieces, width, marker, "  ".into())
}

/// Moves a row to the right of the markers' column.
fn indented(mut row: Line<'static>) -> Line<'static> {
    row.spans.insert(0, "  ".into());
    row
}

/// The row that stands for lines which are left out.
fn omission(lines: usize) -> Line<'static> {
    Line::styled(format!("  … {}", text::count(lines, "more line")), theme().muted)
}

/// The whole report, apart from the model's summary, which stands above it as an entry of its own.
fn details(report: &Report) -> String {
    Report { summary: String::new(), ..report.clone() }.to_text().trim().to_owned()
}

fn notice_rows(level: Level, text: &str, width: u16) -> Vec<Line<'static>> {
    let (marker, style) = match level {
        Level::Info => ("· ", theme().muted),
        Level::Warning => ("! ", theme().warning),
        Level::Error => ("! ", theme().bad),
    };
    marked(Span::styled(marker, style), &[(text.to_owned(), style)], width)
}

/// A quiet heading, with `details` below it once it is expanded.
fn aside_rows(heading: &str, look: Look, details: impl FnOnce(u16) -> Vec<Line<'static>>) -> Vec<Line<'static>> {
    let mut rows = notice_rows(Level::Info, heading, look.width);
    if look.is_expanded {
        rows.extend(details(look.width.saturating_sub(2)).into_iter().map(indented));
    }
    rows
}

fn user_rows(message: &str, look: Look) -> Vec<Line<'static>> {
    let max_lines = if look.is_expanded { MAX_EXPANDED_LINES } else { MAX_FOLDED_USER_LINES };
    let max_bytes = if look.is_expanded { MAX_EXPANDED_BYTES } else { MAX_FOLDED_USER_BYTES };
    let bold = |marker: Span<'static>, lines: &[&str]| {
        marked(marker, &[(text::clip(&lines.join("\n"), max_bytes).into_owned(), Style::new().bold())], look.width)
    };
    let marker = Span::styled("› ", theme().accent.bold());
    let lines: Vec<&str> = message.lines().collect();
    if lines.len() <= max_lines {
        return bold(marker, &lines);
    }
    // The user's own words are usually before a long paste, or after it.
    let half = max_lines / 2;
    let mut rows = bold(marker, &lines[..half]);
    rows.push(omission(lines.len() - 2 * half));
    rows.extend(bold("  ".into(), &lines[lines.len() - half..]));
    rows
}

fn reasoning_style() -> Style {
    theme().muted.italic()
}

/// Reasoning that is over is folded.
fn reasoning_rows(reasoning: &str, millis: u64, look: Look) -> Vec<Line<'static>> {
    let heading = format!("Thought for {}", text::duration(Duration::from_millis(millis)));
    let mut body = markdown(reasoning, reasoning_style(), look.width, false);
    if !look.is_expanded {
        body.retain(|row| row.width() > 0);
        if body.len() > MAX_FOLDED_REASONING_ROWS + 1 {
            let hidden = body.split_off(MAX_FOLDED_REASONING_ROWS).len();
            body.push(omission(hidden));
        }
    }
    let mut rows = wrap_text(&heading, theme().muted, look.width);
    rows.extend(body);
    rows
}
