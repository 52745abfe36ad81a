//! Masks text that arrives in pieces.

use std::borrow::Cow;

use super::{Redactor, replace};

/// Masks whole lines, remembering that a private key spans several.
#[derive(Clone)]
pub struct LineStream {
    redactor: Redactor,
    in_private_key: bool,
}

impl LineStream {
    pub fn new(redactor: Redactor) -> Self {
        Self { redactor, in_private_key: false }
    }

    pub fn mask<'a>(&mut self, lines: &'a str) -> Cow<'a, str> {
        replace(lines, &self.redactor.find_continuing(lines, &mut self.in_private_key))
    }

    /// Returns what can be shown of a line that is still being written.
    pub fn preview<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let word = line.rsplit(' ').next().unwrap_or_default();
        let is_progress_bar = !word.bytes().any(|byte| byte.is_ascii_alphabetic()) && word.contains(['%', '.', ']']);
        self.peek(if is_progress_bar { line } else { self.redactor.settled(line) })
    }

    fn peek<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut in_private_key = self.in_private_key;
        replace(text, &self.redactor.find_continuing(text, &mut in_private_key))
    }
}

/// Masks pieces of any size, holding back an ending that may be the start of a secret.
pub struct TextStream {
    lines: LineStream,
    line: String,
    /// How much of the masked `line` has been given out.
    given: usize,
}

impl TextStream {
    pub fn new(redactor: Redactor) -> Self {
        Self { lines: LineStream::new(redactor), line: String::new(), given: 0 }
    }

    /// Takes the next piece, and returns the masked text that is safe to show.
    pub fn push(&mut self, piece: &str) -> String {
        let mut shown = String::new();
        for part in piece.split_inclusive('\n') {
            self.line.push_str(part);
            if part.ends_with('\n') {
                shown += &self.finish();
            }
        }
        let settled = self.lines.peek(self.lines.redactor.settled(&self.line));
        shown += settled.get(self.given..).unwrap_or_default();
        self.given = self.given.max(settled.len());
        shown
    }

    /// Returns the masked text that was held back.
    pub fn finish(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        let given = std::mem::take(&mut self.given);
        self.lines.mask(&line).get(given..).unwrap_or_default().to_owned()
    }
}
