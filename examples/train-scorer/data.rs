//! Labelled logs, in the JSON Lines form of the LogChunks copy.

use std::collections::HashSet;
use std::io::BufRead;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::compress::features::Features;
use crate::text::{Cleaner, pattern};

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// `owner/repository/number`
    pub id: String,
    pub log: String,
    pub chunk: String,
}

pub struct Log {
    pub repository: String,
    pub text: String,
    pub features: Table,
    /// The lines that say why the build failed.
    pub marked: Vec<usize>,
    wanted: HashSet<String>,
}

/// A log's features, all at once.
pub struct Table {
    pub templates: Vec<u32>,
    /// For each template.
    pub grams: Vec<Vec<u32>>,
    pub columns: Vec<Vec<f32>>,
}

impl Table {
    fn of(lines: &[&str]) -> Self {
        let mut grams = Vec::new();
        let features = Features::of(lines, |of_template| grams.push(of_template.to_vec()));
        let columns = features.columns(0..lines.len()).chunks(lines.len().max(1)).map(<[f32]>::to_vec).collect();
        Self { templates: features.templates, grams, columns }
    }
}

pub fn read(input: impl BufRead) -> Result<Vec<Log>> {
    input.lines().map(|line| Ok(Log::new(serde_json::from_str(&line?)?))).collect()
}

fn tidy_lines(text: &str) -> Vec<String> {
    let plain = pattern!(r"\x1b\[[0-?]*[ -/]*[@-~]").replace_all(text, "");
    plain
        .split(['\r', '\n'])
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|line| !line.is_empty())
        .collect()
}

impl Log {
    fn new(record: Record) -> Self {
        let mut cleaner = Cleaner::default();
        let text = cleaner.feed(record.log.as_bytes()) + &cleaner.finish();
        let (lines, chunk): (Vec<&str>, _) = (text.lines().collect(), tidy_lines(&record.chunk));
        let (features, marked) = (Table::of(&lines), place(&lines, &chunk));
        Self {
            repository: record.id.rsplit_once('/').unwrap_or_default().0.to_owned(),
            features,
            marked,
            wanted: chunk.into_iter().collect(),
            text,
        }
    }

    pub fn is_generated(&self) -> bool {
        self.repository.starts_with("generated/")
    }

    pub fn recall(&self, kept: &str) -> f32 {
        let kept = tidy_lines(kept).join("\n");
        self.wanted.iter().filter(|line| kept.contains(*line)).count() as f32 / self.wanted.len() as f32
    }
}

/// The last stretch of the log that holds the most of the chunk. The chunk may begin and end inside a line.
fn place(lines: &[&str], chunk: &[String]) -> Vec<usize> {
    let tidy: Vec<(usize, String)> =
        lines.iter().enumerate().filter_map(|(at, line)| Some((at, tidy_lines(line).pop()?))).collect();
    let (whole, ends): (HashSet<&String>, _) = (chunk.iter().collect(), [chunk.first(), chunk.last()]);
    let hits: Vec<bool> = tidy
        .iter()
        .map(|(_, line)| {
            whole.contains(line)
                || ends.iter().flatten().any(|end| (end.len() > 8 || chunk.len() == 1) && line.contains(*end))
        })
        .collect();
    let stretch = |start: usize| (start..tidy.len().min(start + chunk.len() + 2)).filter(|at| hits[*at]);
    let best = (0..tidy.len())
        .filter(|at| hits[*at])
        .max_by_key(|start| stretch(*start).map(|at| &tidy[at].1).collect::<HashSet<_>>().len());
    best.into_iter().flat_map(stretch).map(|at| tidy[at].0).collect()
}
