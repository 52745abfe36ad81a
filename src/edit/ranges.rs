//! Edits by line number, verified against what the model last read.

use std::ops::Range;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::alignment::{Runs, has_strayed, shift};
use super::document::{Document, Replacement, changed_runs};
use super::{Content, FileEdit, Planner, Proposal};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct LineEdit {
    pub path: String,
    pub start: usize,
    pub end: usize,
    pub text: String,
}

impl Planner<'_> {
    pub fn plan_lines(&mut self, edits: &[LineEdit]) -> Result<Proposal, String> {
        let mut by_file: Vec<(PathBuf, Vec<&LineEdit>)> = Vec::new();
        for edit in edits {
            let path = self.workspace.resolve(&edit.path);
            match by_file.iter_mut().find(|(other, _)| *other == path) {
                Some((_, edits)) => edits.push(edit),
                None => by_file.push((path, vec![edit])),
            }
        }
        let (mut proposal, mut faults) = (Proposal::default(), Vec::new());
        for (path, edits) in by_file {
            match self.plan_ranges(&path, &edits) {
                Ok(file) => proposal.files.extend(Some(file).filter(FileEdit::changes_something)),
                Err(fault) => faults.push(format!("{}: {fault}", edits[0].path)),
            }
        }
        if faults.is_empty() { Ok(proposal) } else { Err(faults.join("\n")) }
    }

    fn plan_ranges(&mut self, path: &Path, edits: &[&LineEdit]) -> Result<FileEdit, String> {
        let content = Content::read(path).map_err(|error| error.to_string())?;
        let current = Document::parse(content.bytes().ok_or("there is no such file; create files with apply_patch")?)
            .ok_or("it is not a text file")?;
        if let Some(edit) = edits.iter().find(|edit| edit.start == 0 || edit.end < edit.start - 1) {
            return Err(format!(
                "{}-{} is not a range; lines count from 1, and end = start - 1 inserts before start",
                edit.start, edit.end
            ));
        }
        let ranges: Vec<Range<usize>> = edits.iter().map(|edit| edit.start - 1..edit.end).collect();
        let sight = self.seen.get(path).and_then(|sight| Some((Document::parse(&sight.numbered)?, &sight.lines)));
        let length = sight.as_ref().map_or(&current, |(read, _)| read).lines.len();
        if let Some(range) = ranges.iter().find(|range| range.end > length) {
            return Err(format!("line {} is past the end; it had {length} lines when you read it", range.end));
        }
        let Some((read, _)) =
            sight.filter(|(_, seen)| ranges.iter().cloned().flatten().all(|line| seen.contains(&line)))
        else {
            let excerpt = self.excerpt(path, &content, &widened(&ranges));
            return Err(format!(
                "you have not read these lines. Check the numbers, then send the edit again.{excerpt}"
            ));
        };

        let (then, now) = (read.texts(), current.texts());
        let runs = changed_runs(&then, &now);
        let mut replacements = Vec::new();
        for (range, edit) in ranges.iter().zip(edits) {
            let Some(range) = follow(range, &runs, &then, &now) else {
                let nearby: Vec<_> =
                    ranges.iter().map(|range| shift(range.start, &runs)..shift(range.end, &runs)).collect();
                let excerpt = self.excerpt(path, &content, &widened(&nearby));
                return Err(format!(
                    "lines {}-{} have changed since you read them. Keep that change, and redo your edit with these numbers.{excerpt}",
                    edit.start, edit.end
                ));
            };
            replacements.push(Replacement {
                range,
                lines: edit.text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect(),
            });
        }
        replacements.sort_by_key(|replacement| (replacement.range.start, replacement.range.end));
        if replacements.windows(2).any(|pair| pair[1].range.start < pair[0].range.end) {
            return Err("two of the ranges overlap".to_owned());
        }
        let only_ends_the_file =
            matches!(&replacements[..], [only] if only.range.end == now.len() && now[only.range.clone()] == only.lines);
        let final_newline = (only_ends_the_file && edits[0].text.ends_with('\n')).then_some(true);
        let after = content.with_bytes(current.replace(&replacements, final_newline, self.redactor)?.to_bytes());
        Ok(FileEdit::new(path.to_owned(), content, after))
    }
}

fn widened(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let pieces = |range: &Range<usize>| {
        let (start, end) = (range.start.saturating_sub(3), range.end + 3);
        (start..end).step_by(50).take(8).map(move |from| from..end.min(from + 50))
    };
    ranges.iter().flat_map(pieces).collect()
}

/// Where the lines are now, if all of them are unchanged and still together.
fn follow(range: &Range<usize>, runs: &Runs, then: &[String], now: &[String]) -> Option<Range<usize>> {
    if !runs.iter().any(|(old, _)| old.start < range.end && range.start < old.end) {
        let start = shift(range.start, runs);
        return (range.is_empty() || !has_strayed(range.start, runs, then, now)).then_some(start..start + range.len());
    }
    // A block that moved far shows as a deletion and an insertion.
    let block = Some(&then[range.clone()]).filter(|block| !block.is_empty())?;
    let places = |lines: &[String]| -> Vec<usize> {
        lines.windows(block.len()).enumerate().filter(|(_, window)| *window == block).map(|(at, _)| at).collect()
    };
    match (&places(then)[..], &places(now)[..]) {
        ([_], [at]) => Some(*at..at + block.len()),
        _ => None,
    }
}
