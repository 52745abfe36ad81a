//! Plans a patch against the files as they are, without writing anything.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::document::Document;
use super::locate::{Lines, Miss};
use super::merge::merge;
use super::patch::{FilePatch, Hunk, Operation};
use super::{Content, FileEdit, Patch, Proposal, SeenFiles};
use crate::text;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

const EXCERPT_LINES: usize = 60;

pub struct Planner<'a> {
    pub workspace: &'a Workspace,
    pub redactor: &'a Redactor,
    pub seen: &'a mut SeenFiles,
    /// Whether a refusal may quote this file to the model.
    pub may_show: &'a dyn Fn(&Path) -> bool,
}

#[derive(Debug, Default)]
pub struct Rejection {
    pub faults: Vec<String>,
    /// The file and hunk, by index, of each fault that a corrected hunk would mend.
    pub hunks: Vec<(usize, usize)>,
}

/// The files as the patch has left them so far.
#[derive(Default)]
struct Draft {
    files: Vec<FileEdit>,
    moves: Vec<(PathBuf, PathBuf)>,
    notes: Vec<String>,
}

enum Fault {
    File(String),
    Hunks(Vec<(usize, Miss)>),
}

impl Draft {
    fn file(&mut self, path: &Path) -> Result<&mut FileEdit, String> {
        let at = self.files.iter().position(|file| file.path == path).unwrap_or(self.files.len());
        if at == self.files.len() {
            let content = Content::read(path).map_err(|error| error.to_string())?;
            self.files.push(FileEdit::new(path.to_owned(), content.clone(), content));
        }
        Ok(&mut self.files[at])
    }

    fn finish(mut self) -> Proposal {
        for (from, to) in &self.moves {
            let gone = self
                .files
                .iter()
                .position(|file| file.path == *from && file.after == Content::Absent && file.before != Content::Absent);
            let new = self
                .files
                .iter()
                .position(|file| file.path == *to && file.before == Content::Absent && file.after != Content::Absent);
            if let Some((gone, new)) = gone.zip(new) {
                self.files[gone].after = std::mem::replace(&mut self.files[new].after, Content::Absent);
                self.files[gone].moved_to = Some(to.clone());
            }
        }
        self.files.retain(FileEdit::changes_something);
        Proposal { files: self.files, notes: self.notes }
    }
}

