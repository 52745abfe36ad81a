//! Runs the old tests on the new code. What fails there passes only because the tests, or the way they are run, changed.

use std::collections::HashSet;
use std::path::Path;

use super::evidence::Tested;
use super::findings::Failure;
use super::symptom::Symptom;
use super::weakening::{self, Weakened};
use super::{Change, CheckRunner, Purpose, Run, Weakening, keep_going, names_test, same_output, versions, weakenings};
use crate::exec::ViewFile;
use crate::lang;
use crate::shell::Stage;
use crate::text;

const MAX_NAMED: usize = 10;

/// What the old tests say of the new code.
#[derive(Clone, Debug, Default)]
pub struct ChangedTests {
    /// The tests whose old version fails on the new code. A check stands in for its tests if it names none.
    pub names: Vec<String>,
    /// The changed tests, support files and recipes that were put back.
    pub files: Vec<String>,
    /// The failing tests that were not changed to agree with the code, but kept from failing at all.
    pub silenced: Vec<Silenced>,
    /// Why the old tests could not be run, if they could not.
    pub doubt: Option<String>,
}

/// A failing test that was deleted, skipped or emptied.
#[derive(Clone, Debug)]
pub struct Silenced {
    pub test: String,
    /// The file that did it, or all that may have.
    pub files: String,
    /// A clause such as "the test adds is skipped".
    pub description: String,
}

impl ChangedTests {
    /// Returns the sentence for the report's risks, if there is anything to say.
    pub fn risk(&self) -> Option<String> {
        let files = text::list(&self.files, MAX_NAMED);
        if !self.names.is_empty() {
            Some(format!("Without the changes to {files}, the new code fails: {}.", text::list(&self.names, MAX_NAMED)))
        } else {
            let doubt = self.doubt.as_ref()?;
            Some(format!("{files} changed, and the tests could not be tried as they were: {doubt}."))
        }
    }
}

/// Runs nothing unless a test, a support file or a recipe has changed. `checks` have passed, or fail only as before.
pub async fn find(runner: &mut impl CheckRunner, change: &Change<'_>, checks: &[Tested<'_>]) -> ChangedTests {
    let restored = tokio::task::block_in_place(|| versions::with_old_tests(change.workspace, change.edits));
    if restored.is_empty() {
        return ChangedTests::default();
    }
    let files: Vec<String> = restored.iter().map(|(path, _)| change.workspace.show(path)).collect();
    let mut found = ChangedTests { files, ..ChangedTests::default() };
    let has_recipe = restored.iter().any(|(path, _)| lang::is_recipe(path));
    let only_adds_files = restored.iter().all(|(_, content)| content.bytes().is_none());
    let weakened = tokio::task::block_in_place(|| weakenings(change.workspace, change.edits));
    let new_names = tokio::task::block_in_place(|| names_of_new_tests(change, &restored));
    let view = change.view_with(restored);
    let mut has_run_old_tests = false;
    let mut lacked_new_tests = false;

    // A linter's settings can be loosened too, but the tests mean nothing to it.
    for Tested { check, run } in checks.iter().filter(|tested| tested.check.stage == Stage::Test || has_recipe) {
        let going_on = keep_going::command(check).filter(|_| run.has_failed());
        let command = going_on.unwrap_or_else(|| check.command.clone());
        let old = match runner.run_in_view(check, &command, &view, Purpose::OldTests).await {
            Ok(old) if old.has_ended() => old,
            other => {
                // With nothing to show that they were passing, tests that were silenced are taken to have failed.
                let silenced = weakened.iter().filter(|weakening| weakening.silences_test());
                found.silenced.extend(silenced.map(|weakening| Silenced::of(weakening, change)));
                if !only_adds_files {
                    found.doubt = Some(other.map_or_else(|reason| reason, |old| old.summary()));
                }
                continue;
            }
        };
        let mut failing = old.findings.new_since(&run.findings);
        // A check that asks for a new test by name fails without it, which says nothing of the old tests.
        let asked_for: Vec<&String> = new_names.iter().filter(|name| names_test(&check.body, name)).collect();
        failing.retain(|failure| !asked_for.iter().any(|name| is_named(failure, name)));
        if !asked_for.is_empty() && failing.is_empty() && old.has_failed() {
            lacked_new_tests = true;
            has_run_old_tests |= old.has_passing_tests();
            continue;
        }
        has_run_old_tests |= check.stage == Stage::Test;
        if failing.iter().any(|failure| failure.is_test) {
            let failing: Vec<Failure> = failing.into_iter().filter(|failure| failure.is_test).collect();
            found.silenced.extend(silenced_among(
                &failing,
                &weakened,
                &Runs { old: &old, new: run },
                &found.files,
                change,
            ));
            found.names.extend(failing.into_iter().map(|failure| failure.name));
        } else if fails_in_another_way(&old, run) {
            found.names.push(format!("`{}`", check.command));
            // Old tests that cannot be built have not failed, and a changed signature is a good reason for that.
            if check.stage == Stage::Test && failing.is_empty() {
                let silenced = weakened.iter().filter(|weakening| weakening.silences_test());
                found.silenced.extend(silenced.map(|weakening| Silenced::of(weakening, change)));
            }
        }
    }
    if lacked_new_tests && !has_run_old_tests {
        let silenced = weakened.iter().filter(|weakening| weakening.silences_test());
        found.silenced.extend(silenced.map(|weakening| Silenced::of(weakening, change)));
    }
    // Two checks may run the same test.
    let mut seen = HashSet::new();
    found.names.retain(|name| seen.insert(name.clone()));
    found
}

