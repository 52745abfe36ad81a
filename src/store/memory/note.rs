//! Prepares the text of a note for storing: checks it, keeps secrets out, and guesses what it is about.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};

use super::log::{Author, Kind};
use crate::text::pattern;
use crate::text::redact::{MASK, Redactor};

const MAX_NOTE_BYTES: usize = 500;
/// Words that say nothing of what a rule is about.
const FILLER: &str = "a all always an and are as at be but by do don for from i in instead is it must my never no not of on only or our please prefer should t than that the this to use we when with you";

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
    // In "the token for staging is …" the value is the token. In "the token format is …" it is not.
    let stated_secret = pattern!(
        r"(?i)(\b(?:pass(?:word|phrase)|secret|token|(?:api|access|private|secret)[ _-]?key)(?: value| (?:for|of|to|on|in|at|from|we|i|you|that)(?: [\w.-]+){1,3}?)? ?(?:is |was |[=:] ?)|\bmysql\w* .*-p)([^\s/]{8,})(\s|$)"
    );
    let masked = stated_secret.replace_all(text, |found: &regex::Captures| {
        let (whole, [before, value, after]) = found.extract();
        let is_generated = pattern!(r"(?i)^(token|\w+[ _-]?key)").is_match(before);
        let is_secret = if is_generated { looks_generated(value) } else { looks_like_password(value) };
        if is_secret { format!("{before}{MASK}{after}") } else { whole.to_owned() }
    });
    masked.into_owned()
}

/// Whether a word mixes letters and digits more than a name such as `base64url` or `RS256-signed` does.
fn looks_generated(word: &str) -> bool {
    let is_long_mix =
        |run: &str| run.len() >= 12 && run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
    let is_mixed = |run: &str| is_long_mix(run) || pattern!(r"\d+[A-Za-z]+\d").is_match(run);
    word.split(|c: char| !c.is_ascii_alphanumeric()).any(is_mixed)
}

fn looks_like_password(word: &str) -> bool {
    let mixes_letters_and_digits = pattern!(r"\d.*[A-Za-z]|[a-z].*\d{2}").is_match(word);
    let is_variable_name = pattern!(r"^\W*[A-Z\d_]+\W*$").is_match(word);
    let is_description = pattern!(r"-[a-z]{3,}ed\W*$").is_match(word);
    mixes_letters_and_digits && !is_variable_name && !is_description
}

/// Whether `text` has `word` in any letter case, by itself or as a part of a path or a name. So `auth` is in
/// `src/auth_v2.py` and `AuthService`, but not in "author".
pub fn has_word(text: &str, word: &str) -> bool {
    let Ok(pattern) = Regex::new(&format!("(?i){}", regex::escape(word.trim_end_matches('/')))) else { return false };
    let is_boundary = |at: usize| match (text[..at].chars().next_back(), text[at..].chars().next()) {
        (Some(before), Some(after)) if before.is_alphanumeric() && after.is_alphanumeric() => {
            before.is_lowercase() && after.is_uppercase()
        }
        _ => true,
    };
    pattern.find_iter(text).any(|found| !found.is_empty() && is_boundary(found.start()) && is_boundary(found.end()))
}

/// The stems of the words that say what a note is about.
pub fn subject(text: &str) -> HashSet<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let text = text.to_lowercase();
    let words = pattern!(r"\w+([./-]\w+)*").find_iter(&text).map(|word| word.as_str());
    words
        .filter(|word| !FILLER.split(' ').any(|filler| filler == *word))
        .map(|word| stemmer.stem(word).into())
        .collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_about_tokens_is_no_secret() {
        for note in [
            "The token format is base64url",
            "The token is RS256-signed",
            "The token lifetime is 3600seconds",
            "The design token file is tokens.v2.json",
            "The token in the header is base64url-encoded",
            "The password is argon2id-hashed",
            "The API key is ed25519-based",
        ] {
            assert!(normalize(note, &Redactor::default()).is_ok(), "{note}");
        }
    }

    #[test]
    fn a_stated_secret_is_refused() {
        for note in
            ["The token for staging is tok_9f8a7b6c", "The password is winter2031", "The API key is Zq8xLm2Pv0Rt"]
        {
            assert!(normalize(note, &Redactor::default()).is_err(), "{note}");
        }
    }

    #[test]
    fn a_word_is_found_only_whole() {
        for text in ["Auth is slow", "src/auth/login.py", "auth_utils.py", "See AuthService", "checkAuth()"] {
            assert!(has_word(text, "auth"), "{text}");
        }
        for text in ["Name the author", "OAUTH", "oauth.py", "AUTHORS"] {
            assert!(!has_word(text, "auth"), "{text}");
        }
    }
}
