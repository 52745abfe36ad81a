//! A terminal pair programmer. `docs/architecture.md` says which folder owns what.

mod agent;
mod cli;
mod config;
mod context;
mod edit;
mod embed;
mod exec;
mod features;
mod headless;
mod llm;
mod mcp;
mod memory;
mod policy;
mod protocol;
mod redact;
mod repair;
mod report;
mod shell;
mod store;
mod text;
mod tools;
mod ui;
mod validate;
mod web;
mod workspace;

fn main() -> std::process::ExitCode {
    // A helper forks, so it must start before any thread does.
    exec::run_if_helper().unwrap_or_else(cli::main)
}
