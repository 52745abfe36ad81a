//! What is kept of a very long output after its head: the end, and the passages that report a failure.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use crate::text::redact::{LineStream, Redactor};
use crate::text::{self, Cleaner};

/// At least this much of the end is kept.
const TAIL_BYTES: usize = 128 << 10;
const MAX_PASSAGES_BYTES: usize = 256 << 10;
/// A passage goes on for this long after the word that marks a failure.
const PASSAGE_BYTES: usize = 2000;

/// This holds only literal words, so that gigabytes are searched quickly.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"FAIL|panicked|Traceback|Error:|error:|error\[|error TS|not ok |● ").expect("the pattern is valid")
});

/// The output that follows the head.
pub struct Overflow {
    redactor: Redactor,
    /// The passages about failures, cleaned and masked, with a note for each gap.
    passages: String,
    /// How many bytes were dropped since the last passage.
    dropped_bytes: u64,
    /// The latest bytes, as the command wrote them.
    tail: Vec<u8>,
    /// If the tail starts inside a line, its first word could be the end of a secret.
    starts_mid_line: bool,
}

/// Cleaned output whose last line has no newline yet, and so has not been masked.
pub struct Rendered {
    masked_lines: String,
    unfinished_line: String,
    masker: LineStream,
}

impl Rendered {
    pub fn new(masked_lines: String, unfinished_line: &str, masker: LineStream) -> Self {
        Self { masked_lines, unfinished_line: unfinished_line.to_owned(), masker }
    }

    /// Returns the text without its last word, which may be the first half of a secret.
    pub fn while_running(self) -> String {
        self.masked_lines + &self.masker.preview(&self.unfinished_line)
    }

    pub fn when_finished(mut self) -> String {
        self.masked_lines + &self.masker.mask(&self.unfinished_line)
    }
}

impl Overflow {
    pub fn new(redactor: Redactor, unfinished_line: &str) -> Self {
        let tail = unfinished_line.into();
        Self { redactor, passages: String::new(), dropped_bytes: 0, tail, starts_mid_line: false }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
        if self.tail.len() < 2 * TAIL_BYTES {
            return;
        }
        let mut tail = std::mem::take(&mut self.tail);
        let excess = tail.len() - TAIL_BYTES;
        match tail[..excess].rfind_byte(b'\n') {
            Some(last_newline) => {
                let start = if self.starts_mid_line { tail.find_byte(b'\n').unwrap_or(last_newline) } else { 0 };
                self.dropped_bytes += start as u64;
                self.keep_failures(&tail[start..=last_newline]);
                tail.drain(..=last_newline);
                self.starts_mid_line = false;
            }
            None => {
                self.dropped_bytes += excess as u64;
                tail.drain(..excess);
                self.starts_mid_line = true;
            }
        }
        self.tail = tail;
    }

    /// Keeps the passages of `lines` that report a failure, and counts the rest as dropped.
    fn keep_failures(&mut self, mut lines: &[u8]) {
        while self.passages.len() < MAX_PASSAGES_BYTES
            && let Some(word) = FAILURE.find(lines)
        {
            let start = lines[..word.start()].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
            let min_end = lines.len().min(word.end() + PASSAGE_BYTES);
            let end = lines[min_end..].find_byte(b'\n').map_or(lines.len(), |newline| min_end + newline + 1);
            self.passages += &gap_note(std::mem::take(&mut self.dropped_bytes) + start as u64);
            self.passages += &self.redactor.mask(&Cleaner::default().feed(&lines[start..end]));
            lines = &lines[end..];
        }
        self.dropped_bytes += lines.len() as u64;
    }

    /// Returns the passages and the tail as text.
    pub fn render(&self) -> Rendered {
        let mut start = 0;
        if self.starts_mid_line {
            start = self.tail.find_byteset(b"\n\r ").map_or(self.tail.len(), |space| space + 1);
        }
        let mut cleaner = Cleaner::default();
        let mut masker = LineStream::new(self.redactor.clone());
        let mut lines = self.passages.clone() + &gap_note(self.dropped_bytes + start as u64);
        lines += &masker.mask(&cleaner.feed(&self.tail[start..]));
        Rendered::new(lines, cleaner.unfinished_line(), masker)
    }
}

fn gap_note(bytes: u64) -> String {
    if bytes == 0 { String::new() } else { format!("[… {} of output omitted …]\n", text::size(bytes)) }
}
