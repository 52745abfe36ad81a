//! The parts of the screen, each with its own state.

mod diff;
mod entry;
pub mod hints;
mod hunk;
pub mod plan;
pub mod status;
mod text_pane;
mod transcript;

pub use diff::DiffPane;
pub use entry::Entry;
pub use text_pane::TextPane;
pub use transcript::Transcript;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Conversation,
    Plan,
    Diff,
    Output,
}

/// Covers the panes until it is closed.
pub enum Viewer {
    Text(TextPane),
    Diff(DiffPane),
}

impl Viewer {
    pub fn scroll(&mut self, rows: isize) {
        match self {
            Self::Text(text) => text.scroll(rows),
            Self::Diff(diff) => diff.scroll(rows),
        }
    }
}
