//! `/model` and `/effort` change the model in mid-conversation. Each returns the new settings, if there are any.

use clap::ValueEnum;

use crate::config::{Effort, Endpoint, Launch, Layer, Settings};
use crate::protocol::Level;
use crate::runtime::{Services, TurnEnv};

const EFFORTS: [&str; 5] = ["none", "low", "medium", "high", "xhigh"];

/// `words` name a provider, a model or both. Without any, the user picks a provider.
pub async fn switch_model(services: &Services, env: &TurnEnv, words: &str) -> Option<Settings> {
    let providers = &env.settings.providers;
    let choice = if !words.is_empty() {
        words
    } else if providers.is_empty() {
        env.events.notify(Level::Info, describe(&env.settings.endpoint));
        env.events.notify(Level::Info, "To switch: /model [PROVIDER] MODEL.");
        return None;
    } else {
        &providers[pick(services, env, "Provider", providers).await?]
    };

    let mut flags = env.settings.launch.flags.clone();
    let mut words = choice.split_whitespace().peekable();
    if let Some(provider) = words.next_if(|word| providers.iter().any(|name| name == word)) {
        // The flags that described the old provider would override the new one's own settings.
        flags = Layer {
            provider: Some(provider.to_owned()),
            model: None,
            base_url: None,
            api: None,
            context_window: None,
            ..flags
        };
    }
    if let Some(model) = words.next() {
        flags.model = Some(model.to_owned());
    }
    resolve(env, flags)
}

/// Without a level, the user picks one.
pub async fn switch_effort(services: &Services, env: &TurnEnv, level: &str) -> Option<Settings> {
    let level = if level.is_empty() { EFFORTS[pick(services, env, "Effort", &EFFORTS).await?] } else { level };
    let Ok(effort) = Effort::from_str(level, true) else {
        env.events.notify(Level::Error, format!("The efforts are {}.", EFFORTS.join(", ")));
        return None;
    };
    resolve(env, Layer { effort: Some(effort), ..env.settings.launch.flags.clone() })
}

async fn pick(services: &Services, env: &TurnEnv, title: &str, options: &[impl AsRef<str>]) -> Option<usize> {
    let current = format!("Now {}", describe(&env.settings.endpoint));
    services.prompter.choose(title, &current, options, &env.cancel).await
}

fn resolve(env: &TurnEnv, flags: Layer) -> Option<Settings> {
    let launch = Launch { flags, ..env.settings.launch.clone() };
    match launch.resolve() {
        Ok(settings) if settings.endpoint.lacks_key() => {
            env.events.notify(Level::Error, format!("{} is not set.", settings.endpoint.key_variable));
            None
        }
        Ok(settings) => {
            env.events.notify(Level::Info, describe(&settings.endpoint));
            Some(settings)
        }
        Err(error) => {
            env.events.notify(Level::Error, format!("{error:#}."));
            None
        }
    }
}

fn describe(Endpoint { model, base_url, effort, .. }: &Endpoint) -> String {
    let effort = format!("{effort:?}").to_lowercase();
    format!("{model} at {base_url}, effort {effort}.")
}
