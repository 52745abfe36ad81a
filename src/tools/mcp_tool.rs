//! A tool of an MCP server. It runs outside the sandbox, so a call asks unless a rule names the tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::mcp::Servers;
use super::tool::parse_arguments;
use super::{Audience, CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::config::PermissionClass;
use crate::context::output::Kind;
use crate::llm::{Call, Item, ToolSpec};
use crate::policy::{Action, Outside};
use crate::protocol::CallKind;
use crate::runtime::{Approval, CallHandle, Denial, Runtime, Work};
use crate::text;

/// Every MCP tool's name starts with this.
pub const NAME_PREFIX: &str = "mcp__";
const MAX_IMAGES: usize = 4;
const MAX_IMAGE_BASE64_BYTES: usize = 5 << 20;
/// The limit for a block that is neither text nor an image, and so is passed on as JSON.
const MAX_OTHER_BLOCK_BYTES: usize = 4000;

pub struct McpTool {
    spec: ToolSpec,
    servers: Arc<Servers>,
}

struct McpCall {
    name: String,
    arguments: Map<String, Value>,
    servers: Arc<Servers>,
}

impl McpTool {
    pub fn new(spec: ToolSpec, servers: Arc<Servers>) -> Self {
        Self { spec, servers }
    }
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn is_offered(&self, to: &Audience) -> bool {
        to.permission_class == PermissionClass::MutateIrreversible
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(McpCall {
            name: call.name.clone(),
            arguments: parse_arguments(call)?,
            servers: self.servers.clone(),
        }))
    }
}

#[async_trait]
impl PreparedCall for McpCall {
    fn describe(&self) -> CallDescription {
        CallDescription::new(CallKind::Other, format!("{} {}", self.name, Value::from(self.arguments.clone())))
    }

    async fn authorize(&mut self, context: &ToolContext, call: &mut CallHandle) -> Result<(), ToolError> {
        let tool = Outside::Tool { name: self.name.clone(), why: "an MCP tool runs outside the sandbox" };
        let approval =
            Approval { action: &Action::outside(tool), question: "Call this tool?", subject: &self.describe().title };
        context.runtime.authorizer.authorize(approval, call).await?;
        Ok(())
    }

    async fn run(self: Box<Self>, context: &ToolContext, call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let Runtime { services, env, .. } = context.runtime;
        let calling = tokio::time::timeout(env.settings.command_timeout, self.servers.call(&self.name, self.arguments));
        let work = Work::new(&self.name, &env.cancel);
        let recorded = services.changes.record(work, env.cancel.run_until_cancelled(calling)).await;
        let recorded = recorded.map_err(|why| ToolError::failed(format!("it was not called: {why:#}")))?;
        let Ok(answer) = recorded.result.ok_or(Denial::Interrupted)? else {
            return Err(ToolError::failed("the server did not answer in time"));
        };
        // The server may have read or written any file.
        services.jobs.runner().secret_files().sync().await;
        let (blocks, failed) = answer?;

        let (images, others): (Vec<&Value>, Vec<&Value>) = blocks.iter().partition(|block| block["type"] == "image");
        let text = others.into_iter().map(block_text).collect::<Vec<_>>().join("\n");
        let output = ToolOutput::stored(context, call.id(), &text, if failed { Kind::Other } else { Kind::Read });
        Ok(ToolOutput {
            failed,
            images: images.into_iter().filter_map(block_image).take(MAX_IMAGES).collect(),
            ..output
        })
    }
}

fn block_text(block: &Value) -> String {
    match block["text"].as_str().or(block["resource"]["text"].as_str()) {
        Some(text) => text.to_owned(),
        None => text::clip(&block.to_string(), MAX_OTHER_BLOCK_BYTES).into_owned(),
    }
}

fn block_image(block: &Value) -> Option<Item> {
    let base64 = block["data"].as_str()?;
    if base64.len() >= MAX_IMAGE_BASE64_BYTES {
        return None;
    }
    Some(Item::Image { media_type: block["mimeType"].as_str()?.to_owned(), base64: base64.to_owned() })
}
