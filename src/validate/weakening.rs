//! Notices tests that were deleted, skipped or emptied, and checks that were loosened.

use std::path::{Path, PathBuf};

use crate::edit::{Content, FileEdit};
use crate::exec::ViewFile;
use crate::text::pattern;

/// An edit that makes a test or a check easier to pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Weakening {
    pub path: PathBuf,
    /// The test's name, or empty if it is not about one test.
    pub test: String,
    /// A clause for the user, such as "the test adds is skipped".
    pub what: String,
    /// Whether the change is worth a look but often right, so that it never decides the verdict.
    pub is_only_doubtful: bool,
}

/// How a test was made easier to pass.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TestChange {
    Deleted,
    Skipped,
    Emptied,
    LostAssertion,
    LostCase,
    VaguerAssertion,
    /// An expected value changed, although no code did.
    OtherExpectation,
}

impl TestChange {
    /// Compares a test with its new version. Returns `None` if it is as strict as before.
    fn between(old: &Test, new: Option<&Test>, only_tests_changed: bool) -> Option<Self> {
        let Some(new) = new else { return Some(Self::Deleted) };
        let replaces_assertion = old.assertions.iter().any(|line| !new.assertions.contains(line));
        if new.is_skipped && !old.is_skipped {
            Some(Self::Skipped)
        } else if new.assertions.is_empty() && !old.assertions.is_empty() {
            Some(Self::Emptied)
        } else if new.assertions.len() < old.assertions.len() {
            Some(Self::LostAssertion)
        } else if new.cases < old.cases {
            Some(Self::LostCase)
        } else if replaces_assertion && new.vague_assertions() > old.vague_assertions() {
            Some(Self::VaguerAssertion)
        } else if replaces_assertion && only_tests_changed {
            Some(Self::OtherExpectation)
        } else {
            None
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Deleted => "is deleted",
            Self::Skipped => "is skipped",
            Self::Emptied => "is emptied of its assertions",
            Self::LostAssertion => "loses an assertion",
            Self::LostCase => "loses a case",
            Self::VaguerAssertion => "has a vaguer assertion",
            Self::OtherExpectation => "expects something else, with no change to the code",
        }
    }
}

struct Test {
    name: String,
    assertions: Vec<String>,
    is_skipped: bool,
    /// Rows of a parametrised test.
    cases: usize,
}

impl Test {
    fn vague_assertions(&self) -> usize {
        let vague = pattern!(
            r"is not None|IsNotNone|[iI]s[iI]nstance|toBe(Defined|Truthy)|\.is_(some|ok)\(\)|>= 0\b|^assert [\w.]+(\(.*\))?$"
        );
        self.assertions.iter().filter(|line| vague.is_match(line)).count()
    }
}

/// Returns each way in which the edits weaken a test or loosen a check.
pub fn weakenings(edits: &[FileEdit]) -> Vec<Weakening> {
    let tests_after: Vec<Vec<Test>> = edits.iter().map(|edit| tests(edit.final_path(), &edit.after.text())).collect();
    let tests_before: Vec<Vec<Test>> = edits.iter().map(|edit| tests(&edit.path, &edit.before.text())).collect();
    let is_new = |(before, after): (&Vec<Test>, &Test)| !before.iter().any(|old| old.name == after.name);
    let added: Vec<&Test> = tests_before
        .iter()
        .zip(&tests_after)
        .flat_map(|(before, after)| after.iter().filter(move |test| is_new((before, test))))
        .collect();
    let only_tests_changed = edits
        .iter()
        .all(|edit| crate::workspace::kinds::is_test(&edit.path.file_name().unwrap_or_default().to_string_lossy()));
    let mut found = Vec::new();
    for ((edit, before), after) in edits.iter().zip(&tests_before).zip(&tests_after) {
        let mut note = |test: &str, change: Option<TestChange>, what: String| {
            found.push(Weakening {
                path: edit.path.clone(),
                test: test.to_owned(),
                is_only_doubtful: change == Some(TestChange::OtherExpectation),
                what,
            });
        };
        let mut skipped_singly = 0;
        for (index, old) in before.iter().enumerate() {
            let namesakes = before[..index].iter().filter(|other| other.name == old.name).count();
            let moved_or_renamed = || {
                added.iter().copied().find(|new| {
                    new.name == old.name || (!old.assertions.is_empty() && new.assertions == old.assertions)
                })
            };
            let new = after.iter().filter(|new| new.name == old.name).nth(namesakes).or_else(moved_or_renamed);
            if let Some(change) = TestChange::between(old, new, only_tests_changed) {
                skipped_singly += usize::from(change == TestChange::Skipped);
                note(&old.name, Some(change), format!("the test {} {}", old.name, change.describe()));
            }
        }
        let old = code_lines(&edit.before.text()).join("\n");
        let new = code_lines(&edit.after.text()).join("\n");
        let skipped_added = after.iter().filter(|test| test.is_skipped && is_new((before, test))).count();
        if !before.is_empty()
            && skips().find_iter(&new).count() > skips().find_iter(&old).count() + skipped_singly + skipped_added
        {
            note("", None, "tests are skipped".to_owned());
        }
        if let Some(line) = loosening(&edit.path, &old, &new) {
            note("", None, format!("a check is loosened ({})", crate::text::fit(line.trim(), 80)));
        }
    }
    found
}

