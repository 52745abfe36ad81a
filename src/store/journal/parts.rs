//! The stored forms of plans, calls and diffs, which appear inside shown events.

use serde::{Deserialize, Serialize};

use crate::protocol::{CallClass, CallInfo, CallKind, DiffLine, FileDiff, FileState, Hunk, Plan, PlanStep, Sign};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredPlan {
    steps: Vec<PlanStep>,
    objective: Option<String>,
    constraints: Vec<String>,
    deliverables: Vec<String>,
    checks: Vec<String>,
    risks: Vec<String>,
    blockers: Vec<String>,
}

impl From<Plan> for StoredPlan {
    fn from(Plan { steps, objective, constraints, deliverables, checks, risks, blockers }: Plan) -> Self {
        Self { steps, objective, constraints, deliverables, checks, risks, blockers }
    }
}

impl From<StoredPlan> for Plan {
    fn from(StoredPlan { steps, objective, constraints, deliverables, checks, risks, blockers }: StoredPlan) -> Self {
        Self { steps, objective, constraints, deliverables, checks, risks, blockers }
    }
}

/// Releases 0.1.x stored only the first three fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredCall {
    id: u64,
    #[serde(rename = "kind")]
    class: CallClass,
    title: String,
    #[serde(default)]
    tool: String,
    action: Option<CallKind>,
    #[serde(default)]
    paths: Vec<String>,
}

impl From<CallInfo> for StoredCall {
    fn from(CallInfo { id, tool, kind, title, paths }: CallInfo) -> Self {
        Self { id, class: kind.class(), title, tool, action: Some(kind), paths }
    }
}

impl From<StoredCall> for CallInfo {
    fn from(StoredCall { id, class, title, tool, action, paths }: StoredCall) -> Self {
        let kind = action.unwrap_or(match class {
            CallClass::Tool => CallKind::Other,
            CallClass::Command => CallKind::Command,
            CallClass::Check => CallKind::Check,
        });
        Self { id, tool, kind, title, paths }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredDiff {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_to: Option<String>,
    state: StoredFileState,
    hunks: Vec<StoredHunk>,
    warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredFileState {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredHunk {
    lines: Vec<StoredLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredLine {
    sign: StoredSign,
    number: usize,
    text: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredSign {
    Context,
    Removed,
    Added,
    Note,
}

impl From<&FileDiff> for StoredDiff {
    fn from(diff: &FileDiff) -> Self {
        let state = match diff.state {
            FileState::Added => StoredFileState::Added,
            FileState::Modified => StoredFileState::Modified,
            FileState::Deleted => StoredFileState::Deleted,
        };
        let hunks = diff.hunks.iter().map(|hunk| StoredHunk { lines: hunk.lines.iter().map(Into::into).collect() });
        Self {
            path: diff.path.clone(),
            moved_to: diff.moved_to.clone(),
            state,
            hunks: hunks.collect(),
            warnings: diff.warnings.clone(),
        }
    }
}

impl From<StoredDiff> for FileDiff {
    fn from(StoredDiff { path, moved_to, state, hunks, warnings }: StoredDiff) -> Self {
        let state = match state {
            StoredFileState::Added => FileState::Added,
            StoredFileState::Modified => FileState::Modified,
            StoredFileState::Deleted => FileState::Deleted,
        };
        let hunks = hunks.into_iter().map(|hunk| Hunk { lines: hunk.lines.into_iter().map(Into::into).collect() });
        Self { path, moved_to, state, hunks: hunks.collect(), warnings, text: None }
    }
}

impl From<&DiffLine> for StoredLine {
    fn from(line: &DiffLine) -> Self {
        let sign = match line.sign {
            Sign::Context => StoredSign::Context,
            Sign::Removed => StoredSign::Removed,
            Sign::Added => StoredSign::Added,
            Sign::Note => StoredSign::Note,
        };
        Self { sign, number: line.number, text: line.text.clone() }
    }
}

impl From<StoredLine> for DiffLine {
    fn from(StoredLine { sign, number, text }: StoredLine) -> Self {
        let sign = match sign {
            StoredSign::Context => Sign::Context,
            StoredSign::Removed => Sign::Removed,
            StoredSign::Added => Sign::Added,
            StoredSign::Note => Sign::Note,
        };
        Self { sign, number, text }
    }
}
