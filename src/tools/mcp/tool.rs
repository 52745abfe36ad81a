//! Presents the tools of an MCP server to the model.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::connection::Connection;
use crate::llm::ToolSpec;
use crate::store::Hash;
use crate::text;
use crate::text::redact::Redactor;

/// The longest tool name that every provider accepts.
const MAX_NAME_LENGTH: usize = 64;
const NAME_HASH_LENGTH: usize = 8;
const MAX_DESCRIPTION_BYTES: usize = 1000;

/// One tool of a connected server.
#[derive(Clone)]
pub struct McpTool {
    spec: ToolSpec,
    /// The server's own name for the tool.
    remote_name: String,
    connection: Arc<Connection>,
}

impl McpTool {
    /// Asks the server for its tools. Secrets in their descriptions and schemas are masked.
    pub async fn list(connection: Arc<Connection>, redactor: &Redactor) -> Result<Vec<Self>> {
        let mut tools = Vec::new();
        let mut used_names = HashSet::new();
        for listed in connection.list_tools().await? {
            let mut name = qualified_name(connection.server_name(), &listed.name);
            let is_unique = used_names.insert(name.clone());
            if !is_unique || name.len() > MAX_NAME_LENGTH {
                name = with_hash_suffix(&name, &listed.name);
            }
            let description = redactor.mask(listed.description.as_deref().unwrap_or_default());
            // Providers refuse a schema without `properties`, which MCP allows.
            let mut parameters = (*listed.input_schema).clone();
            parameters.entry("properties").or_insert(json!({}));
            let spec = ToolSpec {
                name,
                description: text::clip(&description, MAX_DESCRIPTION_BYTES).into_owned(),
                parameters: redactor.masked(parameters.into())?,
                is_strict: false,
                grammar: None,
            };
            tools.push(Self { spec, remote_name: listed.name.to_string(), connection: connection.clone() });
        }
        Ok(tools)
    }

    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn into_connection(self) -> Arc<Connection> {
        self.connection
    }

    /// Calls the tool, and returns MCP's `CallToolResult` as JSON.
    pub async fn call(&self, arguments: serde_json::Map<String, Value>) -> Result<Value> {
        self.connection.call_tool(self.remote_name.clone(), arguments).await
    }
}

/// Returns `mcp__SERVER__TOOL`, with `_` in place of each character that a provider might refuse.
fn qualified_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Makes a qualified name short enough and unique, by ending it with a hash of the server's name for the tool.
fn with_hash_suffix(name: &str, remote_name: &str) -> String {
    let prefix = &name[..name.len().min(MAX_NAME_LENGTH - NAME_HASH_LENGTH - 1)];
    format!("{prefix}_{}", &Hash::of(remote_name.as_bytes()).as_str()[..NAME_HASH_LENGTH])
}
