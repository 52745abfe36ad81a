//! Each fixture is a tool's real output. `tests/fixtures/output/generate.sh` writes them.

use super::*;

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/output/", $name, ".txt"))
    };
}

#[track_caller]
fn assert_reads(output: &str, headline: &str, names: &[&str]) {
    let findings = Findings::read(output);
    assert_eq!(findings.headline().as_deref(), Some(headline));
    assert_eq!(findings.failures.iter().map(|failure| &failure.name).collect::<Vec<_>>(), names);
    assert!(!findings.is_partial);
}

#[test]
fn pytest_names_the_failing_case_of_a_parametrised_test() {
    assert_reads(fixture!("pytest"), "2 passed, 1 failed", &["test_cart.py::test_rounds[2]"]);
}

#[test]
fn a_quiet_pytest_run_is_counted_by_its_marks_and_named_by_its_headings() {
    assert_reads(fixture!("pytest_quiet"), "2 passed, 1 failed", &["test_rounds[2]"]);
}

#[test]
fn a_run_that_stops_at_its_first_failure_is_partial() {
    assert!(Findings::read(fixture!("pytest_first_failure")).is_partial);
}

#[test]
fn a_runner_that_finds_nothing_ran_no_test() {
    assert!(Findings::read(fixture!("pytest_empty")).ran_no_test());
}

#[test]
fn output_without_totals_does_not_say_that_no_test_ran() {
    let findings = Findings::read("all is well\n");
    assert!(!findings.ran_no_test());
    assert_eq!(findings.headline(), None);
}

#[test]
fn unittest_does_not_count_a_skipped_test_as_passed() {
    assert_reads(fixture!("unittest"), "1 passed, 1 failed", &["test_rounds (test_cart.Cart.test_rounds)"]);
}

#[test]
fn cargo_names_a_failing_test_once() {
    assert_reads(fixture!("cargo"), "1 passed, 1 failed", &["rounds"]);
}

#[test]
fn go_counts_a_passing_package_as_one_test() {
    assert_reads(fixture!("go"), "1 passed, 1 failed", &["TestRounds"]);
}

#[test]
fn tap_names_a_test_with_its_suite() {
    assert_reads(fixture!("node"), "1 passed, 1 failed", &["cart › rounds", "cart"]);
}

#[test]
fn jest_names_a_test_with_its_file() {
    assert_reads(fixture!("jest"), "1 passed, 1 failed", &["./cart.test.js › cart › rounds"]);
}

#[test]
fn mocha_is_named_by_its_numbered_titles() {
    assert_reads(fixture!("mocha"), "1 passed, 1 failed", &["rounds"]);
}

#[test]
fn vitest_counts_tests_and_not_files() {
    assert_reads(fixture!("vitest"), "1 passed, 1 failed", &["cart.test.js > cart > rounds"]);
}

#[test]
fn a_rustc_error_is_joined_with_the_location_below_it() {
    assert_reads(fixture!("rustc"), "1 problem", &["main.rs:3: error[E0308]: mismatched types"]);
}

#[test]
fn a_tsc_error_is_a_problem() {
    let name = "cart.ts:1: error TS2322: Type 'string' is not assignable to type 'number'.";
    assert_reads(fixture!("tsc"), "1 problem", &[name]);
}

#[test]
fn the_output_of_two_tools_is_read_together() {
    let findings = Findings::read(&[fixture!("ruff"), fixture!("mypy")].concat());
    assert_eq!(findings.headline().as_deref(), Some("2 problems"));
}

#[test]
fn a_diagnostic_that_moved_to_another_line_is_not_new() {
    let moved = Findings::read(&fixture!("mypy").replace("cart.py:1", "cart.py:9"));
    assert_eq!(moved.new_since(&Findings::read(fixture!("mypy"))), []);
}

#[test]
fn a_second_diagnostic_like_an_old_one_is_new() {
    let twice = Findings::read(&(fixture!("mypy").replace("cart.py:1", "cart.py:9") + fixture!("mypy")));
    assert_eq!(twice.new_since(&Findings::read(fixture!("mypy"))).len(), 1);
}

#[test]
fn a_go_test_of_the_same_name_in_another_package_is_new() {
    let elsewhere = Findings::read(&fixture!("go").replace("shop/cart", "shop/till"));
    assert_eq!(elsewhere.new_since(&Findings::read(fixture!("go"))).len(), 1);
}

#[test]
fn a_go_package_whose_tests_are_all_skipped_ran_no_test() {
    assert_reads(fixture!("go_skipped"), "1 skipped, and no test ran", &[]);
}

