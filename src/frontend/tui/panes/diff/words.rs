//! Finds and emphasises the words that differ between a removed line and the line that replaces it.

use std::ops::Range;

use ratatui::style::Style;
use similar::{ChangeTag, TextDiff};

use crate::frontend::tui::render::Piece;
use crate::text::pattern;

const MAX_COMPARED_BYTES: usize = 1000;
/// In lines that are less alike than this, emphasis would cover nearly everything.
const MIN_SIMILARITY: f32 = 0.4;

/// The byte ranges that differ in each of two lines.
#[derive(Default)]
pub struct ChangedWords {
    pub removed: Vec<Range<usize>>,
    pub added: Vec<Range<usize>>,
}

pub fn compare(old: &str, new: &str) -> ChangedWords {
    let mut changed = ChangedWords::default();
    if old.len().max(new.len()) > MAX_COMPARED_BYTES {
        return changed;
    }
    let old_words = split(old);
    let new_words = split(new);
    let diff = TextDiff::from_slices(&old_words, &new_words);
    if diff.ratio() <= MIN_SIMILARITY {
        return changed;
    }
    let mut old_offset = 0;
    let mut new_offset = 0;
    for change in diff.iter_all_changes() {
        let length = change.value().len();
        match change.tag() {
            ChangeTag::Equal => {
                old_offset += length;
                new_offset += length;
            }
            ChangeTag::Delete => {
                changed.removed.push(old_offset..old_offset + length);
                old_offset += length;
            }
            ChangeTag::Insert => {
                changed.added.push(new_offset..new_offset + length);
                new_offset += length;
            }
        }
    }
    changed
}

fn split(line: &str) -> Vec<&str> {
    pattern!(r"\w+|\s+|.").find_iter(line).map(|word| word.as_str()).collect()
}

/// Gives the bytes in `ranges` the style `emphasis`.
pub fn emphasise(pieces: &[Piece], ranges: &[Range<usize>], emphasis: Style) -> Vec<Piece> {
    let mut result: Vec<Piece> = Vec::new();
    let mut offset = 0;
    for (text, own_style) in pieces {
        for char in text.chars() {
            let style = if ranges.iter().any(|range| range.contains(&offset)) { emphasis } else { *own_style };
            offset += char.len_utf8();
            match result.last_mut() {
                Some((last, last_style)) if *last_style == style => last.push(char),
                _ => result.push((char.to_string(), style)),
            }
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_word_that_changed_is_marked() {
        let changed = compare("let é = old + 1;", "let é = newer + 1;");
        assert_eq!((changed.removed.first(), changed.removed.len()), (Some(&(9..12)), 1));
        assert_eq!((changed.added.first(), changed.added.len()), (Some(&(9..14)), 1));
    }

    #[test]
    fn unlike_lines_get_no_marks() {
        assert!(compare("return total", "x=[1,2,3]").added.is_empty());
    }
}
