//! A change that is to be judged, whether it is on disk or still waits for review.

use crate::edit::FileEdit;
use crate::exec::ViewFile;
use crate::workspace::Workspace;

pub struct Change<'a> {
    pub workspace: &'a Workspace,
    pub edits: &'a [FileEdit],
    /// The files of the change that are not written yet, and so must be part of every private view.
    pub unwritten: &'a [ViewFile],
    /// What the user asked for.
    pub task: &'a str,
}

impl Change<'_> {
    /// Returns the files of a view that holds the change, with `overrides` on top of it.
    pub(super) fn view_with(&self, overrides: Vec<ViewFile>) -> Vec<ViewFile> {
        with_overrides(self.unwritten, overrides)
    }
}

/// Returns `files`, with each of `overrides` added or put in the place of the file at its path.
pub(super) fn with_overrides(files: &[ViewFile], overrides: Vec<ViewFile>) -> Vec<ViewFile> {
    let mut files = files.to_vec();
    files.retain(|(path, _)| !overrides.iter().any(|(overridden, _)| overridden == path));
    files.extend(overrides);
    files
}

/// Whether a runner's name for a failure is of the test that has this name in the source.
///
/// Runners put a module or a suite before the name, and a case after it. A title may have parts that are filled in.
pub fn names_test(reported: &str, test: &str) -> bool {
    let fixed_part = test.split(['%', '$']).next().unwrap_or_default().trim();
    crate::text::has_word(reported, fixed_part) || fixed_part.strip_prefix("test_").is_some_and(|bare| reported == bare)
}
