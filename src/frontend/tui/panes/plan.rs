//! The plan pane.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::render::{wrap, wrap_text};
use crate::frontend::tui::theme::theme;
use crate::protocol::{Plan, StepStatus};

struct PlanRows {
    rows: Vec<Line<'static>>,
    /// The row on which the active step begins.
    active: usize,
}

pub fn title(plan: &Plan) -> String {
    let done = plan.steps.iter().filter(|step| step.status == StepStatus::Done).count();
    format!("Plan {done}/{}", plan.steps.len())
}

pub fn has_open_steps(plan: &Plan) -> bool {
    plan.steps.iter().any(|step| step.status != StepStatus::Done)
}

/// The rows of the whole plan.
pub fn rows(plan: &Plan, width: u16) -> Vec<Line<'static>> {
    lay_out(plan, width).rows
}

/// Draws the plan, scrolled so that the active step and the row after it are in sight.
pub fn draw(plan: &Plan, area: Rect, frame: &mut Frame) {
    let PlanRows { rows, active } = lay_out(plan, area.width);
    let height = usize::from(area.height);
    let top = (active + 2).saturating_sub(height).min(active).min(rows.len().saturating_sub(height));
    frame.draw_rows(&rows[top..], area);
}

fn lay_out(plan: &Plan, width: u16) -> PlanRows {
    let theme = theme();
    let mut rows = Vec::new();
    let mut active = 0;
    if let Some(objective) = &plan.objective {
        rows.extend(wrap_text(objective, Style::new().bold(), width));
    }
    for step in &plan.steps {
        if step.status == StepStatus::Active {
            active = rows.len();
        }
        let (marker, style) = match step.status {
            StepStatus::Done => (Span::styled("✓ ", theme.good), theme.muted),
            StepStatus::Active => (Span::styled("▸ ", theme.accent), theme.accent),
            StepStatus::Pending => (Span::raw("○ "), Style::new()),
        };
        rows.extend(wrap(&[(step.text.clone(), style)], width, marker, "  ".into()));
    }
    let lists = [
        ("Blocker", &plan.blockers, theme.bad),
        ("Risk", &plan.risks, theme.warning),
        ("Constraint", &plan.constraints, theme.muted),
        ("Deliverable", &plan.deliverables, theme.muted),
        ("Check", &plan.checks, theme.muted),
    ];
    for (label, items, style) in lists {
        for item in items {
            rows.extend(wrap(&[(format!("{label}: {item}"), style)], width, "".into(), "  ".into()));
        }
    }
    PlanRows { rows, active }
}
