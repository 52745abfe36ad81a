//! The stored form of a sign-in with ChatGPT.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::write_private;
use crate::text;

const FORMAT: u32 = 1;

/// This installation's registration with OpenAI, which outlasts a sign-out, and the tokens of whoever is signed in.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Login {
    format: u32,
    /// Names this installation to OpenAI. It is random, and never changes.
    pub host_id: String,
    /// The id that OpenAI issued at the first sign-in.
    pub client_id: Option<String>,
    /// The address of the service that issued the tokens.
    pub issuer: String,
    /// The only address that the access token is sent to.
    pub api_url: String,
    /// The model to use when the settings name none.
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
}

/// What a signed-in user's requests are authorised with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub email: Option<String>,
    pub access_token: String,
    pub refresh_token: String,
    /// When the access token stops working, in seconds since 1970.
    pub expires_at: i64,
}

impl Login {
    /// A missing file gives a login without tokens.
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let source = text::read(path).with_context(|| path.display().to_string())?;
        // The parser's message is left out, as it could quote a token.
        let login: Self = serde_json::from_str(&source)
            .ok()
            .with_context(|| format!("{} is damaged; delete it, and run `coder-tui login`", path.display()))?;
        ensure!(login.format <= FORMAT, "{} was written by a newer release", path.display());
        Ok(login)
    }

    pub fn with_tokens(self, tokens: Option<Tokens>) -> Self {
        Self { tokens, ..self }
    }

    pub fn store(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec_pretty(&Self { format: FORMAT, ..self.clone() })?;
        write_private(path, &json).with_context(|| path.display().to_string())
    }
}
