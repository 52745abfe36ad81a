//! Where each pane goes, and which has the focus.

use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::plan;
use crate::frontend::tui::render::{BORDER_COLUMNS, BORDER_ROWS};
use crate::protocol::Plan;

/// In a terminal with fewer columns than this, one pane is shown at a time.
pub const NARROW_COLUMNS: u16 = 100;
const MIN_SPLIT_ROWS: u16 = 12;
/// The columns that a review tries to leave to the conversation.
const COLUMNS_BESIDE_REVIEW: u16 = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Conversation,
    Plan,
    Diff,
    Output,
}

#[derive(Default)]
pub struct PaneLayout {
    focused: Pane,
    is_zoomed: bool,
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

    /// Shares `body` out among `panes`, and returns the area of each one that is in sight.
    pub fn arrange(&mut self, panes: &[Pane], body: Rect, is_review: bool, plan: &Plan) -> Vec<(Pane, Rect)> {
        if !panes.contains(&self.focused) {
            self.focused = Pane::Conversation;
        }
        let is_cramped = body.width < NARROW_COLUMNS || body.height < MIN_SPLIT_ROWS;
        self.areas = if panes.len() == 1 || self.is_zoomed || is_cramped {
            vec![(self.focused, body)]
        } else if is_review {
            split_for_review(panes, self.focused, body, plan)
        } else {
            split(&panes[1..], body, plan)
        };
        self.areas.clone()
    }
}

/// Puts the conversation on the left, and stacks `side_panes` on the right.
fn split(side_panes: &[Pane], body: Rect, plan: &Plan) -> Vec<(Pane, Rect)> {
    let [left, right] = columns(body, 46);
    let mut areas = vec![(Pane::Conversation, left)];
    areas.extend(stack(side_panes, right, plan));
    areas
}

/// Gives a review the whole height on the right. The output is shown only while it has the focus.
fn split_for_review(panes: &[Pane], focused: Pane, body: Rect, plan: &Plan) -> Vec<(Pane, Rect)> {
    let [left, right] = columns(body, (100 - 100 * COLUMNS_BESIDE_REVIEW / body.width).clamp(62, 75));
    let mut others = panes.to_vec();
    others.retain(|pane| *pane != Pane::Diff && (*pane != Pane::Output || focused == Pane::Output));
    let mut areas = stack(&others, left, plan);
    areas.push((Pane::Diff, right));
    areas
}

fn columns(body: Rect, right_percent: u16) -> [Rect; 2] {
    Layout::horizontal([Constraint::Fill(100 - right_percent), Constraint::Fill(right_percent)]).areas(body)
}

/// Puts `panes` one above the other. Among others, the plan gets at most a quarter of the height.
fn stack(panes: &[Pane], column: Rect, plan: &Plan) -> Vec<(Pane, Rect)> {
    let height = |pane: &Pane| match pane {
        Pane::Plan if panes.len() > 1 => {
            let needed = plan::height(plan, column.width - BORDER_COLUMNS) + usize::from(BORDER_ROWS);
            Constraint::Length(needed.min((column.height / 4).max(3).into()) as u16)
        }
        _ => Constraint::Fill(1),
    };
    panes.iter().copied().zip(Layout::vertical(panes.iter().map(height)).split(column).iter().copied()).collect()
}
