//! What the tests say about a change. Its JSON form is part of the report, and so a public interface.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

const MAX_LISTED: usize = 10;

/// What the tests say about the change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Evidence {
    /// The change's hunks outside the tests, in file order.
    pub hunks: Vec<HunkEvidence>,
    /// The tests that fail without the change and pass with it.
    pub now_passing: Vec<String>,
    /// The tests that the change adds.
    pub new_tests: Vec<NewTest>,
    /// The tests that fail on the new code as they were, and pass or are gone because tests or recipes changed.
    pub changed_tests: Vec<String>,
    /// Places where the code looks for the test runner, or for a test's own data.
    pub special_cases: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HunkEvidence {
    pub path: String,
    /// The hunk's position among all those of its file, from 0.
    pub index: usize,
    /// The first line as the file is now, from 1. A pure deletion has the line after it.
    pub start: usize,
    /// The last line, inclusive.
    pub end: usize,
    pub state: HunkState,
    /// Why the state is unknown, if it is.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HunkState {
    /// A test ran every changed statement.
    Exercised,
    /// No test ran at least one of the changed statements.
    Untested,
    /// Only prose, comments or layout changed.
    NotCode,
    /// It could not be told.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewTest {
    pub name: String,
    /// Whether it fails, or cannot be built, on the old code. Null if that could not be told.
    pub fails_before: Option<bool>,
}

/// The evidence for the ticked hunks of a review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewEvidence {
    /// It has the shape of the review's ticks. A hunk that is unticked, or part of a test, has no state.
    pub hunks: Vec<Vec<Option<HunkState>>>,
    /// Sentences that the user should read before approving.
    pub remarks: Vec<String>,
    /// Whether the tests are still running for the hunks' states.
    pub is_pending: bool,
}

impl HunkState {
    pub fn words(self) -> &'static str {
        match self {
            Self::Exercised => "exercised",
            Self::Untested => "untested",
            Self::NotCode => "not code",
            Self::Unknown => "unknown",
        }
    }
}

impl HunkEvidence {
    /// Returns `path:12` or `path:12-15`.
    pub fn location(&self) -> String {
        if self.start == self.end {
            format!("{}:{}", self.path, self.start)
        } else {
            format!("{}:{}-{}", self.path, self.start, self.end)
        }
    }
}

impl Evidence {
    pub fn hunks_in(&self, state: HunkState) -> impl Iterator<Item = &HunkEvidence> {
        self.hunks.iter().filter(move |hunk| hunk.state == state)
    }

    pub fn changes_code(&self) -> bool {
        self.hunks.iter().any(|hunk| hunk.state != HunkState::NotCode)
    }

    /// Returns a sentence for each file that has untested hunks.
    pub fn describe_untested(&self) -> Vec<String> {
        let untested: Vec<&HunkEvidence> = self.hunks_in(HunkState::Untested).collect();
        let describe = |hunks: &[&HunkEvidence]| {
            let places: Vec<String> = hunks.iter().map(|hunk| hunk.location()).collect();
            format!("Untested: no test runs all that changed in {}.", text::list(&places, MAX_LISTED))
        };
        untested.chunk_by(|one, next| one.path == next.path).map(describe).collect()
    }

    /// Returns a sentence for each reason why the state of some hunks is unknown.
    pub fn describe_unknown(&self) -> Vec<String> {
        let mut places_by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for hunk in self.hunks_in(HunkState::Unknown) {
            places_by_reason.entry(hunk.reason.as_deref().unwrap_or_default()).or_default().push(hunk.location());
        }
        let describe = |(reason, places): (&str, Vec<String>)| {
            format!("Unknown for {}: {reason}.", text::list(&places, MAX_LISTED))
        };
        places_by_reason.into_iter().map(describe).collect()
    }

    /// Returns a sentence on the new tests that would pass without the change, if there are any and code has changed.
    pub fn describe_idle_tests(&self) -> Option<String> {
        let idle: Vec<&str> =
            self.new_tests.iter().filter(|test| test.fails_before == Some(false)).map(|test| &*test.name).collect();
        if idle.is_empty() || !self.changes_code() {
            return None;
        }
        Some(format!("New, but passing without the change too: {}.", text::list(&idle, MAX_LISTED)))
    }
}
