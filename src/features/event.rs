//! What a run tells and asks whoever watches it.

use super::list::Status;
use super::roles::Role;
use crate::protocol::{Event, Level, Usage};

/// How the work talks to the user.
pub trait UserInterface {
    fn show(&self, event: RunEvent);
    /// Returns whether the answer is yes.
    fn confirm(&self, question: &Question) -> bool;
}

/// A step of a run.
pub enum RunEvent {
    /// A role has started on the feature or other work with this id.
    RoleStarted {
        id: String,
        role: Role,
    },
    /// What the role's session is doing.
    Session(Box<Event>),
    /// The program has started to run the checks on a feature.
    Checking {
        id: String,
    },
    /// The checks have given this verdict and evidence.
    Judged {
        id: String,
        headline: String,
    },
    StatusChanged {
        id: String,
        status: Status,
        reason: Option<String>,
    },
    GateStarted,
    /// What the whole run has used so far.
    Spent(Usage),
    Notice(Level, String),
}

/// A question that is answered with yes or no.
#[derive(Default)]
pub struct Question {
    pub text: String,
    /// The changes that it is about, if any.
    pub diff: String,
    /// What follows from a yes. It is shown even to a user who agrees to everything.
    pub impact: String,
}

impl RunEvent {
    /// The step as a line of text, unless it is one that each front end shows in its own way.
    pub fn describe(&self) -> Option<String> {
        Some(match self {
            Self::RoleStarted { id, role } => format!("{id}: the {} is working", role.name().replace('_', " ")),
            Self::Checking { id } => format!("{id}: running the checks"),
            Self::Judged { id, headline } => format!("{id}: {headline}"),
            Self::StatusChanged { id, status, reason: None } => format!("{id}: {}", status.name()),
            Self::StatusChanged { id, status, reason: Some(reason) } => format!("{id}: {} ({reason})", status.name()),
            Self::GateStarted => "Gate: running every completed feature's test cases, and the whole suite".to_owned(),
            Self::Notice(_, text) => text.clone(),
            Self::Session(_) | Self::Spent(_) => return None,
        })
    }
}
