//! What the model is given beside the task: instruction files, skills, piped input and the facts of the machine.

use serde_json::json;

use crate::model::*;
use crate::world::*;

fn sent(world: &World) -> String {
    world.exec(vec![], &[]).model.sent()
}

#[test]
fn the_first_request_stays_under_nine_thousand_bytes() {
    let mut request = World::shop(&[]).exec(vec![], &[]).model.requests().remove(0);
    // The scripted model adds the HTTP headers to its record.
    request.as_object_mut().unwrap().remove("head");
    assert!(request.to_string().len() < 9000, "{} bytes", request.to_string().len());
}

#[test]
fn the_model_is_told_the_date_and_the_missing_tools() {
    let mut world = World::without_git(&[("Gemfile", "")]);
    world.env.push(("PATH".to_owned(), "/nowhere".to_owned()));
    has(sent(&world), &["Date: 20", "Not on the PATH: git, rg,", "make, bundle"]);
}

#[test]
fn a_changed_instruction_file_is_appended_before_the_next_message() {
    let world = World::new(&[("AGENTS.md", "Use tabs.\n"), ("sub/AGENTS.md", "Be brief.\n"), ("sub/a", "a\n")]);
    let mut screen = world.tui(vec![read("sub/a"), say("First answer."), say("Second answer.")], &["Hello."]);
    screen.wait("First answer.").wait_until_ready();
    world.write("sub/AGENTS.md", "Be thorough.\n");
    screen.keys("Go on.").keys("\r").wait("Second answer.");
    let requests = screen.model.requests();
    let [earlier, later] = [1, 2].map(|index| requests[index]["input"].as_array().unwrap());
    assert!(later.starts_with(earlier));
    has(&requests[2], &["Be thorough."]);
    assert_eq!(requests[2].to_string().matches("Use tabs.").count(), 1);
}

#[test]
fn a_resumed_session_is_told_only_what_has_changed_or_gone() {
    let world =
        World::new(&[("CLAUDE.md", "@a.md @b.md @c.md"), ("a.md", "Same."), ("b.md", "Old."), ("c.md", "Gone.")]);
    let session = world.exec(vec![], &[]).report()["session"].as_str().unwrap().to_owned();
    world.sh("echo New. > b.md && rm c.md");
    let request = world.exec(vec![], &["--resume", &session]).model.requests()[0].to_string();
    has(&request, &["New.", r#"c.md\">\n(This file no longer applies.)"#]);
    assert_eq!(request.matches("Same.").count(), 1);
}

#[test]
fn imports_are_relative_to_their_file_and_may_form_a_loop() {
    let world =
        World::new(&[("CLAUDE.md", "@docs/a.md"), ("docs/a.md", "See @b.md."), ("docs/b.md", "Deep. @../CLAUDE.md")]);
    assert_eq!(sent(&world).matches("Deep.").count(), 1);
}

#[test]
fn a_project_cannot_import_what_may_not_be_read() {
    let world = World::new(&[
        ("AGENTS.md", "@.env @../diary.md @link.md @pay.md"),
        (".env", "# hidden one"),
        ("../diary.md", "hidden two"),
        ("pay.md", "hidden three"),
    ]);
    world.sh("ln -s ../diary.md link.md");
    let run = world.exec(vec![], &["--mode", "bypass", "--deny", "read:pay.md"]);
    lacks(run.model.sent(), &["hidden one", "hidden two", "hidden three"]);
    assert_eq!(run.err.matches("is not followed").count(), 4, "{}", run.err);
}

#[test]
fn the_places_of_codex_and_claude_code_are_read() {
    let world = World::new(&[
        ("../.codex/AGENTS.md", "Rule one."),
        ("../.claude/CLAUDE.md", "@~/notes.md"),
        ("../notes.md", "Rule two."),
        (".claude/CLAUDE.md", "Rule three."),
        (".claude/rules/style/a.md", "Rule four."),
        ("CLAUDE.local.md", "Rule five."),
    ]);
    has(sent(&world), &["Rule one.", "Rule two.", "Rule three.", "Rule four.", "Rule five."]);
}

#[test]
fn an_override_replaces_agents_md() {
    let request = sent(&World::new(&[("AGENTS.md", "Shared rule."), ("AGENTS.override.md", "Own rule.")]));
    has(&request, &["Own rule."]);
    lacks(&request, &["Shared rule."]);
}

#[test]
fn an_instruction_file_that_is_not_utf8_is_named_once() {
    let world = World::new(&[]);
    world.write("AGENTS.md", b"Caf\xe9\n");
    assert_eq!(world.exec(vec![], &[]).err.matches("AGENTS.md is not UTF-8").count(), 1);
}

#[test]
fn a_skill_for_the_user_alone_runs_only_as_their_command() {
    let world = World::new(&[
        (
            ".claude/skills/ship/SKILL.md",
            "---\ndescription: Ships\ndisable-model-invocation: true\n---\nRing the bell.",
        ),
        (".agents/skills/wipe/SKILL.md", "---\ndescription: Wipes\n---\nSound the horn."),
        (".agents/skills/wipe/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n"),
        (".agents/skills/lint/SKILL.md", "---\ndescription: Lints\n---\nTidy up."),
    ]);
    let run = world.exec(["ship", "wipe", "lint"].map(|name| call("skill", json!({"name": name}))).into(), &[]);
    has(run.model.sent(), &["Tidy up."]);
    lacks(run.model.sent(), &["Ships", "Wipes", "the bell", "the horn"]);
    has(world.run(&["exec", "/ship to staging"], vec![], b"").model.sent(), &["Ring the bell.", "to staging"]);
}

#[test]
fn piped_input_is_data_for_the_model() {
    let world = World::new(&[("pay.txt", "private figures")]);
    let run = world.run(&["exec", "Explain."], vec![], format!("KeyError in @pay.txt with {KEY}\n").as_bytes());
    has(run.model.sent(), &["KeyError in"]);
    lacks(&run.model.requests()[0]["input"], &["private figures", KEY]);
}

#[test]
fn a_long_piped_log_is_shortened_and_can_be_read_whole() {
    let steps = |range: std::ops::Range<u32>| range.map(|number| format!("step {number}\n")).collect::<String>();
    let log = steps(0..9000) + "a.c:7:3: error: no total\n" + &steps(9000..18_000);
    let look = call("read_output", json!({"id": 1, "pattern": "step 4321$"}));
    let run = World::new(&[]).run(&["exec", "Explain."], vec![look], log.as_bytes());
    has(&run.model.requests()[0], &["error: no total", "read_output id 1"]);
    has(&run.model.results()[0], &["4322\tstep 4321"]);
}

#[test]
fn a_pipe_that_stays_open_and_empty_does_not_hang_the_run() {
    let model = Model::start(vec![], "");
    let world = World::new(&[]);
    let mut child = world.spawn(&model, &["exec", "Hello."]);
    let _open_pipe = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    has(String::from_utf8_lossy(&output.stderr), &["Nothing came on standard input"]);
}
