//! The model provider: one streaming request, with retries.

mod anthropic;
mod chat;
mod error;
mod item;
mod pricing;
#[cfg(test)]
mod recorded;
mod responses;
mod schema;
mod sse;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OnceCell;

pub use error::Failure;
pub use item::{Call, Item};
pub use pricing::cost;
pub use schema::strict_schema;

use self::error::Subject;
use crate::config::{Api, Effort, Endpoint};
use crate::protocol::Usage;

/// The tool that the provider runs itself.
pub const HOSTED_SEARCH: &str = "web_search";
const RETRIES: u32 = 4;
const MAX_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    /// False for a schema that is not ours.
    pub is_strict: bool,
    /// A Lark grammar, for a tool that takes plain text.
    pub grammar: Option<&'static str>,
}

pub struct Request<'a> {
    pub instructions: &'a str,
    pub history: &'a [Item],
    pub tools: &'a [ToolSpec],
    pub cache_key: &'a str,
    /// In place of the configured effort.
    pub effort: Option<Effort>,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub items: Vec<Item>,
    pub text: String,
    pub calls: Vec<Call>,
    pub usage: Usage,
    /// Input tokens that the provider wrote to its cache, at a price.
    cache_writes: u64,
    /// Why the provider ended the reply early. Such a reply has no calls.
    pub incomplete: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Text(String),
    Reasoning(String),
    Drafting(String),
    /// The provider has searched the web for this.
    Searched(String),
    Retrying {
        attempt: u32,
        of: u32,
        wait: Duration,
        reason: String,
    },
}

#[derive(Clone)]
pub struct Client {
    /// Built on first use: loading the system's certificates would slow every start.
    http: Arc<OnceCell<reqwest::Client>>,
    pub endpoint: Endpoint,
    idle: Duration,
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

async fn read(
    api: Api,
    events: impl futures::Stream<Item = Result<Value, Failure>>,
    subject: Subject<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    match api {
        Api::Responses => responses::read(events, subject, progress).await,
        Api::Chat => chat::read(events, subject, progress).await,
        Api::Anthropic => anthropic::read(events, subject, progress).await,
    }
}

impl Client {
    pub fn new(endpoint: Endpoint, idle: Duration) -> Self {
        Self { http: Arc::default(), endpoint, idle }
    }

    /// Dropping the future cancels the request, or the wait before a retry.
    pub async fn complete(&self, request: &Request<'_>, mut progress: impl FnMut(Progress)) -> Result<Reply, Failure> {
        let body_of = match self.endpoint.api {
            Api::Responses => responses::body,
            Api::Chat => chat::body,
            Api::Anthropic => anthropic::body,
        };
        let body = body_of(request, &self.endpoint.model, request.effort.unwrap_or(self.endpoint.effort));
        for attempt in 1.. {
            let (reason, asked) = match self.attempt(body.clone(), &mut progress).await {
                Err(Failure::Transient { reason, wait }) => (reason, wait),
                done => return done,
            };
            let backoff = Duration::from_millis(250 << attempt).mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = asked.unwrap_or(backoff);
            if wait > MAX_WAIT {
                let wait = crate::text::duration(wait);
                return Err(Failure::Final(format!(
                    "The provider asks for a wait of {wait} ({reason}); try again then."
                )));
            }
            if attempt > RETRIES {
                let url = &self.endpoint.base_url;
                return Err(Failure::Final(format!(
                    "{url} failed {attempt} times ({reason}); check the connection, or try again later."
                )));
            }
            tracing::warn!(attempt, ?wait, "retrying a model request");
            progress(Progress::Retrying { attempt, of: RETRIES, wait, reason });
            tokio::time::sleep(wait).await;
        }
        unreachable!("the loop returns once the retries are spent")
    }

    async fn attempt(&self, body: String, progress: &mut impl FnMut(Progress)) -> Result<Reply, Failure> {
        let http = self.http.get_or_try_init(|| async { self.build_http() }).await.map_err(error::from_transport)?;
        let Endpoint { api, base_url, model, key, key_variable, .. } = &self.endpoint;
        let path = match api {
            Api::Responses => "responses",
            Api::Chat => "chat/completions",
            Api::Anthropic => "messages",
        };
        let subject = Subject { model, key_variable };
        let post = http
            .post(format!("{base_url}/{path}"))
            .body(body)
            .header("content-type", "application/json")
            .header("accept", "text/event-stream");
        let post = match api {
            Api::Anthropic => key
                .iter()
                .fold(post, |post, key| post.header("x-api-key", key))
                .header("anthropic-version", anthropic::VERSION),
            _ => key.iter().fold(post, reqwest::RequestBuilder::bearer_auth),
        };
        let sent = tokio::time::timeout(self.idle, post.send()).await.map_err(|_| error::silent(self.idle))?;
        let response = sent.map_err(error::from_transport)?;
        let content_type = response.headers().get("content-type").and_then(|value| value.to_str().ok());
        if !response.status().is_success() || content_type.is_some_and(|kind| !kind.contains("event-stream")) {
            return Err(error::from_response(response, subject).await);
        }
        let mut reply = read(*api, sse::events(response.bytes_stream(), self.idle), subject, progress).await?;
        reply.usage.cost_usd = cost(&self.endpoint, &reply.usage, reply.cache_writes);
        Ok(reply)
    }

    fn build_http(&self) -> reqwest::Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("coder-tui/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(20))
            .redirect(reqwest::redirect::Policy::none());
        if crate::text::pattern!(r"^http://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)").is_match(&self.endpoint.base_url)
        {
            builder = builder.no_proxy().tls_certs_only([]);
        }
        builder.build()
    }
}
