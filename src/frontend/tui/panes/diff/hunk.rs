//! Lays a hunk out as rows, with line numbers, syntax colours and emphasis on the words that changed.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::words;
use crate::frontend::tui::render::{Piece, highlight, wrap, wrap_text};
use crate::frontend::tui::theme::theme;
use crate::protocol::{DiffLine, Hunk, Sign};
use crate::text;

/// Later lines of a hunk stay plain, so that a huge one does not hold up the screen.
const MAX_COLOURED_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 20_000;
const MIN_NUMBER_DIGITS: usize = 3;

/// A row of a hunk on the screen.
pub struct Row {
    pub content: Line<'static>,
    /// The indexes of the hunk's lines that it shows a part of.
    pub lines: [Option<usize>; 2],
}

/// The hunk in one column.
pub fn unified(hunk: &Hunk, path: &str, width: u16) -> Vec<Row> {
    one_column(&StyledHunk::new(hunk, path), width)
}

/// The same rows as [`unified`] gives, but far sooner, as they lack syntax colours and emphasis.
pub fn plain(hunk: &Hunk, width: u16) -> Vec<Row> {
    one_column(&StyledHunk::plain(hunk), width)
}

fn one_column(styled: &StyledHunk, width: u16) -> Vec<Row> {
    let mut rows = Vec::new();
    for index in 0..styled.lines.len() {
        rows.extend(styled.rows(index, width).into_iter().map(|content| Row { content, lines: [Some(index), None] }));
    }
    rows
}

/// The hunk with its old lines on the left and its new lines on the right.
pub fn side_by_side(hunk: &Hunk, path: &str, width: u16) -> Vec<Row> {
    let styled = StyledHunk::new(hunk, path);
    let half = width.saturating_sub(1) / 2;
    let mut rows = Vec::new();
    for pair in pairs(&hunk.lines) {
        let [left, right] =
            [pair.old, pair.new].map(|index| index.map(|index| styled.rows(index, half)).unwrap_or_default());
        for index in 0..left.len().max(right.len()) {
            let mut row = left.get(index).cloned().unwrap_or_default();
            let padding = " ".repeat(usize::from(half).saturating_sub(row.width()));
            row.push_span(Span::styled(format!("{padding}│"), theme().border));
            row.extend(right.get(index).cloned().unwrap_or_default());
            rows.push(Row { content: row, lines: [pair.old, pair.new] });
        }
    }
    rows
}

/// The indexes of two lines that face each other: a context line twice, or a removed line and its replacement.
struct Pair {
    old: Option<usize>,
    new: Option<usize>,
}

fn pairs(lines: &[DiffLine]) -> Vec<Pair> {
    let is_change = |line: &DiffLine| matches!(line.sign, Sign::Removed | Sign::Added);
    let mut pairs = Vec::new();
    let mut start = 0;
    for run in lines.chunk_by(|a, b| is_change(a) && is_change(b)) {
        let indexes = start..start + run.len();
        let old: Vec<usize> = indexes.clone().filter(|index| lines[*index].sign != Sign::Added).collect();
        let new: Vec<usize> = indexes.filter(|index| lines[*index].sign != Sign::Removed).collect();
        for row in 0..old.len().max(new.len()) {
            pairs.push(Pair { old: old.get(row).copied(), new: new.get(row).copied() });
        }
        start += run.len();
    }
    pairs
}

/// A hunk's lines with their colours, ready to be wrapped.
struct StyledHunk<'a> {
    lines: &'a [DiffLine],
    /// The pieces of each line.
    pieces: Vec<Vec<Piece>>,
    digits: usize,
}

impl<'a> StyledHunk<'a> {
    fn plain(hunk: &'a Hunk) -> Self {
        let lines = &hunk.lines;
        let piece = |line: &DiffLine| vec![(text::clip(&line.text, MAX_LINE_BYTES).into_owned(), Style::new())];
        let last_number = lines.iter().map(|line| line.number).max().unwrap_or(0);
        Self {
            lines,
            pieces: lines.iter().map(piece).collect(),
            digits: last_number.to_string().len().max(MIN_NUMBER_DIGITS),
        }
    }

    fn new(hunk: &'a Hunk, path: &str) -> Self {
        let Self { lines, mut pieces, digits } = Self::plain(hunk);
        // Each line is coloured alone. A hunk may begin inside a string, and would then be coloured inside out.
        for line in pieces.iter_mut().take(MAX_COLOURED_LINES) {
            *line = highlight(&line[0].0, path).concat();
        }
        let replacements = pairs(lines).into_iter().filter_map(|pair| pair.old.zip(pair.new));
        for (old, new) in replacements.filter(|(old, new)| old != new).take(MAX_COLOURED_LINES) {
            let changed = words::compare(&lines[old].text, &lines[new].text);
            pieces[old] = words::emphasise(&pieces[old], &changed.removed, theme().removed_words);
            pieces[new] = words::emphasise(&pieces[new], &changed.added, theme().added_words);
        }
        Self { lines, pieces, digits }
    }

    /// The rows of one line, with its background filled to the full width.
    fn rows(&self, index: usize, width: u16) -> Vec<Line<'static>> {
        let theme = theme();
        let line = &self.lines[index];
        let (gutter, background) = match line.sign {
            Sign::Context => (theme.muted, Style::new()),
            Sign::Removed => (theme.bad, theme.removed),
            Sign::Added => (theme.good, theme.added),
            Sign::Note => return wrap_text(&line.text, theme.warning, width),
        };
        let digits = self.digits;
        let number = Span::styled(format!("{:digits$} {} ", line.number, line.sign.symbol()), gutter);
        let continuation = Span::styled(format!("{:digits$} ↪ ", ""), gutter);
        let mut rows = wrap(&self.pieces[index], width, number, continuation);
        for row in &mut rows {
            row.push_span(" ".repeat(usize::from(width).saturating_sub(row.width())));
            for span in &mut row.spans {
                span.style = background.patch(span.style);
            }
        }
        rows
    }
}
