//! The result parsers, check discovery and the sandbox, on what real tools do. `.ci/run` installs the tools.

use crate::model::*;
use crate::world::*;

/// `file` has an old fault. The turn first makes a harmless change, then a second fault.
fn tells_old_from_new(files: &[(&str, &str)], file: &str, [sound, broken]: [&str; 2], [old, new]: [&str; 2]) {
    let world = World::new(&[files, &[(".gitignore", "target\nCargo.lock\nnode_modules\n")]].concat());
    let run = world.exec(vec![add("notes.txt", "x")], &[]).ends(0, "preexisting_failures");
    let last = |run: &Run| run.report()["checks"].as_array().unwrap().last().unwrap().clone();
    has(&last(&run)["already_failing"], &[old]);
    let check =
        last(&world.exec(vec![read(file), replace(file, sound, broken)], &["--max-iterations", "0"]).ends(1, "failed"));
    has(&check["failing"], &[new]);
    lacks(&check["failing"], &[old]);
}

macro_rules! cases {
    ($($name:ident: $files:expr, $file:expr, $change:expr, $names:expr;)*) => {$(
        #[test]
        #[ignore = "needs the tool itself"]
        fn $name() {
            tells_old_from_new(&$files, $file, $change, $names);
        }
    )*};
}

const CHANGE: [&str; 2] = ["const two = 2", "const two = 3"];

cases! {
    cargo: [("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]\n"), ("src/lib.rs", "pub const TWO: u8 = 2;\n#[test]\nfn stale() { panic!() }\n"), ("tests/t.rs", "#[test]\nfn fresh() { assert_eq!(a::TWO, 2) }\n")],
        "src/lib.rs", ["pub const TWO: u8 = 2;", "pub const TWO: u8 = 3;"], ["stale", "fresh"];
    pytest: [("m.py", "TWO = 2\n"), ("test_m.py", "import m, pytest\ndef test_stale(): assert 0\n@pytest.mark.parametrize('x', ['a - b'])\ndef test_fresh(x): assert m.TWO == 2\n")],
        "m.py", ["TWO = 2", "TWO = 3"], ["test_m.py::test_stale", "test_fresh[a - b]"];
    unittest: [("m.py", "TWO = 2\n"), ("test_m.py", "import m, unittest\nclass T(unittest.TestCase):\n  def test_stale(self): 1 / 0\n  def test_fresh(self): assert m.TWO == 2\n")],
        "m.py", ["TWO = 2", "TWO = 3"], ["test_stale", "test_fresh"];
    go: [("go.mod", "module m\ngo 1.21\n"), ("AGENTS.md", "Run `go vet ./...` and `go test ./...`."), ("m.go", "package m\n\nconst two = 2\n"), ("m_test.go", "package m\nimport \"testing\"\nfunc TestStale(t *testing.T) { t.Fatal(\"no\") }\nfunc TestFresh(t *testing.T) { if two != 2 { t.Errorf(\"got %d\", two) } }\n")],
        "m.go", CHANGE, ["TestStale", "TestFresh"];
    jest: [("package.json", r#"{"scripts": {"test": "jest"}}"#), ("m.test.js", "const two = 2\ndescribe('m', () => {\ntest('stale', () => expect(1).toBe(0))\ntest('fresh', () => expect(two).toBe(2))\n})\n")],
        "m.test.js", CHANGE, ["m.test.js › m › stale", "fresh"];
    vitest: [("package.json", r#"{"scripts": {"test": "vitest run --globals"}}"#), ("m.test.js", "const two = 2\ntest('stale', () => expect(1).toBe(0))\ntest('fresh', () => expect(two).toBe(2))\n")],
        "m.test.js", CHANGE, ["m.test.js > stale", "fresh"];
    node_test: [("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("m.test.js", "const two = 2\nconst {test} = require('node:test'), assert = require('assert')\ntest('stale', () => assert(0))\ntest('fresh', () => assert(two == 2))\n")],
        "m.test.js", CHANGE, ["stale", "fresh"];
    tsc: [("package.json", "{}"), ("tsconfig.json", "{}"), ("m.ts", "const two = 2\nconst stale: string = 1\n")],
        "m.ts", ["const two = 2", "\nconst two: boolean = 2"], ["type 'string'", "m.ts:2: error TS2322"];
    eslint: [("package.json", r#"{"scripts": {"lint": "eslint ."}}"#), ("eslint.config.js", "module.exports = [{rules: {'no-debugger': 2, 'no-var': 2}}]\n"), ("m.js", "const two = 2\ndebugger\n")],
        "m.js", ["const two = 2", "\nvar two = 2"], ["no-debugger", "m.js:2: Unexpected var"];
    ruff: [("ruff.toml", ""), ("m.py", "TWO = 2\nprint(stale)\n")],
        "m.py", ["TWO = 2", "\nTWO = fresh"], ["stale", "m.py:2: F821"];
    mypy: [("mypy.ini", "[mypy]\n"), ("m.py", "TWO = 2\nstale: str = 1\n")],
        "m.py", ["TWO = 2", "\nTWO: bytes = 2"], ["\\\"str\\\"", "m.py:2: "];
    make: [("Makefile", "test:\n\t@sh a.sh\n\t@sh b.sh\n"), ("a.sh", "echo 'not ok 1 - stale'; exit 1\n"), ("b.sh", "exit 0\n")],
        "b.sh", ["exit 0", "echo 'not ok 1 - fresh'; exit 1"], ["stale", "fresh"];
}

#[test]
#[ignore = "needs ruff"]
fn a_format_failure_is_mended_without_the_model_and_only_on_the_turns_own_lines() {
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

#[test]
#[ignore = "needs pytest"]
fn a_targeted_run_finds_tests_that_reach_a_module_through_its_package() {
    let test = "import shop\ndef test_rate(): assert shop.RATE == 1\n";
    for (name, command) in [
        ("tests/test_rates/test_a.py", "pytest tests/test_other.py tests/test_rates/test_a.py"),
        ("tests/test_a.py", "pytest"),
    ] {
        let world = World::new(&[
            ("AGENTS.md", "Run `python3 -m pytest`."),
            ("shop/__init__.py", "from .rates import RATE\n"),
            ("shop/rates.py", "RATE = 1\n"),
            ("shop/testing.py", "from . import rates\n"),
            ("tests/test_other.py", "from shop import rates\ndef test_other(): assert rates\n"),
            (name, test),
        ]);
        world.configure("validation_preference = 'targeted'");
        let run = world.exec(vec![shell("echo 'RATE = 22' > shop/rates.py")], &[]).ends(1, "failed");
        assert_eq!(run.report()["checks"][0]["command"], format!("python3 -m {command}"));
    }
}
