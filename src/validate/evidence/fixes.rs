//! Reads from a run of the new tests on the old code what the change fixes, and which new tests show nothing.

use std::collections::HashSet;
use std::path::Path;

use crate::edit::{Content, FileEdit};
use crate::lang::{self, TestCase};
use crate::protocol::NewTest;
use crate::validate::findings::Failure;
use crate::validate::{Run, names_test};
use crate::workspace::Workspace;

/// A test check, as it ran with the change and without it.
pub struct Comparison<'a> {
    pub with_change: &'a Run,
    /// The new tests on the old code. It is `None` if that could not be run.
    pub without_change: Option<Run>,
}

/// A test that the change adds.
pub struct AddedTest {
    path: String,
    name: String,
    /// The names of all the tests in its file.
    neighbours: Vec<String>,
    /// Whether it is inside a source file that did not exist before.
    is_in_new_module: bool,
}

/// Returns the tests that the edits add. One that has only moved from another file is not new.
pub fn added_tests(workspace: &Workspace, edits: &[FileEdit]) -> Vec<AddedTest> {
    let tests_in = |path: &Path, content: &Content| -> Vec<TestCase> {
        lang::tests(Path::new(&workspace.show(path)), &content.text()).unwrap_or_default()
    };
    let versions: Vec<_> = edits
        .iter()
        .map(|edit| (tests_in(&edit.path, &edit.before), tests_in(edit.final_path(), &edit.after)))
        .collect();
    let has = |tests: &[TestCase], name: &str| tests.iter().any(|test| test.name == name);
    let mut added = Vec::new();
    for (edit, (before, after)) in edits.iter().zip(&versions) {
        let path = workspace.show(edit.final_path());
        for test in after.iter().filter(|test| !has(before, &test.name)) {
            let has_moved = versions.iter().any(|(before, after)| has(before, &test.name) && !has(after, &test.name));
            if !has_moved {
                added.push(AddedTest {
                    is_in_new_module: edit.before == Content::Absent && !lang::is_test(Path::new(&path)),
                    path: path.clone(),
                    name: test.name.clone(),
                    neighbours: after.iter().map(|test| test.name.clone()).collect(),
                });
            }
        }
    }
    added
}

/// Returns the tests that fail without the change and pass with it, and what each new test does without it.
pub fn read(comparisons: &[Comparison], added: &[AddedTest]) -> (Vec<String>, Vec<NewTest>) {
    let fixed: Vec<Failure> = comparisons.iter().flat_map(Comparison::fixed).collect();
    let mut now_passing: Vec<String> = fixed
        .iter()
        .filter(|failure| failure.is_test && !added.iter().any(|test| test.is_whole_file(failure)))
        .map(|failure| failure.name.clone())
        .collect();
    // Two checks may run the same test.
    let mut seen = HashSet::new();
    now_passing.retain(|name| seen.insert(name.clone()));
    let mut new_tests = Vec::new();
    for test in added {
        let own_failure = fixed.iter().find(|failure| failure.is_test && names_test(&failure.name, &test.name));
        let name = own_failure.map_or_else(|| format!("{}::{}", test.path, test.name), |failure| failure.name.clone());
        let cannot_be_built = test.is_in_new_module
            || fixed.iter().any(|failure| test.is_whole_file(failure))
            || comparisons.iter().any(Comparison::broke_the_build);
        let fails_before = if own_failure.is_some() || cannot_be_built {
            Some(true)
        } else if !comparisons.is_empty() && comparisons.iter().all(Comparison::names_every_failure) {
            Some(false)
        } else {
            None
        };
        if fails_before == Some(true) && !now_passing.contains(&name) {
            now_passing.push(name.clone());
        }
        new_tests.push(NewTest { name, fails_before });
    }
    (now_passing, new_tests)
}

impl Comparison<'_> {
    /// Whether the check fails without the change in some way that it does not with it.
    pub fn shows_a_fix(&self) -> bool {
        let passes_only_now =
            self.with_change.exited_with_zero() && self.without_change.as_ref().is_some_and(Run::has_failed);
        passes_only_now || !self.fixed().is_empty()
    }

    fn fixed(&self) -> Vec<Failure> {
        self.without_change.as_ref().map(|run| run.findings.new_since(&self.with_change.findings)).unwrap_or_default()
    }

    fn broke_the_build(&self) -> bool {
        let ran_nothing = self
            .without_change
            .as_ref()
            .is_some_and(|run| run.findings.passed_count() + run.findings.failed_count() == 0);
        ran_nothing && self.fixed().iter().any(|failure| !failure.is_test)
    }

    fn names_every_failure(&self) -> bool {
        self.without_change.as_ref().is_some_and(|run| {
            let names_some = run.findings.failures.iter().any(|failure| failure.is_test);
            !run.has_failed() || (names_some && !run.findings.is_partial)
        })
    }
}

impl AddedTest {
    /// Whether the failure is of this test's file as a whole, which could not be compiled or imported.
    fn is_whole_file(&self, failure: &Failure) -> bool {
        let stem = Path::new(&self.path).file_stem().unwrap_or_default().to_string_lossy();
        let last_part = failure.name.rsplit("::").next().unwrap_or_default();
        let names_a_test = self.neighbours.iter().any(|name| *name != *stem && names_test(last_part, name));
        names_test(&failure.name, &stem) && (!failure.is_test || !names_a_test)
    }
}
