//! Reads labelled logs from JSON Lines, with one [`Record`] on each line.

use std::collections::HashSet;
use std::io::BufRead;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::compress::features::Features;
use crate::text::{Cleaner, pattern};

/// A log and its label, as they are stored.
#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The log's origin, as `owner/repository/number`.
    pub id: String,
    pub log: String,
    /// The part of the log that says why the build failed.
    pub chunk: String,
}

/// A log that is ready for training.
pub struct Log {
    pub repository: String,
    pub text: String,
    pub features: FeatureTable,
    /// The indexes of the lines that belong to the chunk, in order.
    pub marked: Vec<usize>,
    chunk_lines: HashSet<String>,
}

/// The features of all the lines of a log.
pub struct FeatureTable {
    /// The id of each line's template.
    pub template_ids: Vec<u32>,
    /// The n-grams of each template.
    pub ngrams: Vec<Vec<u32>>,
    /// A column for each numeric feature, with a value for each line.
    pub columns: Vec<Vec<f32>>,
}

impl FeatureTable {
    fn new(lines: &[&str]) -> Self {
        let mut ngrams = Vec::new();
        let features = Features::new(lines, |template_ngrams| ngrams.push(template_ngrams.to_vec()));
        let columns = features.columns(0..lines.len()).chunks(lines.len().max(1)).map(<[f32]>::to_vec).collect();
        Self { template_ids: features.template_ids, ngrams, columns }
    }

    pub fn line_count(&self) -> usize {
        self.template_ids.len()
    }
}

pub fn read(input: impl BufRead) -> Result<Vec<Log>> {
    input.lines().map(|line| Ok(Log::new(serde_json::from_str(&line?)?))).collect()
}

impl Log {
    fn new(record: Record) -> Self {
        let mut cleaner = Cleaner::default();
        let text = cleaner.feed(record.log.as_bytes()) + &cleaner.finish();
        let lines: Vec<&str> = text.lines().collect();
        let chunk = normalized_lines(&record.chunk);
        let (repository, _number) = record.id.rsplit_once('/').unwrap_or_default();
        Self {
            repository: repository.to_owned(),
            features: FeatureTable::new(&lines),
            marked: locate_chunk(&lines, &chunk),
            chunk_lines: chunk.into_iter().collect(),
            text,
        }
    }

    /// Returns whether the log came from this program's `generate` command.
    pub fn is_generated(&self) -> bool {
        self.repository.starts_with("generated/")
    }

    pub fn is_marked(&self, line: usize) -> bool {
        self.marked.binary_search(&line).is_ok()
    }

    /// Returns the fraction of the chunk's distinct lines that occur in `kept`.
    pub fn recall(&self, kept: &str) -> f32 {
        let kept = normalized_lines(kept).join("\n");
        self.chunk_lines.iter().filter(|line| kept.contains(*line)).count() as f32 / self.chunk_lines.len() as f32
    }
}

/// Returns the lines that are not blank, without escape sequences and with single spaces, so that they can be compared.
fn normalized_lines(text: &str) -> Vec<String> {
    let plain = pattern!(r"\x1b\[[0-?]*[ -/]*[@-~]").replace_all(text, "");
    plain
        .split(['\r', '\n'])
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|line| !line.is_empty())
        .collect()
}

/// A line of the log that is not blank.
struct Candidate {
    index: usize,
    text: String,
    is_in_chunk: bool,
}

/// Returns the lines of the log that the chunk was taken from. Its lines may occur in several places, so this picks
/// the last stretch of the log that holds the most of them.
fn locate_chunk(lines: &[&str], chunk: &[String]) -> Vec<usize> {
    let chunk_lines: HashSet<&String> = chunk.iter().collect();
    // The chunk may begin and end inside a line. A short part of a line would match too many others.
    let mut partial_lines: Vec<&String> = chunk.first().into_iter().chain(chunk.last()).collect();
    partial_lines.retain(|part| part.len() > 8 || chunk.len() == 1);

    let mut candidates = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(text) = normalized_lines(line).pop() {
            let is_in_chunk = chunk_lines.contains(&text) || partial_lines.iter().any(|part| text.contains(*part));
            candidates.push(Candidate { index, text, is_in_chunk });
        }
    }
    let matches_from = |start: usize| candidates[start..].iter().take(chunk.len() + 2).filter(|line| line.is_in_chunk);
    let best_start = (0..candidates.len())
        .filter(|start| candidates[*start].is_in_chunk)
        .max_by_key(|start| matches_from(*start).map(|line| &line.text).collect::<HashSet<_>>().len());
    match best_start {
        Some(start) => matches_from(start).map(|line| line.index).collect(),
        None => Vec::new(),
    }
}
