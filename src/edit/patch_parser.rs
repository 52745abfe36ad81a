//! Parses V4A patches. It accepts the slips that models make, but never drops a line in silence.

use super::patch::{FilePatch, Hunk, HunkLine, Mark, Operation};
use crate::text::{self, pattern};

const MAX_PATCH_BYTES: usize = 8 << 20;

/// A line that starts with `***`.
enum Header<'a> {
    BeginPatch,
    EndPatch,
    EndOfFile,
    File(Operation, &'a str),
    MoveTo(&'a str),
}

/// What is wrong with a line, as the end of a sentence that begins by naming the line.
type LineError = &'static str;

struct Parser<'a> {
    source: &'a str,
    files: Vec<FilePatch>,
    /// Whether the next line is between `*** Begin Patch` and `*** End Patch`.
    is_inside: bool,
    /// Whether `*** Begin Patch` was indented, so that other headers may be too.
    is_indented: bool,
}

/// The sections of a patch, or a message for the model.
pub fn parse(source: &str) -> Result<Vec<FilePatch>, String> {
    if source.len() > MAX_PATCH_BYTES {
        return Err(format!("the patch is over the limit of {}", text::size(MAX_PATCH_BYTES as u64)));
    }
    let mut parser = Parser { source, files: Vec::new(), is_inside: false, is_indented: false };
    for (index, line) in source.trim_start_matches('\u{feff}').lines().enumerate() {
        if let Err(error) = parser.read_line(line) {
            return Err(format!("line {} of the patch (`{}`) {error}", index + 1, text::fit(line, 80)));
        }
    }
    parser.finish()
}

impl<'a> Header<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let groups = pattern!(
            r"^\s*\*\*\* *(Begin Patch|End Patch|End of File|(?:Add|Update|Delete) File:|Move to:)\s*(.*?)\s*$"
        )
        .captures(line)?;
        let path = groups.get(2)?.as_str();
        Some(match &groups[1] {
            "Begin Patch" => Self::BeginPatch,
            "End Patch" => Self::EndPatch,
            "End of File" => Self::EndOfFile,
            "Add File:" => Self::File(Operation::Add, path),
            "Update File:" => Self::File(Operation::Update, path),
            "Delete File:" => Self::File(Operation::Delete, path),
            _ => Self::MoveTo(path),
        })
    }
}

impl Parser<'_> {
    fn read_line(&mut self, line: &str) -> Result<(), LineError> {
        const NEEDS_UPDATE: LineError = "must follow an `*** Update File:` line";
        let header = if self.is_quoted_header(line) { None } else { Header::parse(line) };
        match header {
            Some(Header::BeginPatch) => {
                self.is_inside = true;
                self.is_indented = line.starts_with(char::is_whitespace);
            }
            Some(Header::EndPatch) => self.is_inside = false,
            None if !self.is_inside && is_wrapping(line) => {}
            _ if !self.is_inside => return Err("is outside `*** Begin Patch` … `*** End Patch`"),
            Some(Header::File(_, "") | Header::MoveTo("")) => return Err("names no file"),
            Some(Header::File(operation, path)) => {
                let hunks = vec![Hunk::default()];
                self.files.push(FilePatch { path: path.to_owned(), operation, move_to: None, hunks });
            }
            Some(Header::MoveTo(path)) => match self.files.last_mut() {
                Some(file) if file.operation == Operation::Update => file.move_to = Some(path.to_owned()),
                _ => return Err(NEEDS_UPDATE),
            },
            Some(Header::EndOfFile) => last_hunk(self.files.last_mut().ok_or(NEEDS_UPDATE)?).at_end = true,
            None => match self.files.last_mut() {
                Some(file) => read_body_line(file, line)?,
                None if line.trim().is_empty() => {}
                None => return Err("comes before any `*** Update File:` line"),
            },
        }
        Ok(())
    }

    /// Whether this is a context line that only looks like a header, as in a file that itself holds patches.
    fn is_quoted_header(&self, line: &str) -> bool {
        let is_the_only_end =
            || self.source.trim_end().ends_with(line.trim_end()) && self.source.matches("*** End Patch").count() == 1;
        self.is_inside && !self.is_indented && !self.files.is_empty() && line.starts_with(" *** ") && !is_the_only_end()
    }

    fn finish(mut self) -> Result<Vec<FilePatch>, String> {
        if self.is_inside {
            return Err("the patch does not end with `*** End Patch`, so it may have been cut off".to_owned());
        }
        if self.files.is_empty() {
            return Err("the patch names no file".to_owned());
        }
        for file in &mut self.files {
            file.hunks.retain(Hunk::has_lines);
            let changes_something = file.move_to.is_some() || file.hunks.iter().any(Hunk::changes_something);
            if file.operation == Operation::Update && !changes_something {
                return Err(format!("the update of {} has no `+` or `-` lines", file.path));
            }
        }
        Ok(self.files)
    }
}

