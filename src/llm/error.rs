//! Sorts the provider's failures into those worth retrying and those that the user must act on.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::text::{self, pattern};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("{reason}")]
    Transient { reason: String, wait: Option<Duration> },
    #[error("The conversation no longer fits the model's context window; start a new one.")]
    ContextFull,
    /// One sentence that says what to do.
    #[error("{0}")]
    Final(String),
}

/// What an error's advice names.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub model: &'a str,
    pub key_variable: &'a str,
}

pub fn transient(reason: impl Into<String>) -> Failure {
    Failure::Transient { reason: reason.into(), wait: None }
}

pub fn silent(idle: Duration) -> Failure {
    transient(format!("no data for {}", text::duration(idle)))
}

pub fn from_transport(error: reqwest::Error) -> Failure {
    let permanent = error.is_builder();
    let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
    if permanent || cause.contains("certificate") {
        return Failure::Final(format!(
            "No connection to the provider could be set up ({cause}); check base_url, the proxy and the system's certificates."
        ));
    }
    transient(cause)
}

pub async fn from_response(mut response: reqwest::Response, subject: Subject<'_>) -> Failure {
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let mut body = Vec::new();
    while let Ok(Ok(Some(chunk))) = tokio::time::timeout(Duration::from_secs(10), response.chunk()).await {
        body.extend_from_slice(&chunk);
        if body.len() > 1 << 20 {
            break;
        }
    }
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status < 400 && json["error"].is_null() {
        return Failure::Final(format!(
            "The server answered HTTP {status} without an event stream; check that base_url serves the API that --api names."
        ));
    }
    let failure = classify(json.get("error").unwrap_or(&json), Some(status).filter(|status| *status >= 400), subject);
    match (failure, headers.get("x-should-retry").and_then(|value| value.to_str().ok())) {
        (Failure::Transient { reason, .. }, Some("false")) => {
            Failure::Final(format!("The provider failed ({reason}) and asks not to retry; try again later."))
        }
        (Failure::Transient { reason, wait }, _) => {
            Failure::Transient { reason, wait: wait_in_headers(&headers).or(wait) }
        }
        (failure, _) => failure,
    }
}

/// `status` is absent for an error inside a stream.
pub fn classify(error: &Value, status: Option<u16>, Subject { model, key_variable }: Subject) -> Failure {
    let code = error["code"].as_str().or(error["type"].as_str()).unwrap_or_default();
    let message = error["message"].as_str().or(error.as_str()).unwrap_or(code);
    let detail = match (status, text::fit(message.trim_end_matches('.'), 300)) {
        (Some(status), message) if message.is_empty() => format!("HTTP {status}"),
        (Some(status), message) => format!("HTTP {status}: {message}"),
        (None, message) => message,
    };
    let spent = pattern!("insufficient_quota|credit_balance_exhausted|spend_limit_exceeded|billing");
    let passing = pattern!(
        "^(rate_limit_exceeded|slow_down|server_error|server_is_overloaded|overloaded_error|api_error|rate_limit_error)$"
    );
    let advice = match (code, status) {
        _ if spent.is_match(code) || error["type"] == "insufficient_quota" || message.contains("credit balance") || status == Some(402) => {
            "The account's quota is spent; add credit or raise its limit in the provider's billing settings, then try again.".to_owned()
        }
        _ if pattern!("prompt is too long|maximum context length|exceeds the available context").is_match(message) => return Failure::ContextFull,
        ("context_length_exceeded" | "exceed_context_size_error", _) => return Failure::ContextFull,
        ("invalid_api_key" | "authentication_error", _) | (_, Some(401)) => format!("The provider rejected the API key; set {key_variable} to a valid one."),
        ("model_not_found", _) => format!("The provider has no model `{model}` for this key; choose another with --model."),
        (_, Some(404)) => format!("The provider found no such model or address ({detail}); check --model `{model}` and --base-url."),
        _ if passing.is_match(code) || matches!((code, status), (_, Some(408 | 409 | 429 | 500..)) | ("" | "error", None)) => {
            return Failure::Transient { wait: wait_in_message(message), reason: detail };
        }
        _ => format!("The provider refused the request ({detail})."),
    };
    Failure::Final(advice)
}

fn wait_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name: &str, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date)
}

fn wait_in_message(message: &str) -> Option<Duration> {
    let groups = pattern!(r"(?i)try again in (?:(\d+)m)?([\d.]+) ?(ms|s)").captures(message)?;
    let minutes: f64 = groups.get(1).and_then(|minutes| minutes.as_str().parse().ok()).unwrap_or(0.0);
    let unit = if &groups[3] == "ms" { 0.001 } else { 1.0 };
    Duration::try_from_secs_f64(minutes * 60.0 + groups[2].parse::<f64>().ok()? * unit).ok()
}
