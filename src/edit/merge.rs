//! Three-way merging. Changes to neighbouring lines merge; only changes to the same lines conflict.

use std::ops::Range;

use super::Content;
use super::alignment::has_strayed;
use super::document::{Document, changed_runs};

/// Each costs a pass over the file.
const MAX_RUNS_EXAMINED: usize = 500;

/// `ours` with what `theirs` changed of `base`, or `None` on a conflict.
pub fn merge(base: &Content, ours: &Content, theirs: &Content) -> Option<Content> {
    if ours == base || ours == theirs {
        return Some(theirs.clone());
    }
    match (base, ours, theirs) {
        _ if theirs == base => Some(ours.clone()),
        (
            Content::File { bytes: base, mode: base_mode },
            Content::File { bytes: ours, mode: our_mode },
            Content::File { bytes: theirs, mode },
        ) => {
            let bytes = if ours == base || ours == theirs {
                theirs.clone()
            } else if theirs == base {
                ours.clone()
            } else {
                merge_lines(&Document::parse(base)?, &Document::parse(ours)?, &Document::parse(theirs)?)?
                    .to_bytes()
                    .into()
            };
            Some(Content::File { bytes, mode: if our_mode == base_mode { *mode } else { *our_mode } })
        }
        _ => None,
    }
}

fn merge_lines(base: &Document, ours: &Document, theirs: &Document) -> Option<Document> {
    let mut changes: Vec<(Range<usize>, &[Vec<u8>])> = Vec::new();
    let sides = [ours, theirs].map(|side| (&side.lines, changed_runs(&base.lines, &side.lines)));
    for ((lines, runs), (other_lines, other_runs)) in sides.iter().zip(sides.iter().rev()) {
        let is_shared = |old: &Range<usize>| other_runs.iter().any(|(other, _)| other == old);
        let mut own = runs.iter().take(MAX_RUNS_EXAMINED).filter(|(old, _)| !old.is_empty() && !is_shared(old));
        if own.any(|(old, _)| has_strayed(old.start, other_runs, &base.lines, other_lines)) {
            return None;
        }
        changes.extend(runs.iter().map(|(old, new)| (old.clone(), &lines[new.clone()])));
    }
    changes.sort_by_key(|(range, _)| (range.start, range.end));
    changes.dedup();
    let clash = |a: &Range<usize>, b: &Range<usize>| b.start < a.end || a == b;
    if changes.windows(2).any(|pair| clash(&pair[0].0, &pair[1].0)) {
        return None;
    }
    let lines = splice(&base.lines, changes);
    let joins_two_lines = lines.iter().rev().skip(1).any(|line| !line.ends_with(b"\n"));
    let encoded_like = if ours.same_encoding(base) { theirs } else { ours };
    (!joins_two_lines).then(|| encoded_like.with_lines(lines))
}

/// `lines` with each range replaced. The ranges are in order and apart.
pub fn splice<'a>(lines: &[Vec<u8>], changes: impl IntoIterator<Item = (Range<usize>, &'a [Vec<u8>])>) -> Vec<Vec<u8>> {
    let (mut result, mut kept_to) = (Vec::new(), 0);
    for (range, new) in changes {
        result.extend_from_slice(&lines[kept_to..range.start]);
        result.extend_from_slice(new);
        kept_to = range.end;
    }
    result.extend_from_slice(&lines[kept_to..]);
    result
}

/// `current` with only those changes of `rewritten` that touch lines changed since `original`.
pub fn keep_near(original: &[u8], current: &[u8], rewritten: &[u8]) -> Option<Vec<u8>> {
    let (original, current, rewritten) =
        (Document::parse(original)?, Document::parse(current)?, Document::parse(rewritten)?);
    let own = changed_runs(&original.lines, &current.lines);
    let mut changes = changed_runs(&current.lines, &rewritten.lines);
    changes.retain(|(range, _)| own.iter().any(|(_, own)| range.start <= own.end && own.start <= range.end));
    Some(
        current
            .with_lines(splice(&current.lines, changes.into_iter().map(|(old, new)| (old, &rewritten.lines[new]))))
            .to_bytes(),
    )
}
