//! `review` mode: commands run unasked, and what they change is reviewed afterwards.

use serde_json::json;

use crate::model::*;
use crate::screen::Screen;
use crate::world::*;

const TWO_HUNKS: &str = "sed -i -e 's/^line 2$/second/' -e 's/^line 35$/late/' notes.txt";
const OPEN_REVIEW: &str = "Changed while `";

/// Returns `None` on a machine where commands would ask.
fn notes() -> Option<World> {
    let world = World::new(&[("notes.txt", &numbered_lines()), ("old.txt", "old\n"), ("logo.bin", "\0one")]);
    if world.has_full_sandbox() { Some(world) } else { None }
}

fn start(world: &World, steps: Vec<Step>) -> Screen {
    world.tui([steps, vec![say("All done.")]].concat(), &["--mode", "review", "Tidy up."])
}

#[test]
fn a_rejected_hunk_is_put_back_before_the_model_goes_on_and_undo_takes_the_rest() {
    let Some(world) = notes() else { return };
    let mut screen = start(&world, vec![shell("sh -c 'expr 6 + 36'"), shell(TWO_HUNKS), shell("cat notes.txt")]);
    screen.answer(OPEN_REVIEW, "j y").wait("All done.");
    let results = screen.model.results();
    has(&results[1], &["notes.txt:35", "put back", "+late"]);
    has(&results[2], &["second", "line 35"]);
    assert_eq!(world.text("notes.txt"), numbered_lines().replace("line 2\n", "second\n"));
    drop(screen);
    world.cli(&["undo"]);
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn new_deleted_and_binary_files_and_modes_are_put_back_without_an_alarm() {
    let Some(world) = notes() else { return };
    world.write(
        "tidy.sh",
        "mkdir -p a/b; echo x >a/b/new.txt; rm old.txt; printf '\\0two' >logo.bin; chmod +x notes.txt",
    );
    let mut screen = start(&world, vec![shell("sh tidy.sh")]);
    screen.wait("it deletes old.txt").answer(OPEN_REVIEW, "n").wait("All done.");
    assert_eq!(world.sh("git status --porcelain"), "?? tidy.sh\n");
    assert!(!world.exists("a"));
    lacks(screen.text(), &["more than was approved"]);
}

#[test]
fn a_comment_on_a_commands_change_reaches_the_model_with_the_hunk() {
    let Some(world) = notes() else { return };
    let mut screen = start(&world, vec![shell("sed -i s/old/new/ old.txt")]);
    screen.answer(OPEN_REVIEW, "c").wait("comment ›").keys("say fresh\r").wait("All done.");
    has(&screen.model.results()[0], &["old.txt", "put back", "say fresh"]);
    assert_eq!(world.text("old.txt"), "old\n");
}

#[test]
fn what_the_user_saves_during_the_review_survives_a_rejection() {
    let Some(world) = notes() else { return };
    let mut screen = start(&world, vec![shell(TWO_HUNKS)]);
    screen.wait(OPEN_REVIEW);
    world.sh("sed -i -e 's/^late$/my own/' -e 's/^line 20$/mine too/' notes.txt");
    screen.answer(OPEN_REVIEW, "n").wait("All done.");
    assert_eq!(world.text("notes.txt"), numbered_lines().replace("line 35", "my own").replace("line 20", "mine too"));
    has(&screen.model.results()[0], &["stay as they are now, in notes.txt"]);
}

#[test]
fn an_interrupted_review_opens_again_before_the_next_step() {
    let Some(world) = notes() else { return };
    let mut screen = start(&world, vec![shell(TWO_HUNKS)]);
    screen.wait(OPEN_REVIEW).wait_until_ready().keys("\x1b").wait("not reviewed yet").wait("not verified");
    has(world.text("notes.txt"), &["late"]);
    screen.keys("Go on.\r").wait(OPEN_REVIEW);
    assert_eq!(screen.model.requests().len(), 1);
    screen.answer(OPEN_REVIEW, "n").wait("All done.");
    assert_eq!(world.text("notes.txt"), numbered_lines());
    has(screen.model.sent(), &["The user rejected notes.txt:2"]);
}

#[test]
fn a_review_that_a_crash_cut_off_opens_in_the_resumed_session() {
    let Some(world) = notes() else { return };
    let mut screen = start(&world, vec![shell(TWO_HUNKS)]);
    screen.wait(OPEN_REVIEW);
    world.sh(&format!("kill -9 {}", screen.child.process_id().unwrap()));
    drop(screen);
    let mut screen = world.tui(vec![say("All done.")], &["resume", "--last", "--mode", "review"]);
    screen.wait("Tidy up.").keys("Go on.\r").answer(OPEN_REVIEW, "n").wait("All done.");
    assert_eq!(world.text("notes.txt"), numbered_lines());
}

#[test]
fn what_a_background_command_changes_during_the_turn_is_reviewed() {
    let Some(world) = notes() else { return };
    let signal = world.repo.join(".git/go");
    let written = world.repo.join("old.txt");
    let waits = "until [ -e .git/go ]; do sleep 0.1; done; echo later > old.txt";
    let answers_after_the_write = decide(move |_| {
        std::fs::write(&signal, "").unwrap();
        until("the write", || std::fs::read_to_string(&written).unwrap() == "later\n");
        say("It runs.")
    });
    let steps = vec![call("shell", json!({"command": waits, "background": true})), answers_after_the_write];
    start(&world, steps).answer(OPEN_REVIEW, "n").wait("All done.");
    assert_eq!(world.text("old.txt"), "old\n");
}

#[test]
fn a_sub_agents_command_is_reviewed() {
    let Some(world) = notes() else { return };
    world.write(
        ".coder/agents/worker.md",
        "---\ndescription: Works.\npermission_class: mutate_irreversible\n---\nWork.\n",
    );
    let delegate = call("delegate", json!({"agent": "worker", "task": "Tidy."}));
    let mut screen = start(&world, vec![delegate, shell(TWO_HUNKS), say("Tidied.")]);
    screen.answer(OPEN_REVIEW, "n").wait("All done.");
    assert_eq!(world.text("notes.txt"), numbered_lines());
}

#[test]
fn a_checkout_is_not_reviewed_but_a_patch_beside_it_is() {
    let Some(world) = notes() else { return };
    world.sh("echo patched > old.txt; git diff > p.diff; git checkout -q .; git switch -qc topic; echo x >> notes.txt; git commit -qam x");
    let mut screen = start(&world, vec![shell("git switch main"), shell("git switch topic && git apply p.diff")]);
    screen.answer("Changed while `git switch topic", "y").wait("All done.");
    assert_eq!(world.text("old.txt"), "patched\n");
}

#[test]
fn undo_after_an_interrupted_review_leaves_nothing_to_review() {
    let Some(world) = notes() else { return };
    let mut screen = start(&world, vec![shell(TWO_HUNKS)]);
    screen.wait(OPEN_REVIEW).wait_until_ready().keys("\x1b").wait("not reviewed yet").wait("not verified");
    screen.keys("/undo\r").answer("kept for /redo", "\r").wait("Undid").keys("Go on.\r").wait("All done.");
    assert_eq!(world.text("notes.txt"), numbered_lines());
}

#[test]
fn without_a_sandbox_a_command_asks_first_and_is_reviewed_afterwards() {
    let world = World::new(&[("notes.txt", &numbered_lines())]);
    let steps = vec![shell(TWO_HUNKS), say("All done.")];
    let mut screen = world.tui(steps, &["--mode", "review", "--sandbox", "off", "Tidy up."]);
    screen.answer("Run this command?", "y").answer(OPEN_REVIEW, "n").wait("All done.");
    assert_eq!(world.text("notes.txt"), numbered_lines());
}

#[test]
fn a_rule_that_allows_the_edit_spares_the_review() {
    let Some(world) = notes() else { return };
    let steps = vec![shell(TWO_HUNKS), say("All done.")];
    world.tui(steps, &["--mode", "review", "--allow", "edit:*.txt", "Tidy up."]).wait("All done.");
    has(world.text("notes.txt"), &["late"]);
}

#[test]
fn exec_refuses_a_command_whose_changes_nobody_could_review() {
    let Some(world) = notes() else { return };
    let run = world.exec(vec![shell(TWO_HUNKS)], &["--mode", "review"]);
    has(&run.model.results()[0], &["Refused", "nobody is there"]);
    assert_eq!(world.text("notes.txt"), numbered_lines());
}

#[test]
fn the_mode_is_offered_after_three_prompts_that_it_would_spare() {
    let Some(world) = notes() else { return };
    let steps = ["touch one", "touch two", "touch three"].map(shell).into_iter().chain([say("All done.")]).collect();
    let mut screen = world.tui(steps, &["Tidy up."]);
    screen.answer("touch one", "y").answer("touch two", "y").wait("touch three");
    lacks(screen.text(), &["review mode"]);
    screen.answer("touch three", "y").wait("Shift+Tab switches to review mode");
}
