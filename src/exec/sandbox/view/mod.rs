//! Private views: the workspace with some files changed, where nothing that a command writes reaches the real files.
//!
//! With namespaces a view is an overlay at the workspace's own path. Without them it is a copy at another path, and
//! the real files are unreadable. Either way, a command that passes in a view has run the view's code.

mod copy;
mod overlay;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::copy::{CopyEntry, CopyView, lasting};
pub use self::overlay::{OverlayMounts, OverlayView};
use super::Confinement;
use crate::edit::Content;

/// An absolute path in the workspace, and what it holds in the view.
pub type ViewFile = (PathBuf, Content);

/// A private view that is ready for one command. Dropping it discards what the command wrote.
///
/// Several views can be open at once. A folder under the system's temp folder that exists before the command starts is
/// the same inside and outside a view, so a command can leave results there.
pub trait View: Send + Sync {
    /// Returns what the supervisor must do to put a command in the view.
    fn entry(&self) -> Entry;

    /// Adapts a command's confinement to the view.
    fn confine(&self, confinement: &Confinement) -> Confinement {
        confinement.clone()
    }

    /// Rewrites a command's output as if the command had run in the workspace.
    fn translate(&self, output: Arc<String>) -> Arc<String> {
        output
    }

    /// Says how far a failure with this untranslated output can be put down to the view's code.
    fn judge_failure(&self, output: &str) -> FailureCause;
}

/// What made a command fail in a view.
#[derive(Clone, Debug, PartialEq)]
pub enum FailureCause {
    /// The command cannot tell the view from the workspace.
    Code,
    /// The view lies at another path, which alone can make a test fail. A run with no file changed shows whether it does.
    CodeOrLocation,
    /// The command was refused this file of the real workspace, so it did not run on the view's files.
    LeftTheView(PathBuf),
    /// The command met a limit of this kind of view, which this describes.
    View(&'static str),
}

/// The part of a profile that puts a command in a view.
#[derive(Serialize, Deserialize)]
pub enum Entry {
    Overlay(OverlayMounts),
    Copy(CopyEntry),
}

/// Sorts folders, and drops each that lies inside another.
pub(super) fn outermost(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}
