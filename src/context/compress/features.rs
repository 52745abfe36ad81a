//! What the scorer knows of each line. Changing anything here means training again.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::bytes::{RegexSet, RegexSetBuilder};

pub const BUCKETS: usize = 1 << 16;
const TEMPLATE_BYTES: usize = 200;
const LINES_AT_ONCE: usize = 4096;
const MAX_ODDITIES: usize = 20;

/// Kinds of line, matched against the template. The first `SPREAD` also tell on the lines around them.
const KINDS: [&str; 16] = [
    r"(error|errors|exception|fail|failed|failure|failures|failing|fatal|panic|panicked|traceback|aborted|aborting|segmentation|assert|assertion)\b|not ok|\xe2\x9c[\x95-\x98]|\xc3\x97",
    r"^\W*(\w+\W+){0,2}?(\w*error|\w*exception|fail|failed|failure|fatal|panic|traceback)\b|:1:? (fatal )?error|^\W*1\) |^e ",
    r"\b(expected|actual|got|received|cannot|can't|couldn't|could not|unable|denied|undefined|missing|invalid|timeout|timed out|refused|mismatch|unexpected|not found|no such|killed|stalled|terminated|exceeded|does not|doesn't|should|must|required?|unknown)\b",
    r"exit(ed)? (with|code|status)\D{0,12}1|\*\*\* .*error|build (failed|has been (stopped|terminated))|no output has been received|npm err!",
    r"\w\.\w{1,5}[:(\[]1|\bline 1",
    r"\b1 (\w+ )?(failed|failures?|failing|errors?|problems?|offenses?)\b|(failed|failures|errors)[:=] ?1",
    r"\b(ok|pass|passed|success|successful|successfully|done)\b|\xe2\x9c[\x93\x94]",
    r"\b(download|install|compil|fetch|unpack|extract|resolv|collect|preparing|selecting|setting up|cloning|cache|upload|copying|creating|building)",
    r"^\$ ",
    r"\b(warn|warning|warnings|deprecat\w+|note|notice)\b",
    r"^(at |from |file .*, line |#?[01]:? +\S+$)",
    r"exited with 0",
    r"\b0 (failed|failures?|errors?)\b|(failed|failures|errors)[:=] ?0",
    r"^([-+<>]|@@)",
    r"^\W+$",
    r"https?://",
];
const SPREAD: usize = 10;
const ALARM: usize = 0;
const FAILED_EXIT: usize = 3;
const COMMAND: usize = 8;
const CLEAN_EXIT: usize = 11;
const FADES: [f32; 2] = [0.7, 0.95];
/// Every signal has faded to nothing within this many lines.
const REACH: usize = 200;
/// The kinds of line that are counted from the log's start.
const COUNTED: [usize; 3] = [ALARM, 1, FAILED_EXIT];

pub const NUMERIC: usize = KINDS.len() + SPREAD * 2 * FADES.len() + 26;

static KIND_SET: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSetBuilder::new(KINDS).unicode(false).dfa_size_limit(16 << 20).build().expect("the patterns are valid")
});

struct Template {
    kinds: u32,
    count: u32,
    /// Lines that start alike share this.
    opening: u32,
}

/// What depends on the whole log before or after a line.
#[derive(Clone, Default)]
struct Place {
    bytes_to_end: u32,
    counts_before: [u16; COUNTED.len()],
    /// Unless the command that printed the line ended well.
    lines_to_failed_exit: Option<u16>,
    /// The block that the line is in opened with an alarm.
    is_alarmed: bool,
}

/// Holds a few numbers for each line, and gives the full columns a part at a time, so that a huge log costs little memory.
pub struct Features<'a> {
    texts: &'a [&'a str],
    /// Each line's template, numbered in order of appearance.
    pub templates: Vec<u32>,
    known: Vec<Template>,
    /// How many lines have each opening.
    openings: Vec<u32>,
    places: Vec<Place>,
}

/// Lower case, single spaces, and every number or hash as 0 or 1.
fn template(line: &str) -> Vec<u8> {
    let line = &line.trim().as_bytes()[..line.trim().len().min(TEMPLATE_BYTES)];
    let mut template = Vec::with_capacity(line.len());
    for run in line.chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit()) {
        if run.len() >= 7 && run[0].is_ascii_hexdigit() && run.iter().any(u8::is_ascii_digit) {
            template.push(b'1');
            continue;
        }
        for byte in run {
            match (template.last_mut(), byte) {
                (Some(last @ (b'0' | b'1')), b'0'..=b'9') => *last = b'1',
                (_, b'1'..=b'9') => template.push(b'1'),
                (Some(b' '), b' ' | b'\t') => {}
                (_, b'\t') => template.push(b' '),
                _ => template.push(byte.to_ascii_lowercase()),
            }
        }
    }
    template
}

