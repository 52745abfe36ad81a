//! A change as people see it.

use serde::{Deserialize, Serialize};

/// Says for each hunk of each file whether to apply it.
pub type Ticks = Vec<Vec<bool>>;

/// The change to one file, with its secrets masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    /// The new path of a file that is renamed.
    pub moved_to: Option<String>,
    pub state: FileState,
    pub hunks: Vec<Hunk>,
    /// New syntax errors and weakened tests.
    pub warnings: Vec<String>,
    /// This is `None` for a binary or very large file, and in the replay of a stored session.
    pub text: Option<DiffText>,
}

/// The whole file before and after, for an editor that draws its own diff. A file that does not exist is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffText {
    pub old: String,
    pub new: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    Added,
    Modified,
    Deleted,
}

/// The unit that a user accepts or rejects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffLine {
    pub sign: Sign,
    /// A removed line has its number in the old file, a note has 0, and any other line has its number in the new file.
    pub number: usize,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Context,
    Removed,
    Added,
    /// A remark rather than a line of the file, such as a rename, a new mode or a missing final newline.
    Note,
}

/// A line of an edit that is still being written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PatchLine {
    /// The lines that follow belong to this file.
    File(String),
    Line(Sign, String),
}

impl Sign {
    pub fn symbol(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Removed => '-',
            Self::Added => '+',
            Self::Note => '\\',
        }
    }
}

impl Hunk {
    pub fn note(text: String) -> Self {
        Self { lines: vec![DiffLine { sign: Sign::Note, number: 0, text }] }
    }

    pub fn changed_lines(&self) -> impl Iterator<Item = &DiffLine> {
        self.lines.iter().filter(|line| line.sign != Sign::Context)
    }

    /// What the hunk does, wherever in its file it has moved to.
    pub fn changes(&self) -> Vec<(Sign, &str)> {
        self.changed_lines().map(|line| (line.sign, &*line.text)).collect()
    }

    /// The number of the changed line with this index, or of the first one.
    pub fn line_number(&self, changed_line: Option<usize>) -> usize {
        self.changed_lines().nth(changed_line.unwrap_or(0)).map_or(1, |line| line.number.max(1))
    }

    pub fn to_text(&self) -> String {
        self.lines.iter().map(|line| format!("{}{}\n", line.sign.symbol(), line.text)).collect()
    }
}

/// A diff with the words that tell it from others of the same file, such as the two sides of a conflict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LabelledDiff {
    pub heading: String,
    pub hunks: Vec<Hunk>,
}

impl LabelledDiff {
    pub fn new(label: &str, diff: FileDiff) -> Self {
        Self { heading: format!("{label}: {}", diff.headline()), hunks: diff.hunks }
    }

    pub fn to_text(&self) -> String {
        let hunks: Vec<String> = self.hunks.iter().map(Hunk::to_text).collect();
        format!("{}\n{}", self.heading, hunks.join("⋮\n"))
    }
}

impl FileDiff {
    pub fn count(&self, sign: Sign) -> usize {
        self.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign == sign).count()
    }

    /// Returns the ticks for this diff, given those of an `earlier` version of it. A hunk that is new starts ticked.
    pub fn carry_ticks(&self, earlier: &Self, ticks: &[bool]) -> Vec<bool> {
        let mut unmatched: Vec<_> = earlier.hunks.iter().map(Hunk::changes).zip(ticks.iter().copied()).collect();
        let mut carried = Vec::new();
        for hunk in &self.hunks {
            let changes = hunk.changes();
            match unmatched.iter().position(|(old, _)| *old == changes) {
                Some(index) => carried.push(unmatched.remove(index).1),
                None => carried.push(true),
            }
        }
        carried
    }

    /// Writes the diff in the V4A form that `apply_patch` takes.
    pub fn to_patch(&self) -> String {
        let mut patch = match self.state {
            FileState::Deleted => return format!("*** Delete File: {}\n", self.path),
            FileState::Added => format!("*** Add File: {}\n", self.path),
            FileState::Modified => format!("*** Update File: {}\n", self.path),
        };
        if let Some(target) = &self.moved_to {
            patch += &format!("*** Move to: {target}\n");
        }
        for hunk in &self.hunks {
            let lines: Vec<&DiffLine> = hunk.lines.iter().filter(|line| line.sign != Sign::Note).collect();
            if self.state == FileState::Modified && !lines.is_empty() {
                patch += "@@\n";
            }
            for line in lines {
                patch += &format!("{}{}\n", line.sign.symbol(), line.text);
            }
        }
        patch
    }

    /// Sums the diff up in a line, such as `src/cart.py +2 −1`.
    pub fn headline(&self) -> String {
        let state = match self.state {
            FileState::Added => " (new)",
            FileState::Modified => "",
            FileState::Deleted => " (deleted)",
        };
        format!("{}{state} +{} −{}", self.path, self.count(Sign::Added), self.count(Sign::Removed))
    }
}
