//! Verifies the ID token, which proves that a sign-in's answer came from OpenAI and belongs to this attempt.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::Deserialize;
use serde_json::Value;

/// How far this machine's clock may be ahead.
const MAX_CLOCK_SKEW_SECONDS: i64 = 300;

/// The issuer's public keys.
#[derive(Deserialize)]
pub struct KeySet {
    keys: Vec<Key>,
}

/// The modulus and the exponent of an RSA key. They are empty for any other kind.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    n: String,
    e: String,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    /// One client id, or a list of them.
    aud: Value,
    exp: i64,
    nonce: Option<String>,
    email: Option<String>,
}

/// What the token must say.
pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
}

/// Returns the user's email address, if the token has one. The signature must be RS256, whatever the token's header says.
pub fn verify(token: &str, keys: &KeySet, expected: &Expected) -> Result<Option<String>> {
    let (signed_part, signature) = token.rsplit_once('.').context("it is malformed")?;
    let signature = BASE64.decode(signature)?;
    ensure!(keys.keys.iter().any(|key| key.has_signed(signed_part, &signature)), "its signature is not the issuer's");

    let (_, claims) = signed_part.split_once('.').context("it is malformed")?;
    let claims: Claims = serde_json::from_slice(&BASE64.decode(claims)?)?;
    let audience = claims.aud.as_array().map_or(std::slice::from_ref(&claims.aud), Vec::as_slice);
    ensure!(claims.iss.trim_end_matches('/') == expected.issuer, "it names another issuer");
    ensure!(audience.iter().any(|client| client == expected.client_id), "it is meant for another program");
    ensure!(claims.nonce.as_deref() == Some(expected.nonce), "it belongs to another sign-in");
    ensure!(claims.exp > super::now() - MAX_CLOCK_SKEW_SECONDS, "it has expired, or this machine's clock is wrong");
    Ok(claims.email)
}

impl Key {
    fn has_signed(&self, message: &str, signature: &[u8]) -> bool {
        let (Ok(n), Ok(e)) = (BASE64.decode(&self.n), BASE64.decode(&self.e)) else { return false };
        RsaPublicKeyComponents { n, e }.verify(&RSA_PKCS1_2048_8192_SHA256, message.as_bytes(), signature).is_ok()
    }
}
