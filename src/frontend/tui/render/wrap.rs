//! Wraps styled text to a width.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::Piece;
use crate::text;

struct Grapheme<'a> {
    text: &'a str,
    style: Style,
    columns: usize,
}

pub fn wrap_text(text: &str, style: Style, width: u16) -> Vec<Line<'static>> {
    wrap(&[(text.to_owned(), style)], width, Span::default(), Span::default())
}

/// Breaks rows at a space where it can, and otherwise between graphemes.
/// The first row starts with `first_prefix`, and every other with `other_prefix`.
pub fn wrap(
    pieces: &[Piece],
    width: u16,
    first_prefix: Span<'static>,
    other_prefix: Span<'static>,
) -> Vec<Line<'static>> {
    let room = usize::from(width).saturating_sub(first_prefix.width().max(other_prefix.width())).max(1);
    let texts: Vec<_> = pieces.iter().map(|(text, _)| text::printable(text)).collect();
    let mut rows = Vec::new();
    let mut prefix = first_prefix;
    let mut row: Vec<Grapheme> = Vec::new();
    let mut used = 0;
    for (piece, (_, style)) in texts.iter().zip(pieces) {
        for text in graphemes(piece) {
            let columns = if text.len() == 1 { 1 } else { text::width(text) };
            if text == "\n" || (used + columns > room && !row.is_empty()) {
                let is_separator = matches!(text, "\n" | " ");
                let end = if is_separator { row.len() } else { break_point(&row) };
                rows.push(to_line(prefix, &row[..end]));
                prefix = other_prefix.clone();
                row.drain(..end);
                used = row.iter().map(|grapheme| grapheme.columns).sum();
                if is_separator {
                    continue;
                }
            }
            row.push(Grapheme { text, style: *style, columns });
            used += columns;
        }
    }
    rows.push(to_line(prefix, &row));
    rows
}

/// The graphemes of a text without carriage returns. Two ASCII characters are never in the same one, which spares most
/// text the slow search.
fn graphemes(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match text.as_bytes() {
            [first, second, ..] if first.is_ascii() && second.is_ascii() => 1,
            _ => text.graphemes(true).next()?.len(),
        };
        let (grapheme, rest) = text.split_at(length);
        text = rest;
        Some(grapheme)
    })
}

/// Where to end a full row: after its last space, unless that would leave it half empty.
fn break_point(row: &[Grapheme]) -> usize {
    match row.iter().rposition(|grapheme| grapheme.text == " ") {
        Some(space) if space >= row.len() / 2 => space + 1,
        _ => row.len(),
    }
}

fn to_line(prefix: Span<'static>, graphemes: &[Grapheme]) -> Line<'static> {
    let mut line = Line::from(prefix);
    for run in graphemes.chunk_by(|a, b| a.style == b.style) {
        line.push_span(Span::styled(run.iter().map(|grapheme| grapheme.text).collect::<String>(), run[0].style));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, width: u16) -> Vec<String> {
        wrap_text(text, Style::new(), width).iter().map(Line::to_string).collect()
    }

    #[test]
    fn a_row_breaks_after_its_last_space() {
        assert_eq!(rows("one two three", 10), ["one two ", "three"]);
    }

    #[test]
    fn an_accent_stays_with_its_ascii_letter() {
        assert_eq!(rows("abe\u{301}c", 3), ["abe\u{301}", "c"]);
    }

    #[test]
    fn a_wide_character_is_never_split() {
        assert_eq!(rows("表示表", 5), ["表示", "表"]);
    }
}
