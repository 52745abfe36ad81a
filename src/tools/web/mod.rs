//! Fetches a web page as text. Redirects are returned instead of followed, so that the caller can check each one.

pub mod packages;

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use crate::text;

const MAX_PAGE_BYTES: usize = 2 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
/// The width at which the text of an HTML page is wrapped.
const TEXT_WIDTH: usize = 400;

/// The result of one request.
pub enum Fetched {
    Page(String),
    Redirect(Url),
}

/// Parses an address, and checks that it is of a kind that may be fetched.
pub fn parse(address: &str) -> Result<Url> {
    let url = Url::parse(address.trim()).context("that is not an address")?;
    ensure!(
        matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none(),
        "only http and https addresses without a login are fetched"
    );
    Ok(url)
}

/// Returns whether `address` is anything other than a host on the public internet.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            // The ranges are "this network", loopback, multicast and above, carrier-grade NAT, protocol assignments
            // and benchmarking.
            v4.is_private()
                || v4.is_link_local()
                || matches!(
                    v4.octets(),
                    [0 | 127 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
                )
        }
        IpAddr::V6(v6) => {
            let is_global_unicast = matches!(v6.segments(), [0x2000..0x4000, ..]);
            // 6to4 and Teredo addresses wrap an IPv4 address, which may be private.
            let wraps_ipv4 = matches!(v6.segments(), [0x2002, ..] | [0x2001, 0, ..]);
            !is_global_unicast || wraps_ipv4
        }
    }
}

/// Makes one request to `url`. A host with a private address is refused unless `may_be_private` is true.
pub async fn fetch(url: &Url, may_be_private: bool) -> Result<Fetched> {
    let response = client_for(url, may_be_private).await?.get(url.clone()).send().await?;
    let status = response.status();
    if status.is_redirection() {
        let target = url.join(header(&response, "location"))?;
        return Ok(Fetched::Redirect(parse(target.as_str())?));
    }
    ensure!(status.is_success(), "the server answered {status}");
    Ok(Fetched::Page(read_text(response).await?))
}

/// Builds a client that connects only to the addresses that were checked here. If it looked the host up again, the DNS
/// server could answer with a private address the second time.
async fn client_for(url: &Url, may_be_private: bool) -> Result<reqwest::Client> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let port = url.port_or_known_default().unwrap_or(443);
    let addresses: Vec<SocketAddr> =
        tokio::net::lookup_host((host, port)).await.with_context(|| format!("cannot look up {host}"))?.collect();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("coder-tui/", env!("CARGO_PKG_VERSION")))
        .timeout(TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    if addresses.iter().any(|address| is_private(address.ip())) {
        ensure!(may_be_private, "{host} is a private address, which only the rule `host:{host}` allows");
        builder = builder.no_proxy();
    }
    Ok(builder.resolve_to_addrs(host, &addresses).build()?)
}

/// Reads a body of limited size, and converts it to plain text if it is HTML.
async fn read_text(mut response: reqwest::Response) -> Result<String> {
    let content_type = header(&response, "content-type").to_lowercase();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_PAGE_BYTES, "the page is over the limit of {}", text::size(MAX_PAGE_BYTES as u64));
    }
    ensure!(!text::is_binary(&body), "it is not text ({content_type})");

    // The body is put back into a response, so that reqwest decodes it by the charset in the headers.
    let mut buffered = http::Response::new(body);
    *buffered.headers_mut() = response.headers().clone();
    let page = reqwest::Response::from(buffered).text().await?;
    if !content_type.contains("html") {
        return Ok(page);
    }
    let convert =
        move || html2text::config::plain().allow_width_overflow().string_from_read(page.as_bytes(), TEXT_WIDTH);
    Ok(tokio::task::spawn_blocking(convert).await??)
}

/// Returns the value of a header, or an empty string if it is missing or is not text.
fn header<'a>(response: &'a reqwest::Response, name: &str) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_public() {
        let private = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 ::1 :: fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        assert!(private.split(' ').all(|address| is_private(address.parse().unwrap())));
        assert!(!["203.0.113.7", "2001:db8::1"].iter().any(|address| is_private(address.parse().unwrap())));
    }
}
