//! Plans the probes for a change, and reads each hunk's state from the marks that they leave.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::needs::{Needs, ParsedEdit};
use crate::edit::{Content, FileEdit, Run};
use crate::exec::ViewFile;
use crate::lang::{self, ProbeMap, Site};
use crate::protocol::{HunkEvidence, HunkState};
use crate::text::pattern;
use crate::workspace::Workspace;

/// Files that come after this many probes are left unprobed.
const MAX_PROBES: usize = 5000;

/// A change's hunks outside the tests, and the files that carry their probes.
#[derive(Default)]
pub struct ProbePlan {
    hunks: Vec<PlannedHunk>,
    files: Vec<ViewFile>,
    probe_count: usize,
}

struct PlannedHunk {
    /// Its state is final, unless it has probes.
    evidence: HunkEvidence,
    probes: Option<HunkProbes>,
}

/// A hunk's [`Needs`], with each site replaced by the number of its probe.
struct HunkProbes {
    statements: Vec<usize>,
    declarations: Vec<Vec<usize>>,
    /// The entries of all the file's functions, if the hunk has a declaration.
    whole_file: Vec<usize>,
    has_opaque_code: bool,
}

/// What the run with the probes has shown.
pub struct Marks {
    pub left: HashSet<usize>,
    /// Why a missing mark proves nothing, if that is so.
    pub doubt: Option<String>,
}

impl ProbePlan {
    /// `marks` is the folder in which the probes will leave their marks.
    pub fn new(workspace: &Workspace, edits: &[FileEdit], marks: &str) -> Self {
        let mut plan = Self::default();
        for edit in edits {
            let name = workspace.show(edit.final_path());
            if !lang::is_test(Path::new(&name)) && edit.before != edit.after {
                plan.add_file(edit, &name, marks);
            }
        }
        plan
    }

    /// Returns the source files with their probes. There are none if no hunk needs a run.
    pub fn files(&self) -> &[ViewFile] {
        &self.files
    }

    pub fn read(&self, marks: &Marks) -> Vec<HunkEvidence> {
        let read_hunk = |hunk: &PlannedHunk| {
            let Some(probes) = &hunk.probes else { return hunk.evidence.clone() };
            let (state, reason) = match (probes.state(&marks.left), &marks.doubt) {
                (Ok(HunkState::Exercised), _) => (HunkState::Exercised, None),
                (_, Some(doubt)) => (HunkState::Unknown, Some(doubt.clone())),
                (Ok(state), None) => (state, None),
                (Err(reason), None) => (HunkState::Unknown, Some(reason.to_owned())),
            };
            HunkEvidence { state, reason, ..hunk.evidence.clone() }
        };
        self.hunks.iter().map(read_hunk).collect()
    }

    fn add_file(&mut self, edit: &FileEdit, name: &str, marks: &str) {
        let hunks = edit.runs_by_hunk().unwrap_or_else(|| vec![vec![Run { old: 0..0, new: 0..0 }]]);
        let first = self.hunks.len();
        for (index, runs) in hunks.iter().enumerate() {
            self.hunks.push(PlannedHunk { evidence: locate(name, index, runs), probes: None });
        }
        let result = if is_prose(name) { Ok(()) } else { self.probe_file(edit, &hunks, first, marks) };
        if let Err(reason) = result {
            for hunk in &mut self.hunks[first..] {
                hunk.evidence.state = HunkState::Unknown;
                hunk.evidence.reason = Some(reason.to_owned());
            }
        }
    }

    /// Gives probes to the file's hunks, which start at `first`. The error says why there can be none.
    fn probe_file(
        &mut self,
        edit: &FileEdit,
        hunks: &[Vec<Run>],
        first: usize,
        marks: &str,
    ) -> Result<(), &'static str> {
        let path = edit.final_path();
        if edit.after == Content::Absent {
            return Err("the file is deleted");
        }
        if edit.runs_by_hunk().is_none() {
            return Err("the change has no lines of text");
        }
        let grammar = lang::grammar(path).ok_or("no probe fits this kind of file")?;
        if self.probe_count >= MAX_PROBES {
            return Err("the change is too large to probe");
        }
        let old_source = edit.before.text();
        let new_source =
            str::from_utf8(edit.after.bytes().ok_or("it is not a file")?).map_err(|_| "the file is not UTF-8")?;
        let too_large = "the file is too large to parse";
        let (old_tree, new_tree) =
            (grammar.parse(&old_source).ok_or(too_large)?, grammar.parse(new_source).ok_or(too_large)?);
        let old = grammar.probe_map(&old_tree, &old_source).ok_or("no probe fits this kind of file")?;
        let new = grammar.probe_map(&new_tree, new_source).ok_or("no probe fits this kind of file")?;
        let old_tests = lang::embedded_tests(&edit.path, &old_source);
        let new_tests = lang::embedded_tests(path, new_source);
        let parsed = ParsedEdit::new(&old, &old_tests, &new, &new_tests);

