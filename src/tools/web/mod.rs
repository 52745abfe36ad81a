//! Fetches one page, one hop at a time, so that the caller can judge each redirect.

pub mod packages;

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use crate::text;

const MAX_PAGE_BYTES: usize = 2 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub enum Hop {
    Page(String),
    Redirect(Url),
}

pub fn parse(address: &str) -> Result<Url> {
    let url = Url::parse(address.trim()).context("that is not an address")?;
    ensure!(
        matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none(),
        "only http and https addresses without a login are fetched"
    );
    Ok(url)
}

pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            v4.is_private()
                || v4.is_link_local()
                || matches!(
                    v4.octets(),
                    [0 | 127 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
                )
        }
        // Global unicast alone is public, less the ranges that wrap an IPv4 address.
        IpAddr::V6(v6) => {
            !matches!(v6.segments(), [0x2000..0x4000, ..]) || matches!(v6.segments(), [0x2002, ..] | [0x2001, 0, ..])
        }
    }
}

/// Connects to the very addresses that it has judged, so that a name cannot change its meaning in between.
pub async fn fetch(url: &Url, may_be_private: bool) -> Result<Hop> {
    let (host, port) =
        (url.host_str().unwrap_or_default().trim_matches(['[', ']']), url.port_or_known_default().unwrap_or(443));
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("coder-tui/", env!("CARGO_PKG_VERSION")))
        .timeout(TIME_LIMIT)
        .redirect(reqwest::redirect::Policy::none());
    let addresses: Vec<SocketAddr> =
        tokio::net::lookup_host((host, port)).await.with_context(|| format!("cannot look up {host}"))?.collect();
    if addresses.iter().any(|address| is_private(address.ip())) {
        ensure!(may_be_private, "{host} is a private address, which only the rule `host:{host}` allows");
        client = client.no_proxy();
    }
    let mut response = client.resolve_to_addrs(host, &addresses).build()?.get(url.clone()).send().await?;
    let header =
        |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let (kind, status) = (header("content-type").to_lowercase(), response.status());
    if status.is_redirection() {
        return Ok(Hop::Redirect(parse(url.join(&header("location"))?.as_str())?));
    }
    ensure!(status.is_success(), "the server answered {status}");
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_PAGE_BYTES, "the page is over the limit of {}", text::size(MAX_PAGE_BYTES as u64));
    }
    ensure!(!text::is_binary(&body), "it is not text ({kind})");
    let mut whole = http::Response::new(body);
    *whole.headers_mut() = response.headers().clone();
    let page = reqwest::Response::from(whole).text().await?;
    let as_text = move || {
        if kind.contains("html") {
            html2text::config::plain().allow_width_overflow().string_from_read(page.as_bytes(), 400)
        } else {
            Ok(page)
        }
    };
    Ok(Hop::Page(tokio::task::spawn_blocking(as_text).await??))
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
