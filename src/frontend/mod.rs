//! The front ends. Each talks to the agent only through the commands and events of `protocol`.

pub mod headless;
pub mod tui;
