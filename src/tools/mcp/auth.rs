//! Signs in to an MCP server with OAuth, and keeps its tokens. The protocol itself is rmcp's.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use oauth2::TokenResponse;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialRefreshGuard,
    CredentialStore, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest, StoredCredentials,
};
use serde::{Deserialize, Serialize};

use crate::config::{Home, McpServer, expand_variables, write_private};
use crate::net::{self, oauth};
use crate::text;
use crate::text::redact::Redactor;

const FORMAT: u32 = 1;

/// A sign-in that waits for the user's answer.
pub struct SignIn {
    session: AuthorizationSession,
    url: Url,
    file: PathBuf,
}

impl SignIn {
    /// Finds the server's sign-in service, and registers with it unless the config has a client id.
    pub async fn begin(home: &Home, server: &McpServer, callback: &Url) -> Result<Self> {
        let address = address_of(server)?;
        let mut manager = new_manager(home, &address).await?;
        let metadata = manager.resolve_metadata().await.context("the server offers no OAuth sign-in")?.metadata;
        manager.set_metadata(metadata);
        let mut request = AuthorizationRequest::new(callback.as_str())
            .with_client_name("coder-tui")
            .with_scopes(server.oauth.scopes.clone());
        if let Some(client_id) = &server.oauth.client_id {
            request = request.with_preregistered_client(expand_variables(client_id));
        }
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| {
            anyhow!("{error}; if the server's maker has given you a client id, set it as oauth.client_id")
        })?;
        Ok(Self { url: session.get_authorization_url().parse()?, session, file: home.mcp_login_file(&address) })
    }

    /// Returns the page that the user must open.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Trades the browser's `answer` for tokens, and stores them.
    pub async fn finish(self, answer: &Url) -> Result<()> {
        oauth::code_in(answer)?;
        let _lock = oauth::lock(&self.file).await?;
        self.session.handle_callback_url(answer.as_str()).await?;
        Ok(())
    }
}

/// Deletes a server's tokens, and returns whether there were any.
pub async fn sign_out(home: &Home, server: &McpServer) -> Result<bool> {
    let file = TokenFile(home.mcp_login_file(&address_of(server)?));
    let _lock = oauth::lock(&file.0).await?;
    let was_signed_in = file.0.exists();
    file.clear().await?;
    Ok(was_signed_in)
}

/// Returns what supplies and renews the tokens for the server at `address`, if the user has signed in to it.
pub async fn stored_sign_in(home: &Home, address: &str) -> Result<Option<AuthorizationManager>> {
    if !home.mcp_login_file(address).exists() {
        return Ok(None);
    }
    let mut manager = new_manager(home, address).await?;
    Ok(if manager.initialize_from_store().await? { Some(manager) } else { None })
}

fn address_of(server: &McpServer) -> Result<String> {
    Ok(expand_variables(server.url.as_ref().context("only a server with a url has a sign-in")?))
}

async fn new_manager(home: &Home, address: &str) -> Result<AuthorizationManager> {
    let mut manager = if net::is_local(address) {
        AuthorizationManager::new_with_oauth_http_client(address, Arc::new(LocalClient)).await?
    } else {
        // A company's sign-in service is often on its own network.
        AuthorizationManager::new_allowing_private_addresses(address).await?
    };
    manager.set_credential_store(TokenFile(home.mcp_login_file(address)));
    Ok(manager)
}

/// Reaches this machine without the proxy and the certificates that rmcp's own client insists on.
struct LocalClient;

impl OAuthHttpClient for LocalClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { Ok(oauth::send(request.request).await?) })
    }
}

/// The file that holds one server's tokens. Each token that passes through is masked from then on.
struct TokenFile(PathBuf);

#[derive(Serialize, Deserialize)]
struct StoredTokens {
    format: u32,
    credentials: StoredCredentials,
}

impl TokenFile {
    fn read(&self) -> Result<Option<StoredCredentials>> {
        if !self.0.exists() {
            return Ok(None);
        }
        // The parser's message is left out, as it could quote a token.
        let stored: StoredTokens = serde_json::from_str(&text::read(&self.0)?).ok().context("it is damaged")?;
        ensure!(stored.format <= FORMAT, "it was written by a newer release");
        mask(&stored.credentials);
        Ok(Some(stored.credentials))
    }

    fn fault(&self, cause: impl std::fmt::Display) -> AuthError {
        AuthError::InternalError(format!("{}: {cause}", self.0.display()))
    }
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.read().map_err(|error| self.fault(error))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        mask(&credentials);
        let json =
            serde_json::to_vec(&StoredTokens { format: FORMAT, credentials }).map_err(|error| self.fault(error))?;
        write_private(&self.0, &json).map_err(|error| self.fault(error))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        if self.0.exists() { std::fs::remove_file(&self.0).map_err(|error| self.fault(error)) } else { Ok(()) }
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let lock = oauth::lock(&self.0).await.map_err(|error| self.fault(error))?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}

fn mask(credentials: &StoredCredentials) {
    let Some(tokens) = &credentials.token_response else { return };
    Redactor::shared().learn(tokens.access_token().secret());
    if let Some(token) = tokens.refresh_token() {
        Redactor::shared().learn(token.secret());
    }
}
