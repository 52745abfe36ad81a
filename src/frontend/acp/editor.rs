//! The line to the editor.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::{ConnectionTo, Responder, schema};
use agent_client_protocol::{Client, Error, ErrorCode};
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::logging::LogError;

/// Sends the updates and questions of one session.
#[derive(Clone)]
pub struct Editor {
    connection: ConnectionTo<Client>,
    session: schema::SessionId,
    /// The workspace as the editor names it, which may be through a symbolic link.
    folder: PathBuf,
}

impl Editor {
    pub fn new(connection: ConnectionTo<Client>, session: schema::SessionId, folder: PathBuf) -> Self {
        Self { connection, session, folder }
    }

    pub fn update(&self, update: schema::SessionUpdate) {
        // This fails only if the editor has gone, and the session then ends by itself.
        _ = self.connection.send_notification(schema::SessionNotification::new(self.session.clone(), update));
    }

    /// Asks the user. The answer is `None` if the editor fails to ask. Dropping the future withdraws the question.
    pub fn ask(
        &self,
        call: schema::ToolCallUpdate,
        options: Vec<schema::PermissionOption>,
    ) -> BoxFuture<'static, Option<schema::RequestPermissionOutcome>> {
        let request = schema::RequestPermissionRequest::new(self.session.clone(), call, options);
        let sent = self.connection.send_request(request);
        async move { Some(sent.block_task().await.log_error("the editor did not ask the user")?.outcome) }.boxed()
    }

    /// Returns the absolute path for one that an event gives.
    pub fn path(&self, shown: &str) -> PathBuf {
        self.folder.join(shown).components().collect()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

pub fn respond(responder: Responder, response: impl serde::Serialize) {
    let response = serde_json::to_value(response).map_err(Error::into_internal_error);
    responder.respond_with_result(response).log_error("cannot answer the editor");
}

/// Answers with an error. Its cause goes into the message, as that is what editors show.
pub fn refuse(responder: Responder, code: ErrorCode, message: impl Into<String>) {
    responder.respond_with_error(Error::new(code, message)).log_error("cannot answer the editor");
}
