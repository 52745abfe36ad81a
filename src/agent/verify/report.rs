//! Draws the verdict from what the judge has found, and puts it into the report with the risks.

use super::Subject;
use crate::edit::{FileEdit, syntax};
use crate::protocol::{Evidence, Verdict};
use crate::runtime::{Generation, TurnEnv};
use crate::store::Fact;
use crate::validate::changed_tests::ChangedTests;
use crate::validate::{self, CheckResult, CheckStatus};
use crate::workspace::kinds;
use crate::{policy, text};

const MAX_FILES_PARSED: usize = 100;
const MAX_WEAKENINGS_NAMED: usize = 20;

/// All that is known about a change once its checks have run.
#[derive(Default)]
pub struct Findings {
    pub results: Vec<CheckResult>,
    /// The files that the checks began on.
    pub checked: Generation,
    /// Whether the work was stopped before all the runs that the verdict needs.
    pub is_cut_off: bool,
    /// Sentences on what was left out.
    pub notes: Vec<String>,
    /// The commands of the slow suites of which only the tests near the change have run.
    pub unfinished_suites: Vec<String>,
    pub changed_tests: ChangedTests,
    pub evidence: Evidence,
    pub is_evidence_pending: bool,
    /// What `--require-tests` objects to.
    pub missing_tests: Option<String>,
}

/// The verdict, and why it is what it is.
pub struct Conclusion {
    pub verdict: Verdict,
    pub explanation: String,
    /// The verdict holds while the files stay these.
    pub checked: Generation,
    /// Whether the checks were stopped before their end.
    pub is_cut_off: bool,
    /// Whether the rest of a suite, or the evidence, was left for afterwards.
    pub has_more_to_check: bool,
    /// What the model should know of its change beyond the verdict.
    pub news: Vec<String>,
    pub results: Vec<CheckResult>,
}

pub fn conclude(env: &TurnEnv, subject: &Subject, findings: Findings) -> Conclusion {
    let Findings {
        results,
        checked,
        is_cut_off,
        mut notes,
        unfinished_suites,
        changed_tests,
        mut evidence,
        is_evidence_pending,
        missing_tests,
    } = findings;
    let silenced =
        changed_tests.silenced.first().map(|silenced| format!("in {}, {}", silenced.files, silenced.description));
    let (verdict, explanation) = match validate::conclude(&results, silenced.as_deref()) {
        (verdict, _) if is_cut_off && verdict != Verdict::Failed => {
            (Verdict::NotRun, "The checks did not finish.".to_owned())
        }
        concluded => concluded,
    };
    let is_partial = verdict != Verdict::Failed && !is_cut_off && !unfinished_suites.is_empty();
    if is_partial {
        let suites: Vec<String> = unfinished_suites.iter().map(|command| format!("`{command}`")).collect();
        notes.insert(0, format!("That is partial: the rest of {} runs in the background.", text::list(&suites, 4)));
    }
    let explanation = [vec![explanation], notes].concat().join(" ");

    let events = &env.events;
    report_blocked_checks(env, &results);
    for risk in risks(env, &subject.changes, verdict).into_iter().chain(changed_tests.risk()) {
        events.add_fact(Fact::Risk(risk));
    }
    if let Some(missing) = missing_tests {
        events.add_fact(Fact::Stopped(format!("Tests are required (--require-tests), and {missing}.")));
    }
    let mut news = evidence.describe_untested();
    news.extend(
        evidence.special_cases.iter().cloned().chain(evidence.describe_idle_tests()).chain(changed_tests.risk()),
    );
    evidence.changed_tests = changed_tests.names;
    events.add_fact(Fact::Evidence { evidence, is_partial });
    files_changed(env, &subject.changes);
    let checks = results.iter().map(CheckResult::report).collect();
    events.add_fact(Fact::Validated { verdict, explanation: explanation.clone(), checks });
    let has_more_to_check = verdict != Verdict::Failed && (is_partial || is_evidence_pending);
    Conclusion { verdict, explanation, checked, is_cut_off, has_more_to_check, news, results }
}

pub fn files_changed(env: &TurnEnv, changes: &[FileEdit]) {
    env.events
        .add_fact(Fact::FilesChanged(changes.iter().map(|change| env.workspace.show(change.final_path())).collect()));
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

/// Returns the risks that the edits themselves show.
fn risks(env: &TurnEnv, changes: &[FileEdit], verdict: Verdict) -> Vec<String> {
    let mut risks = Vec::new();
    let weakenings = validate::weakenings(&env.workspace, changes);
    for of_file in weakenings.chunk_by(|one, next| one.path == next.path) {
        let clauses: Vec<String> = of_file.iter().map(ToString::to_string).collect();
        risks.push(format!(
            "In {}, {}.",
            env.workspace.show(&of_file[0].path),
            text::list(&clauses, MAX_WEAKENINGS_NAMED)
        ));
    }
    // Where the checks pass, it is our parser that is wrong.
    if verdict != Verdict::Passed {
        risks.extend(syntax_errors(env, changes));
    }
    for edit in changes.iter().filter(|edit| validate::redefines_checks(edit)) {
        risks.push(format!("{} now names other checks or recipes than before.", env.workspace.show(&edit.path)));
    }
    // Nobody reads a lock file, and one new dependency can add thousands of lines to it.
    let written: Vec<FileEdit> = changes.iter().filter(|edit| !kinds::is_lock_file(&edit.path)).cloned().collect();
    if let Some(size) = policy::describe_if_large(&written) {
        risks.push(format!("A large change: in all, {size}."));
    }
    risks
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
