//! The settings of MCP servers and hooks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::pattern;

/// An MCP server: either a command to start, or the URL of a streamable HTTP server.
/// `${NAME}` in a value is replaced with that environment variable.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// How many seconds it may take to start and list its tools. Default: 30 in `exec`, 120 in the TUI.
    pub start_timeout_s: Option<std::num::NonZeroU32>,
    pub oauth: McpOAuth,
}

/// The settings for `coder-tui login --mcp NAME`. Most servers need none.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpOAuth {
    /// The id of a client that you have registered with the server. Default: the program registers itself.
    pub client_id: Option<String>,
    /// Default: the scopes that the server names.
    pub scopes: Vec<String>,
    /// The port of the redirect address `http://127.0.0.1:PORT/auth/callback`. Default: any free one.
    pub port: Option<u16>,
}

/// A command that is run on an event, which it gets as JSON on standard input. It objects by exiting with code 2.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub on: HookEvent,
    pub command: String,
    /// The tools that the hook applies to. Default: all.
    #[serde(default)]
    pub tools: Vec<String>,
    /// The time limit in seconds. Default: 30.
    pub timeout_s: Option<u64>,
}

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    BeforeTool,
    AfterTool,
    TurnEnd,
}

/// Reads the enabled servers from a `.mcp.json`, skipping the fields that only other programs use.
pub(super) fn parse_mcp_json(source: &str) -> anyhow::Result<BTreeMap<String, McpServer>> {
    let mut file: serde_json::Value = serde_json::from_str(source)?;
    let Some(servers) = file.get_mut("mcpServers").and_then(serde_json::Value::as_object_mut) else {
        return Ok(BTreeMap::new());
    };
    servers.retain(|_, server| server["disabled"] != true);
    for server in servers.values_mut().filter_map(serde_json::Value::as_object_mut) {
        server.retain(|field, _| ["command", "args", "env", "url", "headers"].contains(&field.as_str()));
    }
    Ok(serde_path_to_error::deserialize(file["mcpServers"].take())?)
}

/// Replaces `${NAME}` and `${NAME:-default}` with the value of that environment variable.
pub fn expand_variables(value: &str) -> String {
    let look_up = |reference: &regex::Captures| {
        let default = reference.get(2).map_or("", |default| default.as_str());
        std::env::var(&reference[1]).unwrap_or_else(|_| default.to_owned())
    };
    pattern!(r"\$\{(\w+)(?::-([^}]*))?\}").replace_all(value, look_up).into_owned()
}
