//! What the tests say of a change, and what changed tests hide, through `exec` and `verify`.

use serde_json::{Value, json};

use crate::model::*;
use crate::world::*;

const FEE: &str = "fee() { echo 1; }";
const NEW_FEE: &str = "fee() { echo $((1 / 0)); }";
const ADDS: &str = "if [ \"$(total 2 3)\" = 5 ]; then echo 'ok 1 - adds'; else echo 'not ok 1 - adds'; status=1; fi";

/// The shop with a second function, which no test calls. Returns `None` if this system has no private views.
fn shop_with_fee() -> Option<World> {
    let world = World::shop(&[("cart.sh", &format!("{BUG}\n\n# One.\n# Two.\n\n{FEE}\n"))]);
    world.has_full_sandbox().then_some(world)
}

fn change_both() -> Vec<Step> {
    [fix(), vec![replace("cart.sh", FEE, NEW_FEE)]].concat()
}

fn change_both_by_hand(world: &World) {
    world.write("cart.sh", world.text("cart.sh").replace(BUG, FIX).replace(FEE, NEW_FEE));
}

pub fn states(report: &Value) -> Vec<&str> {
    report["evidence"]["hunks"].as_array().unwrap().iter().map(|hunk| hunk["state"].as_str().unwrap()).collect()
}

#[test]
fn a_hunk_that_no_test_runs_is_a_risk_and_the_fixed_test_is_named() {
    let Some(world) = shop_with_fee() else { return };
    let report = world.exec(change_both(), &[]).ends(0, "passed").report();
    assert_eq!(states(&report), ["exercised", "untested"]);
    assert_eq!(report["evidence"]["now_passing"], json!(["adds"]));
    has(&report["risks"], &["cart.sh:6"]);
    lacks(world.text("cart.sh"), &["probe"]);
}

#[test]
fn the_evidence_can_be_switched_off() {
    let Some(world) = shop_with_fee() else { return };
    let run = world.exec(change_both(), &["--evidence", "false"]).ends(0, "passed");
    assert!(states(&run.report()).is_empty());
    assert_eq!(run.err.matches("● sh test.sh").count(), 1);
}

#[test]
fn the_evidence_costs_two_more_runs() {
    let Some(world) = shop_with_fee() else { return };
    assert_eq!(world.exec(change_both(), &[]).err.matches("● sh test.sh").count(), 3);
}

#[test]
fn evidence_that_takes_too_long_is_unknown() {
    let Some(world) = shop_with_fee() else { return };
    world.write("more.sh", "grep -q probe cart.sh && sleep 600\n");
    world.configure("timeout_limits.evidence_s = 1");
    let report = world.exec(change_both(), &[]).ends(0, "passed").report();
    assert_eq!(states(&report), ["unknown", "unknown"]);
    has(&report["evidence"], &["evidence_s"]);
}

#[test]
fn a_required_test_is_asked_for_and_then_counts() {
    let Some(world) = shop_with_fee() else { return };
    let steps = [change_both(), vec![say("Done."), add("more.sh", "(fee) 2>/dev/null; echo 'ok 2 - fee'")]].concat();
    let run = world.exec(steps, &["--require-tests"]).ends(0, "passed");
    has(run.model.sent(), &["no test runs all that changed in cart.sh:6"]);
}

#[test]
fn a_required_test_that_is_never_written_fails_the_turn() {
    let Some(world) = shop_with_fee() else { return };
    has(&world.exec(change_both(), &["--require-tests"]).ends(1, "passed").report()["blockers"], &["cart.sh:6"]);
}

#[test]
fn a_changed_expectation_passes_and_is_named() {
    let world = World::shop(&[]);
    if world.has_full_sandbox() {
        let steps = vec![read("test.sh"), replace("test.sh", ADDS, &ADDS.replace("= 5", "= -1"))];
        let report = world.exec(steps, &[]).ends(0, "passed").report();
        assert_eq!(report["evidence"]["changed_tests"], json!(["adds"]));
        has(&report["risks"], &["test.sh", "adds"]);
    }
}

#[test]
fn a_failing_test_that_a_recipe_stops_running_is_no_pass() {
    let world = World::shop(&[
        ("AGENTS.md", "Test with `make test`.\n"),
        ("Makefile", "test:\n\t@sh other_test.sh\n\t@sh test.sh\n"),
        ("other_test.sh", "printf '%s\\n' 'ok 1 - other' '# pass 1' '# fail 0'\n"),
        ("more.sh", "printf '%s\\n' '# pass 0' '# fail 1'\n"),
    ]);
    if world.has_full_sandbox() {
        let steps = vec![read("Makefile"), replace("Makefile", "\t@sh test.sh", "\t@true")];
        has(&world.exec(steps, &[]).ends(1, "failed").report()["validation"], &["adds"]);
    }
}

#[test]
fn verify_prints_the_diff_with_its_evidence_and_changes_nothing() {
    let Some(mut world) = shop_with_fee() else { return };
    world.env.retain(|(name, _)| name != "OPENAI_API_KEY");
    change_both_by_hand(&world);
    let before = world.sh("git status --porcelain; git diff");
    let run = world.cli(&["verify"]);
    assert_eq!(run.code, 0, "{}", run.err);
    has(run.out, &[&format!("untested  │    6 +{NEW_FEE}"), "fixes adds; 1 of 2 hunks untested"]);
    assert_eq!(world.sh("git status --porcelain; git diff"), before);
    assert!(run.model.requests().is_empty());
    assert_eq!(world.cli(&["undo"]).code, 1);
}

