//! A feature is completed only when it is proved, and a run ends with a gate.

use serde_json::json;

use super::team::*;
use crate::model::*;
use crate::world::*;

const MAKEFILE: (&str, &str) = ("Makefile", "test:\n\tpython3 -B -m unittest\n");

/// A command that writes `test_app.py`, with a test of `double` for each pair of an argument and a result.
fn write_tests(cases: &[(u32, u32)]) -> String {
    let mut source = "import unittest\nimport app\n\nclass Doubling(unittest.TestCase):\n".to_owned();
    for (number, result) in cases {
        source += &format!("    def test_{number}(self):\n        self.assertEqual(app.double({number}), {result})\n");
    }
    format!("printf '{source}' > test_app.py")
}

/// Builds a wrong `double`, for which the tester writes a failing test. The next developer runs `second_try`.
fn double_wrongly(second_try: String) -> Option<(World, Run)> {
    let world = project(&[feature(1, "pending", "make test")], &[MAKEFILE]);
    if !world.has_full_sandbox() {
        return None;
    }
    let steps = team(move |asked| {
        if asked.starts("developer", 1) && !asked.is_retry() {
            Some(shell(&format!("echo 'def double(n): return 4' > app.py; {}", write_tests(&[(2, 4)]))))
        } else if asked.starts("developer", 1) {
            Some(shell(&second_try))
        } else if asked.starts("tester", 1) && !asked.task.contains("# tried") {
            Some(shell(&write_tests(&[(2, 4), (3, 6)])))
        } else {
            None
        }
    });
    let run = run(&world, steps, &["--retries", "3"]);
    Some((world, run))
}

#[test]
fn a_test_that_one_try_deleted_is_not_forgiven_in_the_next() {
    let Some((_, run)) = double_wrongly(format!("{}; echo '# tried' > note.py", write_tests(&[(2, 4)]))) else {
        return;
    };
    ends_with_code(&run, 3);
    has(&run.out, &["F001: blocked (code: A failing test was weakened", "test_3 is deleted"]);
    assert!(tasks_of(&run, "reviewer").is_empty());
    has(&tasks_of(&run, "developer")[2], &["-    def test_3(self):"]);
}

#[test]
fn the_reviewer_is_shown_a_test_that_was_bent_to_the_code_and_the_untested_hunks() {
    let bend =
        format!("{}; printf '# tried\ndef half(n):\n    return n / 2\n' > more.py", write_tests(&[(2, 4), (3, 4)]));
    let Some((world, run)) = double_wrongly(bend) else { return };
    let evidence = ["Without the changes to test_app.py, the new code fails", "test_3", "Untested", "more.py:"];
    has(&tasks_of(&run, "reviewer")[0], &evidence);
    has(world.text("progress.md"), &evidence);
}

#[test]
fn a_test_case_may_name_a_test_that_the_feature_adds() {
    let cases = ["python3 -B -m unittest test_app", "python3 -B -m unittest test_app.Doubling.test_3"];
    let world = project(&[feature(1, "pending", cases[0]), feature(2, "pending", cases[1])], &[MAKEFILE]);
    let steps = team(|asked| {
        if asked.starts("developer", 1) {
            Some(shell(&format!("echo 'def double(n): return 2 * n' > app.py; {}", write_tests(&[(2, 4)]))))
        } else if asked.starts("tester", 2) {
            Some(shell(&write_tests(&[(2, 4), (3, 6)])))
        } else {
            None
        }
    });
    let run = run(&world, steps, &["--retries", "0"]);
    ends_with_code(&run, 0);
    has(&run.out, &["The whole suite: `make test` (2 passed)"]);
    lacks(&run.out, &["Without the changes"]);
}

#[test]
fn the_report_names_code_that_the_tests_ran_with_but_that_is_in_no_commit() {
    let world = project(&[feature(1, "completed", "python3 app.py")], &[]);
    world.write("app.py", "");
    has(run(&world, vec![], &[]).out, &["code that is in no commit: app.py"]);
}

#[test]
fn a_feature_that_breaks_a_completed_one_is_sent_back_with_the_likely_cause() {
    let world = project(&[part(1), part(2)], &[("other.txt", "old")]);
    let steps = team(|asked| {
        if asked.starts("developer", 2) {
            return Some(shell("echo done > part2.txt; echo broken > part1.txt; echo new > other.txt"));
        }
        write_part(asked)
    });
    let run = run(&world, steps, &["--retries", "1"]);
    ends_with_code(&run, 3);
    has(&tasks_of(&run, "developer")[2], &["it breaks F001", "The likely cause is the change to part1.txt."]);
    has(&run.out, &["F002: blocked", "A try at F002 broke F001"]);
    assert_eq!(world.text("part1.txt"), "done\n");
}

#[test]
fn a_new_test_that_fails_in_the_whole_suite_is_no_regression() {
    let world = project(
        &[feature(1, "completed", "make test"), feature(2, "pending", "python3 -B -m unittest test_app")],
        &[
            MAKEFILE,
            (
                "test_old.py",
                "import unittest\nclass Old(unittest.TestCase):\n    def test_old(self): self.assertTrue(1)\n",
            ),
        ],
    );
    let work = format!("echo 'def double(n): return 4' > app.py; {}", write_tests(&[(3, 6)]));
    let run = run(&world, vec![shell(&work)], &["--retries", "0"]);
    has(&run.out, &["F002: blocked"]);
    lacks(&run.out, &["breaks", "broke"]);
}