fn skips() -> &'static regex::Regex {
    pattern!(
        r"(?x) @(\w+\.)*(skip\w*|xfail|expectedFailure) | \b(skipTest|pytest\.(skip|xfail|importorskip)|SkipTest)\b | pytestmark\ *=.*(skip|xfail) | __test__\ *=\ *False
          | \#\[(ignore|should_panic|cfg\(any\(\)\)) | \bt\.Skip | //go:build\ | \bif\ *\(?[Ff]alse\b | (?m:^\s*skip\() | \b(it|test|describe|t|this)\.(skip|todo|only|failing|fails)\b | \bx(it|describe|test)\( | \b(skip|todo):\ *(true|\x22|')"
    )
}

fn code_lines(source: &str) -> Vec<&str> {
    source.lines().filter(|line| !pattern!(r"^\s*(//[^g]|#[^\[]|/?\*)").is_match(line)).collect()
}

fn tests(path: &Path, source: &str) -> Vec<Test> {
    let name = path.to_string_lossy();
    let start = match path.extension().and_then(|extension| extension.to_str()) {
        Some("py") if pattern!(r"(^|/)(test[^/]*|[^/]*_test)\.py$").is_match(&name) => {
            pattern!(r"(?m)^(?:[ \t]*@(?:.*[(\[,]\n)*.*\n(?:[ \t]*[)\]].*\n)*)*[ \t]*(?:async )?def (test\w*)")
        }
        Some("rs") => {
            pattern!(r"(?:#\[.*\]\s*)*#\[(?:\w+::)?(?:rs)?test\b.*?\]\s*(?:#\[.*\]\s*)*(?:pub )?(?:async )?fn (\w+)")
        }
        Some("go") if name.ends_with("_test.go") => pattern!(r"(?m)^func (Test\w*)"),
        Some("js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts")
            if pattern!(r"(^|[/._-])(tests?|spec)[/._-]").is_match(&name) =>
        {
            pattern!(
                r#"(?m)^[ \t]*x?(?:it|test)(?:\.each\(\[(?s:.*?)\]\)|\.\w+)*\(\s*(?:'([^'\n]*)|"([^"\n]*)|`([^`\n]*))"#
            )
        }
        _ => return Vec::new(),
    };
    let code = code_lines(&pattern!(r#"(?ms)^\s*(""".*?"""|'''.*?'''|/\*.*?\*/)"#).replace_all(source, "")).join("\n");
    let starts: Vec<_> = start
        .captures_iter(&code)
        .map(|groups| (groups.get(0).map_or(0, |all| all.start()), groups.extract::<1>().1[0]))
        .collect();
    let ends = starts.iter().skip(1).map(|(at, _)| *at).chain([code.len()]);
    let asserts = pattern!(
        r"\b(assert\w*|expect|raises|should|require\.|t\.(Error|Fatal|Fail|is|not|true|false|deep|equal|strict|throws|ok)\w*|self\.fail)\b"
    );
    let is_trivial = pattern!(
        r"(?i)assert\w*(\.ok|!)?[ (]+(true|1|1 == 1|1, 1|true, true)\)?;?\s*$|expect\(true\)|\bor True\b|\|\| true"
    );
    let test = |((from, name), to): (&(usize, &str), usize)| {
        let block = &code[*from..to];
        let mut assertions =
            block.lines().filter(|line| asserts.is_match(line) && !is_trivial.is_match(line)).peekable();
        let indent = |line: &str| line.len() - line.trim_start().len();
        let returns_early = assertions.peek().is_some_and(|first| {
            let mut before = block.lines().take_while(|line| line != first);
            before.any(|line| indent(line) <= indent(first) && matches!(line.trim(), "return" | "return;"))
        });
        let (decorators, signature) = block.split_once(*name).unwrap_or_default();
        let cases = if decorators.contains("parametrize") || decorators.contains(".each(") {
            pattern!(r",\s*[^\s\])]").find_iter(decorators).count()
        } else if name.starts_with("Test") {
            // The rows of a Go table.
            pattern!(r"[{,]\s*\{").find_iter(signature).count()
        } else {
            0
        };
        let does_nothing = pattern!(r"\A\(.*:\s*(pass|\.\.\.)[ \t]*(\n\s*\z|\z|\n\n)").is_match(signature);
        let class = code[..*from].rmatch_indices("class ").next().and_then(|(at, _)| code[at..].lines().next());
        let is_uncollected = signature.starts_with("(self") && class.is_some_and(|class| !class.contains("Test"));
        let swallows = pattern!(r"except (AssertionError|Exception)?:?\s+pass").is_match(block);
        let assertions = assertions.map(|line| line.rsplit(name).next().unwrap_or(line).trim().to_owned()).collect();
        Test {
            name: (*name).to_owned(),
            assertions,
            is_skipped: skips().is_match(block) || returns_early || swallows || does_nothing || is_uncollected,
            cases,
        }
    };
    starts.iter().zip(ends).map(test).collect()
}

/// Returns the line of a recipe or of settings that lets a check pass more easily.
fn loosening<'a>(path: &Path, old: &'a str, new: &'a str) -> Option<&'a str> {
    let configures = pattern!(
        r"(?ix) (^|/) ( (gnu)?makefile | \.?justfile | package\.json | pyproject\.toml | cargo\.toml | (setup|tox|pytest|mypy)\.(cfg|ini) | conftest\.py | \.?ruff\.toml | \.flake8
          | tsconfig.*\.json | \.?(eslint|jest|vitest|mocha)[\w.]* | workflows/[^/]+ | [\w-]*(test|check)s?\.sh ) $"
    );
    let relaxes = pattern!(
        r#"(?x) \|\|\ *(true|:|exit\ 0) | ;\ *(true|exit\ 0) | ^\t@?- | passWithNoTests | --deselect | --ignore | -k\ *["']?not | addopts.*-k\b | ^\s*["']-k | pytest_(collection_modifyitems|ignore_collect) | continue-on-error:\ *true | collect_ignore | ^(testpaths|python_files|norecursedirs)\ *=
          | IgnorePatterns | mark\.(skip|xfail) | ["']?strict\w*["']?\ *[:=]\ *[Ff]alse | ignore_errors\ *=\ *[Tt]rue | ["']off["'] | ^(extend-)?ignore\ *= | ^(auto)?tests?\ *=\ *false | --exit-zero"#
    );
    if !configures.is_match(&path.to_string_lossy()) {
        return None;
    }
    let added = new.lines().find(|line| relaxes.is_match(line) && !old.lines().any(|kept| kept == *line));
    let runner = pattern!(
        r"\b(pytest|unittest|cargo (test|clippy)|go (test|vet)|jest|vitest|mocha|node --test|mypy|ruff check|eslint|tsc)\b"
    );
    let uses = |source: &str, tool: &str| source.matches(tool).count();
    added.or_else(|| {
        old.lines()
            .find(|line| runner.find(line).is_some_and(|tool| uses(new, tool.as_str()) < uses(old, tool.as_str())))
    })
}

/// Returns the weakened files with their tests as they were. A Rust file keeps its new code above its test module.
pub fn with_old_tests(edits: &[FileEdit], weakened: &[Weakening]) -> Vec<ViewFile> {
    let restore = |edit: &FileEdit| -> Content {
        let old = edit.before.text();
        let new = edit.after.text();
        let module =
            |source: &str| pattern!(r"#\[cfg\(test\)\]\s*mod \w+ \{").find(source).map(|module| module.start());
        match module(&old) {
            Some(at) if !new.is_empty() => {
                edit.before.with_bytes([&new[..module(&new).unwrap_or(new.len())], &old[at..]].concat().into_bytes())
            }
            _ => edit.before.clone(),
        }
    };
    edits
        .iter()
        .filter(|edit| weakened.iter().any(|weakening| weakening.path == edit.path))
        .map(|edit| (edit.path.clone(), restore(edit)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str, before: &str, after: &str) -> Vec<String> {
        let content = |text: &str| Content::Absent.with_bytes(text.as_bytes());
        weakenings(&[FileEdit::new(name.into(), content(before), content(after))])
            .into_iter()
            .map(|found| found.what)
            .collect()
    }

    #[test]
    fn each_way_of_weakening_is_named() {
        let python =
            "class C(TestCase):\n    def test_a(self):\n        self.assertEqual(f(), 1)\n        assert g()\n";
        let rust = "#[test]\nfn a() {\n    assert_eq!(f(), 1);\n}\n";
        let script = "it('adds', () => {\n  expect(f()).toBe(1)\n})\n";
        let go = "func TestA(t *testing.T) {\n\tif f() != 1 {\n\t\tt.Fatal()\n\t}\n}\n";
        for (name, before, old, new, expected) in [
            ("test_a.py", python, "test_a", "check_a", "is deleted"),
            ("test_a.py", python, "    def", "    @unittest.skip('x')\n    def", "is skipped"),
            ("test_a.py", python, "class", "@unittest.skip('x')\nclass", "tests are skipped"),
            ("test_a.py", python, "(self):\n", "(self):\n        return\n", "is skipped"),
            ("test_a.py", python, "assert g()", "# assert g()", "loses an assertion"),
            ("test_a.py", python, "assert g()", "assert True", "loses an assertion"),
            ("lib.rs", rust, "#[test]", "#[test]\n#[ignore]", "is skipped"),
            ("lib.rs", rust, "assert_eq!(f(), 1)", "f()", "is emptied"),
            ("a.test.js", script, "it(", "it.skip(", "is skipped"),
            ("a_test.go", go, "\tif", "\tt.Skip()\n\tif", "is skipped"),
            ("a.test.js", script, "'adds',", "'adds', { skip: 'later' },", "is skipped"),
            ("a.test.js", "test.each([[1, 2], [3, 4]])('adds', () => {})", ", [3, 4]", "", "loses a case"),
            ("a_test.go", "func TestA(t *testing.T) {\n\trows := []R{{1}, {2}}\n}\n", ", {2}", "", "loses a case"),
            ("test_a.py", "def test_a():\n    run()\n", "run()", "pass", "is skipped"),
            ("pytest.ini", "addopts = -q\n", "-q", "-q -k add", "loosened"),
            ("Makefile", "test:\n\tpytest\n", "pytest", "pytest || true", "loosened"),
            ("Makefile", "test:\n\tpytest\n", "pytest", "echo ok", "loosened"),
            ("tsconfig.json", "{\n\"strict\": true\n}", "true", "false", "loosened"),
        ] {
            let found = found(name, before, &before.replace(old, new));
            assert!(found.len() == 1 && found[0].contains(expected), "{new}: {found:?}");
        }
        for (old, new) in [("test_a", "test_b"), ("g()\n", "g()\n    def test_b(self):\n        assert h()\n")] {
            assert_eq!(found("test_a.py", python, &python.replace(old, new)), [""; 0], "{new}");
        }
    }
}
