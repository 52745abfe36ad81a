//! Builds a project from a spec, one feature at a time (`coder-tui features`).
//!
//! Five roles do the work, each in an agent session of its own. In `plan`, the project manager writes the feature list
//! and the architect lays out the project. In `round` and `attempt`, each feature goes through the developer, the
//! tester and the reviewer, and is then committed or rolled back.
//!
//! No role sets a feature's status. Only this program does, from the results of commands that it ran itself.

mod attempt;
mod board;
mod changes;
mod commit;
mod failure;
mod finish;
mod list;
mod metrics;
mod notes;
mod plan;
mod progress;
mod project;
mod protected;
mod report;
mod review;
mod roles;
mod round;
mod testing;

pub use self::board::board;
pub use self::plan::init;
pub use self::project::Project;
pub use self::report::FeatureReport;
pub use self::round::{RunLimits, RunOutcome, run};
use crate::protocol::Event;

/// The feature list, relative to the workspace's root.
const LIST_FILE: &str = ".ai/feature_list.md";
/// The script that prepares the environment for the test cases.
const INIT_SCRIPT: &str = "init.sh";
/// The project's conventions, which the architect writes.
const GUIDELINES_FILE: &str = "CORE_GUIDELINES.md";
/// What has been completed or blocked so far, for people and for the next developer.
const NOTES_FILE: &str = "progress.md";

/// How the work talks to the user.
pub trait UserInterface {
    /// Tells the user of a step, such as a feature's new status.
    fn announce(&self, message: &str);
    /// Shows what a role's session is doing.
    fn show_event(&self, event: &Event);
    /// Asks a question, and returns whether the answer is yes.
    fn confirm(&self, question: &str) -> bool;
}

/// An error that stops the work but is no feature's fault, such as a provider outage. A later run can go on from there.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interruption(String);
