//! What the program records about the features, beyond what their list says.
//!
//! It is stored as `features.json` in the state folder, where no role can change it. These types are a stored format:
//! add optional fields, but never change what is here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::LIST_FILE;
use super::list::FeatureList;
use crate::config::{Settings, write_private};
use crate::protocol::Usage;
use crate::store::Hash;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    format: u32,
    #[serde(skip)]
    file: PathBuf,
    /// The spec's path, and the hash that it had when the list was last approved.
    spec: Option<(String, Hash)>,
    /// Whether the user has agreed that test cases may run and features may be committed.
    has_consent: bool,
    /// How many times the core features have been retested.
    #[serde(rename = "rounds")]
    retest_rounds: usize,
    /// Each feature's record, by its id.
    features: BTreeMap<String, FeatureRecord>,
    /// For each core feature, the hash of its definition and the reasons that were given for changing it.
    core: BTreeMap<String, (Hash, Vec<String>)>,
}

/// The history of one feature.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FeatureRecord {
    /// How many times the developer has started on it.
    pub attempts: u32,
    /// How many times it was sent back to the developer.
    pub retries: u32,
    /// How many times it broke after it was completed.
    pub regressions: u32,
    pub seconds: f64,
    pub usage: Usage,
    pub commits: Vec<String>,
    /// Present from the first attempt until the feature is completed or blocked.
    pub work: Option<Work>,
}

/// The work in progress on a feature: all that is needed to go on after the program was killed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The ids of the roles' sessions. Their undo records are the feature's changes.
    pub sessions: Vec<String>,
    /// The commit that the work started from. It is empty in a repository without commits.
    #[serde(rename = "base")]
    pub base_commit: String,
    /// How many attempts have failed.
    pub failures: u32,
    /// What the developer is told about the last failure.
    pub feedback: String,
    /// Whether this repairs a feature that was completed before.
    pub is_regression: bool,
    /// For each test case such as `make test`, the steps that it ran when the work started.
    pub recipes: BTreeMap<String, String>,
}

impl Progress {
    pub fn load(settings: &Settings) -> Result<Self> {
        let file = settings.launch.home.workspace(&settings.root).join("features.json");
        let stored: Self = if file.exists() {
            let cannot_read = || format!("cannot read {}", file.display());
            serde_json::from_slice(&std::fs::read(&file).with_context(cannot_read)?).with_context(cannot_read)?
        } else {
            Self::default()
        };
        ensure!(stored.format <= FORMAT_VERSION, "{} was written by a newer release", file.display());
        Ok(Self { format: FORMAT_VERSION, file, ..stored })
    }

    pub fn save(&self) -> Result<()> {
        write_private(&self.file, &serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write {}", self.file.display()))
    }

    /// Forgets everything, for a list that is started afresh.
    pub fn reset(&mut self) {
        *self = Self { format: FORMAT_VERSION, file: std::mem::take(&mut self.file), ..Self::default() };
    }

    /// The path of the spec from which the list was written.
    pub fn spec_name(&self) -> Option<&str> {
        self.spec.as_ref().map(|(name, _)| name.as_str())
    }

    /// Whether a list was approved for a spec whose text was not `text`.
    pub fn spec_differs_from(&self, text: &str) -> bool {
        self.spec.as_ref().is_some_and(|(_, approved)| *approved != Hash::of(text.as_bytes()))
    }

    /// Records that the list has been approved for this spec.
    pub fn approve_spec(&mut self, name: &str, text: &str) {
        self.spec = Some((name.to_owned(), Hash::of(text.as_bytes())));
    }

    pub fn has_consent(&self) -> bool {
        self.has_consent
    }

    pub fn give_consent(&mut self) {
        self.has_consent = true;
    }

    /// Counts a round of retesting, and returns how many came before it.
    pub fn start_retest_round(&mut self) -> usize {
        self.retest_rounds += 1;
        self.retest_rounds - 1
    }

    pub fn record(&self, id: &str) -> Option<&FeatureRecord> {
        self.features.get(id)
    }

    /// The feature's record, which is started if there is none yet.
    pub fn record_mut(&mut self, id: &str) -> &mut FeatureRecord {
        self.features.entry(id.to_owned()).or_default()
    }

    pub fn work(&self, id: &str) -> Option<&Work> {
        self.record(id)?.work.as_ref()
    }

    /// The work in progress on the feature, which is started if there is none yet.
    pub fn work_mut(&mut self, id: &str) -> &mut Work {
        self.record_mut(id).work.get_or_insert_default()
    }

    /// Records that nothing is in progress on the feature any more, and saves that.
    pub fn end_work(&mut self, id: &str) -> Result<()> {
        self.record_mut(id).work = None;
        self.save()
    }

    /// Fails if `record_core_features` would refuse the list.
    pub fn check_core_features(&self, list: &FeatureList) -> Result<()> {
        self.clone().record_core_features(list)
    }

    /// Records how the list defines its core features.
    ///
    /// Fails, and records nothing, if a core feature has been deleted, or has changed without a new `Change reason`.
    pub fn record_core_features(&mut self, list: &FeatureList) -> Result<()> {
        for id in self.core.keys() {
            list.get(id).with_context(|| format!("the core feature {id} cannot be deleted; put it back"))?;
        }
        let mut core = self.core.clone();
        for feature in list.features() {
            if !feature.is_core && !core.contains_key(&feature.id) {
                continue;
            }
            let hash = Hash::of(format!("{} {}", feature.is_core, feature.definition()).as_bytes());
            let (known_hash, known_reasons) = core.entry(feature.id.clone()).or_insert((hash.clone(), Vec::new()));
            if *known_hash == hash {
                continue;
            }
            ensure!(
                !feature.change_reason.is_empty() && !known_reasons.contains(&feature.change_reason),
                "{LIST_FILE}: line {}: the core feature {} has changed; say why in a new `- Change reason: …`",
                feature.lines.heading + 1,
                feature.id
            );
            *known_hash = hash;
            known_reasons.push(feature.change_reason.clone());
        }
        self.core = core;
        Ok(())
    }
}
