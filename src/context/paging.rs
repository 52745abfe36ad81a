//! Text that the model asked to see is paged, never summarised.

use crate::text;

/// A page ends once it has both this many lines and this many bytes, or at the cap.
const PAGE_LINES: usize = 400;
const PAGE_BYTES: usize = 16_000;
const CAP_BYTES: usize = 48_000;
pub const MAX_LINE_LENGTH: usize = 16_000;

#[derive(Default)]
pub struct Page {
    pub text: String,
    /// From 0.
    pub lines: Vec<usize>,
    /// The number of the first line that did not fit, from 1.
    pub next: Option<usize>,
}

/// Numbered lines. `offset` counts from 1.
pub fn page<'a>(lines: impl Iterator<Item = (usize, &'a str)>, offset: Option<usize>, limit: Option<usize>) -> Page {
    fill(lines.skip_while(|(at, _)| at + 1 < offset.unwrap_or(1)), limit.filter(|limit| *limit > 0), |at| {
        format!("{}\t", at + 1)
    })
}

/// The start of `text` as it is.
pub fn first_page(text: &str) -> Page {
    fill(text.lines().enumerate(), None, |_| String::new())
}

fn fill<'a>(lines: impl Iterator<Item = (usize, &'a str)>, limit: Option<usize>, label: fn(usize) -> String) -> Page {
    let mut page = Page::default();
    for (at, line) in lines {
        let is_full = limit
            .map_or(page.lines.len() >= PAGE_LINES && page.text.len() >= PAGE_BYTES, |limit| page.lines.len() >= limit);
        if is_full || page.text.len() >= CAP_BYTES {
            page.next = Some(at + 1);
            break;
        }
        page.text += &format!("{}{}\n", label(at), text::clip(line, MAX_LINE_LENGTH));
        page.lines.push(at);
    }
    page
}
