//! The environment is mended before any feature pays for it, and no work is lost.

use super::team::*;
use crate::model::*;
use crate::world::*;

#[test]
fn a_failing_init_script_is_mended_by_the_architect() {
    let world = project(&[part(1)], &[("init.sh", "cat missing.txt\n")]);
    let mut steps = vec![read("init.sh"), replace("init.sh", "cat missing.txt", "true"), say("Mended.")];
    steps.extend(builders());
    let run = run(&world, steps, &[]);
    ends_with_code(&run, 0);
    has(&tasks_of(&run, "architect")[0], &["missing.txt: No such file"]);
    assert_eq!(world.text("init.sh"), "true\n");
}

#[test]
fn a_repair_that_does_not_work_is_taken_back() {
    let world = project(&[feature(1, "completed", "true"), part(2)], &[("init.sh", "false\n")]);
    let run = run(&world, vec![read("init.sh"), replace("init.sh", "false", "exit 4"), say("Mended.")], &[]);
    ends_with_code(&run, 3);
    has(&run.err, &["The environment is not ready: `bash init.sh` failed"]);
    assert_eq!(world.text("init.sh"), "false\n");
    assert!(tasks_of(&run, "developer").is_empty());
}

#[test]
fn an_init_script_that_needs_the_first_feature_is_no_dead_end() {
    let world = project(&[part(1)], &[("init.sh", "cat part1.txt\n")]);
    ends_with_code(&run(&world, builders(), &[]), 0);
}

#[test]
fn a_missing_test_program_stops_the_run_before_any_feature_is_written() {
    let world = project(&[feature(1, "pending", "no-such-runner one"), part(2)], &[]);
    let run = run(&world, builders(), &[]);
    ends_with_code(&run, 3);
    has(&run.err, &["Install `no-such-runner`"]);
    assert!(tasks_of(&run, "developer").is_empty());
}

#[test]
fn a_second_feature_that_fails_for_the_same_cause_stops_the_run_and_keeps_its_work() {
    let list =
        [1, 2, 3].map(|number| feature(number, "pending", &format!("python3 -c \"import absent_library; {number}\"")));
    let world = project(&list, &[]);
    let run = run(&world, builders(), &["--retries", "0"]);
    ends_with_code(&run, 3);
    has(&run.err, &["F002 fails for the same cause", "absent_library"]);
    assert!(world.exists("part2.txt") && !world.exists("part3.txt"));
}

#[test]
fn undone_work_comes_back_with_the_command_that_the_run_gives() {
    let world = project(&[feature(1, "pending", "false")], &[]);
    let run = run(&world, builders(), &["--retries", "0"]);
    assert!(!world.exists("part1.txt"));
    let command = run.out.split('`').find(|span| span.starts_with("git cherry-pick")).unwrap();
    world.sh(&format!("git gc --quiet --prune=now && {command}"));
    assert_eq!(world.text("part1.txt"), "done\n");
}

#[test]
fn a_review_in_the_wrong_form_does_not_cost_passing_work() {
    let world = project(&[part(1)], &[]);
    let steps = team(|asked| if asked.role == "reviewer" { Some(say("Looks good.")) } else { write_part(asked) });
    ends_with_code(&run(&world, steps, &[]), 3);

    let resumed = run(&world, vec![approve()], &[]);
    ends_with_code(&resumed, 0);
    assert_eq!(world.sh("git show HEAD:part1.txt"), "done\n");
}

#[test]
fn a_test_case_reaches_the_server_that_the_init_script_starts() {
    let get =
        |name: &str| format!("python3 -c \"import urllib.request as r; r.urlopen('http://127.0.0.1:18653/{name}')\"");
    let init = format!(
        "python3 -m http.server 18653 --bind 127.0.0.1 >/dev/null 2>&1 &\nuntil {} 2>/dev/null; do sleep 0.1; done\n",
        get("")
    );
    let list = [1, 2].map(|number| feature(number, "pending", &get(&format!("part{number}.txt"))));
    let world = project(&list, &[("init.sh", &init)]);
    if !world.has_full_sandbox() {
        return;
    }
    ends_with_code(&run(&world, builders(), &[]), 0);
    assert!(!world.has_process("http.server"));
}

#[test]
fn a_run_in_a_worktree_leaves_the_checkout_alone_until_it_is_merged() {
    let world = World::new(&[("notes.txt", "old")]);
    world.write(".ai/feature_list.md", part(1));
    world.write("notes.txt", "mine");
    let run = run(&world, builders(), &["--worktree"]);
    ends_with_code(&run, 0);
    has(&run.out, &["git merge coder/features"]);
    assert_eq!(world.sh("git status --porcelain; git rev-list --count HEAD"), " M notes.txt\n?? .ai/\n1\n");

    world.sh(run.out.lines().find_map(|line| line.split_once("checkout, run: ")).unwrap().1);
    has(world.cli(&["features", "status"]).out, &["1 of 1 completed"]);
    assert_eq!([world.text("part1.txt"), world.text("notes.txt")], ["done\n", "mine"]);
}
