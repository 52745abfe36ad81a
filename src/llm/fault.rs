//! What can go wrong in one attempt at a request, read from the many forms in which servers report it.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;

use crate::net;
use crate::text::{self, pattern};

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_CHUNK_TIMEOUT: Duration = Duration::from_secs(10);
/// How much of the provider's own message is shown to the user.
const MAX_MESSAGE_WIDTH: usize = 500;

/// Why one attempt failed.
#[derive(Debug)]
pub enum Fault {
    /// The server reported an error.
    Api(Box<ApiError>),
    /// No answer began, for this reason.
    Unreachable(String),
    /// The answer began, and broke off or made no sense.
    BrokenStream(String),
    /// No attempt can succeed with these settings. The message says what to do.
    Setup(String),
}

impl Fault {
    pub fn connection_closed() -> Self {
        Self::BrokenStream("the connection closed in mid-reply".to_owned())
    }

    pub fn malformed() -> Self {
        Self::BrokenStream("the stream was malformed".to_owned())
    }

    pub fn silence(idle: Duration) -> Self {
        Self::BrokenStream(format!("no data for {}", text::duration(idle)))
    }

    /// Sorts an error that the HTTP client met before the answer began.
    pub fn from_transport(error: reqwest::Error) -> Self {
        let is_misconfigured = error.is_builder() || (error.is_connect() && net::is_tls_error(&error));
        let cause = root_cause(error);
        if is_misconfigured {
            return Self::Setup(format!(
                "No connection to the provider could be set up ({cause}); check base_url and the proxy. \
                 SSL_CERT_FILE can name the certificate of your own authority."
            ));
        }
        Self::Unreachable(cause)
    }

    /// Reads a response that is an HTTP error, or is not an event stream.
    pub async fn from_response(mut response: reqwest::Response) -> Self {
        let status = response.status().as_u16();
        let bytes = read_body(&mut response).await;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| page_text(&bytes).into());
        if status >= 400 {
            return ApiError { status: Some(status), ..ApiError::parse(&body) }.into();
        }
        ApiError::in_event(&body).map(Self::from).unwrap_or(Self::Setup(format!(
            "The server answered HTTP {status} without an event stream; \
             check that base_url serves the API that --api names."
        )))
    }

    pub fn into_words(self) -> String {
        match self {
            Self::Api(error) => error.words(),
            Self::Unreachable(words) | Self::BrokenStream(words) | Self::Setup(words) => words,
        }
    }

    /// Adds what the response's headers say about retrying. They also apply to an error inside the stream.
    pub fn with_headers(mut self, headers: &HeaderMap) -> Self {
        if let Self::Api(error) = &mut self {
            error.wait = wait_in_headers(headers).or(error.wait);
            error.should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.parse().ok());
        }
        self
    }
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        Self::Api(Box::new(error))
    }
}

/// Leaves out the address, whose query may hold a secret.
pub fn root_cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}

/// An error that a server reported.
#[derive(Debug, Default)]
pub struct ApiError {
    /// The HTTP status. An error inside a stream has one only if it names it.
    pub status: Option<u16>,
    /// Its code and its type, as servers disagree on which is the more exact.
    pub codes: Vec<String>,
    /// The part of the request that it is about.
    pub param: String,
    pub message: String,
    /// The delay that the server asked for.
    pub wait: Option<Duration>,
    /// The server's own advice.
    pub should_retry: Option<bool>,
}

/// The fields of an error object. Servers put strings, numbers and objects in each of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorFields {
    message: Value,
    detail: Value,
    code: Value,
    #[serde(rename = "type")]
    kind: Value,
    param: Value,
    /// OpenRouter puts the cause here, under `raw`.
    metadata: Value,
}

impl ApiError {
    /// Reads an error object, which may be wrapped in a list or under the key `error`, or be a bare string.
    pub fn parse(body: &Value) -> Self {
        if let Some(inner) = body.get(0).or(body.get("error").filter(|error| error.is_object())) {
            return Self::parse(inner);
        }
        let fields =
            if body.is_object() { ErrorFields::deserialize(body).unwrap_or_default() } else { ErrorFields::default() };
        let bare = if body.is_string() { body } else { &body["error"] };
        let parts = [bare, &fields.message, &fields.detail, &fields.metadata["raw"]];
        let parts: Vec<String> = parts.into_iter().map(plain_text).filter(|part| !part.is_empty()).collect();
        let message = parts.join(": ");
        let status = plain_text(&fields.code).parse().ok().filter(|code| (400..600).contains(code));
        Self {
            status,
            codes: [fields.code, fields.kind].iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            param: plain_text(&fields.param),
            wait: wait_in_message(&message),
            message,
            should_retry: None,
        }
    }

    /// Returns the error that an event of any API's stream reports, if it reports one.
    pub fn in_event(event: &Value) -> Option<Self> {
        let has_error = match &event["error"] {
            Value::Object(fields) => !fields.is_empty(),
            Value::String(message) => !message.is_empty(),
            _ => false,
        };
        if has_error || event["type"] == "error" { Some(Self::parse(event)) } else { None }
    }

    pub fn has_code(&self, pattern: &regex::Regex) -> bool {
        self.codes.iter().any(|code| pattern.is_match(code))
    }

    /// Returns the status and the server's own message, for use inside a sentence.
    pub fn words(&self) -> String {
        let message = if self.message.is_empty() { self.codes.first().unwrap_or(&self.message) } else { &self.message };
        let one_line = message.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = text::fit(one_line.trim_end_matches('.'), MAX_MESSAGE_WIDTH);
        match self.status {
            Some(status) if message.is_empty() => format!("HTTP {status}"),
            Some(status) => format!("HTTP {status}: {message}"),
            None if message.is_empty() => "it failed, and gave no reason".to_owned(),
            None => message,
        }
    }
}

fn plain_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}

/// Returns the words of a body that is not JSON, such as a proxy's error page.
fn page_text(body: &[u8]) -> String {
    let markup = pattern!(r"(?is)<(head|style|script)\b.*?</(head|style|script)>|<[!/a-z][^>]*>");
    markup.replace_all(&text::decode(body), " ").into_owned()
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
    let groups = pattern!(r"(?i)(?:try again|retry) (?:in|after) (?:(\d+)m)?([\d.]+) ?(ms|s)").captures(message)?;
    let minutes: f64 = groups.get(1).and_then(|minutes| minutes.as_str().parse().ok()).unwrap_or(0.0);
    let number: f64 = groups[2].parse().ok()?;
    let seconds_per_unit = if &groups[3] == "ms" { 0.001 } else { 1.0 };
    Duration::try_from_secs_f64(minutes * 60.0 + number * seconds_per_unit).ok()
}
