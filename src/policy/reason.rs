//! Why the policy ruled as it did.

use std::fmt;

use crate::config::{RuleEntry, RuleSource};

/// The reason for a ruling. It is displayed as a clause in lower case, such as "it needs the network".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Nothing stands in the action's way. This is displayed as nothing.
    Allowed,
    DeniedByRule {
        rule: String,
        source: RuleSource,
    },
    /// The command cannot be fully understood, so this deny rule cannot be ruled out.
    DenyRuleMayApply(String),
    Prohibited(&'static str),
    /// The action is more than a read. It may also be on the must-confirm list, for the reason inside.
    PlanMode(Option<Box<Reason>>),
    /// The action is on the must-confirm list.
    MustConfirm(String),
    LeavesSandbox,
    /// This part of a command line would gain what the sandbox opens for another part.
    RidesAlong(String),
    /// This program needs more than the sandbox gives, and no rule approves it.
    CannotFinishInSandbox(String),
    /// What the command runs cannot be known beforehand.
    Unclear(String),
    NeedsNetwork,
    /// The action is more than a read or a check, and no rule allows it.
    NoRule(String),
    /// The same, on a machine that has no sandbox to confine it.
    NoRuleOrSandbox(String),
    /// The action is more than a read, in a folder where undo could not take it back.
    BeyondUndo,
    /// The agent's profile does not let it do this.
    ExceedsBounds(String),
    /// The policy cannot see what this tool does, and the tool has given this reason for asking.
    OpaqueTool(&'static str),
    LeavesMachine,
}

impl Reason {
    pub(super) fn denied_by(entry: &RuleEntry) -> Self {
        Self::DeniedByRule { rule: entry.text.clone(), source: entry.source }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Allowed => Ok(()),
            Self::DeniedByRule { rule, source } => write!(f, "the rule `{rule}` ({}) denies it", source.name()),
            Self::DenyRuleMayApply(rule) => {
                write!(f, "part of it is only known at run time, so the deny rule `{rule}` may apply")
            }
            Self::Prohibited(what) => write!(f, "{what}, which is prohibited"),
            Self::PlanMode(None) => f.write_str("plan mode only reads"),
            Self::PlanMode(Some(concern)) => write!(f, "plan mode only reads, and {concern}"),
            Self::MustConfirm(why) | Self::Unclear(why) | Self::NoRule(why) | Self::ExceedsBounds(why) => {
                f.write_str(why)
            }
            Self::BeyondUndo => {
                f.write_str("it may write, and undo cannot take back a command in the home folder or above")
            }
            Self::RidesAlong(part) => {
                write!(
                    f,
                    "{part} would reach outside the sandbox along with the rest of the line, unless it is run by itself"
                )
            }
            Self::CannotFinishInSandbox(program) => write!(f, "`{program}` could not finish inside the sandbox"),
            Self::LeavesSandbox => f.write_str("it reaches outside the sandbox"),
            Self::NeedsNetwork => f.write_str("it needs the network"),
            Self::NoRuleOrSandbox(why) => write!(f, "{why}, and there is no sandbox here"),
            Self::OpaqueTool(why) => f.write_str(why),
            Self::LeavesMachine => f.write_str("this leaves the machine"),
        }
    }
}
