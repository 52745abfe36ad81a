use schemars::JsonSchema;
use serde::Deserialize;

use crate::llm::ToolSpec;
use crate::protocol::{Plan, PlanStep};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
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

pub fn spec() -> ToolSpec {
    super::spec::<Args>("update_plan", "Set the plan that the user sees. Null keeps a field as it is.")
}

impl Args {
    pub fn applied_to(self, plan: Plan) -> Plan {
        let list = |new: Option<Vec<String>>, old: Vec<String>| {
            let says_something = |item: &String| !crate::text::pattern!(r"(?i)^\s*(none|n/a)?\.?\s*$").is_match(item);
            new.unwrap_or(old).into_iter().filter(says_something).collect()
        };
        Plan {
            steps: self.steps,
            objective: self.objective.or(plan.objective),
            constraints: list(self.constraints, plan.constraints),
            deliverables: list(self.deliverables, plan.deliverables),
            checks: list(self.checks, plan.checks),
            risks: list(self.risks, plan.risks),
            blockers: list(self.blockers, plan.blockers),
        }
    }
}
