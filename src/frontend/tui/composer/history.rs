//! The prompts that the user sent earlier, kept for each workspace.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::write_private;
use crate::logging::LogError;
use crate::text::redact::Redactor;

const FORMAT: u32 = 1;
const MAX_PROMPTS: usize = 500;
const MAX_PROMPT_BYTES: usize = 20_000;

#[derive(Serialize, Deserialize)]
struct HistoryFile {
    format: u32,
    prompts: Vec<String>,
}

/// The earlier prompts. The file is read at each use, because other sessions add to it too.
pub struct History {
    file: PathBuf,
    browsing: Option<Browsing>,
}

/// The state of a walk through the history with the arrow keys.
struct Browsing {
    /// The prompts from the oldest on, and then the draft that was set aside.
    entries: Vec<String>,
    shown: usize,
}

impl History {
    pub fn new(file: PathBuf) -> Self {
        Self { file, browsing: None }
    }

    /// The prompts, from the oldest on.
    pub fn prompts(&self) -> Vec<String> {
        // There is no file until the first prompt is sent.
        let Ok(json) = std::fs::read(&self.file) else { return Vec::new() };
        let stored = serde_json::from_slice::<HistoryFile>(&json).log_error("cannot read the prompt history");
        stored.map(|stored| stored.prompts).unwrap_or_default()
    }

    /// Stores a prompt as the newest, with its secrets masked.
    pub fn add(&mut self, prompt: &str) {
        self.browsing = None;
        let prompt = Redactor::shared().mask(prompt).into_owned();
        let mut prompts = self.prompts();
        prompts.retain(|earlier| *earlier != prompt);
        if prompt.len() <= MAX_PROMPT_BYTES {
            prompts.push(prompt);
        }
        prompts.drain(..prompts.len().saturating_sub(MAX_PROMPTS));
        self.save(prompts).log_error("cannot save the prompt history");
    }

    fn save(&self, prompts: Vec<String>) -> anyhow::Result<()> {
        write_private(&self.file, &serde_json::to_vec(&HistoryFile { format: FORMAT, prompts })?)?;
        Ok(())
    }

    /// Returns the entry `steps` away from the one shown, if there is one. `draft` is kept for the way back.
    pub fn browse(&mut self, steps: isize, draft: String) -> Option<String> {
        if self.browsing.is_none() {
            let mut entries = self.prompts();
            entries.push(String::new());
            self.browsing = Some(Browsing { shown: entries.len() - 1, entries });
        }
        let browsing = self.browsing.as_mut()?;
        browsing.entries[browsing.shown] = draft;
        let next = browsing.shown.checked_add_signed(steps)?;
        let prompt = browsing.entries.get(next)?.clone();
        browsing.shown = next;
        Some(prompt)
    }
}
