//! Places all the hunks of one file. They come in the file's order, so each narrows down where its neighbours can be.

use super::locate::{Located, Locator, Matches, Miss};
use super::patch::Hunk;

/// A hunk's matches, and how far below its start the next hunk may start.
struct Candidates<'a> {
    matches: Matches<'a>,
    reach: usize,
}

/// Returns each hunk's place, or why it has none. A hunk that changes something must be left with exactly one.
pub fn place_all(locator: &Locator, hunks: &[Hunk]) -> Vec<Result<Located, Miss>> {
    // Going down, a hunk keeps the matches that lie below the first match of the one before it.
    let mut found = Vec::new();
    let mut from = 0;
    for (index, hunk) in hunks.iter().enumerate() {
        let candidates = locator.find(hunk, from).map(|matches| {
            let mut reach = matches.reach();
            // Two like insertions above the same context are meant for two places, if the file has them.
            if matches.starts.len() > 1 && hunks.get(index + 1).is_some_and(|next| is_alike(hunk, next)) {
                reach = reach.max(1);
            }
            from = matches.starts[0] + reach;
            Candidates { matches, reach }
        });
        found.push(candidates);
    }

    // Going up, it keeps those that lie above the last match of the one after it. Its first match always does.
    let mut limit = usize::MAX;
    for Candidates { matches, reach } in found.iter_mut().rev().flatten() {
        let count = matches.starts.partition_point(|start| start + *reach <= limit).max(1);
        matches.starts.truncate(count);
        limit = matches.starts[count - 1];
    }

    let place = |(hunk, candidates): (&Hunk, Result<Candidates, Miss>)| {
        let matches = candidates?.matches;
        if matches.starts.len() > 1 && hunk.changes_something() {
            return Err(Miss::Ambiguous(matches.starts));
        }
        Ok(locator.place(&matches))
    };
    hunks.iter().zip(found).map(place).collect()
}

/// Whether two hunks look for the same lines, and begin in the same way.
fn is_alike(a: &Hunk, b: &Hunk) -> bool {
    let first_mark = |hunk: &Hunk| hunk.lines.first().map(|line| line.mark);
    a.old_lines() == b.old_lines() && first_mark(a) == first_mark(b)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::{Document, Patch};

    /// Returns for each hunk the line of its first change, or the lines between which it cannot choose.
    fn places(file: &str, hunks: &str) -> Vec<Result<Option<usize>, Vec<usize>>> {
        let patch = Patch::parse(&format!("*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch")).unwrap();
        let text = Document::parse(file.as_bytes()).unwrap().text();
        let results = place_all(&Locator::new(&text, &text), &patch.files[0].hunks);
        let describe = |result: Result<Located, Miss>| match result {
            Ok(located) => Ok(located.replacements.first().map(|replacement| replacement.range.start)),
            Err(Miss::Ambiguous(starts)) => Err(starts),
            Err(_) => Err(Vec::new()),
        };
        results.into_iter().map(describe).collect()
    }

    #[test]
    fn a_later_hunk_rules_out_the_matches_below_it() {
        assert_eq!(places("x\na\nx\nb\n", "@@\n-x\n+y\n@@\n-a\n+A"), [Ok(Some(0)), Ok(Some(1))]);
    }

    #[test]
    fn as_many_like_hunks_as_places_take_one_each() {
        assert_eq!(places("x\nx\na\nx\n", &"@@\n-x\n+y\n".repeat(3)), [Ok(Some(0)), Ok(Some(1)), Ok(Some(3))]);
    }

    #[test]
    fn like_insertions_above_a_line_take_one_place_each() {
        assert_eq!(places("x\na\nx\n", "@@\n+one\n x\n@@\n+two\n x"), [Ok(Some(0)), Ok(Some(2))]);
    }

    #[test]
    fn fewer_hunks_than_places_are_refused() {
        assert_eq!(places("x\nx\nx\n", &"@@\n-x\n+y\n".repeat(2)), [Err(vec![0, 1]), Err(vec![1, 2])]);
    }

    #[test]
    fn a_refusal_names_only_the_places_that_remain() {
        assert_eq!(places("x\nx\na\nx\n", "@@\n-x\n+y\n@@\n-a\n+A"), [Err(vec![0, 1]), Ok(Some(2))]);
    }

    #[test]
    fn context_alone_may_match_twice() {
        assert_eq!(places("x\nx\na\n", "@@\n x\n@@\n-a\n+A"), [Ok(None), Ok(Some(2))]);
    }

    #[test]
    fn context_that_matches_twice_does_not_pick_a_place_for_a_change() {
        assert_eq!(places("x\na\nx\na\n", "@@\n x\n@@\n-a\n+A"), [Ok(None), Err(vec![1, 3])]);
    }

    #[test]
    fn context_below_a_change_narrows_it_down() {
        assert_eq!(places("a\nx\na\n", "@@\n-a\n+A\n@@\n x"), [Ok(Some(0)), Ok(None)]);
    }
}
