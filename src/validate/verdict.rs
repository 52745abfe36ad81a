//! Computes a turn's verdict from its checks, and notices a summary that claims more.

use super::check::Origin;
use super::{CheckResult, CheckStatus};
use crate::protocol::Verdict;
use crate::shell::Stage;
use crate::text::{self, pattern};

const MAX_LISTED_COMMANDS: usize = 6;
const MAX_LISTED_FAILURES: usize = 3;

/// Returns the verdict and the sentences that explain it.
///
/// `weakened_test` names a failing test that was weakened without a person's approval.
pub fn conclude(results: &[CheckResult], weakened_test: Option<&str>) -> (Verdict, String) {
    let (left_out, counted): (Vec<&CheckResult>, Vec<&CheckResult>) =
        results.iter().partition(|result| never_started(result) && can_do_without(result, results));
    let (verdict, mut explanation) = judge(&counted, weakened_test);
    if counted.is_empty() && !left_out.is_empty() {
        "No test ran.".clone_into(&mut explanation);
    }
    for result in left_out.iter().take(MAX_LISTED_COMMANDS) {
        let reason = match result.status {
            CheckStatus::CouldNotRun => &result.summary,
            _ => "it fails just as it did before the change, with nothing checked",
        };
        explanation += &format!(" `{}` could not run: {reason}.", result.check.command);
    }
    (verdict, explanation)
}

fn judge(results: &[&CheckResult], weakened_test: Option<&str>) -> (Verdict, String) {
    let with_status = |status| results.iter().copied().filter(|result| result.status == status).collect::<Vec<_>>();
    let passed = with_status(CheckStatus::Passed);
    let failed = with_status(CheckStatus::Failed);
    let old = with_status(CheckStatus::Preexisting);
    let what_passed = if passed.is_empty() { String::new() } else { format!(" Passed: {}.", commands(&passed)) };

    if !failed.is_empty() {
        let names = in_brackets(failed.iter().flat_map(|result| &result.failing));
        (Verdict::Failed, format!("{} failed{names}.", commands(&failed)))
    } else if let Some(test) = weakened_test {
        (Verdict::Failed, format!("A failing test was weakened, not fixed: {test}."))
    } else if let Some(stopped) = with_status(CheckStatus::CouldNotRun).first() {
        (Verdict::NotRun, format!("`{}` could not run: {}.{what_passed}", stopped.check.command, stopped.summary))
    } else if !old.is_empty() {
        let names = in_brackets(old.iter().flat_map(|result| &result.already_failing));
        let no_test = if has_test(&old) || has_test(&passed) { "" } else { " No test ran." };
        let explanation =
            format!("All that fails in {} also failed before the change{names}.{no_test}{what_passed}", commands(&old));
        (Verdict::PreexistingFailures, explanation)
    } else if let Some(skipped) =
        results.iter().find(|result| skipped_all(result) && !can_do_without(result, results.iter().copied()))
    {
        (Verdict::NotRun, format!("`{}` skipped all of its tests.{what_passed}", skipped.check.command))
    } else if has_test(&passed) {
        (Verdict::Passed, describe_pass(&passed))
    } else if results.is_empty() {
        (Verdict::NotRun, "No check was run; name one with --check or in AGENTS.md.".to_owned())
    } else {
        (Verdict::NotRun, format!("No test ran.{what_passed}"))
    }
}

/// Says how many tests passed. An exit code alone is weaker evidence, as a command that tests nothing has one too.
fn describe_pass(passed: &[&CheckResult]) -> String {
    let commands = commands(passed);
    match passed.iter().map(|result| passed_count(result)).fold(0, u64::saturating_add) {
        0 => format!("{commands} passed after the last change, but only by its exit code: no test was counted."),
        count => {
            let tests = text::count(usize::try_from(count).unwrap_or(usize::MAX), "test");
            format!("{commands} passed after the last change ({tests}).")
        }
    }
}

/// Whether the check says nothing about the code, because it did not get as far as looking at it.
fn never_started(result: &CheckResult) -> bool {
    match result.status {
        CheckStatus::CouldNotRun => true,
        // It failed in the same way before the turn, and named nothing that it had checked.
        CheckStatus::Preexisting => result.run.as_ref().is_some_and(|run| match result.check.stage {
            Stage::Test => {
                let is_guess_or_extra = matches!(result.check.origin, Origin::Usual | Origin::Documented);
                is_guess_or_extra && run.findings.passed_count() == 0 && run.findings.failed_count() == 0
            }
            _ => run.findings.failures.is_empty(),
        }),
        _ => false,
    }
}

/// Whether the other results make a verdict without this one. They do unless it may be the suite for the change.
fn can_do_without<'a>(missing: &CheckResult, results: impl IntoIterator<Item = &'a CheckResult>) -> bool {
    let check = &missing.check;
    if check.is_from_user {
        return false;
    }
    if check.stage != Stage::Test {
        return true;
    }
    let is_extra = check.origin == Origin::Documented || check.tests_other_language;
    let languages = check.languages();
    results.into_iter().any(|other| {
        let has_run = matches!(other.status, CheckStatus::Passed | CheckStatus::Preexisting) && !never_started(other);
        let others = other.check.languages();
        let may_be_same_tests =
            languages.is_empty() || others.is_empty() || languages.iter().any(|language| others.contains(language));
        // An uncounted run could be a mere demo, so it does not stand in for a suite.
        let stands_in = passed_count(other) > 0 && may_be_same_tests;
        has_run && is_test(other) && other.check.folder == check.folder && (is_extra || stands_in)
    })
}

fn skipped_all(result: &CheckResult) -> bool {
    result.status == CheckStatus::NoTests && result.run.as_ref().is_some_and(|run| run.findings.skipped_count() > 0)
}

