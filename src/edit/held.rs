//! Keeps a rejected patch, so that the model can resend only the hunks that failed.

use super::Patch;
use super::patch::{Hunk, Mark, Operation};
use super::planner::{HunkId, Rejection};

/// A resent hunk that is less like the failed one than this is a new edit, not a correction.
const MIN_SIMILARITY: f64 = 0.4;

/// A rejected patch that waits for corrections to some of its hunks.
pub struct HeldPatch {
    patch: Patch,
    failed: Vec<HunkId>,
}

impl HeldPatch {
    /// Returns `None` unless every fault is in a hunk and some other part of the patch was right.
    pub fn new(patch: &Patch, rejection: &Rejection) -> Option<Self> {
        let parts: usize = patch.files.iter().map(|file| file.hunks.len().max(1)).sum();
        let failed = &rejection.failed_hunks;
        if failed.len() != rejection.errors.len() || failed.len() >= parts {
            return None;
        }
        Some(Self { patch: patch.clone(), failed: failed.clone() })
    }

    /// The whole patch with its corrections, if `resent` holds nothing but new versions of the failed hunks.
    pub fn corrected_by(mut self, resent: &Patch) -> Option<Patch> {
        let mut failed = self.failed.into_iter();
        for resent_file in &resent.files {
            if resent_file.operation != Operation::Update {
                return None;
            }
            for hunk in &resent_file.hunks {
                let id = failed.next()?;
                let file = &mut self.patch.files[id.file];
                if file.path != resent_file.path
                    || file.hunks.contains(hunk)
                    || similarity(&file.hunks[id.hunk], hunk) < MIN_SIMILARITY
                {
                    return None;
                }
                file.hunks[id.hunk] = hunk.clone();
            }
        }
        if failed.next().is_some() { None } else { Some(self.patch) }
    }
}

/// How alike the changed lines of two hunks are, from 0 to 1.
fn similarity(a: &Hunk, b: &Hunk) -> f64 {
    let changed_text = |hunk: &Hunk| -> String {
        hunk.lines.iter().filter(|line| line.mark != Mark::Keep).map(|line| line.text.as_str()).collect()
    };
    strsim::sorensen_dice(&changed_text(a), &changed_text(b))
}
