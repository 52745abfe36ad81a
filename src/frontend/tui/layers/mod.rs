//! The layers of the screen, from the bottom up: the base, the agent's dialogs, the selected row, a viewer and a search.

mod base;
mod dialog;
mod rows;
mod search;
mod task;
mod viewer;

pub use base::Base;
pub use dialog::Dialogs;
pub use rows::Rows;
pub use task::OpenTask;
pub use viewer::Viewer;

use super::context::{Context, Effect};

/// Puts source text on the clipboard, free of the screen's wrapping and borders.
pub fn copy(cx: &mut Context, source: Option<String>) {
    match source {
        Some(text) => {
            cx.outbox.perform(Effect::Copy(text));
            cx.flash.show("Copied.");
        }
        None => cx.flash.show("Nothing to copy."),
    }
}

/// The rows that PageDown scrolls in an area of this height. Two rows stay in sight, to keep the reader's place.
fn page_rows(height: u16) -> isize {
    height.saturating_sub(2).max(1) as isize
}
