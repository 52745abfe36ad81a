//! Fills the budget with the lines that have the highest score for their length.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::Failures;
use super::traceback::Traceback;
use crate::text;

/// A longer line is clipped.
const MAX_LINE_BYTES: usize = 1000;
/// This many last lines are kept whatever their score, because tools print their totals there.
const LAST_LINES: usize = 2;
/// The characters that keeping a line is expected to add in gap markers.
const LINE_OVERHEAD: f32 = 25.0;
const MAX_COPIES_COUNTED: f32 = 4.0;
/// The budget counts as full once this many lines have failed to fit.
const MAX_MISSES: usize = 200;
/// In a huge log, only this many of the best lines are ranked.
const MAX_CANDIDATES: usize = 30_000;

/// Chooses lines of a log, and returns them with a marker for each gap, in at most `budget` characters.
/// `scores` has a score for each line. A traceback and the names of the failures are kept before any scored line.
pub fn select(lines: &[&str], scores: &[f32], failures: &Failures, budget: usize) -> String {
    let mut selection = Selection::new(lines, &failures.repeats, MAX_LINE_BYTES.min(budget / 3));
    let non_blank = || (0..lines.len()).filter(|line| !lines[*line].trim().is_empty());

    // The first and last lines say what ran and how it ended. They are kept if they are short.
    for line in non_blank().rev().take(LAST_LINES).chain(non_blank().next()) {
        if lines[line].len() < budget / 40 {
            selection.try_add(line, budget);
        }
    }

    let limit = budget.min(selection.length + budget / 3);
    for traceback in tracebacks_to_keep(failures, scores) {
        selection.try_add_all(&traceback.essentials, limit);
    }

    // If there are too many failures to name them all, most of the budget is better spent on explaining a few.
    let mut with_all_findings = selection.clone();
    if with_all_findings.try_add_all(&failures.named, budget) {
        selection = with_all_findings;
    } else {
        selection.try_add_all(&failures.named, budget.min(selection.length + budget / 3));
    }

    let candidates = best_candidates(non_blank().filter(|line| !failures.is_folded(*line)).collect(), scores);
    let mut misses = 0;
    for candidate in rank(&candidates, lines, scores, selection.max_line_bytes) {
        if !selection.try_add(candidate.line, budget) {
            misses += 1;
        }
        if misses == MAX_MISSES {
            break;
        }
    }
    selection.render()
}

/// Returns the traceback that most likely explains the failure, and then those that stand for many.
fn tracebacks_to_keep<'a>(failures: &'a Failures, scores: &[f32]) -> Vec<&'a Traceback> {
    let weight = |traceback: &Traceback| {
        scores[traceback.span.clone()].iter().sum::<f32>() * (1 + failures.repeats_of(traceback)) as f32
    };
    let mut weighed: Vec<(f32, &Traceback)> = failures.tracebacks.iter().map(|found| (weight(found), found)).collect();
    weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut ranked = weighed.into_iter().map(|(_, traceback)| traceback);
    let best = ranked.next();
    best.into_iter().chain(ranked.filter(|traceback| failures.repeats_of(traceback) > 0)).collect()
}

/// Keeps the [`MAX_CANDIDATES`] lines with the highest scores, in the order of the log.
fn best_candidates(mut lines: Vec<usize>, scores: &[f32]) -> Vec<usize> {
    if lines.len() > MAX_CANDIDATES {
        lines.select_nth_unstable_by(MAX_CANDIDATES, |a, b| scores[*b].total_cmp(&scores[*a]).then(b.cmp(a)));
        lines.truncate(MAX_CANDIDATES);
        lines.sort_unstable();
    }
    lines
}

/// The lines that have the same text.
struct Duplicates {
    best_line: usize,
    total_score: f32,
}

struct RankedLine {
    line: usize,
    score_per_byte: f32,
}

