//! `update_plan` sets the plan that the user sees.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{parse_arguments, spec};
use super::{Audience, CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::llm::{Call, ToolSpec};
use crate::protocol::{CallKind, Plan, PlanStep};
use crate::runtime::CallHandle;
use crate::text::pattern;

pub struct UpdatePlan;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    steps: Vec<PlanStep>,
    objective: Option<String>,
    constraints: Option<Vec<String>>,
    deliverables: Option<Vec<String>>,
    /// Commands that must pass
    checks: Option<Vec<String>>,
    risks: Option<Vec<String>>,
    /// Why you cannot finish
    blockers: Option<Vec<String>>,
}

impl Tool for UpdatePlan {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("update_plan", "Set the plan that the user sees. Null keeps a field as it is.")
    }

    fn is_offered(&self, to: &Audience) -> bool {
        !to.is_sub_agent
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(parse_arguments::<Args>(call)?))
    }
}

#[async_trait]
impl PreparedCall for Args {
    fn describe(&self) -> CallDescription {
        CallDescription { has_row: false, ..CallDescription::new(CallKind::Other, "update the plan") }
    }

    async fn run(self: Box<Self>, context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let old = context.plan.clone();
        let plan = Plan {
            steps: self.steps,
            objective: self.objective.or(old.objective),
            constraints: without_fillers(self.constraints.unwrap_or(old.constraints)),
            deliverables: without_fillers(self.deliverables.unwrap_or(old.deliverables)),
            checks: without_fillers(self.checks.unwrap_or(old.checks)),
            risks: without_fillers(self.risks.unwrap_or(old.risks)),
            blockers: without_fillers(self.blockers.unwrap_or(old.blockers)),
        };
        Ok(ToolOutput { new_plan: Some(plan), ..ToolOutput::new("Plan updated.", "") })
    }
}

/// Models write "None" for an empty list, which must not count as a blocker.
fn without_fillers(mut items: Vec<String>) -> Vec<String> {
    items.retain(|item| !pattern!(r"(?i)^\s*(none|n/a)?\.?\s*$").is_match(item));
    items
}
