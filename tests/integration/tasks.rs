//! Background tasks in the TUI: `/spawn`, `/tasks` and `/merge`.

use crate::attempts::{each_follows, is_any_process_in, task_folders};
use crate::model::*;
use crate::screen::Screen;
use crate::world::*;

const DONE: &str = "is done: passed";
const REVIEW: &str = "hunk 1/";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ESCAPE: &str = "\x1b";

fn spawn(world: &World, steps: Vec<Step>, request: &str) -> Screen {
    let mut screen = world.tui(steps, &["--allow", "sh test.sh"]);
    screen.wait("gpt-").keys(&format!("/spawn {request}\r"));
    screen
}

#[test]
fn a_task_comes_back_as_a_review_merged_with_the_users_work_and_can_be_undone() {
    let world = World::shop(&[]);
    let mut screen = spawn(&world, fix(), "Fix the total");
    screen.wait(DONE).wait("fix-the-total").wait("$0.0");
    assert_eq!(world.sh("git status --porcelain"), "");

    world.write("cart.sh", format!("# mine\n\n\n{BUG}\n"));
    screen.keys("/merge\r").wait("exercised").answer(REVIEW, "y");
    until("the merge", || world.text("cart.sh") == format!("# mine\n\n\n{FIX}\n"));
    until("the copy to go", || task_folders(&world).is_empty());
    screen.wait("┃ ✓ passed").keys("/undo\r");
    until("the undo", || world.text("cart.sh") == format!("# mine\n\n\n{BUG}\n"));
}

/// Never change the sample; add one for each new format of a task.
#[test]
fn a_task_that_a_release_stored_can_still_be_merged() {
    let world = World::shop(&[]);
    let task = world.state.join("tasks/stored");
    let copy = format!("{}/tree{}", task.display(), world.repo.display());
    let copys_state = task.join("workspaces").join(&blake3::hash(copy.as_bytes()).to_hex()[..16]);
    world.sh(&format!(
        "sample='{}/tests/stored/0.3.0-task' && mkdir -p {copy} {copys_state} && cp -r \"$sample/sessions\" $CODER_TUI_HOME
         cp \"$sample\"/task/* {task} && cp \"$sample\"/tree/* {copy} && cp -r \"$sample\"/workspace/* {copys_state}
         for file in $(grep -rl /WORKSPACE $CODER_TUI_HOME); do
             sed \"s|/WORKSPACE|$PWD|g; s|/TASK|{task}|g\" $file > $file.new; mv $file.new $file
         done",
        env!("CARGO_MANIFEST_DIR"),
        task = task.display(),
        copys_state = copys_state.display(),
    ));
    let mut screen = world.tui(vec![], &["--allow", "sh test.sh"]);
    screen.wait("fix-the-total").wait("fixes adds").keys("/merge\r").wait("exercised").answer(REVIEW, "y");
    until("the merge", || world.text("cart.sh").contains(FIX));
}

#[test]
fn a_task_that_passes_by_changing_a_test_says_so_in_its_row() {
    let world = World::shop(&[("cart.sh", &format!("{FIX}\n"))]);
    let steps = vec![
        read("cart.sh"),
        replace("cart.sh", FIX, BUG),
        read("test.sh"),
        replace("test.sh", TESTS.lines().nth(1).unwrap(), &TESTS.lines().nth(1).unwrap().replace("= 5", "= -1")),
    ];
    spawn(&world, steps, "Subtract").wait(DONE).wait("1 test changed to pass");
}

#[test]
fn a_rejected_merge_keeps_the_task() {
    let world = World::shop(&[]);
    let mut screen = spawn(&world, fix(), "Fix the total");
    screen.wait(DONE).keys("/merge\r").answer(REVIEW, "n").wait("No files changed");
    assert_eq!(task_folders(&world).len(), 1);
    screen.keys("/merge fix\r").answer(REVIEW, "y");
    until("the merge", || world.text("cart.sh").contains(FIX));
}

#[test]
fn a_merge_waits_for_the_turn_and_can_be_taken_back() {
    let world = World::shop(&[]);
    let steps = [fix(), vec![say("Fixed."), shell("until [ -e ../go ]; do sleep 0.05; done")]].concat();
    let mut screen = world.tui(steps, &["--mode", "review"]);
    screen.wait("gpt-").keys("/spawn Fix the total\r").wait(DONE).keys("Wait.\r").wait("until [");
    screen.keys("/merge\r").wait("queued: /merge fix-the-total").keys(UP).wait("› /merge fix-the-total");
    screen.keys("\r").wait("queued: /merge fix-the-total");
    world.write("../go", "");
    screen.answer(REVIEW, "y");
    until("the merge", || world.text("cart.sh").contains(FIX));
}

#[test]
fn a_conflict_is_shown_and_can_be_handed_to_the_model() {
    let world = World::shop(&[]);
    let mine = "total() { echo $(($1 - $2)); } # mine";
    let resolved = format!("{FIX} # mine");
    let scripts = vec![
        [fix(), vec![add("NOTES.md", "Fixed.")]].concat(),
        vec![read("cart.sh"), replace("cart.sh", mine, &resolved)],
    ];
    let mut screen = spawn(&world, each_follows(scripts), "Fix the total");
    screen.wait(DONE);
    world.write("cart.sh", format!("{mine}\n"));

    screen
        .keys("/merge\r")
        .wait(&format!("+ {FIX}"))
        .wait(&format!("+ {mine}"))
        .answer("The task conflicts", "\r")
        .wait("NOTES.md")
        .answer(REVIEW, "y");
    screen.wait(&resolved).answer(REVIEW, "y");
    until("the resolution", || world.text("cart.sh") == format!("{resolved}\n"));
    assert!(world.exists("NOTES.md"));
    has(screen.model.sent(), &["These hunks of the task are not applied"]);
}

