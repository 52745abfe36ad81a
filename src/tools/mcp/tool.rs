//! Presents the tools of an MCP server to the model.

use std::collections::HashSet;

use anyhow::Result;

use super::connection::Connection;
use crate::llm::{ToolSpec, flatten_schema};
use crate::store::Hash;
use crate::text;
use crate::text::redact::Redactor;

/// The longest tool name that every provider accepts.
const MAX_NAME_LENGTH: usize = 64;
const NAME_HASH_LENGTH: usize = 8;
const MAX_DESCRIPTION_BYTES: usize = 1000;

/// One tool of a connected server.
pub struct RemoteTool {
    pub spec: ToolSpec,
    /// The server's own name for the tool.
    pub remote_name: String,
}

impl RemoteTool {
    /// Asks the server for its tools. Secrets in their descriptions and schemas are masked.
    pub async fn list(connection: &Connection, redactor: &Redactor) -> Result<Vec<Self>> {
        let mut tools = Vec::new();
        let mut used_names = HashSet::new();
        for listed in connection.list_tools().await? {
            let mut name = qualified_name(connection.server_name(), &listed.name);
            let is_unique = used_names.insert(name.clone());
            if !is_unique || name.len() > MAX_NAME_LENGTH {
                name = with_hash_suffix(&name, &listed.name);
            }
            let description = redactor.mask(listed.description.as_deref().unwrap_or_default());
            let spec = ToolSpec {
                name,
                description: text::clip(&description, MAX_DESCRIPTION_BYTES).into_owned(),
                parameters: redactor.masked(flatten_schema((*listed.input_schema).clone()))?,
                is_strict: false,
                grammar: None,
            };
            tools.push(Self { spec, remote_name: listed.name.to_string() });
        }
        // A server may list its tools in any order, and a change of order would cost the provider's cache.
        tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        Ok(tools)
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
