//! Builds HTTP clients that suit the address they are for.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, ClientBuilder, RequestBuilder, Url, redirect};
use serde::de::DeserializeOwned;

use crate::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_JSON_BYTES: usize = 32 << 20;

/// Starts a client for `url`. It uses the proxy that the environment names, unless the server is on this machine.
pub fn client_builder(url: &str) -> ClientBuilder {
    let mut builder =
        Client::builder().user_agent(concat!("coder-tui/", env!("CARGO_PKG_VERSION"))).connect_timeout(CONNECT_TIMEOUT);
    if is_local(url) {
        builder = builder.no_proxy();
        if url.starts_with("http:") {
            // Loading the system's certificates takes time, and fails in an image that has none.
            builder = builder.tls_certs_only([]);
        }
    }
    builder
}

/// Returns a client that follows no redirect, so that credentials reach only the address that they are meant for.
pub fn client_for(url: &str) -> reqwest::Result<Client> {
    client_builder(url).redirect(redirect::Policy::none()).build()
}

/// Whether `url` names this machine.
pub fn is_local(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

/// Sends a request, and reads its JSON answer. Errors leave out the address, whose query may hold a secret.
pub async fn fetch_json<T: DeserializeOwned>(request: RequestBuilder, timeout: Duration) -> Result<T> {
    let sent = request.timeout(timeout).send().await;
    let mut response = sent.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "the server answered HTTP {}", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_JSON_BYTES, "the answer is larger than {}", text::size(MAX_JSON_BYTES as u64));
    }
    serde_json::from_slice(&body).context("the answer is not the JSON that was expected")
}

/// Whether the two sides could not agree on encryption, or the server's certificate was refused.
pub fn is_tls_error(error: &(dyn Error + 'static)) -> bool {
    // An I/O error's `source` skips the error that it wraps.
    if let Some(wrapped) = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        return is_tls_error(wrapped);
    }
    error.is::<rustls::Error>() || error.source().is_some_and(is_tls_error)
}
