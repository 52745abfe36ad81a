//! Sends a request to the model over HTTP, and retries it after a transient failure.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use tokio::sync::OnceCell;

use super::error::{self, ErrorContext};
use super::{Failure, Progress, Reply, Request, anthropic, chat, cost, read_reply, responses, sse};
use crate::config::{Api, Endpoint};
use crate::text::{self, pattern};

const MAX_RETRIES: u32 = 4;
/// If the provider asks for a longer wait than this, the request fails instead.
const MAX_WAIT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A client for one model endpoint. Its clones share their connections.
#[derive(Clone)]
pub struct Client {
    /// This is built on first use, because loading the system's certificates would slow down every start.
    http: Arc<OnceCell<reqwest::Client>>,
    pub endpoint: Endpoint,
    idle_timeout: Duration,
}

impl Client {
    /// A request is retried if the provider sends nothing for `idle_timeout`.
    pub fn new(endpoint: Endpoint, idle_timeout: Duration) -> Self {
        Self { http: Arc::default(), endpoint, idle_timeout }
    }

    /// Sends `request` and returns the whole reply, calling `progress` as its parts arrive.
    /// Dropping the future cancels the request, or the wait before a retry.
    pub async fn complete(&self, request: &Request<'_>, mut progress: impl FnMut(Progress)) -> Result<Reply, Failure> {
        let body = self.request_body(request);
        let mut attempt = 1;
        loop {
            let (reason, requested_wait) = match self.send(body.clone(), &mut progress).await {
                Err(Failure::Transient { reason, wait }) => (reason, wait),
                result => return result,
            };
            let wait = requested_wait.unwrap_or_else(|| backoff(attempt));
            if wait > MAX_WAIT {
                let wait = text::duration(wait);
                return Err(Failure::Final(format!(
                    "The provider asks for a wait of {wait} ({reason}); try again then."
                )));
            }
            if attempt > MAX_RETRIES {
                let url = &self.endpoint.base_url;
                return Err(Failure::Final(format!(
                    "{url} failed {attempt} times ({reason}); check the connection, or try again later."
                )));
            }
            tracing::warn!(attempt, ?wait, "retrying a model request");
            progress(Progress::Retrying { attempt, of: MAX_RETRIES, wait, reason });
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }

    fn request_body(&self, request: &Request<'_>) -> String {
        let model = &self.endpoint.model;
        let effort = request.effort.unwrap_or(self.endpoint.effort);
        match self.endpoint.api {
            Api::Responses => responses::request_body(request, model, effort),
            Api::Chat => chat::request_body(request, model, effort),
            Api::Anthropic => anthropic::request_body(request, model, effort),
        }
    }

    /// Makes one attempt at the request.
    async fn send(&self, body: String, progress: &mut impl FnMut(Progress)) -> Result<Reply, Failure> {
        let http = self.http.get_or_try_init(|| async { self.build_http() }).await.map_err(error::from_transport)?;
        let response = tokio::time::timeout(self.idle_timeout, self.post(http, body).send())
            .await
            .map_err(|_| error::idle_timeout(self.idle_timeout))?
            .map_err(error::from_transport)?;

        let context = ErrorContext { model: &self.endpoint.model, key_variable: &self.endpoint.key_variable };
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if !response.status().is_success() || content_type.is_some_and(|kind| !kind.contains("event-stream")) {
            return Err(error::from_response(response, context).await);
        }
        let events = sse::events(response.bytes_stream(), self.idle_timeout);
        let mut reply = read_reply(self.endpoint.api, events, context, progress).await?;
        reply.usage.cost_usd = cost(&self.endpoint, &reply.usage, reply.cache_writes);
        Ok(reply)
    }

    /// Builds the HTTP request, with the path and the authentication that the endpoint's API expects.
    fn post(&self, http: &reqwest::Client, body: String) -> reqwest::RequestBuilder {
        let Endpoint { api, base_url, key, .. } = &self.endpoint;
        let path = match api {
            Api::Responses => "responses",
            Api::Chat => "chat/completions",
            Api::Anthropic => "messages",
        };
        let mut post = http
            .post(format!("{base_url}/{path}"))
            .body(body)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream");
        if *api == Api::Anthropic {
            if let Some(key) = key {
                post = post.header("x-api-key", key);
            }
            post = post.header("anthropic-version", anthropic::VERSION);
        } else if let Some(key) = key {
            post = post.bearer_auth(key);
        }
        post
    }

    fn build_http(&self) -> reqwest::Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("coder-tui/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        // A plain HTTP server on this machine needs neither a proxy nor the system's certificates.
        if pattern!(r"^http://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)").is_match(&self.endpoint.base_url) {
            builder = builder.no_proxy().tls_certs_only([]);
        }
        builder.build()
    }
}

/// Returns a wait that starts at half a second and doubles with each attempt, less a random part of up to a quarter.
fn backoff(attempt: u32) -> Duration {
    Duration::from_millis(250 << attempt).mul_f64(1.0 - fastrand::f64() / 4.0)
}