impl Planner<'_> {
    pub fn plan_patch(&mut self, patch: &Patch) -> Result<Proposal, Rejection> {
        let (mut draft, mut rejection) = (Draft::default(), Rejection::default());
        for (index, file) in patch.files.iter().enumerate() {
            let path = if file.operation == Operation::Delete {
                self.workspace.locate(&file.path)
            } else {
                self.workspace.resolve(&file.path)
            };
            match self.plan_file(file, &path, &mut draft) {
                Ok(()) => {}
                Err(Fault::File(fault)) => rejection.faults.push(format!("{}: {fault}", file.path)),
                Err(Fault::Hunks(misses)) => {
                    let content = draft.file(&path).map_or(Content::Absent, |file| file.before.clone());
                    for (number, miss) in misses {
                        let explanation = self.explain(&miss, &file.hunks[number], &path, &content);
                        rejection.faults.push(format!(
                            "{}: hunk {} of {} {explanation}",
                            file.path,
                            number + 1,
                            file.hunks.len()
                        ));
                        rejection.hunks.push((index, number));
                    }
                }
            }
        }
        if rejection.faults.is_empty() { Ok(draft.finish()) } else { Err(rejection) }
    }

    fn plan_file(&mut self, patch: &FilePatch, path: &Path, draft: &mut Draft) -> Result<(), Fault> {
        let file = draft.file(path).map_err(Fault::File)?.clone();
        let refuse = |why: &str| Err(Fault::File(why.to_owned()));
        let after = match (patch.operation, &file.after) {
            (Operation::Add, Content::Absent) => {
                let hunk = patch.hunks.first().map(Hunk::without_loose_blanks).unwrap_or_default();
                file.before.with_bytes(self.whole_file(&file.before, &hunk).map_err(Fault::File)?)
            }
            (Operation::Add, _) => return refuse("it already exists; use `*** Update File:` or edit_lines"),
            (_, Content::Absent) => return refuse("there is no such file"),
            (_, Content::Folder) => return refuse("it is a folder"),
            (Operation::Delete, content) => {
                if !file.changes_something()
                    && content.bytes().is_some_and(|bytes| {
                        !text::is_binary(bytes) && self.seen.get(path).is_none_or(|sight| sight.known != *bytes)
                    })
                {
                    let excerpt = self.excerpt(path, content, std::slice::from_ref(&(0..EXCERPT_LINES)));
                    return refuse(&format!(
                        "you have not read it as it is now. Look at it, then send the patch again.{excerpt}"
                    ));
                }
                Content::Absent
            }
            (Operation::Update, Content::Link(_)) => return refuse("it is a link that leads to no file"),
            (Operation::Update, content) if patch.hunks.is_empty() => content.clone(),
            (Operation::Update, _) => self.update(&file, &patch.hunks, &mut draft.notes)?,
        };
        draft.file(path).map_err(Fault::File)?.after = after;

        let from = self.workspace.locate(&patch.path);
        if let Some(to) = patch.move_to.as_ref().map(|to| self.workspace.locate(to)).filter(|to| *to != from) {
            if draft.file(&to).map_err(Fault::File)?.after != Content::Absent {
                return refuse(&format!("cannot move it: {} already exists", self.workspace.show(&to)));
            }
            let moved = std::mem::replace(&mut draft.file(&from).map_err(Fault::File)?.after, Content::Absent);
            draft.file(&to).map_err(Fault::File)?.after = moved;
            draft.moves.push((from, to));
        }
        Ok(())
    }

    /// A new file, or one that is deleted and added again and so keeps its encoding and endings.
    fn whole_file(&self, before: &Content, hunk: &Hunk) -> Result<Vec<u8>, String> {
        let old =
            before.bytes().and_then(|bytes| Document::parse(bytes)).or(Document::parse(b"")).ok_or("it is not text")?;
        let lines = hunk.lines.iter().map(|(_, text)| text.clone()).collect();
        let all = super::document::Replacement { range: 0..old.lines.len(), lines };
        Ok(old.replace(&[all], Some(hunk.final_newline.unwrap_or(true)), self.redactor)?.to_bytes())
    }

    fn update(&mut self, file: &FileEdit, hunks: &[Hunk], notes: &mut Vec<String>) -> Result<Content, Fault> {
        let current = &file.after;
        let known = match self.seen.get(&file.path) {
            _ if file.changes_something() => current.clone(),
            Some(sight) => current.with_bytes(sight.known.clone()),
            None => {
                let excerpt = self.excerpt(&file.path, current, &self.surroundings(current, hunks)?);
                return Err(Fault::File(format!(
                    "you have not read this file. Check your edit against it, then send the patch again.{excerpt}"
                )));
            }
        };
        // The patch was written for the text that the model knows. Whatever changed since must survive.
        if known != *current
            && let Ok(edited) = self.apply(&known, hunks, &mut Vec::new())
        {
            return merge(&known, current, &edited).ok_or_else(|| {
                let excerpt = self.excerpt(&file.path, current, &self.surroundings(&known, hunks).unwrap_or_default());
                Fault::File(format!("these lines have changed since you read them. Keep that change, and redo your edit on the new text.{excerpt}"))
            });
        }
        let mut loose = Vec::new();
        let edited = self.apply(current, hunks, &mut loose)?;
        let name = self.workspace.show(&file.path);
        notes.extend(loose.iter().map(|number| {
            format!(
                "Hunk {number} of {name} matched only with other indentation or punctuation; the file's indentation was kept."
            )
        }));
        Ok(edited)
    }

    fn apply(&self, content: &Content, hunks: &[Hunk], loose: &mut Vec<usize>) -> Result<Content, Fault> {
        let document = text_of(content)?;
        let (texts, shown) = (document.texts(), document.shown(self.redactor));
        let lines = Lines::new(&texts, &shown);
        let (mut replacements, mut misses, mut from, mut final_newline) = (Vec::new(), Vec::new(), 0, None);
        for (index, hunk) in hunks.iter().enumerate() {
            match lines.locate(hunk, from) {
                Ok(found) => {
                    // Rewriting an unterminated last line as it is can only mean "end it".
                    let same = |last: &super::document::Replacement| {
                        last.range.end == texts.len() && shown[last.range.clone()] == last.lines
                    };
                    if found.reaches_end {
                        final_newline =
                            hunk.final_newline.or(found.replacements.last().is_some_and(same).then_some(true));
                    }
                    loose.extend(found.loosely.then_some(index + 1));
                    from = found.next;
                    replacements.extend(found.replacements);
                }
                Err(miss) => misses.push((index, miss)),
            }
        }
        if !misses.is_empty() {
            return Err(Fault::Hunks(misses));
        }
        Ok(content
            .with_bytes(document.replace(&replacements, final_newline, self.redactor).map_err(Fault::File)?.to_bytes()))
    }

    /// The lines that the hunks are about, or most nearly about.
    fn surroundings(&self, content: &Content, hunks: &[Hunk]) -> Result<Vec<Range<usize>>, Fault> {
        let document = text_of(content)?;
        let (texts, shown) = (document.texts(), document.shown(self.redactor));
        let lines = Lines::new(&texts, &shown);
        let around = |hunk: &Hunk| {
            let found = lines.locate(hunk, 0).ok().and_then(|found| Some(found.replacements.first()?.range.start));
            let start = found.or_else(|| lines.nearest(&hunk.old_lines())).unwrap_or(0);
            start.saturating_sub(10)..start + hunk.old_lines().len() + 10
        };
        Ok(hunks.iter().take(10).map(around).collect())
    }

    fn explain(&mut self, miss: &Miss, hunk: &Hunk, path: &Path, content: &Content) -> String {
        let old = hunk.old_lines();
        let mut quote = |starts: &[usize]| {
            let ranges: Vec<_> = starts.iter().take(4).map(|at| at.saturating_sub(2)..at + old.len() + 2).collect();
            self.excerpt(path, content, &ranges)
        };
        match miss {
            Miss::Ambiguous(starts) => {
                let numbers: Vec<String> = starts.iter().map(|at| (at + 1).to_string()).collect();
                format!(
                    "matches at lines {}. Add context lines or an `@@` anchor so that it matches once.{}",
                    text::list(&numbers, 20),
                    quote(starts)
                )
            }
            Miss::OutOfOrder(at) => format!(
                "matches only at line {}, above its anchor or the hunk before it. Hunks go in file order.",
                at + 1
            ),
            Miss::NoAnchor(anchor) => format!(
                "has the anchor `@@ {anchor}`, which is no line of the file. Copy the line, or use a bare `@@`."
            ),
            Miss::Nowhere(nearest) => {
                let numbered = old.iter().all(|line| text::pattern!(r"^\s*\d+[\t:|]").is_match(line));
                let hint = if numbered { " (leave out the line numbers)" } else { "" };
                let wanted: String = old.iter().take(12).map(|line| format!("\n  {}", text::clip(line, 300))).collect();
                let nearest = nearest.map(|at| format!("\nThe nearest text:{}", quote(&[at]))).unwrap_or_default();
                format!("does not match. These lines are not in the file{hint}:{wanted}{nearest}")
            }
        }
    }

    /// Numbered lines for a refusal. The model has then seen them, so its retry can succeed.
    pub(super) fn excerpt(&mut self, path: &Path, content: &Content, ranges: &[Range<usize>]) -> String {
        let Some((bytes, document)) = content.bytes().zip(text_of(content).ok()).filter(|_| (self.may_show)(path))
        else {
            return "\nUse read_file to see it.".to_owned();
        };
        let shown = document.shown(self.redactor);
        let lines: std::collections::BTreeSet<usize> =
            ranges.iter().flat_map(|range| range.clone().take(EXCERPT_LINES)).filter(|at| *at < shown.len()).collect();
        self.seen.record(path, bytes.clone(), lines.iter().copied());
        lines.iter().map(|at| format!("\n{}\t{}", at + 1, text::clip(&shown[*at], 500))).collect()
    }
}

fn text_of(content: &Content) -> Result<Document, Fault> {
    content
        .bytes()
        .and_then(|bytes| Document::parse(bytes))
        .ok_or_else(|| Fault::File("it is not a text file".to_owned()))
}
