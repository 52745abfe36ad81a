//! The settings of MCP servers and hooks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A command to start, or a streamable HTTP address. `${NAME}` in a value is taken from the environment.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
}

/// A command that gets the event as JSON on its standard input. Exit code 2 is a veto.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub on: HookEvent,
    pub command: String,
    /// Default: all.
    #[serde(default)]
    pub tools: Vec<String>,
    /// Default 30.
    pub timeout_s: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    BeforeTool,
    AfterTool,
    TurnEnd,
}

/// The servers of a `.mcp.json`. Other programs keep fields of their own in it.
pub(super) fn from_mcp_json(source: &str) -> anyhow::Result<BTreeMap<String, McpServer>> {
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
