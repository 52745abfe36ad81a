//! Masks secrets in text, so that they reach neither the model, the screen nor the disk.
//!
//! A secret is recognised by its shape, or because its value was learnt from the environment or a secret file.
//! Masking never changes the number of lines, so line numbers in masked text are those of the file.

mod shapes;
mod stream;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text::pattern;

pub use shapes::is_secret_name;
pub use stream::{LineStream, TextStream};

/// What stands in place of a secret. It is written in two parts, so that this file itself holds no mask.
pub const MASK: &str = concat!("[MASKED-", "SECRET]");

/// Shorter values are ordinary words too often to be masked wherever they occur.
const MIN_KNOWN_BYTES: usize = 8;
/// Each known secret costs one pass over all text.
const MAX_KNOWN: usize = 500;
/// Fields of encoded data, which the provider would refuse if a run that looks like a token were masked.
const OPAQUE_FIELDS: [&str; 4] = ["encrypted_content", "signature", "base64", "extra_content"];

/// Why a value could not be masked. It holds no part of the value, so it is safe to show and to log.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MaskError {
    #[error("it cannot be searched for secrets")]
    Unreadable,
    #[error("it holds a secret that cannot be masked")]
    InvalidOnceMasked,
}

/// Finds and masks secrets. Its clones share what any of them learns.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Arc<RwLock<Vec<Known>>>,
}

/// Wherever `text` occurs, its part `secret` is masked.
#[derive(PartialEq)]
struct Known {
    text: String,
    secret: Range<usize>,
}

