//! What the program knows of the features beyond their list. It lies in the state folder, out of any role's reach.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::LIST;
use super::list::List;
use crate::config::{Settings, write_private};
use crate::protocol::Usage;
use crate::store::Hash;

const FORMAT: u32 = 1;

/// Stored: add optional fields, never change what is here.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    format: u32,
    #[serde(skip)]
    file: PathBuf,
    /// The spec's path, and its hash when the list was last approved.
    pub spec: Option<(String, Hash)>,
    /// What the user has agreed may run and be committed.
    pub has_consent: bool,
    pub rounds: usize,
    pub features: BTreeMap<String, Record>,
    /// Each core feature's hash, and the reasons given for its changes.
    core: BTreeMap<String, (Hash, Vec<String>)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub attempts: u32,
    pub retries: u32,
    pub regressions: u32,
    pub seconds: f64,
    pub usage: Usage,
    pub commits: Vec<String>,
    /// Set while it is being worked on.
    pub work: Option<Work>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The roles' sessions, whose undo records are the feature's changes.
    pub sessions: Vec<String>,
    /// The commit that the work started from.
    pub base: String,
    pub failures: u32,
    pub feedback: String,
    pub is_regression: bool,
    /// By test case, what its recipe ran when the work started.
    pub recipes: BTreeMap<String, String>,
}

impl Progress {
    pub fn load(settings: &Settings) -> Result<Self> {
        let file = settings.launch.home.workspace(&settings.root).join("features.json");
        let stored: Self = if file.exists() {
            serde_json::from_slice(&std::fs::read(&file)?).with_context(|| file.display().to_string())?
        } else {
            Self::default()
        };
        ensure!(stored.format <= FORMAT, "{} was written by a newer release", file.display());
        Ok(Self { format: FORMAT, file, ..stored })
    }

    pub fn save(&self) -> Result<()> {
        write_private(&self.file, &serde_json::to_vec_pretty(self)?).with_context(|| self.file.display().to_string())
    }

    pub fn of(&mut self, id: &str) -> &mut Record {
        self.features.entry(id.to_owned()).or_default()
    }

    pub fn work(&mut self, id: &str) -> &mut Work {
        self.of(id).work.get_or_insert_default()
    }

    /// For a list that is started afresh.
    pub fn forget_features(&mut self) {
        *self = Self { format: FORMAT, file: std::mem::take(&mut self.file), ..Self::default() };
    }

    /// Refuses a list from which a core feature is gone, or in which one has changed without a new reason.
    pub fn guard_core(&mut self, list: &List) -> Result<()> {
        let mut core = self.core.clone();
        core.keys().try_for_each(|id| {
            list.get(id).map(drop).with_context(|| format!("the core feature {id} cannot be deleted; put it back"))
        })?;
        for feature in list.features.iter().filter(|feature| feature.is_core || self.core.contains_key(&feature.id)) {
            let hash = Hash::of(format!("{} {}", feature.is_core, feature.brief()).as_bytes());
            let (known, reasons) = core.entry(feature.id.clone()).or_insert((hash.clone(), Vec::new()));
            if std::mem::replace(known, hash) != *known {
                let is_new = !feature.change_reason.is_empty() && !reasons.contains(&feature.change_reason);
                ensure!(
                    is_new,
                    "{LIST}: line {}: the core feature {} has changed; say why in a new `- Change reason: …`",
                    feature.line + 1,
                    feature.id
                );
                reasons.push(feature.change_reason.clone());
            }
        }
        self.core = core;
        Ok(())
    }
}
