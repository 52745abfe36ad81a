//! The commands that need no workspace and only print something: `schema`, `completions` and `compress`.

use anyhow::{Result, ensure};
use clap::CommandFactory;
use schemars::schema_for;
use serde_json::json;

use super::args::{Cli, Schema};
use super::{EXIT_SUCCESS, console};
use crate::config::{Input, Layer};
use crate::context::compress;
use crate::protocol::Report;
use crate::text::redact::Redactor;
use crate::text::{self, Cleaner};
use crate::tools;

const MAX_LOG_BYTES: u64 = 256 << 20;
const MIN_BUDGET: usize = 100;

pub fn schema(which: Schema) -> Result<u8> {
    let schema = match which {
        Schema::Input => schema_for!(Input).to_value(),
        Schema::Output => schema_for!(Report).to_value(),
        Schema::Config => schema_for!(Layer).to_value(),
        Schema::Tools => tools::specs()
            .iter()
            .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters}))
            .collect(),
    };
    console::print_verbatim(&format!("{schema:#}\n"))?;
    Ok(EXIT_SUCCESS)
}

pub fn completions(shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "coder-tui", &mut script);
    console::print_verbatim(&text::decode(&script))?;
    Ok(EXIT_SUCCESS)
}

/// Cuts the log on standard input down to `budget` characters, as is done with a command's output for the model.
pub fn compress(budget: usize, query: &str) -> Result<u8> {
    ensure!(budget >= MIN_BUDGET, "--budget must be at least {MIN_BUDGET}");
    let bytes = console::read_stdin(MAX_LOG_BYTES)?;
    let mut raw_log = text::decode(&bytes);
    // A carriage return usually redraws a line. In a log without line feeds, it must be what ends the lines.
    if !raw_log.trim_end().contains('\n') {
        raw_log = raw_log.replace('\r', "\n").into();
    }
    let mut cleaner = Cleaner::default();
    let cleaned = cleaner.feed(raw_log.as_bytes()) + &cleaner.finish();
    let log = Redactor::shared().mask(&cleaned);
    let compressed = compress::compress(&log, budget, query);
    console::print_verbatim(&compress::with_original_line_numbers(&compressed, &log))?;
    Ok(EXIT_SUCCESS)
}
