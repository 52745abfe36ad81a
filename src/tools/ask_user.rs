use schemars::JsonSchema;
use serde::Deserialize;

use crate::llm::ToolSpec;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub question: String,
    pub options: Option<Vec<String>>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>("ask_user", "Ask the user, when a guess would be unsafe.")
}
