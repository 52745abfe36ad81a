//! The panes that fill the middle of the screen: the conversation, and below it the plan or a review.

mod card;
mod diff;
mod entries;
mod entry;
mod item;
mod layout;
mod plan;
mod search;
pub mod tasks;
mod text_pane;
mod transcript;
mod viewport;

use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use self::diff::SentBack;
pub use self::diff::{Bookmark, DiffPane, hunk};
pub use self::entry::Entry;
use self::layout::{Needs, Pane, PaneLayout};
pub use self::text_pane::TextPane;
pub use self::transcript::Transcript;
use super::frame::Frame;
use super::render::{BORDER_COLUMNS, BORDER_ROWS, draw_border, markdown, wrap_text};
use super::theme::theme;
use crate::protocol::{Event, FileDiff, Level, Plan};
use crate::text;

const MAX_EXPLANATION_BYTES: usize = 4000;
const MAX_NOTICE_ROWS: usize = 2;

/// The content of the panes, and how they are arranged.
#[derive(Default)]
pub struct Panes {
    transcript: Transcript,
    plan: Plan,
    /// It is empty unless a review is open.
    diff: DiffPane,
    /// The hunks that the user has asked the model to revise in this turn.
    sent_back: Vec<SentBack>,
    layout: PaneLayout,
}

impl Panes {
    pub fn receive(&mut self, event: Event) {
        match &event {
            Event::Plan(plan) => self.set_plan(plan),
            Event::TurnStarted => self.begin_turn(),
            Event::Rewound(_) => {
                self.begin_turn();
                self.plan = Plan::default();
            }
            _ => {}
        }
        self.transcript.receive(event);
    }

    /// A plan that is finished leaves its pane, and becomes a row of the conversation.
    fn set_plan(&mut self, plan: &Plan) {
        if plan::has_open_steps(&self.plan) && !plan::has_open_steps(plan) && !plan.steps.is_empty() {
            self.transcript.push(Entry::FinishedPlan(Box::new(plan.clone())));
        }
        self.plan = plan.clone();
    }

    fn begin_turn(&mut self) {
        self.sent_back.clear();
        self.focus_conversation();
    }

