//! Collects a command's output in bounded memory, cleaned and masked.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::write_private;
use crate::redact::{LineStream, Redactor};
use crate::text::{self, Cleaner};

const HEAD_BYTES: usize = 12 << 20;
const HEAD_LINES: usize = 250_000;
/// Bounds the time spent on output that cleans down to little, such as binary data.
const HEAD_RAW_BYTES: usize = 48 << 20;
const TAIL_BYTES: usize = 128 << 10;

pub struct Capture {
    redactor: Redactor,
    cleaner: Cleaner,
    masker: LineStream,
    head: Arc<String>,
    head_lines: usize,
    /// Once the head is full: the last raw bytes, and how many went before them.
    overflow: Option<(VecDeque<u8>, u64)>,
    pub raw_bytes: u64,
    file: Option<PathBuf>,
    /// The text has moved to `file`.
    stored: bool,
}

impl Capture {
    pub fn new(redactor: Redactor, file: Option<PathBuf>) -> Self {
        let masker = LineStream::new(redactor.clone());
        Self {
            redactor,
            cleaner: Cleaner::default(),
            masker,
            head: Arc::default(),
            head_lines: 0,
            overflow: None,
            raw_bytes: 0,
            file,
            stored: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.raw_bytes += bytes.len() as u64;
        if let Some((tail, dropped)) = &mut self.overflow {
            tail.extend(bytes);
            let excess = tail.len().saturating_sub(TAIL_BYTES);
            tail.drain(..excess);
            *dropped += excess as u64;
            return;
        }
        let lines = self.cleaner.feed(bytes);
        self.head_lines += lines.bytes().filter(|byte| *byte == b'\n').count();
        Arc::make_mut(&mut self.head).push_str(&self.masker.mask(&lines));
        if self.head.len() > HEAD_BYTES || self.head_lines > HEAD_LINES || self.raw_bytes > HEAD_RAW_BYTES as u64 {
            self.overflow = Some((self.cleaner.unfinished_line().bytes().collect(), 0));
        }
    }

    /// What follows the head. A running command's last word is held back, as it may be half a secret.
    fn rest(&self, running: bool) -> String {
        let last_line = |masker: &mut LineStream, line: &str| {
            if running { masker.preview(line).into_owned() } else { masker.mask(line).into_owned() }
        };
        let Some((tail, dropped)) = &self.overflow else {
            return last_line(&mut self.masker.clone(), self.cleaner.unfinished_line());
        };
        let tail: Vec<u8> = tail.iter().copied().collect();
        // Starting inside a word could show the end of a secret.
        let boundary = |separators: &[u8]| tail.iter().position(|byte| separators.contains(byte)).map(|at| at + 1);
        let cut = if *dropped == 0 { 0 } else { boundary(b"\n").or_else(|| boundary(b" \r")).unwrap_or(tail.len()) };
        let (mut cleaner, mut masker) = (Cleaner::default(), LineStream::new(self.redactor.clone()));
        let gap = if *dropped == 0 {
            String::new()
        } else {
            format!("[… {} of output omitted …]\n", text::size(dropped + cut as u64))
        };
        gap + &masker.mask(&cleaner.feed(&tail[cut..])) + &last_line(&mut masker, cleaner.unfinished_line())
    }

    pub fn tail(&self, bytes: usize) -> String {
        let end = text::tail(&self.head, bytes).to_owned() + &self.rest(true);
        text::tail(&end, bytes).to_owned()
    }

    pub fn text(&self) -> Arc<String> {
        match self.file.as_ref().filter(|_| self.stored) {
            Some(file) => Arc::new(
                std::fs::read_to_string(file)
                    .unwrap_or_else(|error| format!("[the stored output cannot be read: {error}]")),
            ),
            None => Some(self.rest(true))
                .filter(|rest| !rest.is_empty())
                .map_or(self.head.clone(), |rest| Arc::new(self.head.to_string() + &rest)),
        }
    }

    /// Moves long output to its file, keeping only the end in memory.
    pub fn finish(&mut self) {
        let rest = self.rest(false);
        (self.overflow, self.cleaner) = (None, Cleaner::default());
        Arc::make_mut(&mut self.head).push_str(&rest);
        if let Some(file) = self.file.as_ref().filter(|_| self.head.len() > 2000) {
            self.stored = write_private(file, self.head.as_bytes())
                .inspect_err(|error| tracing::warn!(%error, "cannot store output"))
                .is_ok();
        }
        if self.stored {
            self.head = Arc::new(text::tail(&self.head, 16 << 10).to_owned());
        }
    }
}