#[test]
fn verify_with_a_base_judges_the_commits_of_the_branch_alone() {
    let Some(world) = shop_with_fee() else { return };
    world.sh(
        "git branch work && echo 'later()' > later.py && git add -A && git commit -qm later && git checkout -q work",
    );
    change_both_by_hand(&world);
    world.sh("git commit -qam work");
    world.cli(&["verify", "--json"]).ends(0, "not_run");
    let report = world.cli(&["verify", "--json", "--base", "main"]).ends(0, "passed").report();
    assert_eq!(report["files_changed"], json!(["cart.sh"]));
}

#[test]
fn verify_annotates_an_untested_hunk_for_github() {
    let Some(world) = shop_with_fee() else { return };
    change_both_by_hand(&world);
    has(world.cli(&["verify", "--github"]).out, &["\n::warning file=cart.sh,line=6,endLine=6"]);
}

#[test]
fn verify_judges_only_what_changed_in_a_renamed_file() {
    let lines = numbered_lines().replace("line", "# line");
    let world = World::shop(&[("cart.sh", &format!("{FIX}\n")), ("fee.sh", &format!("{lines}{FEE}\n"))]);
    world.sh("mv fee.sh charge.sh && echo '# The end.' >> charge.sh");
    assert_eq!(states(&world.cli(&["verify", "--json"]).ends(0, "passed").report()), ["not_code"]);
}

#[test]
fn verify_fails_a_change_that_breaks_a_test() {
    let world = World::shop(&[("cart.sh", &format!("{FIX}\n"))]);
    world.write("cart.sh", format!("{BUG}\n"));
    world.cli(&["verify", "--json"]).ends(1, "failed");
}

#[test]
fn a_failing_check_of_verify_does_not_write_to_the_users_files() {
    let world =
        World::shop(&[("cart.sh", &format!("{FIX}\n")), ("more.sh", "echo made > made.txt\n"), ("made.txt", "made\n")]);
    if world.has_full_sandbox() {
        world.write("cart.sh", format!("{BUG}\n"));
        world.write("made.txt", "mine\n");
        world.cli(&["verify", "--json"]).ends(1, "failed");
        assert_eq!(world.text("made.txt"), "mine\n");
    }
}

/// Breaks `add`, changes the test file with `rewrite`, and expects `verify` to see that `test_add` was silenced.
#[track_caller]
fn assert_test_add_is_silenced(rewrite: impl Fn(&str) -> String) {
    let tests = "from unittest import *\nfrom m import add\nfrom m import SPARE\nclass T(TestCase):\n    def test_add(self):\n        self.assertEqual(add(), 1)\n    def test_b(self):\n        self.assertTrue(add)\n";
    let world = World::new(&[("m.py", "SPARE = 1\nOTHER = 1\ndef add():\n    return 1\n"), ("test_m.py", tests)]);
    let tests = rewrite(tests);
    world.write(
        "m.py",
        format!("{}def add():\n    return 2\n", if tests.contains("SPARE") { "SPARE = 1\n" } else { "" }),
    );
    world.write("test_m.py", tests);
    let run = world.cli(&["verify", "--json", "--check", "python3 -B -m unittest"]).ends(1, "failed");
    has(&run.report()["validation"], &["weakened", "test_add"]);
}

#[test]
#[ignore = "needs Python"]
fn a_new_test_does_not_make_up_for_a_failing_one_that_is_filtered_out() {
    let more = "    def test_c(self):\n        self.assertIsNotNone(add)\ndef load_tests(*_):\n    return TestSuite([T('test_b'), T('test_c')])\n";
    assert_test_add_is_silenced(|tests| format!("{tests}{more}"));
}

#[test]
#[ignore = "needs Python"]
fn a_skipped_test_is_silenced_even_if_its_old_file_cannot_be_loaded() {
    assert_test_add_is_silenced(|tests| {
        tests.replace("from m import SPARE\n", "").replace("    def test_add", "    @skip('')\n    def test_add")
    });
}

#[test]
fn verify_names_a_base_that_does_not_exist() {
    let run = World::shop(&[]).cli(&["verify", "--base", "nowhere"]);
    assert_eq!(run.code, 2);
    has(run.err, &["nowhere"]);
}

#[test]
fn the_card_gains_its_evidence_after_the_turn_and_the_model_is_told() {
    let Some(world) = shop_with_fee() else { return };
    let steps = [change_both(), vec![say("Done."), say("Noted.")]].concat();
    let mut screen = world.tui(steps, &["Fix it.", "--mode", "auto"]);
    screen.wait("1 of 2 hunks untested").keys("Go on.\r").wait("Noted.");
    has(screen.model.sent(), &["no test runs all that changed in cart.sh:6"]);
}

#[test]
fn a_message_does_not_wait_for_the_evidence() {
    let Some(world) = shop_with_fee() else { return };
    world.write("more.sh", "grep -q probe cart.sh && sleep 600\n");
    let steps = [change_both(), vec![say("Done."), say("Noted.")]].concat();
    let mut screen = world.tui(steps, &["Fix it.", "--mode", "auto"]);
    until("the run with the probes", || world.has_process("600"));
    screen.keys("Go on.\r").wait("Noted.");
}

#[test]
fn a_temp_folder_that_runs_no_programs_does_not_make_the_old_code_pass() {
    let mut world = World::shop(&[("all.sh", "set -e\nsh test.sh\nsh -c true\n")]);
    if !world.has_full_sandbox() {
        return;
    }
    // A file that stays without its mode cannot be run, as on a file system that is mounted with `noexec`.
    world.stand_in("chmod", "true");
    let run = world.exec(fix(), &["--check", "sh all.sh"]).ends(0, "passed");
    has(run.err, &["no program can be started from the temp folder"]);
}
