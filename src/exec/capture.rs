//! Collects a command's output in bounded memory, without escape sequences and with secrets masked.
//!
//! The first part, the head, is kept whole. What comes after it goes to an [`Overflow`].

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::overflow::{Overflow, Rendered};
use crate::config::create_private_dir;
use crate::logging::LogError;
use crate::text::redact::{LineStream, Redactor};
use crate::text::{self, Cleaner};

const MAX_HEAD_BYTES: usize = 12 << 20;
const MAX_HEAD_LINES: usize = 250_000;
/// This bounds the time spent on output of which cleaning leaves little, such as binary data.
const MAX_HEAD_RAW_BYTES: u64 = 48 << 20;
/// Of a finished output that is stored in a file, this much stays in memory.
const MAX_RESIDENT_BYTES: usize = 16 << 10;

/// The output of one command.
pub struct Capture {
    redactor: Redactor,
    /// How much the redactor knew when the first output was masked.
    known_at_first_output: Option<usize>,
    cleaner: Cleaner,
    masker: LineStream,
    head: Arc<String>,
    head_lines: usize,
    overflow: Option<Overflow>,
    raw_bytes: u64,
    file: Option<PathBuf>,
    /// How much of the head has been written to `file`.
    saved_bytes: usize,
    /// Whether the whole text is only in `file`, and `head` holds just its end.
    is_moved_to_file: bool,
}

impl Capture {
    /// If there is a `file`, the output is also stored in it.
    pub fn new(redactor: Redactor, file: Option<PathBuf>) -> Self {
        Self {
            masker: LineStream::new(redactor.clone()),
            redactor,
            known_at_first_output: None,
            cleaner: Cleaner::default(),
            head: Arc::default(),
            head_lines: 0,
            overflow: None,
            raw_bytes: 0,
            file,
            saved_bytes: 0,
            is_moved_to_file: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.raw_bytes += bytes.len() as u64;
        if let Some(overflow) = &mut self.overflow {
            overflow.feed(bytes);
            return;
        }
        self.known_at_first_output.get_or_insert_with(|| self.redactor.known_count());
        let lines = self.cleaner.feed(bytes);
        self.head_lines += lines.bytes().filter(|byte| *byte == b'\n').count();
        Arc::make_mut(&mut self.head).push_str(&self.masker.mask(&lines));
        if self.head.len() > MAX_HEAD_BYTES || self.head_lines > MAX_HEAD_LINES || self.raw_bytes > MAX_HEAD_RAW_BYTES {
            self.overflow = Some(Overflow::new(self.redactor.clone(), self.cleaner.unfinished_line()));
        }
    }

    /// Returns how many bytes the command has written.
    pub fn raw_bytes(&self) -> u64 {
        self.raw_bytes
    }

    fn after_head(&self) -> Rendered {
        match &self.overflow {
            Some(overflow) => overflow.render(),
            None => Rendered::new(String::new(), self.cleaner.unfinished_line(), self.masker.clone()),
        }
    }

    /// Returns at most the last `bytes` of the text.
    pub fn tail(&self, bytes: usize) -> String {
        let end = text::tail(&self.head, bytes).to_owned() + &self.after_head().while_running();
        text::tail(&end, bytes).to_owned()
    }

    pub fn text(&self) -> Arc<String> {
        if self.is_moved_to_file
            && let Some(file) = &self.file
        {
            let stored = fs::read_to_string(file);
            return Arc::new(stored.unwrap_or_else(|error| format!("[the stored output cannot be read: {error}]")));
        }
        let rest = self.after_head().while_running();
        if rest.is_empty() { self.head.clone() } else { Arc::new(self.head.to_string() + &rest) }
    }

    /// Brings the file up to date, so that a `kill -9` loses nothing that was shown.
    pub fn save(&mut self) {
        let Some(file) = &self.file else { return };
        if self.is_moved_to_file || self.saved_bytes >= self.head.len() {
            return;
        }
        match self.append_to(file).log_error("cannot store a command's output") {
            Some(()) => self.saved_bytes = self.head.len(),
            None => self.file = None,
        }
    }

    fn append_to(&self, path: &Path) -> io::Result<()> {
        if let Some(folder) = path.parent() {
            create_private_dir(folder)?;
        }
        let is_first = self.saved_bytes == 0;
        let mut file =
            File::options().write(true).create(true).truncate(is_first).append(!is_first).mode(0o600).open(path)?;
        file.write_all(&self.head.as_bytes()[self.saved_bytes..])
    }

    /// Completes the text when the command has ended. Of a long output that is stored, only the end stays in memory.
    pub fn finish(&mut self) {
        let rest = self.after_head().when_finished();
        self.overflow = None;
        self.cleaner = Cleaner::default();
        Arc::make_mut(&mut self.head).push_str(&rest);
        // The command may have printed a value first, and saved it in a secret file later.
        if self.known_at_first_output != Some(self.redactor.known_count()) {
            self.head = Arc::new(self.redactor.mask(&self.head).into_owned());
            self.saved_bytes = 0;
        }
        self.save();
        if self.saved_bytes > MAX_RESIDENT_BYTES && self.file.is_some() {
            self.head = Arc::new(text::tail(&self.head, MAX_RESIDENT_BYTES).to_owned());
            self.is_moved_to_file = true;
        }
    }
}
