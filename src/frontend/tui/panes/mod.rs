//! The panes that fill the middle of the screen: the conversation, the plan, the diff and a command's output.

mod card;
mod diff;
mod entries;
mod entry;
mod layout;
mod plan;
mod text_pane;
mod transcript;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::Paragraph;

use self::diff::SentBack;
pub use self::diff::{Bookmark, DiffPane};
use self::entry::Entry;
pub use self::layout::NARROW_COLUMNS;
use self::layout::{Pane, PaneLayout};
pub use self::text_pane::TextPane;
pub use self::transcript::Transcript;
use super::render::{BORDER_ROWS, draw_border, markdown};
use super::theme::theme;
use crate::protocol::{CallId, CallInfo, CallKind, Event, FileDiff, Level, Plan, StepStatus};
use crate::text;

const MAX_EXPLANATION_BYTES: usize = 4000;

/// The content of the panes, and how they are arranged.
#[derive(Default)]
pub struct Panes {
    transcript: Transcript,
    plan: Plan,
    diff: DiffPane,
    /// The hunks that the user has asked the model to revise in this turn.
    sent_back: Vec<SentBack>,
    output: TextPane,
    /// The command whose output is shown.
    output_call: Option<CallId>,
    /// Set when the user has run a command of their own, and so wants to see its output.
    focuses_next_output: bool,
    /// Whether the output is that of the user's own command, which a check in the background must not push aside.
    is_users_output: bool,
    layout: PaneLayout,
}

impl Panes {
    pub fn receive(&mut self, event: Event) {
        match &event {
            Event::Plan(plan) => self.plan = plan.clone(),
            Event::TurnStarted => {
                self.clear_last_turn();
                if self.plan.steps.iter().all(|step| step.status == StepStatus::Done) {
                    self.plan = Plan::default();
                }
            }
            Event::Rewound(_) => {
                self.clear_last_turn();
                self.plan = Plan::default();
            }
            Event::CallStarted(CallInfo { kind: CallKind::Check, .. }) if self.is_users_output => {}
            Event::CallStarted(CallInfo { id, kind: CallKind::Command | CallKind::Check, title, .. }) => {
                self.output = TextPane::output(title);
                self.output_call = Some(*id);
            }
            Event::Output { id, tail } if self.output_call == Some(*id) => {
                self.output.set_text(tail);
                if std::mem::take(&mut self.focuses_next_output) {
                    self.layout.focus(Pane::Output);
                }
            }
            Event::Applied { files, .. } if !self.diff.is_review() => {
                self.diff = DiffPane::showing("Applied", files.clone());
            }
            _ => {}
        }
        self.transcript.receive(event);
    }

    fn clear_last_turn(&mut self) {
        self.clear_diff_and_output();
        self.sent_back.clear();
        self.focuses_next_output = false;
        self.focus_conversation();
    }

    /// A review stays, as its prompt is still open.
    pub fn clear_diff_and_output(&mut self) {
        if !self.diff.is_review() {
            self.diff = DiffPane::default();
        }
        self.output = TextPane::default();
        self.is_users_output = false;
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

    pub fn output_call(&self) -> Option<CallId> {
        self.output_call
    }

    /// Shows a review. If one is open already, this is a newer version of it, which keeps its ticks.
    pub fn show_review(&mut self, files: Vec<FileDiff>, reason: Option<String>) {
        self.diff = DiffPane::review(files, reason, &self.diff, &self.sent_back);
        self.focus_diff();
    }

    pub fn close_review(&mut self) {
        self.diff.note_sent_back(&mut self.sent_back);
        self.diff = DiffPane::default();
        self.focus_conversation();
    }

    pub fn is_diff_in_sight(&self) -> bool {
        self.layout.focused() == Pane::Diff || self.layout.area_of(Pane::Diff).is_some()
    }

    pub fn focus_conversation(&mut self) {
        self.layout.focus(Pane::Conversation);
    }

    pub fn focus_diff(&mut self) {
        self.layout.focus(Pane::Diff);
    }

    /// Moves the focus to the output pane once the next command prints something.
    pub fn focus_next_output(&mut self) {
        self.focuses_next_output = true;
        self.is_users_output = true;
    }

    pub fn focus_next(&mut self) {
        self.layout.focus_next(&self.with_content());
    }

    pub fn focus_at(&mut self, position: Position) {
        if let Some(pane) = self.layout.pane_at(position) {
            self.layout.focus(pane);
        }
    }

    pub fn toggle_zoom(&mut self) {
        self.layout.toggle_zoom();
    }

    pub fn unzoom(&mut self) {
        self.layout.unzoom();
    }

    pub fn has_several(&self) -> bool {
        self.with_content().len() > 1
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
            Pane::Output => self.output.scroll(rows),
        }
    }

    /// The panes that have something to show. The others give up their room.
    fn with_content(&self) -> Vec<Pane> {
        let mut panes = vec![Pane::Conversation, Pane::Plan, Pane::Diff, Pane::Output];
        panes.retain(|pane| match pane {
            Pane::Conversation => true,
            Pane::Plan => !self.plan.steps.is_empty(),
            Pane::Diff => !self.diff.is_empty(),
            Pane::Output => !self.output.is_empty(),
        });
        panes
    }

    fn title(&self, pane: Pane) -> String {
        match pane {
            Pane::Conversation if self.transcript.is_following() => "Conversation".to_owned(),
            Pane::Conversation => "Conversation  ↓ more below".to_owned(),
            Pane::Plan => plan::title(&self.plan),
            Pane::Diff => self.diff.title(),
            Pane::Output => format!("Output  {}", self.output.title()),
        }
    }

    /// Draws what the model said about the edit under review, and returns the rest of `area`.
    fn draw_explanation(&self, area: Rect, frame: &mut Frame) -> Rect {
        let Some(explanation) = self.transcript.explanation() else { return area };
        let mut rows = markdown(
            &text::clip(explanation, MAX_EXPLANATION_BYTES),
            Style::new().italic(),
            area.width.saturating_sub(2),
            false,
        );
        rows.retain(|row| row.width() > 0);
        let height = rows.len().min((area.height / 5).into());
        if rows.len() > height && height > 0 {
            rows[height - 1].push_span(" …");
        }
        let [top, rest] = Layout::vertical([Constraint::Length(height as u16), Constraint::Fill(1)]).areas(area);
        frame.render_widget(Paragraph::new(rows), top);
        rest
    }

    pub fn draw(&mut self, body: Rect, frame: &mut Frame) {
        let panes = self.with_content();
        let areas = self.layout.arrange(&panes, body, self.diff.is_review(), &self.plan);
        for &(pane, area) in &areas {
            let mut title = self.title(pane);
            if areas.len() == 1 {
                // The panes that are out of sight are named as tabs.
                for other in panes.iter().filter(|other| **other != pane) {
                    title += &format!("  │ {other:?}");
                }
            }
            let is_focused = pane == self.layout.focused() && panes.len() > 1;
            let inside = draw_border(frame, area, &title, if is_focused { theme().accent } else { theme().border });
            match pane {
                Pane::Conversation => self.transcript.draw(inside, frame),
                Pane::Plan => plan::draw(&self.plan, inside, frame),
                Pane::Diff if self.diff.is_review() && areas.len() == 1 => {
                    let rest = self.draw_explanation(inside, frame);
                    self.diff.draw(rest, frame);
                }
                Pane::Diff => self.diff.draw(inside, frame),
                Pane::Output => self.output.draw(inside, frame),
            }
        }
    }
}
