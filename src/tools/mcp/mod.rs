//! The MCP client. Servers start in the background, and their tools are offered to the model once they are ready.

mod auth;
mod connection;
mod process;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::auth::{SignIn, sign_out};
use self::connection::{Connection, Target};
use self::tool::RemoteTool;
use crate::config::{McpServer, Settings};
use crate::llm::ToolSpec;
use crate::text;
use crate::text::redact::Redactor;

/// How long a server may take to start while the work goes on without it.
const BACKGROUND_START_SECONDS: u64 = 120;
/// How long it may take when the work waits for it, as `exec` does.
const AWAITED_START_SECONDS: u64 = 30;
/// How long the servers get to shut down cleanly before they are killed.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_ERROR_WIDTH: usize = 300;
const MAX_INSTRUCTIONS_BYTES: usize = 4000;

/// The MCP servers of a session, and their tools.
#[derive(Default)]
pub struct Servers {
    /// By the servers' names.
    slots: Arc<Mutex<BTreeMap<String, Slot>>>,
    loading: TaskTracker,
    stopping: CancellationToken,
    /// The servers of the session that this one is a task of.
    lender: Option<Arc<Servers>>,
}

/// The state of one server.
#[derive(Default)]
struct Slot {
    ready: Option<Ready>,
    /// Whether it is being started, or asked for its tools.
    is_loading: bool,
    /// What the user was told when it last failed, if it has not worked since.
    fault: Option<String>,
}

struct Ready {
    connection: Arc<Connection>,
    tools: Vec<RemoteTool>,
    instructions: String,
}

/// What one server offers the model.
#[derive(Clone)]
pub struct Listing {
    pub server: String,
    /// How the server says that its tools are to be used. It may be empty.
    pub instructions: String,
    pub specs: Vec<ToolSpec>,
}

impl Servers {
    pub fn borrowing_from(lender: &Arc<Self>) -> Self {
        Self { lender: Some(lender.clone()), ..Self::default() }
    }

    /// Only a remote server is shared. A local one runs in the user's workspace, and may read or write there.
    fn borrow(&self, name: &str, config: &McpServer) -> Option<Arc<Connection>> {
        config.url.as_ref()?;
        let connection = self.lender.as_ref()?.slots.lock().get(name)?.ready.as_ref()?.connection.clone();
        if connection.is_closed() { None } else { Some(connection) }
    }

    /// In the background, starts each server that is not running, and lists again the tools that may have changed.
    /// `report` gets a message for the user when one fails, unless it failed in the same way before.
    pub fn start(&self, settings: &Settings, redactor: &Redactor, report: impl Fn(String) + Clone + Send + 'static) {
        let default_seconds =
            if settings.launch.interactive { BACKGROUND_START_SECONDS } else { AWAITED_START_SECONDS };
        let mut slots = self.slots.lock();
        for (name, config) in &settings.mcp {
            let slot = slots.entry(name.clone()).or_default();
            slot.ready.take_if(|ready| ready.connection.is_closed());
            let connection = slot.ready.as_ref().map(|ready| ready.connection.clone());
            if slot.is_loading || connection.as_ref().is_some_and(|connection| !connection.may_have_other_tools()) {
                continue;
            }
            slot.is_loading = true;
            let connection = connection.or_else(|| self.borrow(name, config));
            let home = settings.launch.home.clone();
            let target = Target { name: name.clone(), config: config.clone(), root: settings.root.clone(), home };
            let limit =
                Duration::from_secs(config.start_timeout_s.map_or(default_seconds, |seconds| seconds.get().into()));
            let loading = load(target, connection, redactor.clone(), limit);
            // A local server may be a program of the project.
            let copy = if config.url.is_none() { settings.copy.clone() } else { None };
            let loading = async move {
                if let Some(copy) = copy {
                    copy.until_complete().await;
                }
                loading.await
            };
            self.spawn(name.clone(), loading, report.clone());
        }
        // `wait` returns only on a closed tracker. Tasks can still be added to it.
        self.loading.close();
    }

