//! What is kept of output past the stored head: its end, and the passages that tell of a failure.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use crate::text::redact::{LineStream, Redactor};
use crate::text::{self, Cleaner};

const TAIL_BYTES: usize = 128 << 10;
const MAX_SALVAGED: usize = 256 << 10;
/// What follows a failure's first line.
const PASSAGE_BYTES: usize = 2000;

/// Plain words only, so that gigabytes pass quickly.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"FAIL|panicked|Traceback|Error:|error:|error\[|error TS|not ok |● ").expect("the pattern is valid")
});

pub struct Overflow {
    redactor: Redactor,
    /// Cleaned and masked, with the gaps marked.
    salvaged: String,
    /// Since the last passage.
    dropped: u64,
    tail: Vec<u8>,
    /// Then `tail`'s first word could be the end of a secret.
    starts_mid_line: bool,
}

impl Overflow {
    pub fn new(redactor: Redactor, unfinished_line: &str) -> Self {
        Self { redactor, salvaged: String::new(), dropped: 0, tail: unfinished_line.into(), starts_mid_line: false }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
        if self.tail.len() < 2 * TAIL_BYTES {
            return;
        }
        let mut tail = std::mem::take(&mut self.tail);
        let excess = tail.len() - TAIL_BYTES;
        let line_end = tail[..excess].rfind_byte(b'\n');
        let cut = line_end.map_or(excess, |at| at + 1);
        let first = if self.starts_mid_line { tail[..cut].find_byte(b'\n').unwrap_or(cut) } else { 0 };
        let whole_lines = if line_end.is_some() { first..cut } else { cut..cut };
        self.dropped += whole_lines.start as u64;
        self.salvage(&tail[whole_lines]);
        tail.drain(..cut);
        (self.tail, self.starts_mid_line) = (tail, line_end.is_none());
    }

    fn salvage(&mut self, mut lines: &[u8]) {
        while self.salvaged.len() < MAX_SALVAGED
            && let Some(word) = FAILURE.find(lines)
        {
            let start = lines[..word.start()].rfind_byte(b'\n').map_or(0, |at| at + 1);
            let least = lines.len().min(word.end() + PASSAGE_BYTES);
            let end = lines[least..].find_byte(b'\n').map_or(lines.len(), |at| least + at + 1);
            self.salvaged += &gap(std::mem::take(&mut self.dropped) + start as u64);
            self.salvaged += &self.redactor.mask(&Cleaner::default().feed(&lines[start..end]));
            lines = &lines[end..];
        }
        self.dropped += lines.len() as u64;
    }

    /// The finished lines, and what the cleaner and the masker need for an unfinished one.
    pub fn text(&self) -> (String, Cleaner, LineStream) {
        let word_end = || self.tail.find_byteset(b"\n\r ").map_or(self.tail.len(), |at| at + 1);
        let cut = if self.starts_mid_line { word_end() } else { 0 };
        let (mut cleaner, mut masker) = (Cleaner::default(), LineStream::new(self.redactor.clone()));
        let end = masker.mask(&cleaner.feed(&self.tail[cut..])).into_owned();
        (format!("{}{}{end}", self.salvaged, gap(self.dropped + cut as u64)), cleaner, masker)
    }
}

fn gap(bytes: u64) -> String {
    if bytes == 0 { String::new() } else { format!("[… {} of output omitted …]\n", text::size(bytes)) }
}