fn grams(template: &[u8]) -> Vec<u32> {
    let hash = |seed: u32, bytes: &[u8]| {
        bytes.iter().fold(seed, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
    };
    let words = template
        .chunk_by(|a, b| (a.is_ascii_alphabetic() && b.is_ascii_alphabetic()) || a == b || (*a > 127 && *b > 127));
    let (mut grams, mut previous) = (Vec::with_capacity(template.len() / 2), 1);
    for word in words.filter(|word| word[0] != b' ') {
        let own = hash(0x811c_9dc5, word);
        grams.extend([own, hash(previous, word)].map(|hash| (hash ^ (hash >> 16)) % BUCKETS as u32));
        previous = own.rotate_left(7);
    }
    grams
}

/// The strongest signal before each line, fading with distance.
fn faded<'a>(signal: impl Iterator<Item = &'a f32>, fade: f32) -> Vec<f32> {
    signal
        .scan(0.0_f32, |level, now| {
            Some(std::mem::replace(level, now.max(if *level < 1e-4 { 0.0 } else { *level * fade })))
        })
        .collect()
}

fn reversed(mut column: Vec<f32>) -> Vec<f32> {
    column.reverse();
    column
}

impl Template {
    fn is(&self, kind: usize) -> bool {
        self.kinds & 1 << kind != 0
    }
}

