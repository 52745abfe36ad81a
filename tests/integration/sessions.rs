use std::time::Duration;

use serde_json::Value;

use crate::model::*;
use crate::world::*;

#[test]
fn a_session_resumes_after_a_torn_write_forks_exports_and_archives() {
    let world = World::shop(&[]);
    let id = world.exec(vec![read("cart.sh"), say("The word is plover.")], &[]).report()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    world.sh("printf '{\"item' >> $(ls $CODER_TUI_HOME/sessions/*/journal.jsonl)");
    let run = world.exec(vec![replace("cart.sh", BUG, FIX)], &["--resume", &id]).ends(0, "passed");
    has(run.model.sent() + &run.err, &["plover", "1 damaged record"]);
    assert_ne!(world.exec(vec![], &["--resume", &id, "--fork"]).report()["session"], id);
    has(world.cli(&["session", "export", &id]).out, &["## User", "plover", &format!("+{FIX}")]);
    world.cli(&["session", "archive", &id]);
    lacks(world.cli(&["session", "list"]).out, &[&id]);
    assert_eq!(world.sh("find $CODER_TUI_HOME/sessions -perm -044"), "");
}

#[test]
fn a_second_writer_is_refused() {
    let (world, model) = (World::shop(&[]), Model::start(vec![shell("sleep 55")], ""));
    let mut first = world.spawn(&model, &["exec", "Go."]);
    until("the session", || !model.requests().is_empty());
    let second = world.exec(vec![], &["--resume", world.sh("ls $CODER_TUI_HOME/sessions").trim()]);
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(second.code == 2 && second.err.contains("--fork"), "{}", second.err);
}

/// All that `--events` had printed must be in the journal, files must be whole, and the next request valid.
fn survives_kills(kills: u64) {
    for seed in 0..kills {
        let (world, mut random) = (World::new(&[("a.txt", "0\n"), ("b.txt", "0\n")]), fastrand::Rng::with_seed(seed));
        let edit = |n: u32| {
            patch(&["a.txt", "b.txt"].map(|file| format!("*** Update File: {file}\n@@\n-{n}\n+{}", n + 1)).join("\n"))
        };
        let talk = |n: u32, step: Step| {
            if let Step::Reply(_, calls) = step { Step::Reply(format!("Step {n} of many."), calls) } else { step }
        };
        let model = Model::start(
            (0..60).map(|n| talk(n, together(&[read("a.txt"), read("b.txt"), edit(n), shell("true")]))).collect(),
            "",
        );
        let (mut child, requests) = (world.spawn(&model, &["exec", "Count.", "--events"]), random.usize(1..6));
        until("some steps", || model.requests().len() >= requests);
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        child.kill().unwrap();
        let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        let id = world.sh("ls $CODER_TUI_HOME/sessions");
        let shown = world.cli(&["session", "show", id.trim()]).out;
        let events = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.for_each(|event| has(&shown, &[event["text"].as_str().or(event["title"].as_str()).unwrap_or_default()]));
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

/// `tests/stored/1` was written by the first release. Never change it; add a folder for each new format.
#[test]
fn what_the_first_release_stored_still_opens() {
    let world = World::shop(&[("cart.sh", &format!("{FIX}\n"))]);
    world.cli(&["undo"]);
    world.sh(&format!(
        "cp -r {0}/tests/stored/1/sessions $CODER_TUI_HOME && cp -r {0}/tests/stored/1/workspace/* $CODER_TUI_HOME/workspaces/*/ && cp -r {0}/tests/stored/1/ai .ai
         for file in $(grep -rl /WORKSPACE $CODER_TUI_HOME); do sed \"s|/WORKSPACE|$PWD|g\" $file > $file.new; mv $file.new $file; done",
        env!("CARGO_MANIFEST_DIR")
    ));
    let id = world.sh("ls $CODER_TUI_HOME/sessions");
    let run = world.exec(vec![], &["--resume", id.trim()]);
    has(run.model.sent(), &["Fix the total.", "<summary>", "The word is plover."]);
    lacks(run.err, &["damaged"]);
    has(world.cli(&["mem", "status"]).out, &["1 active", "cart.sh is sourced"]);
    has(world.cli(&["features", "report"]).out, &["Completed 100%", "retried 100%"]);
    assert!(world.cli(&["undo"]).code == 0 && world.text("cart.sh").contains(BUG));
}
