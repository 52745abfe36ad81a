//! Reduces a log line to its template, and describes the template by its kinds and its words.
//!
//! Lines that differ only in numbers, hashes, spacing or letter case have the same template, so the costly work is
//! done once for all of them. The scorer must be trained again after any change to what this module computes.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

/// The number of buckets that words and pairs of words are hashed into.
pub const BUCKETS: usize = 1 << 16;
/// Only this much of the start of a line is read.
const MAX_TEMPLATE_BYTES: usize = 200;
/// A run of at least this many hexadecimal digits is taken for a hash or an id.
const MIN_HASH_LENGTH: usize = 7;

/// A pattern for each kind of line. They are matched against the template, in which `1` is any number other than 0.
pub const KINDS: [&str; 16] = [
    // Mentions a failure anywhere.
    r"(error|errors|exception|fail|failed|failure|failures|failing|fatal|panic|panicked|traceback|aborted|aborting|segmentation|assert|assertion)\b|not ok|\xe2\x9c[\x95-\x98]|\xc3\x97",
    // Reports a failure, as in `error: …`.
    r"^\W*(\w+\W+){0,2}?(\w*error|\w*exception|fail|failed|failure|fatal|panic|traceback)\b|:1:? (fatal )?error|^\W*1\) |^e ",
    // Explains what went wrong.
    r"\b(expected|actual|got|received|cannot|can't|couldn't|could not|unable|denied|undefined|missing|invalid|timeout|timed out|refused|mismatch|unexpected|not found|no such|killed|stalled|terminated|exceeded|does not|doesn't|should|must|required?|unknown)\b",
    // Says that a command or a build ended badly.
    r"exit(ed)? (with|code|status)\D{0,12}1|\*\*\* .*error|build (failed|has been (stopped|terminated))|no output has been received|npm err!",
    // Names a place in a source file.
    r"\w\.\w{1,5}[:(\[]1|\bline 1",
    // Counts failures.
    r"\b1 (\w+ )?(failed|failures?|failing|errors?|problems?|offenses?)\b|(failed|failures|errors)[:=] ?1",
    // Reports success.
    r"\b(ok|pass|passed|success|successful|successfully|done)\b|\xe2\x9c[\x93\x94]",
    // Reports progress.
    r"\b(download|install|compil|fetch|unpack|extract|resolv|collect|preparing|selecting|setting up|cloning|cache|upload|copying|creating|building)",
    // Echoes a command.
    r"^\$ ",
    // Warns.
    r"\b(warn|warning|warnings|deprecat\w+|note|notice)\b",
    // Is a frame of a stack trace.
    r"^(at |from |file .*, line |#?[01]:? +\S+$)",
    // Says that a command ended well.
    r"exited with 0",
    // Counts no failures.
    r"\b0 (failed|failures?|errors?)\b|(failed|failures|errors)[:=] ?0",
    // Belongs to a diff.
    r"^([-+<>]|@@)",
    // Has only punctuation.
    r"^\W+$",
    // Contains a URL.
    r"https?://",
];
// Indexes into `KINDS`.
pub const MENTIONS_FAILURE: usize = 0;
pub const REPORTS_FAILURE: usize = 1;
pub const FAILED_EXIT: usize = 3;
pub const COMMAND: usize = 8;
pub const CLEAN_EXIT: usize = 11;

static KIND_SET: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSetBuilder::new(KINDS).unicode(false).dfa_size_limit(16 << 20).build().expect("the patterns are valid")
});

/// The set of kinds that a template matches.
#[derive(Clone, Copy)]
pub struct Kinds(u32);

impl Kinds {
    pub fn of(template: &[u8]) -> Self {
        Self(KIND_SET.matches(template).iter().map(|kind| 1 << kind).sum())
    }

    pub fn contains(self, kind: usize) -> bool {
        self.0 & (1 << kind) != 0
    }
}

/// Returns the template of a line: in lower case, with single spaces, and with each number or hash replaced by 1.
/// A lone 0 is kept, because "0 failed" means something else than "3 failed".
pub fn normalize(line: &str) -> Vec<u8> {
    let line = line.trim().as_bytes();
    let line = &line[..line.len().min(MAX_TEMPLATE_BYTES)];
    let mut template = Vec::with_capacity(line.len());
    for run in line.chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit()) {
        let is_hash = run.len() >= MIN_HASH_LENGTH && run[0].is_ascii_hexdigit() && run.iter().any(u8::is_ascii_digit);
        if is_hash {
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

/// Returns two buckets for each word of a template: one for the word, and one for the pair that it ends.
pub fn ngrams(template: &[u8]) -> Vec<u32> {
    const FNV_OFFSET_BASIS: u32 = 0x811c_9dc5;
    let bucket = |hash: u32| (hash ^ (hash >> 16)) % BUCKETS as u32;
    // A word is a run of letters, of non-ASCII bytes, or of one repeated symbol.
    let words = template
        .chunk_by(|a, b| (a.is_ascii_alphabetic() && b.is_ascii_alphabetic()) || a == b || (*a > 127 && *b > 127));

    let mut ngrams = Vec::with_capacity(template.len() / 2);
    let mut pair_seed = 1;
    for word in words.filter(|word| word[0] != b' ') {
        let word_hash = fnv1a(FNV_OFFSET_BASIS, word);
        ngrams.extend([bucket(word_hash), bucket(fnv1a(pair_seed, word))]);
        pair_seed = word_hash.rotate_left(7);
    }
    ngrams
}

/// Returns the bucket of a template's first two words, or of its only word, from the result of [`ngrams`].
pub fn prefix_bucket(ngrams: &[u32]) -> u32 {
    ngrams.get(3).or(ngrams.first()).copied().unwrap_or(0)
}

fn fnv1a(seed: u32, bytes: &[u8]) -> u32 {
    const FNV_PRIME: u32 = 0x0100_0193;
    bytes.iter().fold(seed, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(FNV_PRIME))
}
