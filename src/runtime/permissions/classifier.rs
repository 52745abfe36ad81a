//! Asks the model whether a command is what the user asked for, so that auto mode need not ask the user.

use crate::runtime::{Consent, ModelClient};
use crate::text::{self, pattern};

const PROMPT: &str = include_str!("../../../assets/classifier-prompt.md");
const MAX_REQUEST_BYTES: usize = 8000;

/// Sees only the user's words and the command, so that no file or output can talk it round.
#[derive(Clone)]
pub struct Classifier {
    model: ModelClient,
    consent: Consent,
}

impl Classifier {
    pub fn new(model: ModelClient, consent: Consent) -> Self {
        Self { model, consent }
    }

    /// Only a plain yes allows the command. A failed request counts as a no.
    pub async fn allows(&self, command: &str) -> bool {
        let request = self.consent.user_messages();
        let input = serde_json::json!({"request": text::clip(&request, MAX_REQUEST_BYTES), "command": command});
        let answer = self.model.side_request(PROMPT, &input.to_string()).await;
        answer.is_ok_and(|answer| pattern!(r"(?i)^[\s*]*((yes|allow)[\s,.!*]*)+$").is_match(&answer))
    }
}
