//! `/trust` shows the project's own settings, and applies them if the user agrees.

use anyhow::Result;

use crate::config::{ProjectConfig, Settings};
use crate::protocol::Level;
use crate::runtime::{Services, TurnEnv};

/// Returns the settings with the project's applied, if the user has trusted them.
pub async fn offer(services: &Services, env: &TurnEnv) -> Option<Settings> {
    ask_and_apply(services, env).await.unwrap_or_else(|error| {
        env.events.notify(Level::Error, format!("{error:#}"));
        None
    })
}

async fn ask_and_apply(services: &Services, env: &TurnEnv) -> Result<Option<Settings>> {
    let before = &env.settings;
    let Some(project) = ProjectConfig::load(&before.root, &before.launch.home)? else {
        env.events.notify(Level::Info, "This project has no settings of its own.");
        return Ok(None);
    };
    let options = ["No", "Yes, until they change"];
    if services.prompter.choose("Trust this project's settings?", &project.describe(), &options, &env.cancel).await
        != Some(1)
    {
        env.events.notify(Level::Info, "Nothing changed.");
        return Ok(None);
    }
    project.trust()?;
    let settings = before.launch.resolve()?;
    services.permissions.replace_project_rules(&settings.rules);
    // A mode that the user has chosen since the start stays theirs.
    if services.permissions.mode() == before.mode {
        services.permissions.set_mode(settings.mode);
    }
    let notice = if settings.add_dirs != before.add_dirs || settings.sandbox != before.sandbox {
        "Trusted. Its add_dir and sandbox apply from the next start."
    } else {
        "Trusted; the project's settings now apply."
    };
    env.events.notify(Level::Info, notice);
    Ok(Some(settings))
}
