//! Syntax colours. They are those of the theme, so that they suit its background.

use std::sync::LazyLock;

use ratatui::style::Style;
use syntect::easy::HighlightLines;
use syntect::highlighting;
use syntect::parsing::SyntaxSet;
use two_face::theme::EmbeddedThemeName;

use super::Piece;
use crate::frontend::tui::theme::theme;

/// Longer lines, and lines further down a block, stay plain, as colouring them would hold up the screen.
const MAX_LINE_BYTES: usize = 500;
const MAX_LINES: usize = 400;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
static COLOURS: LazyLock<highlighting::Theme> =
    LazyLock::new(|| two_face::theme::extra().get(EmbeddedThemeName::Ansi).clone());

/// Returns the coloured pieces of each line. `language` is a language's name, an extension or a path.
pub fn highlight(code: &str, language: &str) -> Vec<Vec<Piece>> {
    let mut highlighter = highlighter_for(language);
    let mut lines = Vec::new();
    for (index, line) in code.lines().enumerate() {
        if let Some(highlighter) = &mut highlighter
            && index < MAX_LINES
            && line.len() <= MAX_LINE_BYTES
            && let Ok(ranges) = highlighter.highlight_line(line, &SYNTAXES)
        {
            lines.push(ranges.into_iter().map(|(style, text)| (text.to_owned(), terminal_style(style))).collect());
        } else {
            lines.push(vec![(line.to_owned(), Style::new())]);
        }
    }
    lines
}

fn highlighter_for(language: &str) -> Option<HighlightLines<'static>> {
    let token = language.rsplit(['/', '.']).next()?;
    if !theme().syntax || ["", "txt", "text"].contains(&token) {
        return None;
    }
    Some(HighlightLines::new(SYNTAXES.find_syntax_by_token(token)?, &COLOURS))
}

/// The ANSI theme marks a palette colour with an alpha of 0, and puts its number in the red channel.
fn terminal_style(style: highlighting::Style) -> Style {
    if style.foreground.a != 0 {
        return Style::new();
    }
    let theme = theme();
    // A terminal's own blue and magenta are hard to read on black, and its yellow and cyan on white.
    let colours =
        [None, theme.bad.fg, theme.good.fg, theme.warning.fg, theme.accent.fg, theme.keyword.fg, theme.code.fg];
    Style { fg: colours.get(usize::from(style.foreground.r)).copied().flatten(), ..Style::new() }
}
