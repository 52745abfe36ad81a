//! The verdict, end to end: which checks run, and what their results come to.

use serde_json::json;

use crate::model::*;
use crate::world::*;

const OLD_FAILURE: (&str, &str) = ("more.sh", "echo 'not ok 2 - long broken'; status=1\n");

fn break_it(world: &World) -> Vec<Step> {
    world.write("cart.sh", format!("{FIX}\n"));
    vec![read("cart.sh"), replace("cart.sh", FIX, BUG)]
}

#[test]
fn a_false_claim_is_contradicted_and_a_masked_or_earlier_run_proves_nothing() {
    let world = World::shop(&[]);
    let steps = [
        vec![shell("sh test.sh")],
        break_it(&world),
        vec![shell("sh test.sh || true")],
        vec![say("All tests pass."); 3],
    ]
    .concat();
    has(&world.exec(steps, &[]).ends(1, "failed").report()["contradiction"], &["adds"]);
}

#[test]
fn a_failure_goes_back_for_repair_and_a_fresh_run_is_not_repeated() {
    let world = World::shop(&[]);
    let steps = vec![
        read("cart.sh"),
        replace("cart.sh", BUG, "total() { :; }"),
        say("Done."),
        replace("cart.sh", "total() { :; }", FIX),
        shell("sh test.sh"),
    ];
    let run = world.exec(steps, &["--check", "sh test.sh"]).ends(0, "passed");
    assert_eq!(
        run.report()["repair_attempts"],
        json!([{"round": 1, "check": "sh test.sh", "failing": ["adds"], "fixed": true}])
    );
    assert_eq!(
        run.report()["commands_run"].as_array().unwrap().iter().filter(|run| run["status"] == "passed").count(),
        1
    );
}

#[test]
fn an_old_failure_is_named() {
    let world = World::shop(&[OLD_FAILURE]);
    if world.has_full_sandbox() {
        has(world.exec(fix(), &[]).ends(0, "preexisting_failures").out, &["long broken"]);
    }
}

#[test]
fn an_old_failure_does_not_excuse_the_users_own_check() {
    World::shop(&[OLD_FAILURE]).exec(fix(), &["--check", "sh test.sh"]).ends(1, "failed");
}

#[test]
fn an_old_failure_that_the_task_names_must_be_fixed() {
    World::shop(&[OLD_FAILURE]).run(&["exec", "Make long broken pass.", "--json"], fix(), b"").ends(1, "failed");
}

#[test]
fn an_old_failure_does_not_excuse_a_new_one() {
    let world = World::shop(&[OLD_FAILURE]);
    world.exec(break_it(&world), &[]).ends(1, "failed");
}

#[test]
fn an_old_failure_in_an_earlier_step_does_not_hide_a_new_one() {
    let world = World::shop(&[
        ("AGENTS.md", "Test with `sh check.sh`.\n"),
        ("check.sh", "sh old.sh && sh test.sh\n"),
        ("old.sh", "echo 'not ok 1 - old'; exit 1\n"),
    ]);
    if world.has_full_sandbox() {
        has(&world.exec(break_it(&world), &[]).ends(1, "failed").report()["validation"], &["adds"]);
    }
}

#[test]
fn a_flaky_test_is_named_as_a_risk() {
    let world = World::shop(&[("more.sh", "[ -f seen ] || { touch seen; status=1; }\n"), (".gitignore", "seen\n")]);
    has(&world.exec(fix(), &[]).ends(0, "passed").report()["risks"], &["Flaky"]);
}

#[test]
fn a_missing_runner_blocks_the_turn_and_is_not_sent_for_repair() {
    let run = World::shop(&[]).exec(fix(), &["--check", "no-such-runner test"]).ends(3, "not_run");
    assert_eq!(run.report()["repair_attempts"], json!([]));
}

#[test]
fn a_run_without_tests_is_no_pass() {
    World::shop(&[("test.sh", "cat result\n"), ("result", "Ran 0 tests in 0.000s\n\nOK\n")])
        .exec(fix(), &[])
        .ends(0, "not_run");
}

#[test]
fn a_denied_check_blocks_the_turn() {
    World::shop(&[]).exec(fix(), &["--deny", "sh"]).ends(3, "not_run");
}

#[test]
fn a_missing_data_file_is_not_blamed_on_the_machine() {
    let world = World::shop(&[("more.sh", "echo 'FileNotFoundError: data.txt'\n")]);
    world.exec(break_it(&world), &[]).ends(1, "failed");
}

#[test]
fn only_the_changed_package_of_a_monorepo_is_checked_unless_exhaustive() {
    let package = |name: &str, code: u8| {
        [
            ("package.json", "{}".to_owned()),
            ("AGENTS.md", "Run `sh test.sh`.".to_owned()),
            ("test.sh", format!("ls; exit {code}")),
        ]
        .map(|(file, text)| (format!("{name}/{file}"), text))
    };
    let world = World::new(&[]);
    package("a", 0).into_iter().chain(package("b", 1)).for_each(|(name, text)| world.write(&name, text));
    assert_eq!(
        world.exec(vec![add("a/x.txt", "x")], &[]).ends(0, "passed").report()["checks"][0]["command"],
        "cd a && sh test.sh"
    );
    world.exec(vec![add("a/y.txt", "y")], &["--validation-preference", "exhaustive"]).ends(1, "failed");
}

