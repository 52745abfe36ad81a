//! Collects a command's output in bounded memory, cleaned and masked.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::overflow::Overflow;
use crate::config::create_private_dir;
use crate::text::redact::{LineStream, Redactor};
use crate::text::{self, Cleaner};

const HEAD_BYTES: usize = 12 << 20;
const HEAD_LINES: usize = 250_000;
/// Bounds the time spent on output that cleans down to little, such as binary data.
const HEAD_RAW_BYTES: usize = 48 << 20;
/// What stays in memory of a stored output.
const KEPT_BYTES: usize = 16 << 10;

pub struct Capture {
    redactor: Redactor,
    cleaner: Cleaner,
    masker: LineStream,
    head: Arc<String>,
    head_lines: usize,
    overflow: Option<Overflow>,
    pub raw_bytes: u64,
    file: Option<PathBuf>,
    /// How much of the head is in `file`.
    written: usize,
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
            written: 0,
            stored: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.raw_bytes += bytes.len() as u64;
        if let Some(overflow) = &mut self.overflow {
            return overflow.feed(bytes);
        }
        let lines = self.cleaner.feed(bytes);
        self.head_lines += lines.bytes().filter(|byte| *byte == b'\n').count();
        Arc::make_mut(&mut self.head).push_str(&self.masker.mask(&lines));
        if self.head.len() > HEAD_BYTES || self.head_lines > HEAD_LINES || self.raw_bytes > HEAD_RAW_BYTES as u64 {
            self.overflow = Some(Overflow::new(self.redactor.clone(), self.cleaner.unfinished_line()));
        }
    }

    /// What follows the head. A running command's last word is held back, as it may be half a secret.
    fn rest(&self, running: bool) -> String {
        let last_line = |masker: &mut LineStream, line: &str| {
            if running { masker.preview(line).into_owned() } else { masker.mask(line).into_owned() }
        };
        let Some((lines, cleaner, mut masker)) = self.overflow.as_ref().map(Overflow::text) else {
            return last_line(&mut self.masker.clone(), self.cleaner.unfinished_line());
        };
        lines + &last_line(&mut masker, cleaner.unfinished_line())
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

    /// Brings the file up to date, so that a `kill -9` loses nothing that was shown.
    pub fn save(&mut self) {
        let Some(path) = self.file.as_ref().filter(|_| !self.stored && self.written < self.head.len()) else { return };
        let append = || -> io::Result<()> {
            path.parent().map(create_private_dir).transpose()?;
            let is_first = self.written == 0;
            let mut file =
                File::options().write(true).create(true).truncate(is_first).append(!is_first).mode(0o600).open(path)?;
            file.write_all(&self.head.as_bytes()[self.written..])
        };
        match append() {
            Ok(()) => self.written = self.head.len(),
            Err(error) => {
                tracing::warn!(%error, "cannot store output");
                self.file = None;
            }
        }
    }

    /// Of a long output that is stored, only the end stays in memory.
    pub fn finish(&mut self) {
        let rest = self.rest(false);
        (self.overflow, self.cleaner) = (None, Cleaner::default());
        Arc::make_mut(&mut self.head).push_str(&rest);
        self.save();
        if self.written > KEPT_BYTES && self.file.is_some() {
            (self.head, self.stored) = (Arc::new(text::tail(&self.head, KEPT_BYTES).to_owned()), true);
        }
    }
}
