//! The front end for editors: version 1 of the Agent Client Protocol, on standard input and output.
//!
//! The [`Router`] opens sessions and passes each request to the task of its session. That task turns the request into
//! commands, and the agent's events into updates. It decides nothing itself.

mod calls;
mod editor;
mod handle;
mod markdown;
mod menus;
mod message;
mod prompts;
mod router;
mod session;
mod transcript;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agent_client_protocol::v1::{ConnectionTo, Responder, schema};
use agent_client_protocol::{Agent, Client, Stdio, on_receive_notification, on_receive_request};
use anyhow::Result;
use tokio::task::JoinHandle;

use self::router::Router;
use crate::config::McpServer;
use crate::protocol::Connection;

/// Starts agents and finds stored sessions. It is passed in because a front end may not import `agent` or `store`.
pub trait Backend: Send + Sync {
    fn start(&self, request: StartRequest) -> Result<(Connection, JoinHandle<()>), StartError>;

    /// Lists the stored sessions of a folder or of all folders, the most recently used first.
    fn sessions(&self, folder: Option<&Path>) -> Vec<ListedSession>;
}

/// What the editor says of a session that it opens.
pub struct StartRequest {
    pub folder: PathBuf,
    pub other_folders: Vec<PathBuf>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// The id of a stored session to go on with.
    pub stored: Option<String>,
}

pub enum StartError {
    /// There is no API key or sign-in.
    NoKey(anyhow::Error),
    NoSuchSession(anyhow::Error),
    Other(anyhow::Error),
}

impl From<anyhow::Error> for StartError {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

pub struct ListedSession {
    pub id: String,
    pub folder: PathBuf,
    pub title: String,
    pub changed_at: Option<jiff::Timestamp>,
}

/// Serves one editor until it closes standard input, and then ends its sessions.
pub async fn run(backend: impl Backend + 'static) -> Result<()> {
    let router = tokio::sync::Mutex::new(Router::new(Box::new(backend)));
    let result = Agent
        .v1()
        .name("coder-tui")
        .on_receive_request(
            async |request: schema::ClientRequest, responder: Responder, connection: ConnectionTo<Client>| {
                router.lock().await.handle(request, responder, connection).await;
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: schema::CancelNotification, _: ConnectionTo<Client>| {
                router.lock().await.cancel(&cancel.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new())
        .await;
    router.into_inner().close_all().await;
    Ok(result?)
}
