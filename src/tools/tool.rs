//! What every tool implements, and what it is given to work with.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{SubAgents, ToolError, ToolOutput};
use crate::config::{Api, PermissionClass, Rule, Rules};
use crate::llm::{Call, Item, ToolSpec, strict_schema};
use crate::protocol::{CallKind, Plan};
use crate::runtime::{CallHandle, Runtime};
use crate::text;
use crate::workspace::library::Skill;

/// Something that the model can call.
pub trait Tool: Send + Sync {
    /// Returns the name, description and parameters that the model is sent. Build it with [`spec`].
    fn spec(&self) -> ToolSpec;

    /// Whether this agent is given the tool. Profiles and `allowed_tools` narrow the choice further.
    fn is_offered(&self, _to: &Audience) -> bool {
        true
    }

    /// Checks the arguments, usually with [`parse_arguments`]. It must change nothing and ask nothing.
    fn prepare(&self, call: &Call, context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError>;
}

/// One call with valid arguments. The agent runs the `before_tool` hooks, then `authorize`, then `run`, and then the
/// `after_tool` hooks. It also shows the call, and gives the model a result whatever happens.
#[async_trait]
pub trait PreparedCall: Send {
    fn describe(&self) -> CallDescription;

    /// A read-only call may run at the same time as others of its kind.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Gets whatever approval the call needs, usually from `context.runtime.authorizer`.
    async fn authorize(&mut self, _context: &ToolContext, _call: &mut CallHandle) -> Result<(), ToolError> {
        Ok(())
    }

    /// Does the work. Anything that may write to the workspace goes through `context.runtime`, so that it is recorded.
    async fn run(self: Box<Self>, context: &ToolContext, call: &mut CallHandle) -> Result<ToolOutput, ToolError>;
}

/// How a call appears to the user and to hooks.
pub struct CallDescription {
    pub kind: CallKind,
    pub title: String,
    pub paths: Vec<String>,
    /// The tool that really does the work, where that is not the one that the model called.
    pub acts_as: Option<&'static str>,
    /// A call that shows itself in some other way, such as by a diff, gets a row only if it fails.
    pub has_row: bool,
}

impl CallDescription {
    pub fn new(kind: CallKind, title: impl Into<String>) -> Self {
        Self { kind, title: title.into(), paths: Vec::new(), acts_as: None, has_row: true }
    }
}

/// What a tool may use during a call.
pub struct ToolContext<'a> {
    pub runtime: &'a Runtime,
    pub sub_agents: &'a dyn SubAgents,
    pub skills: &'a [Skill],
    pub history: &'a [Item],
    pub plan: &'a Plan,
    /// The task and the plan in a few lines, against which long results are ranked.
    pub focus: String,
}

/// The agent that tools are being chosen for.
pub struct Audience<'a> {
    /// The most that its profile lets it do.
    pub permission_class: PermissionClass,
    pub is_sub_agent: bool,
    pub has_skills: bool,
    pub api: Api,
    pub rules: &'a Rules,
}

/// Whether an allow rule is just this tool's name, and no deny rule is. Such a rule switches a web tool on.
pub fn has_rule_for(rules: &Rules, tool: &str) -> bool {
    rules.allowing().any(|entry| names_tool(&entry.rule, tool)) && !has_rule_against(rules, tool)
}

pub fn has_rule_against(rules: &Rules, tool: &str) -> bool {
    rules.denying().any(|entry| names_tool(&entry.rule, tool))
}

fn names_tool(rule: &Rule, tool: &str) -> bool {
    matches!(rule, Rule::Command(words) if *words == [tool])
}

/// Describes a tool that takes `Args` as JSON. The doc comments of its fields are sent to the model.
pub fn spec<Args: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: strict_schema::<Args>(),
        is_strict: true,
        grammar: None,
    }
}

/// Reads a call's JSON arguments. The error names the faulty field, so that the model can correct it.
pub fn parse_arguments<Args: DeserializeOwned>(call: &Call) -> Result<Args, ToolError> {
    let json = if call.input.trim().is_empty() { "{}" } else { &call.input };
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        ToolError::failed(format!("invalid arguments for {}; {}", call.name, text::clip(&error.to_string(), 500)))
    })
}
