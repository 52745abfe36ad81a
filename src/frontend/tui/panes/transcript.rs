//! The conversation pane. Only the entries in sight are laid out, so its length costs nothing.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::Entry;
use crate::frontend::tui::render::wrap_text;
use crate::frontend::tui::theme::theme;
use crate::protocol::{CallKind, Event, Level};

const WELCOME: &str = "\nDescribe a task, and I inspect, plan, edit and run the checks.\n\nYou review each diff hunk by hunk before it lands, /undo takes a turn back, and the verdict comes from checks that really ran.";

/// An entry, and a row of it.
type Place = (usize, usize);

#[derive(Default)]
pub struct Transcript {
    /// Each with its rows at `area`'s width, once it has been in sight.
    entries: Vec<(Entry, Option<Vec<Line<'static>>>)>,
    /// `None` follows the end.
    top: Option<Place>,
    area: Rect,
    /// Where the reply that is streaming began.
    reply_start: usize,
    turn_is_opening: bool,
    pub sought: String,
    found: Option<Place>,
}

impl Transcript {
    pub fn push(&mut self, entry: Entry) {
        self.entries.push((entry, None));
    }

    /// The latest entry from `from` on that `is_it`, to be changed.
    fn latest(&mut self, from: usize, is_it: impl Fn(&Entry) -> bool) -> Option<&mut Entry> {
        let (entry, rows) = self.entries.iter_mut().skip(from).rfind(|(entry, _)| is_it(entry))?;
        *rows = None;
        Some(entry)
    }

    pub fn receive(&mut self, event: Event) {
        let from = self.reply_start;
        let is_thinking = |entry: &Entry| matches!(entry, Entry::Reasoning { millis: None, .. });
        let is_streaming = |entry: &Entry| matches!(entry, Entry::Answer { is_finished: false, .. });
        match event {
            Event::TurnStarted => self.turn_is_opening = true,
            Event::UserMessage(text) => {
                let starts_turn = std::mem::take(&mut self.turn_is_opening);
                self.push(Entry::User { text, starts_turn });
            }
            Event::Requesting => self.reply_start = self.entries.len(),
            Event::ReasoningDelta(piece) => match self.latest(from, is_thinking) {
                Some(Entry::Reasoning { text, .. }) => *text += &piece,
                _ => self.push(Entry::Reasoning { text: piece, millis: None }),
            },
            Event::Reasoned { millis: taken } => {
                if let Some(Entry::Reasoning { millis, .. }) = self.latest(from, is_thinking) {
                    *millis = Some(taken);
                }
            }
            Event::TextDelta(piece) => match self.latest(from, is_streaming) {
                Some(Entry::Answer { text, .. }) => *text += &piece,
                _ => self.push(Entry::Answer { text: piece, is_finished: false }),
            },
            Event::Message(text) => match self.latest(from, is_streaming) {
                Some(entry) => *entry = Entry::Answer { text, is_finished: true },
                None => self.push(Entry::Answer { text, is_finished: true }),
            },
            Event::Retrying { attempt, of, wait_ms, reason } => {
                let is_void = |(entry, _): &mut (Entry, _)| {
                    matches!(entry, Entry::Reasoning { .. } | Entry::Answer { is_finished: false, .. })
                };
                self.entries.extract_if(from.min(self.entries.len()).., is_void).for_each(drop);
                self.push(Entry::Notice(
                    Level::Warning,
                    format!("{reason}; retry {attempt} of {of} in {:.1} s.", wait_ms as f64 / 1000.0),
                ));
            }
            Event::CallStarted { id, kind, title } => self.push(Entry::Call { id, kind, title, result: None }),
            Event::CallFinished { id: finished, ok, summary, millis } => {
                if let Some(Entry::Call { result, .. }) =
                    self.latest(0, |entry| matches!(entry, Entry::Call { id, .. } if *id == finished))
                {
                    *result = Some((ok, summary, millis));
                }
            }
            Event::Applied(files) => {
                self.push(Entry::Applied(files.iter().map(|file| (file.headline(), file.warnings.clone())).collect()))
            }
            Event::Notice(level, text) => self.push(Entry::Notice(level, text)),
            Event::Compacted { before, after, .. } => self.push(Entry::Notice(
                Level::Info,
                format!("Compacted the conversation from {before} to {after} tokens; /context shows the summary."),
            )),
            Event::TurnFinished(report) => self.push(Entry::Report(report)),
            Event::Rewound(turn) => {
                let starts = self
                    .entries
                    .iter()
                    .enumerate()
                    .filter(|(_, (entry, _))| matches!(entry, Entry::User { starts_turn: true, .. }));
                let end = if turn == 0 { Some(0) } else { starts.map(|(at, _)| at).nth(turn) };
                self.entries.truncate(end.unwrap_or(self.entries.len()));
                (self.top, self.reply_start) = (None, self.entries.len());
            }
            _ => {}
        }
    }

