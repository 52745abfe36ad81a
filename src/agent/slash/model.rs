//! `/model` and `/effort` change the model in mid-conversation. Each returns the new settings, if there are any.

use clap::ValueEnum;

use crate::config::{BUILT_IN_PROVIDERS, Effort, Endpoint, Launch, Layer, Settings};
use crate::llm::Client;
use crate::logging::LogError;
use crate::protocol::{Event, Level};
use crate::runtime::{Services, TurnEnv};
use crate::text;

/// One line of the picker.
struct Choice {
    provider: Option<String>,
    model: Option<String>,
    label: String,
}

/// `words` name a provider, a model or both. Without any, the user picks from a list.
pub async fn switch_model(services: &Services, env: &TurnEnv, words: &str) -> Option<Settings> {
    if words.is_empty() {
        let choices = list_choices(env).await?;
        let labels: Vec<&str> = choices.iter().map(|choice| choice.label.as_str()).collect();
        let choice = &choices[pick(services, env, "Model", &labels).await?];
        return adopt(env, flags_for(env, choice.provider.as_deref(), choice.model.as_deref()));
    }
    let is_provider = |word: &&str| {
        env.settings.providers.iter().any(|name| name == word)
            || BUILT_IN_PROVIDERS.iter().any(|(name, _)| name == word)
    };
    let mut words = words.split_whitespace().peekable();
    let provider = words.next_if(is_provider);
    adopt(env, flags_for(env, provider, words.next()))
}

/// Without a level, the user picks one of those that the model takes.
pub async fn switch_effort(services: &Services, env: &TurnEnv, level: &str) -> Option<Settings> {
    let endpoint = &env.settings.endpoint;
    let names = endpoint.known_efforts();
    let level = if level.is_empty() { &names[pick(services, env, "Effort", &names).await?] } else { level };
    let Ok(effort) = Effort::from_str(level, true) else {
        env.events.notify(Level::Error, format!("The efforts of {} are {}.", endpoint.model, names.join(", ")));
        return None;
    };
    adopt(env, Layer { effort: Some(effort), ..env.settings.launch.flags.clone() })
}

/// Lists the models of the present server, and then the other providers. Returns `None` if the user interrupts.
async fn list_choices(env: &TurnEnv) -> Option<Vec<Choice>> {
    let current = &env.settings.endpoint;
    let client = Client::new(current.clone(), env.settings.stream_idle_timeout);
    env.events.show(Event::Progress("Asking the server for its models".to_owned()));
    let offered = env.cancel.run_until_cancelled(client.list_models()).await;
    env.events.show(Event::Progress(String::new()));

    let mut models = current.known_models();
    models.extend(offered?.log_error("cannot list the server's models").unwrap_or_default());
    let mut choices: Vec<Choice> = Vec::new();
    for model in models {
        if choices.iter().all(|choice| choice.model.as_ref() != Some(&model)) {
            choices.push(Choice { provider: None, label: label(current, &model), model: Some(model) });
        }
    }

    for name in &env.settings.providers {
        choices.push(Choice { provider: Some(name.clone()), model: None, label: format!("{name} (provider)") });
    }
    for (name, api) in BUILT_IN_PROVIDERS {
        // One that cannot be resolved has no credentials, and is not offered.
        let Ok(Settings { endpoint, .. }) = resolve(env, flags_for(env, Some(name), None)) else { continue };
        let is_current = (endpoint.api, &endpoint.base_url, &endpoint.login_file)
            == (current.api, &current.base_url, &current.login_file);
        if is_current || (endpoint.key.is_none() && endpoint.login_file.is_none()) {
            continue;
        }
        let models = if endpoint.login_file.is_some() { vec![endpoint.model.clone()] } else { endpoint.models_of(api) };
        for model in models {
            let label = format!("{name}: {}", label(&endpoint, &model));
            choices.push(Choice { provider: Some(name.to_owned()), model: Some(model), label });
        }
    }
    Some(choices)
}

fn label(endpoint: &Endpoint, model: &str) -> String {
    let mut endpoint = endpoint.clone();
    endpoint.set_model(model);
    let name = text::fit(model, 80);
    match endpoint.prices() {
        Some(prices) => format!("{name:20} ${} in, ${} out", prices.input, prices.output),
        None => name,
    }
}

fn flags_for(env: &TurnEnv, provider: Option<&str>, model: Option<&str>) -> Layer {
    let mut flags = env.settings.launch.flags.clone();
    if let Some(provider) = provider {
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
    if let Some(model) = model {
        flags.model = Some(model.to_owned());
    }
    flags
}

async fn pick(services: &Services, env: &TurnEnv, title: &str, options: &[impl AsRef<str>]) -> Option<usize> {
    let current = format!("Now {}", describe(&env.settings.endpoint));
    services.prompter.choose(title, &current, options, &env.cancel).await
}

fn resolve(env: &TurnEnv, flags: Layer) -> anyhow::Result<Settings> {
    Launch { flags, ..env.settings.launch.clone() }.resolve()
}

/// Returns the settings that `flags` give, and tells the user of them or of why they cannot be used.
fn adopt(env: &TurnEnv, flags: Layer) -> Option<Settings> {
    match resolve(env, flags) {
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
    format!("{model} at {base_url}, effort {effort}.")
}
