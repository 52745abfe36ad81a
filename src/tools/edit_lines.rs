//! `edit_lines` replaces lines by their numbers, which saves the model from repeating them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::edit_call::{EditCall, EditRequest};
use super::tool::{parse_arguments, spec};
use super::{Audience, PreparedCall, Tool, ToolContext, ToolError};
use crate::config::PermissionClass;
use crate::edit::LineEdit;
use crate::llm::{Call, ToolSpec};

const DESCRIPTION: &str = "Replace lines start..end (inclusive, numbered as you last read them) without repeating them. Empty text deletes; end = start - 1 inserts.";

pub struct EditLines;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    edits: Vec<LineEdit>,
}

impl Tool for EditLines {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("edit_lines", DESCRIPTION)
    }

    fn is_offered(&self, to: &Audience) -> bool {
        to.permission_class >= PermissionClass::Propose
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        let Args { edits } = parse_arguments(call)?;
        Ok(Box::new(EditCall::new(EditRequest::Lines(edits))))
    }
}
