//! Decides which model to use, at which address, and with which credentials.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::precedence::Layers;
use super::provider::{ANTHROPIC_TOKEN_VARIABLE, BUILT_IN_PROVIDERS, CHATGPT_PROVIDER, OPENAI, Provider, Vendor};
use super::{Api, Catalog, Effort, Home, Login, ModelInfo, Prices, env_var, expand_variables};
use crate::logging::LogError;

/// A larger context window is cut to this, so that arithmetic on it cannot overflow.
const MAX_CONTEXT_WINDOW: u64 = 1 << 32;
/// No more of a larger window is used unless the settings ask for it, as OpenAI's prices double beyond this.
const MAX_DEFAULT_CONTEXT_WINDOW: u64 = 272_000;
/// A header or a parameter holds a secret if its name contains one of these.
const SECRET_WORDS: [&str; 7] = ["auth", "key", "token", "secret", "password", "cookie", "sig"];

/// Everything that is needed to send a request to the model.
#[derive(Clone, Default)]
pub struct Endpoint {
    pub api: Api,
    /// The address without its query, which may hold a secret.
    pub base_url: String,
    /// The names and values of the query parameters that each request has.
    pub query: Vec<(String, String)>,
    /// The user's own headers, which replace any of the program's that have the same name.
    pub headers: HeaderMap,
    /// Change it with [`Self::set_model`].
    pub model: String,
    pub effort: Effort,
    pub context_window: u64,
    pub key: Option<String>,
    /// The environment variable that error messages tell the user to set.
    pub key_variable: String,
    /// The file of the ChatGPT sign-in, if that takes the place of a key.
    pub login_file: Option<PathBuf>,
    pub catalog: Arc<Catalog>,
    /// Whether the server is known to need a key. A server at a custom address may be a local one that takes none.
    needs_key: bool,
    configured_window: Option<u64>,
    configured_prices: Option<Prices>,
}

impl Endpoint {
    pub(super) fn resolve(layers: Layers, home: &Home) -> Result<Self> {
        let provider_name = layers.get(|layer| layer.provider.as_deref());
        let provider = provider_name.map(|name| find_provider(layers, name)).transpose()?;
        // A provider replaces the server settings of both config files. Only the flags override it.
        let provider_layer = provider.as_ref().map(Provider::to_layer);
        let server = match &provider_layer {
            Some(layer) => Layers { flags: layers.flags, project: layer, user: layer },
            None => layers,
        };
        let provider = provider.unwrap_or_default();
        let catalog = Catalog::load(home, &layers.user.models);
        let model = server.get(|layer| layer.model.clone());
        let configured_url = server.get(|layer| layer.base_url.clone());

        let api = match server.get(|layer| layer.api) {
            Some(api) => api,
            None if configured_url.is_some() || OPENAI.gateway()?.is_some() => Api::default(),
            None => model.as_ref().and_then(|model| catalog.get(model)?.api).unwrap_or_default(),
        };
        let vendor = Vendor::of(api);
        let gateway =
            if layers.flags.base_url.is_none() && provider.base_url.is_none() { vendor.gateway()? } else { None };
        let has_own_address = gateway.is_some() || configured_url.is_some();
        let mut endpoint = Self {
            api,
            effort: layers.get(|layer| layer.effort).unwrap_or_default(),
            key_variable: vendor.key_variables[0].to_owned(),
            catalog: Arc::new(catalog),
            needs_key: gateway.is_some() && api == Api::Responses,
            configured_window: server.get(|layer| layer.context_window),
            configured_prices: provider.prices,
            ..Self::default()
        };
        endpoint.set_address(gateway.as_deref().or(configured_url.as_deref()).unwrap_or(vendor.url))?;
        endpoint.needs_key |= endpoint.base_url == vendor.url;

        // The vendor's credentials must not be sent to a provider at another address.
        let is_vendors = provider.base_url.is_none() || endpoint.base_url == vendor.url;
        let mut default_model = None;
        if provider_name == Some(CHATGPT_PROVIDER)
            && layers.get(|layer| layer.providers.get(CHATGPT_PROVIDER)).is_none()
        {
            let login = Login::load(&home.login_file())?;
            ensure!(login.tokens.is_some(), "nobody is signed in to ChatGPT; run `coder-tui login`");
            default_model = endpoint.use_login(login, home);
        } else if let Some(variable) = &provider.api_key_env {
            endpoint.key = env_var(variable);
            endpoint.key_variable.clone_from(variable);
            endpoint.needs_key = true;
        } else if is_vendors {
            endpoint.find_key(vendor);
            if endpoint.key.is_none()
                && api == Api::Responses
                && provider_name.is_none()
                && let Some(login) = Login::load(&home.login_file()).log_error("cannot read the sign-in")
                && login.tokens.is_some()
                && (!has_own_address || endpoint.base_url == login.api_url)
            {
                default_model = endpoint.use_login(login, home);
            } else if endpoint.key.is_none() {
                endpoint.key = home.stored_key(vendor);
            }
        }
        if is_vendors && endpoint.login_file.is_none() {
            endpoint.add_headers(vendor.headers())?;
        }
        endpoint.add_headers(provider.headers.iter().map(|(name, value)| (name.clone(), expand_variables(value))))?;
        endpoint.query.extend(provider.query.iter().map(|(name, value)| (name.clone(), expand_variables(value))));
        endpoint.set_model(&model.or(default_model).unwrap_or(vendor.model.to_owned()));
        endpoint.validate()?;
        Ok(endpoint)
    }

