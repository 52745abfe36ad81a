//! Begins and ends a sign-in with ChatGPT.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use oauth2::{
    AuthorizationCode, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse as _,
};
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;

use super::id_token::{self, Expected, KeySet};
use super::{TokenError, TokenResponse, oauth_client, tokens_in};
use crate::config::{Home, Login, OPENAI, env_var};
use crate::llm::models::ModelList;
use crate::logging::LogError;
use crate::net::{self, oauth};

const ISSUER: &str = "https://auth.openai.com";
/// Names a stand-in for both the sign-in service and the API, for tests.
const STAND_IN_VARIABLE: &str = "CODER_TUI_CHATGPT_URL";
/// A first sign-in with this id registers the installation, and its answer has the id to use from then on.
const REGISTRATION_CLIENT_ID: &str = "dynamic_agent_client";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const SCOPES: [&str; 6] = ["openid", "profile", "email", "offline_access", "resource.invoke", PLAN_SCOPE];
/// Plans do not include the program's usual default.
const PREFERRED_MODEL: &str = "gpt-6.2-sol";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// A sign-in that waits for the user's answer.
pub struct SignIn {
    file: PathBuf,
    login: Login,
    url: Url,
    redirect: RedirectUrl,
    verifier: PkceCodeVerifier,
    nonce: String,
}

/// The part of the issuer's description of itself that is used.
#[derive(Deserialize)]
struct Discovery {
    jwks_uri: String,
    revocation_endpoint: Option<String>,
}

impl SignIn {
    /// The port of OpenAI's own examples.
    pub const PREFERRED_PORT: u16 = 1455;

