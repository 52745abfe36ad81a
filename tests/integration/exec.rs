//! `coder-tui exec`: its input, its report, and the ways in which a turn ends.

use serde_json::{Value, json};

use crate::model::*;
use crate::world::*;

#[test]
fn a_bug_is_fixed_with_requests_that_only_grow() {
    let world = World::shop(&[("sub/AGENTS.md", "Mind the gap.\n"), ("sub/a.txt", "a\n")]);
    let looks = together(&[
        call("list_dir", json!({})),
        call("search", json!({"pattern": "total\\(", "glob": "*.sh"})),
        read("sub/a.txt"),
    ]);
    let run = world.exec([vec![looks], fix(), vec![say("Fixed.")]].concat(), &[]).ends(0, "passed");
    assert_eq!(run.report()["files_changed"], json!(["cart.sh"]));
    assert_eq!(world.sh("git status --porcelain"), " M cart.sh\n");
    has(run.model.results().join("\n"), &["sub/a.txt", "cart.sh:1:total()"]);
    let requests = run.model.requests();
    assert!(requests[0].to_string().len() < 12_000);
    lacks(&requests[0], &["Mind the gap"]);
    has(&requests[1], &["Test with", "Mind the gap", "sealed"]);
    for pair in requests.windows(2) {
        assert!(
            pair[1]["input"].as_array().unwrap().starts_with(pair[0]["input"].as_array().unwrap())
                && pair[0]["tools"] == pair[1]["tools"]
        );
    }
}

#[test]
fn the_report_fits_its_schema() {
    let world = World::shop(&[]);
    let run = world.exec(fix(), &[]).ends(0, "passed");
    jsonschema::validate(&world.cli(&["schema", "output"]).report(), &run.report()).unwrap();
}

#[test]
fn a_task_from_standard_input_gets_a_report_in_text() {
    has(
        World::shop(&[]).run(&["exec", "-"], fix(), b"Fix it.").out,
        &["Summary:", "Validation:", "Notes:", "✓ sh test.sh"],
    );
}

#[test]
fn events_are_versioned_and_end_with_the_report() {
    let out = World::shop(&[]).run(&["exec", "Fix it.", "--events"], fix(), b"").out;
    let events: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        events.iter().all(|event| event["schema_version"] == 1)
            && events.iter().any(|event| event["files"] == json!(["cart.sh"]))
    );
    assert_eq!(events.last().unwrap()["report"]["verdict"], "passed");
}

#[test]
fn bad_input_is_refused_by_name_before_any_request() {
    let world = World::shop(&[]);
    for (input, word) in [
        (json!({"task": " "}), "task"),
        (json!({"task": "x", "max_iteration": 1}), "max_iterations"),
        (json!({"task": "x", "repository_path": "nowhere"}), "repository_path"),
        (json!({"task": "x", "allowed_tools": ["teleport"]}), "teleport"),
        (json!({"task": "x", "allowed_commands": ["ls"], "disallowed_commands": ["ls"]}), "allowed_commands"),
    ] {
        let run = world.run(&["exec", "--input", "-"], vec![], input.to_string().as_bytes());
        assert!(run.code == 2 && run.model.requests().is_empty());
        has(run.err, &[word]);
    }
}

#[test]
fn input_may_be_utf16() {
    let world = World::shop(&[]);
    let utf16: Vec<u8> = "\u{feff}{\"request\": \"café\"}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    has(world.run(&["exec", "--input", "-"], vec![], &utf16).model.sent(), &["café"]);
}

#[test]
fn a_misspelt_config_key_is_named_with_its_line() {
    let world = World::shop(&[]);
    world.configure("\nmodle = \"x\"\n");
    has(world.cli(&["exec", "x"]).err, &["line 2", "`model`"]);
}

#[test]
fn without_a_terminal_the_user_is_pointed_to_exec() {
    has(World::shop(&[]).cli(&[]).err, &["exec"]);
}

#[test]
fn transient_errors_are_retried_and_a_cut_call_never_runs() {
    let world = World::shop(&[]);
    let run = world
        .exec(vec![error(429, "rate_limit_exceeded"), error(503, ""), Step::Cut(Box::new(shell("touch ran")))], &[])
        .ends(0, "not_run");
    assert!(run.model.requests().len() == 4 && !world.exists("ran"));
}

#[test]
fn a_permanent_error_is_not_retried_and_comes_with_advice() {
    let world = World::shop(&[]);
    for (fault, advice) in [
        (error(429, "insufficient_quota"), "quota"),
        (error(401, "invalid_api_key"), "OPENAI_API_KEY"),
        (error(404, "model_not_found"), "--model"),
    ] {
        let run = world.exec(vec![fault], &[]).ends(3, "not_run");
        assert_eq!(run.model.requests().len(), 1);
        has(&run.report()["blockers"], &[advice]);
    }
}

#[test]
fn bad_calls_go_back_to_the_model() {
    let world = World::shop(&[]);
    world.sh("mkfifo pipe; ln -s loop loop");
    let run = world
        .exec(vec![call("teleport", json!({})), call("read_file", json!({"file": 1})), read("pipe"), read("loop")], &[])
        .ends(0, "not_run");
    has(
        run.model.results().join("\n"),
        &["no tool `teleport`", "unknown field `file`", "not a regular file", "symbolic links"],
    );
}

#[test]
fn a_model_that_repeats_a_failing_call_is_warned_and_then_stopped() {
    let run = World::shop(&[]).exec(vec![read("absent"); 30], &[]).ends(1, "not_run");
    has(run.model.sent(), &["Stop and rethink"]);
}

#[test]
fn the_step_limit_ends_the_turn() {
    let run = World::shop(&[]).exec(vec![read("cart.sh"); 9], &["--max-steps", "3"]).ends(1, "not_run");
    assert_eq!(run.model.requests().len(), 3);
}

#[test]
fn the_cost_limit_ends_the_turn_before_it_is_exceeded() {
    let run = World::shop(&[]).exec(vec![read("cart.sh"); 30], &["--max-cost", "0.08"]).ends(1, "not_run");
    assert!(run.report()["usage"]["cost_usd"].as_f64().unwrap() <= 0.08);
}

#[test]
fn a_question_for_the_user_blocks_the_task() {
    let question = call("ask_user", json!({"question": "Which one?"}));
    let run = World::shop(&[]).exec(vec![question], &[]).ends(3, "not_run");
    has(&run.report()["blockers"], &["Which one?"]);
}
