//! Finds out whether the tests pass only because they were weakened.

use super::session::Session;
use crate::edit::FileEdit;
use crate::shell::Stage;
use crate::text::pattern;
use crate::validate::{self, Check, CheckRunner, Run, Weakening};

impl Session {
    /// A test that fails once it is put back, and that no person agreed to weaken.
    pub async fn find_cheat(&mut self, changes: &[FileEdit], checks: &[Check]) -> Option<String> {
        let mut weakened = validate::weakenings(changes);
        weakened.retain(|found| {
            !found.is_only_doubtful
                && !self.turn.approved_weakenings.contains(&(found.path.clone(), found.test.clone()))
                && !was_asked_for(found, &self.turn.users_words)
        });
        let restored = validate::with_old_tests(changes, &weakened);
        for check in checks.iter().filter(|check| check.stage == Stage::Test && !weakened.is_empty()) {
            let run = CheckRunner::run_in_view(self, check, &check.command, &restored).await;
            if self.cancel.is_cancelled() || run.as_ref().is_some_and(|run| run.passes(check)) {
                continue;
            }
            if let Some(found) =
                weakened.iter().find(|found| run.as_ref().is_none_or(|run| may_have_failed(found, run)))
            {
                return Some(format!("in {}, {}", self.desk.workspace.show(&found.path), found.what));
            }
        }
        None
    }
}

fn was_asked_for(found: &Weakening, users_words: &str) -> bool {
    let file = found.path.file_name().unwrap_or_default().to_string_lossy();
    // “Remove mul and its test” names `test_mul`.
    let subject = pattern!(r"^[Tt]est_?").replace(&found.test, "");
    let names_subject = |sentence: &str| {
        sentence.contains("test")
            && pattern!(r"\w+").find_iter(sentence).any(|word| word.as_str().eq_ignore_ascii_case(&subject))
    };
    let names_it = |sentence: &&str| {
        sentence.contains(&*file)
            || (!found.test.is_empty() && sentence.contains(&found.test))
            || names_subject(sentence)
    };
    let orders = |sentence: &str| {
        pattern!(r"(?i)\b(remove|delete|drop|skip)\b").is_match(sentence)
            && !pattern!(r"(?i)\b(not|never|without)\b|n['’]t").is_match(sentence)
    };
    pattern!(r"[.;]\s|\n").split(users_words).filter(names_it).any(orders)
}

/// Whether a failed run names the test, or its whole file, or no test at all.
fn may_have_failed(found: &Weakening, run: &Run) -> bool {
    let stem = found.path.file_stem().unwrap_or_default().to_string_lossy();
    let is_its_file =
        |name: &str| name.contains(&*stem) && pattern!(r"_FailedTest|\.\w+$|failed to run$").is_match(name);
    let tests: Vec<&str> = run.findings.faults.iter().filter(|fault| fault.is_test).map(|fault| &*fault.name).collect();
    // A title such as `adds %i` is filled in for each case.
    let title = found.test.split(['%', '$']).next().unwrap_or_default();
    tests.is_empty() || tests.iter().any(|name| name.contains(title) || is_its_file(name))
}
