use schemars::JsonSchema;
use serde::Deserialize;

use crate::edit::LineEdit;
use crate::llm::ToolSpec;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub edits: Vec<LineEdit>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>(
        "edit_lines",
        "Replace lines start..end (inclusive, numbered as you last read them) without repeating them. Empty text deletes; end = start - 1 inserts.",
    )
}
