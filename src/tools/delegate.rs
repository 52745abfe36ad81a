//! `delegate` hands a task to a sub-agent, which has a conversation of its own.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{parse_arguments, spec};
use super::{Audience, CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::llm::{Call, ToolSpec};
use crate::protocol::CallKind;
use crate::runtime::CallHandle;
use crate::text;

const DESCRIPTION: &str = "Hand a task to a listed agent, which sees nothing else and returns its answer.";

/// Makes sub-agents. The agent implements this, since tools know nothing of its loop.
pub trait SubAgents: Sync {
    /// The error says why there can be no sub-agent with the profile of this name.
    fn create(&self, profile: &str) -> Result<Box<dyn SubAgent>, String>;
}

/// A sub-agent that waits for its task.
#[async_trait]
pub trait SubAgent: Send {
    fn name(&self) -> &str;

    /// Whether its profile lets it change nothing, so that it can work beside others.
    fn is_read_only(&self) -> bool;

    /// Does the task, and returns its answer.
    async fn work_on(self: Box<Self>, task: String) -> ToolOutput;
}

pub struct Delegate;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    agent: String,
    task: String,
}

struct Delegation {
    agent: Box<dyn SubAgent>,
    task: String,
}

impl Tool for Delegate {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("delegate", DESCRIPTION)
    }

    fn is_offered(&self, to: &Audience) -> bool {
        !to.is_sub_agent
    }

    fn prepare(&self, call: &Call, context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        let Args { agent, task } = parse_arguments(call)?;
        let agent = context.sub_agents.create(&agent).map_err(ToolError::Failed)?;
        Ok(Box::new(Delegation { agent, task }))
    }
}

#[async_trait]
impl PreparedCall for Delegation {
    fn describe(&self) -> CallDescription {
        CallDescription::new(CallKind::Agent, format!("{} › {}", self.agent.name(), text::fit(&self.task, 160)))
    }

    fn is_read_only(&self) -> bool {
        self.agent.is_read_only()
    }

    async fn run(self: Box<Self>, _context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        Ok(self.agent.work_on(self.task).await)
    }
}
