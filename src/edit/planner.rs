//! Plans a patch or line edits against the files as they are, without writing anything.
//!
//! An edit that cannot be planned is refused with a message for the model, which quotes the lines that it needs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::document::{Document, Replacement};
use super::draft::Draft;
use super::line_edits::{self, LineEdit, LineEditError};
use super::locate::{Locator, Miss};
use super::merge::merge;
use super::patch::{FilePatch, Hunk, Operation};
use super::placement::place_all;
use super::{Content, FileEdit, Patch, Proposal, SeenFiles};
use crate::text;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

/// The most lines that a refusal quotes from one place.
const MAX_EXCERPT_LINES: usize = 60;

/// Turns the model's edits into a [`Proposal`].
pub struct Planner<'a> {
    pub workspace: &'a Workspace,
    pub redactor: &'a Redactor,
    pub seen: &'a mut SeenFiles,
    /// Whether a refusal may quote this file to the model.
    pub may_show: &'a dyn Fn(&Path) -> bool,
}

/// Why a patch was refused.
#[derive(Debug, Default)]
pub struct Rejection {
    /// One message for each thing that is wrong.
    pub errors: Vec<String>,
    /// The hunks that were not found. Each has one of the messages.
    pub failed_hunks: Vec<HunkId>,
}

/// A hunk of a patch, by the index of its file and its index in that file.
#[derive(Clone, Copy, Debug)]
pub struct HunkId {
    pub file: usize,
    pub hunk: usize,
}

/// What is wrong with one file's section of a patch.
enum Fault {
    File(String),
    Hunks(Vec<MissedHunk>),
}

struct MissedHunk {
    index: usize,
    miss: Miss,
}

/// A file with hunks applied.
struct Patched {
    content: Content,
    /// The indexes of the hunks that matched only with other indentation or punctuation.
    loose_hunks: Vec<usize>,
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::File(message)
    }
}

