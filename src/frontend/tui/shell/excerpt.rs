//! Keeps the start and the end of an output of any length.

use std::collections::VecDeque;

use crate::text;

const MAX_HEAD_BYTES: usize = 1 << 20;
const MAX_TAIL_BYTES: usize = 1 << 20;

/// Whole lines of text, in bounded memory.
#[derive(Default)]
pub struct Excerpt {
    head: String,
    tail: VecDeque<String>,
    tail_bytes: usize,
    omitted_lines: usize,
}

impl Excerpt {
    /// Adds whole lines.
    pub fn push(&mut self, lines: String) {
        if self.head.len() < MAX_HEAD_BYTES {
            self.head += &lines;
            return;
        }
        if lines.is_empty() {
            return;
        }
        self.tail_bytes += lines.len();
        self.tail.push_back(lines);
        while self.tail_bytes > MAX_TAIL_BYTES
            && self.tail.len() > 1
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_bytes -= oldest.len();
            self.omitted_lines += oldest.lines().count();
        }
    }

    pub fn into_text(self) -> String {
        let mut text = self.head;
        if self.omitted_lines > 0 {
            text += &format!("[… {} not kept]\n", text::count(self.omitted_lines, "line"));
        }
        text.extend(self.tail);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_first_and_last_lines_and_counts_the_rest() {
        let mut excerpt = Excerpt::default();
        for number in 0..5000 {
            excerpt.push(format!("{number:01023}\n"));
        }
        let text = excerpt.into_text();
        assert!(text.starts_with(&format!("{:01023}\n", 0)) && text.ends_with("4999\n"));
        assert!(text.contains("[… 2952 lines not kept]\n"));
    }
}
