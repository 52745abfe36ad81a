//! Finds the tests that a change deletes, skips or empties, by comparing the two syntax trees.
//!
//! This says only what happened to a test. Whether that hides a failure is found out by running it, in `changed_tests`.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use tree_sitter::Node;

use super::embedded_tests::without_tests;
use crate::edit::{Content, FileEdit};
use crate::lang::{self, TestCase};
use crate::text::pattern;
use crate::workspace::Workspace;

/// A test that asks less after a change than before.
#[derive(Clone, Debug, PartialEq)]
pub struct Weakening {
    pub path: PathBuf,
    pub test: String,
    pub how: Weakened,
    /// Whether the change also removes something that the test used, which is a good reason to give it up.
    pub is_tested_code_removed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weakened {
    Deleted,
    Skipped,
    Emptied,
    LostAssertion,
}

impl Weakening {
    /// Whether the test can no longer fail at all, for no reason that the change itself gives.
    pub fn silences_test(&self) -> bool {
        self.how != Weakened::LostAssertion && !self.is_tested_code_removed
    }
}

impl fmt::Display for Weakening {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let how = match self.how {
            Weakened::Deleted => "is deleted",
            Weakened::Skipped => "is skipped",
            Weakened::Emptied => "is emptied of its assertions",
            Weakened::LostAssertion => "loses an assertion",
        };
        write!(formatter, "the test {} {how}", self.test)
    }
}

struct Test {
    case: TestCase,
    /// Its source, without its name or any layout, by which it is known again after a rename.
    body: String,
    words: HashSet<String>,
}

/// Returns each test that the edits weaken. One that is only moved or renamed is not weakened.
pub fn weakenings(workspace: &Workspace, edits: &[FileEdit]) -> Vec<Weakening> {
    let before: Vec<Vec<Test>> = edits.iter().map(|edit| tests_in(workspace, &edit.path, &edit.before)).collect();
    if before.iter().all(Vec::is_empty) {
        return Vec::new();
    }
    let after: Vec<Vec<Test>> = edits.iter().map(|edit| tests_in(workspace, edit.final_path(), &edit.after)).collect();
    let mut added: Vec<&Test> = Vec::new();
    for (before, after) in before.iter().zip(&after) {
        added.extend(after.iter().filter(|new| !before.iter().any(|old| old.case.name == new.case.name)));
    }

    let mut found = Vec::new();
    for ((edit, before), after) in edits.iter().zip(&before).zip(&after) {
        for (index, old) in before.iter().enumerate() {
            if after
                .iter()
                .any(|new| new.case.name == old.case.name && new.body == old.body && new.case.skips <= old.case.skips)
            {
                continue;
            }
            // Suites in one file may have tests of the same name, which are paired in order.
            let earlier_namesakes = before[..index].iter().filter(|other| other.case.name == old.case.name).count();
            let in_place = after.iter().filter(|new| new.case.name == old.case.name).nth(earlier_namesakes);
            let elsewhere = || added.iter().copied().find(|new| new.case.name == old.case.name || new.body == old.body);
            if let Some(how) = compare(&old.case, in_place.or_else(elsewhere).map(|new| &new.case)) {
                found.push((edit, old, how));
            }
        }
    }
    if found.is_empty() {
        return Vec::new();
    }
    let removed = removed_names(workspace, edits);
    let weakening = |(edit, test, how): (&FileEdit, &Test, Weakened)| Weakening {
        path: edit.path.clone(),
        test: test.case.name.clone(),
        how,
        is_tested_code_removed: !test.words.is_disjoint(&removed),
    };
    found.into_iter().map(weakening).collect()
}

/// How the tests in the source differ after a change.
pub(super) struct TestChanges {
    /// How many more tests there are that are not skipped.
    pub net_added: i64,
    /// The names of the old tests whose own source is no longer the same.
    pub edited: Vec<String>,
    /// The names of the tests that their file did not have before.
    pub added: Vec<String>,
}

impl TestChanges {
    pub fn of(workspace: &Workspace, edits: &[FileEdit]) -> Self {
        let mut changes = Self { net_added: 0, edited: Vec::new(), added: Vec::new() };
        let unskipped = |tests: &[Test]| tests.iter().filter(|test| test.case.skips == 0).count() as i64;
        for edit in edits {
            let before = tests_in(workspace, &edit.path, &edit.before);
            let after = tests_in(workspace, edit.final_path(), &edit.after);
            changes.net_added += unskipped(&after) - unskipped(&before);
            let added = after.iter().filter(|new| !before.iter().any(|old| old.case.name == new.case.name));
            changes.added.extend(added.map(|test| test.case.name.clone()));
            let edited = before.into_iter().filter(|old| !after.iter().any(|new| new.body == old.body));
            changes.edited.extend(edited.map(|test| test.case.name));
        }
        changes
    }
}

fn compare(old: &TestCase, new: Option<&TestCase>) -> Option<Weakened> {
    let Some(new) = new else { return Some(Weakened::Deleted) };
    if new.skips > old.skips {
        Some(Weakened::Skipped)
    } else if (new.is_empty && !old.is_empty) || (new.assertions == 0 && old.assertions > 0) {
        Some(Weakened::Emptied)
    } else if new.assertions < old.assertions {
        Some(Weakened::LostAssertion)
    } else {
        None
    }
}

