//! The MCP client. Servers start in the background, and their tools are offered to the model once they are ready.

mod connection;
mod process;
mod tool;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::connection::Connection;
use self::tool::McpTool;
use crate::config::McpServer;
use crate::llm::ToolSpec;
use crate::text;
use crate::text::redact::Redactor;

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the servers get to shut down cleanly before they are killed.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_ERROR_WIDTH: usize = 300;

/// The MCP servers of a session, and their tools.
#[derive(Default)]
pub struct Servers {
    /// The tools of the servers that are ready, by the names under which the model calls them.
    tools: Arc<Mutex<BTreeMap<String, McpTool>>>,
    /// The names of the servers that have been started. One that failed to start stays here, and is not tried again.
    started: Mutex<BTreeSet<String>>,
    starting: TaskTracker,
    stopping: CancellationToken,
}

impl Servers {
    /// Starts, in the background, each of `servers` that is new or has died.
    /// `report` gets a message for the user about each that fails to start.
    pub fn start(
        &self,
        servers: &BTreeMap<String, McpServer>,
        root: &Path,
        redactor: &Redactor,
        report: impl Fn(String) + Clone + Send + 'static,
    ) {
        let mut started = self.started.lock();
        for (_, tool) in self.tools.lock().extract_if(.., |_, tool| tool.connection().is_closed()) {
            started.remove(tool.connection().server_name());
        }
        for (name, config) in servers {
            if started.insert(name.clone()) {
                self.spawn(name.clone(), config.clone(), root, redactor.clone(), report.clone());
            }
        }
        // `wait` returns only on a closed tracker. Tasks can still be added to it.
        self.starting.close();
    }

    fn spawn(
        &self,
        name: String,
        config: McpServer,
        root: &Path,
        redactor: Redactor,
        report: impl Fn(String) + Send + 'static,
    ) {
        let root = root.to_owned();
        let tools = self.tools.clone();
        let stopping = self.stopping.clone();
        self.starting.spawn(async move {
            let load = timeout(START_TIMEOUT, load_tools(&name, &config, &root, &redactor));
            let Some(result) = stopping.run_until_cancelled(load).await else { return };
            match result.context("it did not answer").flatten() {
                Ok(loaded) => tools.lock().extend(loaded.into_iter().map(|tool| (tool.spec().name.clone(), tool))),
                Err(error) => {
                    let cause = text::fit(&format!("{error:#}"), MAX_ERROR_WIDTH);
                    report(format!("The MCP server `{name}` is not available: {cause}"));
                }
            }
        });
    }

    /// Returns the tools of the servers that are ready, after waiting up to `max_wait` for those that are starting.
    pub async fn specs(&self, max_wait: Duration) -> Vec<ToolSpec> {
        if self.is_starting() {
            // The tools of a slower server are included by a later call.
            _ = timeout(max_wait, self.starting.wait()).await;
        }
        self.tools.lock().values().map(|tool| tool.spec().clone()).collect()
    }

    /// Returns whether any server is still starting.
    pub fn is_starting(&self) -> bool {
        !self.starting.is_empty()
    }

    /// Calls a tool, and returns the content blocks of its result and whether the tool reported an error.
    pub async fn call(&self, name: &str, arguments: serde_json::Map<String, Value>) -> Result<(Vec<Value>, bool)> {
        let tool = self.tools.lock().get(name).cloned().context("its server has gone")?;
        let result = tool.call(arguments).await?;
        let blocks = match result["content"].as_array() {
            Some(blocks) if !blocks.is_empty() => blocks.clone(),
            _ => result.get("structuredContent").cloned().into_iter().collect(),
        };
        Ok((blocks, result["isError"] == true))
    }

    /// Shuts down every server, including those that are still starting.
    pub async fn stop(&self) {
        self.stopping.cancel();
        let tools = std::mem::take(&mut *self.tools.lock());
        // A server's tools share its connection, so each connection is unwrapped once, from the last of its tools.
        let connections = tools.into_values().map(McpTool::into_connection).filter_map(Arc::into_inner);
        let closed = future::join_all(connections.map(Connection::close));
        // A connection that has not closed in time is dropped, which kills its server.
        _ = timeout(STOP_TIMEOUT, future::join(closed, self.starting.wait())).await;
    }
}

async fn load_tools(name: &str, config: &McpServer, root: &Path, redactor: &Redactor) -> Result<Vec<McpTool>> {
    let connection = Connection::open(name, config, root, redactor).await?;
    McpTool::list(Arc::new(connection), redactor).await
}
