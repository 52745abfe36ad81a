//! The secrets that have been learnt, and the search for all of them in one pass.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, Range};

use aho_corasick::AhoCorasick;

/// The automaton holds only this much of each secret, so that long keys do not make it large.
const PREFIX_BYTES: usize = 16;
/// How far back from the end of a stream the start of a secret with spaces is looked for.
const MAX_HELD_BYTES: usize = 300;

/// Wherever `text` occurs in the right `place`, its part `secret` is masked.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Known {
    text: String,
    secret_start: usize,
    secret_end: usize,
    place: Place,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Anywhere,
    /// Anywhere but inside a longer word.
    AsWord,
    /// After this name and any punctuation, as in `name=…` or `{'name': '…'}`.
    AfterName(String),
    AloneOnLine,
}

impl Known {
    pub fn new(secret: &str, place: Place) -> Self {
        Self::within("", secret, "", place)
    }

    /// A secret that is masked only between `before` and `after`.
    pub fn within(before: &str, secret: &str, after: &str, place: Place) -> Self {
        Self {
            text: [before, secret, after].concat(),
            secret_start: before.len(),
            secret_end: before.len() + secret.len(),
            place,
        }
    }

    pub fn is_masked_everywhere(&self) -> bool {
        self.secret_start == 0 && matches!(self.place, Place::Anywhere | Place::AsWord)
    }

    fn occurs_at(&self, text: &str, start: usize) -> bool {
        if !text.as_bytes()[start..].starts_with(self.text.as_bytes()) {
            return false;
        }
        let before = &text[..start];
        let after = &text[start + self.text.len()..];
        let is_word_char = |c: char| c.is_alphanumeric() || c == '_';
        let ends_word = !after.starts_with(is_word_char);
        match &self.place {
            Place::Anywhere => true,
            // In JSON, the `n` of an escaped line feed is no part of the word that follows it.
            Place::AsWord => {
                let begins_word = self.secret_start > 0 || !before.ends_with(is_word_char) || before.ends_with("\\n");
                begins_word && ends_word
            }
            Place::AfterName(name) => {
                let label = before.trim_end_matches([' ', '\t', '"', '\'', '\\', ':', '=', '>', ',', ']']).as_bytes();
                let ending = &label[label.len().saturating_sub(name.len())..];
                ends_word && label.len() < before.len() && ending.eq_ignore_ascii_case(name.as_bytes())
            }
            Place::AloneOnLine => {
                (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with(['\r', '\n']))
            }
        }
    }
}

/// Searches text for a fixed set of secrets.
pub struct Matcher {
    prefixes: AhoCorasick,
    /// For each pattern of `prefixes`, the secrets that begin with it.
    candidates: Vec<Vec<Known>>,
    /// The secrets that a stream cannot tell the end of by the next space.
    phrases: BTreeSet<String>,
}

impl Matcher {
    pub fn new(secrets: &BTreeSet<Known>) -> Self {
        let mut by_prefix: BTreeMap<&[u8], Vec<Known>> = BTreeMap::new();
        let mut phrases = BTreeSet::new();
        for known in secrets.iter().filter(|known| known.secret_start < known.secret_end) {
            let prefix = &known.text.as_bytes()[..known.text.len().min(PREFIX_BYTES)];
            by_prefix.entry(prefix).or_default().push(known.clone());
            let secret = &known.text[known.secret_start..known.secret_end];
            if secret.contains(char::is_whitespace) {
                phrases.insert(secret.to_owned());
            }
        }
        let prefixes = AhoCorasick::new(by_prefix.keys()).expect("the number and length of the patterns are bounded");
        Self { prefixes, candidates: by_prefix.into_values().collect(), phrases }
    }

    /// Returns where the secrets are in `text`, in no order, with the place for which each counts.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &Place)> {
        let mut found = Vec::new();
        if self.candidates.is_empty() {
            return found;
        }
        for hit in self.prefixes.find_overlapping_iter(text) {
            let start = hit.start();
            for known in self.candidates[hit.pattern().as_usize()].iter().filter(|known| known.occurs_at(text, start)) {
                found.push((start + known.secret_start..start + known.secret_end, &known.place));
            }
        }
        found
    }

    /// Returns the start of `line` up to where more text could complete a secret: its last word, or a begun phrase.
    pub fn settled<'a>(&self, line: &'a str) -> &'a str {
        let last_word = line.trim_end_matches(|c: char| c.is_ascii_graphic()).len();
        let earliest = line.len().saturating_sub(MAX_HELD_BYTES);
        for start in (earliest..line.len()).filter(|start| line.is_char_boundary(*start)) {
            let ending = &line[start..];
            let next = self.phrases.range::<str, _>((Bound::Included(ending), Bound::Unbounded)).next();
            if next.is_some_and(|phrase| phrase.starts_with(ending)) {
                return &line[..start.min(last_word)];
            }
        }
        &line[..last_word]
    }
}
