//! Tests check discovery, the result parsers and the sandbox against real tools, which `.ci/run` installs.

use crate::model::*;
use crate::world::*;

/// A project for one tool. It has one failure already, and an edit adds a second.
struct Case {
    files: &'static [(&'static str, &'static str)],
    /// In the first of `files`, the line to replace and its faulty replacement.
    edit: [&'static str; 2],
    /// How the report names each failure.
    old_failure: &'static str,
    new_failure: &'static str,
}

impl Case {
    fn assert_old_and_new_failures_are_told_apart(&self) {
        let world = World::new(&[self.files, &[(".gitignore", "target\nCargo.lock\nnode_modules\n")]].concat());
        let last_check = |run: &Run| run.report()["checks"].as_array().unwrap().last().unwrap().clone();
        let harmless = world.exec(vec![add("notes.txt", "x")], &[]).ends(0, "preexisting_failures");
        has(&last_check(&harmless)["already_failing"], &[self.old_failure]);

        let (file, _) = self.files[0];
        let steps = vec![read(file), replace(file, self.edit[0], self.edit[1])];
        let faulty = world.exec(steps, &["--max-iterations", "0"]).ends(1, "failed");
        has(&last_check(&faulty)["failing"], &[self.new_failure]);
        lacks(&last_check(&faulty)["failing"], &[self.old_failure]);
    }
}

const CHANGE_CONSTANT: [&str; 2] = ["const two = 2", "const two = 3"];

#[test]
#[ignore = "needs cargo"]
fn cargo() {
    let case = Case {
        files: &[
            ("src/lib.rs", "pub const TWO: u8 = 2;\n#[test]\nfn stale() { panic!() }\n"),
            ("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]\n"),
            ("tests/t.rs", "#[test]\nfn fresh() { assert_eq!(a::TWO, 2) }\n"),
        ],
        edit: ["pub const TWO: u8 = 2;", "pub const TWO: u8 = 3;"],
        old_failure: "stale",
        new_failure: "fresh",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let case = Case {
        files: &[
            ("m.py", "TWO = 2\n"),
            (
                "test_m.py",
                "import m, pytest
def test_stale(): assert 0
@pytest.mark.parametrize('x', ['a - b'])
def test_fresh(x): assert m.TWO == 2
",
            ),
        ],
        edit: ["TWO = 2", "TWO = 3"],
        old_failure: "test_m.py::test_stale",
        new_failure: "test_fresh[a - b]",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs python3"]
fn unittest() {
    let case = Case {
        files: &[
            ("m.py", "TWO = 2\n"),
            (
                "test_m.py",
                "import m, unittest
class T(unittest.TestCase):
  def test_stale(self): 1 / 0
  def test_fresh(self): assert m.TWO == 2
",
            ),
        ],
        edit: ["TWO = 2", "TWO = 3"],
        old_failure: "test_stale",
        new_failure: "test_fresh",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs go"]
fn go() {
    let case = Case {
        files: &[
            ("m.go", "package m\n\nconst two = 2\n"),
            ("go.mod", "module m\ngo 1.21\n"),
            ("AGENTS.md", "Run `go vet ./...` and `go test ./...`."),
            (
                "m_test.go",
                r#"package m
import "testing"
func TestStale(t *testing.T) { t.Fatal("no") }
func TestFresh(t *testing.T) { if two != 2 { t.Errorf("got %d", two) } }
"#,
            ),
        ],
        edit: CHANGE_CONSTANT,
        old_failure: "TestStale",
        new_failure: "TestFresh",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs jest"]
fn jest() {
    let case = Case {
        files: &[
            (
                "m.test.js",
                "const two = 2
describe('m', () => {
test('stale', () => expect(1).toBe(0))
test('fresh', () => expect(two).toBe(2))
})
",
            ),
            ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ],
        edit: CHANGE_CONSTANT,
        old_failure: "m.test.js › m › stale",
        new_failure: "fresh",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs vitest"]
fn vitest() {
    let case = Case {
        files: &[
            (
                "m.test.js",
                "const two = 2
test('stale', () => expect(1).toBe(0))
test('fresh', () => expect(two).toBe(2))
",
            ),
            ("package.json", r#"{"scripts": {"test": "vitest run --globals"}}"#),
        ],
        edit: CHANGE_CONSTANT,
        old_failure: "m.test.js > stale",
        new_failure: "fresh",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs node"]
fn node_test() {
    let case = Case {
        files: &[
            (
                "m.test.js",
                "const two = 2
const {test} = require('node:test'), assert = require('assert')
test('stale', () => assert(0))
test('fresh', () => assert(two == 2))
",
            ),
            ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ],
        edit: CHANGE_CONSTANT,
        old_failure: "stale",
        new_failure: "fresh",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs tsc"]
fn tsc() {
    let case = Case {
        files: &[("m.ts", "const two = 2\nconst stale: string = 1\n"), ("package.json", "{}"), ("tsconfig.json", "{}")],
        edit: ["const two = 2", "\nconst two: boolean = 2"],
        old_failure: "type 'string'",
        new_failure: "m.ts:2: error TS2322",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs eslint"]
fn eslint() {
    let case = Case {
        files: &[
            ("m.js", "const two = 2\ndebugger\n"),
            ("package.json", r#"{"scripts": {"lint": "eslint ."}}"#),
            ("eslint.config.js", "module.exports = [{rules: {'no-debugger': 2, 'no-var': 2}}]\n"),
        ],
        edit: ["const two = 2", "\nvar two = 2"],
        old_failure: "no-debugger",
        new_failure: "m.js:2: Unexpected var",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs ruff"]
fn ruff() {
    let case = Case {
        files: &[("m.py", "TWO = 2\nprint(stale)\n"), ("ruff.toml", "")],
        edit: ["TWO = 2", "\nTWO = fresh"],
        old_failure: "stale",
        new_failure: "m.py:2: F821",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs mypy"]
fn mypy() {
    let case = Case {
        files: &[("m.py", "TWO = 2\nstale: str = 1\n"), ("mypy.ini", "[mypy]\n")],
        edit: ["TWO = 2", "\nTWO: bytes = 2"],
        old_failure: "\\\"str\\\"",
        new_failure: "m.py:2: ",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs make"]
fn make() {
    let case = Case {
        files: &[
            ("b.sh", "exit 0\n"),
            ("Makefile", "test:\n\t@sh a.sh\n\t@sh b.sh\n"),
            ("a.sh", "echo 'not ok 1 - stale'; exit 1\n"),
        ],
        edit: ["exit 0", "echo 'not ok 1 - fresh'; exit 1"],
        old_failure: "stale",
        new_failure: "fresh",
    };
    case.assert_old_and_new_failures_are_told_apart();
}

#[test]
#[ignore = "needs ruff"]
fn a_format_failure_is_fixed_without_the_model_and_only_on_the_turns_own_lines() {
    let world = World::new(&[
        ("AGENTS.md", "Run `ruff format --check .`"),
        ("m.py", "old  =  1\n\n\n\ndef f():\n    pass\n\n\nnew = 1\n"),
    ]);
    let run = world.exec(vec![read("m.py"), replace("m.py", "new = 1", "new  =  [ 2 ]")], &[]);
    assert_eq!((run.code, run.model.requests().len()), (0, 3), "{}", run.out);
    has(world.text("m.py"), &["old  =  1", "new = [2]"]);
}

#[test]
#[ignore = "needs make"]
fn a_test_target_that_make_skips_is_no_pass() {
    let world = World::new(&[("Makefile", "test:\n\tsh test/all.sh\n"), ("test/all.sh", "exit 1\n")]);
    world.exec(vec![add("a.txt", "a")], &[]).ends(0, "not_run");
}

#[test]
#[ignore = "needs go"]
fn a_go_suite_that_skips_every_test_is_no_pass() {
    let suite = "package m\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Skip() }\n";
    let world = World::new(&[
        ("go.mod", "module m\ngo 1.21\n"),
        ("AGENTS.md", "Run `go test -v ./...`."),
        ("m_test.go", suite),
    ]);
    world.exec(vec![add("m.go", "package m")], &[]).ends(0, "not_run");
}
