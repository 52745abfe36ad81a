//! What the scorer knows of each line. Changing anything here means training again.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

pub const BUCKETS: usize = 1 << 16;
const TEMPLATE_BYTES: usize = 200;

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

pub struct Features {
    /// Each line's template.
    pub templates: Vec<u32>,
    /// Each template's hashed words and pairs of words.
    pub grams: Vec<Vec<u32>>,
    /// `NUMERIC` columns, each with a value for every line.
    pub columns: Vec<Vec<f32>>,
}

/// Lower case, single spaces, and every number or hash as 0 or 1.
fn template(line: &str, template: &mut Vec<u8>) {
    template.clear();
    let line = &line.trim().as_bytes()[..line.trim().len().min(TEMPLATE_BYTES)];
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

impl Features {
    pub fn of(lines: &[&str]) -> Self {
        let (mut known, mut all, mut buffer) = (HashMap::<Vec<u8>, u32>::new(), Vec::<Template>::new(), Vec::new());
        let mut features = Self {
            templates: Vec::with_capacity(lines.len()),
            grams: Vec::new(),
            columns: Vec::with_capacity(NUMERIC),
        };
        for line in lines {
            template(line, &mut buffer);
            let index = known.get(&buffer).copied().unwrap_or_else(|| {
                let (kinds, grams) = (KIND_SET.matches(&buffer).iter().map(|kind| 1 << kind).sum(), grams(&buffer));
                all.push(Template { kinds, count: 0, opening: grams.get(3).or(grams.first()).copied().unwrap_or(0) });
                features.grams.push(grams);
                *known.entry(buffer.clone()).or_insert(all.len() as u32 - 1)
            });
            all[index as usize].count += 1;
            features.templates.push(index);
        }
        let of_lines: Vec<&Template> = features.templates.iter().map(|index| &all[*index as usize]).collect();
        features.add_kinds(&of_lines);
        features.add_shape(lines, &of_lines);
        features.add_place(lines, &of_lines);
        features
    }

    fn add(&mut self, column: impl Iterator<Item = f32>) {
        self.columns.push(column.collect());
    }

    fn add_kinds(&mut self, lines: &[&Template]) {
        (0..KINDS.len()).for_each(|kind| self.add(lines.iter().map(|line| (line.kinds >> kind & 1) as f32)));
        let rarity: Vec<f32> = lines.iter().map(|line| (line.count as f32).sqrt().sqrt().recip()).collect();
        for kind in 0..SPREAD {
            let signal: Vec<f32> = self.columns[kind].iter().zip(&rarity).map(|(is, rarity)| is * rarity).collect();
            for fade in FADES {
                self.columns.extend([faded(signal.iter(), fade), reversed(faded(signal.iter().rev(), fade))]);
            }
        }
        self.columns.push(rarity);
    }

    fn add_shape(&mut self, texts: &[&str], lines: &[&Template]) {
        let mut openings = vec![0_u32; BUCKETS];
        lines.iter().for_each(|line| openings[line.opening as usize] += 1);
        let rare_opening: Vec<f32> =
            lines.iter().map(|line| (openings[line.opening as usize] as f32).sqrt().recip()).collect();
        let blank: Vec<f32> = texts.iter().map(|text| f32::from(text.trim().is_empty())).collect();
        let indented: Vec<f32> = texts.iter().map(|text| f32::from(text.starts_with([' ', '\t']))).collect();
        self.add(texts.iter().map(|text| (text.len().min(1000) as f32).sqrt() / 12.0));
        self.add((0..lines.len()).map(|at| f32::from(at > 0 && lines[at - 1].opening == lines[at].opening)));
        for column in [rare_opening, blank, indented] {
            let around = |at: usize| column[at.saturating_sub(4)..column.len().min(at + 5)].iter().sum::<f32>() / 9.0;
            self.add((0..column.len()).map(around));
            self.columns.push(column);
        }
        // Whether the block that a line is in opened with an alarm.
        let blocks = texts.iter().zip(lines).scan(0.0, |alarmed, (text, line)| {
            let opens = !text.is_empty() && !text.starts_with([' ', '\t']);
            *alarmed = if line.kinds & 1 << ALARM != 0 { 1.0 } else { *alarmed * f32::from(!opens) };
            Some(*alarmed)
        });
        self.add(blocks);
    }

    fn add_place(&mut self, texts: &[&str], lines: &[&Template]) {
        let (length, is) = (lines.len(), |at: usize, kind: usize| lines[at].kinds & 1 << kind != 0);
        let nearness = |distance: f32, scale: f32| scale / (scale + distance);
        self.add((0..length).map(|at| at as f32 / length as f32));
        self.add((0..length).map(|at| nearness(at as f32, 20.0)));
        let to_end = reversed(
            texts
                .iter()
                .rev()
                .scan(0, |bytes, text| Some(std::mem::replace(bytes, *bytes + text.len().min(300) + 1) as f32))
                .collect(),
        );
        [500.0, 4000.0, 30_000.0]
            .into_iter()
            .for_each(|scale| self.add(to_end.iter().map(|bytes| nearness(*bytes, scale))));
        for kind in [ALARM, 1, FAILED_EXIT] {
            let before: Vec<f32> = (0..length)
                .scan(0.0, |count, at| Some(std::mem::replace(count, *count + f32::from(is(at, kind)))))
                .collect();
            let total = before.last().copied().unwrap_or(0.0);
            self.add(before.iter().map(|count| nearness(*count, 3.0)));
            self.add(before.iter().map(|count| nearness(total - count, 3.0)));
        }
        // A CI log is a row of commands. The failure is in one that ended badly, and mostly near its end.
        let mut sections = vec![(true, 0.0); length];
        for at in (0..length.saturating_sub(1)).rev() {
            let (failed, distance) = sections[at + 1];
            sections[at] = match () {
                () if is(at, FAILED_EXIT) => (true, 0.0),
                () if is(at, CLEAN_EXIT) || is(at + 1, COMMAND) => (false, 0.0),
                () => (failed, distance + 1.0),
            };
        }
        self.add(sections.iter().map(|(failed, _)| f32::from(*failed)));
        [10.0, 60.0, 400.0].into_iter().for_each(|scale| {
            self.add(sections.iter().map(|(failed, distance)| f32::from(*failed) * nearness(*distance, scale)))
        });
        self.add(std::iter::repeat_n(1.0, length));
    }
}
