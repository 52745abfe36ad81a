//! Finds the first failure that is the turn's fault, and sends it to the model for repair.

use super::judge::{Judge, Subject, missing_tests};
use super::report::syntax_errors;
use super::{GiveWay, Scope, formatting};
use crate::agent::tool_loop::Agent;
use crate::context::compress::{self, FAILURE_BUDGET};
use crate::edit::FileEdit;
use crate::protocol::Level;
use crate::runtime::{Stop, TurnEnv};
use crate::shell::Stage;
use crate::text;
use crate::validate::repair::{CheckFailure, Work};
use crate::validate::{CheckResult, CheckStatus};

/// Does the two halves of each round for [`crate::validate::repair::run`].
pub struct RepairRounds<'r, 'a, 'j> {
    agent: &'r mut Agent<'a>,
    judge: &'r mut Judge<'j>,
    give_way: &'r GiveWay,
    stop: &'r mut Option<Stop>,
    scope: &'r Scope,
    /// The command of the selected check that failed last, until it has passed.
    failing_check: Option<String>,
    has_confirmed_fix: bool,
}

impl<'r, 'a, 'j> RepairRounds<'r, 'a, 'j> {
    pub fn new(
        agent: &'r mut Agent<'a>,
        judge: &'r mut Judge<'j>,
        scope: &'r Scope,
        give_way: &'r GiveWay,
        stop: &'r mut Option<Stop>,
    ) -> Self {
        Self { agent, judge, give_way, stop, scope, failing_check: None, has_confirmed_fix: false }
    }

    /// Finds what is wrong with the tests themselves, once no check fails.
    async fn find_fault_in_tests(&mut self, subject: &Subject, results: &[CheckResult]) -> Option<CheckFailure> {
        let silenced = self.judge.changed_tests(subject, results).await.silenced;
        if !silenced.is_empty() {
            let failing: Vec<String> =
                silenced.iter().map(|test| format!("in {}, {}", test.files, test.description)).collect();
            let evidence = format!(
                "The checks pass only because {}; put back, it fails. Restore it, and fix the code.",
                text::list(&failing, 10)
            );
            return Some(CheckFailure { check: "weakened tests".to_owned(), stage: Stage::Test, failing, evidence });
        }
        // A test that cannot run on this machine is nothing that the model can mend.
        let can_be_tested = results.iter().all(|result| result.status != CheckStatus::CouldNotRun);
        if !self.judge.requires_tests() || subject.changes.is_empty() || !can_be_tested {
            return None;
        }
        let missing = missing_tests(results, &self.judge.evidence(subject, results).await)?;
        let evidence = format!(
            "The user requires a test for every change, and {missing}. Add tests that run that code and check what it does."
        );
        Some(CheckFailure {
            check: "untested changes".to_owned(),
            stage: Stage::Test,
            failing: vec![missing],
            evidence,
        })
    }

    async fn find_failure(&mut self) -> Option<CheckFailure> {
        let runtime = &self.agent.equipment().runtime;
        let conversation = self.agent.conversation();
        let mut subject = self.scope.subject(runtime, conversation).await;
        let under_repair = self.failing_check.take();
        self.has_confirmed_fix = under_repair.is_none();
        let mut results = Vec::new();
        for check in &self.judge.select(&subject).checks {
            let mut result = self.judge.assess(check, &subject).await.result;
            let needs_formatting =
                check.stage == Stage::Format && matches!(result.status, CheckStatus::Failed | CheckStatus::Preexisting);
            if needs_formatting
                && self.stop.is_none()
                && formatting::format_changes(runtime, conversation, check, &subject.changes).await
            {
                subject = self.scope.subject(runtime, conversation).await;
                result = self.judge.assess(check, &subject).await.result;
            }
            if under_repair.as_ref() == Some(&check.command) {
                self.has_confirmed_fix = matches!(result.status, CheckStatus::Passed | CheckStatus::Preexisting);
            }
            if result.status == CheckStatus::Failed {
                self.failing_check = Some(check.command.clone());
                let evidence = tokio::task::block_in_place(|| {
                    describe_failure(&runtime.env, &result, &subject.changes, &subject.task)
                });
                return Some(CheckFailure {
                    check: result.check.command,
                    stage: check.stage,
                    failing: result.failing,
                    evidence,
                });
            }
            results.push(result);
        }
        let fault = self.find_fault_in_tests(&subject, &results).await;
        // A fault in the tests is found only by runs, so one that was cut off shows nothing.
        self.has_confirmed_fix &= under_repair.is_some() || !runtime.env.cancel.is_cancelled();
        fault
    }
}

impl Work for RepairRounds<'_, '_, '_> {
    async fn validate(&mut self) -> Option<CheckFailure> {
        let give_way = self.give_way;
        give_way.run(self.find_failure()).await
    }

    fn has_confirmed_fix(&self) -> bool {
        self.has_confirmed_fix
    }

    async fn repair(&mut self, round: u32, failure: &CheckFailure) -> bool {
        let runtime = &self.agent.equipment().runtime;
        if self.stop.is_some() || runtime.env.cancel.is_cancelled() {
            return false;
        }
        let before = runtime.services.changes.sync().await;
        let rounds = runtime.env.settings.max_iterations;
        runtime.env.events.notify(Level::Info, format!("Repair {round} of {rounds}: {}", failure.check));
        let request =
            format!("{}\nRepair round {round} of {rounds}: fix the cause. If you cannot, say why.", failure.evidence);
        self.agent.conversation().push_note(&request);
        *self.stop = self.agent.run_tool_loop().await.err();
        runtime.services.changes.sync().await != before
    }
}

fn describe_failure(env: &TurnEnv, result: &CheckResult, changes: &[FileEdit], focus: &str) -> String {
    let mut text = format!("The program ran `{}`, and it failed: {}.\n", result.check.command, result.summary);
    let lists = [
        ("Fix first", &syntax_errors(env, changes)),
        ("Failing", &result.failing),
        ("Failing before this turn too, so leave alone", &result.already_failing),
    ];
    for (label, names) in lists {
        if !names.is_empty() {
            text += &format!("{label}: {}\n", text::list(names, 20));
        }
    }
    let output =
        result.run.as_ref().map(|run| compress::compress(&run.output, FAILURE_BUDGET, focus)).unwrap_or_default();
    // The output must not be able to close its own tag.
    text + &format!("<output>\n{}\n</output>", output.replace("</output>", "<\\/output>").trim_end())
}
