//! Parses V4A patches, accepting the slips that models make but never dropping a line.

use crate::text::{self, pattern};

const MAX_PATCH_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub files: Vec<FilePatch>,
}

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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hunk {
    pub anchors: Vec<String>,
    pub lines: Vec<(Mark, String)>,
    pub at_end: bool,
    /// Set by git's `\ No newline at end of file`.
    pub final_newline: Option<bool>,
    /// How many of the last lines were empty, without even a space: context, or just a gap before the next header.
    pub loose_blanks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Keep,
    Remove,
    Add,
}

impl Hunk {
    /// The lines that must be in the file.
    pub fn old_lines(&self) -> Vec<&str> {
        self.lines.iter().filter(|(mark, _)| *mark != Mark::Add).map(|(_, text)| text.as_str()).collect()
    }

    pub fn changes_something(&self) -> bool {
        self.lines.iter().any(|(mark, _)| *mark != Mark::Keep)
    }

    pub fn without_loose_blanks(&self) -> Self {
        Self { lines: self.lines[..self.lines.len() - self.loose_blanks].to_vec(), loose_blanks: 0, ..self.clone() }
    }

    fn push(&mut self, mark: Mark, text: &str, loose: bool) {
        self.lines.push((mark, text.to_owned()));
        self.loose_blanks = if loose { self.loose_blanks + 1 } else { 0 };
    }
}

impl Patch {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_PATCH_BYTES {
            return Err(format!("the patch is over the limit of {}", text::size(MAX_PATCH_BYTES as u64)));
        }
        let mut patch = Self { files: Vec::new() };
        let (mut inside, mut padding) = (false, "");
        let wrapping = pattern!(r#"^(```\w*|(apply_?patch\s*)?<<-?\s*['"]?\w+['"]?|[A-Z_]+|)$"#);
        for (index, line) in source.trim_start_matches('\u{feff}').lines().enumerate() {
            let fault = |what: &str| format!("line {} of the patch (`{}`) {what}", index + 1, text::fit(line, 80));
            // One space is a context line's prefix, so that a file which itself holds patches can be edited.
            let is_context = inside && line.starts_with(" *** ") && padding.is_empty() && !patch.files.is_empty();
            let is_last =
                || source.trim_end().ends_with(line.trim_end()) && source.matches("*** End Patch").count() == 1;
            let marker = pattern!(
                r"^\s*\*\*\* *(Begin Patch|End Patch|End of File|(?:Add|Update|Delete) File:|Move to:)\s*(.*?)\s*$"
            )
            .captures(line);
            match marker.as_ref().filter(|_| !is_context || is_last()).map(|groups| (&groups[1], &groups[2])) {
                Some(("Begin Patch", _)) => (inside, padding) = (true, &line[..line.len() - line.trim_start().len()]),
                Some(("End Patch", _)) => inside = false,
                None if !inside && wrapping.is_match(line.trim()) => {}
                _ if !inside => return Err(fault("is outside `*** Begin Patch` … `*** End Patch`")),
                Some((marker, path)) => patch.marker(marker, path).map_err(fault)?,
                None => patch.line(line).map_err(fault)?,
            }
        }
        if inside {
            return Err("the patch does not end with `*** End Patch`, so it may have been cut off".to_owned());
        }
        for file in &mut patch.files {
            file.hunks.retain(|hunk| hunk.lines.len() > hunk.loose_blanks);
            if file.operation == Operation::Update
                && file.move_to.is_none()
                && !file.hunks.iter().any(Hunk::changes_something)
            {
                return Err(format!("the update of {} has no `+` or `-` lines", file.path));
            }
        }
        if patch.files.is_empty() { Err("the patch names no file".to_owned()) } else { Ok(patch) }
    }

    /// The same patch, written for the folder `from` of the workspace.
    pub fn starting_from(mut self, from: &str) -> Self {
        let paths = self.files.iter_mut().flat_map(|file| std::iter::once(&mut file.path).chain(&mut file.move_to));
        for path in paths.filter(|path| from != "." && !path.starts_with(['/', '~'])) {
            *path = format!("{from}/{path}");
        }
        self
    }

    fn marker(&mut self, marker: &str, path: &str) -> Result<(), &'static str> {
        if path.is_empty() && marker != "End of File" {
            return Err("names no file");
        }
        let operation = match (marker, self.files.last_mut()) {
            ("Add File:", _) => Operation::Add,
            ("Update File:", _) => Operation::Update,
            ("Delete File:", _) => Operation::Delete,
            ("Move to:", Some(file)) if file.operation == Operation::Update => {
                file.move_to = Some(path.to_owned());
                return Ok(());
            }
            ("End of File", Some(file)) => {
                if let Some(hunk) = file.hunks.last_mut() {
                    hunk.at_end = true;
                }
                return Ok(());
            }
            _ => return Err("must follow an `*** Update File:` line"),
        };
        self.files.push(FilePatch { path: path.to_owned(), operation, move_to: None, hunks: vec![Hunk::default()] });
        Ok(())
    }

    fn line(&mut self, line: &str) -> Result<(), &'static str> {
        let Some(FilePatch { operation, hunks, .. }) = self.files.last_mut() else {
            return if line.trim().is_empty() { Ok(()) } else { Err("comes before any `*** Update File:` line") };
        };
        let last = hunks.len() - 1;
        let hunk = &mut hunks[last];
        let mut chars = line.chars();
        match (*operation, chars.next()) {
            (Operation::Delete, None | Some('-')) => {}
            (Operation::Delete, _) => return Err("follows `*** Delete File:`, which takes no lines"),
            (_, None) if hunk.at_end => {}
            (Operation::Add, None) => hunk.push(Mark::Add, "", true),
            (Operation::Update, None) => hunk.push(Mark::Keep, "", true),
            (_, Some('\\')) if line.starts_with("\\ No newline") => {
                hunk.at_end = true;
                hunk.final_newline = Some(hunk.lines.last().is_some_and(|(mark, _)| *mark == Mark::Remove));
            }
            (_, Some('+')) => hunk.push(Mark::Add, chars.as_str(), false),
            (Operation::Add, _) if line.trim() == "@@" && hunk.lines.is_empty() => {}
            (Operation::Add, _) => return Err("must start with `+`, as every line of a new file does"),
            (_, Some('-')) => hunk.push(Mark::Remove, chars.as_str(), false),
            (_, Some(' ')) => hunk.push(Mark::Keep, chars.as_str(), false),
            (_, _) if line.starts_with("@@") => {
                let numbered = pattern!(r"^@@ *-\d+(,\d+)? \+\d+").is_match(line);
                let anchor = Some(line[2..].trim().trim_end_matches("@@").trim())
                    .filter(|anchor| !numbered && !anchor.is_empty());
                if hunk.lines.len() > hunk.loose_blanks {
                    hunks.push(Hunk { anchors: anchor.map(str::to_owned).into_iter().collect(), ..Hunk::default() });
                } else {
                    *hunk = hunk.without_loose_blanks();
                    hunk.anchors.extend(anchor.map(str::to_owned));
                }
            }
            _ => return Err("must start with a space, `-`, `+` or `@@`"),
        }
        Ok(())
    }
}
