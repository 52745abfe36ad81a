//! Connects to one MCP server, which is either a child process or a streamable HTTP server.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;

use super::process::{ProcessGroup, read_stderr_tail};
use crate::config::McpServer;
use crate::logging::LogError;
use crate::text::pattern;
use crate::text::redact::Redactor;

/// How long a server that failed to start gets to finish writing its error.
const STDERR_TIMEOUT: Duration = Duration::from_millis(300);

/// An initialized session with a server. Dropping it kills the server's processes, if it has any.
pub struct Connection {
    server_name: String,
    service: RunningService<RoleClient, ()>,
    process_group: Option<ProcessGroup>,
}

impl Connection {
    /// Starts or contacts the server, and teaches `redactor` the secrets in its environment and headers.
    pub async fn open(name: &str, config: &McpServer, root: &Path, redactor: &Redactor) -> Result<Self> {
        for (key, value) in config.env.iter().chain(&config.headers) {
            redactor.learn_variable(key, expand_variables(value).trim_start_matches("Bearer "));
        }
        match (&config.command, &config.url) {
            (Some(program), None) => Self::open_process(name, program, config, root).await,
            (None, Some(url)) => Self::open_http(name, url, config).await,
            _ => bail!("it needs either a command or a url"),
        }
    }

    async fn open_process(name: &str, program: &str, config: &McpServer, root: &Path) -> Result<Self> {
        let process_group = ProcessGroup::new()?;
        let mut command = tokio::process::Command::new(expand_variables(program));
        for key in crate::exec::API_KEY_VARIABLES {
            command.env_remove(key);
        }
        command
            .args(config.args.iter().map(|arg| expand_variables(arg)))
            .envs(config.env.iter().map(|(key, value)| (key, expand_variables(value))))
            .current_dir(root)
            .kill_on_drop(true)
            .process_group(process_group.id());
        let (transport, stderr) = TokioChildProcess::builder(command)
            .process_tree_cleanup(false)
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| program.to_owned())?;
        let stderr_tail = tokio::spawn(read_stderr_tail(stderr));
        // `()` is rmcp's client that offers the server no features of its own.
        match ().serve(transport).await {
            Ok(service) => Ok(Self { server_name: name.to_owned(), service, process_group: Some(process_group) }),
            Err(error) => match tokio::time::timeout(STDERR_TIMEOUT, stderr_tail).await {
                Ok(Ok(stderr)) => bail!("{error}. {stderr}"),
                _ => bail!("{error}."),
            },
        }
    }

    async fn open_http(name: &str, url: &str, config: &McpServer) -> Result<Self> {
        let mut headers = HashMap::new();
        for (key, value) in &config.headers {
            headers.insert(key.parse()?, expand_variables(value).parse()?);
        }
        let transport = StreamableHttpClientTransportConfig::with_uri(expand_variables(url)).custom_headers(headers);
        let service = ().serve(StreamableHttpClientTransport::from_config(transport)).await?;
        Ok(Self { server_name: name.to_owned(), service, process_group: None })
    }

    /// Returns the server's name in the config.
    pub fn server_name(&self) -> &str {
        &self.server_name
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    pub async fn list_tools(&self) -> Result<Vec<rmcp::model::Tool>> {
        Ok(self.service.list_all_tools().await?)
    }

    /// Calls a tool by the server's own name for it, and returns MCP's `CallToolResult` as JSON.
    pub async fn call_tool(&self, name: String, arguments: serde_json::Map<String, Value>) -> Result<Value> {
        let result = self.service.call_tool(CallToolRequestParams::new(name).with_arguments(arguments)).await?;
        Ok(serde_json::to_value(result)?)
    }

    /// Lets the server shut down by itself, and then kills any processes that it left behind.
    pub async fn close(self) {
        self.service.cancel().await.log_error("cannot close the connection to an MCP server");
        drop(self.process_group);
    }
}

/// Replaces `${NAME}` and `${NAME:-default}` with the value of that environment variable.
fn expand_variables(value: &str) -> String {
    let look_up = |reference: &regex::Captures| {
        let default = reference.get(2).map_or("", |default| default.as_str());
        std::env::var(&reference[1]).unwrap_or_else(|_| default.to_owned())
    };
    pattern!(r"\$\{(\w+)(?::-([^}]*))?\}").replace_all(value, look_up).into_owned()
}
