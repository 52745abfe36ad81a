//! The MCP client. Servers start in the background, and their tools join when they are ready.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tokio::process::Child;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::McpServer;
use crate::llm::ToolSpec;
use crate::store::Hash;
use crate::text::redact::Redactor;
use crate::text::{self, pattern};

const START_LIMIT: Duration = Duration::from_secs(120);
const MAX_NAME_LENGTH: usize = 64;

type Service = Arc<RunningService<RoleClient, ()>>;

struct Tool {
    spec: ToolSpec,
    own_name: String,
    server: String,
    service: Service,
    watchdog: Arc<Option<Child>>,
}

#[derive(Default)]
pub struct Servers {
    tools: Arc<Mutex<BTreeMap<String, Tool>>>,
    started: Mutex<Vec<String>>,
    starting: TaskTracker,
    closing: CancellationToken,
}

impl Servers {
    /// Starts those that are new, or have died. `report` is told of each that fails.
    pub fn start(
        &self,
        servers: &BTreeMap<String, McpServer>,
        root: &Path,
        redactor: &Redactor,
        report: impl Fn(String) + Clone + Send + 'static,
    ) {
        let mut started = self.started.lock();
        let dead: Vec<String> = self
            .tools
            .lock()
            .extract_if(.., |_, tool| tool.service.is_transport_closed())
            .map(|(_, tool)| tool.server)
            .collect();
        started.retain(|name| !dead.contains(name));
        for (name, server) in servers
            .iter()
            .filter(|(name, _)| !started.contains(name))
            .map(|(name, server)| (name.clone(), server.clone()))
            .collect::<Vec<_>>()
        {
            started.push(name.clone());
            let (tools, root, redactor, report, closing) =
                (self.tools.clone(), root.to_owned(), redactor.clone(), report.clone(), self.closing.clone());
            self.starting.spawn(async move {
                let connected = closing
                    .run_until_cancelled(tokio::time::timeout(START_LIMIT, connect(&name, &server, &root, &redactor)))
                    .await;
                match connected.map(|connected| connected.context("it did not answer").flatten()) {
                    Some(Ok(own)) => tools.lock().extend(own.into_iter().map(|tool| (tool.spec.name.clone(), tool))),
                    Some(Err(error)) => report(format!(
                        "The MCP server `{name}` is not available: {}",
                        text::fit(&format!("{error:#}"), 300)
                    )),
                    None => {}
                }
            });
        }
        self.starting.close();
    }

    /// The tools of the servers that are ready within `patience`.
    pub async fn specs(&self, patience: Duration) -> Vec<ToolSpec> {
        if !self.starting.is_empty() {
            tokio::time::timeout(patience, self.starting.wait()).await.ok();
        }
        self.tools.lock().values().map(|tool| tool.spec.clone()).collect()
    }

    pub fn is_starting(&self) -> bool {
        !self.starting.is_empty()
    }

    /// The result's content blocks, and whether the tool reports an error.
    pub async fn call(&self, name: &str, arguments: serde_json::Map<String, Value>) -> Result<(Vec<Value>, bool)> {
        let (service, own_name) = self
            .tools
            .lock()
            .get(name)
            .map(|tool| (tool.service.clone(), tool.own_name.clone()))
            .context("its server has gone")?;
        let result = serde_json::to_value(
            service.call_tool(CallToolRequestParams::new(own_name).with_arguments(arguments)).await?,
        )?;
        let blocks = result["content"].as_array().cloned().filter(|blocks| !blocks.is_empty());
        Ok((
            blocks.unwrap_or_else(|| result.get("structuredContent").cloned().into_iter().collect()),
            result["isError"] == true,
        ))
    }

    pub async fn stop(&self) {
        self.closing.cancel();
        let (services, _watchdogs): (Vec<Service>, Vec<_>) =
            std::mem::take(&mut *self.tools.lock()).into_values().map(|tool| (tool.service, tool.watchdog)).unzip();
        let ended =
            futures::future::join_all(services.into_iter().filter_map(Arc::into_inner).map(RunningService::cancel));
        tokio::time::timeout(Duration::from_millis(500), futures::future::join(ended, self.starting.wait())).await.ok();
    }
}

