//! Drives the real binary with real files, real git and a real terminal. Only the model is scripted.

mod acp;
mod architecture;
mod commands;
mod context;
mod conversation;
mod ecosystem;
mod editor;
mod edits;
mod evidence;
mod exec;
mod features;
mod git;
mod localhost;
mod login;
mod mcp;
mod memory;
mod model;
mod own_shell;
mod policy_check;
mod probes;
mod providers;
mod real_tools;
mod review_mode;
mod screen;
mod secrets;
mod server;
mod sessions;
#[cfg(target_os = "linux")]
mod sockets;
mod tui;
mod undo;
mod user_shell;
mod verdict;
mod views;
mod worktree;
mod world;