/// Whether a line is something that models put around a patch: a code fence, a heredoc's start or end, or a blank.
fn is_wrapping(line: &str) -> bool {
    pattern!(r#"^(```\w*|(apply_?patch\s*)?<<-?\s*['"]?\w+['"]?|[A-Z_]+|)$"#).is_match(line.trim())
}

fn last_hunk(file: &mut FilePatch) -> &mut Hunk {
    file.hunks.last_mut().expect("a section starts with an empty hunk")
}

fn read_body_line(file: &mut FilePatch, line: &str) -> Result<(), LineError> {
    let operation = file.operation;
    let hunk = last_hunk(file);
    let mut chars = line.chars();
    let first = chars.next();
    let rest = chars.as_str();
    match (operation, first) {
        (Operation::Delete, None | Some('-')) => {}
        (Operation::Delete, _) => return Err("follows `*** Delete File:`, which takes no lines"),
        (_, None) if hunk.at_end => {}
        (_, None) => {
            let mark = if operation == Operation::Add { Mark::Add } else { Mark::Keep };
            hunk.lines.push(HunkLine { mark, text: String::new() });
            hunk.unmarked_blanks += 1;
        }
        _ if line.starts_with("\\ No newline") => {
            hunk.at_end = true;
            // After a removed line, the remark is about the old file, and so the new one gains a newline.
            hunk.final_newline = Some(hunk.lines.last().is_some_and(|line| line.mark == Mark::Remove));
        }
        (_, Some('+')) => push_marked(hunk, Mark::Add, rest),
        (Operation::Add, _) if line.trim() == "@@" && hunk.lines.is_empty() => {}
        (Operation::Add, _) => return Err("must start with `+`, as every line of a new file does"),
        (_, Some('-')) => push_marked(hunk, Mark::Remove, rest),
        (_, Some(' ')) => push_marked(hunk, Mark::Keep, rest),
        _ if line.starts_with("@@") => start_hunk(file, line),
        _ => return Err("must start with a space, `-`, `+` or `@@`"),
    }
    Ok(())
}

fn push_marked(hunk: &mut Hunk, mark: Mark, text: &str) {
    hunk.lines.push(HunkLine { mark, text: text.to_owned() });
    hunk.unmarked_blanks = 0;
}

/// Reads an `@@` line. Several in a row are anchors of the same hunk.
fn start_hunk(file: &mut FilePatch, line: &str) {
    if last_hunk(file).has_lines() {
        file.hunks.push(Hunk::default());
    }
    let hunk = last_hunk(file);
    *hunk = hunk.without_unmarked_blanks();
    let anchor = line[2..].trim().trim_end_matches("@@").trim();
    let is_line_numbers = pattern!(r"^@@ *-\d+(,\d+)? \+\d+").is_match(line);
    if !anchor.is_empty() && !is_line_numbers {
        hunk.anchors.push(anchor.to_owned());
    }
}
