//! What the clients of models, MCP servers and downloads have in common: HTTP, and signing in through a browser.

mod http;
pub mod oauth;

pub use self::http::{client_builder, client_for, fetch_json, is_local, is_tls_error};