    pub fn has_messages(&self) -> bool {
        self.entries.iter().any(|(entry, _)| matches!(entry, Entry::User { .. }))
    }

    pub fn last_answer(&self) -> Option<String> {
        self.entries
            .iter()
            .rev()
            .find_map(|(entry, _)| if let Entry::Answer { text, .. } = entry { Some(text.clone()) } else { None })
    }

    pub fn last_command(&self) -> Option<String> {
        self.entries.iter().rev().find_map(|(entry, _)| {
            if let Entry::Call { kind: CallKind::Command | CallKind::Check, title, .. } = entry {
                Some(title.clone())
            } else {
                None
            }
        })
    }

    fn rows(&mut self, at: usize) -> &[Line<'static>] {
        let has_gap = at > 0 && !(self.entries[at].0.is_step() && self.entries[at - 1].0.is_step());
        let (entry, rows) = &mut self.entries[at];
        rows.get_or_insert_with(|| {
            has_gap.then(Line::default).into_iter().chain(entry.lines(self.area.width)).collect()
        })
    }

    fn back(&mut self, (mut at, mut row): Place, mut rows: usize) -> Place {
        while rows > row && at > 0 {
            (rows, at) = (rows - row, at - 1);
            row = self.rows(at).len();
        }
        (at, row.saturating_sub(rows))
    }

    fn last_top(&mut self) -> Place {
        self.back((self.entries.len(), 0), self.area.height.into())
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn follow(&mut self) {
        self.top = None;
    }

    pub fn scroll(&mut self, rows: isize) {
        let last_top = self.last_top();
        let (mut at, mut row) = self.back(self.top.unwrap_or(last_top).min(last_top), rows.min(0).unsigned_abs());
        row += rows.max(0) as usize;
        while at < last_top.0 && row >= self.rows(at).len() {
            (row, at) = (row - self.rows(at).len(), at + 1);
        }
        self.top = Some((at, row)).filter(|top| *top < last_top);
    }

    /// Scrolls to the latest match, or with `goes_on` to the one before the last found.
    pub fn find(&mut self, query: &str, goes_on: bool) -> bool {
        self.sought = query.to_lowercase();
        let (sought, before) = (self.sought.clone(), self.found.filter(|_| goes_on).unwrap_or((usize::MAX, 0)));
        let length = self.entries.len();
        let mut in_entry = |at: usize| {
            self.entries[at].0.searchable().to_lowercase().contains(&sought).then_some(())?;
            let rows =
                self.rows(at).iter().enumerate().filter(|(_, row)| row.to_string().to_lowercase().contains(&sought));
            // A match that wraps is in no single row.
            rows.map(|(row, _)| (at, row)).rfind(|place| *place < before).or((at < before.0).then_some((at, 0)))
        };
        let Some(place) = (0..length.min(before.0.saturating_add(1))).rev().find_map(&mut in_entry) else {
            return false;
        };
        (self.found, self.top) = (Some(place), Some(place));
        self.scroll(-2);
        true
    }

    pub fn draw_in(&mut self, area: Rect, frame: &mut Frame) {
        if self.area.width != area.width {
            let top = self.top.filter(|(at, _)| *at < self.entries.len());
            let length = top.map_or(1, |(at, _)| self.rows(at).len().max(1));
            self.area = area;
            for (_, rows) in &mut self.entries {
                *rows = None;
            }
            self.top = top.map(|(at, row)| (at, (row * self.rows(at).len() + length / 2) / length));
        }
        self.area = area;
        let last_top = self.last_top();
        let ((first, skipped), height) = (self.top.unwrap_or(last_top).min(last_top), usize::from(area.height));
        let mut rows = Vec::new();
        for at in first..self.entries.len() {
            let room = height - rows.len();
            rows.extend(self.rows(at).iter().skip(if at == first { skipped } else { 0 }).take(room).cloned());
            if rows.len() == height {
                break;
            }
        }
        for row in rows
            .iter_mut()
            .filter(|row| !self.sought.is_empty() && row.to_string().to_lowercase().contains(&self.sought))
        {
            row.style = row.style.patch(Style::new().reversed());
        }
        if self.entries.iter().all(|(entry, _)| matches!(entry, Entry::Notice(..))) {
            rows.extend(wrap_text(WELCOME, theme().muted, area.width));
        }
        frame.render_widget(Paragraph::new(rows), area);
    }
}
