//! Splits a file into passages. A passage is a definition with the comment above it, or a section of a document.

use std::ops::Range;
use std::sync::Arc;

use super::terms::{TermCounts, split_words};
use crate::text::{self, pattern};

const MIN_PASSAGE_LINES: usize = 3;
const MAX_PASSAGE_LINES: usize = 60;
/// A passage with fewer words is not worth searching.
const MIN_PASSAGE_WORDS: f32 = 3.0;
const MAX_EMBEDDED_WORDS: usize = 100;

/// A part of a file, prepared for search.
pub struct Passage {
    /// The indexes of its lines, counted from 0.
    pub lines: Range<usize>,
    /// Its first words, without punctuation or keywords, because the embedding model was trained on prose.
    pub embedding_text: Arc<str>,
    pub(super) word_count: f32,
    pub(super) terms: TermCounts,
}

/// Splits `source` into passages. The extension of `path` decides how a definition or a heading is recognized.
pub fn split(path: &str, source: &str) -> Vec<Passage> {
    let lines: Vec<&str> = source.lines().collect();
    let mut passages = Vec::new();
    let mut start = 0;
    for index in 1..lines.len() {
        if starts_passage(path, lines[index]) {
            let preamble_lines = lines[start..index].iter().rev().take_while(|line| is_preamble(line)).count();
            let end = index - preamble_lines;
            if end - start >= MIN_PASSAGE_LINES {
                passages.push(Passage::new(path, &lines, start..end));
                start = end;
            }
        } else if index - start >= MAX_PASSAGE_LINES {
            passages.push(Passage::new(path, &lines, start..index));
            start = index;
        }
    }
    passages.push(Passage::new(path, &lines, start..lines.len()));
    passages.retain(|passage| passage.word_count >= MIN_PASSAGE_WORDS);
    passages
}

impl Passage {
    fn new(path: &str, file_lines: &[&str], lines: Range<usize>) -> Self {
        let body = &file_lines[lines.clone()];
        let file_name = path.rsplit('/').next().unwrap_or(path);
        let file_stem = file_name.split('.').next().unwrap_or_default();
        // The signature or heading says most about a passage. It is in the body too, so its words count twice.
        let signature = body.iter().find(|line| starts_passage(path, line)).unwrap_or(&"");
        let mut words = split_words(file_stem);
        words.extend(split_words(signature));
        words.extend(split_words(&body.join("\n")));

        let keyword =
            pattern!(r"^(pub|fn|let|mut|self|def|const|var|static|void|int|impl|crate|function|this|if|else|end)$");
        let prose: Vec<&str> =
            words.iter().map(String::as_str).filter(|word| !keyword.is_match(word)).take(MAX_EMBEDDED_WORDS).collect();
        Self {
            lines,
            embedding_text: prose.join(" ").into(),
            word_count: words.len() as f32,
            terms: TermCounts::new(&words),
        }
    }
}

/// Returns whether `line` is a heading, or the first line of a definition.
fn starts_passage(path: &str, line: &str) -> bool {
    match path.rsplit('.').next() {
        Some("md" | "mdx" | "mem") => line.starts_with('#'),
        Some("c" | "h" | "cc" | "cpp" | "sh") => pattern!(r"^[A-Za-z_][\w \t*:<>&]*\([^;]*$").is_match(line),
        _ => text::is_definition(line),
    }
}

/// Returns whether `line` belongs to the definition below it: a comment, an attribute, a decorator or C's `static`.
fn is_preamble(line: &str) -> bool {
    line.trim_start().starts_with(['/', '*', '#', '@']) || line.starts_with("static")
}