/// Orders the candidates from best to worst. A repeated line says nothing new, so only its best copy is ranked, with
/// the score of up to [`MAX_COPIES_COUNTED`] copies.
fn rank(candidates: &[usize], lines: &[&str], scores: &[f32], max_line_bytes: usize) -> Vec<RankedLine> {
    let mut by_text: HashMap<&str, Duplicates> = HashMap::new();
    for &line in candidates {
        let duplicates = by_text.entry(lines[line].trim()).or_insert(Duplicates { best_line: line, total_score: 0.0 });
        duplicates.total_score += scores[line];
        if scores[line] >= scores[duplicates.best_line] {
            duplicates.best_line = line;
        }
    }
    let mut ranked = Vec::with_capacity(by_text.len());
    for (text, Duplicates { best_line, total_score }) in by_text {
        let score = total_score.min(MAX_COPIES_COUNTED * scores[best_line]);
        let cost = text.len().min(max_line_bytes) as f32 + LINE_OVERHEAD;
        ranked.push(RankedLine { line: best_line, score_per_byte: score / cost });
    }
    ranked.sort_unstable_by(|a, b| b.score_per_byte.total_cmp(&a.score_per_byte).then(b.line.cmp(&a.line)));
    ranked
}

/// The lines that have been chosen so far.
#[derive(Clone)]
struct Selection<'a> {
    lines: &'a [&'a str],
    /// For a line that stands for others, how many those are.
    repeats: &'a HashMap<usize, usize>,
    max_line_bytes: usize,
    kept: BTreeSet<usize>,
    /// The number of characters that [`Self::render`] would return.
    length: usize,
}

impl<'a> Selection<'a> {
    fn new(lines: &'a [&'a str], repeats: &'a HashMap<usize, usize>, max_line_bytes: usize) -> Self {
        let mut selection = Self { lines, repeats, max_line_bytes, kept: BTreeSet::new(), length: 0 };
        selection.length = selection.gap_length(0, lines.len());
        selection
    }

    /// Adds lines until one does not fit, and returns whether all of them did.
    fn try_add_all(&mut self, lines: &[usize], budget: usize) -> bool {
        lines.iter().all(|line| self.try_add(*line, budget))
    }

    /// Adds a line if the result stays within `budget`, and returns whether the line is kept.
    fn try_add(&mut self, line: usize, budget: usize) -> bool {
        let gap_start = self.kept.range(..line).next_back().map_or(0, |previous| previous + 1);
        let gap_end = self.kept.range(line..).next().copied().unwrap_or(self.lines.len());
        if gap_end == line {
            return true;
        }
        // The line splits one gap into two.
        let line_length = self.text_of(line).chars().count() + 1;
        let new_gaps = self.gap_length(gap_start, line) + self.gap_length(line + 1, gap_end);
        let length = self.length + line_length + new_gaps - self.gap_length(gap_start, gap_end);
        if length > budget {
            return false;
        }
        self.length = length;
        self.kept.insert(line);
        true
    }

    fn text_of(&self, line: usize) -> Cow<'a, str> {
        let text = text::clip(self.lines[line], self.max_line_bytes);
        match self.repeats.get(&line) {
            Some(count) => format!("{text}\n[… and {count} more like this]").into(),
            None => text,
        }
    }

    /// Returns the text that stands for the lines `start..end`: a marker, or the lines themselves if that is as short.
    fn gap(&self, start: usize, end: usize) -> String {
        let omitted = &self.lines[start..end];
        let marker = if omitted.len() == 1 {
            format!("[… line {end}]\n")
        } else {
            format!("[… lines {}-{end}]\n", start + 1)
        };
        // The first test avoids adding up a long gap.
        let is_short =
            omitted.len() < marker.len() && omitted.iter().map(|line| line.len() + 1).sum::<usize>() <= marker.len();
        if is_short { omitted.iter().map(|line| format!("{line}\n")).collect() } else { marker }
    }

    fn gap_length(&self, start: usize, end: usize) -> usize {
        self.gap(start, end).chars().count()
    }

    fn render(&self) -> String {
        let mut output = String::new();
        let mut gap_start = 0;
        for &line in &self.kept {
            output += &self.gap(gap_start, line);
            output += &self.text_of(line);
            output.push('\n');
            gap_start = line + 1;
        }
        output + &self.gap(gap_start, self.lines.len())
    }
}
