//! `read_output` pages or searches the stored output of an earlier call, and stops a background command.

use async_trait::async_trait;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::tool::{parse_arguments, spec};
use super::{CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::context::paging;
use crate::llm::{Call, ToolSpec};
use crate::protocol::CallKind;
use crate::runtime::{CallHandle, Jobs};
use crate::text;

pub struct ReadOutput;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    #[serde(deserialize_with = "number_or_digits")]
    id: u64,
    /// Only lines that match this regex
    pattern: Option<String>,
    offset: Option<usize>,
    limit: Option<usize>,
    /// End the command first
    stop: Option<bool>,
}

/// Models often send an id in quotes.
fn number_or_digits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    value.to_string().trim_matches('"').parse().map_err(serde::de::Error::custom)
}

impl Tool for ReadOutput {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("read_output", "Page or search the full output of an earlier or background command.")
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(parse_arguments::<Args>(call)?))
    }
}

#[async_trait]
impl PreparedCall for Args {
    fn describe(&self) -> CallDescription {
        if self.stop == Some(true) {
            return CallDescription::new(CallKind::Read, format!("stop job {}", self.id));
        }
        CallDescription::new(CallKind::Read, format!("read output {}", self.id))
    }

    fn is_read_only(&self) -> bool {
        self.stop != Some(true)
    }

    async fn run(self: Box<Self>, context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let jobs = &context.runtime.services.jobs;
        if self.stop == Some(true) {
            jobs.stop(self.id).await;
        }
        tokio::task::block_in_place(|| self.read(jobs)).map_err(ToolError::Failed)
    }
}

impl Args {
    fn read(&self, jobs: &Jobs) -> Result<ToolOutput, String> {
        let stored = jobs.stored_output(self.id).ok_or_else(|| format!("no command has the id {}", self.id))?;
        let pattern = Regex::new(self.pattern.as_deref().unwrap_or_default())
            .map_err(|error| format!("invalid pattern: {error}"))?;
        let output = text::fold_long_lines(&stored.text);
        let matching = output.lines().enumerate().filter(|(_, line)| pattern.is_match(line));
        let page = paging::page(matching, self.offset, self.limit);
        let total = text::count(output.lines().count(), "line");
        let more = page.next.map(|next| format!("; go on with offset {next}")).unwrap_or_default();
        let text = format!("{}[{}; {total} in all{more}.]", page.text, stored.state);
        Ok(ToolOutput::new(text, text::count(page.lines.len(), "line")))
    }
}
