//! Sorts the provider's failures into those worth retrying and those that the user must act on.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::text::{self, pattern};

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_CHUNK_TIMEOUT: Duration = Duration::from_secs(10);
/// How much of the provider's own message is shown to the user.
const MAX_MESSAGE_WIDTH: usize = 300;

/// Why a model request failed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// A retry may succeed. `wait` is the delay that the provider asked for.
    #[error("{reason}")]
    Transient { reason: String, wait: Option<Duration> },
    #[error("The conversation no longer fits the model's context window; start a new one.")]
    ContextFull,
    /// A retry would not help. The message tells the user what to do.
    #[error("{0}")]
    Final(String),
}

/// The settings that an error message may tell the user to change.
#[derive(Clone, Copy)]
pub struct ErrorContext<'a> {
    pub model: &'a str,
    pub key_variable: &'a str,
}

pub fn transient(reason: impl Into<String>) -> Failure {
    Failure::Transient { reason: reason.into(), wait: None }
}

pub fn connection_closed() -> Failure {
    transient("the connection closed in mid-reply")
}

pub fn idle_timeout(idle: Duration) -> Failure {
    transient(format!("no data for {}", text::duration(idle)))
}

/// Classifies an error from the HTTP client.
pub fn from_transport(error: reqwest::Error) -> Failure {
    let is_misconfigured = error.is_builder();
    let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
    if is_misconfigured || cause.contains("certificate") {
        return Failure::Final(format!(
            "No connection to the provider could be set up ({cause}); check base_url, the proxy and the system's certificates."
        ));
    }
    transient(cause)
}

/// Classifies a response that is an HTTP error, or is not an event stream.
pub async fn from_response(mut response: reqwest::Response, context: ErrorContext<'_>) -> Failure {
    let status = response.status().as_u16();
    // A body that is not JSON, such as a proxy's error page, leaves only the status to go by.
    let body: Value = serde_json::from_slice(&read_body(&mut response).await).unwrap_or_default();
    if status < 400 && body["error"].is_null() {
        return Failure::Final(format!(
            "The server answered HTTP {status} without an event stream; \
             check that base_url serves the API that --api names."
        ));
    }
    let error_status = if status >= 400 { Some(status) } else { None };
    let failure = classify(body.get("error").unwrap_or(&body), error_status, context);
    let Failure::Transient { reason, wait } = failure else { return failure };
    let headers = response.headers();
    if headers.get("x-should-retry").is_some_and(|value| value == "false") {
        return Failure::Final(format!("The provider failed ({reason}) and asks not to retry; try again later."));
    }
    Failure::Transient { reason, wait: wait_in_headers(headers).or(wait) }
}

/// Reads as much of an error's body as arrives in time.
async fn read_body(response: &mut reqwest::Response) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() <= MAX_BODY_BYTES
        && let Ok(Ok(Some(chunk))) = tokio::time::timeout(BODY_CHUNK_TIMEOUT, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

/// Classifies a provider's error object. `status` is the HTTP status, which an error inside a stream does not have.
pub fn classify(error: &Value, status: Option<u16>, context: ErrorContext) -> Failure {
    let ErrorContext { model, key_variable } = context;
    let code = error["code"].as_str().or(error["type"].as_str()).unwrap_or_default();
    let message = error["message"].as_str().or(error.as_str()).unwrap_or(code);
    let detail = describe(status, message);

    let is_out_of_credit = pattern!("insufficient_quota|credit_balance_exhausted|spend_limit_exceeded|billing")
        .is_match(code)
        || error["type"] == "insufficient_quota"
        || message.contains("credit balance")
        || status == Some(402);
    let is_context_full = matches!(code, "context_length_exceeded" | "exceed_context_size_error")
        || pattern!("prompt is too long|maximum context length|exceeds the available context").is_match(message);

    if is_out_of_credit {
        Failure::Final(
            "The account's quota is spent; \
             add credit or raise its limit in the provider's billing settings, then try again."
                .to_owned(),
        )
    } else if is_context_full {
        Failure::ContextFull
    } else if matches!(code, "invalid_api_key" | "authentication_error") || status == Some(401) {
        Failure::Final(format!("The provider rejected the API key; set {key_variable} to a valid one."))
    } else if code == "model_not_found" {
        Failure::Final(format!("The provider has no model `{model}` for this key; choose another with --model."))
    } else if status == Some(404) {
        Failure::Final(format!(
            "The provider found no such model or address ({detail}); check --model `{model}` and --base-url."
        ))
    } else if is_transient(code, status) {
        Failure::Transient { reason: detail, wait: wait_in_message(message) }
    } else {
        Failure::Final(format!("The provider refused the request ({detail})."))
    }
}

/// Joins the HTTP status and the provider's message, for use inside a sentence.
fn describe(status: Option<u16>, message: &str) -> String {
    let message = text::fit(message.trim_end_matches('.'), MAX_MESSAGE_WIDTH);
    match status {
        Some(status) if message.is_empty() => format!("HTTP {status}"),
        Some(status) => format!("HTTP {status}: {message}"),
        None => message,
    }
}

fn is_transient(code: &str, status: Option<u16>) -> bool {
    let is_rate_limit = matches!(code, "rate_limit_exceeded" | "rate_limit_error" | "slow_down");
    let is_server_error = matches!(code, "server_error" | "server_is_overloaded" | "overloaded_error" | "api_error");
    let is_unexplained = status.is_none() && matches!(code, "" | "error");
    is_rate_limit || is_server_error || is_unexplained || matches!(status, Some(408 | 409 | 429 | 500..))
}

/// Reads `retry-after-ms`, or else `retry-after`, which holds either seconds or a date.
fn wait_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let duration = |name: &str, seconds_per_unit: f64| {
        let number: f64 = header(name)?.parse().ok()?;
        Duration::try_from_secs_f64(number * seconds_per_unit).ok()
    };
    if let Some(wait) = duration("retry-after-ms", 0.001).or_else(|| duration("retry-after", 1.0)) {
        return Some(wait);
    }
    let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
    date.duration_since(SystemTime::now()).ok()
}

/// Reads the wait from a message such as "Please try again in 1m2.5s".
fn wait_in_message(message: &str) -> Option<Duration> {
    let groups = pattern!(r"(?i)try again in (?:(\d+)m)?([\d.]+) ?(ms|s)").captures(message)?;
    let minutes: f64 = groups.get(1).and_then(|minutes| minutes.as_str().parse().ok()).unwrap_or(0.0);
    let number: f64 = groups[2].parse().ok()?;
    let seconds_per_unit = if &groups[3] == "ms" { 0.001 } else { 1.0 };
    Duration::try_from_secs_f64(minutes * 60.0 + number * seconds_per_unit).ok()
}
