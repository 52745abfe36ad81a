//! A text file as lines of bytes. Lines that an edit does not change are never re-encoded.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::text;
use crate::text::redact::{MASK, Redactor};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    /// UTF-8, or any encoding that extends ASCII.
    Plain,
    Utf8Bom,
    Utf16 {
        big_endian: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Document {
    encoding: Encoding,
    /// Each with its ending. UTF-16 is held as UTF-8.
    pub lines: Vec<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub struct Replacement {
    pub range: Range<usize>,
    pub lines: Vec<String>,
}

/// A line diff. Past two seconds it is coarser, but still correct.
pub fn diff<T: Eq + std::hash::Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Patience, old, new, Some(Instant::now() + Duration::from_secs(2)))
}

/// The old and new range of each run of changed lines.
pub fn changed_runs<T: Eq + std::hash::Hash + Ord>(old: &[T], new: &[T]) -> Vec<(Range<usize>, Range<usize>)> {
    let (mut runs, mut at) = (Vec::<(Range<usize>, Range<usize>)>::new(), (0, 0));
    for op in diff(old, new) {
        let end = (at.0 + op.old_range().len(), at.1 + op.new_range().len());
        match runs.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some((old, new)) if (old.end, new.end) == at => (old.end, new.end) = end,
            _ => runs.push((at.0..end.0, at.1..end.1)),
        }
        at = end;
    }
    runs
}

pub fn split_ending(line: &[u8]) -> (&[u8], &[u8]) {
    let ending = if line.ends_with(b"\r\n") { 2 } else { usize::from(line.ends_with(b"\n")) };
    line.split_at(line.len() - ending)
}

impl Document {
    /// `None` for binary data.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let lines = |bytes: &[u8]| bytes.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
        match encoding_rs::Encoding::for_bom(bytes) {
            None => (!text::is_binary(bytes)).then(|| Self { encoding: Encoding::Plain, lines: lines(bytes) }),
            Some((_, 3)) => Some(Self { encoding: Encoding::Utf8Bom, lines: lines(&bytes[3..]) }),
            Some((utf16, mark)) => {
                let text = utf16.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
                Some(Self {
                    encoding: Encoding::Utf16 { big_endian: utf16 == encoding_rs::UTF_16BE },
                    lines: lines(text.as_bytes()),
                })
            }
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let body = self.lines.concat();
        match self.encoding {
            Encoding::Plain => body,
            Encoding::Utf8Bom => [b"\xef\xbb\xbf", &body[..]].concat(),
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

    pub fn with_lines(&self, lines: Vec<Vec<u8>>) -> Self {
        Self { encoding: self.encoding, lines }
    }

    pub fn is_unicode(&self) -> bool {
        self.lines.iter().all(|line| str::from_utf8(line).is_ok())
    }

    pub fn ends_with_newline(&self) -> bool {
        self.lines.last().is_none_or(|line| line.ends_with(b"\n"))
    }

    /// Each line without its ending.
    pub fn texts(&self) -> Vec<String> {
        self.lines.iter().map(|line| String::from_utf8_lossy(split_ending(line).0).into_owned()).collect()
    }

    /// The lines as the model and the user see them.
    pub fn shown(&self, redactor: &Redactor) -> Vec<String> {
        redactor.mask(&self.texts().join("\n")).split('\n').take(self.lines.len()).map(str::to_owned).collect()
    }

    /// Applies replacements that are in order and apart. The file's last ending stays unless `final_newline` says otherwise.
    pub fn replace(
        &self,
        replacements: &[Replacement],
        final_newline: Option<bool>,
        redactor: &Redactor,
    ) -> Result<Self, String> {
        let mut old = self.lines.clone();
        let usual = old
            .iter()
            .rev()
            .map(|line| split_ending(line).1)
            .find(|ending| !ending.is_empty())
            .unwrap_or(b"\n")
            .to_vec();
        if let Some(last) = old.last_mut().filter(|line| !line.ends_with(b"\n")) {
            last.extend_from_slice(&usual);
        }
        let writer = Writer { texts: self.texts(), shown: self.shown(redactor), unicode: self.is_unicode(), redactor };
        let (mut lines, mut kept_to) = (Vec::with_capacity(old.len()), 0);
        for Replacement { range, lines: new } in replacements {
            // Lines that come back unchanged keep their bytes, whatever they looked like to the model.
            for (gone, added) in changed_runs(&writer.shown[range.clone()], new) {
                let gone = range.start + gone.start..range.start + gone.end;
                lines.extend_from_slice(&old[kept_to..gone.start]);
                for (offset, line) in new[added].iter().enumerate() {
                    let neighbour = (gone.start + offset).min(gone.end.saturating_sub(1));
                    let ending = old.get(neighbour).map_or(&usual[..], |line| split_ending(line).1);
                    lines.push([writer.encode(line, range.clone())?.as_bytes(), ending].concat());
                }
                kept_to = gone.end;
            }
        }
        lines.extend_from_slice(&old[kept_to..]);
        if !final_newline.unwrap_or(self.ends_with_newline()) {
            if let Some(last) = lines.last_mut() {
                last.truncate(split_ending(last).0.len());
            }
            lines.pop_if(|last| last.is_empty());
        }
        Ok(self.with_lines(lines))
    }
}

/// Turns a line that the model wrote into the line to store.
struct Writer<'a> {
    texts: Vec<String>,
    shown: Vec<String>,
    unicode: bool,
    redactor: &'a Redactor,
}

impl Writer<'_> {
    fn encode(&self, line: &str, replaced: Range<usize>) -> Result<String, String> {
        if !self.unicode && !line.is_ascii() {
            return Err(
                "the file is not UTF-8, so a changed line must be plain ASCII or it would mix encodings".to_owned()
            );
        }
        if !line.contains(MASK) || self.texts.iter().any(|text| text.contains(MASK)) {
            return Ok(line.to_owned());
        }
        // A mask stands for the secret that the replaced lines had after the same text.
        let mut secrets: Vec<(&str, &str)> = Vec::new();
        for (text, shown) in self.texts[replaced.clone()].iter().zip(&self.shown[replaced]) {
            let found = self.redactor.find(text);
            if found.len() == shown.matches(MASK).count() {
                secrets.extend(shown.split(MASK).zip(found).map(|(before, range)| (before.trim(), &text[range])));
            }
        }
        let (mut restored, mut rest) = (String::new(), line);
        while let Some((before, after)) = rest.split_once(MASK) {
            let matching: Vec<_> = secrets.iter().filter(|(label, _)| *label == before.trim()).collect();
            let [(_, secret)] = matching[..] else {
                return Err(format!(
                    "{MASK} stands for a secret that you cannot see and is never written; leave the text before it as it is, or use an environment variable"
                ));
            };
            restored += &format!("{before}{secret}");
            rest = after;
        }
        Ok(restored + rest)
    }
}
