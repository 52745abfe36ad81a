//! Syntax colours from the terminal's own palette, so that they suit any background.

use std::sync::LazyLock;

use ratatui::style::{Color, Style};
use syntect::easy::HighlightLines;
use syntect::highlighting::Theme;
use syntect::parsing::SyntaxSet;
use two_face::theme::EmbeddedThemeName;

use super::Pieces;
use crate::frontend::tui::theme::theme;

/// Longer lines and blocks stay plain, as they would hold up the screen.
const MAX_LINE_LENGTH: usize = 500;
const MAX_LINES: usize = 400;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
static COLOURS: LazyLock<Theme> = LazyLock::new(|| two_face::theme::extra().get(EmbeddedThemeName::Ansi).clone());

/// `language` is a name, an extension or a path.
pub fn highlighted_block(code: &str, language: &str) -> Vec<Pieces> {
    let token =
        language.rsplit(['/', '.']).next().filter(|token| theme().syntax && !["", "txt", "text"].contains(token));
    let mut highlighter = token
        .and_then(|token| SYNTAXES.find_syntax_by_token(token))
        .map(|syntax| HighlightLines::new(syntax, &COLOURS));
    let colour = |(index, line): (usize, &str)| {
        let ranges = highlighter
            .as_mut()
            .filter(|_| index < MAX_LINES && line.len() <= MAX_LINE_LENGTH)
            .and_then(|lines| lines.highlight_line(line, &SYNTAXES).ok());
        // This theme's colours are palette numbers, marked by an alpha of 0.
        let piece = |(style, text): (syntect::highlighting::Style, &str)| {
            (
                text.to_owned(),
                if style.foreground.a == 0 { Style::new().fg(palette(style.foreground.r)) } else { Style::new() },
            )
        };
        ranges.map_or_else(|| vec![(line.to_owned(), Style::new())], |ranges| ranges.into_iter().map(piece).collect())
    };
    code.lines().enumerate().map(colour).collect()
}

fn palette(number: u8) -> Color {
    *[Color::Reset, Color::Red, Color::Green, Color::Yellow, Color::Blue, Color::Magenta, Color::Cyan]
        .get(usize::from(number))
        .unwrap_or(&Color::Reset)
}
