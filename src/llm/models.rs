//! Reads lists of models: a server's own, and the public catalogue of prices.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::config::{Api, Catalog, ModelInfo, Prices, Surcharge};
use crate::net;
use crate::text::pattern;

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// The answer to `GET /models`. A ChatGPT plan has `models`, and every other server `data`.
#[derive(Deserialize)]
pub(super) struct ModelList {
    data: Option<Vec<ListedModel>>,
    models: Option<Vec<ListedModel>>,
}

#[derive(Deserialize)]
struct ListedModel {
    id: Option<String>,
    slug: Option<String>,
    visibility: Option<String>,
}

impl ModelList {
    /// Returns the models' names in the server's order, without those that plainly cannot hold a conversation.
    pub fn names(self) -> Vec<String> {
        let is_for_other_work =
            pattern!("embed|rerank|whisper|tts|dall-e|image|audio|realtime|transcribe|moderation|sora");
        let mut names = Vec::new();
        for model in self.data.or(self.models).unwrap_or_default() {
            if model.visibility.is_none_or(|visibility| visibility == "list")
                && let Some(name) = model.slug.or(model.id)
                && !is_for_other_work.is_match(&name)
            {
                names.push(name);
            }
        }
        names
    }
}

/// The part of models.dev's file that is used.
#[derive(Deserialize)]
struct PublicCatalog {
    openai: Maker,
    anthropic: Maker,
}

#[derive(Deserialize)]
struct Maker {
    /// They are read one by one, so that an odd entry does not spoil the others.
    models: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct PublicModel {
    tool_call: bool,
    cost: Cost,
    limit: Limit,
}

#[derive(Deserialize)]
struct Cost {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    #[serde(default)]
    tiers: Vec<Tier>,
}

#[derive(Deserialize)]
struct Tier {
    input: f64,
    output: f64,
    tier: Threshold,
}

#[derive(Deserialize)]
struct Threshold {
    size: Option<u64>,
}

#[derive(Deserialize)]
struct Limit {
    context: NonZeroU64,
    input: Option<NonZeroU64>,
}

/// Downloads the facts about those models of OpenAI and Anthropic that can call tools.
pub async fn download_catalog(url: &str) -> Result<Catalog> {
    let request = net::client_builder(url).build()?.get(url);
    let PublicCatalog { openai, anthropic } = net::fetch_json(request, DOWNLOAD_TIMEOUT).await?;
    let mut models = BTreeMap::new();
    for (maker, api) in [(openai, Api::Responses), (anthropic, Api::Anthropic)] {
        for (name, entry) in maker.models {
            if let Ok(model) = PublicModel::deserialize(entry)
                && model.tool_call
                && model.cost.to_prices().are_valid()
            {
                let context_window = Some(model.limit.input.unwrap_or(model.limit.context));
                let prices = Some(model.cost.to_prices());
                models.insert(name, ModelInfo { api: Some(api), context_window, efforts: None, prices });
            }
        }
    }
    ensure!(!models.is_empty(), "it lists no model with a price");
    Ok(Catalog::new(jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(), models))
}

impl Cost {
    fn to_prices(&self) -> Prices {
        let surcharge = self.tiers.iter().find_map(|tier| {
            Some(Surcharge {
                above_tokens: tier.tier.size?,
                input_factor: tier.input / self.input,
                output_factor: tier.output / self.output,
            })
        });
        let cache_write = self.cache_write.filter(|price| *price > 0.0);
        Prices { input: self.input, cached: self.cache_read, cache_write, output: self.output, surcharge }
    }
}
