//! The GitHub Action, whose steps are read from its own file and run as a runner would run them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::{Model, Step, add, say};
use crate::world::{BINARY, BUG, FIX, World, fix, has, lacks};

const ACTION: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/integrations/github");

/// What a runner has after the action's last step.
struct Job {
    exit_code: i32,
    /// The workflow commands that the runner would obey.
    commands: Vec<String>,
    outputs: BTreeMap<String, String>,
    summary: String,
    model: Model,
}

fn run_action(world: &mut World, given: &Value, steps: Vec<Step>) -> Job {
    let action: Value =
        serde_saphyr::from_str(&std::fs::read_to_string(format!("{ACTION}/action.yml")).unwrap()).unwrap();
    let mut inputs = json!({"binary": BINARY});
    for (name, input) in action["inputs"].as_object().unwrap() {
        let values = [&given[name], &inputs[name], &input["default"]];
        let value = values.into_iter().find_map(Value::as_str).unwrap_or_default().to_owned();
        inputs[name] = value.into();
    }
    let model = Model::start(steps, "");
    world.write("../runner/outputs", "");
    let runner = world.repo.with_file_name("runner").display().to_string();
    let variables = [
        ("GITHUB_ACTION_PATH", ACTION.to_owned()),
        ("GITHUB_OUTPUT", format!("{runner}/outputs")),
        ("GITHUB_STEP_SUMMARY", format!("{runner}/summary")),
        ("RUNNER_TEMP", runner),
        ("OPENAI_BASE_URL", model.url.clone()),
    ];
    world.env.extend(variables.map(|(name, value)| (name.to_owned(), value)));

    let mut exit_code = 0;
    for step in action["runs"]["steps"].as_array().unwrap() {
        let script = step["run"].as_str().unwrap();
        lacks(script, &["${{"]);
        for (name, value) in step["env"].as_object().into_iter().flatten() {
            assert_eq!(value, "${{ toJSON(inputs) }}");
            world.env.push((name.clone(), inputs.to_string()));
        }
        world.write("../runner/step.sh", script);
        let code = world.sh("bash -eo pipefail ../runner/step.sh >> ../runner/log 2> ../runner/errors; echo $?");
        exit_code = exit_code.max(code.trim().parse().unwrap());
        assert_eq!(world.text("../runner/errors"), "");
    }
    let outputs = world.text("../runner/outputs");
    let pairs = outputs.lines().map(|line| line.split_once('=').unwrap());
    Job {
        exit_code,
        commands: obeyed_commands(&world.text("../runner/log")),
        outputs: pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        summary: world.text("../runner/summary"),
        model,
    }
}

fn obeyed_commands(log: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut lines = log.lines();
    while let Some(line) = lines.next() {
        if let Some(token) = line.strip_prefix("::stop-commands::") {
            lines.find(|line| *line == format!("::{token}::")).expect("commands are turned on again");
        } else if line.trim_start().starts_with("::") || line.contains("##[") {
            commands.push(line.to_owned());
        }
    }
    commands
}

/// A shallow checkout of a branch on which `cart.sh` has this text.
fn pull_request(before: &str, after: &str) -> World {
    let mut world = World::shop(&[("cart.sh", &format!("{before}\n"))]);
    world.write("cart.sh", format!("{after}\n"));
    world.sh("git checkout -qb change && git commit -qam change && git clone -q --bare . ../origin.git");
    world.sh("rm -rf .git ./* && git clone -q --depth 1 --branch change \"file://$HOME/origin.git\" .");
    world.env.push(("GITHUB_BASE_REF".into(), "main".into()));
    world
}

#[test]
#[ignore = "needs python3"]
fn a_pull_request_gets_its_verdict_and_a_mark_on_its_untested_lines() {
    let mut world = pull_request(BUG, &format!("{FIX}\n\n\n\n\n\n\n\n\nunused() {{\n  echo '``` ##[error]forged'\n}}"));
    let job = run_action(&mut world, &json!({"require-tests": "true"}), vec![]);
    assert_eq!(job.exit_code, 1, "{}", job.summary);
    assert_eq!(job.outputs["status"], "failed");
    has(job.commands.join("\n"), &["::warning file=cart.sh,"]);
    lacks(job.commands.join("\n"), &["forged"]);
    assert!(job.summary.starts_with("````text\n"), "{}", job.summary);
    assert!(job.model.requests().is_empty());
}

#[test]
#[ignore = "needs python3"]
fn a_task_stays_text_and_its_patch_applies() {
    let mut world = World::shop(&[]);
    let task = "--help \"$(touch obeyed)\" `touch obeyed`\n::error::forged";
    let steps = [fix(), vec![add("notes.txt", "new"), say("Done.\n::error::forged")]].concat();
    let job = run_action(&mut world, &json!({"task": task, "check": "sh test.sh\r\n\r\ntrue"}), steps);
    assert_eq!((job.exit_code, job.outputs["verdict"].as_str()), (0, "passed"), "{}", job.summary);
    has(job.model.sent(), &[&json!(task).to_string()]);
    assert!(!world.exists("obeyed") && job.commands.is_empty(), "{:?}", job.commands);
    world.sh(&format!("git checkout -q . && git clean -fq && git apply '{}'", job.outputs["patch"]));
    has(world.text("cart.sh") + &world.text("notes.txt"), &[FIX, "new"]);
}

#[test]
#[ignore = "needs python3"]
fn the_binary_can_come_in_a_wheel() {
    let mut world = pull_request(BUG, FIX);
    world.write("../wheel/coder_tui-1.data/scripts/coder-tui", format!("#!/bin/sh\nexec '{BINARY}' \"$@\"\n"));
    world.sh("cd ../wheel && python3 -m zipfile -c ../coder_tui.whl coder_tui-1.data");
    let job = run_action(&mut world, &json!({"binary": "../coder_tui.whl"}), vec![]);
    assert_eq!((job.exit_code, job.outputs["verdict"].as_str()), (0, "passed"), "{}", job.summary);
}

#[test]
#[ignore = "needs python3"]
fn outside_a_pull_request_it_asks_for_a_base_or_a_task() {
    let job = run_action(&mut World::shop(&[]), &json!({}), vec![]);
    assert_eq!(job.exit_code, 2);
    has(job.summary, &["give `base`"]);
}

#[test]
#[ignore = "needs actionlint"]
fn the_example_workflows_pass_actionlint() {
    World::new(&[]).sh(&format!(
        "mkdir -p .github/actions && cp -R '{ACTION}' .github/actions/coder-tui && \
         cp -R '{ACTION}/examples' .github/workflows && actionlint >&2"
    ));
}