fn expand(value: &str) -> String {
    let from_environment = |found: &regex::Captures| {
        std::env::var(&found[1]).unwrap_or_else(|_| found.get(2).map_or("", |usual| usual.as_str()).to_owned())
    };
    pattern!(r"\$\{(\w+)(?::-([^}]*))?\}").replace_all(value, from_environment).into_owned()
}

async fn connect(name: &str, server: &McpServer, root: &Path, redactor: &Redactor) -> Result<Vec<Tool>> {
    for (name, value) in server.env.iter().chain(&server.headers) {
        redactor.learn_assignments(&format!("{name}={}", expand(value).trim_start_matches("Bearer ")));
    }
    let mut watchdog = None;
    let service = Arc::new(match (&server.command, &server.url) {
        (Some(program), None) => {
            let mut command = tokio::process::Command::new(expand(program));
            for key in crate::exec::OWN_KEYS {
                command.env_remove(key);
            }
            command
                .args(server.args.iter().map(|arg| expand(arg)))
                .envs(server.env.iter().map(|(name, value)| (name, expand(value))))
                .current_dir(root)
                .kill_on_drop(true);
            command.process_group(watchdog.insert(start_watchdog()?).id().unwrap_or_default() as i32);
            let (transport, stderr) = TokioChildProcess::builder(command)
                .process_tree_cleanup(false)
                .stderr(Stdio::piped())
                .spawn()
                .with_context(|| program.clone())?;
            let last_words = tokio::spawn(last_words(stderr));
            match ().serve(transport).await {
                Ok(service) => service,
                Err(error) => bail!(
                    "{error}. {}",
                    tokio::time::timeout(Duration::from_millis(300), last_words)
                        .await
                        .into_iter()
                        .flatten()
                        .collect::<String>()
                ),
            }
        }
        (None, Some(url)) => {
            let headers: Result<HashMap<_, _>> =
                server.headers.iter().map(|(name, value)| Ok((name.parse()?, expand(value).parse()?))).collect();
            ().serve(StreamableHttpClientTransport::from_config(
                StreamableHttpClientTransportConfig::with_uri(expand(url)).custom_headers(headers?),
            ))
            .await?
        }
        _ => bail!("it needs either a command or a url"),
    });
    let watchdog = Arc::new(watchdog);
    let mut taken = std::collections::HashSet::new();
    let tool = |listed: rmcp::model::Tool| {
        let is_taken = !taken.insert(full_name(name, &listed.name, false));
        let description =
            text::clip(&redactor.mask(listed.description.as_deref().unwrap_or_default()), 1000).into_owned();
        let mut parameters = (*listed.input_schema).clone();
        parameters.entry("properties").or_insert(serde_json::json!({}));
        let spec = ToolSpec {
            name: full_name(name, &listed.name, is_taken),
            description,
            parameters: redactor.masked(parameters.into())?,
            is_strict: false,
            grammar: None,
        };
        Ok(Tool {
            spec,
            server: name.to_owned(),
            own_name: listed.name.into_owned(),
            service: service.clone(),
            watchdog: watchdog.clone(),
        })
    };
    service.list_all_tools().await?.into_iter().map(tool).collect()
}

/// Keeps reading, as a server stalls on a full pipe.
async fn last_words(stderr: Option<tokio::process::ChildStderr>) -> String {
    let (Some(mut stderr), mut buffer, mut words) = (stderr, [0; 4096], Vec::new()) else { return String::new() };
    while let Ok(length @ 1..) = tokio::io::AsyncReadExt::read(&mut stderr, &mut buffer).await {
        words.drain(..words.len().saturating_sub(buffer.len()));
        words.extend(&buffer[..length]);
    }
    text::tail(&text::decode(&words), 200).replace('\n', " ")
}

/// Leads a process group, and ends all of it when its input closes: when it is dropped, or however this program ends.
fn start_watchdog() -> std::io::Result<Child> {
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", "read line; kill -s KILL 0"]).env_clear().current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// In the letters and length that every provider accepts.
fn full_name(server: &str, tool: &str, is_taken: bool) -> String {
    let name = format!("mcp__{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if name.len() <= MAX_NAME_LENGTH && !is_taken {
        name
    } else {
        format!("{}_{}", &name[..name.len().min(MAX_NAME_LENGTH - 9)], &Hash::of(tool.as_bytes()).as_str()[..8])
    }
}
