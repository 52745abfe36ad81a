//! Answers the requests that belong to no session, and passes on the others.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{self, ClientRequest, SessionId};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, ErrorCode};

use super::editor::{refuse, respond};
use super::handle::{History, SessionHandle};
use super::session::Input;
use super::{Backend, StartError, StartRequest, menus};
use crate::config::McpServer;

const SETUP_METHOD: &str = "setup";

pub struct Router {
    backend: Box<dyn Backend>,
    sessions: HashMap<SessionId, SessionHandle>,
}

/// What `session/new`, `session/load` and `session/resume` have in common.
struct OpenRequest {
    folder: PathBuf,
    other_folders: Vec<PathBuf>,
    servers: Vec<schema::McpServer>,
    stored: Option<SessionId>,
    history: History,
}

impl Router {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self { backend, sessions: HashMap::new() }
    }

    /// The editor's next message waits for this, so it must never wait for the editor or for a turn.
    pub async fn handle(&mut self, request: ClientRequest, responder: Responder, connection: ConnectionTo<Client>) {
        match request {
            ClientRequest::InitializeRequest(request) => respond(responder, introduce(&request)),
            // The setup runs in a terminal of the editor's, and each new session reads what it has stored.
            ClientRequest::AuthenticateRequest(request) if &*request.method_id.0 == SETUP_METHOD => {
                respond(responder, schema::AuthenticateResponse::new());
            }
            ClientRequest::AuthenticateRequest(request) => {
                refuse(responder, ErrorCode::INVALID_PARAMS, format!("there is no method `{}`", request.method_id));
            }
            ClientRequest::NewSessionRequest(request) => self.open(request.into(), responder, connection).await,
            ClientRequest::LoadSessionRequest(request) => self.open(request.into(), responder, connection).await,
            ClientRequest::ResumeSessionRequest(request) => self.open(request.into(), responder, connection).await,
            ClientRequest::ListSessionsRequest(request) => respond(responder, self.list(&request)),
            ClientRequest::CloseSessionRequest(request) => match self.sessions.remove(&request.session_id) {
                Some(session) => {
                    session.close().await;
                    respond(responder, schema::CloseSessionResponse::new());
                }
                None => refuse_unknown(&request.session_id, responder),
            },
            ClientRequest::PromptRequest(request) => {
                self.pass_on(&request.session_id, responder, |responder| Input::Prompt(request.prompt, responder));
            }
            ClientRequest::SetSessionModeRequest(request) => {
                let choice = menus::Choice { menu: menus::MODE.to_owned(), value: request.mode_id.to_string() };
                self.pass_on(&request.session_id, responder, |responder| Input::Choose(choice, responder));
            }
            ClientRequest::SetSessionConfigOptionRequest(request) => {
                let value = request.value.as_value_id().map(ToString::to_string).unwrap_or_default();
                let choice = menus::Choice { menu: request.config_id.to_string(), value };
                self.pass_on(&request.session_id, responder, |responder| Input::Choose(choice, responder));
            }
            other => refuse(responder, ErrorCode::METHOD_NOT_FOUND, format!("{} is not supported", other.method())),
        }
    }

    pub fn cancel(&self, id: &SessionId) {
        if let Some(session) = self.sessions.get(id) {
            session.send(Input::Cancel);
        }
    }

    pub async fn close_all(self) {
        futures::future::join_all(self.sessions.into_values().map(SessionHandle::close)).await;
    }

    fn pass_on(&self, id: &SessionId, responder: Responder, input: impl FnOnce(Responder) -> Input) {
        match self.sessions.get(id) {
            Some(session) if session.is_alive() => session.send(input(responder)),
            _ => refuse_unknown(id, responder),
        }
    }

    async fn open(&mut self, request: OpenRequest, responder: Responder, connection: ConnectionTo<Client>) {
        let OpenRequest { folder, other_folders, servers, stored, history } = request;
        if let Some(relative) = other_folders.iter().chain([&folder]).find(|folder| folder.is_relative()) {
            let message = format!("the folder `{}` is not an absolute path", relative.display());
            return refuse(responder, ErrorCode::INVALID_PARAMS, message);
        }
        let mcp_servers = match mcp_settings(servers) {
            Ok(settings) => settings,
            Err(message) => return refuse(responder, ErrorCode::INVALID_PARAMS, message),
        };
        // A journal has one writer, so a session that the editor opens again must first be closed.
        if let Some(session) = stored.as_ref().and_then(|id| self.sessions.remove(id)) {
            session.close().await;
        }
        let stored = stored.map(|id| id.to_string());
        let request = StartRequest { folder: folder.clone(), other_folders, mcp_servers, stored };
        let (code, error) = match self.backend.start(request) {
            Ok((agent, task)) => {
                if let Some(session) = SessionHandle::open(agent, task, connection, folder, history, responder).await {
                    self.sessions.insert(session.id().clone(), session);
                }
                return;
            }
            Err(StartError::NoKey(error)) => (ErrorCode::AUTH_REQUIRED, error),
            Err(StartError::NoSuchSession(error)) => (ErrorCode::RESOURCE_NOT_FOUND, error),
            Err(StartError::Other(error)) => (ErrorCode::INTERNAL_ERROR, error),
        };
        refuse(responder, code, format!("{error:#}"));
    }

    fn list(&self, request: &schema::ListSessionsRequest) -> schema::ListSessionsResponse {
        let mut listed = Vec::new();
        for session in self.backend.sessions(request.cwd.as_deref()) {
            let folder = request.cwd.clone().unwrap_or(session.folder);
            let changed_at = session.changed_at.map(|time| time.to_string());
            listed.push(schema::SessionInfo::new(session.id, folder).title(session.title).updated_at(changed_at));
        }
        schema::ListSessionsResponse::new(listed)
    }
}

