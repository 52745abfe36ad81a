//! Drives the real binary with real files, real git and a real terminal. Only the model is scripted.

mod architecture;
mod commands;
mod context;
mod ecosystem;
mod edits;
mod evidence;
mod exec;
mod features;
mod git;
mod localhost;
mod memory;
mod model;
mod own_shell;
mod probes;
mod real_tools;
mod screen;
mod secrets;
mod sessions;
mod tui;
mod undo;
mod user_shell;
mod verdict;
mod world;
