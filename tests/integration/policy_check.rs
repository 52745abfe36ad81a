//! `coder-tui policy check`.

use serde_json::{Value, json};

use crate::model::*;
use crate::world::*;

fn answers(world: &World, commands: &[&str], flags: &[&str]) -> Vec<Value> {
    let input: String = commands.iter().map(|command| format!("{}\r\n\n", json!({"command": command}))).collect();
    let run = world.run(&[&["policy", "check", "--json"], flags].concat(), vec![], input.as_bytes());
    run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_line_is_answered_and_nothing_is_run() {
    let world = World::new(&[]);
    let answers = answers(&world, &["ls", "touch ran", "touch denied"], &["--deny", "edit:denied"]);
    assert_eq!(answers[0], json!({"decision": "allow", "reason": "it only reads", "rules": []}));
    assert_eq!((&answers[1]["decision"], &answers[1]["rules"]), (&json!("ask"), &json!(["touch"])));
    assert_eq!(answers[2]["decision"], "deny");
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn a_person_is_told_the_reason_and_the_rule() {
    let world = World::new(&[]);
    has(world.cli(&["policy", "check", "git commit -m x"]).out, &["ask: it makes commits", "--allow 'git commit'"]);
    has(world.cli(&["policy", "check", "--allow", "git commit", "git commit -m x"]).out, &["allow: a rule allows it"]);
    has(world.cli(&["policy", "check", "--needs", "network", "npm ci"]).out, &["network", "net:npm ci"]);
}

#[test]
fn it_agrees_with_the_agent() {
    let world = World::new(&[("a.txt", "a\n")]);
    let commands = ["cat a.txt", "touch b", "rm a.txt", "sh named.sh", "make test", "$X"];
    for mode in ["plan", "default", "auto"] {
        let flags = ["--mode", mode, "--check", "sh named.sh"];
        let answers = answers(&world, &commands, &flags);
        let steps = commands.iter().flat_map(|command| [shell(command), shell("pwd")]).collect();
        let results = world.exec(steps, &flags).model.results();
        for ((command, answer), result) in commands.iter().zip(answers).zip(results.iter().step_by(2)) {
            assert_eq!(answer["decision"] != "allow", result.starts_with("Refused"), "{mode}: {command}: {result}");
        }
    }
}

#[test]
fn a_line_that_is_not_a_command_is_named() {
    let run = World::new(&[]).run(&["policy", "check", "--json"], vec![], b"{\"command\": \"ls\"}\nls\n");
    assert_eq!(run.code, 2);
    has(run.err, &["line 2"]);
}
