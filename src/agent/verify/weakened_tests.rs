//! Finds out whether the tests pass only because they were weakened.

use crate::edit::FileEdit;
use crate::runtime::{FocusedChecks, Runtime};
use crate::shell::Stage;
use crate::text::pattern;
use crate::validate::{self, Check, CheckRunner, Run, Weakening};

/// Names a test that fails once it is put back, and that no person agreed to weaken.
pub async fn find(runtime: &Runtime, changes: &[FileEdit], checks: &[Check]) -> Option<String> {
    let request = runtime.consent.user_messages();
    let mut weakened = validate::weakenings(changes);
    weakened.retain(|found| {
        !found.is_only_doubtful && !runtime.consent.has_approved(found) && !was_asked_for(found, &request)
    });
    if weakened.is_empty() {
        return None;
    }
    let restored = validate::with_old_tests(changes, &weakened);
    let mut runner = FocusedChecks { checks: &runtime.checks, focus: "" };
    for check in checks.iter().filter(|check| check.stage == Stage::Test) {
        let run = runner.run_in_view(check, &check.command, &restored).await;
        if runtime.env.cancel.is_cancelled() || run.as_ref().is_some_and(|run| run.passes(check)) {
            continue;
        }
        if let Some(found) = weakened.iter().find(|found| run.as_ref().is_none_or(|run| may_have_failed(found, run))) {
            return Some(format!("in {}, {}", runtime.env.workspace.show(&found.path), found.what));
        }
    }
    None
}

/// Whether a sentence of the user's names the test, and orders it removed or skipped.
fn was_asked_for(found: &Weakening, request: &str) -> bool {
    let file = found.path.file_name().unwrap_or_default().to_string_lossy();
    // “Remove mul and its test” names `test_mul`.
    let subject = pattern!(r"^[Tt]est_?").replace(&found.test, "");
    pattern!(r"[.;]\s|\n").split(request).any(|sentence| {
        let names_subject = sentence.contains("test")
            && pattern!(r"\w+").find_iter(sentence).any(|word| word.as_str().eq_ignore_ascii_case(&subject));
        let names_test = !found.test.is_empty() && sentence.contains(&found.test);
        let orders_it = pattern!(r"(?i)\b(remove|delete|drop|skip)\b").is_match(sentence)
            && !pattern!(r"(?i)\b(not|never|without)\b|n['’]t").is_match(sentence);
        orders_it && (sentence.contains(&*file) || names_test || names_subject)
    })
}

/// Whether a failed run names the test, or its whole file, or no test at all.
fn may_have_failed(found: &Weakening, run: &Run) -> bool {
    let stem = found.path.file_stem().unwrap_or_default().to_string_lossy();
    let is_its_file =
        |name: &str| name.contains(&*stem) && pattern!(r"_FailedTest|\.\w+$|failed to run$").is_match(name);
    let tests: Vec<&str> =
        run.findings.failures.iter().filter(|fault| fault.is_test).map(|fault| &*fault.name).collect();
    // A title such as `adds %i` is filled in for each case.
    let title = found.test.split(['%', '$']).next().unwrap_or_default();
    tests.is_empty() || tests.iter().any(|name| name.contains(title) || is_its_file(name))
}