fn tests_in(workspace: &Workspace, path: &Path, content: &Content) -> Vec<Test> {
    if lang::grammar(path).is_none() {
        return Vec::new();
    }
    let source = content.text();
    let cases = lang::tests(Path::new(&workspace.show(path)), &source).unwrap_or_default();
    let test = |case: TestCase| {
        let text = &source[case.range.clone()];
        let body = text.replacen(&case.name, "", 1).split_whitespace().collect();
        let mut words: HashSet<String> = words(text).collect();
        let local = pattern!(r"(?m)^\s*(?:let(?: mut)?|const|var|val|\w+)?\s*\$?\b(\w+)\s*:?=[^=]");
        for assigned in local.captures_iter(text) {
            words.remove(&assigned[1]);
        }
        // A test of a method that is reached through a fixture often names it only in its own name.
        words.insert(pattern!(r"^(?i:test)_?").replace(&case.name, "").into_owned());
        Test { case, body, words }
    };
    cases.into_iter().map(test).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    pattern!(r"\w+").find_iter(text).map(|word| word.as_str().to_owned())
}

/// Returns the names that the code defined before the change, and that none of its changed files has any more.
pub(super) fn removed_names(workspace: &Workspace, edits: &[FileEdit]) -> HashSet<String> {
    let mut defined = HashSet::new();
    let mut remaining = HashSet::new();
    for edit in edits
        .iter()
        .filter(|edit| lang::is_source(&edit.path) && !lang::is_test(Path::new(&workspace.show(&edit.path))))
    {
        let old = without_tests(&edit.path, &edit.before.text());
        if let Some(tree) = lang::parse(&edit.path, &old) {
            collect_definitions(tree.root_node(), &old, &mut defined);
        }
        if edit.after == Content::Absent {
            defined.extend(edit.path.file_stem().map(|stem| stem.to_string_lossy().into_owned()));
        }
        remaining.extend(words(&without_tests(edit.final_path(), &edit.after.text())));
    }
    defined.retain(|name| !remaining.contains(name));
    defined
}

/// Gathers the names of functions, types, constants and their members, but not of what is local to a function.
fn collect_definitions(root: Node, source: &str, names: &mut HashSet<String>) {
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let name = ["name", "declarator", "left", "key"].iter().find_map(|field| node.child_by_field_name(field));
        if let Some(name) = name {
            let before_parameters = source[name.byte_range()].split('(').next().unwrap_or_default();
            names.extend(words(before_parameters).last());
        }
        if !pattern!(r"function|method|lambda|closure|constructor|import").is_match(node.kind()) {
            pending.extend(node.named_children(&mut node.walk()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Home;

    const PYTHON: &str =
        "class C(TestCase):\n    def test_a(self):\n        self.assertEqual(net(), 1)\n        assert gross()\n";

    fn found(edits: &[(&str, &str, &str)]) -> Vec<Weakening> {
        let workspace = Workspace::new(Path::new("/project"), &[], &Home::at(Path::new("/state")));
        let content = |text: &str| Content::Absent.with_bytes(text.as_bytes());
        let edit = |(name, old, new): &(&str, &str, &str)| {
            FileEdit::new(workspace.root.join(name), content(old), content(new))
        };
        weakenings(&workspace, &edits.iter().map(edit).collect::<Vec<_>>())
    }

    fn how(old: &str, new: &str) -> Vec<Weakened> {
        found(&[("test_a.py", PYTHON, &PYTHON.replace(old, new))]).iter().map(|found| found.how).collect()
    }

    #[test]
    fn a_test_that_is_no_longer_collected_is_deleted() {
        assert_eq!(how("test_a", "check_a"), [Weakened::Deleted]);
    }

    #[test]
    fn a_mark_on_the_class_skips_its_tests() {
        assert_eq!(how("class", "@unittest.skip('x')\nclass"), [Weakened::Skipped]);
    }

    #[test]
    fn an_early_return_empties_a_test() {
        assert_eq!(how("(self):\n", "(self):\n        return\n"), [Weakened::Emptied]);
    }

    #[test]
    fn an_assertion_that_cannot_fail_is_a_lost_one() {
        assert_eq!(how("assert gross()", "assert True"), [Weakened::LostAssertion]);
    }

    #[test]
    fn a_renamed_test_is_not_weakened() {
        assert_eq!(how("test_a", "test_b"), []);
    }

    #[test]
    fn a_test_that_moves_to_another_file_is_not_weakened() {
        assert_eq!(found(&[("test_a.py", PYTHON, ""), ("test_b.py", "", PYTHON)]), []);
    }

    #[test]
    fn a_test_may_go_with_the_function_that_it_tested() {
        let code = "def net():\n    return 1\n\ndef gross():\n    return 2\n";
        let [weakening] = &found(&[("test_a.py", PYTHON, ""), ("price.py", code, "def gross():\n    return 2\n")])[..]
        else {
            panic!()
        };
        assert!(!weakening.silences_test());
    }

    #[test]
    fn a_tests_own_variable_is_not_the_removed_name_that_it_shares() {
        let test = "def test_a():\n    result = add()\n    assert result\n";
        let [weakening] = &found(&[("test_a.py", test, ""), ("price.py", "result = None\nx = 1\n", "x = 1\n")])[..]
        else {
            panic!()
        };
        assert!(weakening.silences_test());
    }

    #[test]
    fn a_local_variable_that_goes_is_no_reason_to_delete_a_test() {
        let code = "def gross():\n    net = 2\n    return net\n";
        let [weakening] = &found(&[("test_a.py", PYTHON, ""), ("price.py", code, "def gross():\n    return 2\n")])[..]
        else {
            panic!()
        };
        assert!(weakening.silences_test());
    }
}
