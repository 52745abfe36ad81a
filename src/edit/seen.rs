//! What the model has seen of each file. An edit is checked against this, so that it never overwrites unseen work.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::merge::merge;
use super::{Content, Proposal};
use crate::workspace::Stamp;

/// The files that the model has read or written in this conversation.
#[derive(Default)]
pub struct SeenFiles {
    files: BTreeMap<PathBuf, SeenFile>,
}

pub struct SeenFile {
    numbered: Arc<[u8]>,
    /// The lines of `numbered` that the model was shown, counted from 0.
    shown_lines: BTreeSet<usize>,
    known: Arc<[u8]>,
    /// The file's stamp when it was last compared with `known`.
    compared: Option<Stamp>,
    /// Whether the model has been told that the file differs from `known`.
    is_change_reported: bool,
}

impl SeenFile {
    /// The content that the model last read, to which its line numbers refer.
    pub fn numbered(&self) -> &[u8] {
        &self.numbered
    }

    /// The content that the model last read, with its own edits since.
    pub fn known(&self) -> &Arc<[u8]> {
        &self.known
    }

    pub fn was_shown(&self, mut lines: Range<usize>) -> bool {
        lines.all(|line| self.shown_lines.contains(&line))
    }
}

impl SeenFiles {
    /// Records that the model was shown these `lines`, counted from 0, of a file with this content.
    pub fn record(&mut self, path: &Path, bytes: Arc<[u8]>, lines: impl IntoIterator<Item = usize>) {
        let mut shown_lines = match self.files.remove(path) {
            Some(earlier) if earlier.numbered == bytes => earlier.shown_lines,
            _ => BTreeSet::new(),
        };
        shown_lines.extend(lines);
        let seen =
            SeenFile { numbered: bytes.clone(), shown_lines, known: bytes, compared: None, is_change_reported: false };
        self.files.insert(path.to_owned(), seen);
    }

    /// Like [`Self::record`], for lines seen in passing, as in search results.
    /// They do not renumber a file that the model has read and then edited.
    pub fn record_in_passing(&mut self, path: &Path, bytes: Arc<[u8]>, lines: impl IntoIterator<Item = usize>) {
        if self.files.get(path).is_none_or(|seen| seen.numbered == bytes || seen.known != bytes) {
            self.record(path, bytes, lines);
        }
    }

    pub(super) fn get(&self, path: &Path) -> Option<&SeenFile> {
        self.files.get(path)
    }

    /// Records that the model's own edits were applied.
    pub fn record_edits(&mut self, applied: &Proposal) {
        for file in &applied.files {
            let earlier = self.files.remove(&file.path);
            let Some(bytes) = file.after.bytes() else { continue };
            let Some(seen) = earlier else {
                let line_count = bytes.split(|byte| *byte == b'\n').count();
                self.record(file.final_path(), bytes.clone(), 0..line_count);
                continue;
            };
            // What someone else changed meanwhile is still unseen, and must not pass for known.
            let known_before = file.before.with_bytes(seen.known.clone());
            let known_after = merge(&file.before, &known_before, &file.after);
            let known = known_after.as_ref().and_then(Content::bytes).unwrap_or(bytes).clone();
            self.files.insert(file.final_path().to_owned(), SeenFile { known, compared: None, ..seen });
        }
    }

    /// The files that differ from what the model knows. Each is returned once, until it is read again.
    pub fn take_changed(&mut self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (path, seen) in self.files.iter_mut().filter(|(_, seen)| !seen.is_change_reported) {
            let stamp = path.metadata().ok().map(|metadata| Stamp::of(&metadata));
            if stamp.is_some() && stamp == seen.compared {
                continue;
            }
            seen.compared = stamp;
            if Content::read(path).is_ok_and(|now| now.bytes() != Some(&seen.known)) {
                seen.is_change_reported = true;
                changed.push(path.clone());
            }
        }
        changed
    }
}
