//! Earlier prompts, kept for each workspace.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::write_private;
use crate::text::redact::Redactor;

const MAX_KEPT: usize = 500;
const MAX_KEPT_LENGTH: usize = 20_000;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format: u32,
    prompts: Vec<String>,
}

pub struct History {
    file: PathBuf,
    /// While browsing: the prompts, newest last, then the draft that was set aside; and which is shown.
    browsing: Option<(Vec<String>, usize)>,
}

impl History {
    pub fn new(file: PathBuf) -> Self {
        Self { file, browsing: None }
    }

    pub fn prompts(&self) -> Vec<String> {
        std::fs::read(&self.file)
            .ok()
            .and_then(|json| serde_json::from_slice::<Stored>(&json).ok())
            .unwrap_or_default()
            .prompts
    }

    pub fn add(&mut self, prompt: &str) {
        self.browsing = None;
        let (mut prompts, prompt) = (self.prompts(), Redactor::shared().mask(prompt).into_owned());
        prompts.retain(|earlier| *earlier != prompt);
        prompts.extend((prompt.len() <= MAX_KEPT_LENGTH).then_some(prompt));
        let stored = Stored { format: 1, prompts: prompts.split_off(prompts.len().saturating_sub(MAX_KEPT)) };
        write_private(&self.file, &serde_json::to_vec(&stored).unwrap_or_default())
            .unwrap_or_else(|error| tracing::warn!(%error, "cannot keep the prompt"));
    }

    pub fn step(&mut self, by: isize, draft: String) -> Option<String> {
        let (mut prompts, at) = self.browsing.take().unwrap_or_else(|| {
            let prompts = [self.prompts(), vec![String::new()]].concat();
            let last = prompts.len() - 1;
            (prompts, last)
        });
        prompts[at] = draft;
        let next = at.checked_add_signed(by).filter(|next| *next < prompts.len());
        let shown = next.map(|next| prompts[next].clone());
        self.browsing = Some((prompts, next.unwrap_or(at)));
        shown
    }
}
