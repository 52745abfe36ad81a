//! What the program records about one feature.
//!
//! These types are a stored format: add optional fields, but never change what is here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::protocol::Usage;

/// The history of one feature.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FeatureRecord {
    /// How many times the developer has started on it.
    pub attempts: u32,
    /// How many times it was sent back to the developer.
    pub retries: u32,
    /// How many times it broke after it was completed.
    pub regressions: u32,
    pub seconds: f64,
    pub usage: Usage,
    pub commits: Vec<String>,
    /// Whether it was first built where this record was not kept, so that its figures are only a part of the truth.
    pub is_partial: bool,
    /// The verdict and the evidence with which it was last committed.
    pub verdict: Option<String>,
    /// What that verdict left open.
    pub risks: Vec<String>,
    /// The ids of the completed features that it has broken, before or after its commit.
    pub broke: Vec<String>,
    /// What caused its latest regression.
    pub regression_cause: Option<String>,
    /// The definition to which it was built, if the spec has rewritten it since.
    pub built_as: Option<String>,
    /// The commit that keeps its work, if that was undone.
    pub undone: Option<String>,
    /// Present from the first attempt until the feature is completed or blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
}

impl FeatureRecord {
    /// Adds to the features that this one has broken.
    pub fn note_broken(&mut self, ids: &[String]) {
        self.broke.extend_from_slice(ids);
        self.broke.sort();
        self.broke.dedup();
    }

    /// Tells the user how to get back the work that was undone, if any was.
    pub fn way_back(&self) -> Option<String> {
        let commit = self.undone.as_ref()?;
        Some(format!("Its work was undone, and is kept: `git cherry-pick --no-commit {commit}` brings it back."))
    }
}

/// A run of a completed feature's test cases that passed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Retest {
    /// The commit that was checked out.
    pub commit: String,
    pub seconds: f64,
}

/// The work in progress on a feature: all that is needed to go on after the program was killed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The ids of the roles' sessions. Their undo records are the feature's changes.
    pub sessions: Vec<String>,
    /// The commit that the work started from. It is empty in a repository without commits.
    #[serde(rename = "base")]
    pub base_commit: String,
    /// How many attempts have failed.
    pub failures: u32,
    /// What the developer is told about the last failure.
    pub feedback: String,
    /// Whether this repairs a feature that was completed before.
    pub is_regression: bool,
    /// For each test case such as `make test`, the steps that it ran when the work started.
    pub recipes: BTreeMap<String, String>,
    /// The completed features that passed when the work started. `None` stands for all of them.
    pub retested: Option<Vec<String>>,
    /// Whether `init.sh` was already failing when the work started.
    pub started_unready: bool,
    /// Why each failed attempt failed.
    pub setbacks: Vec<String>,
    /// Each developer's note for the next.
    pub notes: Vec<String>,
    /// What the tester said, once it has finished with the current attempt.
    pub testers_note: Option<String>,
    pub reviewers_remarks: String,
    /// Whether the checks have passed and the reviewer has approved, so that only the commit is left.
    pub is_approved: bool,
}
