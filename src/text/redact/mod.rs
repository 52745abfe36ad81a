//! Masks secrets in text, so that they reach neither the model, the screen nor the disk.
//!
//! A secret is recognised by its shape, or because its value was learnt from the environment or from a file.
//! Masking never changes the number of lines, so line numbers in masked text are those of the file.

mod assignments;
mod known;
mod names;
mod secret_file;
mod shapes;
mod stream;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use known::{Known, Matcher, Place};

pub use assignments::Syntax;
pub use stream::{LineStream, TextStream};

/// What stands in place of a secret. It is written in two parts, so that this file itself holds no mask.
pub const MASK: &str = concat!("[MASKED-", "SECRET]");

/// A shorter API key is a stand-in for a server that needs none, such as `none`.
const MIN_KEY_BYTES: usize = 8;
/// These bound the memory of the search. One value takes up to three entries.
const MAX_KNOWN: usize = 100_000;
const MAX_KNOWN_PER_FILE: usize = 20_000;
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

/// Only some of a file's values were learnt.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("it has too many values")]
pub struct TooManyValues;

/// Finds and masks secrets. Its clones share what any of them learns, and nothing is forgotten.
#[derive(Clone, Default)]
pub struct Redactor {
    learnt: Arc<Mutex<Learnt>>,
}

#[derive(Default)]
struct Learnt {
    secrets: BTreeSet<Known>,
    /// Built at the first search after `secrets` has grown.
    matcher: Option<Arc<Matcher>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// A file, a command's output or a message.
    Lines,
    /// A string in a record. It may be the name of a variant, so a plain word is not masked for standing alone.
    Field,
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

    /// Masks an API key from here on, wherever it occurs.
    pub fn learn(&self, key: &str) {
        let lines = key.lines().map(str::trim).filter(|line| line.len() >= MIN_KEY_BYTES);
        self.add(lines.map(|line| Known::new(line, Place::Anywhere)).collect());
    }

    /// Learns the value of an environment variable or header, if its name suggests a secret.
    pub fn learn_variable(&self, name: &str, value: &str) {
        self.add(values::of_variable(name, value));
    }

    /// Learns every value of the secret file at `path`, whose content is `text`.
    pub fn learn_secret_file(&self, path: &Path, text: &str) -> Result<(), TooManyValues> {
        self.add_from_file(secret_file::secrets(path, text))
    }

    /// Learns the values that the settings file at `path` calls a password or another credential.
    pub fn learn_settings(&self, path: &Path, text: &str, syntax: Syntax) -> Result<(), TooManyValues> {
        self.add_from_file(assignments::in_settings(path, text, syntax))
    }

    fn add_from_file(&self, mut secrets: Vec<Known>) -> Result<(), TooManyValues> {
        let room = MAX_KNOWN.saturating_sub(self.known_count()).min(MAX_KNOWN_PER_FILE);
        secrets.sort();
        secrets.dedup();
        let fits = secrets.len() <= room;
        // If some must be left out, the distinctive values are the likelier secrets.
        secrets.sort_by_key(|known| !known.is_masked_everywhere());
        secrets.truncate(room);
        self.add(secrets);
        if fits { Ok(()) } else { Err(TooManyValues) }
    }

    fn add(&self, secrets: Vec<Known>) {
        let mut learnt = self.learnt.lock();
        for known in secrets {
            if learnt.secrets.insert(known) {
                learnt.matcher = None;
            }
        }
    }

    /// Returns a number that grows whenever something is learnt, so that text which was masked before can be masked again.
    pub fn known_count(&self) -> usize {
        self.learnt.lock().secrets.len()
    }

    fn matcher(&self) -> Arc<Matcher> {
        let Learnt { secrets, matcher } = &mut *self.learnt.lock();
        matcher.get_or_insert_with(|| Arc::new(Matcher::new(secrets))).clone()
    }

    /// Returns `text` with [`MASK`] in place of each secret.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &self.find(text))
    }

    /// Returns where the secrets in `text` are. The ranges are in order, do not touch, and each lie within one line.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        self.find_in(text, Origin::Lines, &mut false)
    }

    fn find_in(&self, text: &str, origin: Origin, in_private_key: &mut bool) -> Vec<Range<usize>> {
        let mut found = shapes::find(text, in_private_key);
        for (range, place) in self.matcher().find(text) {
            if origin == Origin::Lines || *place != Place::AloneOnLine || range.len() < text.len() {
                found.push(range);
            }
        }
        if !found.is_empty() {
            // Text is masked more than once, and a mask must come through that unchanged.
            let masks: Vec<usize> = text.match_indices(MASK).map(|(start, _)| start).collect();
            found.retain(|range| {
                let earlier_masks = &masks[..masks.partition_point(|start| *start <= range.start)];
                earlier_masks.last().is_none_or(|start| range.end > start + MASK.len())
            });
        }
        merged(found)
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
                if let Cow::Owned(masked) = replace(text, &self.find_in(text, Origin::Field, &mut false)) {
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
}

/// Sorts `ranges`, and joins those that overlap or touch.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    joined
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
