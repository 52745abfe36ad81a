//! The user never has to wait: for a check, for a command, or for the turn before looking at it.

use serde_json::json;

use crate::model::*;
use crate::screen::Screen;
use crate::world::*;

const ESC: &str = "\x1b";
const CTRL_B: &str = "\x02";
const UP: &str = "\x1b[A";

/// The shop, whose tests hang for as long as the ignored file `hold` exists.
pub fn slow_shop() -> World {
    let tests = format!("touch started; while ls | grep -qx hold; do sleep 0.05; done\n{TESTS}");
    let world = World::shop(&[("test.sh", &tests), (".gitignore", "hold\nstarted\n")]);
    world.write("hold", "");
    world
}

#[test]
fn a_queued_message_goes_before_a_long_check_which_is_then_taken_up() {
    let world = slow_shop();
    let mut screen =
        world.tui([fix(), vec![say("Fixed."), say("It subtracted.")]].concat(), &["--mode", "auto", "Fix it."]);
    until("the check", || world.exists("started"));
    screen.keys("Why?\r").wait("It subtracted.");
    lacks(screen.text(), &["Interrupted", "blocked"]);
    world.sh("rm hold");
    screen.wait("✓ passed");
}

#[test]
fn a_queued_message_sends_the_models_own_test_run_to_the_background() {
    let world = World::new(&[("Makefile", "test:\n\ttouch started; sleep 58\n")]);
    let mut screen = world.tui(vec![shell("make test"), say("Heard you.")], &["--mode", "auto", "Test."]);
    until("the tests", || world.exists("started"));
    screen.keys("One more thing.\r").wait("Heard you.");
    has(&screen.model.requests()[1], &["Running in the background", "One more thing."]);
    assert!(world.has_process("58"));
}

#[test]
fn a_queued_message_can_be_taken_back() {
    let world = World::new(&[]);
    let steps = vec![shell("until [ -e go ]; do sleep 0.05; done"), say("Finished.")];
    let mut screen = world.tui(steps, &["--mode", "auto", "Go."]);
    screen.wait("until [").keys("Use tabs.\r").wait("take back").keys(UP).wait("› Use tabs.");
    world.write("go", "");
    screen.wait("Finished.");
    lacks(screen.model.sent(), &["Use tabs."]);
}

/// Starts a turn that fixes the shop, and then goes on until the file `../go` exists.
fn held_turn(world: &World, later_steps: Vec<Step>) -> Screen {
    let steps = [fix(), vec![shell("until [ -e ../go ]; do sleep 0.05; done"), say("Fixed.")], later_steps].concat();
    let mut screen = world.tui(steps, &["--mode", "auto", "Fix it."]);
    screen.wait("until [");
    screen
}

#[test]
fn commands_wait_for_the_turn_and_a_message_does_not_overtake_them() {
    let world = World::shop(&[]);
    let mut screen = held_turn(&world, vec![say("A fresh start.")]);
    screen.keys("Use tabs.\r/undo\r").wait("queued: /undo").keys("/new\r").wait("queued: /new");
    screen.keys("Next task.\r").wait("queued: Next task.");
    world.write("../go", "");
    screen.wait("A fresh start.");
    assert!(world.text("cart.sh").contains(BUG));
    let requests = screen.model.requests();
    let [.., steered, fresh] = &requests[..] else { panic!("too few requests") };
    has(steered, &["Use tabs."]);
    lacks(steered, &["Next task."]);
    has(fresh, &["Next task."]);
    lacks(fresh, &["Use tabs."]);
    lacks(screen.text(), &["queued"]);
}

#[test]
fn a_queued_command_can_be_taken_back_by_itself() {
    let world = World::shop(&[]);
    let mut screen = held_turn(&world, vec![]);
    screen.keys("Use tabs.\r").wait("queued: Use tabs.").keys("/compact the tests\r").wait("queued: /compact");
    screen.keys(UP).wait("› /compact the tests");
    has(screen.text(), &["queued: Use tabs."]);
    lacks(screen.text(), &["queued: /compact"]);
    world.write("../go", "");
    screen.wait("✓ passed");
    has(screen.model.sent(), &["Use tabs."]);
}

