//! The front ends. Each talks to the agent only through the commands and events of `protocol`.

pub mod acp;
pub mod headless;
mod slash;
pub mod tui;
