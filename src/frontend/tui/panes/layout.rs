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
        self.areas = match self.below_conversation(panes, body.height, needs.plan) {
            Some((pane, height)) => {
                let [above, below] = Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(body);
                vec![(Pane::Conversation, above), (pane, below)]
            }
            None => vec![(self.focused, body)],
        };
        self.areas.clone()
    }

    /// The pane that shares the screen with the conversation, and its height. With `None`, one pane fills the screen.
    fn below_conversation(&self, panes: &[Pane], height: u16, plan_rows: usize) -> Option<(Pane, u16)> {
        let bordered = |rows: usize| (rows.min(height.into()) as u16).saturating_add(BORDER_ROWS);
        if panes.len() == 1 || self.is_zoomed || height < MIN_SPLIT_ROWS {
            return None;
        }
        let (pane, rows) = if self.focused == Pane::Plan {
            (Pane::Plan, bordered(plan_rows))
        } else if panes.contains(&Pane::Diff) {
            (Pane::Diff, bordered(self.review_rows))
        } else {
            return Some((Pane::Plan, bordered(plan_rows).min(height / 4)));
        };
        if height.saturating_sub(rows) >= MIN_CONVERSATION_ROWS { Some((pane, rows)) } else { None }
    }
}
