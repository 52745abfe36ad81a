//! Changes the model or the settings in mid-conversation.

use std::sync::Arc;

use super::session::Session;
use crate::config::{Endpoint, Launch, Layer, Settings};
use crate::llm::Client;
use crate::protocol::Level;

const EFFORTS: [&str; 5] = ["none", "low", "medium", "high", "xhigh"];

impl Session {
    /// For settings that have been resolved again.
    pub fn adopt(&mut self, settings: Settings) {
        for key in &settings.api_keys {
            self.desk.redactor.learn(key);
        }
        self.desk.runner.withhold(&settings.api_keys);
        self.client = Client::new(settings.endpoint.clone(), settings.stream_idle);
        *self.desk.settings.lock() = Arc::new(settings);
        self.desk.start_servers();
        self.desk.publish_state();
    }

    /// `/model`: `words` are a provider, a model or both. Without any, the user picks a provider.
    pub async fn switch_model(&mut self, words: &str) {
        let (providers, mut flags) =
            (self.desk.settings().providers.clone(), self.desk.settings().launch.flags.clone());
        let picked = if words.is_empty() && !providers.is_empty() {
            let names: Vec<&str> = providers.iter().map(String::as_str).collect();
            let Some(picked) = self.pick("Provider", &names).await else { return };
            picked
        } else {
            words
        };
        let mut words = picked.split_whitespace().peekable();
        if let Some(provider) = words.next_if(|word| providers.iter().any(|name| name == word)) {
            flags = Layer {
                provider: Some(provider.to_owned()),
                model: None,
                base_url: None,
                api: None,
                context_window: None,
                ..flags
            };
        }
        flags.model = words.next().map(str::to_owned).or(flags.model);
        self.switch_to(flags);
        if picked.is_empty() {
            self.desk.notify(Level::Info, "To switch: /model [PROVIDER] MODEL.");
        }
    }

    /// `/effort`. Without a level, the user picks one.
    pub async fn switch_effort(&mut self, level: &str) {
        let picked = if level.is_empty() { self.pick("Effort", &EFFORTS).await } else { Some(level) };
        match picked.map(|level| clap::ValueEnum::from_str(level, true)) {
            Some(Ok(effort)) => {
                self.switch_to(Layer { effort: Some(effort), ..self.desk.settings().launch.flags.clone() })
            }
            Some(Err(_)) => self.desk.notify(Level::Error, format!("The efforts are {}.", EFFORTS.join(", "))),
            None => {}
        }
    }

    async fn pick<'a>(&self, title: &str, options: &[&'a str]) -> Option<&'a str> {
        let now = format!("Now {}", self.describe_model());
        options.get(self.desk.choose(title, &now, options, &self.cancel).await?).copied()
    }

    fn switch_to(&mut self, flags: Layer) {
        match (Launch { flags, ..self.desk.settings().launch.clone() }).resolve() {
            Ok(settings) if settings.endpoint.lacks_key() => {
                self.desk.notify(Level::Error, format!("{} is not set.", settings.endpoint.key_variable))
            }
            Ok(settings) => {
                self.adopt(settings);
                self.desk.notify(Level::Info, self.describe_model());
            }
            Err(error) => self.desk.notify(Level::Error, format!("{error:#}.")),
        }
    }

    fn describe_model(&self) -> String {
        let Endpoint { model, base_url, effort, .. } = &self.client.endpoint;
        format!("{model} at {base_url}, effort {}.", format!("{effort:?}").to_lowercase())
    }
}
