//! The card that ends a turn in the conversation. It leaves out the model's summary, which stands just above it.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::render::wrap;
use crate::frontend::tui::theme::theme;
use crate::protocol::{LineKind, Report, RunStatus, Status, Verdict};

pub fn rows(report: &Report, width: u16) -> Vec<Line<'static>> {
    if is_uneventful(report) {
        return brief_rows(report, width);
    }
    let theme = theme();
    let (symbol, colour) = match (report.verdict, report.status) {
        (Verdict::Passed, Status::Completed) => ('✓', theme.good),
        (_, Status::Failed) => ('✗', theme.bad),
        _ => ('!', theme.warning),
    };
    let barred = |text: String, style: Style| {
        wrap(&[(text, style)], width, Span::styled("┃ ", colour), Span::styled("┃   ", colour))
    };
    let mut rows = barred(format!("{symbol} {}", headline(report)), colour.bold());
    for line in report.sections().into_iter().flat_map(|section| section.lines) {
        let style = match line.kind {
            LineKind::Summary | LineKind::Status | LineKind::Evidence => continue,
            LineKind::Contradiction | LineKind::Check(RunStatus::Failed) | LineKind::Blocker => theme.bad,
            LineKind::Risk | LineKind::Refused | LineKind::Check(RunStatus::Skipped) => theme.warning,
            _ => Style::new(),
        };
        // The headline has given the verdict, so only its reason is left to tell.
        let text = if line.kind == LineKind::Verdict { report.validation.clone() } else { line.text };
        rows.extend(barred(text, style));
    }
    rows
}

/// The status is named only where the verdict does not imply it.
fn headline(report: &Report) -> String {
    match (report.status, report.verdict) {
        (Status::Completed, _) | (Status::Failed, Verdict::Failed) => report.headline(),
        (status, _) => format!("{}, {}", status.name(), report.headline()),
    }
}

/// Whether the turn only talked, so that a full card would be noise.
fn is_uneventful(report: &Report) -> bool {
    report.files_changed.is_empty()
        && report.checks.is_empty()
        && report.contradiction.is_none()
        && report.risks.is_empty()
        && report.refused.is_empty()
        && report.proposed_patches.is_empty()
}

fn brief_rows(report: &Report, width: u16) -> Vec<Line<'static>> {
    let theme = theme();
    let mut rows = Vec::new();
    for blocker in &report.blockers {
        rows.extend(wrap(&[(blocker.clone(), theme.bad)], width, Span::styled("! ", theme.bad), "  ".into()));
    }
    rows.push(Line::styled("· No files changed.", theme.muted));
    rows
}
