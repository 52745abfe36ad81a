//! Chooses the checks for a turn's changes, assesses each, and draws the verdict from them.

use super::{Conclusion, weakened_tests};
use crate::agent::conversation::Conversation;
use crate::edit::{FileEdit, syntax};
use crate::policy;
use crate::protocol::Verdict;
use crate::runtime::{FocusedChecks, Generation, Runtime, TurnEnv};
use crate::shell::Stage;
use crate::store::Fact;
use crate::validate::{self, Assessor, Check, CheckResult, CheckStatus, SelectOptions, Selection};

const MAX_FILES_PARSED: usize = 100;

/// Remembers each result for as long as the files stay the same.
pub struct Judge<'a> {
    runtime: &'a Runtime,
    assessor: &'a mut Assessor,
    results: Vec<(Generation, CheckResult)>,
    weakened_test: Option<(Generation, Option<String>)>,
}

impl<'a> Judge<'a> {
    pub fn new(runtime: &'a Runtime, assessor: &'a mut Assessor) -> Self {
        Self { runtime, assessor, results: Vec::new(), weakened_test: None }
    }

    /// Chooses the checks, and makes `changes` what their failures are compared against.
    pub fn select(&mut self, changes: &[FileEdit], conversation: &Conversation) -> Selection {
        let Runtime { services, env, checks, .. } = self.runtime;
        self.assessor.task = conversation.focus();
        self.assessor.before = changes.iter().map(|change| (change.path.clone(), change.before.clone())).collect();
        self.assessor.is_baseline_whole = services.changes.is_baseline_complete();
        let options = SelectOptions {
            breadth: env.settings.breadth,
            user_checks: checks.required(),
            planned_checks: &conversation.plan().checks,
        };
        tokio::task::block_in_place(|| validate::select(&env.workspace, changes, options))
    }

    pub async fn assess(&mut self, check: &Check) -> CheckResult {
        let Runtime { services, env, checks, .. } = self.runtime;
        let now = services.changes.sync().await;
        // A check that was not allowed to run is not asked about again.
        let still_holds = |(then, result): &&(Generation, CheckResult)| {
            result.check == *check && (*then == now || result.run.is_none())
        };
        if let Some((_, result)) = self.results.iter().find(still_holds) {
            return result.clone();
        }
        if env.cancel.is_cancelled() {
            return CheckResult::could_not_run(check, "the turn ended first".to_owned());
        }
        let focus = self.assessor.task.clone();
        let result = self.assessor.assess(&mut FocusedChecks { checks, focus: &focus }, check).await;
        self.results.push((services.changes.sync().await, result.clone()));
        result
    }

    /// Names a test that fails once it is put back, and that no person agreed to weaken.
    pub async fn find_weakened_test(&mut self, changes: &[FileEdit], checks: &[Check]) -> Option<String> {
        let now = self.runtime.services.changes.sync().await;
        if let Some((then, found)) = &self.weakened_test
            && *then == now
        {
            return found.clone();
        }
        let found = weakened_tests::find(self.runtime, changes, checks).await;
        self.weakened_test = Some((now, found.clone()));
        found
    }

    /// Assesses every check, and puts the verdict and the risks into the report.
    pub async fn conclude(&mut self, conversation: &Conversation) -> Conclusion {
        let Runtime { services, env, .. } = self.runtime;
        let changes = services.changes.turn_changes().await;
        let Selection { checks, unavailable, notes } = self.select(&changes, conversation);
        let mut results = Vec::new();
        for check in &checks {
            results.push(self.assess(check).await);
        }
        let weakened_test = self.find_weakened_test(&changes, &checks).await;
        let mut remarks = Vec::new();
        for (check, why) in unavailable {
            // A linter that only CI has does not stand in the way of a verdict, but a test runner does.
            if check.stage == Stage::Test {
                results.push(CheckResult::could_not_run(&check, why));
            } else {
                remarks.push(format!("Not run: `{}`, as {why}.", check.command));
            }
        }
        let (verdict, explanation) = validate::conclude(&results, weakened_test.as_deref());
        let explanation = [vec![explanation], remarks, notes].concat().join(" ");

        report_blocked_checks(env, &results);
        // The checks themselves may have changed files.
        let changes = services.changes.turn_changes().await;
        report_risks(env, &changes, verdict);
        env.events
            .add_fact(Fact::FilesChanged(changes.iter().map(|change| env.workspace.show(&change.path)).collect()));
        let checks = results.iter().map(CheckResult::report).collect();
        env.events.add_fact(Fact::Validated { verdict, explanation: explanation.clone(), checks });
        Conclusion { verdict, explanation }
    }
}

/// A check that the user named and that cannot run blocks the task, unless it was they who declined it.
fn report_blocked_checks(env: &TurnEnv, results: &[CheckResult]) {
    for result in results {
        let was_declined = env.settings.launch.interactive && result.run.is_none();
        if result.check.is_from_user
            && result.status == CheckStatus::CouldNotRun
            && !was_declined
            && !env.cancel.is_cancelled()
        {
            env.events.add_fact(Fact::Blocker(format!(
                "The check `{}` cannot run: {}.",
                result.check.command, result.summary
            )));
        }
    }
}

fn report_risks(env: &TurnEnv, changes: &[FileEdit], verdict: Verdict) {
    let mut risks = Vec::new();
    for found in validate::weakenings(changes) {
        risks.push(format!("In {}, {}.", env.workspace.show(&found.path), found.what));
    }
    // Where the checks pass, it is our parser that is wrong.
    if verdict != Verdict::Passed {
        risks.extend(syntax_errors(env, changes));
    }
    for edit in changes.iter().filter(|edit| validate::redefines_checks(edit)) {
        risks.push(format!(
            "{} now names other checks or recipes than before the turn.",
            env.workspace.show(&edit.path)
        ));
    }
    if let Some(size) = policy::describe_if_large(changes) {
        risks.push(format!("A large change: in all, {size}."));
    }
    for risk in risks {
        env.events.add_fact(Fact::Risk(risk));
    }
}

/// Lists the syntax errors that the changes have brought in.
pub fn syntax_errors(env: &TurnEnv, changes: &[FileEdit]) -> Vec<String> {
    let mut errors = Vec::new();
    for change in changes.iter().take(MAX_FILES_PARSED) {
        if let Some(error) = syntax::new_error(&change.path, &change.before, &change.after) {
            errors.push(format!("{}: {error}", env.workspace.show(&change.path)));
        }
    }
    errors
}
