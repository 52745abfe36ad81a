//! Splits code and prose into words, and counts them by their stems for keyword search.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

use crate::text::pattern;

/// A run of letters of any other length, in bytes, is skipped.
const IDENTIFIER_LENGTHS: Range<usize> = 2..60;

static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));

/// The hash of a word's stem.
pub type Term = u32;

/// How often each term occurs in a text, sorted by term.
pub struct TermCounts(Vec<(Term, f32)>);

impl TermCounts {
    pub fn new(words: &[String]) -> Self {
        // Stemming is slow, so it is done once for each distinct word.
        let mut by_word = BTreeMap::<&str, f32>::new();
        for word in words {
            *by_word.entry(word).or_default() += 1.0;
        }
        let mut by_term = BTreeMap::<Term, f32>::new();
        for (word, count) in by_word {
            let mut hasher = DefaultHasher::new();
            STEMMER.stem(word).hash(&mut hasher);
            *by_term.entry(hasher.finish() as Term).or_default() += count;
        }
        Self(by_term.into_iter().collect())
    }

    pub fn count(&self, term: Term) -> f32 {
        self.0.binary_search_by_key(&term, |(term, _)| *term).map_or(0.0, |index| self.0[index].1)
    }
}

/// Returns the distinct terms of a question, without its stop words.
pub fn question_terms(question: &str) -> Vec<Term> {
    let stop_word = pattern!(
        r"^(the|an?|of|to|in|is|are|and|or|for|that|this|it|its|be|as|by|on|with|from|where|what|which|how|does|do|we)$"
    );
    let mut words = split_words(question);
    words.retain(|word| !stop_word.is_match(word));
    TermCounts::new(&words).0.into_iter().map(|(term, _)| term).collect()
}

/// Splits text into lower-case words. Both `parseHTTPHeader` and `parse_http_header` give parse, http and header.
pub fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphabetic()).filter(|run| IDENTIFIER_LENGTHS.contains(&run.len())) {
        let letters: Vec<(usize, char)> = run.char_indices().collect();
        let is_lowercase = |index: usize| letters.get(index).is_some_and(|(_, letter)| letter.is_lowercase());
        let mut word_start = 0;
        for (index, &(offset, letter)) in letters.iter().enumerate().skip(1) {
            if letter.is_uppercase() && (is_lowercase(index - 1) || is_lowercase(index + 1)) {
                words.push(run[word_start..offset].to_lowercase());
                word_start = offset;
            }
        }
        words.push(run[word_start..].to_lowercase());
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn camel_case_and_snake_case_give_the_same_words() {
        assert_eq!(split_words("parseHTTPHeader"), ["parse", "http", "header"]);
        assert_eq!(split_words("parse_http_header"), ["parse", "http", "header"]);
    }

    #[test]
    fn a_question_is_reduced_to_the_stems_of_its_content_words() {
        assert_eq!(question_terms("Where are the headers parsed?"), question_terms("parse header"));
    }
}
