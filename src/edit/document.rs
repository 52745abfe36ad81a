//! A text file as lines of bytes. Lines that an edit does not change are never re-encoded.

use std::borrow::Cow;
use std::ops::Range;

use super::runs::changed_runs;
use crate::text;
use crate::text::redact::{MASK, Redactor};

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    /// UTF-8, or any other encoding that extends ASCII.
    Plain,
    Utf8Bom,
    Utf16 {
        big_endian: bool,
    },
}

/// The lines of a text file, and the encoding to write them back in.
#[derive(Clone, Debug)]
pub struct Document {
    encoding: Encoding,
    /// The content without its byte order mark. UTF-16 is held as UTF-8.
    body: Vec<u8>,
}

/// A document's lines as text, without their endings. They are kept in one string, as a string for each line would
/// take several times the file's size.
pub struct TextLines {
    joined: String,
    count: usize,
}

impl TextLines {
    pub fn lines(&self) -> Vec<&str> {
        let mut lines = Vec::with_capacity(self.count);
        lines.extend(self.joined.split('\n').take(self.count));
        lines
    }
}

/// New lines, without endings, that take the place of a range of a document's lines.
#[derive(Clone, Debug)]
pub struct Replacement {
    pub range: Range<usize>,
    pub lines: Vec<String>,
}

impl Replacement {
    /// Whether it replaces the last of these lines with the same text.
    pub(super) fn repeats_end(&self, lines: &[&str]) -> bool {
        self.range.end == lines.len() && lines[self.range.clone()] == self.lines
    }
}

/// The `\n` or `\r\n` at the end of a line, or nothing.
pub fn line_ending(line: &[u8]) -> &'static [u8] {
    match line {
        [.., b'\r', b'\n'] => b"\r\n",
        [.., b'\n'] => b"\n",
        _ => b"",
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    &line[..line.len() - line_ending(line).len()]
}

impl Document {
    /// Returns `None` for binary data.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        match encoding_rs::Encoding::for_bom(bytes) {
            None if text::is_binary(bytes) => None,
            None => Some(Self::new(Encoding::Plain, bytes)),
            Some((encoding, bom_length)) if encoding == encoding_rs::UTF_8 => {
                Some(Self::new(Encoding::Utf8Bom, &bytes[bom_length..]))
            }
            Some((utf16, bom_length)) => {
                let text = utf16.decode_without_bom_handling_and_without_replacement(&bytes[bom_length..])?;
                Some(Self::new(Encoding::Utf16 { big_endian: utf16 == encoding_rs::UTF_16BE }, text.as_bytes()))
            }
        }
    }

    /// A document without lines, which is written as plain UTF-8.
    pub fn empty() -> Self {
        Self { encoding: Encoding::Plain, body: Vec::new() }
    }

    fn new(encoding: Encoding, body: &[u8]) -> Self {
        Self { encoding, body: body.to_vec() }
    }

    fn split(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.body.split_inclusive(|byte| *byte == b'\n')
    }

    /// Each line with its ending.
    pub fn lines(&self) -> Vec<&[u8]> {
        let mut lines = Vec::with_capacity(self.line_count());
        lines.extend(self.split());
        lines
    }

    pub fn line_count(&self) -> usize {
        self.split().count()
    }

    /// The file's content in its original encoding.
    pub fn into_bytes(self) -> Vec<u8> {
        let body = self.body;
        match self.encoding {
            Encoding::Plain => body,
            Encoding::Utf8Bom => [UTF8_BOM, &body[..]].concat(),
            Encoding::Utf16 { big_endian } => {
                let text = String::from_utf8_lossy(&body);
                let units = std::iter::once(0xfeff).chain(text.encode_utf16());
                units.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect()
            }
        }
    }

    pub fn same_encoding(&self, other: &Self) -> bool {
        self.encoding == other.encoding
    }

    /// A document with these lines and this one's encoding.
    pub fn with_lines(&self, lines: &[&[u8]]) -> Self {
        Self { encoding: self.encoding, body: lines.concat() }
    }

    pub fn is_unicode(&self) -> bool {
        str::from_utf8(&self.body).is_ok()
    }

    pub fn ends_with_newline(&self) -> bool {
        self.body.last().is_none_or(|byte| *byte == b'\n')
    }

    pub fn text(&self) -> TextLines {
        TextLines { joined: self.joined_text(), count: self.line_count() }
    }

    /// The text with secrets masked, as the model and the user see it.
    pub fn masked_text(&self, redactor: &Redactor) -> TextLines {
        let mut text = self.text();
        if let Cow::Owned(masked) = redactor.mask(&text.joined) {
            text.joined = masked;
        }
        text
    }

    /// Each line as a string of its own, without its ending.
    pub fn texts(&self) -> Vec<String> {
        self.text().lines().into_iter().map(str::to_owned).collect()
    }

    /// Like [`Self::texts`], with secrets masked.
    pub fn masked_lines(&self, redactor: &Redactor) -> Vec<String> {
        self.masked_text(redactor).lines().into_iter().map(str::to_owned).collect()
    }

    fn joined_text(&self) -> String {
        let mut text = String::with_capacity(self.body.len() + 1);
        for line in self.split() {
            text += &String::from_utf8_lossy(without_ending(line));
            text.push('\n');
        }
        text.pop();
        text
    }

    /// Applies replacements, which must be in order and must not overlap.
    ///
    /// `final_newline` says whether the result ends with a newline. With `None`, it does if this document does.
    pub fn replace(
        &self,
        replacements: &[Replacement],
        final_newline: Option<bool>,
        redactor: &Redactor,
    ) -> Result<Self, String> {
        let usual_ending = self.usual_ending();
        let old = self.lines();
        let masked_text = self.masked_text(redactor);
        let encoder = LineEncoder {
            document: self,
            lines: &old,
            masked: masked_text.lines(),
            is_unicode: self.is_unicode(),
            redactor,
        };
        let mut body = Vec::with_capacity(self.body.len() + 2);
        let copy = |body: &mut Vec<u8>, lines: &[&[u8]]| {
            for line in lines {
                body.extend_from_slice(line);
                if !line.ends_with(b"\n") {
                    body.extend_from_slice(usual_ending);
                }
            }
        };
        let mut copied_to = 0;
        for Replacement { range, lines: new } in replacements {
            let new: Vec<&str> = new.iter().map(String::as_str).collect();
            // Lines that come back unchanged keep their bytes, whatever they looked like to the model.
            for run in changed_runs(&encoder.masked[range.clone()], &new) {
                let removed = range.start + run.old.start..range.start + run.old.end;
                copy(&mut body, &old[copied_to..removed.start]);
                for (offset, line) in new[run.new].iter().enumerate() {
                    // A new line ends like the line that it replaces or follows.
                    let neighbour = (removed.start + offset).min(removed.end.saturating_sub(1));
                    let ending = old.get(neighbour).map_or(usual_ending, |line| line_ending(line));
                    body.extend_from_slice(encoder.encode(line, range.clone())?.as_bytes());
                    body.extend_from_slice(if ending.is_empty() { usual_ending } else { ending });
                }
                copied_to = removed.end;
            }
        }
        copy(&mut body, &old[copied_to..]);
        if !final_newline.unwrap_or(self.ends_with_newline()) {
            body.truncate(without_ending(&body).len());
        }
        Ok(Self { encoding: self.encoding, body })
    }

    /// The ending of the last line that has one.
    fn usual_ending(&self) -> &'static [u8] {
        self.split().map(line_ending).rfind(|ending| !ending.is_empty()).unwrap_or(b"\n")
    }
}

