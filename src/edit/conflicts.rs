//! Moves changes that were made to other versions of the files onto the files as they are now, hunk by hunk.

use super::{Content, FileEdit, Proposal, merge};

/// Changes, split by whether they still fit.
#[derive(Debug, Default)]
pub struct Fitted {
    /// What fits, merged with the files as they are now.
    pub proposal: Proposal,
    /// The hunks whose lines have been changed since, each file against the version that they were made to.
    pub conflicts: Vec<FileEdit>,
}

/// Merges each edit three ways with its file. The edits must not be renames.
pub fn fit(edits: &[FileEdit]) -> Fitted {
    let mut fitted = Fitted::default();
    for edit in edits {
        let fitting = hunks_that_fit(edit, hunk_count(edit));
        let clashing: Vec<bool> = fitting.iter().map(|fits| !fits).collect();
        match edit.accepted_part(&fitting).rebased() {
            Some(merged) => {
                fitted.proposal.files.push(merged);
                fitted.conflicts.push(edit.accepted_part(&clashing));
            }
            None => fitted.conflicts.push(edit.clone()),
        }
    }
    fitted.proposal.files.retain(FileEdit::changes_something);
    fitted.conflicts.retain(FileEdit::changes_something);
    fitted
}

/// Returns the changes that were made to the file meanwhile, and that stand in the way of a conflict's hunks.
pub fn other_side(conflict: &FileEdit) -> Option<FileEdit> {
    let since = FileEdit::new(conflict.path.clone(), conflict.before.clone(), Content::read(&conflict.path).ok()?);
    let count = hunk_count(&since);
    let mut clashing = Vec::new();
    for index in 0..count {
        let alone: Vec<bool> = (0..count).map(|other| other == index).collect();
        clashing.push(merge(&conflict.before, &since.accepted_part(&alone).after, &conflict.after).is_none());
    }
    let side = since.accepted_part(&clashing);
    if side.changes_something() { Some(side) } else { None }
}

fn hunk_count(edit: &FileEdit) -> usize {
    edit.runs_by_hunk().map_or(1, |hunks| hunks.len())
}

/// Says for each of a file's `count` hunks whether it can still be applied.
pub fn hunks_that_fit(file: &FileEdit, count: usize) -> Vec<bool> {
    let fits = |ticks: &[bool]| file.accepted_part(ticks).rebased().is_some();
    let mut kept = vec![true; count];
    if fits(&kept) {
        return kept;
    }
    for (index, is_kept) in kept.iter_mut().enumerate() {
        let alone: Vec<bool> = (0..count).map(|other| other == index).collect();
        *is_kept = fits(&alone);
    }
    if fits(&kept) { kept } else { vec![false; count] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::Content;

    fn lines(changed: &[(usize, &str)]) -> Content {
        let line = |number| match changed.iter().find(|(at, _)| *at == number) {
            Some((_, text)) => format!("{text}\n"),
            None => format!("line {number}\n"),
        };
        Content::Absent.with_bytes((1..=40).map(line).collect::<String>().into_bytes())
    }

    fn fit_onto(now: &Content, before: Content, after: Content) -> Fitted {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("file");
        now.write(&path).unwrap();
        fit(&[FileEdit::new(path, before, after)])
    }

    #[test]
    fn only_the_hunk_whose_lines_have_changed_is_a_conflict() {
        let fitted = fit_onto(&lines(&[(2, "mine")]), lines(&[]), lines(&[(2, "theirs"), (30, "new")]));
        assert_eq!(fitted.proposal.files[0].after, lines(&[(2, "mine"), (30, "new")]));
        assert_eq!(fitted.conflicts[0].after, lines(&[(2, "theirs")]));
    }

    #[test]
    fn the_other_side_of_a_conflict_has_only_the_hunks_that_clash() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        lines(&[(2, "mine"), (30, "harmless")]).write(&path).unwrap();
        let conflict = FileEdit::new(path, lines(&[]), lines(&[(2, "theirs")]));
        assert_eq!(other_side(&conflict).unwrap().after, lines(&[(2, "mine")]));
    }

    #[test]
    fn a_change_that_is_there_already_is_neither_applied_nor_a_conflict() {
        let fitted = fit_onto(&lines(&[(2, "same")]), lines(&[]), lines(&[(2, "same")]));
        assert!(fitted.proposal.files.is_empty() && fitted.conflicts.is_empty());
    }

    #[test]
    fn a_file_that_both_added_or_that_one_deleted_conflicts_as_a_whole() {
        let changed = lines(&[(2, "mine")]);
        for (now, before, after) in [
            (changed.clone(), Content::Absent, lines(&[])),
            (changed.clone(), lines(&[]), Content::Absent),
            (Content::Absent, lines(&[]), changed.clone()),
        ] {
            let fitted = fit_onto(&now, before, after.clone());
            assert!(fitted.proposal.files.is_empty());
            assert_eq!(fitted.conflicts[0].after, after);
        }
    }
}
