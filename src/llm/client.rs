//! Sends a request to the model over HTTP, and goes on trying for as long as there is a remedy for its failure.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder};
use tokio::sync::OnceCell;

use super::draft::Draft;
use super::fault::Fault;
use super::known::Known;
use super::remedy::{self, Remedy};
use super::retry::{Patience, Retries};
use super::{Failure, Omission, Progress, Reply, Request, anthropic, chatgpt, cost, models, read_reply, sse};
use crate::config::{Api, Endpoint};
use crate::{net, text};

const MODEL_LIST_TIMEOUT: Duration = Duration::from_secs(5);

/// A client for one model endpoint. Its clones share their connections, and what they have learnt.
#[derive(Clone)]
pub struct Client {
    /// This is built on first use, because loading the system's certificates would slow down every start.
    http: Arc<OnceCell<reqwest::Client>>,
    endpoint: Endpoint,
    idle_timeout: Duration,
    /// By [`Self::server`].
    known: Arc<Mutex<HashMap<String, Known>>>,
}

/// Something that is left out on trial. It is remembered only if the request then succeeds.
struct Trial {
    omission: Omission,
    /// The refusal that led to it.
    words: String,
}

impl Client {
    /// A request is retried if the provider sends nothing for `idle_timeout`.
    pub fn new(endpoint: Endpoint, idle_timeout: Duration) -> Self {
        Self { http: Arc::default(), endpoint, idle_timeout, known: Arc::default() }
    }

    /// Returns a client for another endpoint, which shares what the session has learnt.
    pub fn switched(&self, endpoint: Endpoint, idle_timeout: Duration) -> Self {
        Self { known: self.known.clone(), ..Self::new(endpoint, idle_timeout) }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Returns the configured context window, or the server's own if it has named a smaller one.
    pub fn context_window(&self) -> u64 {
        self.endpoint.context_window.min(self.known().context_window.unwrap_or(u64::MAX))
    }

    /// Takes up a [`Progress::Omitted`] of an earlier run.
    pub fn remember(&self, server: &str, omission: Omission) {
        self.known.lock().entry(server.to_owned()).or_default().omissions.push(omission);
    }

    /// Names the model and the address, as what one pair refuses says nothing about another.
    fn server(&self) -> String {
        format!("{} at {}", self.endpoint.model, self.endpoint.base_url)
    }

    fn known(&self) -> MappedMutexGuard<'_, Known> {
        MutexGuard::map(self.known.lock(), |all| all.entry(self.server()).or_default())
    }

    /// Sends `request` and returns the whole reply, calling `progress` as its parts arrive.
    /// Dropping the future cancels the request, or the wait before a retry.
    pub async fn complete(&self, request: &Request<'_>, mut progress: impl FnMut(Progress)) -> Result<Reply, Failure> {
        let mut retries = Retries::new(request.retry_span);
        let mut trials: Vec<Trial> = Vec::new();
        let mut rejected_token = None;
        loop {
            let mut omitted = self.known().omissions.clone();
            omitted.extend(trials.iter().map(|trial| trial.omission.clone()));
            let mut draft = Draft::new(request, &self.endpoint, &omitted);
            let mut token = None;
            let mut has_output = false;
            let attempt = async {
                token = self.token(rejected_token.as_deref()).await?;
                let mut note_output = |piece| {
                    has_output = true;
                    progress(piece);
                };
                self.send(&mut draft, token.as_deref(), &mut note_output).await
            };
            let fault = match attempt.await {
                Ok(reply) => {
                    return Ok(Reply { remarks: self.learn_from_success(&draft, trials, &mut progress), ..reply });
                }
                Err(fault) => fault,
            };
            let remedy = remedy::choose(fault, &draft, &self.known());
            match remedy {
                Remedy::Retry { words, wait: requested, patience } => {
                    // Output that is thrown away is billed all the same.
                    let patience = if has_output { Patience::Brief } else { patience };
                    let Some(wait) = retries.next_wait(requested, patience) else {
                        return Err(self.give_up(&words, requested, &retries));
                    };
                    tracing::warn!(attempt = retries.failures(), ?wait, "retrying a model request");
                    progress(Progress::Retrying { attempt: retries.failures(), wait, reason: words });
                    tokio::time::sleep(wait).await;
                }
                Remedy::Omit { words, omission } if omitted.contains(&omission) => {
                    return Err(Failure::Final(format!("The provider refused the request ({words}).")));
                }
                Remedy::Omit { words, omission } => {
                    tracing::warn!("trying a model request without {}", omission.describe());
                    trials.push(Trial { omission, words });
                }
                Remedy::Shrink { words, window } => {
                    if window.is_some() {
                        self.known().context_window = window;
                    }
                    return Err(Failure::TooLarge(words));
                }
                Remedy::RenewToken(_) if rejected_token.is_none() && token.is_some() => rejected_token = token,
                Remedy::RenewToken(message) | Remedy::Stop(message) => return Err(Failure::Final(message)),
            }
        }
    }

