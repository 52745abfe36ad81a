//! The model's tools: waiting, long output and search.

use serde_json::json;

use crate::model::*;
use crate::world::*;

const BYPASS: &[&str] = &["--mode", "bypass"];

fn in_background(command: &str) -> Step {
    call("shell", json!({"command": command, "background": true}))
}

fn search(world: &World, arguments: serde_json::Value, flags: &[&str]) -> String {
    world.exec(vec![call("search", arguments)], flags).model.results().remove(0)
}

#[test]
fn hunks_that_match_twice_are_placed_by_their_order() {
    let world = World::new(&[("a.txt", "same\nmiddle\nsame\n")]);
    world.exec(vec![read("a.txt"), patch("*** Update File: a.txt\n@@\n-same\n+one\n@@\n-same\n+two")], &[]);
    assert_eq!(world.text("a.txt"), "one\nmiddle\ntwo\n");
}

#[test]
fn one_call_waits_until_a_command_ends() {
    let steps =
        vec![in_background("sleep 2; echo built; exit 3"), call("read_output", json!({"id": 1, "wait_s": 500}))];
    has(&World::new(&[]).exec(steps, BYPASS).model.results()[1], &["built", "exit 3"]);
}

#[test]
fn a_wait_ends_with_new_output_and_does_not_repeat_the_old() {
    let wait = |seconds: f64| call("read_output", json!({"id": 1, "wait_s": seconds}));
    let steps = vec![in_background("sleep 2; echo ready; sleep 600"), wait(500.0), wait(0.5)];
    let results = World::new(&[]).exec(steps, BYPASS).model.results();
    has(&results[1], &["ready", "still running"]);
    has(&results[2], &["no new output"]);
}

#[test]
fn a_wait_for_a_pattern_ends_while_the_command_still_prints() {
    let command = "sleep 1; echo listening; while :; do echo tick; sleep 0.3; done";
    let wait = call("read_output", json!({"id": 1, "wait_s": 500, "pattern": "listen"}));
    has(&World::new(&[]).exec(vec![in_background(command), wait], BYPASS).model.results()[1], &["1\tlistening"]);
}

#[test]
fn a_time_out_says_how_to_get_more_time() {
    let slow = call("shell", json!({"command": "sleep 600", "timeout_s": 0.2}));
    has(&World::new(&[]).exec(vec![slow], BYPASS).model.results()[0], &["background", "wait_s"]);
}

#[test]
fn a_listing_that_a_command_fetches_is_paged_unbroken() {
    let world = World::new(&[("list.sh", "seq -f 'item %g: Error on start' 3000\n")]);
    let result = &world.exec(vec![shell("sh list.sh")], BYPASS).model.results()[0];
    has(result, &[&world.sh("sh list.sh | head -n 400"), "3000 lines in all"]);
}

#[test]
fn a_diff_is_paged_although_its_command_exits_with_one() {
    let world = World::new(&[("drift.sh", "printf -- '--- a\\n+++ b\\n'; seq -f '+test %g ... FAILED' 600; exit 1\n")]);
    has(&world.exec(vec![shell("sh drift.sh")], BYPASS).model.results()[0], &[&world.sh("sh drift.sh; true")]);
}

#[test]
fn search_follows_links_within_the_workspace_once_and_names_the_others() {
    let world = World::new(&[("src/a.txt", "levy\n"), ("../common/b.txt", "levy\n"), ("../private/c.txt", "levy\n")]);
    world.sh("ln -s ../common common && ln -s ../private private && ln -s src again && ln -s .. src/loop");
    let found = search(&world, json!({"pattern": "levy"}), &["--add-dir", "../common"]);
    has(&found, &["src/a.txt:1:levy", "common/b.txt:1:levy", "links out of the workspace", ": private."]);
    assert_eq!(found.matches(":levy").count(), 2, "{found}");
}

#[test]
fn search_reads_a_file_that_is_too_large_to_edit_and_masks_it() {
    let world = World::new(&[]);
    world.write("server.log", "all is well here\n".repeat(1_100_000) + &format!("FATAL with {KEY}\n"));
    let found = search(&world, json!({"pattern": "FATAL"}), &[]);
    has(&found, &["server.log:1100001:FATAL with"]);
    lacks(&found, &[KEY]);
}

#[test]
fn search_reads_past_a_zero_byte_and_names_a_binary_file() {
    let world = World::new(&[("a.log", &("fine\n".repeat(9000) + "\0\nlevy\n")), ("b.bin", "\0levy")]);
    has(search(&world, json!({"pattern": "levy"}), &[]), &["a.log:9002:levy", "Binary files that match: b.bin"]);
}

#[test]
fn search_names_a_denied_file_whether_or_not_it_matches() {
    let world = World::new(&[("pay/a.txt", "levy\n"), ("pay/b.txt", "other\n")]);
    let found = search(&world, json!({"pattern": "levy"}), &["--deny", "read:pay/*"]);
    has(&found, &["Not searched", "pay/a.txt, pay/b.txt"]);
    lacks(&found, &["levy"]);
}

#[test]
fn search_says_that_a_glob_left_no_file() {
    has(search(&World::new(&[("a.txt", "levy\n")]), json!({"pattern": "levy", "glob": "*.rs"}), &[]), &["0 files"]);
}
