//! Trains and cross-validates the line scorer. `docs/performance.md` has the commands.
#![allow(dead_code, unused_imports, reason = "the program's own modules are included whole")]

#[path = "../../src/context/compress/mod.rs"]
mod compress;
mod data;
#[path = "../../src/validate/findings/mod.rs"]
mod findings;
mod fit;
mod generate;
#[path = "../../src/lang/mod.rs"]
mod lang;
#[path = "../../src/logging.rs"]
mod logging;
#[path = "../../src/text/mod.rs"]
mod text;
mod validate {
    pub use crate::findings::Findings;
}

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use candle_core::DType;

use self::compress::scorer::Scorer;
use self::data::Log;

const FOLDS: usize = 5;
const BUDGETS: [usize; 2] = [8000, 4000];

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [job] if job == "generate" => generate::print_logs(),
        [job] if job == "validate" => cross_validate(&data::read(std::io::stdin().lock())?),
        [job, file] if job == "train" => train(&data::read(std::io::stdin().lock())?, file),
        _ => bail!("usage: generate > LOGS | validate < LOGS | train WEIGHTS < LOGS"),
    }
}

/// Trains on all the logs, and saves the weights in `file`.
fn train(logs: &[Log], file: &str) -> Result<()> {
    let scorer = fit::fit(&logs.iter().collect::<Vec<_>>())?;
    let tensors = HashMap::from([
        ("words", scorer.words.to_dtype(DType::F16)?),
        ("hidden", scorer.hidden),
        ("output", scorer.output),
    ]);
    Ok(candle_core::safetensors::save(&tensors, file)?)
}

/// One log's recall at each of the budgets.
struct Recall {
    compressed: [f32; BUDGETS.len()],
    /// The baseline, which keeps only the end of the log.
    tail: [f32; BUDGETS.len()],
}

/// Prints the mean recall, with each log scored by a model that was trained without any log of its repository.
fn cross_validate(logs: &[Log]) -> Result<()> {
    let mut repositories: Vec<&str> = logs.iter().map(|log| log.repository.as_str()).collect();
    repositories.dedup();
    let fold_of = |log: &Log| repositories.iter().position(|name| *name == log.repository).unwrap_or(0) % FOLDS;
    let mut by_source: BTreeMap<&str, Vec<Recall>> = BTreeMap::new();
    for fold in 0..FOLDS {
        let (held_out, training): (Vec<&Log>, Vec<&Log>) = logs.iter().partition(|log| fold_of(log) == fold);
        let scorer = fit::fit(&training)?;
        for log in held_out {
            let source = if log.is_generated() { "generated" } else { "LogChunks" };
            by_source.entry(source).or_default().push(measure_recall(&scorer, log)?);
        }
    }
    for (source, recalls) in by_source {
        let mean = |value: fn(&Recall) -> f32| recalls.iter().map(value).sum::<f32>() / recalls.len() as f32;
        println!(
            "{source}, {} logs, in {BUDGETS:?} characters: recall {:.3} and {:.3}; plain tail {:.3} and {:.3}",
            recalls.len(),
            mean(|recall| recall.compressed[0]),
            mean(|recall| recall.compressed[1]),
            mean(|recall| recall.tail[0]),
            mean(|recall| recall.tail[1]),
        );
    }
    Ok(())
}

fn measure_recall(scorer: &Scorer, log: &Log) -> Result<Recall> {
    let lines: Vec<&str> = log.text.lines().collect();
    let scores = scorer.score(&lines)?;
    let failures = compress::Failures::read(&log.text, &lines);
    let compressed = BUDGETS.map(|budget| {
        if log.text.chars().count() <= budget {
            log.recall(&log.text)
        } else {
            log.recall(&compress::select(&lines, &scores, &failures, budget))
        }
    });
    let tail = BUDGETS.map(|budget| log.recall(text::tail(&log.text, budget)));
    Ok(Recall { compressed, tail })
}