        let mut numbering = Numbering { next: self.probe_count, numbers: HashMap::new() };
        let planned = self.hunks.split_off(first);
        for (mut hunk, runs) in planned.into_iter().zip(hunks) {
            let is_within_tests = runs
                .iter()
                .all(|run| is_within(&old_source, &run.old, &old_tests) && is_within(new_source, &run.new, &new_tests));
            if !is_within_tests {
                hunk.probes = parsed.needs(runs).map(|needs| numbering.number(needs, &new));
                self.hunks.push(hunk);
            }
        }
        self.probe_count = numbering.next;
        if !numbering.numbers.is_empty() {
            let mut sites: Vec<(usize, Site)> = numbering.numbers.into_iter().map(|(site, id)| (id, site)).collect();
            sites.sort_by_key(|(id, _)| *id);
            self.files.push((path.to_owned(), edit.after.with_bytes(new.instrument(&sites, marks).into_bytes())));
        }
        Ok(())
    }
}

/// Gives each distinct site of a file a number that is unique in the whole change.
struct Numbering {
    next: usize,
    numbers: HashMap<Site, usize>,
}

impl Numbering {
    fn number(&mut self, needs: Needs, map: &ProbeMap) -> HunkProbes {
        let mut declarations = needs.declarations;
        if !needs.statements.is_empty() {
            // A declaration that nothing here names, such as the type around a method, goes with its statements.
            declarations.retain(|uses| !uses.is_empty());
        }
        let whole_file =
            if declarations.is_empty() || !needs.statements.is_empty() { Vec::new() } else { map.entries() };
        HunkProbes {
            statements: self.all(needs.statements),
            declarations: declarations.into_iter().map(|uses| self.all(uses)).collect(),
            whole_file: self.all(whole_file),
            has_opaque_code: needs.has_opaque_code,
        }
    }

    fn all(&mut self, sites: Vec<Site>) -> Vec<usize> {
        let number = |site| {
            *self.numbers.entry(site).or_insert_with(|| {
                self.next += 1;
                self.next
            })
        };
        sites.into_iter().map(number).collect()
    }
}

impl HunkProbes {
    /// The error says why the marks do not tell.
    fn state(&self, marks: &HashSet<usize>) -> Result<HunkState, &'static str> {
        let any_ran = |probes: &Vec<usize>| probes.iter().any(|probe| marks.contains(probe));
        if !self.statements.iter().all(|probe| marks.contains(probe)) {
            Ok(HunkState::Untested)
        } else if self.has_opaque_code {
            Err("it changes an expression that no probe fits into")
        } else if self.declarations.iter().all(any_ran) && self.statements.len() + self.declarations.len() > 0 {
            Ok(HunkState::Exercised)
        } else if !self.whole_file.is_empty() && !any_ran(&self.whole_file) {
            Ok(HunkState::Untested)
        } else {
            Err("it changes a declaration, and no statement of this file that uses it ran")
        }
    }
}

/// Describes a hunk as one that is no code. A pure deletion has the line after it.
fn locate(path: &str, index: usize, runs: &[Run]) -> HunkEvidence {
    let start = runs.first().map_or(0, |run| run.new.start) + 1;
    let end = runs.last().map_or(0, |run| run.new.end).max(start);
    HunkEvidence { path: path.to_owned(), index, start, end, state: HunkState::NotCode, reason: None }
}

/// Whether all the lines that are not blank lie in test code.
fn is_within(source: &str, lines: &std::ops::Range<usize>, tests: &[std::ops::Range<usize>]) -> bool {
    if tests.is_empty() {
        return lines.is_empty();
    }
    let mut offset = 0;
    for (index, line) in source.split_inclusive('\n').enumerate().take(lines.end) {
        let is_test = tests.iter().any(|test| test.start < offset + line.len() && offset < test.end);
        if index >= lines.start && !is_test && !line.trim().is_empty() {
            return false;
        }
        offset += line.len();
    }
    true
}

fn is_prose(name: &str) -> bool {
    let is_document = pattern!(r"(?i)\.(md|markdown|rst|adoc|rdoc|org|tex)$").is_match(name);
    let is_plain_text = pattern!(
        r"(?i)(^|/)(readme|licen[cs]e|copying|authors|notice|news|changes|changelog|history)[^/.]*(\.txt)?$|(^|/)docs?/.*\.txt$"
    );
    is_document || is_plain_text.is_match(name)
}
