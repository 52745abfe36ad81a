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
    let mut rows = vec![Line::styled(format!("┃ {symbol} {}", headline(report)), colour.bold())];
    for line in report.sections().into_iter().flat_map(|section| section.lines) {
        let style = match line.kind {
            LineKind::Summary | LineKind::Status => continue,
            LineKind::Contradiction | LineKind::Check(RunStatus::Failed) | LineKind::Blocker => theme.bad,
            LineKind::Risk | LineKind::Refused | LineKind::Check(RunStatus::Skipped) => theme.warning,
            _ => Style::new(),
        };
        // The headline has given the verdict, so only its reason is left to tell.
        let text = if line.kind == LineKind::Verdict { report.validation.clone() } else { line.text };
        rows.extend(wrap(&[(text, style)], width, Span::styled("┃ ", colour), Span::styled("┃   ", colour)));
    }
    rows
}

fn headline(report: &Report) -> String {
    if report.status == Status::Failed && report.verdict == Verdict::Failed {
        return report.status.name().to_owned();
    }
    format!("{}: {}", report.status.name(), report.verdict.words())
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