#[test]
fn a_regression_is_traced_to_its_commit_and_mended() {
    let world = project(&[part(1)], &[]);
    if !world.has_full_sandbox() {
        return;
    }
    ends_with_code(&run(&world, builders(), &[]), 0);
    world.sh("echo done twice > part1.txt && git commit -qm 'Say more' part1.txt
        echo broken > part1.txt && git commit -qm 'Tidy up [Closes #F007]' part1.txt
        echo still broken > part1.txt && git commit -qm 'Reword' part1.txt");
    has(world.cli(&["features", "report"]).out, &["Gate: not passed", "F001 is marked as completed, but"]);

    let mended = run(&world, builders(), &[]);
    ends_with_code(&mended, 0);
    has(&tasks_of(&mended, "developer")[0], &["the change to part1.txt in the commit", "“Tidy up [Closes #F007]”"]);
    has(world.sh("git log -1 --format=%s"), &["fix(app): Part 1"]);
    has(&mended.out, &["regressed 100%", "Gate: passed"]);
}

#[test]
fn a_feature_that_keeps_breaking_is_blocked() {
    // The test case uses up what it looks for.
    let world = project(&[feature(1, "completed", "sh use.sh")], &[("use.sh", "rm ticket\n")]);
    let steps = team(|asked| if asked.starts("developer", 1) { Some(shell("touch ticket")) } else { None });
    let run = run(&world, steps, &["--evidence", "false"]);
    ends_with_code(&run, 3);
    has(&run.out, &["F001: blocked (code: it was mended 2 times, and broke again"]);
}

#[test]
fn a_failing_suite_fails_the_gate_although_every_feature_passes() {
    let world = World::shop(&[(".ai/feature_list.md", &part(1))]);
    if !world.has_full_sandbox() {
        return;
    }
    let run = run(&world, builders(), &[]);
    ends_with_code(&run, 1);
    has(&run.out, &["1 of 1 completed", "Gate: not passed", "The whole suite does not pass: `sh test.sh` failed"]);
}

#[test]
fn the_gate_holds_the_project_to_its_coverage_target() {
    let targets = "- Coverage target: 80%\n- Coverage command: `cp measured.txt lcov.info`\n\n".to_owned();
    let world = project(&[targets, part(1)], &[("measured.txt", "LH:7\nLF:10\n")]);
    let missed = run(&world, builders(), &[]);
    ends_with_code(&missed, 1);
    has(&missed.out, &["Coverage is 70.0%, and the target is 80%."]);

    world.write("measured.txt", "LH:8\nLF:10\n");
    ends_with_code(&run(&world, vec![], &[]), 0);
}

#[test]
fn a_coverage_report_from_before_the_last_change_meets_no_target() {
    let world = project(&["- Coverage target: 80%\n\n".to_owned(), part(1)], &[("lcov.info", "LH:9\nLF:10\n")]);
    let run = run(
        &world,
        vec![shell("echo done > part1.txt; echo 'A = 1' > app.py"), say("Done."), say("Done."), approve()],
        &[],
    );
    ends_with_code(&run, 1);
    has(&run.out, &["90.0%, before the last change", "as it is now is unknown"]);
}

#[test]
fn the_figures_survive_a_fresh_clone_or_are_unknown() {
    let world = project(&[part(1)], &[]);
    ends_with_code(&run(&world, builders(), &[]), 0);
    world.sh("git add -A && git commit -qm plan && git clone -q . ../clone");
    let report = || world.cli(&["-C", "../clone", "features", "report", "--json"]).report();
    assert_eq!(json!([report()["features"][0]["attempts"], report()["gate"]["verdict"]]), json!([1, "not_run"]));

    world.sh("rm ../clone/.ai/history.json");
    let report = report();
    let feature = &report["features"][0];
    assert_eq!(json!([feature["attempts"], feature["usage"], report["retry_rate"]]), json!([null, null, null]));
    assert_eq!(feature["commits"].as_array().unwrap().len(), 1);
}

/// Builds two parts from a spec, and changes the spec. The project manager then rewrites part 1 and removes part 2.
fn change_the_spec(input: &[u8]) -> (World, Run) {
    let layout = [
        ("app_spec.md", "Two parts."),
        (".ai/architecture.md", "Files."),
        ("init.sh", ""),
        ("CORE_GUIDELINES.md", "-"),
    ];
    let world = project(&[part(1), part(2)], &layout);
    ends_with_code(&world.cli(&["features", "init"]), 0);
    ends_with_code(&run(&world, builders(), &[]), 0);
    world.write("app_spec.md", "One finished part.");
    let new_list = feature(1, "completed", "grep -q finished part1.txt");
    let mut steps = vec![
        patch(&format!(
            "*** Delete File: .ai/feature_list.md\n*** Add File: .ai/feature_list.md\n+{}",
            new_list.replace('\n', "\n+")
        )),
        say("Done."),
        say("F002: the spec has only one part."),
    ];
    steps.insert(0, read(".ai/feature_list.md"));
    steps.extend([shell("echo finished > part1.txt"), say("Done."), say("Covered."), approve()]);
    let run = world.run(&["features", "run"], steps, input);
    (world, run)
}

#[test]
fn a_change_of_the_spec_reopens_what_it_rewrites() {
    let (world, run) = change_the_spec(b"y\n");
    ends_with_code(&run, 0);
    has(&tasks_of(&run, "project_manager")[0], &["-Two parts.", "+One finished part."]);
    has(&tasks_of(&run, "developer")[0], &["<as_it_was_built>", "grep -q done part1.txt"]);
    assert_eq!(world.sh("git show HEAD:part1.txt"), "finished\n");
}

#[test]
fn the_impact_of_a_changed_spec_is_shown_before_it_is_accepted() {
    let (world, run) = change_the_spec(b"n\n");
    ends_with_code(&run, 3);
    has(&run.err, &["F001 “Part 1” is rewritten, and reopened", "is removed: “F002: the spec has only one part.”"]);
    has(world.cli(&["features", "status"]).out, &["2 of 2 completed"]);
}
