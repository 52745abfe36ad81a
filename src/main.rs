mod config;
mod llm;
mod protocol;
mod redact;
mod shell;
mod store;
mod text;
mod workspace;

fn main() {}
