//! Changes the model or the settings in mid-conversation.

use std::sync::Arc;

use super::session::Session;
use crate::config::Settings;
use crate::llm::Client;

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

    /// `/model` and `/effort`: `words` are a provider, a model or both; or an effort.
    pub fn switch_model(&mut self, words: &str, is_effort: bool) -> anyhow::Result<String> {
        let settings = self.desk.settings();
        let (mut launch, mut words) = (settings.launch.clone(), words.split_whitespace().peekable());
        let (flags, is_question) = (&mut launch.flags, words.peek().is_none());
        if let Some(effort) = words.next_if(|_| is_effort) {
            flags.effort = Some(
                clap::ValueEnum::from_str(effort, true)
                    .map_err(|_| anyhow::anyhow!("the efforts are none, low, medium, high and xhigh"))?,
            );
        } else if let Some(provider) = words.next_if(|word| settings.providers.iter().any(|name| name == word)) {
            (flags.provider, flags.model, flags.base_url, flags.api, flags.context_window) =
                (Some(provider.to_owned()), None, None, None, None);
        }
        flags.model = words.next().map(str::to_owned).or(flags.model.take());
        let settings = launch.resolve()?;
        let endpoint = settings.endpoint.clone();
        anyhow::ensure!(!endpoint.lacks_key(), "{} is not set", endpoint.key_variable);
        let others = Some(settings.providers.join(", "))
            .filter(|names| is_question && !names.is_empty())
            .map(|names| format!(" Providers: {names}."));
        let usage = if is_question { " To switch: /model [PROVIDER] [MODEL], /effort LEVEL." } else { "" };
        self.adopt(settings);
        Ok(format!(
            "{} at {}, effort {:?}.{}{usage}",
            endpoint.model,
            endpoint.base_url,
            endpoint.effort,
            others.unwrap_or_default()
        ))
    }
}