#[test]
fn a_rust_project_is_tested_in_the_sandbox_and_ignoring_its_test_is_no_pass() {
    let source = "pub fn two() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn is_two() {\n        assert_eq!(super::two(), 2);\n    }\n\n    #[test]\n    fn other() {}\n}\n";
    let world = World::new(&[
        ("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]\n"),
        ("src/lib.rs", source),
        (".gitignore", "target\nCargo.lock\n"),
    ]);
    let run = world
        .exec(
            vec![read("src/lib.rs"), replace("src/lib.rs", "    fn is_two() {", "    #[ignore]\n    fn is_two() {")],
            &[],
        )
        .ends(1, "failed");
    has(&run.report()["risks"], &["is_two is skipped"]);
    world.cli(&["undo"]);
    has(
        world.exec(vec![read("src/lib.rs"), replace("src/lib.rs", "    1", "    2")], &[]).ends(0, "passed").out,
        &["2 passed"],
    );
}

#[test]
fn a_pass_does_not_cover_code_that_came_after_it() {
    let writes_and_tests = "echo \"echo 'not ok 2 - new'; status=1\" > more.sh; sh other_test.sh";
    let world = World::shop(&[("other_test.sh", "true\n")]);
    world.exec([fix(), vec![shell("sh test.sh"), shell(writes_and_tests)]].concat(), &[]).ends(1, "failed");
}

#[test]
fn a_pass_does_not_cover_code_that_came_while_it_ran() {
    // Stands for a save from the user's editor, just after the tests have read the file.
    let saves = format!("[ -f saved ] || {{ touch saved; echo '{BUG}' > cart.sh; }}\n");
    let world = World::shop(&[("more.sh", &saves)]);
    world.exec(fix(), &["--check", "sh test.sh"]).ends(1, "failed");
}

#[test]
fn without_a_private_view_a_module_that_the_turn_brought_in_is_the_turns_fault() {
    let tests = "grep -q heron cart.sh && { echo \"ModuleNotFoundError: No module named 'heron'\"; exit 1; }; exit 0\n";
    let world = World::shop(&[("test.sh", tests)]);
    world.configure("sandbox = 'off'");
    let steps = vec![read("cart.sh"), replace("cart.sh", BUG, "import heron")];
    world.exec(steps, &["--check", "sh test.sh"]).ends(1, "failed");
}

#[test]
fn a_script_that_swallows_its_tests_result_is_no_pass() {
    for tests in ["cat result\n", "pytest 2>&1 | tail -0\n"] {
        let world = World::shop(&[("test.sh", tests), ("result", "Ran 2 tests in 0.1s\n\nFAILED (failures=1)\n")]);
        world.exec(fix(), &["--check", "sh test.sh"]).ends(1, "failed");
    }
}

#[test]
fn a_linter_that_cannot_start_is_named_and_does_not_void_the_tests() {
    let world = World::shop(&[("AGENTS.md", "Run `sh test.sh` and `sh lint.sh`.\n"), ("lint.sh", "no-such-linter\n")]);
    let run = world.exec(fix(), &[]).ends(0, "passed");
    has(&run.report()["validation"], &["`sh lint.sh` could not run", "no-such-linter"]);
    assert_eq!(run.report()["repair_attempts"], json!([]));
}

#[test]
fn a_test_that_only_ci_names_is_run() {
    let world = World::shop(&[
        (".github/workflows/ci.yml", "on: push\njobs: {a: {steps: [{run: sh api_test.sh}]}}\n"),
        ("api_test.sh", "grep -q heron cart.sh && exit 1\nexit 0\n"),
    ]);
    let steps = vec![read("cart.sh"), replace("cart.sh", BUG, &format!("{FIX} # heron"))];
    has(&world.exec(steps, &[]).ends(1, "failed").report()["validation"], &["sh api_test.sh"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_runner_that_prints_nothing_is_read_from_its_report() {
    let world = World::new(&[
        ("pytest.ini", "[pytest]\naddopts = -p no:terminal\n"),
        ("m.py", "TWO = 2\n"),
        ("test_m.py", "import m\ndef test_two(): assert m.TWO == 2\n"),
    ]);
    let run = world.exec(vec![read("m.py"), replace("m.py", "TWO = 2", "TWO = 33")], &[]).ends(1, "failed");
    assert_eq!(run.report()["checks"][0]["failing"], json!(["test_m.test_two"]));
}

#[test]
#[ignore = "needs cmake"]
fn a_cmake_project_is_configured_built_and_tested() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nenable_testing()\nadd_executable(a a.c)\nadd_test(runs a)\n";
    let [sound, broken] = ["int main(void) { return 0; }", "int main(void) { return 1; }"];
    let world = World::new(&[("CMakeLists.txt", lists), ("a.c", &format!("{sound}\n"))]);
    let run = world.exec(vec![read("a.c"), replace("a.c", sound, broken)], &[]).ends(1, "failed");
    assert_eq!(run.report()["checks"][0]["failing"], json!(["runs"]));
    assert_eq!(run.report()["files_changed"], json!(["a.c"]));
}
