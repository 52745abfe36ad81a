//! `web_search` is run by the provider. It is listed here so that rules and profiles treat it like any other tool.

use super::tool::{has_rule_for, spec};
use super::{Audience, PreparedCall, Tool, ToolContext, ToolError, web_fetch};
use crate::config::Api;
use crate::llm::{Call, HOSTED_SEARCH, ToolSpec};

pub struct WebSearch;

impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        // The provider has its own parameters, and is never sent these.
        spec::<web_fetch::Args>(HOSTED_SEARCH, "The provider's own web search.")
    }

    fn is_offered(&self, to: &Audience) -> bool {
        to.api == Api::Responses && has_rule_for(to.rules, HOSTED_SEARCH)
    }

    fn prepare(&self, _call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Err(ToolError::failed("web_search is the provider's own tool, and cannot be called as a function"))
    }
}
