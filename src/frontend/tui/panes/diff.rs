//! The diff pane: a review with ticks, or a change to look at. Only the hunks in sight are laid out.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::hunk;
use crate::frontend::tui::keys::Act;
use crate::frontend::tui::render::wrap_text;
use crate::frontend::tui::theme::theme;
use crate::protocol::{FileDiff, Preview, Sign, Ticks};
use crate::text;

const SIDE_BY_SIDE_FROM: u16 = 140;
const FILE_LIST_FROM: usize = 3;
const MARGIN: u16 = 2;

#[derive(Default)]
pub struct DiffPane {
    heading: String,
    files: Vec<FileDiff>,
    /// Each hunk's file and its number there, with its rows once it has been in sight.
    hunks: Vec<(usize, usize, Option<Vec<Line<'static>>>)>,
    /// Only in a review.
    ticks: Option<Ticks>,
    reason: Option<String>,
    pub preview: Option<Preview>,
    cursor: usize,
    /// A hunk, and a row of it.
    top: (usize, usize),
    area: Rect,
    flips_layout: bool,
}

impl DiffPane {
    pub fn showing(heading: &str, files: Vec<FileDiff>) -> Self {
        let hunks = files
            .iter()
            .enumerate()
            .flat_map(|(file, diff)| (0..diff.hunks.len()).map(move |number| (file, number, None)))
            .collect();
        Self { heading: heading.to_owned(), files, hunks, ..Self::default() }
    }

    pub fn review(&mut self, files: Vec<FileDiff>, reason: Option<String>, is_refresh: bool) {
        let earlier = Some(std::mem::take(self)).filter(|_| is_refresh).unwrap_or_default();
        let carried = |(index, file): (usize, &FileDiff)| match earlier.files.get(index).zip(earlier.ticks().get(index))
        {
            Some((earlier, ticks)) => file.carry_ticks(earlier, ticks),
            None => vec![true; file.hunks.len()],
        };
        let ticks = Some(files.iter().enumerate().map(carried).collect());
        *self = Self { ticks, reason, flips_layout: earlier.flips_layout, ..Self::showing("Review", files) };
        self.cursor = earlier.cursor.min(self.hunks.len().saturating_sub(1));
        self.top = (self.cursor, 0);
    }

    pub fn is_empty(&self) -> bool {
        self.hunks.is_empty()
    }

    pub fn is_review(&self) -> bool {
        self.ticks.is_some()
    }

    pub fn ticks(&self) -> Ticks {
        self.ticks.clone().unwrap_or_default()
    }

    pub fn current_file(&self) -> usize {
        self.hunks.get(self.cursor).map_or(0, |(file, ..)| *file)
    }

    pub fn title(&self) -> String {
        let count = |sign: Sign| self.files.iter().map(|file| file.count(sign)).sum::<usize>();
        let place =
            if self.is_review() { format!("  hunk {}/{}", self.cursor + 1, self.hunks.len()) } else { String::new() };
        format!(
            "{}  {}  +{} −{}{place}",
            self.heading,
            text::count(self.files.len(), "file"),
            count(Sign::Added),
            count(Sign::Removed)
        )
    }

