//! One item of the conversation, and its lines.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::render::{markdown, wrap};
use crate::frontend::tui::theme::theme;
use crate::protocol::{CallId, CallKind, Level, LineKind, Report, RunStatus, Status, Verdict};
use crate::text;

/// A pasted log stays whole for the model, and short on the screen.
const MAX_USER_LINES: usize = 12;

pub enum Entry {
    User { text: String, starts_turn: bool },
    Reasoning { text: String, millis: Option<u64> },
    Answer { text: String, is_finished: bool },
    Call { id: CallId, kind: CallKind, title: String, result: Option<(bool, String, u64)> },
    Applied(Vec<(String, Vec<String>)>),
    Notice(Level, String),
    Report(Box<Report>),
}

fn marked(marker: &'static str, marker_style: Style, pieces: Vec<(String, Style)>, width: u16) -> Vec<Line<'static>> {
    wrap(pieces, width, Span::styled(marker, marker_style), "  ".into())
}

impl Entry {
    /// Runs of calls and edits stand without blank lines between them.
    pub fn is_step(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::Applied(_))
    }

    pub fn searchable(&self) -> String {
        match self {
            Self::User { text, .. }
            | Self::Reasoning { text, .. }
            | Self::Answer { text, .. }
            | Self::Notice(_, text) => text.clone(),
            Self::Call { title, result, .. } => format!("{title} {}", result.as_ref().map_or("", |result| &result.1)),
            Self::Applied(files) => files.iter().map(|(headline, _)| headline.as_str()).collect(),
            // A card leaves out the summary, which stands above it.
            Self::Report(_) => self.lines(u16::MAX).iter().map(|row| format!("{row}\n")).collect(),
        }
    }

    pub fn lines(&self, width: u16) -> Vec<Line<'static>> {
        let theme = theme();
        match self {
            Self::User { text, .. } => {
                let shown: Vec<&str> = text.lines().take(MAX_USER_LINES).collect();
                let more = Some(text.lines().count() - shown.len())
                    .filter(|more| *more > 0)
                    .map(|more| (format!("\n… {}", text::count(more, "more line")), theme.muted));
                marked(
                    "› ",
                    theme.accent.bold(),
                    [(text::clip(&shown.join("\n"), 4000).into_owned(), Style::new().bold())]
                        .into_iter()
                        .chain(more)
                        .collect(),
                    width,
                )
            }
            Self::Reasoning { text, millis } => {
                let heading = millis.map_or("Thinking…".to_owned(), |millis| {
                    format!("Thought for {}", text::duration(Duration::from_millis(millis)))
                });
                [vec![Line::styled(heading, theme.muted)], markdown(text, theme.muted.italic(), width, false)].concat()
            }
            Self::Answer { text, is_finished } => markdown(text, Style::new(), width, *is_finished),
            Self::Call { kind, title, result, .. } => {
                let mut pieces =
                    vec![(text::fit(title, 200), if *kind == CallKind::Tool { Style::new() } else { theme.code })];
                pieces.extend(
                    Some(title.lines().count())
                        .filter(|lines| *lines > 1)
                        .map(|lines| (format!(" ({lines} lines)"), theme.muted)),
                );
                if let Some((ok, summary, millis)) = result {
                    pieces.push(match (ok, kind) {
                        (true, CallKind::Tool) => (format!("  {summary}"), theme.muted),
                        (true, _) => (format!("  ✓ {summary}"), theme.good),
                        (false, _) => (format!("  ✗ {summary}"), theme.bad),
                    });
                    let was_timed = *kind != CallKind::Tool && *millis > 0;
                    pieces.extend(was_timed.then(|| {
                        (
                            format!("  {}", text::duration(Duration::from_millis(*millis)).replace(' ', "\u{a0}")),
                            theme.muted,
                        )
                    }));
                }
                marked(
                    if *kind == CallKind::Check { "◆ " } else { "● " },
                    if result.is_some() { theme.muted } else { theme.accent },
                    pieces,
                    width,
                )
            }
            Self::Applied(files) => {
                let of_file = |(headline, warnings): &(String, Vec<String>)| {
                    let warnings = warnings.iter().map(|warning| (format!("\n! {warning}"), theme.warning));
                    marked(
                        "✎ ",
                        theme.good,
                        std::iter::once((headline.clone(), Style::new())).chain(warnings).collect(),
                        width,
                    )
                };
                files.iter().flat_map(of_file).collect()
            }
            Self::Notice(Level::Info, text) => marked("· ", theme.muted, vec![(text.clone(), theme.muted)], width),
            Self::Notice(level, text) => {
                let style = if *level == Level::Error { theme.bad } else { theme.warning };
                marked("! ", style, vec![(text.clone(), style)], width)
            }
            Self::Report(report) => card(report, width),
        }
    }
}

/// The model's summary stands just above, so the card starts with what the program has to say about it.
fn card(report: &Report, width: u16) -> Vec<Line<'static>> {
    let theme = theme();
    if report.files_changed.is_empty()
        && report.checks.is_empty()
        && report.contradiction.is_none()
        && report.risks.is_empty()
        && report.refused.is_empty()
        && report.proposed_patches.is_empty()
    {
        let blockers = report
            .blockers
            .iter()
            .flat_map(|blocker| marked("! ", theme.bad, vec![(blocker.clone(), theme.bad)], width));
        return blockers.chain([Line::styled("· No files changed.", theme.muted)]).collect();
    }
    let (symbol, colour) = match (report.verdict, report.status) {
        (Verdict::Passed, Status::Completed) => ('✓', theme.good),
        (_, Status::Failed) => ('✗', theme.bad),
        _ => ('!', theme.warning),
    };
    let mut lines = vec![Line::styled(
        format!(
            "┃ {symbol} {}",
            [report.status.name(), report.verdict.words()]
                .chunk_by(PartialEq::eq)
                .map(|same| same[0])
                .collect::<Vec<_>>()
                .join(": ")
        ),
        colour.bold(),
    )];
    for line in report.sections().into_iter().flat_map(|section| section.lines) {
        let style = match line.kind {
            LineKind::Summary | LineKind::Status => continue,
            LineKind::Contradiction | LineKind::Check(RunStatus::Failed) | LineKind::Blocker => theme.bad,
            LineKind::Risk | LineKind::Refused | LineKind::Check(RunStatus::Skipped) => theme.warning,
            _ => Style::new(),
        };
        let text = if line.kind == LineKind::Verdict { report.validation.clone() } else { line.text };
        lines.extend(wrap(vec![(text, style)], width, Span::styled("┃ ", colour), Span::styled("┃   ", colour)));
    }
    lines
}
