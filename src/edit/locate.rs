//! Finds the places in a file where a hunk matches, and turns one of them into replacements.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use super::document::{Replacement, TextLines};
use super::indentation::{IndentPair, indentation, reindent};
use super::patch::{Hunk, Mark};

// These bound the search for similar text, which only serves an error message.
const MAX_LINES_SEARCHED: usize = 30_000;
const MAX_LINES_COMPARED: usize = 6;
const MAX_COMPARED_LINE_BYTES: usize = 500;
const MIN_SIMILARITY: f64 = 0.2;

/// How closely a hunk's lines must match the file's.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Comparison {
    Exact,
    IgnoreTrailingSpace,
    IgnoreIndentation,
    IgnoreTypography,
}

/// The places where a hunk matches equally well.
pub struct Matches<'a> {
    /// The hunk in the form that matched.
    hunk: Cow<'a, Hunk>,
    comparison: Comparison,
    /// The lines at which it starts, in order. There is at least one.
    pub starts: Vec<usize>,
}

/// A hunk at its place, as changes to the file's lines.
pub struct Located {
    pub replacements: Vec<Replacement>,
    /// Whether it matched only with other indentation or punctuation.
    pub is_loose: bool,
    pub reaches_end: bool,
}

/// Why a hunk was not found. Lines count from 0.
pub enum Miss {
    /// It matches at each of these lines.
    Ambiguous(Vec<usize>),
    /// It matches only at this line, which is above its anchor or the previous hunk.
    OutOfOrder(usize),
    /// This anchor is not in the file.
    NoAnchor(String),
    /// It matches nowhere. If some lines are similar, they start at `nearest`.
    NoMatch { nearest: Option<usize> },
}

/// Searches a file's lines, both as they are and with secrets masked, since a patch may quote either.
pub struct Locator<'a> {
    texts: Vec<&'a str>,
    masked: Vec<&'a str>,
}

impl Matches<'_> {
    /// How many lines below this hunk's start the next hunk may start. Its context may overlap this one's.
    pub fn reach(&self) -> usize {
        let lines = &self.hunk.lines;
        let end = lines.iter().rposition(|line| line.mark != Mark::Keep).map_or(lines.len(), |last| last + 1);
        lines[..end].iter().filter(|line| line.mark != Mark::Add).count()
    }
}

impl Comparison {
    const STRICT_TO_LOOSE: [Self; 4] =
        [Self::Exact, Self::IgnoreTrailingSpace, Self::IgnoreIndentation, Self::IgnoreTypography];

    fn normalize(self, line: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => line.into(),
            Self::IgnoreTrailingSpace => line.trim_end().into(),
            Self::IgnoreIndentation => line.trim().into(),
            Self::IgnoreTypography => plain_typography(line),
        }
    }
}

