//! `.ai/history.json`: the features' figures, kept beside the list so that they survive a fresh clone.
//!
//! It is a stored format. It comes with the repository, so nothing in it grants anything or names what to run.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::project::Project;
use super::record::FeatureRecord;
use crate::edit::Content;
use crate::logging::LogError;
use crate::store::Hash;
use crate::text::{self, pattern};

const HISTORY_FILE: &str = ".ai/history.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    format: u32,
    /// The spec's path, and the hash that it had when the list was last approved.
    pub spec: Option<(String, Hash)>,
    pub features: BTreeMap<String, FeatureRecord>,
}

impl History {
    pub fn new(spec: Option<(String, Hash)>, features: BTreeMap<String, FeatureRecord>) -> Self {
        Self { format: FORMAT_VERSION, spec, features }
    }

    /// A file that is missing or damaged, as by a merge, counts as empty. Its figures are then shown as unknown.
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(HISTORY_FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        let read = || -> Result<Self> { Ok(serde_json::from_str(&text::read(&path)?)?) };
        let mut history = read().log_error("cannot read the features' history").unwrap_or_default();
        ensure!(history.format <= FORMAT_VERSION, "{HISTORY_FILE} was written by a newer release");
        // The spec is sent to the model, so it must be a document of the project.
        history.spec.take_if(|(name, _)| {
            !pattern!(r"(?i)^(\w[\w .-]*/)*\w[\w .-]*\.(md|txt)$").is_match(name)
                || !root.join(name).canonicalize().is_ok_and(|path| path.starts_with(root))
        });
        for record in history.features.values_mut() {
            // The user is told to run a command with this in it.
            record.undone.take_if(|commit| !pattern!(r"^[0-9a-f]+$").is_match(commit));
        }
        Ok(history)
    }
}

/// Writes the history. The state folder has the same figures, so a failure is only logged.
pub fn save(project: &Project) {
    let write = || -> Result<()> {
        let path = project.path(HISTORY_FILE);
        let old = Content::read(&path)?;
        let new = old.with_bytes((serde_json::to_string_pretty(&project.progress().history())? + "\n").into_bytes());
        if new != old {
            new.write(&path)?;
        }
        Ok(())
    };
    write().log_error("cannot write the features' history");
}