#[test]
fn an_interrupt_empties_the_queue() {
    let world = World::shop(&[]);
    let mut screen = held_turn(&world, vec![]);
    screen.keys("/undo\r").wait("queued: /undo").keys("Why?\r").wait("queued: Why?");
    screen.keys(ESC).wait("Not run: /undo").wait("› Why?").wait("Interrupted");
    // The answer to a later command shows that nothing was still waiting before it.
    screen.keys("\x15/redo\r").wait("Nothing to redo.");
    assert!(world.text("cart.sh").contains(FIX));
}

#[test]
fn a_running_command_goes_to_the_background_and_the_model_hears_of_its_end() {
    let world = World::new(&[]);
    let steps = vec![shell("echo waiting; until [ -e go ]; do sleep 0.05; done; exit 7"), say("Going on.")];
    let mut screen = world.tui(steps, &["--mode", "auto", "Go."]);
    screen.wait("ctrl+b background");
    until("the command", || world.has_process("until"));
    screen.keys(CTRL_B).wait("Going on.").wait("1 job");
    world.write("go", "");
    screen.wait("with exit 7").keys("And?\r").wait("Done.");
    has(screen.model.sent(), &["has ended with exit 7"]);
}

#[test]
fn diff_and_context_work_during_a_turn() {
    let world = World::shop(&[]);
    let mut screen = world.tui([fix(), vec![shell("sleep 59")]].concat(), &["--mode", "auto", "Fix it."]);
    screen.wait("sleep 59").keys("/diff\r").wait("Changes of the last turn").wait("$1 + $2");
    screen.keys("q/context\r").wait("Tool results");
    assert!(world.has_process("59"));
}

#[test]
fn an_interrupted_answer_stays_in_the_history_as_the_models_own() {
    let world = World::new(&[]);
    let delta = json!({"type": "response.output_text.delta", "delta": "The first way is the heron.\nThe second "});
    let answer = Step::Stall(crate::server::events(&[delta]));
    let mut screen = world.tui(vec![answer, say("Right.")], &["Which ways are there?"]);
    screen.wait("heron").keys(ESC).wait("Interrupted").keys("Take the first.\r").wait("Right.");
    let request = &screen.model.requests()[1];
    let answer = request["input"].as_array().unwrap().iter().find(|item| item["role"] == "assistant");
    has(answer.unwrap(), &["heron"]);
    lacks(screen.text(), &["blocked"]);
}

#[test]
fn a_plan_is_approved_where_it_ends_and_carried_out() {
    let world = World::shop(&[]);
    let plan = call("update_plan", json!({"steps": [{"text": "Add", "status": "pending"}]}));
    let steps = [vec![shell("touch probe"), plan, say("Here it is.")], fix()].concat();
    let mut screen = world.tui(steps, &["--mode", "plan", "Plan the fix."]);
    screen.wait("Carry out the plan?");
    lacks(screen.text(), &["blocked"]);
    screen.answer("Yes, in auto mode", "jj\r").wait("✓ passed");
    assert!(world.text("cart.sh").contains(FIX));
}

#[test]
fn continuing_keeps_the_mode_unless_that_was_bypass() {
    for (mode, resumed) in [("plan", " plan "), ("bypass", " default ")] {
        let world = World::new(&[]);
        world.exec(vec![say("The word is plover.")], &["--mode", mode]);
        let mut screen = world.tui(vec![], &["--continue"]);
        screen.wait("plover").wait("sandbox");
        has(screen.text().lines().next().unwrap(), &[resumed]);
    }
}

#[test]
fn exec_continues_the_last_session_and_says_if_there_is_none() {
    let world = World::new(&[]);
    has(world.exec(vec![], &["--continue"]).err, &["no session in this folder"]);
    world.exec(vec![say("The word is plover.")], &[]);
    has(world.exec(vec![], &["--continue"]).model.sent(), &["plover"]);
}
