//! The editor's rows for tool calls.

use std::collections::BTreeMap;

use agent_client_protocol::v1::schema::{self, SessionUpdate, ToolCallContent, ToolCallStatus, ToolKind};

use super::editor::Editor;
use super::markdown;
use crate::protocol::{CallId, CallInfo, CallKind, DiffText, FileDiff, FileState, Hunk, PromptId, Sign};
use crate::text;

const MAX_TITLE_COLUMNS: usize = 300;
const MAX_OUTPUT_BYTES: usize = 8000;

/// Identifies a row for as long as the session is open.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowId {
    Call(CallId),
    /// A prompt that is about no call.
    Prompt(PromptId),
    /// An edit of a stored session, whose call's id may be missing or be given out again.
    StoredEdit(usize),
}

/// The rows of the running turn. An update replaces a row's whole content, so all its parts are kept here.
pub struct Calls {
    editor: Editor,
    rows: BTreeMap<RowId, Row>,
}

#[derive(Default)]
pub struct Row {
    pub title: String,
    pub kind: ToolKind,
    pub status: ToolCallStatus,
    pub locations: Vec<schema::ToolCallLocation>,
    pub diffs: Vec<ToolCallContent>,
    /// Markdown that stands above the diffs and the output: what is asked, or how the call ended.
    pub note: String,
    pub output: String,
}

impl Calls {
    pub fn new(editor: Editor) -> Self {
        Self { editor, rows: BTreeMap::new() }
    }

    /// Changes a row, which is made if need be, and shows it.
    pub fn change(&mut self, id: RowId, change: impl FnOnce(&mut Row)) {
        let is_new = !self.rows.contains_key(&id);
        let row = self.rows.entry(id).or_default();
        change(row);
        self.editor.update(if is_new {
            let call = schema::ToolCall::new(id.name(), row.title()).kind(row.kind).status(row.status);
            SessionUpdate::ToolCall(call.locations(row.locations.clone()).content(row.content()))
        } else {
            SessionUpdate::ToolCallUpdate(row.as_update(id))
        });
    }

    /// Is like [`Self::change`], but first fills in what the agent says of the call, and of its edit if it has one.
    pub fn describe(&mut self, id: RowId, call: &CallInfo, files: &[FileDiff], change: impl FnOnce(&mut Row)) {
        let editor = self.editor.clone();
        self.change(id, |row| {
            row.title.clone_from(&call.title);
            row.kind = tool_kind(call.kind);
            if !files.is_empty() {
                row.diffs = files.iter().flat_map(|file| diff_content(&editor, file)).collect();
                row.locations = files.iter().map(|file| location(&editor, file)).collect();
            } else if row.locations.is_empty() {
                row.locations =
                    call.paths.iter().map(|path| schema::ToolCallLocation::new(editor.path(path))).collect();
            }
            change(row);
        });
    }

    pub fn has(&self, id: RowId) -> bool {
        self.rows.contains_key(&id)
    }

    /// Returns the whole row, for a permission request.
    pub fn as_update(&self, id: RowId) -> schema::ToolCallUpdate {
        self.rows.get(&id).unwrap_or(&Row::default()).as_update(id)
    }

    /// Ends the rows that only a prompt has opened, and forgets all rows.
    pub fn end_turn(&mut self) {
        for (id, mut row) in std::mem::take(&mut self.rows) {
            row.status = match row.status {
                ToolCallStatus::Pending => ToolCallStatus::Failed,
                ToolCallStatus::InProgress => ToolCallStatus::Completed,
                _ => continue,
            };
            self.editor.update(SessionUpdate::ToolCallUpdate(row.as_update(id)));
        }
    }
}

impl RowId {
    fn name(self) -> String {
        match self {
            Self::Call(id) => format!("call-{id}"),
            Self::Prompt(id) => format!("prompt-{id}"),
            Self::StoredEdit(number) => format!("stored-edit-{number}"),
        }
    }
}

impl Row {
    fn title(&self) -> String {
        text::fit(&self.title, MAX_TITLE_COLUMNS)
    }

    fn content(&self) -> Vec<ToolCallContent> {
        let mut content = Vec::new();
        if !self.note.is_empty() {
            content.push(self.note.as_str().into());
        }
        content.extend_from_slice(&self.diffs);
        if !self.output.trim().is_empty() {
            content.push(markdown::fence("", text::tail(&self.output, MAX_OUTPUT_BYTES)).into());
        }
        content
    }

    fn as_update(&self, id: RowId) -> schema::ToolCallUpdate {
        let fields = schema::ToolCallUpdateFields::new().title(self.title()).kind(self.kind).status(self.status);
        schema::ToolCallUpdate::new(id.name(), fields.locations(self.locations.clone()).content(self.content()))
    }
}

fn tool_kind(kind: CallKind) -> ToolKind {
    match kind {
        CallKind::Read => ToolKind::Read,
        CallKind::Search => ToolKind::Search,
        CallKind::Edit => ToolKind::Edit,
        CallKind::Fetch => ToolKind::Fetch,
        CallKind::Command | CallKind::Check => ToolKind::Execute,
        CallKind::Agent => ToolKind::Think,
        CallKind::Other => ToolKind::Other,
    }
}

fn final_path(file: &FileDiff) -> &str {
    file.moved_to.as_ref().unwrap_or(&file.path)
}

fn location(editor: &Editor, file: &FileDiff) -> schema::ToolCallLocation {
    let line = file.hunks.first().map(|hunk| hunk.line_number(None) as u32);
    schema::ToolCallLocation::new(editor.path(final_path(file))).line(line)
}

/// Returns a file's diff, after a line for each thing that the two texts cannot show.
fn diff_content(editor: &Editor, file: &FileDiff) -> Vec<ToolCallContent> {
    let mut remarks: Vec<&str> = file.warnings.iter().map(String::as_str).collect();
    if file.state == FileState::Deleted {
        remarks.push("the file is deleted");
    }
    let lines = file.hunks.iter().flat_map(|hunk| &hunk.lines);
    remarks.extend(lines.filter(|line| line.sign == Sign::Note).map(|line| line.text.as_str()));
    let mut content: Vec<ToolCallContent> =
        remarks.iter().map(|remark| markdown::escape(&format!("{}: {remark}", file.path)).into()).collect();

    // Of a large file, or one of a stored session, only the hunks are known.
    let texts = match &file.text {
        Some(whole) => vec![whole.clone()],
        None => file.hunks.iter().map(texts_of).filter(|texts| texts.old != texts.new).collect(),
    };
    for DiffText { old, new } in texts {
        let old = if file.state == FileState::Added { None } else { Some(old) };
        content.push(schema::Diff::new(editor.path(final_path(file)), new).old_text(old).into());
    }
    content
}

fn texts_of(hunk: &Hunk) -> DiffText {
    let side = |own: Sign| {
        let lines = hunk.lines.iter().filter(|line| line.sign == own || line.sign == Sign::Context);
        lines.map(|line| format!("{}\n", line.text)).collect()
    };
    DiffText { old: side(Sign::Removed), new: side(Sign::Added) }
}