    /// The browser will be sent back to `callback`.
    pub async fn begin(home: &Home, callback: &Url) -> Result<Self> {
        let file = home.login_file();
        let mut login = with_host_id(&file).await?;
        let stand_in = env_var(STAND_IN_VARIABLE);
        let issuer = stand_in.as_deref().unwrap_or(ISSUER);
        // A registration belongs to one account, and after a sign-out the next user may have another.
        if login.issuer != issuer || login.tokens.is_none() {
            login.client_id = None;
        }
        login.issuer = issuer.to_owned();
        login.api_url = stand_in.as_ref().map_or(OPENAI.url.to_owned(), |url| format!("{url}/v1"));

        let client = oauth_client(&login.issuer, login.client_id.as_deref().unwrap_or(REGISTRATION_CLIENT_ID))?;
        let redirect = RedirectUrl::from_url(callback.clone());
        let client = client.set_redirect_uri(redirect.clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let nonce = CsrfToken::new_random().into_secret();
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(SCOPES.map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .add_extra_param("nonce", &nonce)
            .add_extra_param("resource", &login.api_url)
            .add_extra_param("ext_agent_host_id", &login.host_id);
        if login.client_id.is_none() {
            request = request.add_extra_param("agent_name_hint", "coder-tui");
        }
        let (url, _) = request.url();
        Ok(Self { file, login, url, redirect, verifier, nonce })
    }

    /// Returns the page that the user must open.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Trades the browser's `answer` for tokens, and stores them. Until all is verified, an earlier sign-in stays.
    pub async fn finish(self, answer: &Url) -> Result<Login> {
        let Self { file, mut login, redirect, verifier, nonce, .. } = self;
        let code = AuthorizationCode::new(oauth::code_in(answer)?);
        let client_id = login.client_id.take().or(oauth::parameter(answer, "client_id"));
        let client_id = client_id.filter(|id| id != REGISTRATION_CLIENT_ID).context("OpenAI issued no client id")?;
        let client = oauth_client(&login.issuer, &client_id)?.set_redirect_uri(redirect);
        let request =
            client.exchange_code(code).set_pkce_verifier(verifier).add_extra_param("resource", &login.api_url);
        let response = request.request_async(&oauth::send).await.map_err(explain)?;

        let expected = Expected { issuer: &login.issuer, client_id: &client_id, nonce: &nonce };
        let email = verify_identity(&response, &expected).await.context("the ID token was not accepted")?;
        ensure!(
            response.scopes().is_some_and(|scopes| scopes.iter().any(|scope| scope.as_str() == PLAN_SCOPE)),
            "the use of your ChatGPT plan was not allowed; sign in again and allow it, or use an API key"
        );
        let refresh_token = response.refresh_token().context("OpenAI issued no refresh token")?.secret().clone();
        let tokens = tokens_in(&response, refresh_token, email);
        login.model = Some(default_model(&login.api_url, &tokens.access_token).await);
        login.client_id = Some(client_id);
        let login = login.with_tokens(Some(tokens));
        let _lock = oauth::lock(&file).await?;
        login.store(&file)?;
        Ok(login)
    }
}

/// Loads the login, after giving the installation its lasting id if it has none.
async fn with_host_id(file: &Path) -> Result<Login> {
    let _lock = oauth::lock(file).await?;
    let mut login = Login::load(file)?;
    if login.host_id.is_empty() {
        login.host_id = format!("urn:uuid:{}", random_uuid());
        login.store(file)?;
    }
    Ok(login)
}

/// Returns a UUID of version 4. It need only be unique, as it is no secret.
fn random_uuid() -> String {
    format!(
        "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}",
        fastrand::u32(..),
        fastrand::u16(..),
        fastrand::u16(..0x1000),
        fastrand::u16(0x8000..0xc000),
        fastrand::u64(..1 << 48)
    )
}

/// Leaves out the body of an answer that could not be read, as it may hold a token.
fn explain(error: TokenError) -> anyhow::Error {
    match error {
        TokenError::ServerResponse(answer) => anyhow!("OpenAI refused the sign-in: {answer}"),
        TokenError::Request(error) => anyhow::Error::new(error).context("cannot reach the sign-in service"),
        other => anyhow!("the sign-in service failed: {other}"),
    }
}

async fn get_json<T: serde::de::DeserializeOwned>(url: &str) -> Result<T> {
    net::fetch_json(net::client_for(url)?.get(url), REQUEST_TIMEOUT).await.with_context(|| url.to_owned())
}

async fn discover(issuer: &str) -> Result<Discovery> {
    get_json(&format!("{issuer}/.well-known/openid-configuration")).await
}

async fn verify_identity(response: &TokenResponse, expected: &Expected<'_>) -> Result<Option<String>> {
    let token = response.extra_fields().id_token.as_ref().context("there is none")?;
    let keys: KeySet = get_json(&discover(expected.issuer).await?.jwks_uri).await?;
    id_token::verify(token, &keys, expected)
}

/// Returns the preferred model, unless the plan lists others and not that one.
async fn default_model(api_url: &str, access_token: &str) -> String {
    let list = async {
        let request = net::client_for(api_url)?.get(format!("{api_url}/models")).bearer_auth(access_token);
        net::fetch_json::<ModelList>(request, REQUEST_TIMEOUT).await
    };
    let names = list.await.log_error("cannot list the plan's models").map(ModelList::names).unwrap_or_default();
    match names.first() {
        Some(first) if !names.iter().any(|name| name == PREFERRED_MODEL) => first.clone(),
        _ => PREFERRED_MODEL.to_owned(),
    }
}

/// How a sign-out went.
pub enum SignOut {
    NotSignedIn,
    Revoked,
    /// The tokens are deleted, but OpenAI has not confirmed that they are void.
    OnlyDeleted(anyhow::Error),
}

/// Deletes the tokens, and asks OpenAI to revoke them.
pub async fn sign_out(home: &Home) -> Result<SignOut> {
    let file = home.login_file();
    let lock = oauth::lock(&file).await?;
    let login = Login::load(&file)?;
    let Some(tokens) = login.tokens.clone() else { return Ok(SignOut::NotSignedIn) };
    login.clone().with_tokens(None).store(&file)?;
    drop(lock);
    Ok(match revoke(&login, &tokens.refresh_token).await {
        Ok(()) => SignOut::Revoked,
        Err(error) => SignOut::OnlyDeleted(error),
    })
}

async fn revoke(login: &Login, refresh_token: &str) -> Result<()> {
    let url = discover(&login.issuer).await?.revocation_endpoint.context("the service offers no way to revoke")?;
    let form = oauth2::url::form_urlencoded::Serializer::new(String::new())
        .append_pair("token", refresh_token)
        .append_pair("token_type_hint", "refresh_token")
        .append_pair("client_id", login.client_id.as_deref().unwrap_or_default())
        .finish();
    let request = net::client_for(&url)?.post(&url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    request.body(form).timeout(REQUEST_TIMEOUT).send().await?.error_for_status()?;
    Ok(())
}
