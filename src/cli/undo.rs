//! `coder-tui undo`.

use anyhow::Result;

use super::print;
use crate::config::{Launch, up_to_repository_top};
use crate::edit::{ChangeLog, Direction};
use crate::text;
use crate::workspace::Workspace;

const NOTHING_DONE: u8 = 1;
const OVERLAP: u8 = 3;

pub fn run(launch: &Launch, redo: bool) -> Result<u8> {
    let (root, direction) = (launch.root()?, if redo { Direction::Redo } else { Direction::Undo });
    // From a subfolder, the workspace is the nearest folder above in which a turn has run.
    let root = up_to_repository_top(&root)
        .find(|folder| launch.home.workspace(folder).join("checkpoints").exists())
        .unwrap_or(&root)
        .to_owned();
    let (mut change_log, notice) =
        ChangeLog::open(&Workspace::new(&root, &[], &launch.home), &launch.home.workspace(&root))?;
    let complain = |text: String, code: u8| {
        eprintln!("{}", text::printable(&text));
        Ok(code)
    };
    if let Some(notice) = notice {
        return print(&text::printable(&format!("{notice}\n")));
    }
    let Some(reversal) = change_log.plan(direction)? else {
        return complain(format!("Nothing to {} in {}.", direction.verb(), root.display()), NOTHING_DONE);
    };
    if let overlapping @ [_, ..] = &reversal.overlapping()[..] {
        let (files, verb) = (text::list(overlapping, 20), direction.verb());
        return complain(
            format!(
                "Nothing was changed: you have since changed the same lines of {files}. To choose file by file, use /{verb} in coder-tui."
            ),
            OVERLAP,
        );
    }
    match change_log.reverse(&reversal) {
        Ok(()) => print(&text::printable(&format!("{}\n", reversal.outcome()))),
        Err(error) => complain(format!("Nothing was changed: {error:#}"), NOTHING_DONE),
    }
}
