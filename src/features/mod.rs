//! Builds a project from a spec, one feature at a time (`coder-tui features`).
//!
//! Five roles do the work, each in an agent session of its own. In `plan`, the project manager writes the feature list
//! and the architect lays out the project. In `round` and `attempt`, each feature goes through the developer, the
//! tester and the reviewer, and is then committed or rolled back. The run ends with the `gate`.
//!
//! No role sets a feature's status. Only this program does, from the verdict that `proof` reaches on the feature.

mod attempt;
mod board;
mod cause;
mod changes;
mod commit;
mod connection;
mod environment;
mod event;
mod failure;
mod finish;
mod gate;
mod handoff;
mod history;
mod list;
mod metrics;
mod notes;
mod plan;
mod preflight;
mod progress;
mod project;
mod prompts;
mod proof;
mod protected;
mod record;
mod regression;
mod report;
mod review;
mod roles;
mod round;
mod spec_change;
mod testing;
mod worktree;

pub use self::board::board;
pub use self::connection::start;
pub use self::event::{Question, RunEvent, UserInterface};
pub use self::plan::init;
pub use self::project::{Project, resolve_settings};
pub use self::report::FeatureReport;
pub use self::round::{RunLimits, run};

/// The feature list, relative to the workspace's root.
const LIST_FILE: &str = ".ai/feature_list.md";
/// The project's layout and its test standard, which the architect writes.
const ARCHITECTURE_FILE: &str = ".ai/architecture.md";
/// The script that prepares the environment for the test cases.
const INIT_SCRIPT: &str = "init.sh";
/// The project's conventions, which the architect writes.
const GUIDELINES_FILE: &str = "CORE_GUIDELINES.md";
/// What has been completed or blocked so far, for people and for the next developer.
const NOTES_FILE: &str = "progress.md";

/// The worktree in which features are built unless the user names another, so that a later run goes on there.
pub const DEFAULT_WORKTREE: &str = "features";

/// An error that stops the work but is no feature's fault, such as a provider outage. A later run can go on from there.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interruption(String);

/// Wraps one part of a role's task in a tag. An empty part is left out.
fn tagged(tag: &str, content: &str) -> String {
    if content.trim().is_empty() { String::new() } else { format!("\n<{tag}>\n{}\n</{tag}>", content.trim()) }
}
