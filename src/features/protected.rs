//! The files and recipes that decide whether a feature passes, and that its developer therefore may not change.

use std::collections::BTreeMap;
use std::path::Path;

use super::list::FeatureList;
use super::{GUIDELINES_FILE, INIT_SCRIPT, NOTES_FILE};
use crate::edit::{Content, FileEdit};
use crate::text::pattern;
use crate::validate;
use crate::workspace::kinds;

/// The plan and its record. No role may edit these while it works on a feature.
pub const PLAN_FILES: [&str; 4] = [".ai", INIT_SCRIPT, GUIDELINES_FILE, NOTES_FILE];

/// Whether a path in the workspace is one of the plan's files, or lies in its folder.
pub fn is_plan_file(name: &str) -> bool {
    PLAN_FILES.iter().any(|path| Path::new(name).starts_with(path))
}

/// The test files and test scripts that the list's test cases name, except those that `own_edits` have created.
pub fn test_files(root: &Path, list: &FeatureList, own_edits: &[FileEdit]) -> Vec<String> {
    let mut files = Vec::new();
    for word in list.all_tests().flat_map(|test| test.split([' ', ';', ':', '"', '\''])) {
        let Some(name) = file_named_by(root, word) else { continue };
        let is_own = own_edits.iter().any(|edit| edit.path == root.join(&name) && edit.before == Content::Absent);
        if looks_like_test(&name) && !is_own {
            files.push(name);
        }
    }
    files
}

/// Finds a plan file or one of `test_files` among `changed_files`.
///
/// The permission rules forbid such a change, but a script can still make it where the sandbox cannot mount files
/// read-only.
pub fn find_changed<'a>(changed_files: &'a [String], test_files: &[String]) -> Option<&'a String> {
    changed_files.iter().find(|name| is_plan_file(name) || test_files.contains(name))
}

/// For each test case that is a make target, a just recipe or a package script, the steps that it runs at present.
pub fn recipes(root: &Path, list: &FeatureList) -> BTreeMap<String, String> {
    let mut recipes = BTreeMap::new();
    for test in list.all_tests() {
        if pattern!(r"^(make|just|npm|pnpm|yarn|bun) [\w :.-]+$").is_match(test)
            && let Some(steps) = validate::recipe(root, test)
            // The placeholder that `npm init` writes is there to be replaced.
            && !steps.contains("no test specified")
        {
            recipes.insert(test.clone(), steps);
        }
    }
    recipes
}

/// Describes a step that was dropped from one of `earlier_recipes`, or rewritten. Adding steps is allowed.
pub fn find_dropped_step(root: &Path, earlier_recipes: &BTreeMap<String, String>) -> Option<String> {
    for (test, earlier_steps) in earlier_recipes {
        let steps = validate::recipe(root, test).unwrap_or_default();
        if let Some(dropped) = earlier_steps.lines().find(|step| !steps.contains(step)) {
            return Some(format!("the test case `{test}` no longer runs `{dropped}`; put that back"));
        }
    }
    None
}

/// The file that a word of a command names, as a path or as a Python module such as `tests.test_app`.
fn file_named_by(root: &Path, word: &str) -> Option<String> {
    let as_path = word.trim_start_matches("./").to_owned();
    let as_python_module = word.replace('.', "/") + ".py";
    [as_path, as_python_module].into_iter().find(|name| root.join(name).is_file())
}

fn looks_like_test(name: &str) -> bool {
    kinds::is_test(name)
        || pattern!(r"(?i)(^|/)(run[_-]?)?(tests?|spec|checks?|verify|accept(ance)?|smoke|e2e)([/_.-]|\d)")
            .is_match(name)
}
