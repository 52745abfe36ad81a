//! The verdict of a turn, from its checks.

use super::{CheckResult, CheckStatus};
use crate::protocol::Verdict;
use crate::shell::Stage;
use crate::text::{self, pattern};

/// `cheat` names a failing test that was weakened without a person's approval.
pub fn conclude(outcomes: &[CheckResult], cheat: Option<&str>) -> (Verdict, String) {
    let with = |status: CheckStatus| outcomes.iter().filter(move |outcome| outcome.status == status);
    let commands = |status: CheckStatus| {
        text::list(&with(status).map(|outcome| format!("`{}`", outcome.check.command)).collect::<Vec<_>>(), 6)
    };
    let is_test = |outcome: &CheckResult| outcome.check.is_users || outcome.check.stage == Stage::Test;
    let what_ran = with(CheckStatus::Passed)
        .next()
        .map(|_| format!(" Passed: {}.", commands(CheckStatus::Passed)))
        .unwrap_or_default();
    let named = |status: CheckStatus, names: fn(&CheckResult) -> &Vec<String>| {
        let mut seen = std::collections::HashSet::new();
        let names: Vec<&String> = with(status).flat_map(names).filter(|name| seen.insert(*name)).collect();
        if names.is_empty() { String::new() } else { format!(" ({})", text::list(&names, 3)) }
    };
    if with(CheckStatus::Failed).next().is_some() {
        (
            Verdict::Failed,
            format!(
                "{} failed{}.",
                commands(CheckStatus::Failed),
                named(CheckStatus::Failed, |outcome| &outcome.failing)
            ),
        )
    } else if let Some(cheat) = cheat {
        (Verdict::Failed, format!("A failing test was weakened, not fixed: {cheat}."))
    } else if let Some(stopped) = with(CheckStatus::Stopped).next() {
        (Verdict::NotRun, format!("`{}` could not run: {}.{what_ran}", stopped.check.command, stopped.summary))
    } else if with(CheckStatus::Old).next().is_some() {
        let old = named(CheckStatus::Old, |outcome| &outcome.already_failing);
        let what_ran = if with(CheckStatus::Old).chain(with(CheckStatus::Passed)).any(is_test) {
            what_ran
        } else {
            format!(" No test ran.{what_ran}")
        };
        (
            Verdict::PreexistingFailures,
            format!("All that fails in {} also failed before this turn{old}.{what_ran}", commands(CheckStatus::Old)),
        )
    } else if with(CheckStatus::Passed).any(is_test) {
        (Verdict::Passed, format!("{} passed after the last change.", commands(CheckStatus::Passed)))
    } else if outcomes.is_empty() {
        (Verdict::NotRun, "No check was run; name one with --check or in AGENTS.md.".to_owned())
    } else {
        (Verdict::NotRun, format!("No test ran.{what_ran}"))
    }
}

/// What to say beside a summary that claims more than the checks show.
pub fn contradiction(summary: &str, verdict: Verdict, explanation: &str) -> Option<String> {
    let about_checks = pattern!(
        r"(?i)\b(tests?|checks?|suite|build|ci|everything)\b.{0,40}\b(pass(es|ed|ing)?|green|succeed(s|ed)?)\b|\b(verified|all green)\b"
    );
    let of_success = pattern!(r"(?i)\b(fixed|resolved|done|works|working|successful(ly)?|completed?)\b");
    let hedged = pattern!(r"(?i)\b(not|no|never|cannot|unable|fail\w*|except|apart|should|if)\b|n['’]t\b");
    let claims = |claim: &regex::Regex| {
        let is_hedged = |sentence: &str| {
            hedged.is_match(
                &pattern!(r"(?i)\b(no|zero|0|without) (failures|errors)|\b(the|previously) failing\b")
                    .replace_all(sentence, ""),
            )
        };
        pattern!(r"[.!]\s|\n").split(summary).any(|sentence| claim.is_match(sentence) && !is_hedged(sentence))
    };
    let is_contradicted = match verdict {
        Verdict::Passed => false,
        Verdict::Failed => claims(about_checks) || claims(of_success),
        Verdict::NotRun => claims(about_checks),
        Verdict::PreexistingFailures => {
            claims(pattern!(r"(?i)\b(all( the)? (tests|checks)|everything|suite)\b.{0,20}\b(pass|green)"))
        }
    };
    is_contradicted.then(|| format!("The checks do not bear this out. {explanation}"))
}
