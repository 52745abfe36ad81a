//! Line diffs as runs of changed lines, and where a line has gone after such changes.

use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// A diff that takes longer than this is finished coarsely. It is then larger, but still correct.
const MAX_DIFF_TIME: Duration = Duration::from_secs(2);
/// How many of the equal lines before the first change, and after the last, help to align the two texts.
const MAX_EQUAL_LINES_COMPARED: usize = 2000;

/// Consecutive changed lines: the lines `old` of the old text became the lines `new` of the new text.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The runs of changed lines between two texts, in order.
pub fn changed_runs<T: Eq + Hash + Ord>(old: &[T], new: &[T]) -> Vec<Run> {
    let deadline = Instant::now() + MAX_DIFF_TIME;
    let mut runs: Vec<Run> = Vec::new();
    let (skipped, old, new) = without_distant_ends(old, new);
    let mut old_start = skipped;
    let mut new_start = skipped;
    for op in similar::capture_diff_slices_deadline(Algorithm::Patience, old, new, Some(deadline)) {
        let old_end = old_start + op.old_range().len();
        let new_end = new_start + op.new_range().len();
        if op.tag() != DiffTag::Equal {
            match runs.last_mut() {
                Some(last) if last.old.end == old_start && last.new.end == new_start => {
                    last.old.end = old_end;
                    last.new.end = new_end;
                }
                _ => runs.push(Run { old: old_start..old_end, new: new_start..new_end }),
            }
        }
        old_start = old_end;
        new_start = new_end;
    }
    runs
}

/// Cuts off the equal lines at the start and the end that are far from any change, as the diff takes memory for each
/// line. Returns how many were cut from the start, and what is left of both texts.
fn without_distant_ends<'a, T: Eq>(old: &'a [T], new: &'a [T]) -> (usize, &'a [T], &'a [T]) {
    let equal_start = std::iter::zip(old, new).take_while(|(a, b)| a == b).count();
    let from_the_end = std::iter::zip(old[equal_start..].iter().rev(), new[equal_start..].iter().rev());
    let equal_end = from_the_end.take_while(|(a, b)| a == b).count();
    let start = equal_start.saturating_sub(MAX_EQUAL_LINES_COMPARED);
    let end = equal_end.saturating_sub(MAX_EQUAL_LINES_COMPARED);
    (start, &old[start..old.len() - end], &new[start..new.len() - end])
}

/// The index in the new text that corresponds to the start of the old line `index`.
pub fn new_index(index: usize, runs: &[Run]) -> usize {
    match runs.iter().rfind(|run| run.old.end <= index) {
        Some(run) => run.new.end + (index - run.old.end),
        None => index,
    }
}

/// Whether the diff has paired the old line `index` with an identical line in another block.
///
/// That happens when someone changes the last lines of a function, and adds a function that ends as the first one did.
pub fn is_mispaired<T: AsRef<[u8]>>(index: usize, runs: &[Run], old: &[T], new: &[T]) -> bool {
    let Some(old_heading) = block_heading(old, index) else { return false };
    let Some(new_heading) = block_heading(new, new_index(index, runs)) else { return false };
    let copies = |lines: &[T]| lines.iter().filter(|line| line.as_ref().trim_ascii() == old_heading).count();
    // If the old heading is gone, it was only reworded and the block is still the same.
    old_heading != new_heading && copies(new) >= copies(old)
}

/// The nearest line of code above `index` that is less indented, trimmed.
fn block_heading<T: AsRef<[u8]>>(lines: &[T], index: usize) -> Option<&[u8]> {
    let indentation = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let is_code = |line: &[u8]| line.trim_ascii().first().is_some_and(|first| !b"#/".contains(first));
    let line = lines.get(index)?.as_ref();
    if !is_code(line) {
        return None;
    }
    let mut above = lines[..index].iter().map(AsRef::as_ref);
    above.rfind(|other| is_code(other) && indentation(other) < indentation(line)).map(<[u8]>::trim_ascii)
}
