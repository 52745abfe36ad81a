//! Where each pane goes, and which has the focus.
//!
//! Panes stand one above the other and all have the full width, so nothing that opens makes the conversation reflow.

use ratatui::layout::{Constraint, Layout, Position, Rect};

use crate::frontend::tui::render::BORDER_ROWS;

/// With fewer rows than this, one pane is shown at a time.
const MIN_SPLIT_ROWS: u16 = 12;
/// A review, or a plan with the focus, takes the whole height if it would leave the conversation fewer rows than this.
const MIN_CONVERSATION_ROWS: u16 = 14;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Conversation,
    Plan,
    Diff,
}

impl Pane {
    pub fn name(self) -> &'static str {
        match self {
            Self::Conversation => "Conversation",
            Self::Plan => "Plan",
            Self::Diff => "Review",
        }
    }
}

/// The rows that the plan and the review need inside their borders.
#[derive(Clone, Copy)]
pub struct Needs {
    pub plan: usize,
    pub review: usize,
}

#[derive(Default)]
pub struct PaneLayout {
    focused: Pane,
    is_zoomed: bool,
    /// The most rows that the open review has needed. It never shrinks, so that its hunks do not jump about.
    review_rows: usize,
    /// Where each pane in sight was last drawn.
    areas: Vec<(Pane, Rect)>,
}

impl PaneLayout {
    pub fn focused(&self) -> Pane {
        self.focused
    }

    pub fn focus(&mut self, pane: Pane) {
        self.focused = pane;
    }

    pub fn focus_next(&mut self, panes: &[Pane]) {
        let next = panes.iter().position(|pane| *pane == self.focused).map_or(0, |index| index + 1);
        self.focused = panes[next % panes.len()];
    }

    pub fn toggle_zoom(&mut self) {
        self.is_zoomed = !self.is_zoomed;
    }

    pub fn unzoom(&mut self) {
        self.is_zoomed = false;
    }

    pub fn area_of(&self, wanted: Pane) -> Option<Rect> {
        self.areas.iter().find(|(pane, _)| *pane == wanted).map(|(_, area)| *area)
    }

    pub fn pane_at(&self, position: Position) -> Option<Pane> {
        self.areas.iter().find(|(_, area)| area.contains(position)).map(|(pane, _)| *pane)
    }

    pub fn forget_review(&mut self) {
        self.review_rows = 0;
    }

    /// Shares `body` out among `panes`, and returns the area of each one that is in sight.
    pub fn arrange(&mut self, panes: &[Pane], body: Rect, needs: Needs) -> Vec<(Pane, Rect)> {
        if !panes.contains(&self.focused) {
            self.focused = Pane::Conversation;
        }
        self.review_rows = self.review_rows.max(needs.review);
        let below = self.below_conversation(panes, body.height, needs.plan);
        self.areas = if below.is_empty() { vec![(self.focused, body)] } else { stack(&below, body) };
        self.areas.clone()
    }

    /// The panes that share the screen with the conversation, each with its height. If there are none, the focused
    /// pane fills the screen.
    fn below_conversation(&self, panes: &[Pane], height: u16, plan_rows: usize) -> Vec<(Pane, u16)> {
        if panes.len() == 1 || self.is_zoomed || height < MIN_SPLIT_ROWS {
            return Vec::new();
        }
        let bordered = |rows: usize| (rows.min(height.into()) as u16).saturating_add(BORDER_ROWS);
        let brief_plan = (Pane::Plan, bordered(plan_rows).min(height / 4));
        let review = (Pane::Diff, bordered(self.review_rows));
        let choices = if self.focused == Pane::Plan {
            vec![vec![(Pane::Plan, bordered(plan_rows))]]
        } else if !panes.contains(&Pane::Diff) {
            return vec![brief_plan];
        } else if panes.contains(&Pane::Plan) {
            vec![vec![brief_plan, review], vec![review]]
        } else {
            vec![vec![review]]
        };
        let fits = |choice: &Vec<(Pane, u16)>| {
            height.saturating_sub(choice.iter().map(|(_, rows)| rows).sum()) >= MIN_CONVERSATION_ROWS
        };
        choices.into_iter().find(fits).unwrap_or_default()
    }
}

/// Gives each pane of `below` its height, and the conversation the rest of `body`.
fn stack(below: &[(Pane, u16)], body: Rect) -> Vec<(Pane, Rect)> {
    let mut panes = vec![Pane::Conversation];
    let mut heights = vec![Constraint::Fill(1)];
    for &(pane, rows) in below {
        panes.push(pane);
        heights.push(Constraint::Length(rows));
    }
    panes.into_iter().zip(Layout::vertical(heights).split(body).iter().copied()).collect()
}
