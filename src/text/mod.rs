//! Bytes to text, display widths and control characters.

mod cleaner;
mod file;
pub mod redact;
mod source;

use std::borrow::Cow;
use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use cleaner::Cleaner;
pub use file::{read, read_bytes};
pub use source::is_definition;

/// UTF-8, or whatever a byte order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn is_binary(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_none() && bytes[..bytes.len().min(8192)].contains(&0)
}

/// Makes control and direction characters visible, so that a terminal cannot obey them. Keeps line feeds.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| {
        (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    if !text.contains(unsafe_char) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\t' => shown.push_str("    "),
            c if !unsafe_char(c) => shown.push(c),
            '\0'..='\x1f' => shown.extend(char::from_u32(0x2400 + c as u32)),
            c => shown.push_str(&format!("<U+{:04X}>", c as u32)),
        }
    }
    Cow::Owned(shown)
}

pub fn width(text: &str) -> usize {
    text.width()
}

/// The first line of `text` in at most `columns`, ending in `…` if anything was left out.
pub fn fit(text: &str, columns: usize) -> String {
    let line = text.lines().next().unwrap_or_default();
    if line.len() == text.trim_end_matches('\n').len() && width(line) <= columns {
        return line.to_owned();
    }
    let mut used = 1;
    let kept: String = line
        .graphemes(true)
        .take_while(|grapheme| {
            used += width(grapheme);
            used <= columns
        })
        .collect();
    kept + "…"
}

/// At most about `bytes` of `text`, saying how much is missing.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    let end = text.floor_char_boundary(bytes);
    Cow::Owned(format!("{}[… {} more bytes]", &text[..end], text.len() - end))
}

/// The whole lines among the last `bytes` of `text`, or the end of its last line.
pub fn tail(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let end = &text[text.ceil_char_boundary(text.len() - bytes)..];
    end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end)
}

/// Breaks very long lines, such as minified JSON, into rows that can be paged, searched and chosen one by one.
pub fn folded(text: &str) -> Cow<'_, str> {
    const LONGEST: usize = 4000;
    const ROW: usize = 900;
    if text.split('\n').all(|line| line.len() <= LONGEST) {
        return Cow::Borrowed(text);
    }
    let mut rows = Vec::new();
    for mut line in text.split('\n') {
        let is_long = line.len() > LONGEST;
        while is_long && line.len() > ROW {
            let most = line.floor_char_boundary(ROW);
            let (row, rest) =
                line.split_at(line[..most].rfind([' ', ',']).filter(|at| *at > ROW / 2).map_or(most, |at| at + 1));
            rows.push(row);
            line = rest;
        }
        rows.push(line);
    }
    Cow::Owned(rows.join("\n"))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`
pub fn list<T: AsRef<str>>(items: &[T], most: usize) -> String {
    let shown = items.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > most { format!("{shown} and {} more", items.len() - most) } else { shown }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} bytes"),
        1024..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    let near = scored.filter(|(score, _)| *score > 0.8).map(|(_, candidate)| candidate);
    near.min_by_key(|candidate| (strsim::damerau_levenshtein(&word, candidate), candidate.len().abs_diff(word.len())))
}

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a pattern in the source is valid"));
        &*COMPILED
    }};
}
pub(crate) use pattern;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_cuts_at_graphemes_and_counts_columns() {
        assert_eq!(fit("表示e\u{301}🙂", 7), "表示e\u{301}🙂");
        assert_eq!(fit("表示e\u{301}🙂", 6), "表示e\u{301}…");
        assert_eq!(fit("表示e\u{301}🙂", 4), "表…");
        assert_eq!(fit("one\ntwo", 20), "one…");
    }

    #[test]
    fn controls_become_visible() {
        assert_eq!(printable("a\x1b[2J\u{202e}b\r\n\u{9b}"), "a␛[2J<U+202E>b\n<U+009B>");
    }
}