    /// Adds a notice to the conversation.
    pub fn notify(&mut self, level: Level, text: String) {
        self.transcript.push(Entry::Notice(level, text));
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn transcript_mut(&mut self) -> &mut Transcript {
        &mut self.transcript
    }

    pub fn diff(&self) -> &DiffPane {
        &self.diff
    }

    pub fn diff_mut(&mut self) -> &mut DiffPane {
        &mut self.diff
    }

    /// Shows a review. If one is open already, this is a newer version of it, which keeps its ticks.
    pub fn show_review(&mut self, files: Vec<FileDiff>, reason: Option<String>) {
        self.diff = DiffPane::review(files, reason, &self.diff, &self.sent_back);
        self.focus_diff();
    }

    pub fn close_review(&mut self) {
        self.diff.note_sent_back(&mut self.sent_back);
        self.diff = DiffPane::default();
        self.layout.forget_review();
        self.focus_conversation();
    }

    pub fn is_diff_in_sight(&self) -> bool {
        self.layout.focused() == Pane::Diff || self.layout.area_of(Pane::Diff).is_some()
    }

    pub fn focus_conversation(&mut self) {
        self.layout.focus(Pane::Conversation);
    }

    pub fn focus_diff(&mut self) {
        self.transcript.deselect();
        self.layout.focus(Pane::Diff);
    }

    /// Goes round the composer or the review, the rows of the conversation, and the plan.
    pub fn focus_next(&mut self) {
        let is_at_composer = self.layout.focused() == Pane::Conversation && self.transcript.selected().is_none();
        if (is_at_composer || self.layout.focused() == Pane::Diff) && self.transcript.select_last_in_sight() {
            return self.focus_conversation();
        }
        self.transcript.deselect();
        self.layout.focus_next(&self.with_content());
    }

    /// Turns from any other pane to the review if there is one, and otherwise to the end of the conversation.
    pub fn focus_home(&mut self) {
        self.transcript.deselect();
        self.transcript.follow();
        self.layout.focus(if self.diff.is_review() { Pane::Diff } else { Pane::Conversation });
    }

    /// Focuses the pane at `position`. If that is the conversation, returns the index of the entry there.
    pub fn focus_at(&mut self, position: Position) -> Option<usize> {
        let pane = self.layout.pane_at(position)?;
        self.layout.focus(pane);
        self.transcript.deselect();
        if pane == Pane::Conversation { self.transcript.entry_at(position) } else { None }
    }

    pub fn toggle_zoom(&mut self) {
        self.layout.toggle_zoom();
    }

    pub fn unzoom(&mut self) {
        self.layout.unzoom();
    }

    pub fn contains(&self, position: Position) -> bool {
        self.layout.pane_at(position).is_some()
    }

    /// The rows inside the focused pane's border.
    pub fn focused_height(&self) -> u16 {
        self.layout.area_of(self.layout.focused()).map_or(0, |area| area.height.saturating_sub(BORDER_ROWS))
    }

    pub fn scroll_focused(&mut self, rows: isize) {
        self.scroll(self.layout.focused(), rows);
    }

    pub fn scroll_at(&mut self, position: Position, rows: isize) {
        if let Some(pane) = self.layout.pane_at(position) {
            self.scroll(pane, rows);
        }
    }

    fn scroll(&mut self, pane: Pane, rows: isize) {
        match pane {
            Pane::Conversation => self.transcript.scroll(rows),
            Pane::Plan => {}
            Pane::Diff => self.diff.scroll(rows),
        }
    }

    /// The panes that have something to show. The others give up their room.
    fn with_content(&self) -> Vec<Pane> {
        let mut panes = vec![Pane::Conversation];
        if plan::has_open_steps(&self.plan) {
            panes.push(Pane::Plan);
        }
        if !self.diff.is_empty() {
            panes.push(Pane::Diff);
        }
        panes
    }

    fn title(&self, pane: Pane) -> String {
        match pane {
            Pane::Conversation => "Conversation".to_owned(),
            Pane::Plan => plan::title(&self.plan),
            Pane::Diff => self.diff.title(),
        }
    }

    /// Stands in for the conversation above a review that hides it, and returns the rest of `area`. It shows what the
    /// model said about the edit, and a warning that has come since.
    fn draw_explanation(&self, area: Rect, frame: &mut Frame) -> Rect {
        let explanation = text::clip(self.transcript.explanation().unwrap_or_default(), MAX_EXPLANATION_BYTES);
        let mut rows = markdown(&explanation, Style::new().italic(), area.width.saturating_sub(2), false);
        rows.retain(|row| row.width() > 0);
        let max_rows = usize::from(area.height / 5);
        if rows.len() > max_rows {
            rows.truncate(max_rows);
            if let Some(last) = rows.last_mut() {
                last.push_span(" …");
            }
        }
        if let Some(warning) = self.transcript.latest_warning() {
            let warning = format!("! {}", text::clip(warning, MAX_EXPLANATION_BYTES));
            rows.extend(wrap_text(&warning, theme().warning, area.width).into_iter().take(MAX_NOTICE_ROWS));
        }
        let [top, rest] = Layout::vertical([Constraint::Length(rows.len() as u16), Constraint::Fill(1)]).areas(area);
        frame.draw_rows(&rows, top);
        rest
    }

    pub fn draw(&mut self, body: Rect, frame: &mut Frame) {
        let panes = self.with_content();
        let width = body.width.saturating_sub(BORDER_COLUMNS);
        let needs =
            Needs { plan: plan::rows(&self.plan, width).len(), review: self.diff.height_within(width, body.height) };
        let areas = self.layout.arrange(&panes, body, needs);
        for &(pane, area) in &areas {
            let mut title = self.title(pane);
            if areas.len() == 1 {
                // The panes that are out of sight are named as tabs.
                for other in panes.iter().filter(|other| **other != pane) {
                    title += &format!("  │ {}", other.name());
                }
            }
            let is_at_rest = pane == Pane::Conversation && self.transcript.selected().is_none();
            let is_marked = pane == self.layout.focused() && !is_at_rest;
            let inside = draw_border(frame, area, &title, if is_marked { theme().accent } else { theme().border });
            match pane {
                Pane::Conversation => {
                    self.transcript.draw(inside, frame);
                    if self.transcript.has_more_below() && inside != area {
                        let label = Line::from(Span::styled(" ↓ more below ", theme().accent)).right_aligned();
                        frame.render_widget(label, Rect { y: inside.bottom(), height: 1, ..inside });
                    }
                }
                Pane::Plan => plan::draw(&self.plan, inside, frame),
                Pane::Diff if areas.len() == 1 => {
                    let rest = self.draw_explanation(inside, frame);
                    self.diff.draw(rest, frame);
                }
                Pane::Diff => self.diff.draw(inside, frame),
            }
        }
    }
}
