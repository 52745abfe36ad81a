//! `coder-tui undo`: reverts the last turn's changes to the files, or restores them.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use super::args::UndoArgs;
use super::{EXIT_SUCCESS, console};
use crate::config::{Launch, ancestors_in_repository};
use crate::edit::{Caveat, ChangeLog, Direction, UndoPlan};
use crate::workspace::Workspace;
use crate::{store, text};

const EXIT_NOTHING_DONE: u8 = 1;
/// The user has since changed some of the same lines, or has not agreed to cross a commit.
const EXIT_CONFLICT: u8 = 3;
const MAX_FILES_LISTED: usize = 20;

pub fn run(launch: &Launch, args: UndoArgs) -> Result<u8> {
    let direction = if args.redo { Direction::Redo } else { Direction::Undo };
    let verb = direction.verb();
    let root = nearest_root_with_history(launch)?;
    let workspace = Workspace::new(&root, &[], &launch.home);
    let (mut change_log, recovery_notice) = ChangeLog::open(&workspace, &launch.home.workspace(&root))?;
    // Opening the log has dealt with an interrupted change. The user must see that before more is undone.
    if let Some(notice) = recovery_notice {
        console::print(&format!("{notice}\n"))?;
        return Ok(EXIT_SUCCESS);
    }

    let Some(reversal) = change_log.plan(direction)? else {
        console::warn(&format!("Nothing to {verb} in {}.", root.display()));
        return Ok(EXIT_NOTHING_DONE);
    };
    let conflicts = reversal.overlapping();
    if !conflicts.is_empty() {
        console::warn(&format!(
            "Nothing was changed: you have since changed the same lines of {}. \
             To choose file by file, use /{verb} in coder-tui.",
            text::list(&conflicts, MAX_FILES_LISTED)
        ));
        return Ok(EXIT_CONFLICT);
    }
    // This command belongs to no session and names no turn, so the other caveats do not apply.
    if reversal.caveats.contains(&Caveat::CrossesCommit) && !args.yes && !confirm_crossing(&reversal) {
        return Ok(EXIT_CONFLICT);
    }
    if let Err(error) = change_log.reverse(&reversal) {
        console::warn(&format!("Nothing was changed: {error:#}"));
        return Ok(EXIT_NOTHING_DONE);
    }
    console::print(&format!("{}\n", reversal.outcome()))?;
    Ok(EXIT_SUCCESS)
}

/// Asks at a terminal. Elsewhere it declines, and says how to agree.
fn confirm_crossing(plan: &UndoPlan) -> bool {
    console::warn(&plan.explain(&[Caveat::CrossesCommit]));
    let is_confirmed = std::io::stdin().is_terminal()
        && console::ask(&format!("{} [y/N] ", plan.question()))
            .is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"));
    if !is_confirmed {
        console::warn(&format!("Nothing was changed. To undo “{}” all the same, add --yes.", plan.task));
    }
    is_confirmed
}

/// Finds the nearest folder, from the current one upwards, in which a turn has run. So undo works from a subfolder.
fn nearest_root_with_history(launch: &Launch) -> Result<PathBuf> {
    let current = launch.root()?;
    let found = ancestors_in_repository(&current)
        .find(|folder| launch.home.workspace(folder).join(store::CHECKPOINTS).exists());
    Ok(found.unwrap_or(&current).to_owned())
}