fn refuse_unknown(id: &SessionId, responder: Responder) {
    refuse(responder, ErrorCode::RESOURCE_NOT_FOUND, format!("the session `{id}` is not open"));
}

fn introduce(request: &schema::InitializeRequest) -> schema::InitializeResponse {
    let sessions = schema::SessionCapabilities::new()
        .list(schema::SessionListCapabilities::new())
        .resume(schema::SessionResumeCapabilities::new())
        .close(schema::SessionCloseCapabilities::new())
        .additional_directories(schema::SessionAdditionalDirectoriesCapabilities::new());
    let capabilities = schema::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(schema::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(schema::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    let mut methods = Vec::new();
    if request.client_capabilities.auth.terminal {
        let setup = schema::AuthMethodTerminal::new(SETUP_METHOD, "Set up coder-tui")
            .description("Enter an API key, continue with ChatGPT, or name a local server")
            .args(vec!["--setup".to_owned()]);
        methods.push(schema::AuthMethod::Terminal(setup));
    }
    schema::InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(schema::Implementation::new("coder-tui", env!("CARGO_PKG_VERSION")))
        .agent_capabilities(capabilities)
        .auth_methods(methods)
}

/// Turns the editor's MCP servers into settings. The error is a message for the editor.
fn mcp_settings(servers: Vec<schema::McpServer>) -> Result<BTreeMap<String, McpServer>, String> {
    let mut settings = BTreeMap::new();
    for server in servers {
        match server {
            schema::McpServer::Stdio(server) => {
                let command = Some(server.command.to_string_lossy().into_owned());
                let env = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
                settings.insert(server.name, McpServer { command, args: server.args, env, ..McpServer::default() });
            }
            schema::McpServer::Http(server) => {
                let headers = server.headers.into_iter().map(|header| (header.name, header.value)).collect();
                settings.insert(server.name, McpServer { url: Some(server.url), headers, ..McpServer::default() });
            }
            _ => return Err("an MCP server must be a command or a streamable HTTP server".to_owned()),
        }
    }
    Ok(settings)
}

impl From<schema::NewSessionRequest> for OpenRequest {
    fn from(request: schema::NewSessionRequest) -> Self {
        Self {
            folder: request.cwd,
            other_folders: request.additional_directories,
            servers: request.mcp_servers,
            stored: None,
            history: History::Skip,
        }
    }
}

impl From<schema::LoadSessionRequest> for OpenRequest {
    fn from(request: schema::LoadSessionRequest) -> Self {
        Self {
            folder: request.cwd,
            other_folders: request.additional_directories,
            servers: request.mcp_servers,
            stored: Some(request.session_id),
            history: History::Replay,
        }
    }
}

impl From<schema::ResumeSessionRequest> for OpenRequest {
    fn from(request: schema::ResumeSessionRequest) -> Self {
        Self {
            folder: request.cwd,
            other_folders: request.additional_directories,
            servers: request.mcp_servers,
            stored: Some(request.session_id),
            history: History::Skip,
        }
    }
}
