//! A hunk as rows: line numbers, syntax colours and emphasis on the words that changed.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use similar::{ChangeTag, TextDiff};

use crate::frontend::tui::render::{Pieces, highlighted_block, wrap, wrap_text};
use crate::frontend::tui::theme::theme;
use crate::protocol::{DiffLine, Hunk, Sign};
use crate::text;

const MAX_COMPARED_LENGTH: usize = 1000;
const MAX_COLOURED: usize = 400;
const MAX_SHOWN_LENGTH: usize = 20_000;

/// The lines that face each other: a context line twice, or a removed line and the one that replaces it.
fn pairs(lines: &[DiffLine]) -> Vec<(Option<usize>, Option<usize>)> {
    let (indexed, is_change): (Vec<_>, _) =
        (lines.iter().enumerate().collect(), |line: &DiffLine| matches!(line.sign, Sign::Removed | Sign::Added));
    let of_run = |run: &[(usize, &DiffLine)]| {
        let side =
            |absent: Sign| run.iter().filter(|(_, line)| line.sign != absent).map(|(at, _)| *at).collect::<Vec<_>>();
        let (old, new) = (side(Sign::Added), side(Sign::Removed));
        (0..old.len().max(new.len())).map(|row| (old.get(row).copied(), new.get(row).copied())).collect::<Vec<_>>()
    };
    indexed.chunk_by(|a, b| is_change(a.1) && is_change(b.1)).flat_map(of_run).collect()
}

/// The bytes that differ in each line, unless the lines have little in common.
fn changed_words(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    let tokens = |line| text::pattern!(r"\w+|\s+|.").find_iter(line).map(|token| token.as_str()).collect::<Vec<_>>();
    let (mut ranges, mut at) = ([Vec::new(), Vec::new()], [0, 0]);
    if old.len().max(new.len()) <= MAX_COMPARED_LENGTH {
        let (old, new) = (tokens(old), tokens(new));
        let diff = TextDiff::from_slices(&old, &new);
        for change in diff.iter_all_changes().filter(|_| diff.ratio() > 0.4) {
            for side in [0, 1].into_iter().filter(|side| change.tag() != [ChangeTag::Insert, ChangeTag::Delete][*side])
            {
                ranges[side]
                    .extend((change.tag() != ChangeTag::Equal).then(|| at[side]..at[side] + change.value().len()));
                at[side] += change.value().len();
            }
        }
    }
    ranges
}

fn emphasised(pieces: Pieces, ranges: &[Range<usize>], emphasis: Style) -> Pieces {
    let chars = pieces.iter().flat_map(|(text, style)| text.chars().map(move |char| (char, *style)));
    let mut at = 0;
    let restyle = |(char, style): (char, Style)| {
        at += char.len_utf8();
        (char, if ranges.iter().any(|range| range.contains(&(at - 1))) { emphasis } else { style })
    };
    let chars: Vec<(char, Style)> = chars.map(restyle).collect();
    chars.chunk_by(|a, b| a.1 == b.1).map(|run| (run.iter().map(|(char, _)| char).collect(), run[0].1)).collect()
}

pub fn rows(hunk: &Hunk, path: &str, width: u16, side_by_side: bool) -> Vec<Line<'static>> {
    let (theme, lines, pairs) = (theme(), &hunk.lines, pairs(&hunk.lines));
    // Line by line: a hunk may begin inside a string or a comment, and would then be coloured inside out.
    let colour = |(at, line): (usize, &DiffLine)| {
        highlighted_block(&text::clip(&line.text, MAX_SHOWN_LENGTH), if at < MAX_COLOURED { path } else { "" }).concat()
    };
    let mut pieces: Vec<Pieces> = lines.iter().enumerate().map(colour).collect();
    for (old, new) in
        pairs.iter().filter_map(|(old, new)| old.zip(*new)).filter(|(old, new)| old != new).take(MAX_COLOURED)
    {
        let [gone, come] = changed_words(&lines[old].text, &lines[new].text);
        pieces[old] = emphasised(std::mem::take(&mut pieces[old]), &gone, theme.removed_words);
        pieces[new] = emphasised(std::mem::take(&mut pieces[new]), &come, theme.added_words);
    }
    let digits = lines.iter().map(|line| line.number).max().unwrap_or(0).to_string().len().max(3);
    let rows_of = |at: usize, width: u16| -> Vec<Line<'static>> {
        let (gutter, background) = match lines[at].sign {
            Sign::Note => return wrap_text(&lines[at].text, theme.warning, width),
            Sign::Context => (theme.muted, Style::new()),
            Sign::Removed => (theme.bad, theme.removed),
            Sign::Added => (theme.good, theme.added),
        };
        let first = Span::styled(format!("{:digits$} {} ", lines[at].number, lines[at].sign.symbol()), gutter);
        let fill = |row: Line<'static>| {
            let padding = Span::raw(" ".repeat(usize::from(width).saturating_sub(row.width())));
            row.into_iter()
                .chain([padding])
                .map(|span| Span::styled(span.content, background.patch(span.style)))
                .collect()
        };
        wrap(pieces[at].clone(), width, first, Span::styled(format!("{:digits$} ↪ ", ""), gutter))
            .into_iter()
            .map(fill)
            .collect()
    };
    if !side_by_side {
        return (0..lines.len()).flat_map(|at| rows_of(at, width)).collect();
    }
    let half = width.saturating_sub(1) / 2;
    let of_pair = |(old, new): (Option<usize>, Option<usize>)| {
        let [left, right] = [old, new].map(|at| at.map(|at| rows_of(at, half)).unwrap_or_default());
        let joined = |row: usize| -> Line<'static> {
            let left = left.get(row).cloned().unwrap_or_default();
            let divider =
                Span::styled(format!("{}│", " ".repeat(usize::from(half).saturating_sub(left.width()))), theme.border);
            left.into_iter().chain([divider]).chain(right.get(row).cloned().unwrap_or_default()).collect()
        };
        (0..left.len().max(right.len())).map(joined).collect::<Vec<_>>()
    };
    pairs.into_iter().flat_map(of_pair).collect()
}
