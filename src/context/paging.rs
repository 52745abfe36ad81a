//! Splits long text into pages. Text that the model asked to see is paged, because a summary could drop what it needs.

use crate::text;

// Unless the model sets a limit, a page ends once it has both this many lines and this many bytes.
const PAGE_LINES: usize = 400;
const PAGE_BYTES: usize = 16_000;
/// A page ends once it has this many bytes, whatever limit the model set.
const MAX_PAGE_BYTES: usize = 48_000;
/// A line with more bytes than this is clipped.
pub const MAX_LINE_BYTES: usize = 16_000;

/// One page of text.
#[derive(Default)]
pub struct Page {
    pub text: String,
    /// The indexes of the lines on the page, counted from 0.
    pub lines: Vec<usize>,
    /// The offset of the next page, which is a line number counted from 1. It is `None` on the last page.
    pub next: Option<usize>,
}

/// Returns a page of at most `limit` numbered lines, starting at line number `offset`.
/// `lines` yields each line with its index. A limit of 0 is the same as none.
pub fn page<'a>(lines: impl Iterator<Item = (usize, &'a str)>, offset: Option<usize>, limit: Option<usize>) -> Page {
    let first_number = offset.unwrap_or(1);
    let lines = lines.skip_while(|(index, _)| index + 1 < first_number);
    fill(lines, limit, |index| format!("{}\t", index + 1))
}

/// Returns the first page of `text`, without line numbers.
pub fn first_page(text: &str) -> Page {
    fill(text.lines().enumerate(), None, |_| String::new())
}

fn fill<'a>(lines: impl Iterator<Item = (usize, &'a str)>, limit: Option<usize>, prefix: fn(usize) -> String) -> Page {
    let mut page = Page::default();
    for (index, line) in lines {
        let is_full = match limit {
            None | Some(0) => page.lines.len() >= PAGE_LINES && page.text.len() >= PAGE_BYTES,
            Some(limit) => page.lines.len() >= limit,
        };
        if is_full || page.text.len() >= MAX_PAGE_BYTES {
            page.next = Some(index + 1);
            break;
        }
        page.text += &format!("{}{}\n", prefix(index), text::clip(line, MAX_LINE_BYTES));
        page.lines.push(index);
    }
    page
}
