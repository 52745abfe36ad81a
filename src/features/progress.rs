//! What the program records about the features, beyond what their list says.
//!
//! It is stored as `features.json` in the state folder, where no role can change it. It is a stored format:
//! add optional fields, but never change what is here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::LIST_FILE;
use super::history::History;
use super::list::FeatureList;
use super::record::{FeatureRecord, Retest, Work};
use crate::config::{Settings, write_private};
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
    /// The spec as it was then, so that the project manager can be shown what has changed.
    spec_text: Option<String>,
    /// Whether the user has agreed that test cases may run and features may be committed.
    has_consent: bool,
    /// When each completed feature last passed, by its id.
    retests: BTreeMap<String, Retest>,
    /// For each role whose prompt the project overrides, the hash of the built-in prompt that the user last knew of.
    built_in_prompts: Option<BTreeMap<String, Hash>>,
    /// Each feature's record, by its id.
    features: BTreeMap<String, FeatureRecord>,
    /// For each core feature, the hash of its definition and the reasons that were given for changing it.
    core: BTreeMap<String, (Hash, Vec<String>)>,
}

impl Progress {
    fn file(settings: &Settings) -> PathBuf {
        settings.launch.home.workspace(&settings.root).join("features.json")
    }

    /// Whether `features init` or `features run` has been at work in this workspace.
    pub fn is_stored(settings: &Settings) -> bool {
        Self::file(settings).exists()
    }

    pub fn load(settings: &Settings) -> Result<Self> {
        let file = Self::file(settings);
        let stored: Self = if file.exists() {
            let cannot_read = || format!("cannot read {}", file.display());
            serde_json::from_slice(&std::fs::read(&file).with_context(cannot_read)?).with_context(cannot_read)?
        } else {
            Self::default()
        };
        ensure!(stored.format <= FORMAT_VERSION, "{} was written by a newer release", file.display());
        let mut progress = Self { format: FORMAT_VERSION, file, ..stored };
        // A project without a record has not seen any built-in prompts, whereas an older record has seen older ones.
        if !progress.file.exists() {
            progress.built_in_prompts = Some(BTreeMap::new());
        }
        progress.take_in(History::load(&settings.root)?);
        Ok(progress)
    }

    /// Takes over what the repository's history knows better, as after a clone or a pull.
    fn take_in(&mut self, history: History) {
        if history.spec.is_some() && history.spec != self.spec {
            self.spec = history.spec;
            self.spec_text = None;
        }
        for (id, record) in history.features {
            let own = self.features.get(&id);
            if own.is_none_or(|own| own.attempts < record.attempts) {
                let work = own.and_then(|own| own.work.clone());
                self.features.insert(id, FeatureRecord { work, ..record });
            }
        }
    }

    /// The part of the record that travels with the repository.
    pub fn history(&self) -> History {
        let mut features = self.features.clone();
        for record in features.values_mut() {
            record.work = None;
        }
        History::new(self.spec.clone(), features)
    }

    pub fn save(&self) -> Result<()> {
        write_private(&self.file, &serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write {}", self.file.display()))
    }

    /// Forgets everything, for a list that is started afresh.
    pub fn reset(&mut self) {
        let file = std::mem::take(&mut self.file);
        *self =
            Self { format: FORMAT_VERSION, file, built_in_prompts: self.built_in_prompts.take(), ..Self::default() };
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
        self.spec_text = Some(text.to_owned());
    }

    /// The text of the spec for which the list was approved, if that is known.
    pub fn approved_spec(&self) -> Option<&str> {
        self.spec_text.as_deref()
    }

    /// Records the built-in prompts of the overridden roles, and returns the roles whose prompt was another before.
    pub fn record_built_in_prompts(&mut self, prompts: BTreeMap<String, Hash>) -> Vec<String> {
        let has_changed = |role: &&String| match &self.built_in_prompts {
            Some(known) => known.get(*role).is_some_and(|hash| *hash != prompts[*role]),
            None => true,
        };
        let changed = prompts.keys().filter(has_changed).cloned().collect();
        self.built_in_prompts = Some(prompts);
        changed
    }

    pub fn has_consent(&self) -> bool {
        self.has_consent
    }

    pub fn give_consent(&mut self) {
        self.has_consent = true;
    }

    pub fn retest(&self, id: &str) -> Option<&Retest> {
        self.retests.get(id)
    }

    pub fn record_retests(&mut self, passed: Vec<(String, Retest)>) {
        self.retests.extend(passed);
    }

    pub fn record(&self, id: &str) -> Option<&FeatureRecord> {
        self.features.get(id)
    }

    /// The feature's record, which is started if there is none yet.
    pub fn record_mut(&mut self, id: &str) -> &mut FeatureRecord {
        self.features.entry(id.to_owned()).or_default()
    }

    /// The record of a feature that has been completed. If there is none, one is started and marked as partial.
    pub fn record_of_built(&mut self, id: &str) -> &mut FeatureRecord {
        self.features.entry(id.to_owned()).or_insert(FeatureRecord { is_partial: true, ..FeatureRecord::default() })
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
