//! Trains and cross-validates the line scorer. `docs/performance.md` has the commands.
#![allow(dead_code, unused_imports, reason = "the program's own modules are included whole")]

#[path = "../../src/context/compress/mod.rs"]
mod compress;
mod data;
#[path = "../../src/validate/findings/mod.rs"]
mod findings;
mod fit;
mod generate;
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

use self::data::Log;

const FOLDS: usize = 5;
const BUDGETS: [usize; 2] = [8000, 4000];

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [job] if job == "generate" => generate::print_logs(),
        [job] if job == "validate" => cross_validate(&data::read(std::io::stdin().lock())?),
        [job, file] if job == "train" => {
            let scorer = fit::fit(&data::read(std::io::stdin().lock())?.iter().collect::<Vec<_>>())?;
            let tensors = HashMap::from([
                ("words", scorer.words.to_dtype(DType::F16)?),
                ("hidden", scorer.hidden),
                ("output", scorer.output),
            ]);
            Ok(candle_core::safetensors::save(&tensors, file)?)
        }
        _ => bail!("usage: generate > LOGS | validate < LOGS | train WEIGHTS < LOGS"),
    }
}

/// Each repository's logs are scored by a model that has seen none of them.
fn cross_validate(logs: &[Log]) -> Result<()> {
    let mut repositories: Vec<&str> = logs.iter().map(|log| log.repository.as_str()).collect();
    repositories.dedup();
    let fold_of = |log: &Log| repositories.iter().position(|name| *name == log.repository).unwrap_or(0) % FOLDS;
    let mut rows: BTreeMap<&str, Vec<[f32; 4]>> = BTreeMap::new();
    for fold in 0..FOLDS {
        let (held_out, rest): (Vec<&Log>, Vec<&Log>) = logs.iter().partition(|log| fold_of(log) == fold);
        let scorer = fit::fit(&rest)?;
        for log in held_out {
            let lines: Vec<&str> = log.text.lines().collect();
            let (shares, recognised) = (scorer.shares(&lines)?, compress::recognised(&log.text));
            let [ours_long, ours_short] = BUDGETS.map(|budget| {
                log.recall(&if log.text.chars().count() <= budget {
                    log.text.clone()
                } else {
                    compress::select(&lines, &shares, &recognised, budget)
                })
            });
            let [tail_long, tail_short] = BUDGETS.map(|budget| log.recall(text::tail(&log.text, budget)));
            rows.entry(if log.is_generated() { "generated" } else { "LogChunks" })
                .or_default()
                .push([ours_long, ours_short, tail_long, tail_short]);
        }
    }
    for (source, rows) in rows {
        let [ours_long, ours_short, tail_long, tail_short] =
            [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column]).sum::<f32>() / rows.len() as f32);
        println!(
            "{source}, {} logs, in {BUDGETS:?} characters: recall {ours_long:.3} and {ours_short:.3}; plain tail {tail_long:.3} and {tail_short:.3}",
            rows.len()
        );
    }
    Ok(())
}
