//! The card that ends a turn in the conversation. It leaves out the model's summary, which stands just above it.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::render::wrap;
use crate::frontend::tui::theme::theme;
use crate::protocol::{LineKind, Report, RunStatus, Status, Verdict};
use crate::text;

pub fn rows(report: &Report, width: u16) -> Vec<Line<'static>> {
    let mut rows = Vec::new();
    if report.was_interrupted() {
        rows.push(Line::styled("· Interrupted.", theme().muted));
    }
    rows.extend(if is_uneventful(report) { brief_rows(report, width) } else { card_rows(report, width) });
    rows
}

fn card_rows(report: &Report, width: u16) -> Vec<Line<'static>> {
    let theme = theme();
    let is_green = report.verdict == Verdict::Passed && report.status == Status::Completed;
    let (symbol, colour) = match report.status {
        _ if is_green => ('✓', theme.good),
        Status::Failed => ('✗', theme.bad),
        _ => ('!', theme.warning),
    };
    let barred = |text: String, style: Style| {
        wrap(&[(text, style)], width, Span::styled("┃ ", colour), Span::styled("┃   ", colour))
    };
    let mut rows = barred(format!("{symbol} {}", headline(report)), colour.bold());
    if is_green && let [only] = &mut rows[..] {
        add_checks_if_they_fit(only, report, width);
    }
    for line in report.sections().into_iter().flat_map(|section| section.lines) {
        let style = match line.kind {
            LineKind::Summary | LineKind::Status | LineKind::Evidence => continue,
            // `/check` outside git cannot know that.
            LineKind::FilesChanged if report.files_changed.is_empty() && report.summary.is_empty() => continue,
            LineKind::Contradiction | LineKind::Check(RunStatus::Failed) | LineKind::Blocker => theme.bad,
            LineKind::Risk | LineKind::Refused | LineKind::Check(RunStatus::Skipped) => theme.warning,
            // Good news needs only its headline. The rest is there when the card is opened.
            _ if is_green => continue,
            _ => Style::new(),
        };
        // The headline has given the verdict, so only its reason is left to tell, and once is enough.
        let text = match line.kind {
            LineKind::Verdict => report.validation.clone(),
            LineKind::Contradiction => line.text.replace(&report.validation, "").trim_end().to_owned(),
            _ => line.text,
        };
        rows.extend(barred(text, style));
    }
    rows
}

/// The status is named only where neither the verdict nor an interrupt implies it.
fn headline(report: &Report) -> String {
    let mut headline = match (report.status, report.verdict) {
        (Status::Completed, _) | (Status::Failed, Verdict::Failed) => report.headline(),
        _ if report.was_interrupted() => report.headline(),
        (status, _) => format!("{}, {}", status.name(), report.headline()),
    };
    let has_counted_tests = report.checks.iter().any(|check| check.tests_passed.is_some_and(|count| count > 0));
    if report.verdict == Verdict::Passed && !has_counted_tests {
        headline += " (by exit code only)";
    }
    headline
}

fn add_checks_if_they_fit(row: &mut Line<'static>, report: &Report, width: u16) {
    let passed = report.checks.iter().filter(|check| check.status == RunStatus::Passed);
    let commands: Vec<&str> = passed.map(|check| check.command.as_str()).collect();
    let addition = format!(" · {}", text::printable(&commands.join(", ")));
    if !commands.is_empty() && !addition.contains('\n') && row.width() + text::width(&addition) <= width.into() {
        row.push_span(Span::styled(addition, theme().muted));
    }
}

/// Whether the turn only talked, so that a full card would be noise. Each refusal has had a row of its own.
fn is_uneventful(report: &Report) -> bool {
    report.files_changed.is_empty()
        && report.checks.is_empty()
        && report.contradiction.is_none()
        && report.risks.is_empty()
        && (report.refused.is_empty() || report.status == Status::Completed || report.was_interrupted())
        && report.proposed_patches.is_empty()
}

fn brief_rows(report: &Report, width: u16) -> Vec<Line<'static>> {
    let theme = theme();
    let mut rows = Vec::new();
    for blocker in report.obstacles() {
        rows.extend(wrap(&[(blocker, theme.bad)], width, Span::styled("! ", theme.bad), "  ".into()));
    }
    rows.push(Line::styled("· No files changed.", theme.muted));
    rows
}
