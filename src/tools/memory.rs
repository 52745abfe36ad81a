use schemars::JsonSchema;
use serde::Deserialize;

use crate::llm::ToolSpec;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub action: Action,
    /// A query, a one-line note, or an entry's id
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Search,
    Add,
    Confirm,
    Dispute,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>(
        "memory",
        "Search this project's earlier sessions, note a lasting lesson, or say that an entry proved right or wrong.",
    )
}
