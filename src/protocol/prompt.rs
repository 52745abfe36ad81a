//! What the agent asks the user, and the answers.

use serde::{Deserialize, Serialize};

use super::{CallInfo, FileDiff, LabelledDiff, Ticks};

/// Numbers the prompts of a session, so that an answer can name its prompt.
pub type PromptId = u64;

/// A question that waits for an [`Answer`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prompt {
    /// Asks whether a call may run.
    Permission {
        call: CallInfo,
        title: String,
        /// The whole command, or the path.
        subject: String,
        reason: String,
        /// The rules that "always" would add. There are none if no rule could cover this.
        rules: Vec<String>,
        /// Whether the call is on the must-confirm list.
        must_confirm: bool,
    },
    /// Asks which hunks of an edit to apply. It is sent again with the same id when the files change meanwhile.
    /// If the call is a command, the hunks are on disk already, and those that are not ticked will be put back.
    Review {
        call: CallInfo,
        files: Vec<FileDiff>,
        /// Why the edit is on the must-confirm list, if it is.
        reason: Option<String>,
    },
    /// The model's question, which any text answers.
    Question { call: CallInfo, question: String, options: Vec<String> },
    /// Asks for one of the options.
    Choose {
        title: String,
        detail: String,
        /// The changes that the choice is about.
        diffs: Vec<LabelledDiff>,
        options: Vec<String>,
    },
    /// Asks for any number of the choices.
    Checklist { title: String, detail: String, choices: Vec<Choice> },
}

/// One row of a checklist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    /// Choices are listed under their group's heading.
    pub group: String,
    pub label: String,
    pub ticked: bool,
}

/// The user's answer. One that does not fit its prompt counts as a refusal.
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
        /// A comment on the edit as a whole.
        comment: Option<String>,
        /// A hunk that has one of these is held back for the model to revise.
        hunk_comments: Vec<HunkComment>,
    },
    /// The ticks changed; the review stays open.
    Ticked(Ticks),
    /// The user wants this file of the review in an editor.
    Edit {
        file: usize,
        ticks: Ticks,
    },
    /// The editor has closed.
    Edited,
    Text(String),
    Chose(usize),
    Checked(Vec<bool>),
}

/// A request for changes to one hunk of a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HunkComment {
    pub file: usize,
    pub hunk: usize,
    /// An index into the hunk's changed lines, if the comment is on one of them.
    pub line: Option<usize>,
    pub text: String,
}

/// How long a permission lasts.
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
