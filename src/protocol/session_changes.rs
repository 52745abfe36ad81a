//! All that a session has changed, and the verdict on it.

use serde::{Deserialize, Serialize};

use super::Verdict;

/// What the header, the parting summary and the next session are told of this session's work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionChanges {
    /// The files that the agent has changed, without those that were undone.
    pub files: Vec<String>,
    pub standing: Standing,
}

/// Whether there is a verdict on the files as they are now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    NothingToCheck,
    Checked {
        verdict: Verdict,
        /// Whether only the tests near the change have run.
        is_partial: bool,
        explanation: String,
        risks: Vec<String>,
    },
    /// Files have changed since the last verdict, or it was about only some of the changes.
    Stale,
}

impl Standing {
    /// A few words, such as "passed (partial)". There are none if there is nothing to check.
    pub fn words(&self) -> Option<String> {
        match self {
            Self::NothingToCheck => None,
            Self::Checked { verdict, is_partial: true, .. } => Some(format!("{} (partial)", verdict.words())),
            Self::Checked { verdict, .. } => Some(verdict.words().to_owned()),
            Self::Stale => Some("not checked as the files are now".to_owned()),
        }
    }
}
