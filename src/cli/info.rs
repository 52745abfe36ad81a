//! The commands that only print something.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::CommandFactory;
use schemars::schema_for;
use serde_json::json;

use super::args::{Cli, Schema};
use super::print;
use crate::config::{Input, Launch, Layer, Profile};
use crate::context::compress;
use crate::exec::JobRunner;
use crate::frontend::tui;
use crate::protocol::Report;
use crate::text::redact::Redactor;
use crate::text::{self, Cleaner};
use crate::workspace::{Workspace, library};
use crate::{tools, validate};

const MAX_LOG_BYTES: u64 = 256 << 20;
const SMALLEST_BUDGET: usize = 100;

pub fn schema(of: Schema) -> Result<u8> {
    let schema = match of {
        Schema::Input => schema_for!(Input).to_value(),
        Schema::Output => schema_for!(Report).to_value(),
        Schema::Config => schema_for!(Layer).to_value(),
        Schema::Tools => tools::specs()
            .iter()
            .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters}))
            .collect(),
    };
    print(&format!("{schema:#}\n"))
}

pub fn completions(shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "coder-tui", &mut script);
    print(&text::decode(&script))
}

pub fn compress(budget: usize, query: &str) -> Result<u8> {
    ensure!(budget >= SMALLEST_BUDGET, "--budget must be at least {SMALLEST_BUDGET}");
    let bytes = super::exec::read(Path::new("-"), MAX_LOG_BYTES)?;
    let (log, mut cleaner) = (text::decode(&bytes), Cleaner::default());
    // Without any line feed, a carriage return ends a line rather than redrawing it.
    let log = if log.trim_end().contains('\n') { log } else { log.replace('\r', "\n").into() };
    let cleaned = cleaner.feed(log.as_bytes()) + &cleaner.finish();
    let log = Redactor::shared().mask(&cleaned);
    print(&compress::with_own_line_numbers(&compress::compress(&log, budget, query), &log))
}

pub async fn doctor(launch: &Launch) -> Result<u8> {
    let settings = launch.resolve()?;
    tui::Keys::of(&settings)?;
    settings.look.theme.iter().try_for_each(|name| tui::Theme::named(name, &settings).map(drop))?;
    let redactor = Redactor::shared();
    let runner = JobRunner::new(&settings, &redactor);
    let checks: Vec<String> =
        validate::at_root(&Workspace::of(&settings)).into_iter().map(|check| check.command).collect();
    let key = if settings.endpoint.key.is_some() {
        "set"
    } else if settings.endpoint.needs_key {
        "missing"
    } else {
        "none, and none required"
    };
    let mut lines = vec![
        (true, format!("workspace: {}", settings.root.display())),
        (true, format!("config: {}", launch.home.config_file().display())),
        (true, format!("state: {}", launch.home.state.display())),
        (true, format!("model: {} at {} (not contacted)", settings.endpoint.model, settings.endpoint.base_url)),
        (!settings.endpoint.lacks_key(), format!("API key: {key}")),
        (
            !checks.is_empty(),
            format!("checks found: {}", if checks.is_empty() { "none".to_owned() } else { checks.join("; ") }),
        ),
    ];
    lines.extend(settings.notices.iter().map(|notice| (false, notice.clone())).chain(runner.describe().await));
    lines.extend(
        Profile::all(&settings)
            .into_values()
            .filter_map(|profile| profile.and_then(tools::with_known_tools).err())
            .map(|error| (false, format!("{error:#}"))),
    );
    lines.extend(library::skills(&Workspace::of(&settings)).1.into_iter().map(|fault| (false, fault)));
    runner.shut_down().await;
    let report: String =
        lines.iter().map(|(holds, line)| format!("{} {line}\n", if *holds { '✓' } else { '✗' })).collect();
    print(&text::printable(&redactor.mask(&report)))
}
