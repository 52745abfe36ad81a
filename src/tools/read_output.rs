use schemars::JsonSchema;
use serde::Deserialize;

use super::Observation;
use crate::context::paging;
use crate::llm::ToolSpec;
use crate::text;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    #[serde(deserialize_with = "number_or_digits")]
    pub id: u64,
    /// Only lines that match this regex
    pub pattern: Option<String>,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

fn number_or_digits<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    serde_json::Value::deserialize(deserializer)?
        .to_string()
        .trim_matches('"')
        .parse()
        .map_err(serde::de::Error::custom)
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>("read_output", "Page or search the full output of an earlier or background command.")
}

/// `state` says whether the command still runs.
pub fn run(args: &Args, output: &str, state: &str) -> Result<Observation, String> {
    let pattern = regex::Regex::new(args.pattern.as_deref().unwrap_or_default())
        .map_err(|error| format!("invalid pattern: {error}"))?;
    let output = &*text::folded(output);
    let page =
        paging::page(output.lines().enumerate().filter(|(_, line)| pattern.is_match(line)), args.offset, args.limit);
    let more = page.next.map(|next| format!("; go on with offset {next}")).unwrap_or_default();
    let text = format!("{}[{state}; {} in all{more}.]", page.text, text::count(output.lines().count(), "line"));
    Ok(Observation { images: Vec::new(), text, summary: text::count(page.lines.len(), "line"), file_views: Vec::new() })
}
