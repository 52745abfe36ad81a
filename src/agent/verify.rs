//! The end of a turn: run the checks, have failures repaired, and record the verdict.

use super::converse::Halt;
use super::session::Session;
use crate::config::Ceiling;
use crate::context::compress::{self, FAILURE_BUDGET};
use crate::edit::{FileEdit, syntax};
use crate::policy;
use crate::protocol::{Level, Verdict};
use crate::shell::Stage;
use crate::store::Fact;
use crate::text;
use crate::validate::repair::{self, CheckFailure, Work};
use crate::validate::{self, Check, CheckResult, CheckStatus, SelectOptions, Selection};

struct Verifier<'a> {
    session: &'a mut Session,
    halt: Option<Halt>,
    /// Each holds for the change_log's generation beside it.
    outcomes: Vec<(u64, CheckResult)>,
    cheat: Option<(u64, Option<String>)>,
}

impl Session {
    /// Returns why the turn was cut short, if it was, and the verdict with its reason, if anything was to be checked.
    pub async fn verify(&mut self, halt: Option<Halt>, may_repair: bool) -> (Option<Halt>, Option<(Verdict, String)>) {
        let (desk, settings, is_main) = (self.desk.clone(), self.desk.settings(), !self.role.is_sub_agent);
        let changes = if self.turn.has_used_tools { self.turn_changes().await } else { Vec::new() };
        let is_owed = !self.role.checks().is_empty() || (!settings.checks.is_empty() && !desk.is_attended());
        if settings.skips_checks || (changes.is_empty() && (!is_owed || matches!(halt, Some(Halt::Blocked(_))))) {
            desk.note(Fact::FilesChanged(changes.iter().map(|change| desk.workspace.show(&change.path)).collect()));
            let explanation = if changes.is_empty() {
                "Nothing changed, so no check was run."
            } else {
                "This role's work is checked elsewhere."
            }
            .to_owned();
            desk.note(Fact::Validated { verdict: Verdict::NotRun, explanation, checks: Vec::new() });
            return (halt, None);
        }
        let rounds = if self.role.bounds.ceiling > Ceiling::Propose { settings.max_iterations } else { 0 };
        let mut verifier = Verifier { session: self, halt, outcomes: Vec::new(), cheat: None };
        if may_repair && verifier.halt.is_none() {
            for attempt in repair::run(&mut verifier, rounds).await {
                desk.note(Fact::Repair(attempt));
            }
        }
        let (verdict, explanation, checks) = verifier.conclude().await;
        if is_main {
            desk.note(Fact::Validated { verdict, explanation: explanation.clone(), checks });
        }
        (verifier.halt, Some((verdict, explanation)))
    }

    async fn turn_changes(&self) -> Vec<FileEdit> {
        self.sync_files().await;
        self.with_ledger(|change_log| change_log.turn_changes()).await
    }

    fn select_checks(&mut self, changes: &[FileEdit]) -> Selection {
        self.turn.assessor.brief = self.focus();
        self.turn.assessor.before = changes.iter().map(|change| (change.path.clone(), change.before.clone())).collect();
        self.turn.assessor.is_baseline_whole = !self.turn.has_unrecorded_sources;
        let settings = self.desk.settings();
        let options =
            SelectOptions { breadth: settings.breadth, users: &self.users_checks(), planned: &self.talk.plan.checks };
        tokio::task::block_in_place(|| validate::select(&self.desk.workspace, changes, options))
    }
}

