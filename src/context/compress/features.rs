//! Computes the numeric features from which the scorer judges each line of a log.
//!
//! The scorer must be trained again after any change to the features or their order.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use rayon::prelude::*;

use super::template::{
    self, BUCKETS, CLEAN_EXIT, COMMAND, FAILED_EXIT, KINDS, Kinds, MENTIONS_FAILURE, REPORTS_FAILURE,
};

const LINES_PER_BATCH: usize = 4096;
/// If more lines than this are rare, being rare means nothing in this log.
const MAX_RARE_LINES: usize = 20;
/// The first this many kinds also give features to the lines around them.
const SPREADING_KINDS: usize = 10;
/// The factors by which a kind's signal weakens with each line of distance.
const DECAY_RATES: [f32; 2] = [0.7, 0.95];
/// Every signal has decayed to zero within this many lines.
const MAX_SIGNAL_DISTANCE: usize = 200;
/// For these kinds, each line knows how many such lines come before and after it.
const COUNTED_KINDS: [usize; 3] = [MENTIONS_FAILURE, REPORTS_FAILURE, FAILED_EXIT];

const KIND_FEATURES: usize = KINDS.len() + SPREADING_KINDS * 2 * DECAY_RATES.len() + 1;
const SHAPE_FEATURES: usize = 9;
const POSITION_FEATURES: usize = 16;
/// The number of numeric features of a line.
pub const FEATURE_COUNT: usize = KIND_FEATURES + SHAPE_FEATURES + POSITION_FEATURES;

/// What all the lines with one template have in common.
struct Template {
    kinds: Kinds,
    line_count: u32,
    /// Templates that start with the same two words have the same value here.
    prefix_bucket: u32,
}

/// The facts about a line that depend on the whole log before or after it.
#[derive(Clone, Default)]
struct Position {
    bytes_to_end: u32,
    counts_before: [u16; COUNTED_KINDS.len()],
    /// This is `None` if the command that printed the line did not fail.
    lines_to_failed_exit: Option<u16>,
    /// Whether the line mentions a failure, or is indented below one that does.
    in_failure_block: bool,
}

/// The features of a log. It stores only a few numbers per line and computes the full columns for one range of lines
/// at a time, so that a huge log needs little memory.
pub struct Features<'a> {
    lines: &'a [&'a str],
    /// The id of each line's template. Templates are numbered in the order in which they first appear.
    pub template_ids: Vec<u32>,
    templates: Vec<Template>,
    /// The number of lines in each prefix bucket.
    prefix_counts: Vec<u32>,
    positions: Vec<Position>,
}

