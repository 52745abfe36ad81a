//! Splits a file into passages: a definition with the comment above it, or a section of a document.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use rust_stemmers::{Algorithm, Stemmer};

use crate::text::{self, pattern};

const SHORTEST: usize = 3;
const LONGEST: usize = 60;
const GIST_WORDS: usize = 100;

static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));

pub struct Passage {
    /// From 0.
    pub lines: Range<usize>,
    /// Its words as prose, which is what the encoder was trained on.
    pub gist: Arc<str>,
    pub(super) length: f32,
    /// Sorted.
    terms: Vec<(u32, f32)>,
}

/// `parseHTTPHeader` and `parse_http_header` both give parse, http, header.
fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphabetic()).filter(|run| (2..60).contains(&run.len())) {
        let (letters, mut from): (Vec<(usize, char)>, _) = (run.char_indices().collect(), 0);
        for (index, (at, letter)) in letters.iter().enumerate().skip(1) {
            if letter.is_uppercase()
                && (letters[index - 1].1.is_lowercase()
                    || letters.get(index + 1).is_some_and(|(_, next)| next.is_lowercase()))
            {
                words.push(run[std::mem::replace(&mut from, *at)..*at].to_lowercase());
            }
        }
        words.push(run[from..].to_lowercase());
    }
    words
}

fn counted(words: &[String]) -> Vec<(u32, f32)> {
    let (mut by_word, mut by_term) = (BTreeMap::<&str, f32>::new(), BTreeMap::<u32, f32>::new());
    for word in words.iter() {
        *by_word.entry(word).or_default() += 1.0;
    }
    for (word, count) in by_word {
        let mut hasher = DefaultHasher::new();
        STEMMER.stem(word).hash(&mut hasher);
        *by_term.entry(hasher.finish() as u32).or_default() += count;
    }
    by_term.into_iter().collect()
}

/// A question's terms, without the words that only make it a sentence.
pub(super) fn terms(question: &str) -> Vec<(u32, f32)> {
    let filler = pattern!(
        r"^(the|an?|of|to|in|is|are|and|or|for|that|this|it|its|be|as|by|on|with|from|where|what|which|how|does|do|we)$"
    );
    counted(&words(question).into_iter().filter(|word| !filler.is_match(word)).collect::<Vec<_>>())
}

impl Passage {
    fn new(name: &str, all: &[&str], lines: Range<usize>) -> Self {
        let signature = all[lines.clone()].iter().find(|line| opens(name, line)).unwrap_or(&"");
        // What a passage is called says more than any word in it, so it counts twice.
        let words = [
            words(name.rsplit('/').next().unwrap_or(name).split('.').next().unwrap_or_default()),
            words(signature),
            words(&all[lines.clone()].join("\n")),
        ]
        .concat();
        let is_syntax =
            pattern!(r"^(pub|fn|let|mut|self|def|const|var|static|void|int|impl|crate|function|this|if|else|end)$");
        let gist: Vec<&str> =
            words.iter().map(String::as_str).filter(|word| !is_syntax.is_match(word)).take(GIST_WORDS).collect();
        Self { lines, gist: gist.join(" ").into(), length: words.len() as f32, terms: counted(&words) }
    }

    pub(super) fn count(&self, term: u32) -> f32 {
        self.terms.binary_search_by_key(&term, |(term, _)| *term).map_or(0.0, |at| self.terms[at].1)
    }
}

fn opens(name: &str, line: &str) -> bool {
    match name.rsplit('.').next() {
        Some("md" | "mdx" | "mem") => line.starts_with('#'),
        Some("c" | "h" | "cc" | "cpp" | "sh") => pattern!(r"^[A-Za-z_][\w \t*:<>&]*\([^;]*$").is_match(line),
        _ => text::is_definition(line),
    }
}

pub fn split(name: &str, source: &str) -> Vec<Passage> {
    let (lines, mut starts): (Vec<&str>, _) = (source.lines().collect(), vec![0]);
    for at in 1..lines.len() {
        let length = at - starts[starts.len() - 1];
        if opens(name, lines[at]) {
            let preamble = lines[at - length..at]
                .iter()
                .rev()
                .take_while(|line| line.trim_start().starts_with(['/', '*', '#', '@']) || line.starts_with("static"))
                .count();
            starts.extend((length - preamble >= SHORTEST).then_some(at - preamble));
        } else if length >= LONGEST {
            starts.push(at);
        }
    }
    let ends = starts.iter().skip(1).copied().chain([lines.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(start, end)| Passage::new(name, &lines, *start..end))
        .filter(|passage| passage.length > 2.0)
        .collect()
}
