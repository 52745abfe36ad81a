//! The model provider: one streaming request, with retries.

mod error;
mod pricing;
mod responses;
mod schema;
mod sse;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;

pub use error::Failure;
pub use pricing::cost;
pub use schema::strict_schema;

use crate::config::{Effort, Settings};
use crate::protocol::Usage;

const RETRIES: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// One entry of the conversation. Stored in journals: add variants, never change them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    User(String),
    /// The program's own words to the model.
    Note(String),
    /// Facts and instructions that hold for the whole conversation.
    Standing(String),
    /// An output item of the Responses API, replayed as it came.
    Responses(Value),
    Result {
        call_id: String,
        freeform: bool,
        output: String,
    },
}

#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON, or a freeform tool's text.
    pub input: String,
    pub freeform: bool,
}

#[derive(Clone)]
pub struct ToolSpec {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Value,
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
    /// Why the provider ended the reply early. Such a reply has no calls.
    pub incomplete: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Text(String),
    Reasoning(String),
    Drafting(String),
    Retrying { attempt: u32, of: u32, wait: Duration, reason: String },
}

pub struct Client {
    /// Built on first use: loading the system's certificates would slow every start.
    http: OnceCell<reqwest::Client>,
    base_url: String,
    api_key: Option<String>,
    model: String,
    effort: Effort,
    idle: Duration,
}

impl Item {
    pub fn calls(&self) -> Vec<Call> {
        if let Self::Responses(item) = self { responses::call_in(item).into_iter().collect() } else { Vec::new() }
    }

    pub fn is_the_models(&self) -> bool {
        matches!(self, Self::Responses(_))
    }

    pub fn is_reasoning(&self) -> bool {
        matches!(self, Self::Responses(item) if item["type"] == "reasoning")
    }

    /// Its words, for counting and for summaries.
    pub fn readable(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::User(text) | Self::Note(text) | Self::Standing(text) | Self::Result { output: text, .. } => {
                text.into()
            }
            Self::Responses(item) => responses::call_in(item)
                .map_or_else(|| responses::text_in(item), |call| format!("{}({})", call.name, call.input))
                .into(),
        }
    }
}

impl Client {
    pub fn new(settings: &Settings) -> Self {
        Self {
            http: OnceCell::new(),
            base_url: settings.base_url.clone(),
            api_key: settings.api_key.clone(),
            model: settings.model.clone(),
            effort: settings.effort,
            idle: settings.stream_idle,
        }
    }

    /// Dropping the future cancels the request, or the wait before a retry.
    pub async fn complete(&self, request: &Request<'_>, mut progress: impl FnMut(Progress)) -> Result<Reply, Failure> {
        let body = responses::body(request, &self.model, request.effort.unwrap_or(self.effort));
        for attempt in 1.. {
            let (reason, asked) = match self.attempt(body.clone(), &mut progress).await {
                Err(Failure::Transient { reason, wait }) => (reason, wait),
                done => return done,
            };
            let backoff = Duration::from_millis(250 << attempt).mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = asked.unwrap_or(backoff);
            if wait > LONGEST_WAIT {
                let wait = crate::text::duration(wait);
                return Err(Failure::Final(format!(
                    "The provider asks for a wait of {wait} ({reason}); try again then."
                )));
            }
            if attempt > RETRIES {
                let url = &self.base_url;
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
        let mut post = http.post(format!("{}/responses", self.base_url)).body(body);
        post = post.header("content-type", "application/json").header("accept", "text/event-stream");
        if let Some(key) = &self.api_key {
            post = post.bearer_auth(key);
        }
        let sent = tokio::time::timeout(self.idle, post.send()).await.map_err(|_| error::silent(self.idle))?;
        let response = sent.map_err(error::from_transport)?;
        let content_type = response.headers().get("content-type").and_then(|value| value.to_str().ok());
        if !response.status().is_success() || content_type.is_some_and(|kind| !kind.contains("event-stream")) {
            return Err(error::from_response(response, &self.model).await);
        }
        let mut reply = responses::read(sse::events(response.bytes_stream(), self.idle), &self.model, progress).await?;
        reply.usage.cost_usd = cost(&self.model, &reply.usage);
        Ok(reply)
    }

    fn build_http(&self) -> reqwest::Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("coder-tui/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(20))
            .redirect(reqwest::redirect::Policy::none());
        if crate::text::pattern!(r"^http://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)").is_match(&self.base_url) {
            builder = builder.no_proxy().tls_certs_only([]);
        }
        builder.build()
    }
}
