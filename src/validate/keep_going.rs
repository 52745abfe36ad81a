//! Rewrites a check so that it goes on after a failure. Otherwise an old failure would hide every later one.

use super::findings::FAILED_STEP_PREFIX;
use super::{Check, quote};
use crate::text::pattern;

/// Returns the rewritten command, or `None` if the check already runs to its end or cannot be rewritten.
pub fn command(check: &Check) -> Option<String> {
    let steps = check.steps();
    if cargo_test().is_match(check.invocation()) {
        let command = without_fail_fast(&check.command);
        return (command != check.command).then_some(command);
    }
    let is_script = pattern!(r"\.sh\b").is_match(check.invocation()) || pattern!(r"^#!.*sh\b").is_match(steps);
    let is_recipe = pattern!(r"^(make|just|npm|pnpm|yarn|bun)\b").is_match(check.invocation());
    let stops_within_a_step = steps.contains("&&") || cargo_test().is_match(steps);
    let stops_early = stops_within_a_step || steps.lines().count() > 1;
    if !(is_script || is_recipe) || !stops_early {
        return None;
    }
    let make = pattern!(r"(^|&& )make\b");
    if make.is_match(&check.command) && !stops_within_a_step {
        return Some(make.replace(&check.command, "$0 -i").into_owned());
    }
    Some(replay_steps(check))
}

/// Returns a command that runs each of the check's steps, whether or not the one before failed.
///
/// If the steps do not work outside their recipe, old failures are not recognised, which errs on the safe side.
fn replay_steps(check: &Check) -> String {
    let steps = pattern!(r"(?m)^\s*set -\w*e.*$").replace_all(check.steps(), "");
    let steps = without_fail_fast(&steps).replace("&&", ";");
    let script =
        format!("PATH=$PWD/node_modules/.bin:$PATH\ntrap 'echo \"{FAILED_STEP_PREFIX}$BASH_COMMAND\"' ERR\n{steps}");
    // A script may find its own folder through `$0`.
    let script_name = check.invocation().split_whitespace().find(|word| word.contains(['/', '.'])).unwrap_or("bash");
    format!("cd {} && bash -c {} {}", quote(&check.folder.to_string_lossy()), quote(&script), quote(script_name))
}

fn without_fail_fast(command: &str) -> String {
    if command.contains("--no-fail-fast") {
        command.to_owned()
    } else {
        cargo_test().replace_all(command, "$0 --no-fail-fast").into_owned()
    }
}

fn cargo_test() -> &'static regex::Regex {
    pattern!(r"\bcargo( \+\S+)? test\b")
}
