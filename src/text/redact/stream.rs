//! Masks text that arrives in pieces.

use std::borrow::Cow;
use std::ops::Range;

use super::{MASK, Origin, Redactor, replace};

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
        replace(lines, &self.find(lines))
    }

    /// Returns what can be shown of a line that is still being written.
    pub fn preview<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let word = line.rsplit(' ').next().unwrap_or_default();
        let is_progress_bar = !word.bytes().any(|byte| byte.is_ascii_alphabetic()) && word.contains(['%', '.', ']']);
        self.clone().mask(if is_progress_bar { line } else { self.settled(line) })
    }

    fn find(&mut self, lines: &str) -> Vec<Range<usize>> {
        self.redactor.find_in(lines, Origin::Lines, &mut self.in_private_key)
    }

    fn settled<'a>(&self, line: &'a str) -> &'a str {
        self.redactor.matcher().settled(line)
    }
}

/// Masks pieces of any size, holding back an ending that may be the start of a secret.
pub struct TextStream {
    lines: LineStream,
    line: String,
    /// How much of `line` has been given out, as it is or as a mask.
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
        let end = self.lines.settled(&self.line).len();
        if end > self.given {
            let secrets = self.lines.clone().find(&self.line);
            shown += &self.give(end, &secrets);
        }
        shown
    }

    /// Returns the masked text that was held back.
    pub fn finish(&mut self) -> String {
        let secrets = self.lines.find(&self.line);
        let shown = self.give(self.line.len(), &secrets);
        self.line.clear();
        self.given = 0;
        shown
    }

    /// Gives out the line up to `end`, with masks in place of `secrets`.
    fn give(&mut self, end: usize, secrets: &[Range<usize>]) -> String {
        let mut shown = String::new();
        for secret in secrets.iter().filter(|secret| secret.start < end) {
            if secret.end > self.given {
                shown += &self.line[self.given..secret.start.max(self.given)];
                shown += MASK;
                self.given = secret.end;
            }
        }
        if self.given < end {
            shown += &self.line[self.given..end];
            self.given = end;
        }
        shown
    }
}
