//! The parts of an OAuth sign-in that every service shares: getting the browser's answer, and guarding the tokens.

use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::config::create_private_dir;

const CALLBACK_PATH: &str = "/auth/callback";
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const DONE_PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nYou can close this page, and go back to coder-tui.\n";
const NOT_FOUND_PAGE: &str = "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

/// The address on this machine to which the service sends the browser once the user has answered.
pub struct Callback {
    listener: TcpListener,
    url: Url,
}

impl Callback {
    /// Listens on `preferred_port`, or on any free port if that one is 0 or taken.
    pub async fn listen(preferred_port: u16) -> Result<Self> {
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, preferred_port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen for the browser")?,
        };
        let url = Url::parse(&format!("http://{}{CALLBACK_PATH}", listener.local_addr()?))?;
        Ok(Self { listener, url })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Waits for a browser to bring the answer to `sign_in_url`, and returns the address that it came with.
    /// Any program on this machine can connect, so all other requests are ignored.
    pub async fn wait(&self, sign_in_url: &Url) -> Url {
        // A browser may open a connection and leave it idle, so connections are read side by side.
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => visits.push(self.serve(stream, sign_in_url)),
                Some(visit) = visits.next() => {
                    if let Some(answer) = visit {
                        return answer;
                    }
                }
                else => std::future::pending::<()>().await,
            }
        }
    }

    async fn serve(&self, mut stream: TcpStream, sign_in_url: &Url) -> Option<Url> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let request_line = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let address = self.url.join(request_line.split(' ').nth(1)?).ok()?;
        let is_answer = answers(&address, sign_in_url);
        // The sign-in goes on whether or not the browser shows the page.
        _ = stream.write_all(if is_answer { DONE_PAGE } else { NOT_FOUND_PAGE }.as_bytes()).await;
        if is_answer { Some(address) } else { None }
    }
}

/// Whether `address` carries the random `state` of this sign-in, which nobody else can know.
pub fn answers(address: &Url, sign_in_url: &Url) -> bool {
    let state = parameter(address, "state");
    state.is_some() && state == parameter(sign_in_url, "state")
}

/// Returns the code in the service's answer, or fails with the reason that the service gave instead.
pub fn code_in(answer: &Url) -> Result<String> {
    if let Some(error) = parameter(answer, "error") {
        bail!("the sign-in was refused: {}", parameter(answer, "error_description").unwrap_or(error));
    }
    parameter(answer, "code").context("the answer has no code")
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Takes the lock that guards a file of tokens, for as long as the result lives. A refresh token works only once, so
/// all of the user's processes must take turns.
pub async fn lock(token_file: &Path) -> io::Result<File> {
    let path = token_file.with_extension("lock");
    let take = move || {
        create_private_dir(path.parent().unwrap_or(Path::new(".")))?;
        let file = File::options().create(true).append(true).mode(0o600).open(&path)?;
        file.lock()?;
        Ok(file)
    };
    tokio::task::spawn_blocking(take).await?
}

/// Sends a request for the `oauth2` crate, whose own HTTP client is another version of reqwest.
pub async fn send(request: oauth2::HttpRequest) -> reqwest::Result<oauth2::HttpResponse> {
    let client = super::client_for(&request.uri().to_string())?;
    let mut request = reqwest::Request::try_from(request)?;
    *request.timeout_mut() = Some(REQUEST_TIMEOUT);
    let response = client.execute(request).await?;

    let mut answer = oauth2::HttpResponse::default();
    *answer.status_mut() = response.status();
    *answer.headers_mut() = response.headers().clone();
    *answer.body_mut() = response.bytes().await?.to_vec();
    Ok(answer)
}
