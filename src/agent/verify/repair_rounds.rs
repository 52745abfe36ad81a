//! Finds the first failure that is the turn's fault, and sends it to the model for repair.

use super::formatting;
use super::judge::{Judge, syntax_errors};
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
    stop: &'r mut Option<Stop>,
}

impl<'r, 'a, 'j> RepairRounds<'r, 'a, 'j> {
    pub fn new(agent: &'r mut Agent<'a>, judge: &'r mut Judge<'j>, stop: &'r mut Option<Stop>) -> Self {
        Self { agent, judge, stop }
    }
}

impl Work for RepairRounds<'_, '_, '_> {
    async fn validate(&mut self) -> Option<CheckFailure> {
        let runtime = &self.agent.equipment().runtime;
        let conversation = self.agent.conversation();
        let changes = runtime.services.changes.turn_changes().await;
        let checks = self.judge.select(&changes, conversation).checks;
        for check in &checks {
            let mut result = self.judge.assess(check).await;
            let needs_formatting =
                check.stage == Stage::Format && matches!(result.status, CheckStatus::Failed | CheckStatus::Preexisting);
            if needs_formatting
                && self.stop.is_none()
                && formatting::format_changes(runtime, conversation, check, &changes).await
            {
                result = self.judge.assess(check).await;
            }
            if result.status == CheckStatus::Failed {
                let evidence = tokio::task::block_in_place(|| {
                    describe_failure(&runtime.env, &result, &changes, &conversation.focus())
                });
                return Some(CheckFailure {
                    check: check.command.clone(),
                    stage: check.stage,
                    failing: result.failing,
                    evidence,
                });
            }
        }
        let weakened = self.judge.find_weakened_test(&changes, &checks).await?;
        let evidence =
            format!("The checks pass only because {weakened}; put back, it fails. Restore it, and fix the code.");
        Some(CheckFailure { check: "weakened tests".to_owned(), stage: Stage::Test, failing: vec![weakened], evidence })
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
