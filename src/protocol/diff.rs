//! A change as people see it.

use serde::{Deserialize, Serialize};

/// For each file, for each of its hunks: whether to apply it.
pub type Ticks = Vec<Vec<bool>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    pub state: FileState,
    pub hunks: Vec<Hunk>,
    /// New syntax errors and weakened tests.
    pub warnings: Vec<String>,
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
    /// In the old file for a removed line, else in the new one; 0 for a note.
    pub number: usize,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Context,
    Removed,
    Added,
    /// Not a line of the file: a rename, a mode, a missing final newline.
    Note,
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

    pub fn to_text(&self) -> String {
        self.lines.iter().map(|line| format!("{}{}\n", line.sign.symbol(), line.text)).collect()
    }
}

impl FileDiff {
    pub fn count(&self, sign: Sign) -> usize {
        self.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign == sign).count()
    }

    /// The ticks for this diff, given those of an `earlier` version of it. A hunk that is new starts ticked.
    pub fn carry_ticks(&self, earlier: &Self, ticks: &[bool]) -> Vec<bool> {
        let changes = |hunk: &Hunk| -> Vec<(Sign, String)> {
            hunk.lines
                .iter()
                .filter(|line| line.sign != Sign::Context)
                .map(|line| (line.sign, line.text.clone()))
                .collect()
        };
        let mut earlier: Vec<_> = earlier.hunks.iter().map(changes).zip(ticks.iter().copied()).collect();
        let mut tick = |hunk: &Hunk| {
            earlier.iter().position(|(old, _)| *old == changes(hunk)).is_none_or(|at| earlier.remove(at).1)
        };
        self.hunks.iter().map(&mut tick).collect()
    }

    /// In the V4A form that `apply_patch` takes.
    pub fn to_patch(&self) -> String {
        let line = |line: &DiffLine| match line.sign {
            Sign::Note => {
                line.text.strip_prefix("Rename to ").map(|to| format!("*** Move to: {to}\n")).unwrap_or_default()
            }
            sign => format!("{}{}\n", sign.symbol(), line.text),
        };
        let hunk = |hunk: &Hunk| {
            let opens = self.state == FileState::Modified && hunk.lines.iter().any(|line| line.sign != Sign::Note);
            format!("{}{}", if opens { "@@\n" } else { "" }, hunk.lines.iter().map(line).collect::<String>())
        };
        match self.state {
            FileState::Deleted => format!("*** Delete File: {}\n", self.path),
            state => format!(
                "*** {} File: {}\n{}",
                if state == FileState::Added { "Add" } else { "Update" },
                self.path,
                self.hunks.iter().map(hunk).collect::<String>()
            ),
        }
    }

    /// `src/cart.py +2 −1`
    pub fn headline(&self) -> String {
        let state = match self.state {
            FileState::Added => " (new)",
            FileState::Modified => "",
            FileState::Deleted => " (deleted)",
        };
        format!("{}{state} +{} −{}", self.path, self.count(Sign::Added), self.count(Sign::Removed))
    }
}
