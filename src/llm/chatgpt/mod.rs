//! Lets a ChatGPT plan pay for the requests, by the sign-in that OpenAI offers to open-source programs.

mod id_token;
mod sign_in;

use std::path::Path;

use anyhow::Result;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{ClientId, EndpointNotSet, EndpointSet, RefreshToken, RequestTokenError, StandardRevocableToken};
use oauth2::{StandardTokenResponse, TokenResponse as _, TokenUrl};
use serde::{Deserialize, Serialize};

pub use self::sign_in::{SignIn, SignOut, sign_out};
use super::fault::{ApiError, Fault, root_cause};
use crate::config::{Login, Tokens};
use crate::net::oauth;
use crate::text::redact::Redactor;

/// An access token is replaced once it has less time left than this.
const RENEWAL_MARGIN_SECONDS: i64 = 120;
const USUAL_LIFETIME_SECONDS: i64 = 3600;

/// What OpenID Connect adds to the answer of the token endpoint.
#[derive(Debug, Serialize, Deserialize)]
struct OpenIdFields {
    id_token: Option<String>,
}

impl oauth2::ExtraTokenFields for OpenIdFields {}

type TokenResponse = StandardTokenResponse<OpenIdFields, BasicTokenType>;
type TokenError = RequestTokenError<reqwest::Error, BasicErrorResponse>;
type OAuthClient = oauth2::Client<
    BasicErrorResponse,
    TokenResponse,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

fn oauth_client(issuer: &str, client_id: &str) -> Result<OAuthClient> {
    Ok(oauth2::Client::new(ClientId::new(client_id.to_owned()))
        .set_auth_uri(oauth2::AuthUrl::new(format!("{issuer}/api/accounts/authorize"))?)
        .set_token_uri(TokenUrl::new(format!("{issuer}/api/accounts/oauth/token"))?))
}

/// Returns an access token that is fresh and is not the `rejected` one. From here on, both tokens are masked.
pub(super) async fn access_token(file: &Path, rejected: Option<&str>) -> Result<String, Fault> {
    let (_, tokens) = load(file)?;
    if is_usable(&tokens, rejected) {
        return Ok(tokens.access_token);
    }
    // The old refresh token is spent once it is sent. So the new one must be stored even if the user interrupts.
    let file = file.to_owned();
    let rejected = rejected.map(str::to_owned);
    tokio::spawn(async move { renew(&file, rejected.as_deref()).await }).await.map_err(cannot_renew)?
}

async fn renew(file: &Path, rejected: Option<&str>) -> Result<String, Fault> {
    let _lock = oauth::lock(file).await.map_err(cannot_renew)?;
    // Another process may have renewed it while this one waited for the lock.
    let (login, tokens) = load(file)?;
    if is_usable(&tokens, rejected) {
        return Ok(tokens.access_token);
    }
    let client = oauth_client(&login.issuer, login.client_id.as_deref().unwrap_or_default()).map_err(cannot_renew)?;
    let refresh_token = RefreshToken::new(tokens.refresh_token.clone());
    let request = client.exchange_refresh_token(&refresh_token).add_extra_param("resource", &login.api_url);
    let response = request.request_async(&oauth::send).await.map_err(fault_of)?;

    let tokens = tokens_in(&response, tokens.refresh_token, tokens.email);
    let access_token = tokens.access_token.clone();
    login.with_tokens(Some(tokens)).store(file).map_err(cannot_renew)?;
    Ok(access_token)
}

fn load(file: &Path) -> Result<(Login, Tokens), Fault> {
    let login = Login::load(file).map_err(cannot_renew)?;
    let tokens = login.tokens.clone().ok_or_else(|| cannot_renew("you have signed out"))?;
    mask(&tokens);
    Ok((login, tokens))
}

fn is_usable(tokens: &Tokens, rejected: Option<&str>) -> bool {
    tokens.expires_at > now() + RENEWAL_MARGIN_SECONDS && Some(tokens.access_token.as_str()) != rejected
}

/// `refresh_token` stays in use if the response has no new one.
fn tokens_in(response: &TokenResponse, refresh_token: String, email: Option<String>) -> Tokens {
    let lifetime = response.expires_in().and_then(|time| i64::try_from(time.as_secs()).ok());
    let tokens = Tokens {
        email,
        access_token: response.access_token().secret().clone(),
        refresh_token: response.refresh_token().map_or(refresh_token, |token| token.secret().clone()),
        expires_at: now().saturating_add(lifetime.unwrap_or(USUAL_LIFETIME_SECONDS)),
    };
    mask(&tokens);
    tokens
}

fn mask(tokens: &Tokens) {
    Redactor::shared().learn(&tokens.access_token);
    Redactor::shared().learn(&tokens.refresh_token);
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Only a refusal ends the sign-in. A service that is down is waited for, like the model's.
fn fault_of(error: TokenError) -> Fault {
    let is_passing = |code: &str| matches!(code, "server_error" | "temporarily_unavailable" | "slow_down");
    match error {
        RequestTokenError::Request(error) => Fault::Unreachable(root_cause(error)),
        RequestTokenError::ServerResponse(answer) if !is_passing(answer.error().as_ref()) => cannot_renew(answer),
        RequestTokenError::Parse(_, body) => {
            let error = ApiError::parse(&serde_json::from_slice(&body).unwrap_or_default());
            if error.has_code(crate::text::pattern!("token|invalid")) {
                return cannot_renew(error.words());
            }
            Fault::Unreachable(format!("the sign-in service failed: {}", error.words()))
        }
        other => Fault::Unreachable(format!("the sign-in service failed: {other}")),
    }
}

fn cannot_renew(cause: impl std::fmt::Display) -> Fault {
    Fault::Setup(format!("The ChatGPT sign-in cannot be used ({cause:#}); run `coder-tui login`."))
}
