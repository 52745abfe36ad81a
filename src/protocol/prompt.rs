//! What the agent asks the user, and the answers.

use serde::{Deserialize, Serialize};

use super::{FileDiff, Ticks};

pub type PromptId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prompt {
    Permission {
        title: String,
        /// The whole command, or the path.
        subject: String,
        reason: String,
        /// The rules that "always" would add. Empty where no rule could cover this.
        rules: Vec<String>,
    },
    /// Sent again under the same id when the files change under it.
    Review {
        files: Vec<FileDiff>,
        reason: Option<String>,
    },
    /// The model's question; any text answers it.
    Question {
        question: String,
        options: Vec<String>,
    },
    Choose {
        title: String,
        detail: String,
        options: Vec<String>,
    },
    Checklist {
        title: String,
        detail: String,
        choices: Vec<Choice>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    /// Choices are listed under their group's heading.
    pub group: String,
    pub label: String,
    pub ticked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allow(Grant),
    Reject {
        comment: Option<String>,
    },
    Apply {
        ticks: Ticks,
        rest_of_turn: bool,
        comment: Option<String>,
    },
    /// The ticks changed; the review stays open.
    Ticked(Ticks),
    /// The user wants this file of the review in an editor.
    Edit {
        file: usize,
        ticks: Ticks,
    },
    Edited,
    Text(String),
    Chose(usize),
    Checked(Vec<bool>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Once,
    Session,
    Project,
}

/// How the tests fare with the ticked hunks of a review applied to a private view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preview {
    Running(String),
    Passes(String),
    Fails(String),
    Unavailable(String),
}
