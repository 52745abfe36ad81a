//! `--worktree`: moves a launch into a git worktree, and tells the user at the end what became of that.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::args::Cli;
use super::console;
use crate::config::{Launch, WorktreeInUse};
use crate::workspace::worktree::{Fate, Worktree};

const FLAG: &str = "--worktree";

/// Closes the worktree when it is dropped, so that an error leaves no untouched one behind.
pub struct WorktreeGuard(Worktree);

/// Moves `launch` into the worktree that `--worktree` asks for, if it was given. An empty name asks for a new one.
pub fn enter(launch: &mut Launch, name: Option<&str>) -> Result<Option<WorktreeGuard>> {
    let Some(name) = name else { return Ok(None) };
    let name = if name.is_empty() { None } else { Some(name) };
    let worktree = Worktree::open(&launch.home, &launch.root()?, name).context("cannot make the worktree")?;
    launch.folder = worktree.workspace().to_owned();
    launch.worktree =
        Some(WorktreeInUse { folder: worktree.folder().to_owned(), notices: worktree.notices().to_vec() });
    Ok(Some(WorktreeGuard(worktree)))
}

impl Drop for WorktreeGuard {
    fn drop(&mut self) {
        let Self(worktree) = self;
        let folder = worktree.folder().display();
        console::warn(&match worktree.close() {
            Fate::Removed => "The worktree was untouched, and has been removed.".to_owned(),
            Fate::Kept => format!("The worktree is kept in {folder}, on the branch {}.", worktree.branch()),
        });
    }
}

/// Gives `--worktree` an empty name where the next word is no name, but the task or the command.
pub fn separate_from_next_word(mut args: Vec<OsString>) -> Vec<OsString> {
    let Some(index) = args.iter().take_while(|arg| *arg != "--").position(|arg| arg == FLAG) else { return args };
    let Some(next) = args.get(index + 1) else { return args };
    let grammar = Cli::command();
    let is_command = |word: &OsString| grammar.find_subcommand(word).is_some();
    let is_task = next == "-" || next.to_string_lossy().contains(char::is_whitespace);
    if is_task || (is_command(next) && !args[1..index].iter().any(is_command)) {
        args[index].push("=");
    }
    args
}
