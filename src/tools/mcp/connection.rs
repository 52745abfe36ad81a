//! Connects to one MCP server, which is either a child process or a streamable HTTP server.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::redirect;
use rmcp::model::{CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService,
};
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, RoleClient};
use serde_json::Value;

use super::auth;
use super::process::{ProcessGroup, read_stderr_tail};
use crate::config::{Home, McpServer, expand_variables};
use crate::logging::LogError;
use crate::net;
use crate::text::redact::Redactor;

/// How long a server that failed to start gets to finish writing its error.
const STDERR_TIMEOUT: Duration = Duration::from_millis(300);
const MAX_REDIRECTS: usize = 5;

/// All that it takes to start or contact a server.
pub struct Target {
    pub name: String,
    pub config: McpServer,
    /// The folder that a server's process starts in.
    pub root: PathBuf,
    pub home: Home,
}

/// An initialized session with a server. Dropping it kills the server's processes, if it has any.
pub struct Connection {
    server_name: String,
    service: RunningService<RoleClient, Listener>,
    process_group: Option<ProcessGroup>,
}

/// The client's side of a session. It offers the server no features, and only listens for news of its tools.
#[derive(Default)]
struct Listener {
    have_tools_changed: AtomicBool,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("coder-tui", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _context: NotificationContext<RoleClient>) {
        self.have_tools_changed.store(true, Ordering::Relaxed);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it wants you to sign in: run `coder-tui login --mcp {0}`")]
struct SignInNeeded(String);

impl Connection {
    /// Starts or contacts the server, and teaches `redactor` the secrets in its environment and headers.
    pub async fn open(target: &Target, redactor: &Redactor) -> Result<Self> {
        for (key, value) in target.config.env.iter().chain(&target.config.headers) {
            redactor.learn_variable(key, expand_variables(value).trim_start_matches("Bearer "));
        }
        // Older servers may hang or exit on a request that they do not know, while newer ones refuse the handshake
        // at once. So the handshake is tried first.
        match Self::open_with(target, ClientLifecycleMode::Initialize).await {
            Err(error) if !error.is::<SignInNeeded>() => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                Self::open_with(target, ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }).await
            }
            result => result,
        }
    }

    async fn open_with(target: &Target, lifecycle: ClientLifecycleMode) -> Result<Self> {
        match (&target.config.command, &target.config.url) {
            (Some(program), None) => Self::open_process(target, program, lifecycle).await,
            (None, Some(url)) => Self::open_http(target, &expand_variables(url), lifecycle).await,
            _ => bail!("it needs either a command or a url"),
        }
    }

    async fn open_process(target: &Target, program: &str, lifecycle: ClientLifecycleMode) -> Result<Self> {
        let process_group = ProcessGroup::new()?;
        let mut command = tokio::process::Command::new(expand_variables(program));
        for key in crate::exec::API_KEY_VARIABLES {
            command.env_remove(key);
        }
        command
            .args(target.config.args.iter().map(|arg| expand_variables(arg)))
            .envs(target.config.env.iter().map(|(key, value)| (key, expand_variables(value))))
            .current_dir(&target.root)
            .kill_on_drop(true)
            .process_group(process_group.id());
        let (transport, stderr) = TokioChildProcess::builder(command)
            .process_tree_cleanup(false)
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| program.to_owned())?;
        let stderr_tail = tokio::spawn(read_stderr_tail(stderr));
        match Listener::default().serve_with_lifecycle(transport, lifecycle).await {
            Ok(service) => Ok(Self { server_name: target.name.clone(), service, process_group: Some(process_group) }),
            Err(error) => match tokio::time::timeout(STDERR_TIMEOUT, stderr_tail).await {
                Ok(Ok(stderr)) => bail!("{}. {stderr}", explain(&error)),
                _ => bail!("{}.", explain(&error)),
            },
        }
    }

    async fn open_http(target: &Target, url: &str, lifecycle: ClientLifecycleMode) -> Result<Self> {
        let mut headers = HashMap::new();
        for (key, value) in &target.config.headers {
            headers.insert(key.parse()?, expand_variables(value).parse()?);
        }
        let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
        // Like rmcp's own client, it keeps no idle connection, as a stream that was left unread can stall one.
        let http = net::client_builder(url).pool_max_idle_per_host(0).redirect(within_origin()).build()?;
        let result = match auth::stored_sign_in(&target.home, url).await? {
            Some(manager) => {
                let transport = StreamableHttpClientTransport::with_client(AuthClient::new(http, manager), config);
                Listener::default().serve_with_lifecycle(transport, lifecycle).await
            }
            None => {
                let transport = StreamableHttpClientTransport::with_client(http, config);
                Listener::default().serve_with_lifecycle(transport, lifecycle).await
            }
        };
        match result {
            Ok(service) => Ok(Self { server_name: target.name.clone(), service, process_group: None }),
            Err(error) if error.is_authorization_required() => Err(SignInNeeded(target.name.clone()).into()),
            Err(error) => bail!("{}", explain(&error)),
        }
    }

    /// Returns the server's name in the config.
    pub fn server_name(&self) -> &str {
        &self.server_name
    }

    /// Returns what the server tells the model about its tools.
    pub fn instructions(&self) -> String {
        self.service.peer_info().and_then(|info| info.instructions.clone()).unwrap_or_default()
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    /// Whether the tools must be listed again. A server without the handshake does not announce changes by itself.
    /// It says for how long its list holds, and rmcp answers from its cache until then.
    pub fn may_have_other_tools(&self) -> bool {
        self.service.service().have_tools_changed.load(Ordering::Relaxed)
            || self.service.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
    }

    pub async fn list_tools(&self) -> Result<Vec<rmcp::model::Tool>> {
        self.service.service().have_tools_changed.store(false, Ordering::Relaxed);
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

/// Finds the cause among rmcp's wrappers, whose own messages are about its types.
fn explain(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => explain(fallback),
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection".to_owned(),
        ClientInitializeError::TransportError { error, .. } => {
            let outer: &dyn std::error::Error = match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>()
            {
                Some(StreamableHttpError::Client(error)) => error,
                _ => &*error.error,
            };
            let causes = std::iter::successors(Some(outer), |cause| cause.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
        other => other.to_string(),
    }
}

/// Follows only a redirect that keeps the request and the server, as the headers may hold a secret.
fn within_origin() -> redirect::Policy {
    redirect::Policy::custom(|attempt| {
        let is_same_server = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        let keeps_request = matches!(attempt.status().as_u16(), 307 | 308);
        if is_same_server && keeps_request && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}
