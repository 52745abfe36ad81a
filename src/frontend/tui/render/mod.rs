//! Turns text into styled, wrapped lines. Everything that others wrote passes [`wrap`], which disarms control characters.

mod highlight;
mod markdown;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

pub use highlight::highlighted_block;
pub use markdown::{last_code_block, markdown};

use crate::text;

/// A line's pieces, before wrapping.
pub type Pieces = Vec<(String, Style)>;

pub fn wrap_text(text: &str, style: Style, width: u16) -> Vec<Line<'static>> {
    wrap(vec![(text.to_owned(), style)], width, Span::default(), Span::default())
}

/// Breaks at spaces where it can, else between graphemes. `first` starts the first row, and `rest` every other.
pub fn wrap(pieces: Pieces, width: u16, first: Span<'static>, rest: Span<'static>) -> Vec<Line<'static>> {
    let room = usize::from(width).saturating_sub(first.width().max(rest.width())).max(1);
    let mut rows = vec![Line::from(first)];
    let (texts, mut row, mut used): (Vec<_>, Vec<(&str, Style, usize)>, _) =
        (pieces.iter().map(|(text, _)| text::printable(text)).collect(), Vec::new(), 0);
    let mut end_row = |graphemes: &[(&str, Style, usize)], is_last: bool| {
        let spans = graphemes
            .chunk_by(|a, b| a.1 == b.1)
            .map(|run| Span::styled(run.iter().map(|grapheme| grapheme.0).collect::<String>(), run[0].1));
        if let Some(line) = rows.last_mut() {
            line.extend(spans.clone());
        }
        rows.extend((!is_last).then(|| Line::from(rest.clone())));
    };
    for (text, (_, style)) in texts.iter().zip(&pieces) {
        for grapheme in text.graphemes(true) {
            let columns = if grapheme.len() == 1 { 1 } else { text::width(grapheme) };
            if grapheme == "\n" || (used + columns > room && !row.is_empty()) {
                let last_space = row
                    .iter()
                    .rposition(|(grapheme, ..)| *grapheme == " ")
                    .filter(|at| *at >= row.len() / 2 && !matches!(grapheme, "\n" | " "));
                let carried = row.split_off(last_space.map_or(row.len(), |at| at + 1));
                end_row(&std::mem::replace(&mut row, carried), false);
                used = row.iter().map(|(.., columns)| columns).sum();
                if matches!(grapheme, "\n" | " ") {
                    continue;
                }
            }
            row.push((grapheme, *style, columns));
            used += columns;
        }
    }
    end_row(&row, true);
    rows
}
