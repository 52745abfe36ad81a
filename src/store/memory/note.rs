//! Prepares the text of a note for storing: checks it, keeps secrets out, and guesses what it is about.

use anyhow::{Result, ensure};

use super::log::{Author, Kind};
use crate::text::pattern;
use crate::text::redact::{MASK, Redactor};

const MAX_NOTE_BYTES: usize = 500;

/// Returns `text` as one line. Fails if it is empty, is too long or holds a secret.
pub fn normalize(text: &str, redactor: &Redactor) -> Result<String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(!text.is_empty() && text.len() <= MAX_NOTE_BYTES, "an entry has 1 to {MAX_NOTE_BYTES} bytes");
    let masked = mask_stated_secrets(&redactor.mask(&text));
    ensure!(!masked.contains(MASK), "that holds a secret, and secrets are never stored");
    Ok(text)
}

/// Masks a secret that a sentence gives away, as in "the password is …".
///
/// This would mask too much in source code, so the `Redactor` does not do it. A note is kept for good, and so is worth
/// the extra care.
pub fn mask_stated_secrets(text: &str) -> String {
    let stated_secret = pattern!(
        r"(?i)(\b(?:pass(?:word|phrase)|secret|token|(?:api|access|private)[ _-]?key)(?: [\w.-]+){0,3}? ?(?:is |was |[=:] ?)|\bmysql\w* .*-p)([^\s/]{8,})(\s|$)"
    );
    let masked = stated_secret.replace_all(text, |found: &regex::Captures| {
        let (whole, [before, value, after]) = found.extract();
        let mixes_letters_and_digits = pattern!(r"\d.*[A-Za-z]|[a-z].*\d{2}").is_match(value);
        let is_variable_name = pattern!(r"^\W*[A-Z\d_]+\W*$").is_match(value);
        if mixes_letters_and_digits && !is_variable_name { format!("{before}{MASK}{after}") } else { whole.to_owned() }
    });
    masked.into_owned()
}

/// Guesses the kind of a note from its words and its author.
pub fn guess_kind(text: &str, author: Author) -> Kind {
    if pattern!(r"(?i)\b(install\w*|version|port|variable|path|runs? with|needs|requires)\b").is_match(text) {
        Kind::Environment
    } else if author == Author::User {
        Kind::Preference
    } else {
        Kind::Lesson
    }
}

/// The words of a note that look like relative paths, without the punctuation around them.
pub fn path_like_words(text: &str) -> impl Iterator<Item = &str> {
    const PUNCTUATION: [char; 8] = ['`', '\'', '"', '(', ')', ',', ':', ';'];
    text.split(' ')
        .map(|word| word.trim_matches(PUNCTUATION).trim_end_matches('.').trim_matches('`'))
        .filter(|word| word.contains(['.', '/']) && !word.starts_with('/'))
}
