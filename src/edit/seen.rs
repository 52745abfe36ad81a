//! What the model has seen of each file.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Content, Proposal};

#[derive(Default)]
pub struct SeenFiles {
    files: BTreeMap<PathBuf, SeenFile>,
}

pub struct SeenFile {
    /// The content that the model's line numbers refer to.
    pub numbered: Arc<[u8]>,
    /// The lines of `numbered` that it was shown, from 0.
    pub lines: BTreeSet<usize>,
    /// `numbered` with the model's own edits since.
    pub known: Arc<[u8]>,
    /// The file's state when it was last compared with `known`.
    compared: Option<(u64, i64, i64, u64)>,
    told_of_change: bool,
}

impl SeenFiles {
    pub fn record(&mut self, path: &Path, bytes: Arc<[u8]>, lines: impl IntoIterator<Item = usize>) {
        let earlier = self.files.remove(path).filter(|sight| sight.numbered == bytes).map(|sight| sight.lines);
        let lines = earlier.into_iter().flatten().chain(lines).collect();
        self.files.insert(
            path.to_owned(),
            SeenFile { numbered: bytes.clone(), lines, known: bytes, compared: None, told_of_change: false },
        );
    }

    /// As `record`, for lines that came by the way: they do not renumber a file that the model has read.
    pub fn glimpse(&mut self, path: &Path, bytes: Arc<[u8]>, lines: impl IntoIterator<Item = usize>) {
        if self.files.get(path).is_none_or(|sight| sight.numbered == bytes || sight.known != bytes) {
            self.record(path, bytes, lines);
        }
    }

    pub(super) fn get(&self, path: &Path) -> Option<&SeenFile> {
        self.files.get(path)
    }

    pub fn record_edits(&mut self, applied: &Proposal) {
        for file in &applied.files {
            match (self.files.remove(&file.path), file.after.bytes()) {
                (Some(sight), Some(bytes)) => {
                    // What someone else changed meanwhile is still unseen, and must not pass for known.
                    let seen_before = file.before.with_bytes(sight.known.clone());
                    let known = super::merge::merge(&file.before, &seen_before, &file.after);
                    let known = known.as_ref().and_then(Content::bytes).unwrap_or(bytes).clone();
                    self.files.insert(file.final_path().to_owned(), SeenFile { known, compared: None, ..sight });
                }
                (None, Some(bytes)) => {
                    self.record(file.final_path(), bytes.clone(), 0..bytes.split(|byte| *byte == b'\n').count())
                }
                (_, None) => {}
            }
        }
    }

    /// Files that no longer are as the model knows them. Each is given once until it is read again.
    pub fn take_changed(&mut self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (path, sight) in self.files.iter_mut().filter(|(_, sight)| !sight.told_of_change) {
            let state = path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec(), file.len()));
            if state.is_none() || state != sight.compared {
                sight.compared = state;
                sight.told_of_change = Content::read(path).is_ok_and(|now| now.bytes() != Some(&sight.known));
                changed.extend(sight.told_of_change.then(|| path.clone()));
            }
        }
        changed
    }
}
