//! Stored sessions: resuming, exporting, surviving a kill, and opening what earlier releases wrote.

use std::time::Duration;

use serde_json::Value;

use crate::model::*;
use crate::world::*;

/// Runs a session of these steps, which ends by saying a word to look for. Returns the session's id.
fn session_of(world: &World, mut steps: Vec<Step>) -> String {
    steps.push(say("The word is plover."));
    world.exec(steps, &[]).report()["session"].as_str().unwrap().to_owned()
}

#[test]
fn a_session_resumes_after_a_torn_write() {
    let world = World::shop(&[]);
    let id = session_of(&world, vec![read("cart.sh")]);
    world.sh("printf '{\"item' >> $(ls $CODER_TUI_HOME/sessions/*/journal.jsonl)");
    let run = world.exec(vec![replace("cart.sh", BUG, FIX)], &["--resume", &id]).ends(0, "passed");
    has(run.model.sent() + &run.err, &["plover", "1 damaged record"]);
    has(world.cli(&["session", "export", &id]).out, &["plover", &format!("+{FIX}")]);
}

#[test]
fn a_fork_is_a_new_session_with_the_same_history() {
    let world = World::shop(&[]);
    let id = session_of(&world, vec![]);
    let fork = world.exec(vec![], &["--resume", &id, "--fork"]);
    assert_ne!(fork.report()["session"], id);
    has(world.cli(&["session", "show", fork.report()["session"].as_str().unwrap()]).out, &["plover"]);
}

#[test]
fn export_adds_the_diffs_that_show_leaves_out() {
    let world = World::shop(&[]);
    let id = session_of(&world, fix());
    has(world.cli(&["session", "export", &id]).out, &["## User", "plover", &format!("+{FIX}")]);
    lacks(world.cli(&["session", "show", &id]).out, &[&format!("+{FIX}")]);
}

#[test]
fn an_archived_session_is_listed_only_with_all() {
    let world = World::shop(&[]);
    let id = session_of(&world, vec![]);
    world.cli(&["session", "archive", &id]);
    lacks(world.cli(&["session", "list"]).out, &[&id]);
    has(world.cli(&["session", "list", "--all"]).out, &[&id, "archived"]);
}

#[test]
fn other_users_cannot_read_a_session() {
    let world = World::shop(&[]);
    let id = session_of(&world, fix());
    world.exec(vec![], &["--resume", &id, "--fork"]);
    world.cli(&["session", "archive", &id]);
    assert_eq!(world.sh("find $CODER_TUI_HOME/sessions -perm -044"), "");
}

#[test]
fn a_second_writer_is_refused() {
    let world = World::shop(&[]);
    let model = Model::start(vec![shell("sleep 55")], "");
    let mut first = world.spawn(&model, &["exec", "Go."]);
    until("the session", || !model.requests().is_empty());
    let second = world.exec(vec![], &["--resume", world.sh("ls $CODER_TUI_HOME/sessions").trim()]);
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(second.code == 2 && second.err.contains("--fork"), "{}", second.err);
}

#[test]
#[cfg(target_os = "linux")]
fn a_lock_that_outlives_a_kill_does_not_keep_the_session_shut() {
    let world = World::new(&[]);
    let id = session_of(&world, vec![]);
    let journal = world.state.join("sessions").join(&id).join("journal.jsonl");
    has(world.run_past_lingering_lock(&journal, &["exec", "Go on.", "--resume", &id]), &["Done."]);
}

/// A reply that says something, and raises the number in both files from `count` with one patch.
fn counting_step(count: u32) -> Step {
    let updates = ["a.txt", "b.txt"].map(|file| format!("*** Update File: {file}\n@@\n-{count}\n+{}", count + 1));
    match together(&[read("a.txt"), read("b.txt"), patch(&updates.join("\n")), shell("true")]) {
        Step::Reply(_, calls) => Step::Reply(format!("Step {count} of many."), calls),
        other => other,
    }
}