#[test]
fn a_long_conflict_is_cut_on_both_sides_alike() {
    let world = World::new(&[]);
    let lines = |whose: &str| (0..500).map(|number| format!("{whose} {number}\n")).collect::<String>();
    let mut screen = spawn(&world, vec![add("list.txt", &lines("theirs"))], "Make a list");
    screen.wait("make-a-list").resize(100, 200);
    until("the task", || screen.text().contains("1 file"));
    world.write("list.txt", lines("mine"));
    screen.keys("/merge\r").wait("+ theirs 0").wait("+ mine 0").wait("… 425 more lines").wait("Merge nothing");
    lacks(screen.text(), &["theirs 75", "mine 75"]);
}

#[test]
fn a_task_that_needs_an_answer_leaves_the_keys_alone_until_it_is_opened() {
    let world = World::shop(&[]);
    let scripts =
        vec![vec![shell("sh -c 'echo x > made.txt' && ./unknown; true"), say("It is made.")], vec![say("Still here.")]];
    let mut screen = spawn(&world, each_follows(scripts), "Make a file");
    screen.wait("needs an answer").keys("Are you there?\r").wait("Still here.");

    screen.keys("/tasks make\r").answer("make-a-file: ", "y").wait("It is made.");
    lacks(screen.text(), &["Still here."]);
    screen.keys(ESCAPE).wait("Still here.");
    assert!(!world.exists("made.txt"));
}

#[test]
fn a_task_outlives_a_crash_and_can_be_steered_and_merged_afterwards() {
    let world = World::shop(&[]);
    let hang = decide(|_| {
        std::thread::sleep(std::time::Duration::from_secs(600));
        say("")
    });
    let screen = spawn(&world, [fix(), vec![hang]].concat(), "Fix the total");
    until("the edit", || screen.model.requests().len() == 3);
    drop(screen);
    until("its commands to end", || !is_any_process_in(&world.state));

    let mut screen = world.tui(vec![add("NOTES.md", "Fixed."), say("Noted.")], &["--allow", "sh test.sh"]);
    screen.wait("stopped").keys("/tasks fix\r").wait("Fix the total").keys("Add a note\r").wait("Noted.").wait("done");
    has(screen.model.sent(), &["Fix the total", "Add a note"]);
    screen.keys("/merge\r").answer(REVIEW, "y");
    until("the merge", || world.text("cart.sh").contains(FIX) && world.exists("NOTES.md"));
}

#[test]
fn a_task_can_be_stopped_and_then_discarded() {
    let world = World::shop(&[]);
    let mut screen = world.tui(vec![shell("sleep 600")], &["--mode", "auto"]);
    screen.wait("gpt-").keys("/spawn Wait\r").wait("sleep 600").keys("/tasks stop\r").wait("is stopped");
    assert!(!is_any_process_in(&world.state));
    screen.keys("/tasks discard wait\r").wait("Discard wait?").wait_until_ready();
    screen.keys(DOWN).answer("Discard wait?", "\r");
    until("the copy to go", || task_folders(&world).is_empty());
}

#[test]
fn of_spawned_attempts_only_the_winner_stays_and_it_waits_for_the_merge() {
    let world = World::shop(&[]);
    let wrong = vec![read("cart.sh"), replace("cart.sh", BUG, "total() { echo 0; }")];
    let mut screen = spawn(&world, each_follows(vec![wrong, fix()]), "--attempts 2 Fix the total");
    screen.wait(DONE).wait("is discarded");
    assert_eq!(world.sh("git status --porcelain"), "");
    screen.keys("/merge\r").answer(REVIEW, "y");
    until("the merge", || world.text("cart.sh").contains(FIX));
}

#[test]
fn a_task_shares_the_projects_trust_saved_rules_and_memory() {
    let world = World::shop(&[(".coder/config.toml", "check = ['sh test.sh && echo trusted-check']\n")]);
    assert_eq!(world.cli(&["trust"]).code, 0);
    let mut screen = world.tui([vec![shell("frobnicate")], fix()].concat(), &[]);
    screen.wait("gpt-").keys("/remember Prices are in euros\r").wait("Remembered");
    screen.keys("/spawn Fix the total\r").wait("needs an answer").keys("/tasks fix\r");
    screen.answer("fix-the-total: ", "p").wait("trusted-check");
    has(world.sh("cat \"$CODER_TUI_HOME\"/workspaces/*/rules.toml"), &["frobnicate"]);
    has(screen.model.sent(), &["Prices are in euros"]);
}

#[test]
fn escape_in_a_tasks_prompt_stops_that_task() {
    let world = World::shop(&[]);
    let mut screen = spawn(&world, vec![shell("frobnicate")], "Try it");
    screen.wait("needs an answer").keys("/tasks try\r").answer("try-it: ", ESCAPE).wait("is stopped");
}
