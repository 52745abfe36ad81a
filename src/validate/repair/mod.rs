//! Sends failing checks back to the model for a limited number of rounds, and notices when it goes in circles.

mod stall;

pub use stall::{Stall, StallDetector};

use crate::protocol::RepairAttempt;
use crate::shell::Stage;

/// The cheapest check that fails because of the turn.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckFailure {
    /// The check's command.
    pub check: String,
    pub stage: Stage,
    pub failing: Vec<String>,
    /// What the model needs in order to fix it.
    pub evidence: String,
}

/// A turn's work, which can be checked and repaired.
pub trait Work {
    /// Runs the checks. Returns `None` when nothing needs repair.
    async fn validate(&mut self) -> Option<CheckFailure>;
    /// Whether the last validation saw the check pass that had failed in the one before. One that was interrupted, or
    /// could not run, needs no repair either.
    fn has_confirmed_fix(&self) -> bool;
    /// Asks the model to fix the failure. Returns whether any file changed.
    async fn repair(&mut self, round: u32, failure: &CheckFailure) -> bool;
}

/// Checks and repairs the work until it passes, a repair changes nothing, or the rounds run out.
pub async fn run(work: &mut impl Work, max_rounds: u32) -> Vec<RepairAttempt> {
    let mut attempts = Vec::new();
    let mut next_failure = work.validate().await;
    for round in 1..=max_rounds {
        let Some(failure) = next_failure.take() else { break };
        let changed = work.repair(round, &failure).await;
        if changed {
            next_failure = work.validate().await;
        }
        // Validation stops at the cheapest failure, so one at an earlier stage says nothing about this check.
        let got_past = |next: &CheckFailure| next.check != failure.check && next.stage >= failure.stage;
        let fixed = changed && work.has_confirmed_fix() && next_failure.as_ref().is_none_or(got_past);
        attempts.push(RepairAttempt { round, check: failure.check, failing: failure.failing, fixed });
    }
    attempts
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Scripted {
        failures: std::vec::IntoIter<&'static str>,
        changes: bool,
    }

    impl Work for Scripted {
        async fn validate(&mut self) -> Option<CheckFailure> {
            self.failures.next().map(|check| CheckFailure {
                check: check.to_owned(),
                stage: if check == "lint" { Stage::Lint } else { Stage::Test },
                failing: Vec::new(),
                evidence: String::new(),
            })
        }

        fn has_confirmed_fix(&self) -> bool {
            true
        }

        async fn repair(&mut self, _: u32, _: &CheckFailure) -> bool {
            self.changes
        }
    }

    async fn fixed(failures: Vec<&'static str>, changes: bool, max_rounds: u32) -> Vec<bool> {
        run(&mut Scripted { failures: failures.into_iter(), changes }, max_rounds)
            .await
            .iter()
            .map(|attempt| attempt.fixed)
            .collect()
    }

    #[tokio::test]
    async fn rounds_go_on_until_the_checks_pass() {
        assert_eq!(fixed(vec!["lint", "test", "test"], true, 5).await, [true, false, true]);
    }

    #[tokio::test]
    async fn rounds_end_at_the_limit() {
        assert_eq!(fixed(vec!["test"; 9], true, 2).await, [false, false]);
        assert!(fixed(vec!["test"], true, 0).await.is_empty());
    }

    #[tokio::test]
    async fn a_repair_that_changes_nothing_is_the_last() {
        assert_eq!(fixed(vec!["test"; 9], false, 5).await, [false]);
    }

    #[tokio::test]
    async fn a_failure_at_an_earlier_stage_does_not_show_a_fix() {
        assert_eq!(fixed(vec!["test", "lint"], true, 5).await, [false, true]);
    }
}
