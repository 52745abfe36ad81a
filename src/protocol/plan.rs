//! The model's plan for the task.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The plan as the model last set it with `update_plan`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub steps: Vec<PlanStep>,
    pub objective: Option<String>,
    pub constraints: Vec<String>,
    pub deliverables: Vec<String>,
    pub checks: Vec<String>,
    pub risks: Vec<String>,
    pub blockers: Vec<String>,
}

impl Plan {
    /// Whether it has steps, and all of them are done.
    pub fn is_done(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|step| step.status == StepStatus::Done)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStep {
    pub text: String,
    pub status: StepStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    #[serde(alias = "in_progress")]
    Active,
    #[serde(alias = "completed")]
    Done,
}
