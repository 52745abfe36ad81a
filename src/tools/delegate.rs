use schemars::JsonSchema;
use serde::Deserialize;

use crate::llm::ToolSpec;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub agent: String,
    pub task: String,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>(
        "delegate",
        "Hand a task to one of the listed agents. It sees nothing but the task, and returns its answer.",
    )
}