impl Redactor {
    /// Returns the redactor of this process. It knows the environment's secrets, and whatever it has learnt since.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Redactor> = LazyLock::new(|| {
            let redactor = Redactor::default();
            for (name, value) in std::env::vars_os() {
                redactor.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
            }
            redactor
        });
        SHARED.clone()
    }

    /// Masks `secret` from here on, wherever it occurs.
    pub fn learn(&self, secret: &str) {
        for line in secret.lines().map(str::trim) {
            self.learn_within(line, 0..line.len());
        }
    }

    fn learn_within(&self, text: &str, secret: Range<usize>) {
        let new = Known { text: text.to_owned(), secret };
        let mut known = self.known.write();
        if text.len() >= MIN_KNOWN_BYTES && !new.secret.is_empty() && !known.contains(&new) {
            known.push(new);
        }
    }

    /// Learns the values in a file of secrets: `.env`, YAML, JSON, INI or a private key.
    pub fn learn_assignments(&self, text: &str) {
        if text.contains("PRIVATE KEY-----") && self.known.read().len() < MAX_KNOWN {
            for body in shapes::find(text, &mut false).into_iter().filter(|body| body.len() >= 32) {
                self.learn(&text[body]);
            }
        }
        let assignment =
            pattern!(r#"([\w.-]+)["']?[ \t]*(?:=|: )[ \t]*(?:"([^"\n]*)|'([^'\n]*)|(\S.*?)(?: #.*)?\s*$)"#);
        for groups in text.lines().filter_map(|line| assignment.captures(line)).take(MAX_KNOWN) {
            let (whole, [name, value]) = groups.extract();
            // In such a file, a long random value is a secret whatever its name.
            let is_random = |run: regex::Match| {
                run.as_str().contains(char::is_numeric) && run.as_str().contains(char::is_alphabetic)
            };
            let looks_secret = pattern!(r"[[:alnum:]]{16,}").find_iter(value).any(is_random);
            self.learn_variable(if looks_secret { "SECRET" } else { name }, value);
            // A value too short or plain to be masked everywhere is still masked beside its name.
            if let Some(at) = whole
                .rfind(value)
                .filter(|_| shapes::is_surely_secret(name) && value.len() >= 4 && !value.starts_with('$'))
            {
                self.learn_within(&whole[..at + value.len()], at..at + value.len());
            }
        }
    }

    fn learn_variable(&self, name: &str, value: &str) {
        // `password` or `postgres` as a development password would mask those words in all code.
        let plain_word = value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
        let path = value.starts_with('/') && std::path::Path::new(value).exists();
        // As in `SORT_KEY=created_at`.
        let is_a_name = !shapes::is_surely_secret(name) && shapes::is_wording(value) && value.len() < 16;
        if is_secret_name(name) && !plain_word && !path && !is_a_name && !value.starts_with('$') {
            self.learn(value);
        }
        if let Some(login) = pattern!(r"://[^\s:/@]*:([^\s/@$][^\s/@]*)@").captures(value) {
            let (whole, [password]) = login.extract();
            self.learn_within(whole, whole.len() - 1 - password.len()..whole.len() - 1);
        }
    }

    /// Returns `text` with [`MASK`] in place of each secret.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &self.find(text))
    }

    /// Returns where the secrets in `text` are. The ranges are in order, do not touch, and each lie within one line.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        self.find_continuing(text, &mut false)
    }

    fn find_continuing(&self, text: &str, in_private_key: &mut bool) -> Vec<Range<usize>> {
        let mut found = shapes::find(text, in_private_key);
        for known in self.known.read().iter().filter(|known| text.contains(&known.text)) {
            found.extend(text.match_indices(&known.text).map(|(at, _)| at + known.secret.start..at + known.secret.end));
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    /// Returns `value` with every string in it masked. After an error the caller must withhold the value.
    pub fn masked<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T, MaskError> {
        // Serde's own errors quote the value, so they are not passed on.
        let mut json = serde_json::to_value(&value).map_err(|_| MaskError::Unreadable)?;
        if !self.mask_json(&mut json) {
            return Ok(value);
        }
        serde_json::from_value(json).map_err(|_| MaskError::InvalidOnceMasked)
    }

    /// Masks the strings in `value`, and returns whether any changed.
    fn mask_json(&self, value: &mut Value) -> bool {
        let mut changed = false;
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.mask(text) {
                    *text = masked;
                    changed = true;
                }
            }
            Value::Array(items) => {
                for item in items {
                    changed |= self.mask_json(item);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    if !OPAQUE_FIELDS.contains(&name.as_str()) {
                        changed |= self.mask_json(field);
                    }
                }
            }
            _ => {}
        }
        changed
    }

    /// Returns `text` without an ending that more text could turn into a secret.
    fn settled<'a>(&self, text: &'a str) -> &'a str {
        let mut end = text.trim_end_matches(|c: char| c.is_ascii_graphic()).len();
        for secret in self
            .known
            .read()
            .iter()
            .map(|known| &known.text)
            .filter(|secret| !secret.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            let begun = (1..=secret.len()).rev().find(|n| secret.get(..*n).is_some_and(|start| text.ends_with(start)));
            end = end.min(text.len() - begun.unwrap_or(0));
        }
        &text[..end]
    }
}