impl<'a> Features<'a> {
    /// Analyzes a log. `on_template` is called with the n-grams of each distinct template, in the order of their ids.
    pub fn new(lines: &'a [&'a str], on_template: impl FnMut(&[u32])) -> Self {
        let mut features = Self {
            lines,
            template_ids: Vec::with_capacity(lines.len()),
            templates: Vec::new(),
            prefix_counts: vec![0; BUCKETS],
            positions: Vec::new(),
        };
        features.find_templates(on_template);
        for id in &features.template_ids {
            let template = &mut features.templates[*id as usize];
            template.line_count += 1;
            features.prefix_counts[template.prefix_bucket as usize] += 1;
        }
        features.positions = features.find_positions();
        features
    }

    fn find_templates(&mut self, mut on_template: impl FnMut(&[u32])) {
        // Templates are told apart by their hashes, so that their text need not be kept.
        let hasher = RandomState::new();
        let mut ids_by_hash = HashMap::<u64, u32>::new();
        for batch in self.lines.chunks(LINES_PER_BATCH) {
            let normalized: Vec<(u64, Vec<u8>)> = batch
                .par_iter()
                .map(|line| template::normalize(line))
                .map(|text| (hasher.hash_one(&text), text))
                .collect();
            let mut unseen = Vec::new();
            for (hash, text) in &normalized {
                let next_id = ids_by_hash.len() as u32;
                let id = *ids_by_hash.entry(*hash).or_insert(next_id);
                if id == next_id {
                    unseen.push(text);
                }
                self.template_ids.push(id);
            }
            let described: Vec<(Kinds, Vec<u32>)> =
                unseen.par_iter().map(|text| (Kinds::of(text), template::ngrams(text))).collect();
            for (kinds, ngrams) in described {
                self.templates.push(Template { kinds, line_count: 0, prefix_bucket: template::prefix_bucket(&ngrams) });
                on_template(&ngrams);
            }
        }
    }

    fn find_positions(&self) -> Vec<Position> {
        let mut positions = Vec::with_capacity(self.lines.len());
        // The end of the log counts as a failed exit.
        let mut position = Position { lines_to_failed_exit: Some(0), ..Position::default() };
        for (line, text) in self.lines.iter().enumerate() {
            let continues_block = text.is_empty() || is_indented(text);
            position.in_failure_block =
                self.has_kind(line, MENTIONS_FAILURE) || (position.in_failure_block && continues_block);
            positions.push(position.clone());
            for (count, kind) in position.counts_before.iter_mut().zip(COUNTED_KINDS) {
                *count = count.saturating_add(self.has_kind(line, kind).into());
            }
        }
        for line in (0..positions.len().saturating_sub(1)).rev() {
            let next = line + 1;
            positions[line].bytes_to_end = positions[next].bytes_to_end + self.lines[next].len().min(300) as u32 + 1;
            // A CI log is a series of commands. The failure is in one that ended badly, and usually near its end.
            positions[line].lines_to_failed_exit = if self.has_kind(line, FAILED_EXIT) {
                Some(0)
            } else if self.has_kind(line, CLEAN_EXIT) || self.has_kind(next, COMMAND) {
                None
            } else {
                positions[next].lines_to_failed_exit.map(|distance| distance.saturating_add(1))
            };
        }
        positions
    }

    fn template(&self, line: usize) -> &Template {
        &self.templates[self.template_ids[line] as usize]
    }

    fn has_kind(&self, line: usize, kind: usize) -> bool {
        self.template(line).kinds.contains(kind)
    }

    /// Returns the number of lines that start with the same two words as `line`.
    fn prefix_count(&self, line: usize) -> u32 {
        self.prefix_counts[self.template(line).prefix_bucket as usize]
    }

    /// Returns the few lines that stand out in a log that otherwise repeats itself.
    /// A line is listed twice if both its template and its first words are rare.
    pub fn rare_lines(&self) -> Vec<usize> {
        let mut rare = self.lines_if_few(|line| self.template(line).line_count <= 2);
        rare.extend(self.lines_if_few(|line| self.prefix_count(line) <= 2));
        rare
    }

    fn lines_if_few(&self, is_rare: impl Fn(usize) -> bool) -> Vec<usize> {
        let rare: Vec<usize> = (0..self.lines.len()).filter(|line| is_rare(*line)).take(MAX_RARE_LINES + 1).collect();
        if rare.len() > MAX_RARE_LINES { Vec::new() } else { rare }
    }

    /// Returns [`FEATURE_COUNT`] columns, one after the other. Each column has a value for each of `lines`.
    pub fn columns(&self, lines: Range<usize>) -> Vec<f32> {
        // Some features depend on nearby lines, so each column is computed with a margin that is then cut off.
        let with_margin =
            lines.start.saturating_sub(MAX_SIGNAL_DISTANCE)..self.lines.len().min(lines.end + MAX_SIGNAL_DISTANCE);
        let wanted = lines.start - with_margin.start..lines.end - with_margin.start;
        let mut values = Vec::with_capacity(FEATURE_COUNT * lines.len());
        let mut add = |column: Vec<f32>| values.extend_from_slice(&column[wanted.clone()]);
        self.add_kind_columns(with_margin.clone(), &mut add);
        self.add_shape_columns(with_margin.clone(), &mut add);
        self.add_position_columns(with_margin, &mut add);
        values
    }

    /// Adds each line's kinds, the kinds of the lines above and below it, and how rare its template is.
    fn add_kind_columns(&self, lines: Range<usize>, add: &mut impl FnMut(Vec<f32>)) {
        let templates: Vec<&Template> = lines.map(|line| self.template(line)).collect();
        let indicator = |kind: usize| templates.iter().map(move |template| f32::from(template.kinds.contains(kind)));
        for kind in 0..KINDS.len() {
            add(indicator(kind).collect());
        }
        let rarities: Vec<f32> =
            templates.iter().map(|template| (template.line_count as f32).sqrt().sqrt().recip()).collect();
        for kind in 0..SPREADING_KINDS {
            let signal: Vec<f32> = indicator(kind).zip(&rarities).map(|(value, rarity)| value * rarity).collect();
            for rate in DECAY_RATES {
                let from_above = decayed(signal.iter(), rate);
                let mut from_below = decayed(signal.iter().rev(), rate);
                from_below.reverse();
                add(from_above);
                add(from_below);
            }
        }
        add(rarities);
    }

    /// Adds each line's length, indentation and likeness to other lines.
    fn add_shape_columns(&self, lines: Range<usize>, add: &mut impl FnMut(Vec<f32>)) {
        let column = |value: &dyn Fn(usize) -> f32| lines.clone().map(value).collect::<Vec<f32>>();
        let starts_like_previous =
            |line: usize| line > 0 && self.template(line - 1).prefix_bucket == self.template(line).prefix_bucket;
        add(column(&|line| (self.lines[line].len().min(1000) as f32).sqrt() / 12.0));
        add(column(&|line| f32::from(starts_like_previous(line))));
        let prefix_rarity = column(&|line| (self.prefix_count(line) as f32).sqrt().recip());
        let blank = column(&|line| f32::from(self.lines[line].trim().is_empty()));
        let indented = column(&|line| f32::from(is_indented(self.lines[line])));
        for values in [prefix_rarity, blank, indented] {
            add(moving_average(&values));
            add(values);
        }
        add(column(&|line| f32::from(self.positions[line].in_failure_block)));
    }

    /// Adds how near each line is to the start, to the end and to the failures, and last a constant for the bias.
    fn add_position_columns(&self, lines: Range<usize>, add: &mut impl FnMut(Vec<f32>)) {
        let positions = &self.positions[lines.clone()];
        let column = |value: &dyn Fn(&Position) -> f32| positions.iter().map(value).collect::<Vec<f32>>();
        add(lines.clone().map(|line| line as f32 / self.lines.len() as f32).collect());
        add(lines.clone().map(|line| nearness(line as u32, 20.0)).collect());
        for scale in [500.0, 4000.0, 30_000.0] {
            add(column(&|position| nearness(position.bytes_to_end, scale)));
        }
        let totals = self.positions.last().map(|position| position.counts_before).unwrap_or_default();
        for (kind, total) in totals.into_iter().enumerate() {
            add(column(&|position| nearness(position.counts_before[kind].into(), 3.0)));
            add(column(&|position| nearness((total - position.counts_before[kind]).into(), 3.0)));
        }
        add(column(&|position| f32::from(position.lines_to_failed_exit.is_some())));
        for scale in [10.0, 60.0, 400.0] {
            add(column(&|position| position.lines_to_failed_exit.map_or(0.0, |lines| nearness(lines.into(), scale))));
        }
        add(vec![1.0; lines.len()]);
    }
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// Maps a distance of 0 to 1, a distance of `scale` to one half, and a great distance to nearly 0.
fn nearness(distance: u32, scale: f32) -> f32 {
    scale / (scale + distance as f32)
}

/// Returns, for each value of `signal`, the strongest earlier value, weakened by `rate` for each step of distance.
fn decayed<'a>(signal: impl Iterator<Item = &'a f32>, rate: f32) -> Vec<f32> {
    let mut level = 0.0;
    let step = |value: &f32| {
        let before = level;
        level = value.max(if before < 1e-4 { 0.0 } else { before * rate });
        before
    };
    signal.map(step).collect()
}

/// Averages each value with the four before it and the four after it.
fn moving_average(values: &[f32]) -> Vec<f32> {
    let window = |index: usize| &values[index.saturating_sub(4)..values.len().min(index + 5)];
    (0..values.len()).map(|index| window(index).iter().sum::<f32>() / 9.0).collect()
}