impl Planner<'_> {
    /// Plans the whole patch, or reports everything that is wrong with it.
    pub fn plan_patch(&mut self, patch: &Patch) -> Result<Proposal, Rejection> {
        let mut draft = Draft::default();
        let mut rejection = Rejection::default();
        for (file_index, file) in patch.files.iter().enumerate() {
            // Deleting a link removes the link. Any other edit goes to the file that it leads to.
            let path = if file.operation == Operation::Delete {
                self.workspace.locate(&file.path)
            } else {
                self.workspace.resolve(&file.path)
            };
            match self.plan_file(file, &path, &mut draft) {
                Ok(()) => {}
                Err(Fault::File(fault)) => rejection.errors.push(format!("{}: {fault}", file.path)),
                Err(Fault::Hunks(missed)) => {
                    let content = draft.file(&path).map_or(Content::Absent, |file| file.before.clone());
                    let count = file.hunks.len();
                    for MissedHunk { index, miss } in missed {
                        let explanation = self.explain(&miss, &file.hunks[index], &path, &content);
                        rejection.errors.push(format!("{}: hunk {} of {count} {explanation}", file.path, index + 1));
                        rejection.failed_hunks.push(HunkId { file: file_index, hunk: index });
                    }
                }
            }
        }
        if rejection.errors.is_empty() { Ok(draft.into_proposal()) } else { Err(rejection) }
    }

    /// Plans edits by line number. The error has a line for each file whose edits are wrong.
    pub fn plan_lines(&mut self, edits: &[LineEdit]) -> Result<Proposal, String> {
        let mut by_file: Vec<(PathBuf, Vec<&LineEdit>)> = Vec::new();
        for edit in edits {
            let path = self.workspace.resolve(&edit.path);
            match by_file.iter_mut().find(|(other, _)| *other == path) {
                Some((_, edits)) => edits.push(edit),
                None => by_file.push((path, vec![edit])),
            }
        }
        let mut proposal = Proposal::default();
        let mut faults = Vec::new();
        for (path, edits) in by_file {
            match self.plan_lines_of(path, &edits) {
                Ok(file) if file.changes_something() => proposal.files.push(file),
                Ok(_) => {}
                Err(fault) => faults.push(format!("{}: {fault}", edits[0].path)),
            }
        }
        if faults.is_empty() { Ok(proposal) } else { Err(faults.join("\n")) }
    }

    fn plan_lines_of(&mut self, path: PathBuf, edits: &[&LineEdit]) -> Result<FileEdit, String> {
        let content = Content::read(&path).map_err(|error| error.to_string())?;
        match line_edits::apply(edits, &content, self.seen.get(&path), self.redactor) {
            Ok(after) => Ok(FileEdit::new(path, content, after)),
            Err(LineEditError::Invalid(message)) => Err(message),
            Err(LineEditError::MustRead { message, lines }) => Err(message + &self.excerpt(&path, &content, &lines)),
        }
    }

    fn plan_file(&mut self, patch: &FilePatch, path: &Path, draft: &mut Draft) -> Result<(), Fault> {
        let file = draft.file(path)?.clone();
        let refuse = |why: &str| Err(Fault::File(why.to_owned()));
        let after = match (patch.operation, &file.after) {
            (Operation::Add, Content::Absent) => self.add(&file.before, patch)?,
            (Operation::Add, _) => return refuse("it already exists; use `*** Update File:` or edit_lines"),
            (_, Content::Absent) => return refuse("there is no such file"),
            (_, Content::Folder { .. }) => return refuse("it is a folder"),
            (Operation::Delete, _) => self.delete(&file)?,
            (Operation::Update, Content::Link(_)) => return refuse("it is a link that leads to no file"),
            (Operation::Update, content) if patch.hunks.is_empty() => content.clone(),
            (Operation::Update, _) => self.update(&file, &patch.hunks, draft)?,
        };
        draft.file(path)?.after = after;

        let Some(to) = &patch.move_to else { return Ok(()) };
        let from = self.workspace.locate(&patch.path);
        let to = self.workspace.locate(to);
        if to != from {
            if draft.file(&to)?.after != Content::Absent {
                return refuse(&format!("cannot move it: {} already exists", self.workspace.show(&to)));
            }
            draft.rename(from, to)?;
        }
        Ok(())
    }

    /// A file that the patch deletes and adds again keeps the encoding and line endings that it had `before`.
    fn add(&self, before: &Content, patch: &FilePatch) -> Result<Content, String> {
        let hunk = patch.hunks.first().map(Hunk::without_unmarked_blanks).unwrap_or_default();
        let old = parse_text(before).unwrap_or_else(|_| Document::empty());
        let lines = hunk.lines.into_iter().map(|line| line.text).collect();
        let everything = Replacement { range: 0..old.line_count(), lines };
        let new = old.replace(&[everything], Some(hunk.final_newline.unwrap_or(true)), self.redactor)?;
        Ok(before.with_bytes(new.into_bytes()))
    }

    /// The model may delete a text file only if it knows what is in it.
    fn delete(&mut self, file: &FileEdit) -> Result<Content, String> {
        if !file.changes_something()
            && let Some(bytes) = file.after.bytes()
            && !text::is_binary(bytes)
            && self.seen.get(&file.path).is_none_or(|seen| seen.known() != bytes)
        {
            let excerpt = self.excerpt(&file.path, &file.after, std::slice::from_ref(&(0..MAX_EXCERPT_LINES)));
            return Err(format!("it was not read as it is now. Look at it, then send the patch again.{excerpt}"));
        }
        Ok(Content::Absent)
    }

    fn update(&mut self, file: &FileEdit, hunks: &[Hunk], draft: &mut Draft) -> Result<Content, Fault> {
        let current = &file.after;
        let known = if file.changes_something() {
            current.clone()
        } else if let Some(seen) = self.seen.get(&file.path) {
            current.with_bytes(seen.known().clone())
        } else {
            let excerpt = self.excerpt(&file.path, current, &self.surroundings(current, hunks)?);
            return Err(Fault::File(format!(
                "this file was not read. Check your edit against it, then send the patch again.{excerpt}"
            )));
        };
        // The patch was written for the text that the model knows. Whatever has changed since must survive.
        if known != *current
            && let Ok(patched) = self.apply(&known, hunks)
        {
            return merge(&known, current, &patched.content).ok_or_else(|| {
                let excerpt = self.excerpt(&file.path, current, &self.surroundings(&known, hunks).unwrap_or_default());
                Fault::File(format!("these lines have changed since they were read. Keep that change, and redo your edit on the new text.{excerpt}"))
            });
        }
        let patched = self.apply(current, hunks)?;
        for index in patched.loose_hunks {
            draft.note(format!(
                "Hunk {} of {} matched only with other indentation or punctuation; the file's indentation was kept.",
                index + 1,
                self.workspace.show(&file.path)
            ));
        }
        Ok(patched.content)
    }

    fn apply(&self, content: &Content, hunks: &[Hunk]) -> Result<Patched, Fault> {
        let document = parse_text(content)?;
        let text = document.text();
        let masked = document.masked_text(self.redactor);
        let locator = Locator::new(&text, &masked);
        let mut replacements = Vec::new();
        let mut missed = Vec::new();
        let mut loose_hunks = Vec::new();
        let mut final_newline = None;
        for (index, (hunk, placed)) in hunks.iter().zip(place_all(&locator, hunks)).enumerate() {
            let found = match placed {
                Ok(found) => found,
                Err(miss) => {
                    missed.push(MissedHunk { index, miss });
                    continue;
                }
            };
            if found.reaches_end {
                final_newline = hunk.final_newline;
                // Replacing the last line with itself can only be meant to end it with a newline.
                if final_newline.is_none()
                    && found.replacements.last().is_some_and(|last| last.repeats_end(locator.masked_lines()))
                {
                    final_newline = Some(true);
                }
            }
            if found.is_loose {
                loose_hunks.push(index);
            }
            replacements.extend(found.replacements);
        }
        if !missed.is_empty() {
            return Err(Fault::Hunks(missed));
        }
        // In a large file these are large too, and the replacement needs its own.
        drop(locator);
        drop((text, masked));
        let patched = document.replace(&replacements, final_newline, self.redactor)?;
        Ok(Patched { content: content.with_bytes(patched.into_bytes()), loose_hunks })
    }

    /// The lines around the place of each of the first hunks, or around the text that is most like it.
    fn surroundings(&self, content: &Content, hunks: &[Hunk]) -> Result<Vec<Range<usize>>, String> {
        const MAX_HUNKS: usize = 10;
        const MARGIN: usize = 10;
        let document = parse_text(content)?;
        let text = document.text();
        let masked = document.masked_text(self.redactor);
        let locator = Locator::new(&text, &masked);
        let mut ranges = Vec::new();
        let hunks = &hunks[..hunks.len().min(MAX_HUNKS)];
        for (hunk, placed) in hunks.iter().zip(place_all(&locator, hunks)) {
            let old = hunk.old_lines();
            let found = placed.ok().and_then(|found| Some(found.replacements.first()?.range.start));
            let start = found.or_else(|| locator.nearest(&old)).unwrap_or(0);
            ranges.push(start.saturating_sub(MARGIN)..start + old.len() + MARGIN);
        }
        Ok(ranges)
    }

    /// Tells the model why a hunk was not found, and how to correct it.
    fn explain(&mut self, miss: &Miss, hunk: &Hunk, path: &Path, content: &Content) -> String {
        let old = hunk.old_lines();
        let mut quote = |starts: &[usize]| {
            let around = |start: &usize| start.saturating_sub(2)..start + old.len() + 2;
            self.excerpt(path, content, &starts.iter().take(4).map(around).collect::<Vec<_>>())
        };
        match miss {
            Miss::Ambiguous(starts) => {
                let numbers: Vec<String> = starts.iter().map(|start| (start + 1).to_string()).collect();
                format!(
                    "matches at lines {}. Add context lines or an `@@` anchor so that it matches once.{}",
                    text::list(&numbers, 20),
                    quote(starts)
                )
            }
            Miss::OutOfOrder(start) => format!(
                "matches only at line {}, above its anchor or the hunk before it. Hunks go in file order.",
                start + 1
            ),
            Miss::NoAnchor(anchor) => format!(
                "has the anchor `@@ {anchor}`, which is no line of the file. Copy the line, or use a bare `@@`."
            ),
            Miss::NoMatch { nearest } => {
                let is_numbered = old.iter().all(|line| text::pattern!(r"^\s*\d+[\t:|]").is_match(line));
                let hint = if is_numbered { " (leave out the line numbers)" } else { "" };
                let wanted: String = old.iter().take(12).map(|line| format!("\n  {}", text::clip(line, 300))).collect();
                let nearest = nearest.map(|at| format!("\nThe nearest text:{}", quote(&[at]))).unwrap_or_default();
                format!("does not match. These lines are not in the file{hint}:{wanted}{nearest}")
            }
        }
    }

    /// Numbered lines for a refusal. They count as read, so that the model's next try can succeed.
    fn excerpt(&mut self, path: &Path, content: &Content, ranges: &[Range<usize>]) -> String {
        let (bytes, document) = match (content.bytes(), parse_text(content)) {
            (Some(bytes), Ok(document)) if (self.may_show)(path) => (bytes, document),
            _ => return "\nUse read_file to see it.".to_owned(),
        };
        let masked_text = document.masked_text(self.redactor);
        let masked = masked_text.lines();
        let mut lines: BTreeSet<usize> =
            ranges.iter().flat_map(|range| range.clone().take(MAX_EXCERPT_LINES)).collect();
        lines.retain(|index| *index < masked.len());
        self.seen.record(path, bytes.clone(), lines.iter().copied());
        lines.iter().map(|index| format!("\n{}\t{}", index + 1, text::clip(masked[*index], 500))).collect()
    }
}

fn parse_text(content: &Content) -> Result<Document, String> {
    content.bytes().and_then(|bytes| Document::parse(bytes)).ok_or_else(|| "it is not a text file".to_owned())
}
