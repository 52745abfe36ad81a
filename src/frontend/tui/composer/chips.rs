//! Chips: short labels in the draft that stand for a long paste or a pasted image.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;

use regex::Regex;
use tempfile::TempPath;

use crate::text::{self, pattern};

const MAX_UNFOLDED_LINES: usize = 10;
const MAX_UNFOLDED_BYTES: usize = 1500;

/// Every chip of the session. None is forgotten, as a label that was deleted may be yanked back.
#[derive(Default)]
pub struct Chips {
    /// The text that each label stands for.
    contents: HashMap<String, String>,
    /// The files of the images, which are deleted when the program ends.
    images: Vec<TempPath>,
}

fn label_pattern() -> &'static Regex {
    pattern!(r"\[(?:paste|image) \d+: [^\[\]]+\]")
}

impl Chips {
    /// Returns what to put in the draft for a paste: a label if it is long, and otherwise the text itself.
    pub fn fold(&mut self, pasted: &str) -> String {
        let pasted = pasted.replace("\r\n", "\n").replace('\r', "\n");
        let lines = pasted.lines().count();
        if lines > MAX_UNFOLDED_LINES {
            self.add("paste", &text::count(lines, "line"), pasted)
        } else if pasted.len() > MAX_UNFOLDED_BYTES {
            self.add("paste", &text::size(pasted.len() as u64), pasted)
        } else {
            pasted
        }
    }

    /// Saves an image, and returns the label that stands for its `@` mention.
    pub fn add_image(&mut self, png: &[u8]) -> io::Result<String> {
        let mut file = tempfile::Builder::new().prefix("clipboard-").suffix(".png").tempfile()?;
        file.write_all(png)?;
        let mention = format!("@\"{}\"", file.path().display());
        self.images.push(file.into_temp_path());
        Ok(self.add("image", &text::size(png.len() as u64), mention))
    }

    fn add(&mut self, kind: &str, size: &str, content: String) -> String {
        let label = format!("[{kind} {}: {size}]", self.contents.len() + 1);
        self.contents.insert(label.clone(), content);
        label
    }

    /// The byte ranges of the chips in `line`.
    pub fn ranges(&self, line: &str) -> Vec<Range<usize>> {
        if self.contents.is_empty() {
            return Vec::new();
        }
        let labels = label_pattern().find_iter(line).filter(|label| self.contents.contains_key(label.as_str()));
        labels.map(|label| label.range()).collect()
    }

    /// Puts each chip's content in place of its label.
    pub fn unfold(&self, draft: &str) -> String {
        let content =
            |found: &regex::Captures| self.contents.get(&found[0]).map_or(&found[0], String::as_str).to_owned();
        label_pattern().replace_all(draft, content).into_owned()
    }
}