    fn set_address(&mut self, address: &str) -> Result<()> {
        self.query = Url::parse(address)?.query_pairs().into_owned().collect();
        self.base_url = address.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').to_owned();
        Ok(())
    }

    fn find_key(&mut self, vendor: &Vendor) {
        if let Some(variable) = vendor.key_variables.iter().find(|variable| env_var(variable).is_some()) {
            self.key = env_var(variable);
            self.key_variable = (*variable).to_owned();
        }
    }

    /// Returns the plan's default model.
    fn use_login(&mut self, login: Login, home: &Home) -> Option<String> {
        self.api = Api::Responses;
        self.base_url = login.api_url;
        self.query.clear();
        self.login_file = Some(home.login_file());
        login.model
    }

    fn add_headers(&mut self, headers: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        for (name, value) in headers {
            let (Ok(parsed_name), Ok(value)) = (name.parse::<HeaderName>(), value.parse::<HeaderValue>()) else {
                bail!("the header `{name}` has a character in its name or value that HTTP does not allow");
            };
            self.headers.insert(parsed_name, value);
        }
        Ok(())
    }

    fn validate(&self) -> Result<()> {
        ensure!(
            self.key.as_ref().is_none_or(|key| key.bytes().all(|byte| byte.is_ascii_graphic())),
            "the API key contains a space or a non-ASCII character; set {} to just the key",
            self.key_variable
        );
        ensure!(self.prices().is_none_or(Prices::are_valid), "the prices of {} cannot be negative", self.model);
        Ok(())
    }

    /// Changes the model, and with it the default context window.
    pub fn set_model(&mut self, model: &str) {
        self.model = model.to_owned();
        let default_window = match self.model_info().context_window {
            Some(window) => window.get().min(MAX_DEFAULT_CONTEXT_WINDOW),
            None => Vendor::of(self.api).context_window,
        };
        self.context_window = self.configured_window.unwrap_or(default_window).clamp(1, MAX_CONTEXT_WINDOW);
    }

    pub fn model_info(&self) -> ModelInfo {
        self.catalog.get(&self.model).cloned().unwrap_or_default()
    }

    /// Returns `None` if the prices are not known. What a ChatGPT plan charges never is.
    pub fn prices(&self) -> Option<Prices> {
        if self.login_file.is_some() { None } else { self.configured_prices.or(self.model_info().prices) }
    }

    /// Returns the address of one of the API's paths, such as `responses`, with the query.
    pub fn url(&self, path: &str) -> Result<Url> {
        let mut url = Url::parse(&format!("{}/{path}", self.base_url))?;
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Ok(url)
    }

    /// Every server is sent the key as a bearer token. Returns the header that this one may expect it in instead.
    pub fn key_header(&self) -> Option<&'static str> {
        if self.api == Api::Anthropic {
            let is_bearer_only =
                self.base_url == Vendor::of(self.api).url || self.key_variable == ANTHROPIC_TOKEN_VARIABLE;
            return if is_bearer_only { None } else { Some("x-api-key") };
        }
        let is_azure = self.query.iter().any(|(name, _)| name == "api-version");
        if is_azure { Some("api-key") } else { None }
    }

    /// Returns the key, and the values of the headers and parameters whose names suggest a secret.
    pub(super) fn secrets(&self) -> Vec<String> {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
        let query = self.query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let mut secrets: Vec<String> = self.key.iter().cloned().collect();
        for (name, value) in headers.chain(query) {
            if SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word)) {
                // The last word leaves out a scheme such as `Bearer`.
                secrets.extend(value.split_whitespace().last().map(str::to_owned));
            }
        }
        secrets
    }

    /// Returns the present model, and the others that the server probably has.
    pub fn known_models(&self) -> Vec<String> {
        let mut models = vec![self.model.clone()];
        // A server that has one of a maker's models probably has the others. A plan has only those that it lists.
        if let (Some(api), None) = (self.model_info().api, &self.login_file) {
            models.extend(self.models_of(api).into_iter().filter(|model| *model != self.model));
        }
        models
    }

    /// Returns the catalogue's models of the maker whose API this is.
    pub fn models_of(&self, api: Api) -> Vec<String> {
        let models = self.catalog.models().iter().filter(|(_, info)| info.api == Some(api));
        models.map(|(name, _)| name.clone()).collect()
    }

    /// Returns the names of the efforts that the model takes, or of all if that is not known.
    pub fn known_efforts(&self) -> Vec<String> {
        let efforts = self.model_info().efforts.filter(|efforts| !efforts.is_empty());
        efforts.as_deref().unwrap_or(clap::ValueEnum::value_variants()).iter().map(Effort::to_string).collect()
    }

    /// Fails with advice if the server needs a key and there is none.
    pub fn require_key(&self) -> Result<()> {
        ensure!(
            !self.lacks_key(),
            "no API key: set {}, or run `coder-tui` once to store one or to sign in",
            self.key_variable
        );
        Ok(())
    }

    pub fn lacks_key(&self) -> bool {
        self.needs_key && self.login_file.is_none() && self.secrets().is_empty()
    }
}

fn find_provider(layers: Layers, name: &str) -> Result<Provider> {
    layers.get(|layer| layer.providers.get(name)).cloned().or(Provider::built_in(name)).with_context(|| {
        let configured = layers.iter().flat_map(|layer| layer.providers.keys()).map(String::as_str);
        let known: Vec<&str> = configured.chain(BUILT_IN_PROVIDERS.map(|(name, _)| name)).collect();
        format!("provider: there is no [providers.{name}] in the config (the providers are {})", known.join(", "))
    })
}
