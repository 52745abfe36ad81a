//! What is known about each model: its prices, its context window and the efforts that it takes.
//!
//! The user's config overrides the last download, which overrides the table that the program ships with.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Effort, Home, write_private};
use crate::logging::LogError;
use crate::text;

const BUILT_IN: &str = include_str!("../../assets/models.toml");
const FORMAT: u32 = 1;

/// A dated table of models.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    format: u32,
    /// The day on which the facts were gathered, as `YYYY-MM-DD`.
    date: String,
    models: BTreeMap<String, ModelInfo>,
}

/// What is known about one model.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelInfo {
    /// The API that the model's maker serves it on.
    pub api: Option<Api>,
    /// The most tokens that the model can read.
    pub context_window: Option<NonZeroU64>,
    /// The efforts that it takes. An empty list means that it has no such setting.
    pub efforts: Option<Vec<Effort>>,
    pub prices: Option<Prices>,
}

/// A model's prices, in US dollars per million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    /// The price of input that is read from the provider's cache. Default: the same as `input`.
    pub cached: Option<f64>,
    /// The price of input that is written to the provider's cache. Default: 1.25 times `input`.
    pub cache_write: Option<f64>,
    pub output: f64,
    pub surcharge: Option<Surcharge>,
}

/// Higher prices for the whole of a request whose input is long.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Surcharge {
    pub above_tokens: u64,
    /// What the prices of input, cached or not, are multiplied by.
    pub input_factor: f64,
    /// What the price of output is multiplied by.
    pub output_factor: f64,
}

impl Catalog {
    pub fn new(date: String, models: BTreeMap<String, ModelInfo>) -> Self {
        Self { format: FORMAT, date, models }
    }

    pub fn built_in() -> Self {
        toml::from_str(BUILT_IN).expect("the built-in catalogue is valid")
    }

    /// Combines the three sources. A download that is older than the built-in table is ignored.
    pub(super) fn load(home: &Home, configured: &BTreeMap<String, ModelInfo>) -> Self {
        let mut catalog = Self::built_in();
        if home.catalog_file().exists()
            && let Some(downloaded) = Self::read_download(home).log_error("cannot read the downloaded catalogue")
            && downloaded.date >= catalog.date
        {
            catalog.override_with(&downloaded.models);
            catalog.date = downloaded.date;
        }
        catalog.override_with(configured);
        catalog
    }

    fn read_download(home: &Home) -> Result<Self> {
        let catalog: Self = serde_json::from_str(&text::read(&home.catalog_file())?)?;
        ensure!(catalog.format <= FORMAT, "it was written by a newer release");
        Ok(catalog)
    }

    /// Keeps this catalogue as the last download.
    pub fn store(&self, home: &Home) -> Result<()> {
        let path = home.catalog_file();
        write_private(&path, &serde_json::to_vec(self)?).with_context(|| path.display().to_string())
    }

    fn override_with(&mut self, models: &BTreeMap<String, ModelInfo>) {
        for (name, new) in models {
            let old = self.get(name).cloned().unwrap_or_default();
            let merged = ModelInfo {
                api: new.api.or(old.api),
                context_window: new.context_window.or(old.context_window),
                efforts: new.efforts.clone().or(old.efforts),
                prices: new.prices.or(old.prices),
            };
            self.models.insert(name.clone(), merged);
        }
    }

    pub fn date(&self) -> &str {
        &self.date
    }

    pub fn models(&self) -> &BTreeMap<String, ModelInfo> {
        &self.models
    }

    /// Looks up a model. A snapshot, whose name ends in a date, counts as the model that it is of.
    pub fn get(&self, name: &str) -> Option<&ModelInfo> {
        self.models.get(name).or_else(|| {
            let (model, date) = name.split_once("-20")?;
            let is_date = date.len() >= 6 && date.chars().all(|c| c.is_ascii_digit() || c == '-');
            if is_date { self.models.get(model) } else { None }
        })
    }
}

impl ModelInfo {
    /// Returns the greatest effort up to `wanted` that the model takes, or else its least.
    pub fn nearest_effort(&self, wanted: Effort) -> Effort {
        let efforts = self.efforts.iter().flatten().copied();
        efforts.clone().filter(|effort| *effort <= wanted).max().or(efforts.min()).unwrap_or(wanted)
    }

    pub fn takes_effort(&self) -> bool {
        self.efforts.as_ref().is_none_or(|efforts| !efforts.is_empty())
    }
}

impl Prices {
    /// Whether no price is negative.
    pub fn are_valid(self) -> bool {
        let factors = self.surcharge.into_iter().flat_map(|more| [more.input_factor, more.output_factor]);
        let optional = self.cached.into_iter().chain(self.cache_write).chain(factors);
        optional.chain([self.input, self.output]).all(|number| number >= 0.0 && number.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn priced(model: &str, input: f64) -> BTreeMap<String, ModelInfo> {
        let prices = Prices { input, cached: None, cache_write: None, output: 1.0, surcharge: None };
        [(model.to_owned(), ModelInfo { prices: Some(prices), ..ModelInfo::default() })].into()
    }

    fn input_price(catalog: &Catalog, model: &str) -> Option<f64> {
        Some(catalog.get(model)?.prices?.input)
    }

    #[test]
    fn a_snapshot_has_its_models_price_and_a_variant_has_none() {
        let catalog = Catalog::built_in();
        assert_eq!(input_price(&catalog, "gpt-5.5-2026-04-23"), Some(5.0));
        assert_eq!(input_price(&catalog, "claude-haiku-4-5-20251001"), Some(1.0));
        assert_eq!(input_price(&catalog, "gpt-5.5-pro"), None);
    }

    #[test]
    fn a_download_from_before_the_release_is_ignored() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        Catalog::new("2025-01-01".to_owned(), priced("gpt-5.5", 99.0)).store(&home).unwrap();
        assert_eq!(input_price(&Catalog::load(&home, &BTreeMap::new()), "gpt-5.5"), Some(5.0));
    }

    #[test]
    fn an_override_keeps_the_facts_that_it_does_not_name() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::load(&Home::at(folder.path()), &priced("gpt-6.2-sol", 7.0));
        assert_eq!(input_price(&catalog, "gpt-6.2-sol"), Some(7.0));
        assert_eq!(catalog.get("gpt-6.2-sol").unwrap().nearest_effort(Effort::None), Effort::Low);
    }
}