fn replace<'a>(text: &'a str, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::with_capacity(text.len());
    let mut from = 0;
    for secret in secrets {
        masked.push_str(&text[from..secret.start]);
        masked.push_str(MASK);
        from = secret.end;
    }
    Cow::Owned(masked + &text[from..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_shapes_are_masked() {
        let random = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
        for (before, secret, after) in [
            ("TOKEN = \"", format!("ghp_{random}"), "\""),
            ("key ", format!("sk-proj-{random}"), "."),
            ("id=", "AKIA".to_owned() + "Q7R8S9T0U1V2W3X4", ""),
            ("./.env:DB_PASSWORD=", "plum-orchard-8841".to_owned(), ""),
            ("\"api_key\": \"", random.to_owned(), "\","),
            ("postgres://app:", "hunter2-9x".to_owned(), "@db/shop"),
            ("aws_secret_access_key = ", format!("wJalr/{random}"), ""),
            ("one\\n", format!("ghp_{random}"), ""),
            ("https://hooks.slack.com/services/", format!("T0/B0/{random}"), ""),
            ("Authorization: Bearer ", random.to_owned(), ""),
            ("", format!("eyJ{random}.eyJ{random}.{random}"), ""),
        ] {
            assert_eq!(Redactor::default().mask(&format!("{before}{secret}{after}")), format!("{before}{MASK}{after}"));
        }
    }

    #[test]
    fn code_and_hashes_are_left_alone() {
        for text in [
            "commit 3f786850e387550fdab836ed7e6dc881de23001b",
            "checksum = \"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\"",
            "token = lexer.next_token()",
            "PASSWORD=$DB_PASSWORD",
            "connect(API_KEY=settings.API_KEY)",
            "TOKEN=os.environ[\"TOKEN2\"]",
            "password = \"enter your password\"",
            "MAX_TOKENS=128000000",
            "MAX_TOKEN=1000000000 SECRET=settings.OAUTH2_SECRET PASSWORD=%DB_PASSWORD%",
            "class=\"sk-fading-circle-container-2\"",
            "class=\"task-list-item-checkbox-2-column-layout\"",
            "https://user:${PASSWORD}@example.com",
            "if line == \"-----BEGIN RSA PRIVATE KEY-----\" {\n    parse_private_key_from_lines(rest)\n}",
        ] {
            assert_eq!(Redactor::default().mask(text), text);
        }
    }

    #[test]
    fn a_private_key_keeps_its_line_count_also_in_pieces() {
        let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
        let key = format!("-----BEGIN PRIVATE KEY-----\n{body}\nAb3=\n-----END PRIVATE KEY-----\n{body}\n");
        let masked = format!("-----BEGIN PRIVATE KEY-----\n{MASK}\n{MASK}\n-----END PRIVATE KEY-----\n{body}\n");
        assert_eq!(Redactor::default().mask(&key), masked);
        let mut stream = LineStream::new(Redactor::default());
        assert_eq!(key.split_inclusive('\n').map(|line| stream.mask(line).into_owned()).collect::<String>(), masked);
    }

    #[test]
    fn a_plain_value_is_masked_only_beside_its_name() {
        let redactor = Redactor::default();
        redactor.learn_assignments(
            "DB_PASSWORD=swordfish\nSORT_KEY=created_at\nDB=pg://app:plum@db\ndb_token: tern-5513\n",
        );
        assert_eq!(
            redactor.mask("DB_PASSWORD=swordfish pg://app:plum@db tern-5513, a swordfish by created_at"),
            format!("DB_PASSWORD={MASK} pg://app:{MASK}@db {MASK}, a swordfish by created_at")
        );
    }

    #[test]
    fn every_string_of_a_value_is_masked() {
        let redactor = Redactor::default();
        redactor.learn("plum-orchard-8841");
        let value = serde_json::json!({"args": ["-p", "plum-orchard-8841"], "port": 1});
        assert_eq!(redactor.masked(value), Ok(serde_json::json!({"args": ["-p", MASK], "port": 1})));
    }

    #[test]
    fn a_value_that_is_invalid_once_masked_is_withheld() {
        let redactor = Redactor::default();
        redactor.learn("192.0.2.77");
        assert_eq!(redactor.masked(std::net::Ipv4Addr::new(192, 0, 2, 77)), Err(MaskError::InvalidOnceMasked));
    }

    #[test]
    fn a_value_that_has_no_json_form_is_withheld() {
        let keyed_by_pairs = std::collections::BTreeMap::from([((1, 2), "text".to_owned())]);
        assert_eq!(Redactor::default().masked(keyed_by_pairs), Err(MaskError::Unreadable));
    }

    #[test]
    fn a_secret_split_anywhere_is_masked() {
        let redactor = Redactor::default();
        redactor.learn_assignments("export APP_SECRET='two words 77' # note\nPORT=80808080\n");
        let text = "use two words 77 on 80808080\nbye";
        for size in 1..text.len() {
            let mut stream = TextStream::new(redactor.clone());
            let pieces = text.as_bytes().chunks(size).map(|piece| str::from_utf8(piece).unwrap());
            let shown: String = pieces.map(|piece| stream.push(piece)).collect();
            assert_eq!(shown + &stream.finish(), format!("use {MASK} on 80808080\nbye"));
        }
    }
}
