//! Narrows a test command to the tests near a change, where its runner allows that.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{Check, quote, read_or_empty};
use crate::text::pattern;
use crate::workspace::{Workspace, kinds};

const MAX_TEST_FILES: usize = 2000;
/// With more near tests than this, the whole suite is run.
const MAX_ARGUMENTS: usize = 12;

struct TestFile {
    /// Relative to the check's folder.
    path: String,
    source: String,
}

/// Returns the check limited to the tests near the changed files, or `None` if only the whole suite will do.
pub fn narrowed(workspace: &Workspace, check: &Check, changed: &[PathBuf]) -> Option<Check> {
    let changed: Vec<&str> =
        changed.iter().filter_map(|path| path.strip_prefix(&check.folder).ok()?.to_str()).collect();
    let invocation = check.invocation();
    let mut command = check.command.clone();
    let paths = if invocation.starts_with("go test") {
        command = command.strip_suffix(" ./...")?.to_owned();
        changed.iter().map(|file| go_package(&check.folder, file)).collect::<Option<_>>()?
    } else if runs_whole_suite("(pytest|-m unittest)", invocation) {
        near_tests(workspace, &check.folder, &changed, pattern!(r"(^|/)(tests?|test_[^/]*|[^/]*_test)\.py$"))?
    } else if runs_whole_suite("(jest|vitest( run)?)", invocation)
        || runs_whole_suite("^(jest|vitest( run)?)", check.steps())
    {
        if invocation.starts_with("npm") {
            command += " --";
        }
        near_tests(workspace, &check.folder, &changed, pattern!(r"\.(test|spec)\.[cm]?[jt]sx?$"))?
    } else {
        return None;
    };
    if paths.is_empty() || paths.len() > MAX_ARGUMENTS || paths.iter().any(|path| path.starts_with('-')) {
        return None;
    }
    for path in paths {
        command = format!("{command} {}", quote(&path));
    }
    Some(Check { command, ..check.clone() })
}

/// Whether `command` ends in the runner with nothing but options after it.
fn runs_whole_suite(runner: &str, command: &str) -> bool {
    Regex::new(&format!(r"{runner}( --?[a-z][\w-]*(=\S+)?)*$")).is_ok_and(|runner| runner.is_match(command))
}

fn go_package(folder: &Path, file: &str) -> Option<String> {
    if !file.ends_with(".go") || !folder.join(file).exists() {
        return None;
    }
    Some(format!("./{}", Path::new(file).parent()?.to_str()?))
}

/// Returns the test files for all the changed files, or `None` if those of some file cannot be told.
fn near_tests(workspace: &Workspace, folder: &Path, changed: &[&str], is_test: &Regex) -> Option<BTreeSet<String>> {
    let entries = workspace.walker(folder).build().flatten();
    let paths = entries.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    let tests: Vec<TestFile> = paths
        .filter(|path| is_test.is_match(path))
        .take(MAX_TEST_FILES)
        .map(|path| TestFile { source: read_or_empty(&folder.join(&path)), path })
        .collect();
    let mut near = BTreeSet::new();
    for file in changed {
        if is_test.is_match(file) {
            near.insert((*file).to_owned());
        } else {
            near.extend(tests_of_module(folder, file, &tests)?);
        }
    }
    Some(near)
}

/// Returns the tests that are named after a source file or import it, or `None` if they may not be all that use it.
fn tests_of_module(folder: &Path, file: &str, tests: &[TestFile]) -> Option<Vec<String>> {
    let module = Path::new(file).file_stem()?.to_str()?;
    if kinds::is_test(file) || ["__init__", "index"].contains(&module) {
        return None;
    }
    let module = regex::escape(module);
    let named = Regex::new(&format!(r"(^|[/_]){module}[._][^/]*$|(^|/)tests?_{module}/")).ok()?;
    let imports = Regex::new(&format!(r"(?m)^.*\b(import|from|require)\b.*\b{module}\b")).ok()?;
    // Tests reach a re-exported module through its package, so their imports do not show which of them use it.
    let is_reexported = ["__init__.py", "index.js", "index.ts"]
        .iter()
        .any(|index| imports.is_match(&read_or_empty(&folder.join(file).with_file_name(index))));
    if is_reexported && !tests.iter().any(|test| named.is_match(&test.path)) {
        return None;
    }
    let near = tests.iter().filter(|test| named.is_match(&test.path) || imports.is_match(&test.source));
    let near: Vec<String> = near.map(|test| test.path.clone()).collect();
    if near.is_empty() { None } else { Some(near) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Home;

    /// Narrows pytest after a change to a re-exported module, which the named test reaches through its package.
    fn narrowed_with(test: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let files = [
            ("shop/__init__.py", "from .rates import RATE\n"),
            ("shop/rates.py", "RATE = 1\n"),
            ("shop/testing.py", "from . import rates\n"),
            ("tests/test_other.py", "from shop import rates\n"),
            (test, "import shop\n"),
        ];
        for (name, text) in files {
            std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            std::fs::write(root.join(name), text).unwrap();
        }
        let workspace = Workspace::new(&root, &[], &Home::at(Path::new("/state")));
        let check = Check::from_user(&workspace, "python3 -m pytest");
        narrowed(&workspace, &check, &[root.join("shop/rates.py")]).map(|check| check.command)
    }

    #[test]
    fn a_test_in_a_folder_named_after_the_module_is_near() {
        let command = narrowed_with("tests/test_rates/test_a.py").unwrap();
        assert_eq!(command, "python3 -m pytest tests/test_other.py tests/test_rates/test_a.py");
    }

    #[test]
    fn a_reexported_module_with_no_test_of_its_name_needs_the_whole_suite() {
        assert_eq!(narrowed_with("tests/test_a.py"), None);
    }
}
