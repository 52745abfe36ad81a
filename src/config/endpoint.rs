//! Decides which model to use, at which address, and with which API key.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::layer::validate_base_url;
use super::precedence::Layers;
use super::{Api, Effort, Home, Layer, env_var};

const DEFAULT_MODEL: &str = "gpt-5.5";
/// A larger context window is cut to this, so that arithmetic on it cannot overflow.
const MAX_CONTEXT_WINDOW: u64 = 1 << 32;

/// The defaults for the company that defined an API.
struct Vendor {
    url: &'static str,
    key_variable: &'static str,
    context_window: u64,
}

const OPENAI: Vendor =
    Vendor { url: "https://api.openai.com/v1", key_variable: "OPENAI_API_KEY", context_window: 272_000 };
const ANTHROPIC: Vendor =
    Vendor { url: "https://api.anthropic.com/v1", key_variable: "ANTHROPIC_API_KEY", context_window: 200_000 };

/// A named model server, which `--provider` or `/model` chooses.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub base_url: Option<String>,
    api: Option<Api>,
    /// The environment variable that holds the API key. Without it, a server at a custom `base_url` is sent no key.
    pub api_key_env: Option<String>,
    pub model: Option<String>,
    context_window: Option<std::num::NonZeroU64>,
    prices: Option<Prices>,
}

/// A model's prices, in US dollars per million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    /// The price of input that is read from the provider's cache. Default: the same as `input`.
    pub cached: Option<f64>,
    pub output: f64,
}

/// Everything that is needed to send a request to the model.
#[derive(Clone, Default)]
pub struct Endpoint {
    pub api: Api,
    pub base_url: String,
    pub model: String,
    pub effort: Effort,
    pub context_window: u64,
    pub prices: Option<Prices>,
    pub key: Option<String>,
    /// The environment variable that error messages tell the user to set.
    pub key_variable: String,
    /// Whether the server is known to need a key. A server at a custom address may be a local one that takes none.
    pub needs_key: bool,
}

impl Endpoint {
    pub(super) fn resolve(layers: Layers, home: &Home) -> Result<Self> {
        let provider = chosen_provider(layers)?;
        // A provider replaces the server settings of both config files. Only the flags override it.
        let provider_layer = provider.map(Provider::to_layer);
        let server = match &provider_layer {
            Some(layer) => Layers { flags: layers.flags, project: layer, user: layer },
            None => layers,
        };

        let api = server.get(|layer| layer.api).unwrap_or_default();
        let vendor = if api == Api::Anthropic { ANTHROPIC } else { OPENAI };
        let reads_url_from_env = layers.flags.base_url.is_none() && provider.is_none() && api != Api::Anthropic;
        let env_url = if reads_url_from_env { env_var("OPENAI_BASE_URL") } else { None };
        if let Some(url) = &env_url {
            validate_base_url(url).context("OPENAI_BASE_URL")?;
        }
        let base_url = env_url.as_deref().or(server.get(|layer| layer.base_url.as_deref())).unwrap_or(vendor.url);
        let base_url = base_url.trim_end_matches('/').to_owned();

        let provider_key_variable = provider.and_then(|provider| provider.api_key_env.as_deref());
        let key = match provider_key_variable {
            Some(name) => env_var(name),
            // The vendor's key must not be sent to a provider at another address.
            None if provider.is_some() && base_url != vendor.url => None,
            None if api == Api::Anthropic => env_var(vendor.key_variable),
            None => env_var(vendor.key_variable).or_else(|| home.stored_key()),
        };
        let key_variable = provider_key_variable.unwrap_or(vendor.key_variable).to_owned();
        let needs_key =
            base_url == vendor.url || provider_key_variable.is_some() || (env_url.is_some() && api == Api::Responses);
        if let Some(key) = &key {
            ensure!(
                key.bytes().all(|byte| byte.is_ascii_graphic()),
                "the API key contains a space or a non-ASCII character; set {key_variable} to just the key"
            );
        }

        let model = match server.get(|layer| layer.model.clone()) {
            Some(model) => model,
            None if base_url == ANTHROPIC.url => {
                bail!("there is no default model for Anthropic; name one with --model")
            }
            None => DEFAULT_MODEL.to_owned(),
        };
        let prices = provider.and_then(|provider| provider.prices);
        ensure!(prices.is_none_or(Prices::are_valid), "the provider's prices cannot be negative");
        let effort = layers.get(|layer| layer.effort).unwrap_or_default();
        let context_window = server.get(|layer| layer.context_window).unwrap_or(vendor.context_window);
        let context_window = context_window.clamp(1, MAX_CONTEXT_WINDOW);
        Ok(Self { api, base_url, model, effort, context_window, prices, key, key_variable, needs_key })
    }

    /// Fails with advice if the server needs a key and there is none.
    pub fn require_key(&self) -> Result<()> {
        ensure!(!self.lacks_key(), "no API key: set {}, or run `coder-tui` once to store one", self.key_variable);
        Ok(())
    }

    pub fn lacks_key(&self) -> bool {
        self.needs_key && self.key.is_none()
    }
}

impl Provider {
    /// Returns the provider's settings in the form of a config file's.
    fn to_layer(&self) -> Layer {
        Layer {
            base_url: self.base_url.clone(),
            api: self.api,
            model: self.model.clone(),
            context_window: self.context_window.map(u64::from),
            ..Layer::default()
        }
    }
}

impl Prices {
    fn are_valid(self) -> bool {
        self.input >= 0.0 && self.output >= 0.0 && self.cached.is_none_or(|price| price >= 0.0)
    }
}

/// Looks up the provider that the `provider` setting names, if it is set.
fn chosen_provider(layers: Layers<'_>) -> Result<Option<&Provider>> {
    let Some(name) = layers.get(|layer| layer.provider.as_ref()) else { return Ok(None) };
    let provider = layers.get(|layer| layer.providers.get(name)).with_context(|| {
        let known: Vec<&str> = layers.iter().flat_map(|layer| layer.providers.keys()).map(String::as_str).collect();
        format!("provider: there is no [providers.{name}] in the config (it has: {})", known.join(", "))
    })?;
    Ok(Some(provider))
}
