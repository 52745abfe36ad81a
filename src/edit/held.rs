//! Keeps a rejected patch, so that the model can resend only the hunks that failed.

use super::Patch;
use super::patch::{Hunk, Operation};
use super::planner::Rejection;

pub struct HeldPatch {
    patch: Patch,
    failed: Vec<(usize, usize)>,
}

fn likeness(a: &Hunk, b: &Hunk) -> f64 {
    let changed = |hunk: &Hunk| -> String {
        hunk.lines.iter().filter(|(mark, _)| *mark != super::patch::Mark::Keep).map(|(_, text)| text.as_str()).collect()
    };
    strsim::sorensen_dice(&changed(a), &changed(b))
}

impl HeldPatch {
    /// `None` unless every fault is in a hunk and something else was right.
    pub fn new(patch: &Patch, rejection: &Rejection) -> Option<Self> {
        let parts: usize = patch.files.iter().map(|file| file.hunks.len().max(1)).sum();
        let mendable = rejection.hunks.len() == rejection.faults.len() && rejection.hunks.len() < parts;
        mendable.then(|| Self { patch: patch.clone(), failed: rejection.hunks.clone() })
    }

    /// The whole patch, if `resent` is nothing but new versions of the failed hunks.
    pub fn mended_by(mut self, resent: &Patch) -> Option<Patch> {
        let only_updates = resent.files.iter().all(|file| file.operation == Operation::Update);
        let hunks: Vec<_> =
            resent.files.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (&file.path, hunk))).collect();
        if !only_updates || hunks.len() != self.failed.len() {
            return None;
        }
        for ((file, number), (path, hunk)) in self.failed.into_iter().zip(hunks) {
            let file = &mut self.patch.files[file];
            if file.path != *path || file.hunks.contains(hunk) || likeness(&file.hunks[number], hunk) < 0.4 {
                return None;
            }
            file.hunks[number] = hunk.clone();
        }
        Some(self.patch)
    }
}
