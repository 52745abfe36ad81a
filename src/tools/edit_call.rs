//! What the tools that edit have in common: the edit is planned and reviewed when authorised, and written when run.

use std::path::PathBuf;

use async_trait::async_trait;

use super::{CallDescription, PreparedCall, ToolContext, ToolError, ToolOutput};
use crate::config::PermissionClass;
use crate::edit::{LineEdit, Proposal};
use crate::protocol::CallKind;
use crate::runtime::{ApprovedEdit, CallHandle};
use crate::text;

/// An edit as the model sent it.
pub enum EditRequest {
    /// A V4A patch whose paths start from `folder`.
    Patch {
        source: String,
        folder: PathBuf,
    },
    Lines(Vec<LineEdit>),
}

/// Makes a tool call of an [`EditRequest`].
pub struct EditCall {
    request: EditRequest,
    next_step: NextStep,
}

enum NextStep {
    Nothing,
    KeepAsProposal(Proposal),
    Commit(ApprovedEdit),
}

impl EditCall {
    pub fn new(request: EditRequest) -> Self {
        Self { request, next_step: NextStep::Nothing }
    }
}

#[async_trait]
impl PreparedCall for EditCall {
    fn describe(&self) -> CallDescription {
        // A patch may have come through the shell, and hooks must see it as a patch all the same.
        let acts_as = match self.request {
            EditRequest::Patch { .. } => Some(super::apply_patch::NAME),
            EditRequest::Lines(_) => None,
        };
        CallDescription { acts_as, has_row: false, ..CallDescription::new(CallKind::Edit, "edit") }
    }

    async fn authorize(&mut self, context: &ToolContext, call: &mut CallHandle) -> Result<(), ToolError> {
        let editor = &context.runtime.editor;
        let proposal = match &self.request {
            EditRequest::Patch { source, folder } => editor.plan_patch(source, folder).await?,
            EditRequest::Lines(edits) => editor.plan_lines(edits).await?,
        };
        let names = editor.file_names(&proposal);
        call.describe(CallKind::Edit, format!("edit {}", text::list(&names, 5)), names);
        self.next_step = if proposal.files.is_empty() {
            NextStep::Nothing
        } else if context.runtime.authorizer.permission_class() == PermissionClass::Propose {
            NextStep::KeepAsProposal(proposal)
        } else {
            NextStep::Commit(editor.approve(proposal, call).await?)
        };
        Ok(())
    }

    async fn run(self: Box<Self>, context: &ToolContext, call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let editor = &context.runtime.editor;
        match self.next_step {
            NextStep::Nothing => Ok(ToolOutput::new("That changes nothing: the files already read like this.", "")),
            NextStep::KeepAsProposal(proposal) => {
                editor.keep_as_proposal(&proposal).map_err(ToolError::Failed)?;
                Ok(ToolOutput::new(
                    "Recorded as a proposal. This agent cannot apply it, so the files are unchanged.",
                    "",
                ))
            }
            NextStep::Commit(edit) => {
                let applied = editor.commit(edit, call).await?;
                Ok(ToolOutput { visited: applied.paths, ..ToolOutput::new(applied.for_model, "") })
            }
        }
    }
}
