//! Fills the budget with the lines that give the most for their length.

use std::collections::{BTreeSet, HashMap};

use crate::text;

const MAX_LINE_LENGTH: usize = 1000;
/// Kept with the first line whatever their score, as a tool's totals stand there.
const LAST_LINES: usize = 2;
/// What a line costs beyond its characters: its part in a gap's marker.
const LINE_OVERHEAD: f32 = 25.0;
const MAX_MISSES: usize = 200;
/// Of a huge log, only the likeliest lines are weighed.
const MAX_CANDIDATES: usize = 30_000;

struct Kept<'a> {
    lines: &'a [&'a str],
    longest: usize,
    at: BTreeSet<usize>,
    used: usize,
}

/// `shares` says how much of the failure each line is expected to be.
pub fn select(lines: &[&str], shares: &[f32], recognised: &[usize], budget: usize) -> String {
    let mut kept = Kept { lines, longest: MAX_LINE_LENGTH.min(budget / 3), at: BTreeSet::new(), used: 0 };
    kept.used = kept.gap(0, lines.len()).chars().count();
    let has_text = |at: &usize| !lines[*at].trim().is_empty();
    for at in (0..lines.len())
        .rev()
        .filter(has_text)
        .take(LAST_LINES)
        .chain((0..lines.len()).find(has_text))
        .filter(|at| lines[*at].len() < budget / 40)
    {
        kept.add(at, budget);
    }

    // Where even their names cannot all fit, some failures are better told in full.
    let before = (kept.at.clone(), kept.used);
    if !kept.add_while_they_fit(recognised, budget) {
        (kept.at, kept.used) = before;
        kept.add_while_they_fit(recognised, budget / 3);
    }

    let mut candidates: Vec<usize> = (0..lines.len()).filter(has_text).collect();
    if candidates.len() > MAX_CANDIDATES {
        candidates.select_nth_unstable_by(MAX_CANDIDATES, |a, b| shares[*b].total_cmp(&shares[*a]).then(b.cmp(a)));
        candidates.truncate(MAX_CANDIDATES);
        candidates.sort_unstable();
    }
    // A repeat says nothing new, so its likeliest copy stands for all.
    let mut copies: HashMap<&str, (f32, usize)> = HashMap::new();
    for at in candidates {
        let (total, best) = copies.entry(lines[at].trim()).or_insert((0.0, at));
        (*total, *best) = (*total + shares[at], if shares[at] >= shares[*best] { at } else { *best });
    }
    let worth = |(text, (total, at)): (&str, (f32, usize))| {
        (total.min(2.0 * shares[at]) / (text.len().min(kept.longest) as f32 + LINE_OVERHEAD), at)
    };
    let mut ranked: Vec<(f32, usize)> = copies.into_iter().map(worth).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    let mut misses = 0;
    for (_, at) in ranked {
        misses += usize::from(!kept.add(at, budget));
        if misses == MAX_MISSES {
            break;
        }
    }
    kept.text()
}

impl Kept<'_> {
    /// What stands for these lines: a marker, or they themselves where that is no longer.
    fn gap(&self, first: usize, end: usize) -> String {
        let marker =
            if end - first == 1 { format!("[… line {end}]\n") } else { format!("[… lines {}-{end}]\n", first + 1) };
        let is_short = end - first < marker.len()
            && self.lines[first..end].iter().map(|line| line.len() + 1).sum::<usize>() <= marker.len();
        if is_short { self.lines[first..end].iter().map(|line| format!("{line}\n")).collect() } else { marker }
    }

    /// Returns whether all did.
    fn add_while_they_fit(&mut self, lines: &[usize], budget: usize) -> bool {
        lines.iter().all(|at| self.add(*at, budget))
    }

    /// Returns whether the line is now kept.
    fn add(&mut self, at: usize, budget: usize) -> bool {
        let from = self.at.range(..at).next_back().map_or(0, |before| before + 1);
        let to = self.at.range(at..).next().copied().unwrap_or(self.lines.len());
        if to == at {
            return true;
        }
        let cost = |first: usize, end: usize| self.gap(first, end).chars().count();
        let total = self.used
            + text::clip(self.lines[at], self.longest).chars().count()
            + 1
            + cost(from, at)
            + cost(at + 1, to)
            - cost(from, to);
        if total <= budget {
            self.used = total;
            self.at.insert(at);
        }
        total <= budget
    }

    fn text(&self) -> String {
        let (mut text, mut from) = (String::new(), 0);
        for at in &self.at {
            text += &format!("{}{}\n", self.gap(from, *at), text::clip(self.lines[*at], self.longest));
            from = at + 1;
        }
        text + &self.gap(from, self.lines.len())
    }
}
