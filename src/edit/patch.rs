//! A patch in the V4A format that models write: `*** Begin Patch`, a section for each file, `*** End Patch`.

use super::patch_parser;

/// The changes to one or more files.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub files: Vec<FilePatch>,
}

/// One file's section of a patch. Paths are as the model wrote them.
#[derive(Clone, Debug, PartialEq)]
pub struct FilePatch {
    pub path: String,
    pub operation: Operation,
    pub move_to: Option<String>,
    /// An added file is one hunk of added lines.
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Add,
    Update,
    Delete,
}

/// Changed lines with their context. A hunk has no line numbers; it is found by its text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hunk {
    /// The text after each `@@`. These name the enclosing blocks, outermost first.
    pub anchors: Vec<String>,
    pub lines: Vec<HunkLine>,
    /// Whether the hunk says that it is at the end of the file.
    pub at_end: bool,
    /// Whether the file must end with a newline, if git's `\ No newline at end of file` says so.
    pub final_newline: Option<bool>,
    /// How many of the last lines were empty, without even a mark.
    /// They may be context, or just a gap before the next header.
    pub unmarked_blanks: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HunkLine {
    pub mark: Mark,
    pub text: String,
}

/// What the first character of a hunk's line means: a space, `-` or `+`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Keep,
    Remove,
    Add,
}

impl Patch {
    /// The error is a message for the model.
    pub fn parse(source: &str) -> Result<Self, String> {
        patch_parser::parse(source).map(|files| Self { files })
    }

    /// Makes the paths relative to the workspace, for a patch that was written in its subfolder `folder`.
    pub fn relative_to_folder(mut self, folder: &str) -> Self {
        if folder == "." {
            return self;
        }
        for file in &mut self.files {
            for path in std::iter::once(&mut file.path).chain(&mut file.move_to) {
                if !path.starts_with(['/', '~']) {
                    *path = format!("{folder}/{path}");
                }
            }
        }
        self
    }
}

impl Hunk {
    /// The lines that must be in the file.
    pub fn old_lines(&self) -> Vec<&str> {
        self.lines.iter().filter(|line| line.mark != Mark::Add).map(|line| line.text.as_str()).collect()
    }

    pub fn changes_something(&self) -> bool {
        self.lines.iter().any(|line| line.mark != Mark::Keep)
    }

    /// Whether it has any line but unmarked blanks.
    pub fn has_lines(&self) -> bool {
        self.lines.len() > self.unmarked_blanks
    }

    pub fn without_unmarked_blanks(&self) -> Self {
        let lines = self.lines[..self.lines.len() - self.unmarked_blanks].to_vec();
        Self { lines, unmarked_blanks: 0, ..self.clone() }
    }
}
