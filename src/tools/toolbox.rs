//! All the tools of a session, and the set that one agent is offered.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::find_tools::{self, FindTools};
use super::mcp::{Listing, Servers};
use super::mcp_tool::{self, McpTool};
use super::tool::has_rule_for;
use super::{Audience, Tool, ToolError, built_in};
use crate::config::{Api, Profile, Rules, Settings};
use crate::context::embed::{Embedder, Source};
use crate::llm::{Call, HOSTED_SEARCH, ToolSpec};
use crate::protocol::{Event, Level};
use crate::runtime::{EventSink, Services};
use crate::store::Fact;
use crate::text;
use crate::text::redact::Redactor;

/// A turn in the TUI waits this long for MCP servers that have just been started. A slower one joins a later turn.
const MAX_MCP_WAIT: Duration = Duration::from_secs(2);

/// The built-in tools and the MCP servers. It lives as long as the session.
#[derive(Clone)]
pub struct Toolbox {
    built_in: Vec<Arc<dyn Tool>>,
    embedder: Arc<Embedder>,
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
            embedder,
            servers: Arc::default(),
            events: services.events.clone(),
            redactor: services.redactor.clone(),
        }
    }

    /// Returns the tools for a task's session, which use this one's embedding model and its remote MCP servers.
    pub fn shared_with(&self, services: &Services) -> Self {
        Self {
            built_in: built_in(&self.embedder),
            servers: Arc::new(Servers::borrowing_from(&self.servers)),
            events: services.events.clone(),
            ..self.clone()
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
        self.servers.start(settings, &self.redactor, report);
    }

    pub async fn stop_servers(&self) {
        self.servers.stop().await;
    }

    /// Returns every tool that is ready, after waiting for the MCP servers.
    pub async fn ready_tools(
        &self,
        settings: &Settings,
        rules: &Rules,
        is_first_turn: bool,
        cancel: &CancellationToken,
    ) -> ToolSet {
        self.wait_for_servers(settings, is_first_turn, cancel).await;
        if is_first_turn && settings.endpoint.api != Api::Responses && has_rule_for(rules, HOSTED_SEARCH) {
            self.events.notify(Level::Info, "web_search is not offered, as only the Responses API has it.");
        }
        let listings = self.servers.listings();
        let mut tools = self.built_in.clone();
        for spec in listings.iter().flat_map(|listing| &listing.specs) {
            tools.push(Arc::new(McpTool::new(spec.clone(), self.servers.clone())));
        }
        ToolSet::new(tools.into_iter().map(|tool| Entry { spec: tool.spec(), tool }).collect(), listings)
    }

    /// In `exec` and in a task, a turn is the only chance to use a server. So it waits for all.
    async fn wait_for_servers(&self, settings: &Settings, is_first_turn: bool, cancel: &CancellationToken) {
        let has_waited_before = !is_first_turn && !self.servers.starting().is_empty();
        self.start_servers(settings);
        let wait = if has_waited_before { Duration::ZERO } else { MAX_MCP_WAIT };
        cancel.run_until_cancelled(tokio::time::timeout(wait, self.servers.wait())).await;
        let starting = self.servers.starting().join(", ");
        if settings.launch.interactive && settings.copy.is_none() {
            if !starting.is_empty() {
                self.events.notify(
                    Level::Info,
                    format!("This turn goes without MCP servers that are still starting: {starting}."),
                );
            }
            return;
        }
        if !starting.is_empty() {
            self.events.show(Event::Progress(format!("Waiting for MCP servers: {starting}")));
        }
        cancel.run_until_cancelled(self.servers.wait()).await;
        for fault in self.servers.faults() {
            self.events.add_fact(Fact::Risk(fault));
        }
        for name in self.servers.starting() {
            self.events.add_fact(Fact::Risk(format!("The MCP server `{name}` had not started.")));
        }
    }
}

/// The tools of one agent. They stay the same for a turn, since a change of tools costs the provider's cache.
#[derive(Clone, Default)]
pub struct ToolSet {
    entries: Vec<Entry>,
    /// The MCP tools among the entries, by server.
    listings: Vec<Listing>,
    /// Stands in for the MCP tools, if they are too many.
    finder: Option<FindTools>,
    /// What the model is sent.
    specs: Vec<ToolSpec>,
}

#[derive(Clone)]
struct Entry {
    tool: Arc<dyn Tool>,
    spec: ToolSpec,
}

impl ToolSet {
    fn new(entries: Vec<Entry>, mut listings: Vec<Listing>) -> Self {
        for listing in &mut listings {
            listing.specs.retain(|spec| entries.iter().any(|entry| entry.spec.name == spec.name));
        }
        listings.retain(|listing| !listing.specs.is_empty());
        let finder = FindTools::if_needed(&listings);
        let mut specs: Vec<ToolSpec> = entries.iter().map(|entry| entry.spec.clone()).collect();
        if let Some(finder) = &finder {
            specs.retain(|spec| !spec.name.starts_with(mcp_tool::NAME_PREFIX));
            specs.extend([finder.spec(), find_tools::call_spec()]);
        }
        Self { entries, listings, finder, specs }
    }

    /// Returns the tools that are offered to `audience` and whose names pass `is_allowed`.
    pub fn narrowed(&self, audience: &Audience, is_allowed: impl Fn(&str) -> bool) -> Self {
        let mut entries = self.entries.clone();
        entries.retain(|entry| entry.tool.is_offered(audience) && is_allowed(&entry.spec.name));
        Self::new(entries, self.listings.clone())
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// Returns what the MCP servers say of their tools. For tools that are found on demand, it comes with the find.
    pub fn server_instructions(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for Listing { server, instructions, .. } in &self.listings {
            if self.finder.is_none() && !instructions.is_empty() {
                texts.push(format!(
                    "<instructions from=\"the MCP server {server}, only on how to use its tools\">\n{instructions}\n</instructions>"
                ));
            }
        }
        texts
    }

    /// Returns the call that `call` stands for, which is another one only for `call_tool`.
    pub fn resolve(&self, call: Call) -> Call {
        if self.finder.is_some() { find_tools::unwrap_call(&call).unwrap_or(call) } else { call }
    }

    pub fn find(&self, name: &str) -> Result<&dyn Tool, ToolError> {
        if let Some(entry) = self.entries.iter().find(|entry| entry.spec.name == name) {
            return Ok(&*entry.tool);
        }
        match (&self.finder, name) {
            (Some(finder), find_tools::FIND) => Ok(finder),
            (Some(_), find_tools::CALL) => {
                Err(ToolError::failed("call_tool needs the `name` and `arguments` of a tool"))
            }
            _ => Err(ToolError::Failed(no_such_tool(&text::fit(name, 80), &self.specs))),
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