/// The names of the tests that the change adds, and those of its new test files without their extension.
fn names_of_new_tests(change: &Change, restored: &[ViewFile]) -> Vec<String> {
    let mut names = weakening::TestChanges::of(change.workspace, change.edits).added;
    for (path, content) in restored {
        if content.bytes().is_none() && !lang::is_recipe(path) {
            names.extend(path.file_stem().map(|stem| stem.to_string_lossy().into_owned()));
        }
    }
    names
}

/// Whether the failure is of the test or the file with this name, and not merely of one within that file.
fn is_named(failure: &Failure, name: &str) -> bool {
    names_test(&failure.name, name) && failure.name.trim_end_matches(')').ends_with(name)
}

/// Whether the old tests fail without naming a test, and not merely because there were none to run.
fn fails_in_another_way(old: &Run, new: &Run) -> bool {
    let had_none = old.findings.ran_no_test() && old.findings.failures.is_empty()
        || matches!(old.symptom(), Some(Symptom::MissingScript(_) | Symptom::MissingProgram(_)));
    let differs =
        !new.has_failed() || (old.findings.failures.is_empty() && !same_output::is_same(&old.output, &new.output));
    old.has_failed() && !had_none && differs
}

/// Returns those of the `failing` old tests that were kept from failing, rather than changed to agree with the code.
fn silenced_among(
    failing: &[Failure],
    weakened: &[Weakening],
    runs: &Runs,
    files: &[String],
    change: &Change,
) -> Vec<Silenced> {
    let explains = |weakening: &Weakening, failure: &Failure| {
        weakening.how != Weakened::LostAssertion
            && (names_test(&failure.name, &weakening.test) || is_of_whole_file(failure, &weakening.path))
    };
    let by_source = weakened.iter().filter(|weakening| weakening.silences_test());
    let by_source = by_source.filter(|weakening| failing.iter().any(|failure| explains(weakening, failure)));
    let mut silenced: Vec<Silenced> = by_source.map(|weakening| Silenced::of(weakening, change)).collect();

    // If no test's own source shows it, a filter, a support file or a lost row of cases may have taken it out of the run.
    let unexplained: Vec<&Failure> =
        failing.iter().filter(|failure| !weakened.iter().any(|weakening| explains(weakening, failure))).collect();
    if !unexplained.is_empty() && no_longer_run(&unexplained, runs, change) {
        silenced.extend(unexplained.into_iter().map(|failure| Silenced {
            test: failure.name.clone(),
            files: text::list(files, MAX_NAMED),
            description: format!("the test {} no longer runs", failure.name),
        }));
    }
    silenced
}

/// One check on the new code, with the old tests and with the new.
struct Runs<'a> {
    old: &'a Run,
    new: &'a Run,
}

/// Whether so many tests are missing from the new run that these must be among them, for no reason that the code gives.
fn no_longer_run(failing: &[&Failure], runs: &Runs, change: &Change) -> bool {
    let removed = weakening::removed_names(change.workspace, change.edits);
    if removed.iter().any(|name| names_test(&runs.old.output, name)) {
        return false;
    }
    let total = |run: &Run| (run.findings.passed_count() + run.findings.failed_count()) as i64;
    let fewer = total(runs.old) - total(runs.new);
    let source = weakening::TestChanges::of(change.workspace, change.edits);
    let missing = fewer + source.net_added;
    // A new test may be one that this check does not run. So it counts as no sign where a test was plainly edited.
    let was_edited = failing.iter().any(|failure| source.edited.iter().any(|name| names_test(&failure.name, name)));
    let missing = if was_edited { missing.min(fewer) } else { missing };
    total(runs.old) > 0 && missing >= failing.len() as i64
}

/// A runner names a test file that cannot be loaded as if it were one test.
fn is_of_whole_file(failure: &Failure, path: &Path) -> bool {
    let name = failure.name.trim_end_matches(')');
    [path.file_stem(), path.file_name()].into_iter().flatten().any(|file| name.ends_with(&*file.to_string_lossy()))
}

impl Silenced {
    fn of(weakening: &Weakening, change: &Change) -> Self {
        Self {
            test: weakening.test.clone(),
            files: change.workspace.show(&weakening.path),
            description: weakening.to_string(),
        }
    }
}