/// Kills sessions at random points. All that `--events` had printed must be in the journal, the session must resume,
/// and no patch may be half applied.
fn survives_kills(kills: u64) {
    for seed in 0..kills {
        let world = World::new(&[("a.txt", "0\n"), ("b.txt", "0\n")]);
        let mut random = fastrand::Rng::with_seed(seed);
        let model = Model::start((0..60).map(counting_step).collect(), "");
        let mut child = world.spawn(&model, &["exec", "Count.", "--events"]);
        let requests = random.usize(1..6);
        until("some steps", || model.requests().len() >= requests);
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        child.kill().unwrap();
        let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        let id = world.sh("ls $CODER_TUI_HOME/sessions");
        let shown = world.cli(&["session", "show", id.trim()]).out;
        for event in printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            has(&shown, &[event["text"].as_str().or(event["title"].as_str()).unwrap_or_default()]);
        }
        has(world.exec(vec![], &["--resume", id.trim()]).ends(0, "not_run").model.sent(), &["Count."]);
        assert_eq!(world.text("a.txt"), world.text("b.txt"), "seed {seed}");
    }
}

#[test]
fn a_few_kills_at_random_points_lose_nothing() {
    survives_kills(5);
}

#[test]
#[ignore = "slow"]
fn a_hundred_kills_at_random_points_lose_nothing() {
    survives_kills(100);
}

/// Returns the fixed shop, with the state that a release left in it. Never change a sample; add one for each release.
fn shop_with_sample(name: &str) -> World {
    let world = World::shop(&[("cart.sh", &format!("{FIX}\n"))]);
    world.cli(&["undo"]);
    world.sh(&format!(
        "cd '{}/tests/stored/{name}' && cp -r sessions $CODER_TUI_HOME && cp -r workspace/* $CODER_TUI_HOME/workspaces/*/
         cp -r ai $OLDPWD/.ai && cd $OLDPWD
         for file in $(grep -rl /WORKSPACE $CODER_TUI_HOME); do sed \"s|/WORKSPACE|$PWD|g\" $file > $file.new; mv $file.new $file; done",
        env!("CARGO_MANIFEST_DIR")
    ));
    world
}

#[test]
fn what_later_releases_stored_still_opens() {
    for release in ["0.2.0", "0.3.0", "0.3.1", "0.3.2", "0.3.3"] {
        let world = shop_with_sample(release);
        let id = world.sh("ls $CODER_TUI_HOME/sessions");
        has(world.cli(&["session", "export", id.trim()]).out, &["Fix the total.", "sh test.sh", "passed"]);
        let run = world.exec(vec![], &["--resume", id.trim()]);
        has(run.model.sent(), &["Fix the total.", "not ok 1 - adds", "The word is plover."]);
        lacks(run.err, &["damaged"]);
        has(world.cli(&["mem", "status"]).out, &["1 active", "cart.sh is sourced"]);
        has(world.cli(&["features", "report"]).out, &["Completed 100%", "retried 0%", "$0.0"]);
        // The sample was made on another commit, which undo asks about.
        assert!(world.cli(&["undo", "--yes"]).code == 0 && world.text("cart.sh").contains(BUG), "{release}");
    }
}

#[test]
fn what_the_first_release_stored_still_opens() {
    let world = shop_with_sample("1");
    let id = world.sh("ls $CODER_TUI_HOME/sessions");
    let run = world.exec(vec![], &["--resume", id.trim()]);
    has(run.model.sent(), &["Fix the total.", "<summary>", "The word is plover."]);
    lacks(run.err, &["damaged"]);
    has(world.cli(&["mem", "status"]).out, &["1 active", "cart.sh is sourced"]);
    has(world.cli(&["features", "report"]).out, &["Completed 100%", "retried 100%"]);
    assert!(world.cli(&["undo"]).code == 0 && world.text("cart.sh").contains(BUG));
}