#[test]
fn a_test_program_that_fails_without_naming_a_test_may_hide_a_second_failure() {
    for (output, name) in [(fixture!("ctest"), "rounds"), (fixture!("meson"), "cart:rounds")] {
        let findings = Findings::read(output);
        assert_eq!(findings.tally, Some(Tally { passed: 1, failed: 1, skipped: 1 }));
        assert_eq!(findings.failures.iter().map(|failure| &failure.name).collect::<Vec<_>>(), [name]);
        assert!(findings.is_partial && !findings.stopped_early);
    }
}

#[test]
fn the_failing_tests_within_a_test_program_are_named() {
    assert_reads(fixture!("ctest_gtest"), "1 failed", &["cart", "Cart.Rounds"]);
}

#[test]
fn minitest_names_failures_and_errors() {
    assert_reads(fixture!("minitest"), "1 passed, 2 failed", &["CartTest#test_rounds", "CartTest#test_raises"]);
}

#[test]
fn test_unit_does_not_name_an_omitted_test() {
    assert_reads(fixture!("test_unit"), "1 passed, 2 failed", &["test_raises(CartTest)", "test_rounds(CartTest)"]);
}

#[test]
fn rspec_does_not_name_a_pending_example() {
    assert_reads(fixture!("rspec"), "1 passed, 1 failed", &["cart rounds"]);
}

#[test]
fn phpunit_does_not_take_its_list_of_skipped_tests_for_failures() {
    assert_reads(fixture!("phpunit"), "1 passed, 1 failed", &[r"Shop\CartTest::testRounds with data set #0"]);
}

#[test]
fn maven_counts_each_test_once() {
    assert_reads(fixture!("maven"), "1 passed, 1 failed", &["rounds(CartTest)"]);
}

#[test]
fn gradle_names_a_test_with_its_class() {
    assert_reads(fixture!("gradle"), "1 passed, 1 failed", &["CartTest > rounds"]);
}

#[test]
fn a_report_stands_in_for_a_silent_console() {
    let mut findings = Findings::read("");
    findings.apply_report(fixture!("pytest_report"));
    assert_eq!(findings.tally, Some(Tally { passed: 2, failed: 1, skipped: 1 }));
    assert_eq!(findings.failures[0].name, "test_cart.test_rounds[2]");
}

#[test]
fn a_failure_is_the_same_in_a_report_and_on_the_console() {
    let pairs = [(fixture!("pytest"), fixture!("pytest_report")), (fixture!("phpunit"), fixture!("phpunit_report"))];
    for (console, report) in pairs {
        let mut reported = Findings::read("");
        reported.apply_report(report);
        assert_eq!(reported.failures.len(), 1);
        assert_eq!(reported.new_since(&Findings::read(console)), []);
    }
}

#[test]
fn a_report_overrules_what_a_test_printed() {
    let mut findings =
        Findings::read(&format!("FAILED test_inner.py::test_x\n1 failed in 0.1s\n{}", fixture!("pytest")));
    findings.apply_report(fixture!("pytest_report"));
    assert_eq!(findings.headline().as_deref(), Some("2 passed, 1 failed"));
    assert_eq!(
        findings.failures.iter().map(|failure| &failure.name).collect::<Vec<_>>(),
        ["test_cart.py::test_rounds[2]"]
    );
}

#[test]
fn a_faulty_report_is_ignored() {
    let mut findings = Findings::read(fixture!("pytest"));
    findings.apply_report("<testsuite><testcase");
    assert_eq!(findings.headline().as_deref(), Some("2 passed, 1 failed"));
}

#[test]
fn an_unknown_runner_is_counted_by_its_words() {
    for output in [
        "PASSED: 4\nFAILED: 1\n",
        "5 tests, 1 failure",
        "Executed 5 tests, with 1 failure",
        "  4 tests passed\n  1 test failed",
    ] {
        assert_eq!(Findings::read(output).headline().as_deref(), Some("4 passed, 1 failed"), "{output}");
    }
}

#[test]
fn prose_that_mentions_failures_is_not_counted() {
    for output in
        ["retrying after 3 failed attempts to reach the server", "2 failed", "first pass over all 3 of these files"]
    {
        assert_eq!(Findings::read(output).tally, None, "{output}");
    }
}

#[test]
fn tap_without_totals_is_counted_line_by_line() {
    assert!(Findings::read("1..2\nok 1 - a # SKIP later\nok 2 - b # skip\n").ran_no_test());
}
