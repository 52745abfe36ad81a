//! Which probes a hunk needs. The tests in `tests/` run such probes through each language's real tools.

use std::path::Path;

use super::hunks::{Marks, ProbePlan};
use crate::config::Home;
use crate::edit::{Content, FileEdit};
use crate::lang;
use crate::protocol::HunkState;
use crate::text::pattern;
use crate::workspace::Workspace;

fn plan(name: &str, old: &str, new: &str) -> ProbePlan {
    let workspace = Workspace::new(Path::new("/project"), &[], &Home::at(Path::new("/state")));
    let content = |text: &str| Content::Absent.with_bytes(text.as_bytes());
    ProbePlan::new(&workspace, &[FileEdit::new(workspace.root.join(name), content(old), content(new))], "/marks")
}

/// Returns the state of the change's one hunk, if every probe runs but those on a line that says `never`.
fn state(name: &str, old: &str, new: &str) -> HunkState {
    let plan = plan(name, old, new);
    let probed = plan.files().first().map(|(_, content)| content.text()).unwrap_or_default();
    let reached = probed.lines().filter(|line| !line.contains("never"));
    let left =
        reached.flat_map(|line| pattern!(r"/marks/(\d+)").captures_iter(line)).map(|mark| mark[1].parse().unwrap());
    let [hunk] = &plan.read(&Marks { left: left.collect(), doubt: None })[..] else { panic!("not one hunk") };
    hunk.state
}

/// Each has a statement that gives `OLD`.
const SAMPLES: &[(&str, &str)] = &[
    ("a.py", "def f(x):\n    if x:\n        return OLD\n"),
    ("a.js", "function f(x) {\n  if (x)\n    return OLD\n}\n"),
    ("a.ts", "export const f = (x: number) =>\n  OLD;\n"),
    ("a.tsx", "function f() {\n  return <b>{OLD}</b>;\n}\n"),
    ("a.go", "package a\n\nfunc f() int {\n\treturn OLD\n}\n"),
    ("a.rs", "fn f(x: u8) -> u8 {\n    match x {\n        _ => OLD,\n    }\n}\n"),
    ("a.c", "int f(int x) {\n    if (x)\n        return OLD;\n}\n"),
    ("A.java", "class A {\n    int f() {\n        return OLD;\n    }\n}\n"),
    ("a.rb", "def f(x)\n  OLD\nend\n"),
    ("a.php", "<?php\nfunction f($x) {\n    return OLD;\n}\n"),
    ("a.sh", "f() {\n  echo OLD\n}\n"),
];

#[test]
fn a_changed_statement_is_exercised_only_if_its_probe_runs() {
    for (name, source) in SAMPLES {
        assert_eq!(state(name, source, &source.replace("OLD", "always")), HunkState::Exercised, "{name}");
        assert_eq!(state(name, source, &source.replace("OLD", "never")), HunkState::Untested, "{name}");
    }
}

#[test]
fn probed_code_still_parses() {
    for (name, source) in SAMPLES.iter().filter(|(name, _)| *name != "a.c") {
        let probed = plan(name, source, &source.replace("OLD", "always")).files()[0].1.text();
        assert!(!lang::parse(Path::new(name), &probed).unwrap().root_node().has_error(), "{probed}");
    }
}

#[test]
fn one_statement_that_never_runs_makes_its_hunk_untested() {
    let new = "def f(x):\n    y = 2\n    if x:\n        never()\n";
    assert_eq!(state("a.py", "def f(x):\n    y = 1\n", new), HunkState::Untested);
}

#[test]
fn comments_docstrings_and_layout_are_not_code() {
    let new = "def f(x):\n    '''Adds.'''\n    # Why.\n    return g(\n        x,\n        \"a\",\n    )\n";
    assert_eq!(state("a.py", "def f(x):\n    return g(x, 'a')\n", new), HunkState::NotCode);
}

#[test]
fn a_change_of_indentation_in_python_is_code() {
    assert_eq!(state("a.py", "if x:\n    a()\nnever()\n", "if x:\n    a()\n    never()\n"), HunkState::Untested);
}

#[test]
fn a_deletion_is_judged_by_the_statement_beside_it() {
    assert_eq!(state("a.py", "def f():\n    a()\n    never()\n", "def f():\n    never()\n"), HunkState::Untested);
}

#[test]
fn a_constant_is_exercised_through_a_statement_that_uses_it() {
    let old = "const RATE: u8 = 1;\n\nfn f() -> u8 {\n    RATE\n}\n";
    assert_eq!(state("a.rs", old, &old.replace('1', "2")), HunkState::Exercised);
}

#[test]
fn a_file_of_another_kind_is_unknown() {
    assert_eq!(state("rates.json", "[1]\n", "[2]\n"), HunkState::Unknown);
}

#[test]
fn a_missing_mark_proves_nothing_after_a_doubtful_run() {
    let marks = Marks { left: Default::default(), doubt: Some("it did not build".to_owned()) };
    assert_eq!(plan("a.py", "a()\n", "b()\n").read(&marks)[0].state, HunkState::Unknown);
}

#[test]
fn each_changed_declaration_needs_a_use_that_ran() {
    let old = "#define A 1\n#define B 1\nint f(void) { return A; }\nint never(void) { return B; }\n";
    assert_eq!(state("a.c", old, &old.replace('1', "2")), HunkState::Unknown);
}

#[test]
fn a_deleted_function_is_not_exercised_by_its_neighbours() {
    assert_eq!(state("a.py", "def f():\n    a()\nb()\n", "b()\n"), HunkState::Unknown);
}

#[test]
fn a_source_file_that_is_not_text_keeps_its_hunk() {
    assert_eq!(state("a.js", "", "f('\0')\n"), HunkState::Unknown);
}
