//! Reaches the verdict on a change: at the end of a turn, with repair, and by itself for `/check` and `verify`.

mod consent;
mod formatting;
mod give_way;
mod judge;
mod repair_rounds;
mod report;
mod scope;

use self::give_way::GiveWay;
pub use self::judge::{Depth, Judge, Subject};
use self::repair_rounds::RepairRounds;
pub use self::report::Conclusion;
use self::scope::Scope;
pub use self::scope::{Unverified, changes_up_to_now};
use super::tool_loop::{Agent, Equipment};
use crate::protocol::{StopReason, Verdict};
use crate::runtime::{Runtime, Stop};
use crate::store::Fact;
use crate::validate::repair;

/// Verifies one agent's work in one turn.
pub struct Verifier<'a> {
    judge: Judge<'a>,
    scope: Scope,
    give_way: GiveWay,
    /// Whether something other than the agent's own calls may have changed files.
    expects_changes: bool,
}

impl<'a> Verifier<'a> {
    pub fn new(runtime: &'a Runtime, depth: Depth) -> Self {
        let give_way = if depth == Depth::ChecksOnly { GiveWay::default() } else { GiveWay::to_user(runtime) };
        Self { judge: Judge::new(runtime, depth), scope: Scope::default(), give_way, expects_changes: false }
    }

    /// Judges these earlier changes together with the turn's own.
    pub fn take_up(&mut self, unverified: Option<Unverified>) {
        self.scope = Scope { unverified };
    }

    /// Whether the checks were stopped for the user to go on, which cancels the turn but is no interrupt.
    pub fn has_given_way(&self) -> bool {
        self.give_way.has_happened()
    }

    /// Without this, a turn with no tool calls is taken to have changed nothing.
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
        if stop.is_none() {
            let max_rounds = if role.may_change_files() { runtime.env.settings.max_iterations } else { 0 };
            let mut rounds = RepairRounds::new(agent, &mut self.judge, &self.scope, &self.give_way, stop);
            for attempt in repair::run(&mut rounds, max_rounds).await {
                runtime.env.events.add_fact(Fact::Repair(attempt));
            }
        }
        Some(self.judge_turn(agent).await)
    }

    /// Reaches the verdict again, with no repair.
    pub async fn conclude(&mut self, agent: &mut Agent<'_>) -> Option<Conclusion> {
        if self.skip(agent, None).await {
            return None;
        }
        Some(self.judge_turn(agent).await)
    }

    async fn judge_turn(&mut self, agent: &mut Agent<'_>) -> Conclusion {
        let runtime = &agent.equipment().runtime;
        let subject = self.scope.subject(runtime, agent.conversation()).await;
        let conclusion = self.give_way.run(self.judge.conclude(&subject)).await;
        // The checks themselves may have changed files.
        report::files_changed(&runtime.env, &runtime.services.changes.turn_changes().await);
        conclusion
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
        // With no person there, nothing runs after the turn that could take up unverified changes.
        let is_left_to_check = !env.settings.checks.is_empty() || self.scope.unverified.is_some();
        let must_check_anyway = !role.own_checks().is_empty() || (is_left_to_check && !env.settings.launch.interactive);
        let is_blocked = stop.is_some_and(|stop| stop.reason == StopReason::Blocked);
        let explanation = if changes.is_empty() && (env.settings.skips_checks || !must_check_anyway || is_blocked) {
            "Nothing changed, so no check was run."
        } else if env.settings.skips_checks {
            "This role's work is checked elsewhere."
        } else {
            return false;
        };
        report::files_changed(env, &changes);
        env.events.add_fact(Fact::Validated {
            verdict: Verdict::NotRun,
            explanation: explanation.to_owned(),
            checks: Vec::new(),
        });
        true
    }
}
