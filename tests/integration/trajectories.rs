//! What a run leaves for other programs: its report as a file, and its trajectory in ATIF.

use serde_json::{Value, json};

use crate::model::{Step, call, read, say, together};
use crate::server;
use crate::world::{BUG, Run, World, fix, has};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_report_can_also_go_to_a_file() {
    let world = World::shop(&[]);
    let run = world.run(&["exec", "Fix it.", "--report", "../report.json"], fix(), b"");
    has(run.out, &["Verdict: passed"]);
    has(world.text("../report.json"), &["\"verdict\":\"passed\""]);
}

fn export(world: &World, run: &Run) -> Value {
    world.cli(&["session", "export", run.report()["session"].as_str().unwrap(), "--format", "atif"]).report()
}

/// Exports a session in which the model reads `cart.sh` and then answers, for each of the three APIs.
fn trajectories_of_each_api() -> Vec<Value> {
    let arguments = r#"{"path": "cart.sh"}"#;
    let chat = |delta: Value| {
        let usage = json!({"prompt_tokens": 9000, "completion_tokens": 50});
        Step::Raw(server::events(&[json!({"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage})]))
    };
    let chat_call = json!({"index": 0, "id": "a", "function": {"name": "read_file", "arguments": arguments}});
    let claude = |block: Value, delta: Value| {
        Step::Raw(server::events(&[
            json!({"type": "message_start", "message": {"usage": {"input_tokens": 9000, "output_tokens": 50}}}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_stop"}),
        ]))
    };
    let claude_call = claude(
        json!({"type": "tool_use", "id": "a", "name": "read_file", "input": {}}),
        json!({"type": "input_json_delta", "partial_json": arguments}),
    );
    let claude_answer = claude(json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "Seen."}));
    let scripts = [
        ("responses", vec![read("cart.sh"), say("Seen.")]),
        ("chat", vec![chat(json!({"tool_calls": [chat_call]})), chat(json!({"content": "Seen."}))]),
        ("anthropic", vec![claude_call, claude_answer]),
    ];
    let world = World::shop(&[]);
    let run = |(api, steps)| world.exec(steps, &["--api", api, "--base-url", "{url}"]).ends(0, "not_run");
    scripts.map(|script| export(&world, &run(script))).into()
}

fn replies(trajectory: &Value) -> Vec<&Value> {
    trajectory["steps"].as_array().unwrap().iter().filter(|step| step["source"] == "agent").collect()
}

#[test]
fn each_api_gives_a_step_for_each_reply_with_its_results_and_usage() {
    for trajectory in trajectories_of_each_api() {
        let [reading, answer] = replies(&trajectory)[..] else { panic!("{trajectory:#}") };
        assert_eq!(reading["tool_calls"][0]["arguments"]["path"], "cart.sh");
        assert_eq!(reading["observation"]["results"][0]["source_call_id"], reading["tool_calls"][0]["tool_call_id"]);
        has(&reading["observation"], &[BUG]);
        assert_eq!(answer["message"], "Seen.");
        assert_eq!(answer["metrics"]["completion_tokens"], 50);
        assert_eq!(trajectory["final_metrics"]["total_completion_tokens"], 100);
    }
}

fn trajectory_with_two_sub_agents() -> Value {
    let delegate = |task| call("delegate", json!({"agent": "explore", "task": task}));
    let world = World::shop(&[]);
    let steps = vec![together(&[delegate("Find herons."), delegate("Find terns.")]), read("cart.sh"), read("test.sh")];
    export(&world, &world.exec(steps, &[]))
}

#[test]
fn sub_agents_that_work_at_once_get_a_trajectory_each() {
    let trajectory = trajectory_with_two_sub_agents();
    let embedded = trajectory["subagent_trajectories"].as_array().unwrap();
    for (index, task) in ["Find herons.", "Find terns."].into_iter().enumerate() {
        let link = &replies(&trajectory)[0]["observation"]["results"][index]["subagent_trajectory_ref"][0];
        let linked = embedded.iter().find(|other| other["trajectory_id"] == link["trajectory_id"]).unwrap();
        has(linked, &[task, "explore"]);
        assert!(replies(linked).iter().all(|reply| reply["metrics"].is_object()), "{linked:#}");
    }
}

#[test]
#[ignore = "needs Harbor"]
fn trajectories_pass_harbors_validator() {
    let world = World::new(&[]);
    world.sh(&format!("cp -R '{ROOT}/tests/stored/1/sessions' \"$CODER_TUI_HOME\""));
    let stored = world.cli(&["session", "export", "20261225-151352-805fee", "--format", "atif"]).report();
    for trajectory in trajectories_of_each_api().into_iter().chain([trajectory_with_two_sub_agents(), stored]) {
        world.write("trajectory.json", trajectory.to_string());
        world.sh(r#"harbor=$(realpath "$(command -v harbor)")
            "${harbor%/*}/python" -m harbor.utils.trajectory_validator trajectory.json >&2"#);
    }
}
