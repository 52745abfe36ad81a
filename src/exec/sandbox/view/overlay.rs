//! A view made of overlay mounts, at the workspace's own path.
//!
//! This module prepares the view in the program. `linux::overlay` mounts it in the supervisor.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Entry, FailureCause, View, ViewFile, outermost};
use crate::edit::Content;
use crate::exec::sandbox::Scratch;
use crate::text::pattern;

pub struct OverlayView {
    mounts: OverlayMounts,
    _scratch: Scratch,
}

/// What the supervisor mounts.
#[derive(Clone, Serialize, Deserialize)]
pub struct OverlayMounts {
    /// The folder that holds the layers and the staged files.
    pub scratch: PathBuf,
    /// Each of these folders gets a throw-away layer, or the view fails.
    pub project: Vec<PathBuf>,
    /// Each of these gets a throw-away layer if it can, and is read-only otherwise.
    pub caches: Vec<PathBuf>,
    pub changes: Vec<StagedChange>,
}

/// One file in which the view differs from the workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct StagedChange {
    pub path: PathBuf,
    /// The file in the scratch folder that replaces it. Without one, the view lacks the file.
    pub replacement: Option<PathBuf>,
}

impl OverlayView {
    /// Writes the changed `files` to a scratch folder, where the supervisor picks them up.
    pub fn stage(
        state_folder: &Path,
        files: &[ViewFile],
        project: Vec<PathBuf>,
        caches: Vec<PathBuf>,
    ) -> io::Result<Self> {
        let scratch = Scratch::new(state_folder)?;
        let mut changes = Vec::new();
        for (index, (path, content)) in files.iter().enumerate() {
            let mut replacement = None;
            if *content != Content::Absent {
                let staged = scratch.path().join(format!("file-{index}"));
                content.write(&staged)?;
                replacement = Some(staged);
            }
            changes.push(StagedChange { path: path.clone(), replacement });
        }
        let mounts = OverlayMounts { scratch: scratch.path().to_owned(), project: outermost(project), caches, changes };
        Ok(Self { mounts, _scratch: scratch })
    }
}

impl View for OverlayView {
    fn entry(&self) -> Entry {
        Entry::Overlay(self.mounts.clone())
    }

    fn judge_failure(&self, output: &str) -> FailureCause {
        if pattern!(r"(?i)cross-device link|\bEXDEV\b").is_match(output) {
            return FailureCause::View("the check renames a folder, which a private view cannot do");
        }
        FailureCause::Code
    }
}