impl<'a> Features<'a> {
    /// `take_grams` is given the hashed words and pairs of words of each new template.
    pub fn of(texts: &'a [&'a str], mut take_grams: impl FnMut(&[u32])) -> Self {
        let (mut numbers, hasher) = (HashMap::<u64, u32>::new(), RandomState::new());
        let (mut known, mut templates) = (Vec::<Template>::new(), Vec::with_capacity(texts.len()));
        for batch in texts.chunks(LINES_AT_ONCE) {
            let hashed: Vec<_> = batch
                .par_iter()
                .map(|text| template(text))
                .map(|template| (hasher.hash_one(&template), template))
                .collect();
            let mut new = Vec::new();
            for (hash, template) in &hashed {
                templates.push(*numbers.entry(*hash).or_insert_with(|| {
                    new.push(template);
                    (known.len() + new.len() - 1) as u32
                }));
            }
            let describe =
                |template: &&Vec<u8>| (KIND_SET.matches(template).iter().map(|kind| 1 << kind).sum(), grams(template));
            for (kinds, grams) in new.par_iter().map(describe).collect::<Vec<(u32, _)>>() {
                known.push(Template { kinds, count: 0, opening: grams.get(3).or(grams.first()).copied().unwrap_or(0) });
                take_grams(&grams);
            }
        }
        let mut openings = vec![0; BUCKETS];
        for number in &templates {
            known[*number as usize].count += 1;
            openings[known[*number as usize].opening as usize] += 1;
        }
        drop(numbers);
        let features = Self { texts, templates, known, openings, places: Vec::new() };
        Self { places: features.find_places(), ..features }
    }

    fn line(&self, at: usize) -> &Template {
        &self.known[self.templates[at] as usize]
    }

    /// The few lines that differ, in a log that otherwise repeats itself.
    pub fn oddities(&self) -> Vec<usize> {
        let few = |is_odd: &dyn Fn(&Template) -> bool| {
            let odd: Vec<usize> =
                (0..self.texts.len()).filter(|at| is_odd(self.line(*at))).take(MAX_ODDITIES + 1).collect();
            if odd.len() > MAX_ODDITIES { Vec::new() } else { odd }
        };
        [few(&|line| line.count <= 2), few(&|line| self.openings[line.opening as usize] <= 2)].concat()
    }

    fn find_places(&self) -> Vec<Place> {
        let mut places = vec![Place { lines_to_failed_exit: Some(0), ..Place::default() }; self.texts.len()];
        let (mut counts, mut is_alarmed) = ([0_u16; COUNTED.len()], false);
        for (at, text) in self.texts.iter().enumerate() {
            let opens_block = !text.is_empty() && !text.starts_with([' ', '\t']);
            is_alarmed = self.line(at).is(ALARM) || (is_alarmed && !opens_block);
            (places[at].is_alarmed, places[at].counts_before) = (is_alarmed, counts);
            for (count, kind) in counts.iter_mut().zip(COUNTED) {
                *count = count.saturating_add(self.line(at).is(kind).into());
            }
        }
        for at in (0..places.len().saturating_sub(1)).rev() {
            places[at].bytes_to_end = places[at + 1].bytes_to_end + self.texts[at + 1].len().min(300) as u32 + 1;
            // A CI log is a row of commands. The failure is in one that ended badly, and mostly near its end.
            places[at].lines_to_failed_exit = if self.line(at).is(FAILED_EXIT) {
                Some(0)
            } else if self.line(at).is(CLEAN_EXIT) || self.line(at + 1).is(COMMAND) {
                None
            } else {
                places[at + 1].lines_to_failed_exit.map(|lines| lines.saturating_add(1))
            };
        }
        places
    }

    /// `NUMERIC` columns one after the other, each with a value for every one of `lines`.
    pub fn columns(&self, lines: Range<usize>) -> Vec<f32> {
        let around = lines.start.saturating_sub(REACH)..self.texts.len().min(lines.end + REACH);
        let wanted = lines.start - around.start..lines.end - around.start;
        let mut values = Vec::with_capacity(NUMERIC * lines.len());
        let mut add = |column: Vec<f32>| values.extend_from_slice(&column[wanted.clone()]);
        self.add_kinds(around.clone(), &mut add);
        self.add_shape(around.clone(), &mut add);
        self.add_place(around, &mut add);
        values
    }

    fn add_kinds(&self, lines: Range<usize>, add: &mut impl FnMut(Vec<f32>)) {
        let lines: Vec<&Template> = lines.map(|at| self.line(at)).collect();
        let marks = |kind: usize| lines.iter().map(move |line| f32::from(line.is(kind)));
        for kind in 0..KINDS.len() {
            add(marks(kind).collect());
        }
        let rarity: Vec<f32> = lines.iter().map(|line| (line.count as f32).sqrt().sqrt().recip()).collect();
        for kind in 0..SPREAD {
            let signal: Vec<f32> = marks(kind).zip(&rarity).map(|(mark, rarity)| mark * rarity).collect();
            for fade in FADES {
                add(faded(signal.iter(), fade));
                add(reversed(faded(signal.iter().rev(), fade)));
            }
        }
        add(rarity);
    }

    fn add_shape(&self, lines: Range<usize>, add: &mut impl FnMut(Vec<f32>)) {
        let column = |value: &dyn Fn(usize) -> f32| lines.clone().map(value).collect::<Vec<f32>>();
        add(column(&|at| (self.texts[at].len().min(1000) as f32).sqrt() / 12.0));
        add(column(&|at| f32::from(at > 0 && self.line(at - 1).opening == self.line(at).opening)));
        let rare_opening = column(&|at| (self.openings[self.line(at).opening as usize] as f32).sqrt().recip());
        let blank = column(&|at| f32::from(self.texts[at].trim().is_empty()));
        let indented = column(&|at| f32::from(self.texts[at].starts_with([' ', '\t'])));
        for values in [rare_opening, blank, indented] {
            let around = |at: usize| values[at.saturating_sub(4)..values.len().min(at + 5)].iter().sum::<f32>() / 9.0;
            add((0..values.len()).map(around).collect());
            add(values);
        }
        add(column(&|at| f32::from(self.places[at].is_alarmed)));
    }

    fn add_place(&self, lines: Range<usize>, add: &mut impl FnMut(Vec<f32>)) {
        let nearness = |distance: u32, scale: f32| scale / (scale + distance as f32);
        let column = |value: &dyn Fn(&Place) -> f32| self.places[lines.clone()].iter().map(value).collect::<Vec<f32>>();
        add(lines.clone().map(|at| at as f32 / self.texts.len() as f32).collect());
        add(lines.clone().map(|at| nearness(at as u32, 20.0)).collect());
        for scale in [500.0, 4000.0, 30_000.0] {
            add(column(&|place| nearness(place.bytes_to_end, scale)));
        }
        for (kind, total) in self.places.last().cloned().unwrap_or_default().counts_before.into_iter().enumerate() {
            add(column(&|place| nearness(place.counts_before[kind].into(), 3.0)));
            add(column(&|place| nearness((total - place.counts_before[kind]).into(), 3.0)));
        }
        add(column(&|place| f32::from(place.lines_to_failed_exit.is_some())));
        for scale in [10.0, 60.0, 400.0] {
            add(column(&|place| place.lines_to_failed_exit.map_or(0.0, |distance| nearness(distance.into(), scale))));
        }
        add(vec![1.0; lines.len()]);
    }
}
