//! Which model is asked, where, and with what key.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Api, Effort, Home, Layer, variable};

const OPENAI_URL: &str = "https://api.openai.com/v1";
const ANTHROPIC_URL: &str = "https://api.anthropic.com/v1";

/// A named server, chosen with `--provider` or `/model`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub base_url: Option<String>,
    api: Option<Api>,
    /// The variable that holds its key. Without one, a server at a `base_url` is sent no key.
    pub api_key_env: Option<String>,
    pub model: Option<String>,
    context_window: Option<std::num::NonZeroU64>,
    prices: Option<Prices>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub cached: Option<f64>,
    pub output: f64,
}

#[derive(Clone, Default)]
pub struct Endpoint {
    pub api: Api,
    pub base_url: String,
    pub model: String,
    pub effort: Effort,
    pub context_window: u64,
    pub prices: Option<Prices>,
    pub key: Option<String>,
    pub key_variable: String,
    /// A server named by a flag or a config file may be a local one that takes no key.
    pub needs_key: bool,
}

impl Endpoint {
    /// `files` are the project's and the user's settings, in that order.
    pub(super) fn resolve(flags: &Layer, files: [&Layer; 2], home: &Home) -> Result<Self> {
        let layers = [flags, files[0], files[1]];
        let named = |name: &String| {
            let known =
                || files.iter().flat_map(|layer| layer.providers.keys().cloned()).collect::<Vec<_>>().join(", ");
            files.iter().find_map(|layer| layer.providers.get(name)).with_context(|| {
                format!("provider: there is no [providers.{name}] in the config (it has: {})", known())
            })
        };
        let provider = layers.iter().find_map(|layer| layer.provider.as_ref()).map(named).transpose()?;
        macro_rules! first {
            ($field:ident) => {
                flags
                    .$field
                    .clone()
                    .or(provider.and_then(|provider| provider.$field.clone()))
                    .or(files.iter().filter(|_| provider.is_none()).find_map(|layer| layer.$field.clone()))
            };
        }
        let api = first!(api).unwrap_or_default();
        let (usual_url, usual_variable) =
            if api == Api::Anthropic { (ANTHROPIC_URL, "ANTHROPIC_API_KEY") } else { (OPENAI_URL, "OPENAI_API_KEY") };
        let from_environment = variable("OPENAI_BASE_URL")
            .filter(|_| flags.base_url.is_none() && provider.is_none() && api != Api::Anthropic);
        Layer { base_url: from_environment.clone(), ..Layer::default() }.validate().context("OPENAI_BASE_URL")?;
        let base_url = from_environment
            .clone()
            .or(first!(base_url))
            .unwrap_or(usual_url.to_owned())
            .trim_end_matches('/')
            .to_owned();

        let own_variable = provider.and_then(|provider| provider.api_key_env.clone());
        let key = match &own_variable {
            Some(name) => variable(name),
            None if provider.is_some() && base_url != usual_url => None,
            None => variable(usual_variable).or_else(|| home.stored_key().filter(|_| api != Api::Anthropic)),
        };
        let (needs_key, key_variable) = (
            base_url == usual_url || own_variable.is_some() || (from_environment.is_some() && api == Api::Responses),
            own_variable.unwrap_or(usual_variable.to_owned()),
        );
        ensure!(
            key.iter().flat_map(|key| key.bytes()).all(|byte| byte.is_ascii_graphic()),
            "the API key holds a space or a non-ASCII character; set {key_variable} to the key alone"
        );
        let model = first!(model)
            .or((base_url != ANTHROPIC_URL).then(|| "gpt-5.5".to_owned()))
            .context("name one of Anthropic's models with --model")?;
        let (effort, prices) = (
            layers.iter().find_map(|layer| layer.effort).unwrap_or_default(),
            provider.and_then(|provider| provider.prices),
        );
        ensure!(
            prices.is_none_or(|prices| [prices.input, prices.output]
                .into_iter()
                .chain(prices.cached)
                .all(|price| price >= 0.0)),
            "the provider's prices cannot be negative"
        );
        let context_window = flags
            .context_window
            .or(provider.map_or_else(
                || files.iter().find_map(|layer| layer.context_window),
                |provider| provider.context_window.map(Into::into),
            ))
            .unwrap_or(if api == Api::Anthropic { 200_000 } else { 272_000 })
            .clamp(1, 1 << 32);
        Ok(Self { api, base_url, model, effort, context_window, prices, key, key_variable, needs_key })
    }

    pub fn require_key(&self) -> Result<()> {
        ensure!(!self.lacks_key(), "no API key: set {}, or run `coder-tui` once to store one", self.key_variable);
        Ok(())
    }

    pub fn lacks_key(&self) -> bool {
        self.needs_key && self.key.is_none()
    }
}
