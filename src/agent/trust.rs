//! `/trust`.

use anyhow::Result;

use super::session::Session;
use crate::config::{ProjectConfig, Source};
use crate::protocol::Level;

impl Session {
    pub async fn offer_trust(&mut self) {
        match self.trust().await {
            Ok(done) => self.desk.notify(Level::Info, done),
            Err(error) => self.desk.notify(Level::Error, format!("{error:#}")),
        }
    }

    async fn trust(&mut self) -> Result<&'static str> {
        let (desk, before) = (self.desk.clone(), self.desk.settings());
        let Some(project) = ProjectConfig::load(&before.root, &before.launch.home)? else {
            return Ok("This project has no settings of its own.");
        };
        if desk
            .choose(
                "Trust this project's settings?",
                &project.describe(),
                &["No", "Yes, until they change"],
                &self.cancel,
            )
            .await
            != Some(1)
        {
            return Ok("Nothing changed.");
        }
        project.trust()?;
        let settings = before.launch.resolve()?;
        let needs_restart = settings.add_dirs != before.add_dirs || settings.sandbox != before.sandbox;
        let mut rules = desk.rules.lock();
        rules.0.retain(|entry| entry.source != Source::Project);
        rules.0.extend(settings.rules.0.iter().filter(|entry| entry.source == Source::Project).cloned());
        drop(rules);
        if desk.mode() == before.mode {
            desk.set_mode(settings.mode);
        }
        self.adopt(settings);
        Ok(if needs_restart {
            "Trusted. Its add_dir and sandbox apply from the next start."
        } else {
            "Trusted; the project's settings now apply."
        })
    }
}
