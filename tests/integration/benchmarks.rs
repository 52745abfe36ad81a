//! What a benchmark needs: `exec --disposable`, trajectories in ATIF, and whole trials under Harbor.

use serde_json::{Value, json};

use crate::model::{Model, Step, add, call, error, read, say, shell, together};
use crate::server;
use crate::world::{BINARY, BUG, KEY, Run, World, fix, has, lacks, until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// It prints all the time, as a server logs, and ends by itself.
const SERVER: &str =
    "for i in $(seq 600); do echo log || exit; [ -e ../ask ] && touch ../answer && exit; sleep .1; done";

fn in_background(command: &str) -> Step {
    call("shell", json!({"command": command, "background": true}))
}

#[test]
fn a_disposable_run_leaves_its_server_running_and_logging() {
    let world = World::new(&[]);
    let run = world.exec(vec![in_background(SERVER)], &["--disposable"]).ends(0, "not_run");
    world.sh("sleep 1; touch ../ask");
    until("the server's answer", || world.exists("../answer"));
    has(&run.model.requests()[0], &["disposable"]);
}

#[test]
fn a_disposable_run_still_ends_a_command_whose_time_is_up() {
    let world = World::new(&[]);
    let slow = call("shell", json!({"command": "sleep 41.79", "timeout_s": 1}));
    world.exec(vec![slow], &["--disposable"]);
    assert!(!world.has_process("41.79"));
}

#[test]
fn a_disposable_run_prohibits_nothing_but_keeps_deny_rules() {
    let mut world = World::new(&[]);
    // This stands in for a prohibited program.
    world.write("../bin/sudo", "#!/bin/sh\necho ran > ../stand-in\n");
    let path = world.sh("chmod +x ../bin/sudo; printf %s \"$HOME/bin:$PATH\"");
    world.env.push(("PATH".into(), path));
    let steps = vec![shell("sudo true"), add("../site.conf", "on"), shell("touch denied")];
    world.exec(steps, &["--disposable", "--deny", "touch"]);
    assert!(world.exists("../stand-in") && world.exists("../site.conf") && !world.exists("denied"));
}

#[test]
fn no_config_or_input_can_make_a_run_disposable() {
    let world = World::new(&[(".coder/config.toml", "disposable = true")]);
    has(world.exec(vec![], &[]).err, &["disposable"]);
    assert_eq!(world.run(&["exec", "--input", "-"], vec![], br#"{"task": "Go.", "disposable": true}"#).code, 2);
}

#[test]
fn a_disposable_run_refuses_a_mode_that_it_would_override() {
    has(World::new(&[]).exec(vec![], &["--disposable", "--mode", "plan"]).err, &["--disposable", "--mode"]);
}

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

/// Runs one trial without Docker, and returns its result and its trajectory.
fn trial(steps: Vec<Step>, test: &str, seconds: u32) -> [Value; 2] {
    let world = World::without_git(&[
        ("instruction.md", "- Serve the site, and don't run `$(this)`."),
        ("task.toml", &format!("version = '1.0'\n[agent]\ntimeout_sec = {seconds}\n")),
        ("environment/app/README.md", "A site.\n"),
        (
            "tests/test.sh",
            &format!("#!/bin/bash\nif {test}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"),
        ),
    ]);
    let model = Model::start(steps, "");
    world.sh(&format!(
        "export HARBOR_TELEMETRY=off LITELLM_LOCAL_MODEL_COST_MAP=True PYTHONDONTWRITEBYTECODE=1 && \
         export BWRAP=\"$(command -v bwrap)\" && \
         PYTHONPATH='{ROOT}/integrations/harbor:{ROOT}/../shared/tools' harbor run --yes --path . --jobs-dir ../jobs \
         --env harbor_local:Local --agent coder_tui_agent:CoderTui --ak 'binary={BINARY}' --effort high \
         --model openai/gpt-5.5 --base-url {} >&2",
        model.url
    ));
    has(&model.requests()[0], &["don't run `$(this)`", "\"high\"", KEY]);
    lacks(world.sh("find ../jobs -type f -exec cat {} +"), &[KEY]);
    ["result.json", "agent/trajectory.json"]
        .map(|file| serde_json::from_str(&world.sh(&format!("cat ../jobs/*/*/{file}"))).unwrap())
}

#[test]
#[ignore = "needs Harbor, bubblewrap and ../shared"]
fn a_harbor_trial_finds_the_server_up_although_the_run_was_blocked() {
    let blocked = call("update_plan", json!({"steps": [], "blockers": ["No domain."]}));
    let steps = vec![shell("echo on > /etc/site.conf"), in_background(SERVER), blocked];
    let [result, trajectory] = trial(steps, "touch /ask && sleep 2 && [ -e /answer -a -e /etc/site.conf ]", 120);
    assert_eq!(result["exception_info"], json!(null));
    assert_eq!(result["verifier_result"]["rewards"]["reward"], 1.0);
    assert_eq!(result["agent_result"]["metadata"]["status"], "blocked");
    assert_eq!(result["agent_result"]["n_output_tokens"], trajectory["final_metrics"]["total_completion_tokens"]);
}

#[test]
#[ignore = "needs Harbor, bubblewrap and ../shared"]
fn a_harbor_trial_that_runs_out_of_time_is_stopped_and_has_a_trajectory() {
    let busy = shell("for i in $(seq 600); do touch /busy; sleep .1; done");
    let [result, trajectory] = trial(vec![busy], "rm /busy && sleep 1 && [ ! -e /busy ]", 10);
    assert_eq!(result["exception_info"]["exception_type"], "AgentTimeoutError");
    assert_eq!(result["verifier_result"]["rewards"]["reward"], 1.0);
    has(&trajectory, &["touch /busy"]);
}

#[test]
#[ignore = "needs Harbor, bubblewrap and ../shared"]
fn a_harbor_trial_with_a_bad_key_is_an_error() {
    let [result, _] = trial(vec![error(401, "invalid_api_key")], "false", 120);
    assert_eq!(result["exception_info"]["exception_type"], "AgentAuthenticationError");
}