/// The line trimmed, with ASCII in place of typographic dashes, quotes and spaces.
fn plain_typography(line: &str) -> Cow<'_, str> {
    let plain = |c: char| match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        c if c.is_whitespace() => ' ',
        c => c,
    };
    let line = line.trim();
    if line.chars().all(|c| plain(c) == c) { line.into() } else { Cow::Owned(line.chars().map(plain).collect()) }
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a TextLines, masked: &'a TextLines) -> Self {
        Self { texts: text.lines(), masked: masked.lines() }
    }

    pub fn masked_lines(&self) -> &[&str] {
        &self.masked
    }

    /// Finds `hunk` at or below the line `from`.
    pub fn find<'h>(&self, hunk: &'h Hunk, from: usize) -> Result<Matches<'h>, Miss> {
        // Unmarked blank lines at the end count as context only if the hunk has other context and they match.
        let has_blanks = hunk.unmarked_blanks > 0;
        if has_blanks && hunk.old_lines().len() == hunk.unmarked_blanks {
            return self.find_as_written(Cow::Owned(hunk.without_unmarked_blanks()), from);
        }
        match self.find_as_written(Cow::Borrowed(hunk), from) {
            Err(Miss::NoMatch { .. } | Miss::OutOfOrder(_)) if has_blanks => {
                self.find_as_written(Cow::Owned(hunk.without_unmarked_blanks()), from)
            }
            result => result,
        }
    }

    /// The strictest comparison that matches anywhere decides.
    fn find_as_written<'h>(&self, hunk: Cow<'h, Hunk>, from: usize) -> Result<Matches<'h>, Miss> {
        let old = hunk.old_lines();
        let anchors = self.find_anchors(&hunk.anchors)?;
        if old.is_empty() {
            let starts = self.find_insertion(&hunk, &anchors, from)?;
            return Ok(Matches { hunk, comparison: Comparison::Exact, starts });
        }
        let mut first_match = None;
        for comparison in Comparison::STRICT_TO_LOOSE {
            let mut matches = self.matches(&old, comparison);
            if hunk.at_end
                && let Some(&last) = matches.last()
            {
                let lines_after = &self.texts[last + old.len()..];
                if lines_after.is_empty() {
                    matches = vec![last];
                } else if matches.len() > 1 && lines_after.iter().any(|line| !line.trim().is_empty()) {
                    return Err(Miss::Ambiguous(matches));
                }
            }
            first_match = first_match.or(matches.first().copied());
            matches.retain(|start| *start >= from);
            let starts = self.under_anchors(&anchors, matches);
            if !starts.is_empty() {
                return Ok(Matches { hunk, comparison, starts });
            }
            // An exact match that is out of order must not give way to a loose one further down.
            if first_match.is_some() && comparison == Comparison::Exact && anchors.is_empty() {
                break;
            }
        }
        Err(match first_match {
            Some(start) => Miss::OutOfOrder(start),
            None => Miss::NoMatch { nearest: self.nearest(&old) },
        })
    }

    /// A hunk that only adds lines goes right below its anchor or, without one, at the end of the file.
    fn find_insertion(&self, hunk: &Hunk, anchors: &[usize], from: usize) -> Result<Vec<usize>, Miss> {
        if anchors.is_empty() || hunk.at_end {
            return Ok(vec![self.texts.len()]);
        }
        let starts: Vec<usize> = anchors.iter().map(|anchor| anchor + 1).filter(|start| *start >= from).collect();
        if starts.is_empty() { Err(Miss::OutOfOrder(anchors[0])) } else { Ok(starts) }
    }

    /// Each line at which the lines `old` start.
    fn matches(&self, old: &[&str], comparison: Comparison) -> Vec<usize> {
        let wanted: Vec<Cow<str>> = old.iter().map(|line| comparison.normalize(line)).collect();
        let line_is = |index: usize, line: &str| {
            comparison.normalize(self.texts[index]) == line || comparison.normalize(self.masked[index]) == line
        };
        let starts = 0..(self.masked.len() + 1).saturating_sub(old.len());
        starts.filter(|start| wanted.iter().enumerate().all(|(offset, line)| line_is(start + offset, line))).collect()
    }

    /// The lines that the last anchor may mean. Each anchor narrows the search for the next.
    fn find_anchors(&self, anchors: &[String]) -> Result<Vec<usize>, Miss> {
        let mut found = Vec::new();
        for anchor in anchors {
            found = self.find_anchor(anchor, &found).ok_or_else(|| Miss::NoAnchor(anchor.clone()))?;
        }
        Ok(found)
    }

    /// The lines that equal the anchor; failing that, those that start with it; failing that, those that contain it.
    fn find_anchor(&self, anchor: &str, outer: &[usize]) -> Option<Vec<usize>> {
        let wanted = plain_typography(anchor);
        let wanted = wanted.as_ref();
        let is_word_character = |c: char| c.is_alphanumeric() || c == '_';
        let contains = |line: &str| {
            line.match_indices(wanted).any(|(start, _)| !line[start + wanted.len()..].starts_with(is_word_character))
        };
        let tests: [&dyn Fn(&str) -> bool; 3] =
            [&|line| line == wanted, &|line| line.starts_with(wanted) && contains(line), &contains];
        for test in tests {
            let lines = (0..self.masked.len()).filter(|index| test(&plain_typography(self.masked[*index]))).collect();
            let lines = self.under_anchors(outer, lines);
            if !lines.is_empty() {
                return Some(lines);
            }
        }
        None
    }

    /// The matches inside the anchors' blocks or, if there are none, all those below an anchor.
    fn under_anchors(&self, anchors: &[usize], matches: Vec<usize>) -> Vec<usize> {
        let Some(&first_anchor) = anchors.first() else { return matches };
        let within = |lines: Range<usize>| {
            let start = matches.partition_point(|line| *line < lines.start);
            let end = matches.partition_point(|line| *line < lines.end);
            &matches[start..end]
        };
        let inside: BTreeSet<usize> = anchors.iter().flat_map(|anchor| within(self.block(*anchor))).copied().collect();
        if inside.is_empty() { within(first_anchor..usize::MAX).to_vec() } else { inside.into_iter().collect() }
    }

    /// The block that the line `head` opens: the more indented lines after it or, for a `[section]` or a
    /// `# Heading`, the lines up to the next one.
    fn block(&self, head: usize) -> Range<usize> {
        let head_line = self.texts[head];
        let ends_block = |line: &&str| match head_line.chars().next() {
            Some(sign @ ('[' | '#')) => line.starts_with(sign),
            // A long signature continues with a bracket or `where` at the depth of its first line.
            _ => {
                indentation(line).len() <= indentation(head_line).len()
                    && line.trim_start().starts_with(|c| !"){".contains(c))
                    && line.trim() != "where"
            }
        };
        let length = self.texts[head + 1..].iter().position(ends_block).unwrap_or(self.texts.len());
        head..head + 1 + length.max(1)
    }

    /// Turns the first of a hunk's matches into replacements.
    pub fn place(&self, matches: &Matches) -> Located {
        let hunk = &matches.hunk;
        let start = matches.starts[0];
        let mut replacements: Vec<Replacement> = Vec::new();
        let mut index = start;
        for line in &hunk.lines {
            if line.mark == Mark::Keep {
                index += 1;
                continue;
            }
            let mut replacement = replacements
                .pop_if(|last| last.range.end == index)
                .unwrap_or(Replacement { range: index..index, lines: Vec::new() });
            if line.mark == Mark::Remove {
                index += 1;
                replacement.range.end = index;
            } else {
                replacement.lines.push(line.text.clone());
            }
            replacements.push(replacement);
        }
        let is_loose = matches.comparison >= Comparison::IgnoreIndentation;
        if is_loose {
            let pairs: Vec<IndentPair> = std::iter::zip(hunk.old_lines(), &self.texts[start..])
                .filter(|(in_patch, _)| !in_patch.trim().is_empty())
                .map(|(in_patch, in_file)| IndentPair { patch: indentation(in_patch), file: indentation(in_file) })
                .collect();
            for replacement in &mut replacements {
                reindent(&mut replacement.lines, &pairs);
            }
        }
        Located { replacements, is_loose, reaches_end: index == self.texts.len() }
    }

    /// The line at which the text most like `old` starts, if any is like it.
    pub fn nearest(&self, old: &[&str]) -> Option<usize> {
        let trimmed = old.iter().map(|line| line.trim()).enumerate();
        let sample: Vec<_> = trimmed.filter(|(_, line)| !line.is_empty()).take(MAX_LINES_COMPARED).collect();
        let mut nearest = None;
        let mut best_score = MIN_SIMILARITY;
        for start in 0..self.masked.len().min(MAX_LINES_SEARCHED) {
            let mut score = 0.0;
            for (offset, line) in &sample {
                if let Some(actual) = self.masked.get(start + offset).map(|actual| actual.trim())
                    && line.len().max(actual.len()) < MAX_COMPARED_LINE_BYTES
                {
                    score += strsim::sorensen_dice(line, actual);
                }
            }
            if score > best_score {
                best_score = score;
                nearest = Some(start);
            }
        }
        nearest
    }
}
