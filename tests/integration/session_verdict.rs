//! One true state: the verdict on the whole session, and what is said of it on the screen and afterwards.

use serde_json::json;

use crate::held_up::slow_shop;
use crate::model::*;
use crate::screen::Screen;
use crate::world::*;

const ESC: &str = "\x1b";
/// The run for the evidence could take in a save, and so give a new verdict before the old one is seen to go stale.
const NO_EVIDENCE: &str = "evidence = false\n";
const BREAK: &str = "total() { echo 0; }";

#[track_caller]
fn wait_for_header(screen: &Screen, words: &str) {
    let start = std::time::Instant::now();
    while !screen.text().lines().next().is_some_and(|header| header.contains(words)) {
        assert!(start.elapsed().as_secs() < 60, "no {words:?} in the header:\n{}", screen.text());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

fn quit(mut screen: Screen) -> String {
    screen.keys("/quit\r").wait("Resume with").child.wait().unwrap();
    screen.text()
}

fn working_shop() -> World {
    World::shop(&[("cart.sh", &format!("{FIX}\n"))])
}

#[test]
fn the_header_goes_stale_on_a_save_and_check_judges_that_save_without_the_model() {
    let world = World::shop(&[]);
    world.configure(NO_EVIDENCE);
    let mut screen = world.tui(fix(), &["--mode", "auto", "--check", "sh test.sh", "Fix it."]);
    wait_for_header(&screen, "✓ passed");
    let requests = screen.model.requests().len();
    world.write("cart.sh", BREAK);
    wait_for_header(&screen, "stale (/check)");
    screen.keys("/check\r");
    wait_for_header(&screen, "✗ failed");
    screen.resize(120, 60).wait("┃ ✗ failed").wait("┃ ✓ passed");
    assert_eq!(screen.model.requests().len(), requests);
}

#[test]
fn check_before_any_message_covers_the_users_edits_and_leaves_no_session() {
    let world = working_shop();
    world.write("cart.sh", BREAK);
    let mut screen = world.tui(vec![], &["--mode", "auto"]);
    screen.wait("sandbox").keys("/check\r").wait("Changed: cart.sh");
    wait_for_header(&screen, "✗ failed");
    assert_eq!(world.cli(&["session", "list"]).out, "");
    screen.keys("Hello.\r").wait("Done.");
    has(screen.model.sent(), &["Test with `sh test.sh`."]);
}

#[test]
fn a_failure_that_an_earlier_turn_caused_is_not_old_to_the_session() {
    let world = working_shop();
    let steps = vec![
        read("cart.sh"),
        replace("cart.sh", FIX, BREAK),
        say("One."),
        say("I cannot."),
        add("other.sh", "true"),
        say("Two."),
    ];
    let mut screen = world.tui(steps, &["--mode", "auto", "Change it."]);
    wait_for_header(&screen, "✗ failed");
    screen.keys("Add another.\r").wait("only failures from before").wait("as a whole do not pass");
    wait_for_header(&screen, "✗ failed");
    has(quit(screen), &["Changed: cart.sh, other.sh", "Verdict: failed"]);
}

#[test]
fn a_question_after_a_fix_hides_it_from_neither_the_summary_nor_the_next_session() {
    let world = World::shop(&[]);
    let mut screen =
        world.tui([fix(), vec![say("Fixed."), say("It subtracted.")]].concat(), &["--mode", "auto", "Fix it."]);
    screen.wait("✓ passed").wait("enter send").keys("Why?\r").wait("It subtracted.").wait("enter send");
    wait_for_header(&screen, "✓ passed");
    has(quit(screen), &["Changed: cart.sh", "Verdict: passed"]);
    has(world.exec(vec![], &[]).model.sent(), &["Changed cart.sh; passed"]);
}

#[test]
fn a_test_run_of_the_models_renews_a_stale_verdict() {
    let world = World::shop(&[("Makefile", "test:\n\tsh test.sh\n"), ("AGENTS.md", "")]);
    world.configure(NO_EVIDENCE);
    let mut screen =
        world.tui([fix(), vec![say("Fixed."), shell("make test")]].concat(), &["--mode", "auto", "Fix it."]);
    wait_for_header(&screen, "✓ passed");
    world.write("cart.sh", format!("{FIX} # mine\n"));
    wait_for_header(&screen, "stale");
    screen.keys("Test it.\r").wait("Done.");
    wait_for_header(&screen, "✓ passed");
}

#[test]
fn a_session_that_is_killed_in_a_later_turn_does_not_hand_on_its_old_verdict_as_final() {
    let world = World::shop(&[]);
    let steps = [fix(), vec![say("Fixed."), shell("echo more >> cart.sh; sleep 56")]].concat();
    let mut screen = world.tui(steps, &["--mode", "auto", "Fix it."]);
    screen.wait("✓ passed").wait("enter send").keys("More.\r").wait("sleep 56");
    world.sh(&format!("kill -9 {}", screen.child.process_id().unwrap()));
    drop(screen);
    has(world.exec(vec![], &[]).model.sent(), &["which had not ended"]);
}

#[test]
fn an_undone_fix_is_not_handed_on_as_made() {
    let world = World::shop(&[]);
    let mut screen = world.tui(fix(), &["--mode", "auto", "Fix it."]);
    screen.wait("✓ passed").wait("enter send").keys("/undo\r").wait("Undid");
    until("the header to drop the verdict", || !screen.text().lines().next().unwrap().contains("passed"));
    lacks(quit(screen), &["passed", "cart.sh"]);
    has(world.exec(vec![], &[]).model.sent(), &["Changed nothing"]);
}

#[test]
fn a_change_whose_check_was_interrupted_is_judged_and_repaired_with_the_next() {
    let world = slow_shop();
    world.sh(&format!("echo '{FIX}' > cart.sh && git commit -qam fix"));
    let first = vec![read("cart.sh"), replace("cart.sh", FIX, BREAK), say("One.")];
    let second = vec![add("other.sh", "true"), say("Two."), replace("cart.sh", BREAK, &format!("{FIX} # mended"))];
    let mut screen = world.tui([first, second].concat(), &["--mode", "auto", "Change it."]);
    until("the check", || world.exists("started"));
    screen.keys(ESC).wait("Interrupted").wait("not verified");
    lacks(screen.text(), &["blocked", "Blocker"]);
    world.sh("rm hold");
    screen.keys("Add another.\r").wait("Repair 1 of");
    wait_for_header(&screen, "✓ passed");
}

#[test]
fn exec_takes_up_the_check_that_an_interrupt_cut_off() {
    let world = slow_shop();
    let model = Model::start(fix(), "");
    let mut child = world.spawn(&model, &["exec", "Fix it."]);
    until("the check", || world.exists("started"));
    world.sh(&format!("kill -INT {}", child.id()));
    child.wait().unwrap();
    world.sh("rm hold");
    world.exec(vec![say("Nothing is left to do.")], &["--continue"]).ends(0, "passed");
}

#[test]
fn a_repair_whose_check_cannot_run_is_not_called_fixed() {
    let check = "if grep -q second note.sh; then no-such-tool; else exit 1; fi";
    let world = World::new(&[("check.sh", check)]);
    let steps = vec![add("note.sh", "# first"), say("One."), replace("note.sh", "# first", "# second")];
    let report = world.exec(steps, &["--check", "sh check.sh"]).report();
    assert_eq!(report["repair_attempts"][0]["fixed"], false, "{report:#}");
}

#[test]
fn the_checks_of_a_finished_plan_do_not_judge_the_next_task() {
    let world = World::shop(&[]);
    let plan =
        call("update_plan", json!({"steps": [{"text": "Fix", "status": "done"}], "checks": ["sh test.sh extra"]}));
    has(&world.exec([vec![plan], fix()].concat(), &[]).report()["checks"], &["sh test.sh extra"]);
    lacks(&world.exec(vec![add("other.sh", "true")], &["--continue"]).report()["checks"], &["sh test.sh extra"]);
}

#[test]
fn the_order_to_remove_a_test_still_holds_when_its_check_is_taken_up_later() {
    let world = slow_shop();
    world.write("more.sh", "echo 'not ok 2 - test_legacy'; status=1\n");
    world.sh(&format!("echo '{FIX}' > cart.sh; mkdir tests; mv more.sh tests/test_legacy.sh"));
    world.sh("sed -i 's#more.sh#tests/test_legacy.sh#g' test.sh && git add -A && git commit -qm legacy");
    let steps = vec![shell("rm tests/test_legacy.sh"), say("Removed."), say("It was obsolete.")];
    let mut screen = world.tui(steps, &["--mode", "bypass", "Delete test_legacy.sh."]);
    until("the check", || world.exists("started"));
    screen.keys(ESC).wait("not verified");
    world.sh("rm hold");
    screen.keys("Why was it there?\r").wait("Without the changes to");
    wait_for_header(&screen, "✓ passed");
}

#[test]
fn a_check_that_is_taken_up_later_remembers_that_its_baseline_is_partial() {
    let world = slow_shop();
    world.sh("echo local.sh >> .gitignore && git commit -qam ignore && echo true > local.sh");
    let command = "sh -c 'for name in loc*.sh; do echo false > $name; done'; echo true > other.sh";
    world.write("spoil.sh", command);
    let mut screen = world.tui(vec![shell("sh spoil.sh"), say("One."), say("Two.")], &["--mode", "bypass", "Go."]);
    until("the check", || world.exists("started"));
    screen.keys(ESC).wait("not verified");
    world.sh("rm hold");
    screen.keys("And?\r").wait("Two.");
    wait_for_header(&screen, "✗ failed");
}

#[test]
fn an_allowed_install_is_not_accused_of_adding_its_dependency() {
    let mut world = World::new(&[("package.json", "{}"), ("package-lock.json", "{}")]);
    world.write(
        "../bin/npm",
        "#!/bin/sh\necho '{\"dependencies\": {\"tidy\": \"1\"}}' > package.json; (echo [; seq -f %g, 2000; echo 0]) > package-lock.json\n",
    );
    world.sh("chmod +x ../bin/npm");
    let path = format!("{}:{}", world.repo.with_file_name("bin").display(), std::env::var("PATH").unwrap());
    world.env.push(("PATH".into(), path));
    let report = world.exec(vec![shell("npm install tidy")], &["--allow", "npm install tidy"]).report();
    has(world.text("package.json"), &["tidy"]);
    assert_eq!(report["risks"], json!([]));
}

#[test]
fn advice_for_the_model_stays_out_of_a_calls_row() {
    let run = World::new(&[]).run(&["exec", "Go."], vec![shell("echo '[redacted]' > x; apply_patch x")], b"");
    has(&run.model.results()[0], &["apply_patch"]);
    lacks(run.err.lines().find(|line| line.contains('✗')).unwrap(), &["apply_patch"]);
}

#[test]
fn verify_gives_up_on_a_git_that_hangs() {
    let world = World::new(&[("a.txt", "a\n"), (".gitattributes", "a.txt filter=slow\n")]);
    world.sh("git config filter.slow.smudge 'sleep 5; cat'; echo b > a.txt");
    world.configure("[timeout_limits]\ncommand_s = 1\n");
    let run = world.cli(&["verify"]);
    assert_eq!(run.code, 2);
    has(run.err, &["git gave no answer within 1 s"]);
}
