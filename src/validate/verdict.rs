//! Computes a turn's verdict from its checks, and notices a summary that claims more.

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
    let with_status = |status| results.iter().filter(|result| result.status == status).collect::<Vec<_>>();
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
            format!("All that fails in {} also failed before this turn{names}.{no_test}{what_passed}", commands(&old));
        (Verdict::PreexistingFailures, explanation)
    } else if has_test(&passed) {
        (Verdict::Passed, format!("{} passed after the last change.", commands(&passed)))
    } else if results.is_empty() {
        (Verdict::NotRun, "No check was run; name one with --check or in AGENTS.md.".to_owned())
    } else {
        (Verdict::NotRun, format!("No test ran.{what_passed}"))
    }
}

fn has_test(results: &[&CheckResult]) -> bool {
    results.iter().any(|result| result.check.is_from_user || result.check.stage == Stage::Test)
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
