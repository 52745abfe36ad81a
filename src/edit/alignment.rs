//! Where a line has gone after someone else's changes, and whether that can be trusted.

use std::ops::Range;

/// The old and new range of each run of changed lines.
pub type Runs = [(Range<usize>, Range<usize>)];

/// Where the boundary before old line `at` is now.
pub fn shift(at: usize, runs: &Runs) -> usize {
    runs.iter().rev().find(|(old, _)| old.end <= at).map_or(at, |(old, new)| new.end + (at - old.end))
}

/// Whether the diff has paired the old line `at` with its double in another block. That happens when someone
/// changes a function's last lines, and adds a function that ends as the first one did.
pub fn has_strayed<T: AsRef<[u8]>>(at: usize, runs: &Runs, then: &[T], now: &[T]) -> bool {
    let (Some(old), Some(new)) = (heading(then, at), heading(now, shift(at, runs))) else { return false };
    let copies = |lines: &[T]| lines.iter().filter(|line| line.as_ref().trim_ascii() == old).count();
    // A heading that is gone has only been reworded.
    old != new && copies(now) >= copies(then)
}

/// The nearest line above that is less indented.
fn heading<T: AsRef<[u8]>>(lines: &[T], at: usize) -> Option<&[u8]> {
    let depth = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let is_code = |line: &&[u8]| line.trim_ascii().first().is_some_and(|first| !b"#/".contains(first));
    let own = depth(Some(lines.get(at)?.as_ref()).filter(is_code)?);
    lines[..at].iter().rev().map(AsRef::as_ref).filter(is_code).find(|line| depth(line) < own).map(<[u8]>::trim_ascii)
}
