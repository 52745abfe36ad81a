//! Keeps long text within a size in bytes.

use std::borrow::Cow;

/// A line with more bytes than this is broken into rows.
const MAX_LINE_BYTES: usize = 4000;
const MAX_ROW_BYTES: usize = 900;

/// Returns the first `max_bytes` of `text`, followed by a note of how much was left out.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let end = text.floor_char_boundary(max_bytes);
    Cow::Owned(format!("{}[… {} more bytes]", &text[..end], text.len() - end))
}

/// Returns the whole lines within the last `max_bytes` of `text`. If the last line alone is longer, returns its end.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let end = &text[text.ceil_char_boundary(text.len() - max_bytes)..];
    match end.split_once('\n') {
        Some((_, whole_lines)) if !whole_lines.is_empty() => whole_lines,
        _ => end,
    }
}

/// Breaks very long lines, such as minified JSON, into rows that can be paged, searched and chosen one by one.
pub fn fold_long_lines(text: &str) -> Cow<'_, str> {
    if text.split('\n').all(|line| line.len() <= MAX_LINE_BYTES) {
        return Cow::Borrowed(text);
    }
    let mut rows = Vec::new();
    for mut line in text.split('\n') {
        let is_too_long = line.len() > MAX_LINE_BYTES;
        while is_too_long && line.len() > MAX_ROW_BYTES {
            let (row, rest) = line.split_at(first_row_end(line));
            rows.push(row);
            line = rest;
        }
        rows.push(line);
    }
    Cow::Owned(rows.join("\n"))
}

/// A row ends after a space or comma, unless that would leave it less than half full.
fn first_row_end(line: &str) -> usize {
    let limit = line.floor_char_boundary(MAX_ROW_BYTES);
    match line[..limit].rfind([' ', ',']) {
        Some(separator) if separator > MAX_ROW_BYTES / 2 => separator + 1,
        _ => limit,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_cuts_between_characters_and_says_what_is_missing() {
        assert_eq!(clip("aéb", 2), "a[… 3 more bytes]");
    }

    #[test]
    fn tail_drops_a_partial_first_line() {
        assert_eq!(tail("first\nsecond\n", 9), "second\n");
    }

    #[test]
    fn tail_keeps_the_end_of_a_long_last_line() {
        assert_eq!(tail("first\nsecond\n", 4), "ond\n");
    }

    #[test]
    fn folding_breaks_after_commas_and_loses_nothing() {
        let line = "1234567,".repeat(1000);
        let rows = fold_long_lines(&line);
        assert!(rows.lines().all(|row| row.len() <= MAX_ROW_BYTES && row.ends_with(',')));
        assert_eq!(rows.replace('\n', ""), line);
    }
}