    /// Returns whether the ticks changed.
    pub fn act(&mut self, act: Act) -> bool {
        let Some(&(file, number, _)) = self.hunks.get(self.cursor) else { return false };
        let is_cut_off = self.rows_to_end_of_cursor() > self.area.height.into();
        let first_of = |file: usize| self.hunks.iter().position(|hunk| hunk.0 == file);
        match (act, self.ticks.as_mut().map(|ticks| &mut ticks[file])) {
            (Act::ToggleHunk, Some(ticks)) => ticks[number] ^= true,
            (Act::ToggleFile, Some(ticks)) => {
                let ticked = ticks.contains(&false);
                ticks.fill(ticked);
            }
            // A hunk taller than the pane is read to its end before the cursor leaves it.
            (Act::NextHunk, _) if is_cut_off => self.scroll((self.area.height / 2).max(1) as isize),
            (Act::NextHunk, _) => self.move_to(self.cursor + 1),
            (Act::PreviousHunk, _) if self.top.0 == self.cursor && self.top.1 > 0 => {
                self.top.1 = self.top.1.saturating_sub((self.area.height / 2).max(1).into())
            }
            (Act::PreviousHunk, _) => self.move_to(self.cursor.saturating_sub(1)),
            (Act::NextFile, _) => self.move_to(first_of(file + 1).unwrap_or(self.cursor)),
            (Act::PreviousFile, _) => self.move_to(first_of(file.saturating_sub(1)).unwrap_or(0)),
            (Act::SideBySide, _) => (self.flips_layout, self.area.width) = (!self.flips_layout, 0),
            _ => {}
        }
        self.is_review() && matches!(act, Act::ToggleHunk | Act::ToggleFile)
    }

    fn rows_to_end_of_cursor(&mut self) -> usize {
        (self.top.0..=self.cursor)
            .take(self.area.height.max(1).into())
            .map(|at| self.height(at))
            .sum::<usize>()
            .saturating_sub(self.top.1)
    }

    fn move_to(&mut self, hunk: usize) {
        self.cursor = hunk.min(self.hunks.len() - 1);
        if (self.cursor, 0) < self.top || self.rows_to_end_of_cursor() > self.area.height.into() {
            self.top = (self.cursor, 0);
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        if self.is_empty() {
            return;
        }
        let (last, (mut at, row)) = (self.hunks.len() - 1, self.top);
        let mut row = row as isize + rows;
        if rows.unsigned_abs() > 1 << 20 {
            at = if rows < 0 { 0 } else { last };
        }
        while row < 0 && at > 0 {
            at -= 1;
            row += self.height(at) as isize;
        }
        while at < last && row >= self.height(at) as isize {
            (row, at) = (row - self.height(at) as isize, at + 1);
        }
        let most = if at == last { self.height(at).saturating_sub(self.area.height.into()) } else { usize::MAX };
        self.top = (at, (row.max(0) as usize).min(most));
        if self.cursor < at || self.rows_to_end_of_cursor() > usize::from(self.area.height) + self.height(self.cursor) {
            self.cursor = at;
        }
    }

    fn body(&mut self, at: usize) -> &[Line<'static>] {
        let ((file, number, rows), width) = (&mut self.hunks[at], self.area.width.saturating_sub(MARGIN));
        let file = &self.files[*file];
        let side_by_side =
            (width >= SIDE_BY_SIDE_FROM && file.state == crate::protocol::FileState::Modified) != self.flips_layout;
        rows.get_or_insert_with(|| hunk::rows(&file.hunks[*number], &file.path, width, side_by_side))
    }

    fn header(&self, at: usize) -> Vec<Line<'static>> {
        let (file, number, _) = self.hunks[at];
        let (diff, width) = (&self.files[file], self.area.width);
        let tick = self.ticks.as_ref().map_or("", |ticks| if ticks[file][number] { "[x] " } else { "[ ] " });
        let name = if number == 0 { diff.headline() } else { format!("{}, hunk {}", diff.path, number + 1) };
        let (marker, style) = if at == self.cursor && self.is_review() {
            ("▸ ", theme().accent.bold())
        } else {
            ("  ", Style::new().bold())
        };
        let warnings = diff
            .warnings
            .iter()
            .filter(|_| number == 0)
            .flat_map(|warning| wrap_text(&format!("  ! {warning}"), theme().bad.bold(), width));
        wrap_text(&format!("{marker}{tick}{name}"), style, width).into_iter().chain(warnings).collect()
    }

    fn height(&mut self, at: usize) -> usize {
        self.header(at).len() + self.body(at).len()
    }