    fn give_up(&self, words: &str, requested_wait: Option<Duration>, retries: &Retries) -> Failure {
        let url = &self.endpoint.base_url;
        let failures = text::count(retries.failures() as usize, "time");
        Failure::Final(match requested_wait {
            Some(wait) => {
                format!("The provider asks for a wait of {} ({words}); try again then.", text::duration(wait))
            }
            None => format!("{url} failed {failures} ({words}); check the connection, or try again later."),
        })
    }

    /// Keeps the `trials`, and returns what the user has not been told yet.
    fn learn_from_success(
        &self,
        draft: &Draft,
        trials: Vec<Trial>,
        progress: &mut impl FnMut(Progress),
    ) -> Vec<String> {
        let mut known = self.known();
        known.largest_request_bytes = known.largest_request_bytes.max(draft.text_bytes());
        let mut remarks = draft.options.remarks.clone();
        remarks.retain(|remark| known.told.insert(remark.clone()));
        for Trial { omission, words } in trials {
            let what = omission.describe();
            if known.told.insert(what.clone()) {
                remarks.push(format!("Going on without {what} ({words})."));
            }
            known.omissions.push(omission.clone());
            progress(Progress::Omitted { server: self.server(), omission });
        }
        remarks
    }

    /// Returns the API key, or an access token of the ChatGPT sign-in that is not the `rejected` one.
    async fn token(&self, rejected: Option<&str>) -> Result<Option<String>, Fault> {
        match &self.endpoint.login_file {
            Some(file) => chatgpt::access_token(file, rejected).await.map(Some),
            None => Ok(self.endpoint.key.clone()),
        }
    }

    /// Makes one attempt at the request.
    async fn send(
        &self,
        draft: &mut Draft<'_>,
        token: Option<&str>,
        progress: &mut impl FnMut(Progress),
    ) -> Result<Reply, Fault> {
        let body = draft.build_body().to_string();
        let (path, headers) = match self.endpoint.api {
            Api::Responses => ("responses", self.endpoint.headers.clone()),
            Api::Chat => ("chat/completions", self.endpoint.headers.clone()),
            Api::Anthropic => ("messages", anthropic::headers(draft)),
        };
        let post = self.start(Method::POST, path, token, headers).await?;
        let post = post.header(CONTENT_TYPE, "application/json").header(ACCEPT, "text/event-stream").body(body);
        let response = tokio::time::timeout(self.idle_timeout, post.send())
            .await
            .map_err(|_| Fault::silence(self.idle_timeout))?
            .map_err(Fault::from_transport)?;
        self.known().was_reached = true;

        let headers = response.headers().clone();
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if !response.status().is_success() || content_type.is_some_and(|kind| !kind.contains("event-stream")) {
            return Err(Fault::from_response(response).await.with_headers(&headers));
        }
        let events = sse::events(response.bytes_stream(), self.idle_timeout);
        let reply = read_reply(self.endpoint.api, events, progress).await;
        let mut reply = reply.map_err(|fault| fault.with_headers(&headers))?;
        reply.usage.cost_usd = cost(&self.endpoint, &reply.usage, reply.cache_writes);
        Ok(reply)
    }

    /// Starts an HTTP request with its credentials. `headers` replace any of the same name.
    async fn start(
        &self,
        method: Method,
        path: &str,
        token: Option<&str>,
        headers: HeaderMap,
    ) -> Result<RequestBuilder, Fault> {
        let build_http = || async { net::client_for(&self.endpoint.base_url) };
        let http = self.http.get_or_try_init(build_http).await.map_err(Fault::from_transport)?;
        let url = self.endpoint.url(path).map_err(|error| Fault::Setup(format!("base_url is invalid ({error}).")))?;
        let mut request = http.request(method, url);
        if let Some(token) = token {
            request = request.bearer_auth(token);
            if let Some(name) = self.endpoint.key_header() {
                request = request.header(name, token);
            }
        }
        Ok(request.headers(headers))
    }

    /// Asks the server which models it offers.
    pub async fn list_models(&self) -> anyhow::Result<Vec<String>> {
        let mut headers = self.endpoint.headers.clone();
        let mut path = "models";
        if self.endpoint.api == Api::Anthropic {
            // Its list comes in pages, of 20 by default.
            path = "models?limit=1000";
            headers.entry(anthropic::VERSION_HEADER).or_insert(HeaderValue::from_static(anthropic::VERSION));
        }
        let get = async { self.start(Method::GET, path, self.token(None).await?.as_deref(), headers).await };
        let get = get.await.map_err(|fault| anyhow::anyhow!(fault.into_words()))?;
        Ok(net::fetch_json::<models::ModelList>(get, MODEL_LIST_TIMEOUT).await?.names())
    }
}
