//! The pane that lists the background tasks, one a row.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::render::{BORDER_ROWS, draw_border};
use crate::frontend::tui::theme::theme;
use crate::protocol::{TaskState, TaskSummary, Verdict};
use crate::text;

const MAX_NAME_COLUMNS: usize = 28;

/// The rows that the pane takes of `room`: at most a third, and none without tasks.
pub fn height(tasks: &[TaskSummary], room: u16) -> u16 {
    if tasks.is_empty() {
        return 0;
    }
    let needed = u16::try_from(tasks.len()).unwrap_or(u16::MAX).saturating_add(BORDER_ROWS);
    needed.min((room / 3).max(1))
}

/// Where room is short, the open task and those that need an answer stay in sight, and then the newest.
pub fn draw(tasks: &[TaskSummary], opened: Option<&str>, area: Rect, frame: &mut Frame) {
    let is_opened = |task: &TaskSummary| opened == Some(&task.name);
    let needs_answer = |task: &TaskSummary| task.state == TaskState::NeedsAnswer;
    let rows = usize::from(if area.height > BORDER_ROWS { area.height - BORDER_ROWS } else { area.height });
    let mut shown: Vec<(usize, &TaskSummary)> = tasks.iter().enumerate().collect();
    shown.sort_by_key(|(index, task)| std::cmp::Reverse((is_opened(task), needs_answer(task), *index)));
    shown.truncate(rows);
    shown.sort_by_key(|(index, _)| *index);

    let mut title = "Tasks".to_owned();
    if shown.len() < tasks.len() {
        title += &format!(" ({} of {})", shown.len(), tasks.len());
    }
    match (opened, tasks.iter().find(|task| needs_answer(task))) {
        (Some(name), _) => title += &format!(" · you are in {name}"),
        (None, Some(task)) => title += &format!(" · /tasks {} to answer", task.name),
        (None, None) if tasks.iter().any(|task| task.state == TaskState::Done) => title += " · /tasks, /merge",
        (None, None) => title += " · /tasks",
    }
    let inside = draw_border(frame, area, &title, if opened.is_some() { theme().accent } else { theme().border });
    let widest = |column: fn(&TaskSummary) -> String| tasks.iter().map(|task| text::width(&column(task))).max();
    let widths = [name, state, cost].map(|column| widest(column).unwrap_or_default());
    let lines: Vec<Line> = shown.iter().map(|(_, task)| row(task, is_opened(task), widths, inside.width)).collect();
    frame.draw_rows(&lines, inside);
}

fn row(task: &TaskSummary, is_opened: bool, widths: [usize; 3], room: u16) -> Line<'static> {
    let theme = theme();
    let (symbol, style) = match (task.state, task.verdict) {
        (TaskState::NeedsAnswer, _) => ('?', theme.warning.bold()),
        (TaskState::Running | TaskState::Merging, _) => ('●', theme.accent),
        (TaskState::Waiting, _) => ('○', theme.muted),
        (_, Some(Verdict::Failed)) => ('✗', theme.bad),
        (TaskState::Done, Some(Verdict::Passed)) => ('✓', theme.good),
        (TaskState::Done | TaskState::Stopped, _) => ('–', theme.warning),
    };
    let name_style = if is_opened { theme.accent.bold() } else { Style::new().bold() };
    let mut line = Line::from(Span::styled(format!("{symbol} "), style));
    let cells = [(name(task), name_style), (state(task), style), (cost(task), theme.muted)];
    for ((cell, style), width) in cells.into_iter().zip(widths) {
        let padding = " ".repeat(width + 2 - text::width(&cell));
        line.push_span(Span::styled(cell + &padding, style));
    }
    let detail = text::fit(&text::printable(&task.detail), usize::from(room).saturating_sub(line.width()));
    line.push_span(Span::styled(detail, if task.verdict.is_some() { Style::new() } else { theme.muted }));
    line
}

fn name(task: &TaskSummary) -> String {
    text::fit(&text::printable(&task.name), MAX_NAME_COLUMNS)
}

fn state(task: &TaskSummary) -> String {
    task.state.words().to_owned()
}

fn cost(task: &TaskSummary) -> String {
    if task.usage.is_unpriced() {
        "cost unknown".to_owned()
    } else {
        format!("${:.2}", task.usage.cost_usd.unwrap_or_default())
    }
}