/// Turns a line that the model wrote into the line to store.
struct LineEncoder<'a> {
    document: &'a Document,
    lines: &'a [&'a [u8]],
    masked: Vec<&'a str>,
    is_unicode: bool,
    redactor: &'a Redactor,
}

/// A secret in a line, and the text between it and the previous secret or the start of the line.
struct LabelledSecret<'a> {
    label: &'a str,
    value: String,
}

impl LineEncoder<'_> {
    /// A mask in `line` stands for the secret that followed the same text in the `replaced` lines.
    fn encode(&self, line: &str, replaced: Range<usize>) -> Result<String, String> {
        if !self.is_unicode && !line.is_ascii() {
            return Err(
                "the file is not UTF-8, so a changed line must be plain ASCII or it would mix encodings".to_owned()
            );
        }
        if !line.contains(MASK) || bstr::ByteSlice::contains_str(&self.document.body[..], MASK) {
            return Ok(line.to_owned());
        }
        let secrets = self.secrets_in(replaced);
        let mut restored = String::new();
        let mut rest = line;
        while let Some((before, after)) = rest.split_once(MASK) {
            let matching: Vec<_> = secrets.iter().filter(|secret| secret.label == before.trim()).collect();
            let [secret] = matching[..] else {
                return Err(format!(
                    "{MASK} stands for a secret that you cannot see and is never written; leave the text before it as it is, or use an environment variable"
                ));
            };
            restored += before;
            restored += &secret.value;
            rest = after;
        }
        Ok(restored + rest)
    }

    fn secrets_in(&self, lines: Range<usize>) -> Vec<LabelledSecret<'_>> {
        let mut secrets = Vec::new();
        for (line, masked) in self.lines[lines.clone()].iter().zip(&self.masked[lines]) {
            let text = String::from_utf8_lossy(without_ending(line));
            let found = self.redactor.find(&text);
            if found.len() == masked.matches(MASK).count() {
                for (before, range) in masked.split(MASK).zip(found) {
                    secrets.push(LabelledSecret { label: before.trim(), value: text[range].to_owned() });
                }
            }
        }
        secrets
    }
}
