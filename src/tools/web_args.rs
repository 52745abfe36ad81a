//! The tools that reach the web. Each is offered only once a rule allows it.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Rule, Rules};
use crate::llm::{HOSTED_SEARCH, ToolSpec};
use crate::tools::web::packages::Ecosystem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    pub url: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackageSearch {
    pub ecosystem: Ecosystem,
    /// For Python, an exact name
    pub query: String,
}

pub fn specs() -> [ToolSpec; 3] {
    [
        super::spec::<Fetch>("web_fetch", "Fetch a web page as text."),
        super::spec::<PackageSearch>("package_search", "Find packages, with their latest versions."),
        super::spec::<Fetch>(HOSTED_SEARCH, "The provider's own web search."),
    ]
}

pub fn is_switched_on(tool: &str, rules: &Rules) -> bool {
    let names_it = |rule: &Rule| matches!(rule, Rule::Command(words) if *words == [tool]);
    let opens_it = |rule: &Rule| names_it(rule) || (tool == "web_fetch" && matches!(rule, Rule::Host { .. }));
    rules.allowing().any(|entry| opens_it(&entry.rule)) && !rules.denying().any(|entry| names_it(&entry.rule))
}
