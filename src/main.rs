mod config;
mod edit;
mod exec;
mod llm;
mod policy;
mod protocol;
mod redact;
mod shell;
mod store;
mod text;
mod workspace;

fn main() {}
