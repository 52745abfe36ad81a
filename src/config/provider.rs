//! The servers that can be chosen by name, and the defaults of the companies that defined the APIs.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::layer::validate_base_url;
use super::{Api, Layer, Prices, env_var};

/// The provider that uses the ChatGPT plan of whoever has signed in.
pub const CHATGPT_PROVIDER: &str = "chatgpt";
/// The providers that need no entry in the config.
pub const BUILT_IN_PROVIDERS: [(&str, Api); 3] =
    [("openai", Api::Responses), ("anthropic", Api::Anthropic), (CHATGPT_PROVIDER, Api::Responses)];

/// A named model server, which `--provider` or `/model` chooses.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub base_url: Option<String>,
    pub api: Option<Api>,
    /// The environment variable that holds the API key. Without it, a server at a custom `base_url` is sent no key.
    pub api_key_env: Option<String>,
    /// More HTTP headers for each request. `${NAME}` in a value is replaced with that environment variable.
    pub headers: BTreeMap<String, String>,
    /// More query parameters for each request, such as Azure's `api-version`. `${NAME}` works as in `headers`.
    pub query: BTreeMap<String, String>,
    pub model: Option<String>,
    pub context_window: Option<std::num::NonZeroU64>,
    /// The prices of any model that is used through this provider.
    pub prices: Option<Prices>,
}

impl Provider {
    pub(super) fn built_in(name: &str) -> Option<Self> {
        let (_, api) = BUILT_IN_PROVIDERS.into_iter().find(|(known, _)| *known == name)?;
        Some(Self { api: Some(api), ..Self::default() })
    }

    /// Returns the provider's settings in the form of a config file's.
    pub(super) fn to_layer(&self) -> Layer {
        Layer {
            base_url: self.base_url.clone(),
            api: self.api,
            model: self.model.clone(),
            context_window: self.context_window.map(u64::from),
            ..Layer::default()
        }
    }
}

/// The defaults for the company that defined an API. Its variables are those that its own SDK reads.
pub struct Vendor {
    pub url: &'static str,
    pub model: &'static str,
    /// The context window that is assumed for a model that the catalogue lacks.
    pub context_window: u64,
    /// The first of these that is set holds the key.
    pub key_variables: &'static [&'static str],
    /// The file in the config folder that holds the key otherwise.
    pub key_file: &'static str,
    url_variable: &'static str,
    /// What the SDK adds to the address in `url_variable`.
    url_suffix: &'static str,
    /// Holds a `Name: value` on each line.
    headers_variable: &'static str,
    /// Each of these variables holds the value of the header that it is paired with.
    header_variables: &'static [(&'static str, &'static str)],
}

pub const OPENAI: Vendor = Vendor {
    url: "https://api.openai.com/v1",
    model: "gpt-5.5",
    context_window: 272_000,
    key_variables: &["OPENAI_API_KEY"],
    key_file: "openai-api-key",
    url_variable: "OPENAI_BASE_URL",
    url_suffix: "",
    headers_variable: "OPENAI_CUSTOM_HEADERS",
    header_variables: &[("OPENAI_ORG_ID", "OpenAI-Organization"), ("OPENAI_PROJECT_ID", "OpenAI-Project")],
};

pub const ANTHROPIC: Vendor = Vendor {
    url: "https://api.anthropic.com/v1",
    model: "claude-sonnet-5-6",
    context_window: 200_000,
    key_variables: &["ANTHROPIC_API_KEY", ANTHROPIC_TOKEN_VARIABLE],
    key_file: "anthropic-api-key",
    url_variable: "ANTHROPIC_BASE_URL",
    url_suffix: "/v1",
    headers_variable: "ANTHROPIC_CUSTOM_HEADERS",
    header_variables: &[],
};

/// Holds a gateway's bearer token, which is not an API key.
pub const ANTHROPIC_TOKEN_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

impl Vendor {
    pub fn of(api: Api) -> &'static Self {
        if api == Api::Anthropic { &ANTHROPIC } else { &OPENAI }
    }

    /// Returns the address of the gateway that the environment names, if it names one.
    pub(super) fn gateway(&self) -> Result<Option<String>> {
        let Some(url) = env_var(self.url_variable) else { return Ok(None) };
        validate_base_url(&url).context(self.url_variable)?;
        let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let address = address.trim_end_matches('/');
        let suffix = if address.ends_with(self.url_suffix) { "" } else { self.url_suffix };
        Ok(Some(format!("{address}{suffix}{query}")))
    }

    /// Returns the names and values of the headers that the environment asks for.
    pub(super) fn headers(&self) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        for (variable, name) in self.header_variables {
            if let Some(value) = env_var(variable) {
                headers.push(((*name).to_owned(), value));
            }
        }
        for line in env_var(self.headers_variable).unwrap_or_default().lines() {
            if let Some((name, value)) = line.split_once(':') {
                headers.push((name.trim().to_owned(), value.trim().to_owned()));
            }
        }
        headers
    }
}
