//! Sums up the session for the briefing of the next one.

use super::conversation::Conversation;
use crate::logging::LogError;
use crate::protocol::{Report, SessionChanges};
use crate::runtime::Services;
use crate::text;

/// Keeps the summary in the project's memory up to date. A later turn, an undo or a save can each outdate it.
#[derive(Default)]
pub struct Handover {
    /// How the latest turn ended. There is nothing to hand over before one has.
    last_turn: Option<String>,
    saved: String,
}

impl Handover {
    /// `has_begun` says whether the model got to work. A session in which it never did is not worth handing over.
    pub fn note_turn_ended(&mut self, report: &Report, has_begun: bool) {
        if !has_begun && self.last_turn.is_none() {
            return;
        }
        let said = text::fit(&report.summary, 200);
        self.last_turn = Some(format!("Last turn: {}. The agent said: “{said}”", report.outcome()));
    }

    /// Says that a later turn is running, which stays the last word if the program is killed.
    pub fn note_turn_begun(&mut self) {
        if let Some(last_turn) = &mut self.last_turn {
            "That was before its last turn, which had not ended and may have changed more.".clone_into(last_turn);
        }
    }

    /// Stores the summary, unless it is the same as last time.
    pub fn save(&mut self, services: &Services, conversation: &Conversation, changes: &SessionChanges) {
        let Some(last_turn) = &self.last_turn else { return };
        let task = match conversation.turns() {
            [] => "The conversation was rewound.".to_owned(),
            [only] => format!("Task: “{}”", text::fit(&only.message, 120)),
            [first, .., last] => {
                format!("Task: “{}” Last: “{}”", text::fit(&first.message, 120), text::fit(&last.message, 120))
            }
        };
        let files = if changes.files.is_empty() { "nothing".to_owned() } else { text::list(&changes.files, 5) };
        let standing = changes.standing.words().map(|words| format!("; {words}")).unwrap_or_default();
        let summary = format!("{task} Changed {files}{standing}. {last_turn}");
        if summary != self.saved {
            let saving =
                services.memory.open().and_then(|mut memory| memory.save_summary(&services.redactor.mask(&summary)));
            saving.log_error("cannot store the session's summary");
            self.saved = summary;
        }
    }
}