impl Verifier<'_> {
    async fn assess(&mut self, check: &Check) -> CheckResult {
        let generation = self.session.sync_files().await;
        let holds = |(then, outcome): &&(u64, CheckResult)| {
            outcome.check == *check && (*then == generation || outcome.run.is_none())
        };
        if let Some((_, outcome)) = self.outcomes.iter().find(holds) {
            return outcome.clone();
        }
        if self.session.cancel.is_cancelled() {
            return CheckResult::stopped(check, "the turn ended first".to_owned());
        }
        let mut assessor = std::mem::take(&mut self.session.turn.assessor);
        let outcome = assessor.assess(self.session, check).await;
        self.session.turn.assessor = assessor;
        self.outcomes.push((self.session.sync_files().await, outcome.clone()));
        outcome
    }

    async fn cheat(&mut self, changes: &[FileEdit], checks: &[Check]) -> Option<String> {
        let generation = self.session.sync_files().await;
        if let Some((_, cheat)) = self.cheat.clone().filter(|(then, _)| *then == generation) {
            return cheat;
        }
        let cheat = self.session.find_cheat(changes, checks).await;
        self.cheat = Some((generation, cheat.clone()));
        cheat
    }

    async fn conclude(&mut self) -> (Verdict, String, Vec<crate::protocol::CheckReport>) {
        let (desk, changes) = (self.session.desk.clone(), self.session.turn_changes().await);
        let Selection { checks, unavailable, notes } = self.session.select_checks(&changes);
        let mut outcomes = Vec::new();
        for check in &checks {
            outcomes.push(self.assess(check).await);
        }
        let cheat = self.cheat(&changes, &checks).await;
        // A linter that only CI has does not stand in the way of a verdict; a test runner does.
        let (lacking, left_out): (Vec<_>, Vec<_>) =
            unavailable.into_iter().partition(|(check, _)| check.stage == Stage::Test);
        outcomes.extend(lacking.iter().map(|(check, why)| CheckResult::stopped(check, why.clone())));
        let (verdict, explanation) = validate::conclude(&outcomes, cheat.as_deref());
        let left_out = left_out.iter().map(|(check, why)| format!("Not run: `{}`, as {why}.", check.command));

        for outcome in outcomes.iter().filter(|outcome| {
            outcome.check.is_users && outcome.status == CheckStatus::Stopped && !self.session.cancel.is_cancelled()
        }) {
            let is_own_choice = desk.is_attended() && outcome.run.is_none();
            if !is_own_choice {
                desk.note(Fact::Blocker(format!(
                    "The check `{}` cannot run: {}.",
                    outcome.check.command, outcome.summary
                )));
            }
        }
        let changes = self.session.turn_changes().await;
        for found in validate::weakenings(&changes) {
            desk.note(Fact::Risk(format!("In {}, {}.", desk.workspace.show(&found.path), found.what)));
        }
        for error in self.syntax_errors(&changes).into_iter().filter(|_| verdict != Verdict::Passed) {
            desk.note(Fact::Risk(error));
        }
        for edit in changes.iter().filter(|edit| validate::redefines_checks(edit)) {
            desk.note(Fact::Risk(format!(
                "{} now names other checks or recipes than before the turn.",
                desk.workspace.show(&edit.path)
            )));
        }
        if let Some(size) = policy::describe_if_large(&changes) {
            desk.note(Fact::Risk(format!("A large change: in all, {size}.")));
        }
        desk.note(Fact::FilesChanged(changes.iter().map(|change| desk.workspace.show(&change.path)).collect()));
        (
            verdict,
            std::iter::once(explanation).chain(left_out).chain(notes).collect::<Vec<_>>().join(" "),
            outcomes.iter().map(CheckResult::report).collect(),
        )
    }

    fn syntax_errors(&self, changes: &[FileEdit]) -> Vec<String> {
        let error = |change: &FileEdit| {
            Some(format!(
                "{}: {}",
                self.session.desk.workspace.show(&change.path),
                syntax::new_error(&change.path, &change.before, &change.after)?
            ))
        };
        changes.iter().take(100).filter_map(error).collect()
    }

    fn evidence(&self, outcome: &CheckResult, changes: &[FileEdit]) -> String {
        let listed = |label: &str, names: &[String]| {
            if names.is_empty() { String::new() } else { format!("{label}: {}\n", text::list(names, 20)) }
        };
        let output = outcome
            .run
            .as_ref()
            .map(|run| compress::compress(&run.output, FAILURE_BUDGET, &self.session.focus()))
            .unwrap_or_default();
        let lists = [
            listed("Fix first", &self.syntax_errors(changes)),
            listed("Failing", &outcome.failing),
            listed("Failing before this turn too, so leave alone", &outcome.already_failing),
        ];
        format!(
            "The program ran `{}`, and it failed: {}.\n{}<output>\n{}\n</output>",
            outcome.check.command,
            outcome.summary,
            lists.concat(),
            output.replace("</output>", "<\\/output>").trim_end()
        )
    }
}

impl Work for Verifier<'_> {
    async fn validate(&mut self) -> Option<CheckFailure> {
        let changes = self.session.turn_changes().await;
        let checks = self.session.select_checks(&changes).checks;
        for check in &checks {
            let mut outcome = self.assess(check).await;
            let may_format = check.stage == Stage::Format
                && matches!(outcome.status, CheckStatus::Failed | CheckStatus::Old)
                && self.halt.is_none();
            if may_format && self.session.format(check, &changes).await {
                outcome = self.assess(check).await;
            }
            if outcome.status == CheckStatus::Failed {
                let evidence = tokio::task::block_in_place(|| self.evidence(&outcome, &changes));
                return Some(CheckFailure {
                    check: check.command.clone(),
                    stage: check.stage,
                    failing: outcome.failing,
                    evidence,
                });
            }
        }
        let cheat = self.cheat(&changes, &checks).await?;
        let evidence =
            format!("The checks pass only because {cheat}; put back, it fails. Restore it, and fix the code.");
        Some(CheckFailure { check: "weakened tests".to_owned(), stage: Stage::Test, failing: vec![cheat], evidence })
    }

    async fn repair(&mut self, round: u32, failure: &CheckFailure) -> bool {
        if self.halt.is_some() || self.session.cancel.is_cancelled() {
            return false;
        }
        let (before, rounds) = (self.session.sync_files().await, self.session.desk.settings().max_iterations);
        self.session.desk.notify(Level::Info, format!("Repair {round} of {rounds}: {}", failure.check));
        self.session.tell(&format!(
            "{}\nRepair round {round} of {rounds}: fix the cause. If you cannot, say why.",
            failure.evidence
        ));
        self.halt = self.session.converse().await.err();
        self.session.sync_files().await != before
    }
}
