//! The report of a turn. Its JSON form is a public interface: add fields, never change them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Evidence;

/// What a turn did. Ignore fields that you do not know.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub schema_version: u32,
    pub status: Status,
    /// The model's last message.
    pub summary: String,
    /// Set when the summary claims a success that the checks do not bear out.
    pub contradiction: Option<String>,
    pub files_changed: Vec<String>,
    /// The model's commands and the program's checks, in order.
    pub commands_run: Vec<CommandRun>,
    /// The selected checks, each with its result after the last change.
    pub checks: Vec<CheckReport>,
    /// Why the verdict is what it is.
    pub validation: String,
    pub verdict: Verdict,
    /// Whether only the tests near the change have run so far. This is never set by `exec` or `verify`.
    #[serde(default)]
    pub partial: bool,
    #[serde(default)]
    pub evidence: Evidence,
    pub blockers: Vec<String>,
    /// What the permission rules refused.
    pub refused: Vec<String>,
    pub risks: Vec<String>,
    pub repair_attempts: Vec<RepairAttempt>,
    /// The patches of a profile that may only propose them.
    pub proposed_patches: Vec<String>,
    /// The turn ended because the provider, or the disk, failed.
    pub provider_failed: bool,
    /// Why the turn was cut short. Null if the model finished by itself.
    pub stop_reason: Option<StopReason>,
    pub usage: Usage,
    pub session: String,
    /// With `--worktree`: the folder in which the work was done, as an absolute path.
    #[serde(default)]
    pub worktree: Option<String>,
    /// With `--attempts`: each attempt, in the order in which they were started. `usage` is the sum of theirs.
    #[serde(default)]
    pub attempts: Vec<AttemptReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AttemptReport {
    pub session: String,
    /// The verdict in the attempt's own copy.
    pub verdict: Verdict,
    pub chosen: bool,
    /// Why it was not chosen.
    pub reason: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Completed,
    Failed,
    Blocked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    PreexistingFailures,
    Failed,
    #[default]
    NotRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The user interrupted the turn.
    Interrupted,
    /// The provider failed, or something else went wrong that the user must put right.
    Blocked,
    StepLimit,
    TimeLimit,
    CostLimit,
    /// The model kept repeating work that led nowhere.
    Loop,
    /// A fault in coder-tui itself ended the turn.
    InternalError,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommandRun {
    pub command: String,
    pub status: RunStatus,
    pub summary: String,
    pub exit_code: Option<i32>,
    /// A failure's lines, verbatim.
    pub output: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckReport {
    pub command: String,
    pub status: RunStatus,
    pub summary: String,
    /// How many tests passed. Null if the output gives no count.
    pub tests_passed: Option<u64>,
    /// Failing tests and diagnostics, but for those in `already_failing`.
    pub failing: Vec<String>,
    /// Those that failed before the turn too.
    pub already_failing: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RepairAttempt {
    pub round: u32,
    /// The check that failed.
    pub check: String,
    pub failing: Vec<String>,
    /// Whether that check was seen to need no more repair after the round.
    pub fixed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Includes the cached tokens.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    /// Includes reasoning.
    pub output_tokens: u64,
    /// Null when the model's price is unknown.
    pub cost_usd: Option<f64>,
}

impl Report {
    pub fn was_interrupted(&self) -> bool {
        self.stop_reason == Some(StopReason::Interrupted)
    }

    /// The status in a word for people. The JSON calls the user's own interrupt `blocked`, as scripts are promised.
    pub fn outcome(&self) -> &'static str {
        if self.was_interrupted() { "interrupted" } else { self.status.name() }
    }

    /// The blockers, without the one that only says that the user interrupted.
    pub fn obstacles(&self) -> Vec<String> {
        self.blockers.iter().filter(|blocker| *blocker != StopReason::INTERRUPTED).cloned().collect()
    }
}

impl StopReason {
    /// What stands among the blockers of an interrupted turn.
    pub const INTERRUPTED: &str = "Interrupted.";
}

impl Usage {
    pub fn is_unpriced(&self) -> bool {
        self.cost_usd.is_none() && self.input_tokens + self.output_tokens > 0
    }

    /// Adds another request's usage. If the cost of either is unknown, so is the sum's.
    pub fn add(&mut self, other: Self) {
        self.cost_usd = match (self.cost_usd, other.cost_usd) {
            _ if self.is_unpriced() || other.is_unpriced() => None,
            (Some(own), Some(added)) => Some(own + added),
            (own, added) => own.or(added),
        };
        self.input_tokens += other.input_tokens;
        self.cached_tokens += other.cached_tokens;
        self.output_tokens += other.output_tokens;
    }
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Completed => 0,
            Self::Failed => 1,
            Self::Blocked => 3,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
        }
    }
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::PreexistingFailures => "only failures from before",
            Self::Failed => "failed",
            Self::NotRun => "not verified",
        }
    }
}

impl RunStatus {
    pub fn symbol(self) -> char {
        match self {
            Self::Passed => '✓',
            Self::Failed => '✗',
            Self::Skipped => '–',
        }
    }
}
