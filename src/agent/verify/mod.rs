//! The end of a turn: run the checks, have the model repair what fails, and reach the verdict.

mod formatting;
mod judge;
mod repair_rounds;
mod weakened_tests;

use self::judge::Judge;
use self::repair_rounds::RepairRounds;
use super::tool_loop::{Agent, Equipment};
use crate::protocol::{StopReason, Verdict};
use crate::runtime::Stop;
use crate::store::Fact;
use crate::validate::{Assessor, repair};

/// Verifies one agent's work in one turn.
#[derive(Default)]
pub struct Verifier {
    assessor: Assessor,
    /// Whether something other than the agent's own calls may have changed files.
    expects_changes: bool,
}

/// The verdict, and why it is what it is.
pub struct Conclusion {
    pub verdict: Verdict,
    pub explanation: String,
}

impl Verifier {
    /// Without this, a turn with no tool calls is taken to have changed nothing, and does not wait for the scan.
    pub fn expect_changes(&mut self) {
        self.expects_changes = true;
    }

    /// Returns `None` if there was nothing to check. A turn that has stopped is not repaired, and `stop` is set if a
    /// repair round is cut short.
    pub async fn repair_and_conclude(&mut self, agent: &mut Agent<'_>, stop: &mut Option<Stop>) -> Option<Conclusion> {
        if self.skip(agent, stop.as_ref()).await {
            return None;
        }
        let Equipment { role, runtime, .. } = agent.equipment();
        let mut judge = Judge::new(runtime, &mut self.assessor);
        if stop.is_none() {
            let max_rounds = if role.may_change_files() { runtime.env.settings.max_iterations } else { 0 };
            for attempt in repair::run(&mut RepairRounds::new(agent, &mut judge, stop), max_rounds).await {
                runtime.env.events.add_fact(Fact::Repair(attempt));
            }
        }
        Some(judge.conclude(agent.conversation()).await)
    }

    /// Reaches the verdict again, with no repair.
    pub async fn conclude(&mut self, agent: &mut Agent<'_>) -> Option<Conclusion> {
        if self.skip(agent, None).await {
            return None;
        }
        Some(Judge::new(&agent.equipment().runtime, &mut self.assessor).conclude(agent.conversation()).await)
    }

    /// Returns whether no check is to run, and then puts the reason into the report.
    async fn skip(&self, agent: &Agent<'_>, stop: Option<&Stop>) -> bool {
        let Equipment { role, runtime, .. } = agent.equipment();
        let env = &runtime.env;
        let mut changes = Vec::new();
        if self.expects_changes || agent.has_called_tools() {
            changes = runtime.services.changes.turn_changes().await;
        }
        // A profile's checks, and those given to `exec`, say whether the task is done even if nothing changed.
        let is_owed =
            !role.own_checks().is_empty() || (!env.settings.checks.is_empty() && !env.settings.launch.interactive);
        let is_blocked = stop.is_some_and(|stop| stop.reason == StopReason::Blocked);
        let explanation = if changes.is_empty() && (env.settings.skips_checks || !is_owed || is_blocked) {
            "Nothing changed, so no check was run."
        } else if env.settings.skips_checks {
            "This role's work is checked elsewhere."
        } else {
            return false;
        };
        env.events
            .add_fact(Fact::FilesChanged(changes.iter().map(|change| env.workspace.show(&change.path)).collect()));
        env.events.add_fact(Fact::Validated {
            verdict: Verdict::NotRun,
            explanation: explanation.to_owned(),
            checks: Vec::new(),
        });
        true
    }
}
