//! Cuts a log to a budget. Kept lines are verbatim and in order, and each gap is marked.

mod rules;

use std::collections::{BTreeSet, HashSet};

use crate::text;
use crate::validate::Findings;

pub const FAILURE_BUDGET: usize = 8000;
const LONGEST_LINE: usize = 1000;
/// Kept whatever their score, as a tool's totals stand there.
const LAST_LINES: usize = 3;

/// At most `budget` characters. Lines that share words with `query` are preferred.
pub fn compress(log: &str, budget: usize, query: &str) -> String {
    if log.chars().nth(budget).is_none() {
        return log.to_owned();
    }
    let lines: Vec<&str> = log.lines().collect();
    let scores = rules::scores(&lines, query);
    let recognised = Findings::read(log).faults.into_iter().map(|fault| fault.line);
    choose(&lines, &scores, recognised.collect(), budget)
}

fn gap(first: usize, end: usize) -> String {
    match end - first {
        0 => String::new(),
        1 => format!("[… line {end}]\n"),
        _ => format!("[… lines {}-{end}]\n", first + 1),
    }
}

/// Takes the `recognised` lines, then the others by falling score.
fn choose(lines: &[&str], scores: &[f32], recognised: Vec<usize>, budget: usize) -> String {
    let longest = LONGEST_LINE.min(budget / 3);
    let is_blank = |at: &usize| lines[*at].trim().is_empty();
    let mut ranked: Vec<usize> = (0..lines.len()).filter(|at| !is_blank(at)).collect();
    let last: Vec<usize> =
        ranked.iter().rev().take(LAST_LINES).copied().filter(|at| lines[*at].len() < budget / 20).collect();
    ranked.sort_unstable_by(|a, b| scores[*b].total_cmp(&scores[*a]).then(b.cmp(a)));

    let gap_cost = |first: usize, end: usize| {
        let blanks = end - first <= 3 && (first..end).all(|at| is_blank(&at));
        if blanks { (first..end).map(|at| lines[at].len() + 1).sum() } else { gap(first, end).chars().count() }
    };
    let (mut kept, mut texts, mut used, mut misses) = (BTreeSet::new(), HashSet::new(), gap_cost(0, lines.len()), 0);
    let must_keep = last.len() + recognised.len();
    for (rank, at) in last.into_iter().chain(recognised).chain(ranked).enumerate() {
        let from = kept.range(..at).next_back().map_or(0, |before| before + 1);
        let to = kept.range(at..).next().copied().unwrap_or(lines.len());
        // A repeat says nothing new, unless leaving it out would tear a kept passage.
        if to == at || (rank >= must_keep && texts.contains(lines[at].trim()) && (from != at || to != at + 1)) {
            continue;
        }
        let total =
            used + text::clip(lines[at], longest).chars().count() + 1 + gap_cost(from, at) + gap_cost(at + 1, to)
                - gap_cost(from, to);
        if total <= budget {
            used = total;
            kept.insert(at);
            texts.insert(lines[at].trim());
        } else if rank >= must_keep {
            misses += 1;
            if misses > 200 {
                break;
            }
        }
    }

    let (mut result, mut from) = (String::new(), 0);
    for at in kept.into_iter().chain([lines.len()]) {
        match at - from <= 3 && (from..at).all(|at| is_blank(&at)) {
            true => result.extend(lines[from..at].iter().map(|blank| format!("{blank}\n"))),
            false => result += &gap(from, at),
        }
        result.extend(lines.get(at).map(|line| format!("{}\n", text::clip(line, longest))));
        from = at + 1;
    }
    if used <= budget { result } else { String::new() }
}
