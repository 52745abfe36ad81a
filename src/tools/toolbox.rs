//! All the tools of a session, and the set that one agent is offered.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::mcp::Servers;
use super::mcp_tool::{self, McpTool};
use super::tool::has_rule_for;
use super::{Audience, Tool, ToolError, built_in};
use crate::config::{Api, Profile, Rules, Settings};
use crate::context::embed::{Embedder, Source};
use crate::llm::{HOSTED_SEARCH, ToolSpec};
use crate::protocol::{Event, Level};
use crate::runtime::{EventSink, Services};
use crate::text;
use crate::text::redact::Redactor;

/// A turn waits this long for MCP servers that have just been started.
const MAX_MCP_WAIT: Duration = Duration::from_secs(2);

/// The built-in tools and the MCP servers. It lives as long as the session.
#[derive(Clone)]
pub struct Toolbox {
    built_in: Vec<Arc<dyn Tool>>,
    servers: Arc<Servers>,
    events: EventSink,
    redactor: Redactor,
}

impl Toolbox {
    pub fn new(settings: &Settings, services: &Services) -> Self {
        let home = &settings.launch.home;
        let source = match settings.embedding_model.as_deref() {
            Some(setting) if setting == "off" => Source::Off,
            Some(folder) => Source::Folder(folder.to_owned()),
            None => Source::Hub(home.state.join("models")),
        };
        let events = services.events.clone();
        let report = move |news: String| events.send(Event::Notice(Level::Info, news));
        let embedder = Arc::new(Embedder::new(source, home.workspace(&settings.root), report));
        Self {
            built_in: built_in(&embedder),
            servers: Arc::default(),
            events: services.events.clone(),
            redactor: services.redactor.clone(),
        }
    }

    #[cfg(test)]
    pub fn with_tool(mut self, tool: Arc<dyn Tool>) -> Self {
        self.built_in.push(tool);
        self
    }

    /// Starts the configured MCP servers that are not running.
    pub fn start_servers(&self, settings: &Settings) {
        let events = self.events.clone();
        let report = move |fault: String| events.notify(Level::Warning, fault);
        self.servers.start(&settings.mcp, &settings.root, &self.redactor, report);
    }

    pub async fn stop_servers(&self) {
        self.servers.stop().await;
    }

    /// Returns every tool that is ready. A server that an earlier turn has already waited for is not waited for again.
    pub async fn ready_tools(
        &self,
        settings: &Settings,
        rules: &Rules,
        is_first_turn: bool,
        cancel: &CancellationToken,
    ) -> ToolSet {
        let wait = if self.servers.is_starting() && !is_first_turn { Duration::ZERO } else { MAX_MCP_WAIT };
        self.start_servers(settings);
        let from_servers = cancel.run_until_cancelled(self.servers.specs(wait)).await.unwrap_or_default();
        if self.servers.is_starting() {
            self.events.notify(Level::Info, "An MCP server is still starting, so this turn goes without its tools.");
        }
        if is_first_turn && settings.endpoint.api != Api::Responses && has_rule_for(rules, HOSTED_SEARCH) {
            self.events.notify(Level::Info, "web_search is not offered, as only the Responses API has it.");
        }
        let mut tools = self.built_in.clone();
        for spec in from_servers {
            tools.push(Arc::new(McpTool::new(spec, self.servers.clone())));
        }
        ToolSet { specs: tools.iter().map(|tool| tool.spec()).collect(), tools }
    }
}

/// The tools of one agent. They stay the same for a turn, since a change of tools costs the provider's cache.
#[derive(Clone, Default)]
pub struct ToolSet {
    tools: Vec<Arc<dyn Tool>>,
    /// These are in the same order as the tools.
    specs: Vec<ToolSpec>,
}

impl ToolSet {
    /// Returns the tools that are offered to `audience` and whose names pass `is_allowed`.
    pub fn narrowed(&self, audience: &Audience, is_allowed: impl Fn(&str) -> bool) -> Self {
        let pairs = self.tools.iter().cloned().zip(self.specs.iter().cloned());
        let (tools, specs) = pairs.filter(|(tool, spec)| tool.is_offered(audience) && is_allowed(&spec.name)).unzip();
        Self { tools, specs }
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub fn find(&self, name: &str) -> Result<&dyn Tool, ToolError> {
        match self.specs.iter().position(|spec| spec.name == name) {
            Some(index) => Ok(&*self.tools[index]),
            None => Err(ToolError::Failed(no_such_tool(&text::fit(name, 80), &self.specs))),
        }
    }
}

/// Returns the specs of all built-in tools.
pub fn specs() -> Vec<ToolSpec> {
    let no_embedder = Arc::new(Embedder::new(Source::Off, PathBuf::new(), drop));
    built_in(&no_embedder).iter().map(|tool| tool.spec()).collect()
}

/// Finds the first of `names` that cannot be a tool, and returns it with a message that says so.
pub fn unknown(names: &[String]) -> Option<(&str, String)> {
    if names.is_empty() {
        return None;
    }
    let known = specs();
    let is_tool = |name: &str| name.starts_with(mcp_tool::NAME_PREFIX) || known.iter().any(|spec| spec.name == name);
    let name = names.iter().find(|name| !is_tool(name))?;
    Some((name, no_such_tool(name, &known)))
}

/// Refuses a profile that names a tool that does not exist.
pub fn with_known_tools(profile: Profile) -> anyhow::Result<Profile> {
    match profile.tools.as_deref().and_then(unknown) {
        Some((name, message)) => Err(profile.error_at(name, &message)),
        None => Ok(profile),
    }
}

fn no_such_tool(name: &str, known: &[ToolSpec]) -> String {
    let names: Vec<&str> = known.iter().map(|spec| spec.name.as_str()).collect();
    format!("there is no tool `{name}`; the tools are {}", names.join(", "))
}
