//! A tool call, a command or a check in the conversation, with the end of its output.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Look, MAX_EXPANDED_BYTES, MAX_EXPANDED_LINES, marked, omission};
use crate::frontend::tui::render::wrap;
use crate::frontend::tui::theme::theme;
use crate::protocol::{CallId, CallInfo, CallKind};
use crate::text::{self, pattern};

const MAX_FOLDED_TITLE_COLUMNS: usize = 200;
const MAX_LINE_BYTES: usize = 1000;
/// The lines of output that a folded command shows: few once it has passed, and most if the user ran it.
const PASSED_TAIL_LINES: usize = 3;
const FAILED_TAIL_LINES: usize = 8;
const RUNNING_TAIL_LINES: usize = 8;
const USERS_TAIL_LINES: usize = 15;
const GUTTER: &str = "  │ ";
/// Stands beside the first line shown, if there are earlier ones.
const GUTTER_AFTER_GAP: &str = "  ⋮ ";

#[derive(Clone)]
pub struct Call {
    id: CallId,
    kind: CallKind,
    title: String,
    is_users: bool,
    result: Option<CallResult>,
    /// The last lines that a command has printed.
    tail: Vec<String>,
    /// The last line that tells of a failure, if that came before the tail of a failed command.
    earlier_failure: Option<String>,
    /// What the agent has stored of the call, once the user has expanded it.
    stored: Option<Excerpt>,
}

#[derive(Clone)]
pub struct CallResult {
    pub ok: bool,
    pub summary: String,
    pub millis: u64,
}

/// As much of an output as an expanded call shows: the end of a command's, and the start of a tool's.
#[derive(Clone)]
struct Excerpt {
    lines: Vec<String>,
    omitted_lines: usize,
}

impl Call {
    /// `is_users` is for a command that the user typed after `!`.
    pub fn new(CallInfo { id, kind, title, .. }: CallInfo, is_users: bool) -> Self {
        Self { id, kind, title, is_users, result: None, tail: Vec::new(), earlier_failure: None, stored: None }
    }

    pub fn id(&self) -> CallId {
        self.id
    }

    pub fn kind(&self) -> CallKind {
        self.kind
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn finish(&mut self, result: CallResult) {
        self.result = Some(result);
        self.drop_unshown_tail();
    }

    pub fn set_tail(&mut self, tail: &str) {
        self.tail = first_lines(tail.trim_end().lines().rev());
        self.tail.reverse();
        if self.result.is_some() {
            self.drop_unshown_tail();
        } else {
            // What was stored is out of date.
            self.stored = None;
        }
    }

    /// One line more than is shown stays, to tell that there were more.
    fn drop_unshown_tail(&mut self) {
        let start = self.printed_lines().rev().nth(self.folded_lines()).map_or(0, |(index, _)| index);
        if self.result.as_ref().is_some_and(|result| !result.ok) {
            let last_failure = self.tail.iter().rposition(|line| tells_of_failure(line));
            self.earlier_failure = last_failure.filter(|index| *index < start).map(|index| self.tail[index].clone());
        }
        self.tail = self.tail.split_off(start);
    }

    pub fn set_stored(&mut self, output: &str) {
        let all = output.trim_end().lines();
        let mut lines;
        if self.kind.runs_in_shell() {
            lines = first_lines(all.clone().rev());
            lines.reverse();
        } else {
            lines = first_lines(all.clone());
        }
        self.stored = Some(Excerpt { omitted_lines: all.count() - lines.len(), lines });
    }

    pub fn searchable(&self) -> String {
        let summary = self.result.as_ref().map_or("", |result| &result.summary);
        let lines = self.stored.as_ref().map_or(&self.tail, |stored| &stored.lines);
        format!("{} {summary}\n{}", self.title, lines.join("\n"))
    }

    pub fn rows(&self, look: Look) -> Vec<Line<'static>> {
        let mut rows = self.heading(look);
        rows.extend(if look.is_expanded { self.expanded_output(look.width) } else { self.folded_output(look.width) });
        rows
    }

