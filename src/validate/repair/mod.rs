//! Bounded repair, and noticing when the model is going in circles.

mod stall;

pub use stall::{Stall, StallWatch};

use crate::protocol::RepairAttempt;
use crate::shell::Stage;

/// The cheapest check that fails because of the turn.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckFailure {
    pub check: String,
    pub stage: Stage,
    pub failing: Vec<String>,
    /// What the model needs in order to fix it.
    pub evidence: String,
}

pub trait Work {
    /// `None` when nothing needs repair.
    async fn validate(&mut self) -> Option<CheckFailure>;
    /// Returns whether anything changed, and so whether to go on.
    async fn repair(&mut self, round: u32, failure: &CheckFailure) -> bool;
}

pub async fn run(work: &mut impl Work, most_rounds: u32) -> Vec<RepairAttempt> {
    let (mut attempts, mut broken) = (Vec::new(), work.validate().await);
    for round in 1..=most_rounds {
        let Some(failure) = broken.take() else { break };
        let changed = work.repair(round, &failure).await;
        if changed {
            broken = work.validate().await;
        }
        // Validation stops at the cheapest failure, so one at an earlier stage says nothing of this check.
        let fixed =
            changed && broken.as_ref().is_none_or(|next| next.check != failure.check && next.stage >= failure.stage);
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

        async fn repair(&mut self, _: u32, _: &CheckFailure) -> bool {
            self.changes
        }
    }

    async fn fixed(failures: Vec<&'static str>, changes: bool, most: u32) -> Vec<bool> {
        run(&mut Scripted { failures: failures.into_iter(), changes }, most)
            .await
            .iter()
            .map(|attempt| attempt.fixed)
            .collect()
    }

    #[tokio::test]
    async fn rounds_end_with_a_pass_the_limit_or_no_change() {
        assert_eq!(fixed(vec!["lint", "test", "test"], true, 5).await, [true, false, true]);
        assert_eq!(fixed(vec!["test"; 9], true, 2).await, [false, false]);
        assert_eq!(fixed(vec!["test"; 9], false, 5).await, [false]);
        assert_eq!(fixed(vec!["test", "lint"], true, 5).await, [false, true]);
        assert!(fixed(vec!["test"], true, 0).await.is_empty());
    }
}
