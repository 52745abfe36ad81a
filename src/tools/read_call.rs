//! What the tools that read files have in common: approval for the path, and a thread to read on.

use std::io::ErrorKind;
use std::path::Path;

use async_trait::async_trait;

use super::{CallDescription, PreparedCall, ToolContext, ToolError, ToolOutput};
use crate::protocol::CallKind;
use crate::runtime::{Approval, CallHandle, Denial, ReadFilter, TurnEnv};
use crate::text;
use crate::workspace::Workspace;

/// A missing file's namesakes are looked for among this many entries.
const MAX_ENTRIES_SEARCHED: usize = 5000;

/// A question about the files at one path.
pub trait FileQuery: Send + Sync + 'static {
    const KIND: CallKind;
    /// Whether it reveals only names, and nothing of what the files hold.
    const ONLY_LISTS: bool = false;

    /// Returns the path as the model wrote it.
    fn path(&self) -> &str;
    fn title(&self) -> String;
    /// Answers the question for the resolved path, which exists. It may block.
    fn run(&self, path: &Path, reader: &Reader) -> Result<ToolOutput, String>;
}

/// What a [`FileQuery`] may use.
pub struct Reader {
    pub env: TurnEnv,
    /// Says whether a file that the query comes across may be shown.
    pub filter: ReadFilter,
    /// Whether a rule may withhold a file of the workspace that is not secret.
    pub has_deny_rules: bool,
    /// The task and the plan, against which long results are ranked.
    pub focus: String,
}

/// Makes a tool call of a [`FileQuery`].
pub struct ReadCall<Query>(pub Query);

#[async_trait]
impl<Query: FileQuery> PreparedCall for ReadCall<Query> {
    fn describe(&self) -> CallDescription {
        CallDescription { paths: vec![self.0.path().to_owned()], ..CallDescription::new(Query::KIND, self.0.title()) }
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn authorize(&mut self, context: &ToolContext, call: &mut CallHandle) -> Result<(), ToolError> {
        let authorizer = &context.runtime.authorizer;
        let action = authorizer.analyzer(&Default::default()).read(self.0.path(), Query::ONLY_LISTS);
        authorizer
            .authorize(Approval { action: &action, question: "Read this?", subject: self.0.path() }, call)
            .await?;
        Ok(())
    }

    async fn run(self: Box<Self>, context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let env = &context.runtime.env;
        let reader = Reader {
            env: env.clone(),
            filter: context.runtime.authorizer.read_filter(),
            has_deny_rules: context.runtime.services.permissions.rules().denying().next().is_some(),
            focus: context.focus.clone(),
        };
        let path = env.workspace.resolve(self.0.path());
        let reading = tokio::task::spawn_blocking(move || {
            let result = if path.exists() {
                self.0.run(&path, &reader)
            } else {
                Err(explain_absence(&reader.env.workspace, &path))
            };
            let output = result.unwrap_or_else(|why| ToolError::Failed(format!("{}: {why}", self.0.path())).into());
            ToolOutput { visited: vec![path], ..output }
        });
        env.cancel.run_until_cancelled(reading).await.ok_or(Denial::Interrupted)?.map_err(ToolError::failed)
    }
}

/// Names any files of the same name elsewhere, as the model has probably mistaken the folder.
fn explain_absence(workspace: &Workspace, path: &Path) -> String {
    if let Err(error) = path.metadata()
        && error.kind() != ErrorKind::NotFound
    {
        return error.to_string();
    }
    let limit = if workspace.is_home() { 0 } else { MAX_ENTRIES_SEARCHED };
    let entries = workspace.walker(&workspace.root).build().flatten().take(limit);
    let namesakes: Vec<String> = entries
        .filter(|entry| Some(entry.file_name()) == path.file_name())
        .map(|entry| workspace.show(entry.path()))
        .collect();
    if namesakes.is_empty() {
        "no such file or folder".to_owned()
    } else {
        format!("no such file or folder; there is {}", text::list(&namesakes, 3))
    }
}
