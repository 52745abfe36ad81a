//! Prepares text for a terminal: measures it in columns, and keeps control characters from being obeyed.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// The first of Unicode's "control pictures", `␀`. The others follow it in the order of the ASCII controls.
const FIRST_CONTROL_PICTURE: u32 = 0x2400;

/// Replaces control and text-direction characters with visible ones, so that a terminal cannot obey them.
/// Line feeds are kept, and a tab becomes four spaces.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\t' => shown.push_str("    "),
            c if !needs_escape(c) => shown.push(c),
            '\0'..='\x1f' => shown.extend(char::from_u32(FIRST_CONTROL_PICTURE + c as u32)),
            c => shown.push_str(&format!("<U+{:04X}>", c as u32)),
        }
    }
    Cow::Owned(shown)
}

fn needs_escape(c: char) -> bool {
    let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_byte_order_mark = c == '\u{feff}';
    (c.is_control() && c != '\n') || changes_direction || is_byte_order_mark
}

/// Returns the number of terminal columns that `text` takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// Returns as much of the first line of `text` as fits in `columns`. It ends in `…` if anything was left out.
pub fn fit(text: &str, columns: usize) -> String {
    let line = text.lines().next().unwrap_or_default();
    let is_only_line = line.len() == text.trim_end_matches('\n').len();
    if is_only_line && width(line) <= columns {
        return line.to_owned();
    }
    let mut kept = String::new();
    let mut used = width("…");
    for grapheme in line.graphemes(true) {
        used += width(grapheme);
        if used > columns {
            break;
        }
        kept.push_str(grapheme);
    }
    kept + "…"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_cuts_at_graphemes_and_counts_columns() {
        assert_eq!(fit("表示e\u{301}🙂", 7), "表示e\u{301}🙂");
        assert_eq!(fit("表示e\u{301}🙂", 6), "表示e\u{301}…");
        assert_eq!(fit("表示e\u{301}🙂", 4), "表…");
    }

    #[test]
    fn fit_keeps_only_the_first_line() {
        assert_eq!(fit("one\ntwo", 20), "one…");
    }

    #[test]
    fn controls_become_visible() {
        assert_eq!(printable("a\x1b[2J\u{202e}b\r\n\u{9b}"), "a␛[2J<U+202E>b\n<U+009B>");
    }
}