    fn spawn(
        &self,
        name: String,
        load: impl Future<Output = Result<Ready>> + Send + 'static,
        report: impl Fn(String) + Send + 'static,
    ) {
        let slots = self.slots.clone();
        let stopping = self.stopping.clone();
        self.loading.spawn(async move {
            let Some(result) = stopping.run_until_cancelled(load).await else { return };
            let mut slots = slots.lock();
            let slot = slots.entry(name.clone()).or_default();
            match result {
                Ok(ready) => *slot = Slot { ready: Some(ready), ..Slot::default() },
                Err(error) => {
                    let cause = text::fit(format!("{error:#}").trim(), MAX_ERROR_WIDTH);
                    let fault = format!("The MCP server `{name}` is not available: {cause}");
                    if slot.fault.is_none() {
                        report(fault.clone());
                    }
                    *slot = Slot { fault: Some(fault), ..Slot::default() };
                }
            }
        });
    }

    /// Waits until each server is ready or has failed.
    pub async fn wait(&self) {
        self.loading.wait().await;
    }

    /// Returns the names of the servers that are still starting.
    pub fn starting(&self) -> Vec<String> {
        let slots = self.slots.lock();
        slots.iter().filter(|(_, slot)| slot.is_loading && slot.ready.is_none()).map(|(name, _)| name.clone()).collect()
    }

    /// Returns a message for each server that has failed.
    pub fn faults(&self) -> Vec<String> {
        self.slots.lock().values().filter_map(|slot| slot.fault.clone()).collect()
    }

    /// Returns what the servers that are ready offer.
    pub fn listings(&self) -> Vec<Listing> {
        let mut listings: Vec<Listing> = Vec::new();
        for (name, slot) in self.slots.lock().iter() {
            let Some(ready) = &slot.ready else { continue };
            let mut specs: Vec<ToolSpec> = ready.tools.iter().map(|tool| tool.spec.clone()).collect();
            // Two servers' names may differ only in characters that a tool's name cannot have.
            specs.retain(|spec| listings.iter().flat_map(|other| &other.specs).all(|other| other.name != spec.name));
            listings.push(Listing { server: name.clone(), instructions: ready.instructions.clone(), specs });
        }
        listings
    }

    /// Calls a tool, and returns the content blocks of its result and whether the tool reported an error.
    pub async fn call(&self, name: &str, arguments: serde_json::Map<String, Value>) -> Result<(Vec<Value>, bool)> {
        let (connection, remote_name) = self.find(name).context("its server has gone")?;
        let result = connection.call_tool(remote_name, arguments).await?;
        let blocks = match result["content"].as_array() {
            Some(blocks) if !blocks.is_empty() => blocks.clone(),
            _ => result.get("structuredContent").cloned().into_iter().collect(),
        };
        Ok((blocks, result["isError"] == true))
    }

    /// Returns the connection to a tool's server, and that server's own name for it.
    fn find(&self, name: &str) -> Option<(Arc<Connection>, String)> {
        self.slots.lock().values().filter_map(|slot| slot.ready.as_ref()).find_map(|ready| {
            let tool = ready.tools.iter().find(|tool| tool.spec.name == name)?;
            Some((ready.connection.clone(), tool.remote_name.clone()))
        })
    }

    /// Shuts down every server, including those that are still starting.
    pub async fn stop(&self) {
        self.stopping.cancel();
        let slots = std::mem::take(&mut *self.slots.lock());
        let connections = slots.into_values().filter_map(|slot| Arc::into_inner(slot.ready?.connection));
        let closed = future::join_all(connections.map(Connection::close));
        // A connection that has not closed in time is dropped, which kills its server.
        _ = timeout(STOP_TIMEOUT, future::join(closed, self.loading.wait())).await;
    }
}

/// Lists a server's tools, after opening a connection to it if there is none.
async fn load(
    target: Target,
    connection: Option<Arc<Connection>>,
    redactor: Redactor,
    limit: Duration,
) -> Result<Ready> {
    let loading = async {
        let connection = match connection {
            Some(connection) => connection,
            None => Arc::new(Connection::open(&target, &redactor).await?),
        };
        let tools = RemoteTool::list(&connection, &redactor).await?;
        let instructions =
            text::clip(redactor.mask(&connection.instructions()).trim(), MAX_INSTRUCTIONS_BYTES).into_owned();
        anyhow::Ok(Ready { connection, tools, instructions })
    };
    let too_slow = |_| anyhow!("it did not answer within {} (start_timeout_s).", text::duration(limit));
    timeout(limit, loading).await.map_err(too_slow)?
}
