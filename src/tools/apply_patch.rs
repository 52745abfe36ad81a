use schemars::JsonSchema;
use serde::Deserialize;

use crate::llm::ToolSpec;

/// Where a provider has no freeform tools.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub input: String,
}

const DESCRIPTION: &str = "Add, update, move or delete files, all or none, with a V4A patch:
*** Begin Patch
*** Update File: path
@@ optional line above the hunk
 context
-old
+new
*** End Patch
Give enough context for each hunk to match once, without line numbers. Also `*** Add File: path` (+ lines), `*** Delete File: path`, `*** Move to: path`.";

pub fn spec() -> ToolSpec {
    ToolSpec {
        grammar: Some(include_str!("../../assets/patch.lark")),
        ..super::spec::<Args>("apply_patch", DESCRIPTION)
    }
}
