//! The plan pane.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::render::{wrap, wrap_text};
use crate::frontend::tui::theme::theme;
use crate::protocol::{Plan, StepStatus};

pub fn title(plan: &Plan) -> String {
    format!("Plan {}/{}", plan.steps.iter().filter(|step| step.status == StepStatus::Done).count(), plan.steps.len())
}

/// With the line of the active step.
pub fn lines(plan: &Plan, width: u16) -> (Vec<Line<'static>>, usize) {
    let (mut lines, mut active): (Vec<Line>, _) =
        (plan.objective.iter().flat_map(|objective| wrap_text(objective, Style::new().bold(), width)).collect(), 0);
    for step in &plan.steps {
        let (marker, style) = match step.status {
            StepStatus::Done => (Span::styled("✓ ", theme().good), theme().muted),
            StepStatus::Active => (Span::styled("▸ ", theme().accent), theme().accent),
            StepStatus::Pending => (Span::raw("○ "), Style::new()),
        };
        active = if step.status == StepStatus::Active { lines.len() } else { active };
        lines.extend(wrap(vec![(step.text.clone(), style)], width, marker, "  ".into()));
    }
    let lists = [
        ("Blocker", &plan.blockers, theme().bad),
        ("Risk", &plan.risks, theme().warning),
        ("Constraint", &plan.constraints, theme().muted),
        ("Deliverable", &plan.deliverables, theme().muted),
        ("Check", &plan.checks, theme().muted),
    ];
    for (label, items, style) in lists {
        lines.extend(
            items
                .iter()
                .flat_map(|item| wrap(vec![(format!("{label}: {item}"), style)], width, "".into(), "  ".into())),
        );
    }
    (lines, active)
}

pub fn visible_lines(plan: &Plan, area: Rect) -> Vec<Line<'static>> {
    let (mut lines, active) = lines(plan, area.width);
    lines.split_off(
        (active + 2).saturating_sub(area.height.into()).min(active).min(lines.len().saturating_sub(area.height.into())),
    )
}