    fn heading(&self, look: Look) -> Vec<Line<'static>> {
        let theme = theme();
        let is_tool = !self.kind.runs_in_shell();
        let style = if is_tool { Style::new() } else { theme.code };
        let mut pieces = Vec::new();
        if look.is_expanded {
            pieces.push((text::clip(self.title.trim_end(), MAX_EXPANDED_BYTES).into_owned(), style));
        } else {
            pieces.push((text::fit(&self.title, MAX_FOLDED_TITLE_COLUMNS), style));
            let lines = self.title.lines().count();
            if lines > 1 {
                pieces.push((format!(" ({lines} lines)"), theme.muted));
            }
        }
        if let Some(CallResult { ok, summary, millis }) = &self.result {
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
        let marker = if self.kind == CallKind::Check { "◆ " } else { "● " };
        let marker_style = if self.result.is_some() { theme.muted } else { theme.accent };
        marked(Span::styled(marker, marker_style), &pieces, look.width)
    }

    fn folded_lines(&self) -> usize {
        match &self.result {
            _ if self.is_users => USERS_TAIL_LINES,
            None => RUNNING_TAIL_LINES,
            Some(result) if result.ok => PASSED_TAIL_LINES,
            Some(_) => FAILED_TAIL_LINES,
        }
    }

    /// The lines of the tail, each with its index. Blank ones are left out, unless the user ran the command.
    fn printed_lines(&self) -> impl DoubleEndedIterator<Item = (usize, &String)> {
        self.tail.iter().enumerate().filter(|(_, line)| self.is_users || !line.trim().is_empty())
    }

    /// Each line gets one row, so that the height of a running command stays steady.
    fn folded_output(&self, width: u16) -> Vec<Line<'static>> {
        let hidden = self.printed_lines().count().saturating_sub(self.folded_lines());
        let room = usize::from(width).saturating_sub(text::width(GUTTER));
        let style = if self.is_users { Style::new() } else { theme().muted };
        let row = |gutter: Span<'static>, line: &str| {
            Line::from(vec![gutter, Span::styled(text::fit(&text::printable(line), room), self.style_of(line, style))])
        };
        let gutter = Span::styled(GUTTER, theme().border);
        let mut rows = Vec::from_iter(self.earlier_failure.iter().map(|line| row(gutter.clone(), line.trim_start())));
        for (shown, (_, line)) in self.printed_lines().skip(hidden).enumerate() {
            let follows_gap = hidden > 0 && shown == 0;
            rows.push(row(
                if follows_gap { Span::styled(GUTTER_AFTER_GAP, theme().accent) } else { gutter.clone() },
                line,
            ));
        }
        rows
    }

    fn expanded_output(&self, width: u16) -> Vec<Line<'static>> {
        let gutter = Span::styled(GUTTER, theme().border);
        let mut rows = Vec::new();
        for line in self.stored.as_ref().map_or(&self.tail, |stored| &stored.lines) {
            let pieces = [(line.clone(), self.style_of(line, Style::new()))];
            rows.extend(wrap(&pieces, width, gutter.clone(), gutter.clone()));
        }
        let Some(stored) = &self.stored else { return rows };
        if stored.lines.is_empty() {
            rows.push(Line::styled("  No output is stored.", theme().muted));
        } else if stored.omitted_lines > 0 {
            let position = if self.kind.runs_in_shell() { 0 } else { rows.len() };
            rows.insert(position, omission(stored.omitted_lines));
        }
        rows
    }

    /// Only a command that has not passed gets its lines about failures coloured.
    fn style_of(&self, line: &str, plain: Style) -> Style {
        let has_passed = self.result.as_ref().is_some_and(|result| result.ok);
        if self.kind.runs_in_shell() && !has_passed && tells_of_failure(line) { theme().bad } else { plain }
    }
}

/// This is a guess, and decides only what is coloured and shown.
fn tells_of_failure(line: &str) -> bool {
    pattern!(r"^(E  |not ok)|^\s*(--- )?(FAIL|ERROR|[\w.]*(Error|error|Exception)\b)|FAILED|panicked").is_match(line)
}

/// Takes as many of `lines` as an expanded entry may show.
fn first_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = Vec::new();
    let mut bytes = 0;
    for line in lines.take(MAX_EXPANDED_LINES) {
        let line = text::clip(line, MAX_LINE_BYTES);
        bytes += line.len();
        if bytes > MAX_EXPANDED_BYTES {
            break;
        }
        taken.push(line.into_owned());
    }
    taken
}
