//! What a tool call gives back.

use std::fmt::Display;
use std::path::PathBuf;

use crate::config::write_private;
use crate::context::output::{self, Kind};
use crate::llm::{Item, ResultKind};
use crate::logging::LogError;
use crate::protocol::{CallId, Plan};
use crate::runtime::{Denial, EditError, FileView};
use crate::text;

/// A call's result, with all that the agent should take note of because of it.
#[derive(Default)]
pub struct ToolOutput {
    /// What the model is sent.
    pub text: String,
    pub kind: ResultKind,
    /// A few words for the user.
    pub summary: String,
    /// Whether the call is shown as failed, and counts towards the limit on repeated failures.
    pub failed: bool,
    /// These are sent after the results, as no provider takes an image inside one.
    pub images: Vec<Item>,
    pub file_views: Vec<FileView>,
    /// The paths that the call worked on. The model is sent the instructions of their folders.
    pub visited: Vec<PathBuf>,
    pub new_plan: Option<Plan>,
}

impl ToolOutput {
    pub fn new(text: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { text: text.into(), summary: summary.into(), ..Self::default() }
    }

    /// For text from outside that may be long. It is masked and stored for `read_output`, and the model gets a part.
    pub fn stored(context: &super::ToolContext, id: CallId, text: &str, kind: Kind) -> Self {
        let services = &context.runtime.services;
        let text = services.redactor.mask(text);
        write_private(&services.jobs.output_file(id), text.as_bytes()).log_error("cannot store a tool's output");
        let excerpt = tokio::task::block_in_place(|| output::for_model(&text, kind, id, &context.focus));
        Self::new(excerpt, text::size(text.len() as u64))
    }
}

/// Why a call did not do its work.
#[derive(Debug)]
pub enum ToolError {
    Denied(Denial),
    /// The message is for the model to act on.
    Failed(String),
}

impl ToolError {
    pub fn failed(why: impl Display) -> Self {
        Self::Failed(format!("{why:#}"))
    }
}

impl From<Denial> for ToolError {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

impl From<anyhow::Error> for ToolError {
    fn from(error: anyhow::Error) -> Self {
        Self::failed(error)
    }
}

impl From<EditError> for ToolError {
    fn from(error: EditError) -> Self {
        match error {
            EditError::Denied(denial) => Self::Denied(denial),
            EditError::Failed(why) => Self::Failed(format!("{why}\nNo file was changed.")),
        }
    }
}

/// An error starts with what happened, which is for the user too. The advice after that is only for the model.
fn first_clause(message: &str) -> &str {
    text::pattern!(r"[.;]\s|\n").split(message).next().unwrap_or(message)
}

impl From<ToolError> for ToolOutput {
    fn from(error: ToolError) -> Self {
        match error {
            ToolError::Denied(denial) => Self { failed: true, ..Self::new(denial.for_model(), denial.summary()) },
            ToolError::Failed(why) => Self {
                failed: true,
                kind: ResultKind::Error,
                ..Self::new(format!("Error: {why}"), text::fit(first_clause(&why), 120))
            },
        }
    }
}