fn passed_count(result: &CheckResult) -> u64 {
    result.run.as_ref().map_or(0, |run| run.findings.passed_count())
}

fn is_test(result: &CheckResult) -> bool {
    result.check.is_from_user || result.check.stage == Stage::Test
}

fn has_test(results: &[&CheckResult]) -> bool {
    results.iter().any(|result| is_test(result))
}

fn commands(results: &[&CheckResult]) -> String {
    let commands: Vec<String> = results.iter().map(|result| format!("`{}`", result.check.command)).collect();
    text::list(&commands, MAX_LISTED_COMMANDS)
}

/// Lists the distinct names as ` (a, b)`, or returns "" if there are none.
fn in_brackets<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let mut seen = std::collections::HashSet::new();
    let names: Vec<&String> = names.filter(|name| seen.insert(*name)).collect();
    if names.is_empty() { String::new() } else { format!(" ({})", text::list(&names, MAX_LISTED_FAILURES)) }
}

/// Returns a warning to show beside the model's summary, if that claims more than the checks show.
pub fn contradiction(summary: &str, verdict: Verdict, explanation: &str) -> Option<String> {
    let checks_pass = pattern!(
        r"(?i)\b(tests?|checks?|suite|build|ci|everything)\b.{0,40}\b(pass(es|ed|ing)?|green|succeed(s|ed)?)\b|\b(verified|all green)\b"
    );
    let all_checks_pass = pattern!(r"(?i)\b(all( the)? (tests|checks)|everything|suite)\b.{0,20}\b(pass|green)");
    let success = pattern!(r"(?i)\b(fixed|resolved|done|works|working|successful(ly)?|completed?)\b");
    let is_contradicted = match verdict {
        Verdict::Passed => false,
        Verdict::Failed => claims(summary, checks_pass) || claims(summary, success),
        Verdict::NotRun => claims(summary, checks_pass),
        Verdict::PreexistingFailures => claims(summary, all_checks_pass),
    };
    is_contradicted.then(|| format!("The checks do not bear this out. {explanation}"))
}

/// Whether some sentence of the summary makes the claim without a reservation.
fn claims(summary: &str, claim: &regex::Regex) -> bool {
    let reservation = pattern!(r"(?i)\b(not|no|never|cannot|unable|fail\w*|except|apart|should|if)\b|n['’]t\b");
    // These phrases hold a word of reservation, but are part of a claim of success.
    let reassurance = pattern!(r"(?i)\b(no|zero|0|without) (failures|errors)|\b(the|previously) failing\b");
    let mut sentences = pattern!(r"[.!]\s|\n").split(summary);
    sentences.any(|sentence| claim.is_match(sentence) && !reservation.is_match(&reassurance.replace_all(sentence, "")))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::exec::ExitReason;
    use crate::validate::{Check, Run};

    fn ran(command: &str, status: CheckStatus, output: &str) -> CheckResult {
        let run = Run::new(ExitReason::Exited(0), Arc::new(output.to_owned()), None);
        CheckResult::new(&Check::scripted(command, ""), status, run)
    }

    fn counted() -> CheckResult {
        ran("pytest", CheckStatus::Passed, "2 passed in 0.1s")
    }

    fn uncounted() -> CheckResult {
        ran("./demo", CheckStatus::Passed, "")
    }

    fn missing(check: &Check) -> CheckResult {
        CheckResult::could_not_run(check, "it is not installed".to_owned())
    }

    #[test]
    fn a_pass_says_how_many_tests_ran() {
        assert_eq!(conclude(&[counted()], None).1, "`pytest` passed after the last change (2 tests).");
    }

    #[test]
    fn a_pass_that_counted_nothing_is_worded_as_weaker() {
        let (verdict, explanation) = conclude(&[uncounted()], None);
        assert_eq!(verdict, Verdict::Passed);
        assert!(explanation.contains("only by its exit code"));
    }

    #[test]
    fn a_suite_that_skips_everything_is_no_pass_beside_a_demo() {
        let skipped = ran("pytest", CheckStatus::NoTests, "2 skipped in 0.1s");
        assert_eq!(conclude(&[uncounted(), skipped], None).0, Verdict::NotRun);
    }

    #[test]
    fn a_missing_linter_is_named_and_does_not_void_the_tests() {
        let linter = Check { stage: Stage::Lint, ..Check::scripted("make lint", "") };
        let (verdict, explanation) = conclude(&[missing(&linter), uncounted()], None);
        assert_eq!(verdict, Verdict::Passed);
        assert!(explanation.contains("`make lint` could not run"));
    }

    #[test]
    fn an_uncounted_run_does_not_stand_in_for_a_suite_that_cannot_start() {
        assert_eq!(conclude(&[uncounted(), missing(&Check::scripted("ctest", ""))], None).0, Verdict::NotRun);
    }

    #[test]
    fn a_counted_run_stands_in_for_another_way_to_start_the_tests() {
        assert_eq!(conclude(&[missing(&Check::scripted("make test", "tox")), counted()], None).0, Verdict::Passed);
    }

    #[test]
    fn the_tests_of_one_language_do_not_stand_in_for_those_of_a_changed_one() {
        let jest = Check::scripted("npm test", "jest");
        assert_eq!(conclude(&[missing(&jest), counted()], None).0, Verdict::NotRun);
        let unaffected = Check { tests_other_language: true, ..jest };
        assert_eq!(conclude(&[missing(&unaffected), counted()], None).0, Verdict::Passed);
    }

    #[test]
    fn nothing_stands_in_for_the_users_check() {
        let check = Check { is_from_user: true, stage: Stage::Lint, ..Check::scripted("lint", "") };
        assert_eq!(conclude(&[missing(&check), counted()], None).0, Verdict::NotRun);
    }
}
