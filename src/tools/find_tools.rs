//! `find_tools` and `call_tool` stand in for MCP tools that are too many to be sent with every request.
//!
//! The list of tools then never changes, so finding one costs neither the provider's cache nor the model's reasoning.

use std::cmp::Reverse;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::mcp::Listing;
use super::tool::{parse_arguments, spec};
use super::{CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::llm::{Call, ToolSpec};
use crate::protocol::CallKind;
use crate::runtime::CallHandle;
use crate::text;

pub const FIND: &str = "find_tools";
pub const CALL: &str = "call_tool";
/// MCP tools are found on demand once there are more than this many, or once their definitions are larger than this.
const MAX_LISTED_TOOLS: usize = 40;
const MAX_LISTED_BYTES: usize = 16 << 10;
const MAX_OVERVIEW_BYTES: usize = 900;
const MAX_FULL_MATCHES: usize = 5;
const MAX_NAMED_TOOLS: usize = 200;
/// A word in a tool's name counts this many times as much as one in its description.
const NAME_WEIGHT: usize = 3;

#[derive(Clone)]
pub struct FindTools {
    listings: Arc<[Listing]>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FindArgs {
    /// Keywords, or a tool's name
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct CallArgs {
    name: String,
    /// A JSON object
    #[schemars(with = "String")]
    #[serde(default)]
    arguments: Value,
}

struct Search {
    listings: Arc<[Listing]>,
    query: String,
}

impl FindTools {
    /// Returns `None` if the tools are few enough to be sent as they are.
    pub fn if_needed(listings: &[Listing]) -> Option<Self> {
        let specs: Vec<&ToolSpec> = listings.iter().flat_map(|listing| &listing.specs).collect();
        let bytes: usize = specs.iter().map(|spec| definition(spec).len()).sum();
        if specs.len() > MAX_LISTED_TOOLS || bytes > MAX_LISTED_BYTES {
            Some(Self { listings: listings.into() })
        } else {
            None
        }
    }
}

pub fn call_spec() -> ToolSpec {
    spec::<CallArgs>(CALL, "Call a tool that find_tools has shown.")
}

/// Turns a call of `call_tool` into a call of the tool that it names, so that rules and hooks see the real one.
pub fn unwrap_call(call: &Call) -> Option<Call> {
    if call.name != CALL {
        return None;
    }
    let CallArgs { name, arguments } = parse_arguments(call).ok()?;
    let input = match arguments {
        Value::Null => String::new(),
        Value::String(json) => json,
        object => object.to_string(),
    };
    Some(Call { name, input, ..call.clone() })
}

impl Tool for FindTools {
    fn spec(&self) -> ToolSpec {
        let share = MAX_OVERVIEW_BYTES / self.listings.len().max(1);
        let mut overview = String::new();
        for Listing { server, instructions, specs } in self.listings.iter() {
            let line =
                format!("\n{server} ({}). {}", text::count(specs.len(), "tool"), instructions.replace('\n', " "));
            overview += line[..line.floor_char_boundary(share)].trim_end();
        }
        spec::<FindArgs>(FIND, &format!("Search the tools of these MCP servers, to use with call_tool:{overview}"))
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        let FindArgs { query } = parse_arguments(call)?;
        Ok(Box::new(Search { listings: self.listings.clone(), query }))
    }
}

#[async_trait]
impl PreparedCall for Search {
    fn describe(&self) -> CallDescription {
        CallDescription::new(CallKind::Other, format!("find tools: {}", self.query))
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn run(self: Box<Self>, _context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let mut ranked: Vec<&ToolSpec> = self.listings.iter().flat_map(|listing| &listing.specs).collect();
        ranked.sort_by_cached_key(|spec| Reverse(relevance(spec, &self.query)));
        let match_count = ranked.iter().take(MAX_FULL_MATCHES).filter(|spec| relevance(spec, &self.query) > 0).count();
        let (best, others) = ranked.split_at(match_count);

        let mut lines: Vec<String> = best.iter().map(|spec| definition(spec)).collect();
        for Listing { server, instructions, specs } in self.listings.iter() {
            if !instructions.is_empty() && specs.iter().any(|spec| best.iter().any(|found| found.name == spec.name)) {
                lines.push(format!("The server {server} says of its tools: {instructions}"));
            }
        }
        if !others.is_empty() {
            let names: Vec<&str> = others.iter().map(|spec| spec.name.as_str()).collect();
            let max_names = if best.is_empty() { MAX_NAMED_TOOLS } else { 4 * MAX_FULL_MATCHES };
            lines.push(format!("Search by name for the others: {}", text::list(&names, max_names)));
        }
        Ok(ToolOutput::new(lines.join("\n"), text::count(best.len(), "tool")))
    }
}

fn definition(spec: &ToolSpec) -> String {
    json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters}).to_string()
}

/// Counts the query's words that a tool's name and description have. Its exact name outranks all else.
fn relevance(spec: &ToolSpec, query: &str) -> usize {
    let name = spec.name.to_lowercase();
    let query = query.trim().to_lowercase();
    if name == query || name.ends_with(&format!("__{query}")) {
        return usize::MAX;
    }
    let description = spec.description.to_lowercase();
    let mut score = 0;
    for word in query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1) {
        let stem = word.strip_suffix('s').unwrap_or(word);
        score += NAME_WEIGHT * usize::from(name.contains(stem)) + usize::from(description.contains(stem));
    }
    score
}
