//! A private view: the workspace at its usual path, with some files changed and every write thrown away.
//!
//! This module prepares a view in the program. `linux::overlay` mounts it in the supervisor.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Scratch;
use crate::edit::Content;

/// An absolute path, and what it holds in the view.
pub type ViewFile = (PathBuf, Content);

/// A private view that is made of overlay mounts.
#[derive(Serialize, Deserialize)]
pub struct OverlayView {
    /// The folder that holds the layers and the staged files.
    pub scratch: PathBuf,
    /// Each of these folders gets a throw-away layer, or the view fails.
    pub project: Vec<PathBuf>,
    /// Each of these gets a throw-away layer if it can, and is read-only otherwise.
    pub caches: Vec<PathBuf>,
    pub changes: Vec<StagedChange>,
    /// With a network of its own, a server that a test starts does not clash with the real one.
    pub has_own_network: bool,
}

/// One file in which the view differs from the workspace.
#[derive(Serialize, Deserialize)]
pub struct StagedChange {
    pub path: PathBuf,
    /// The file in the scratch folder that replaces it. Without one, the view lacks the file.
    pub replacement: Option<PathBuf>,
}

impl OverlayView {
    /// Writes the changed `files` to `scratch`, where the supervisor picks them up.
    pub fn stage(
        scratch: &Scratch,
        files: &[ViewFile],
        mut project: Vec<PathBuf>,
        caches: Vec<PathBuf>,
    ) -> io::Result<Self> {
        project.sort();
        project.dedup_by(|inner, outer| inner.starts_with(outer));
        let mut changes = Vec::new();
        for (index, (path, content)) in files.iter().enumerate() {
            if !project.iter().any(|folder| path.starts_with(folder)) {
                return Err(io::Error::other(format!("{} is outside the workspace", path.display())));
            }
            let mut replacement = None;
            if *content != Content::Absent {
                let staged = scratch.path().join(format!("file-{index}"));
                content.write(&staged)?;
                replacement = Some(staged);
            }
            changes.push(StagedChange { path: path.clone(), replacement });
        }
        Ok(Self { scratch: scratch.path().to_owned(), project, caches, changes, has_own_network: false })
    }
}
