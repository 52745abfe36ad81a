//! A terminal pair programmer. `docs/architecture.md` says which folder owns what.

mod agent;
mod cli;
mod config;
mod context;
mod edit;
mod exec;
mod features;
mod frontend;
mod lang;
mod llm;
mod logging;
mod net;
mod platform;
mod policy;
mod protocol;
mod runtime;
mod shell;
mod store;
mod tasks;
mod text;
mod tools;
mod validate;
mod workspace;

fn main() -> std::process::ExitCode {
    platform::configure_allocator();
    // A helper forks, so it must start before any thread does.
    exec::run_if_helper().unwrap_or_else(cli::main)
}
