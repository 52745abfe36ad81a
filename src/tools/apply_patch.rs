//! `apply_patch` edits files with a patch in the V4A format, which GPT models are trained on.

use schemars::JsonSchema;
use serde::Deserialize;

use super::edit_call::{EditCall, EditRequest};
use super::tool::{parse_arguments, spec};
use super::{Audience, PreparedCall, Tool, ToolContext, ToolError};
use crate::config::PermissionClass;
use crate::llm::{Call, ToolSpec};

pub const NAME: &str = "apply_patch";
const DESCRIPTION: &str = "Add, update, move or delete files, all or none, with a V4A patch:
*** Begin Patch
*** Update File: path
@@ optional line above the hunk
 context
-old
+new
*** End Patch
Give enough context for each hunk to match once, without line numbers. Also `*** Add File: path` (+ lines), `*** Delete File: path`, `*** Move to: path`.";

pub struct ApplyPatch;

/// Where a provider has no freeform tools.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    input: String,
}

impl Tool for ApplyPatch {
    fn spec(&self) -> ToolSpec {
        ToolSpec { grammar: Some(include_str!("../../assets/patch.lark")), ..spec::<Args>(NAME, DESCRIPTION) }
    }

    fn is_offered(&self, to: &Audience) -> bool {
        to.permission_class >= PermissionClass::Propose
    }

    fn prepare(&self, call: &Call, context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        let source = if call.freeform { call.input.clone() } else { parse_arguments::<Args>(call)?.input };
        let folder = context.runtime.env.workspace.root.clone();
        Ok(Box::new(EditCall::new(EditRequest::Patch { source, folder })))
    }
}