    /// Why it asks, how the tests fare, and for a large change its files.
    fn banner(&self, area: Rect) -> Vec<Line<'static>> {
        let theme = theme();
        let preview = self.preview.iter().map(|preview| match preview {
            Preview::Running(check) => (format!("… Tests with the ticked hunks: running {check}"), theme.muted),
            Preview::Passes(detail) => (format!("✓ With the ticked hunks it passes: {detail}"), theme.good),
            Preview::Fails(detail) => (format!("✗ With the ticked hunks this fails: {detail}"), theme.bad),
            Preview::Unavailable(why) => (format!("– Not tested: {why}"), theme.muted),
        });
        let reason = self.reason.iter().map(|reason| (format!("! Confirm: {reason}"), theme.warning.bold()));
        let mut lines: Vec<Line> = reason
            .chain(preview)
            .flat_map(|(text, style)| wrap_text(&text, style, area.width).into_iter().take(4))
            .collect();
        let listed = if self.files.len() >= FILE_LIST_FROM { usize::from(area.height / 5).max(1) } else { 0 };
        let first = self.current_file().saturating_sub(listed / 2).min(self.files.len().saturating_sub(listed));
        for (index, file) in self.files.iter().enumerate().skip(first).take(listed) {
            let ticks = self.ticks.as_ref().map(|ticks| (ticks[index].contains(&true), ticks[index].contains(&false)));
            let tick = ticks.map_or("", |ticks| match ticks {
                (true, false) => "[x] ",
                (true, true) => "[~] ",
                _ => "[ ] ",
            });
            let row = format!(
                "{:>3}/{} {tick}{}{}",
                index + 1,
                self.files.len(),
                text::printable(&file.headline()),
                if file.warnings.is_empty() { "" } else { "  !" }
            );
            lines.push(Line::styled(row, if index == self.current_file() { theme.accent } else { theme.muted }));
        }
        lines.extend((!lines.is_empty()).then(|| Line::styled("─".repeat(area.width.into()), theme.border)));
        lines
    }

    pub fn draw_in(&mut self, area: Rect, frame: &mut Frame) {
        let banner = self.banner(area);
        let [top, area] =
            Layout::vertical([Constraint::Length((banner.len() as u16).min(area.height / 2)), Constraint::Fill(1)])
                .areas(area);
        frame.render_widget(Paragraph::new(banner), top);
        if std::mem::replace(&mut self.area, area).width != area.width {
            for hunk in &mut self.hunks {
                hunk.2 = None;
            }
            self.top.1 = 0;
        }
        let (mut rows, height) = (Vec::new(), usize::from(area.height));
        for at in self.top.0..self.hunks.len() {
            let (header, (file, number, _)) = (self.header(at), &self.hunks[at]);
            let is_unticked = self.ticks.as_ref().is_some_and(|ticks| !ticks[*file][*number]);
            let margin = Span::styled(if at == self.cursor && self.is_review() { "▌ " } else { "  " }, theme().accent);
            let restyle = |span: &Span<'static>| {
                if is_unticked { Span::styled(span.content.clone(), theme().muted) } else { span.clone() }
            };
            let (skipped, room) = (if at == self.top.0 { self.top.1 } else { 0 }, height + 1 - rows.len());
            let body = self
                .body(at)
                .iter()
                .skip(skipped.saturating_sub(header.len()))
                .map(|row| std::iter::once(margin.clone()).chain(row.iter().map(restyle)).collect());
            rows.extend(header.into_iter().skip(skipped).chain(body).take(room));
            if rows.len() > height {
                break;
            }
        }
        // The name and the tick stay in sight in a long hunk.
        if self.top.1 > 0 && !rows.is_empty() {
            rows[0] = self.header(self.top.0).swap_remove(0);
        }
        if rows.len() > height && height > 2 {
            rows[height - 1] = Line::styled("  ↓ more", theme().warning);
        }
        frame.render_widget(Paragraph::new(rows), area);
    }
}
