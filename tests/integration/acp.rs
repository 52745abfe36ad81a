//! `coder-tui acp`, as an editor meets it.

use serde_json::json;

use crate::editor::Editor;
use crate::model::{Model, Step, add, call, error, read, replace, say, shell};
use crate::world::{BINARY, BUG, FIX, World, fix, has, lacks, until};

const MARK: &str = "touch mark && echo sum $((4100 + 42))";

fn fix_and_say(text: &str) -> Vec<Step> {
    [fix(), vec![say(text)]].concat()
}

#[test]
fn an_answer_is_streamed_once_with_its_plan_and_usage() {
    let world = World::shop(&[]);
    let plan = call("update_plan", json!({"steps": [{"text": "Look", "status": "active"}]}));
    let mut editor = Editor::open(&world, vec![plan, read("cart.sh"), say("It subtracts the second price.")]);
    editor.converse("What does total do?");
    assert_eq!(editor.text(), "It subtracts the second price.");
    assert_eq!(editor.updates_of("plan")[0]["entries"][0]["status"], "in_progress");
    assert!(editor.updates_of("usage_update")[0]["used"].as_u64() > Some(0));
    assert_eq!(editor.call_of("read")["status"], "completed");
    assert_eq!(editor.call_of("read")["locations"][0]["path"], json!(world.repo.join("cart.sh")));
}

#[test]
fn an_edit_is_offered_with_its_tests_and_the_turn_ends_with_the_evidence() {
    let world = World::shop(&[]);
    if !world.has_full_sandbox() {
        return;
    }
    world.configure("allow = ['sh test.sh']");
    let mut editor = Editor::open(&world, fix_and_say("Fixed."));
    let prompt = editor.prompt("Fix the total.");
    let request = editor.request();
    editor.wait_for("the tests", |editor| editor.call_of("edit")["title"] == "edit cart.sh (tests pass)");
    has(&request["params"]["toolCall"], &["With this edit", BUG, FIX]);
    has(world.text("cart.sh"), &[BUG]);
    editor.choose(&request, "Apply");
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    has(world.text("cart.sh"), &[FIX]);
    assert_eq!(editor.call_of("edit")["status"], "completed");
    has(editor.call_of("edit"), &["oldText"]);
    assert_eq!(editor.text().matches("Verdict").count(), 1, "{}", editor.text());
    has(editor.text(), &["Fixed.\n\n**✓ Verdict: passed", "1 of 1 hunk exercised"]);
}

#[test]
fn an_option_that_was_not_offered_is_a_refusal() {
    let world = World::shop(&[]);
    let mut editor = Editor::open(&world, fix());
    let prompt = editor.prompt("Fix the total.");
    let request = editor.request();
    editor.answer(&request, json!({"outcome": "selected", "optionId": "allow"}));
    editor.stop_reason(prompt);
    has(world.text("cart.sh"), &[BUG]);
    assert_eq!(editor.call_of("edit")["status"], "failed");
}

#[test]
fn a_save_during_the_review_asks_again_and_voids_the_first_answer() {
    let world = World::shop(&[]);
    let mut editor = Editor::open(&world, fix());
    let prompt = editor.prompt("Fix the total.");
    let first = editor.request();
    world.write("cart.sh", format!("{BUG}\n\n\n\n# mine\n"));
    let second = editor.request();
    has(&second, &["# mine"]);
    editor.choose(&first, "Apply");
    editor.choose(&second, "Reject");
    editor.stop_reason(prompt);
    has(world.text("cart.sh"), &[BUG, "# mine"]);
}

#[test]
fn a_command_that_is_always_allowed_is_asked_about_once() {
    let world = World::new(&[]);
    let mut editor = Editor::open(&world, vec![shell(MARK), shell(MARK)]);
    let prompt = editor.prompt("Leave a mark.");
    let request = editor.request();
    assert!(!world.exists("mark"));
    editor.choose(&request, "Always in this session");
    editor.stop_reason(prompt);
    assert!(world.exists("mark"));
    has(editor.call_of("execute"), &["sum 4142", "completed"]);
}

#[test]
fn in_review_mode_what_a_command_changed_can_be_put_back() {
    let world = World::shop(&[]);
    if !world.has_full_sandbox() {
        return;
    }
    let mut editor = Editor::open(&world, vec![shell("echo '# more' >> cart.sh")]);
    editor.set_mode("review");
    let prompt = editor.prompt("Add a comment.");
    let request = editor.request();
    has(&request["params"]["toolCall"], &["changes made by", "# more"]);
    editor.choose(&request, "Put back");
    editor.stop_reason(prompt);
    assert_eq!(world.text("cart.sh"), format!("{BUG}\n"));
}

#[test]
fn an_approved_plan_is_carried_out_within_the_same_prompt() {
    let world = World::new(&[]);
    let plan = call("update_plan", json!({"steps": [{"text": "Look", "status": "pending"}]}));
    let mut editor = Editor::open(&world, vec![plan, say("That is the plan."), say("Carried out.")]);
    editor.set_mode("plan");
    let prompt = editor.prompt("Plan it.");
    let request = editor.request();
    editor.choose(&request, "Yes");
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    has(editor.text(), &["Carried out."]);
    assert_ne!(editor.updates_of("current_mode_update").last().unwrap()["currentModeId"], "plan");
}

#[test]
fn a_cancel_ends_the_command_and_keeps_the_session() {
    let world = World::new(&[]);
    let mut editor = Editor::open(&world, vec![shell("sleep 4177"), say("Still here.")]);
    editor.set_mode("auto");
    let prompt = editor.prompt("Wait.");
    until("the command", || world.has_process("4177"));
    editor.cancel();
    assert_eq!(editor.stop_reason(prompt), "cancelled");
    assert!(!world.has_process("4177"));
    editor.converse("Are you there?");
    has(editor.text(), &["Still here."]);
}

#[test]
fn a_prompt_straight_after_a_cancel_is_answered() {
    let world = World::new(&[]);
    let mut editor = Editor::open(&world, vec![shell("sleep 4179"), say("Still here.")]);
    editor.set_mode("auto");
    editor.prompt("Wait.");
    until("the command", || world.has_process("4179"));
    editor.cancel();
    editor.converse("Are you there?");
    has(editor.text(), &["Still here."]);
}

#[test]
fn commands_that_are_sent_at_once_all_run_in_order() {
    let world = World::shop(&[]);
    let mut editor = Editor::open(&world, fix());
    editor.set_mode("auto");
    editor.prompt("Fix it.");
    editor.prompt("/undo");
    editor.prompt("/redo");
    editor.converse("/redo");
    has(editor.text(), &["Undid “Fix it.”", "Redid “Fix it.”", "Nothing to redo."]);
    assert!(world.text("cart.sh").contains(FIX));
}

#[test]
fn quitting_the_editor_ends_a_running_command() {
    let world = World::new(&[]);
    let mut editor = Editor::open(&world, vec![shell("sleep 4178")]);
    editor.set_mode("auto");
    editor.prompt("Wait.");
    until("the command", || world.has_process("4178"));
    editor.quit();
    until("the command's end", || !world.has_process("4178"));
}

#[test]
fn a_stored_session_is_listed_and_replayed_with_its_edit_and_verdict() {
    let world = World::shop(&[]);
    let id = world.exec(fix_and_say("It adds."), &[]).report()["session"].clone();
    let mut editor = Editor::start(&world, vec![]);
    let listed = editor.call("session/list", json!({"cwd": world.repo}));
    assert_eq!(listed["result"]["sessions"][0]["sessionId"], id);
    editor.session = id;
    assert!(editor.call("session/load", json!({"cwd": world.repo, "mcpServers": []}))["error"].is_null());
    assert_eq!(editor.updates_of("user_message_chunk")[0]["content"]["text"], "Make the change.");
    assert!(editor.text().starts_with("It adds.\n\n**✓ Verdict: passed"), "{}", editor.text());
    has(editor.call_of("edit"), &[BUG, FIX]);
    assert!(editor.model.requests().is_empty());
}

#[test]
fn a_session_that_is_open_can_be_resumed_without_a_replay() {
    let world = World::new(&[]);
    let mut editor = Editor::open(&world, vec![say("A heron.")]);
    editor.converse("Name a bird.");
    assert_eq!(editor.call("session/resume", json!({"cwd": world.repo}))["error"], json!(null));
    editor.converse("And another.");
    assert_eq!(editor.text().matches("A heron.").count(), 1);
    has(&editor.model.requests()[1], &["A heron."]);
}

#[test]
fn slash_commands_are_announced_and_run() {
    let world = World::shop(&[]);
    let mut editor = Editor::open(&world, fix());
    editor.set_mode("auto");
    editor.converse("Fix the total.");
    let commands = editor.updates_of("available_commands_update")[0].to_string();
    has(&commands, &["\"undo\"", "\"review\""]);
    lacks(&commands, &["\"mouse\""]);
    for command in ["/diff", "/undo", "/udno", "/new"] {
        editor.converse(command);
    }
    has(editor.text(), &["```diff", "did you mean /undo?", "/new works only in the terminal"]);
    has(world.text("cart.sh"), &[BUG]);
}

#[test]
fn the_menus_change_the_model_and_the_mode_but_never_to_bypass() {
    let world = World::new(&[]);
    let mut editor = Editor::open(&world, vec![add("new.txt", "x")]);
    has(&editor.set_mode("bypass")["error"], &["not offered"]);
    assert!(editor.set_mode("plan")["error"].is_null());
    let response = editor.call("session/set_config_option", json!({"configId": "effort", "value": "high"}));
    assert_eq!(response["result"]["configOptions"][2]["currentValue"], "high");
    let model = response["result"]["configOptions"][1]["options"][1]["value"].clone();
    editor.call("session/set_config_option", json!({"configId": "model", "value": model}));
    editor.converse("Add a file.");
    assert_eq!(editor.model.requests()[0]["model"], model);
    assert!(!world.exists("new.txt"));
}

#[test]
fn the_next_message_answers_the_models_question() {
    let world = World::new(&[]);
    let question = call("ask_user", json!({"question": "Which currency?", "options": ["Euro"]}));
    let mut editor = Editor::open(&world, vec![question, say("Francs it is.")]);
    let prompt = editor.prompt("Add prices.");
    let request = editor.request();
    editor.choose(&request, "Answer in my own words");
    assert_eq!(editor.stop_reason(prompt), "end_turn");
    editor.converse("Francs");
    assert_eq!(editor.model.results(), ["The user answers: Francs"]);
    has(editor.text(), &["Which currency?", "Francs it is."]);
}

#[test]
fn linked_files_and_images_reach_the_model() {
    let world = World::shop(&[]);
    let mut editor = Editor::open(&world, vec![]);
    let link = format!("file://{}/cart.sh", world.repo.display());
    let blocks = json!([
        {"type": "resource_link", "name": "cart.sh", "uri": link},
        {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="},
    ]);
    editor.call("session/prompt", json!({"prompt": blocks}));
    has(editor.model.sent(), &[BUG, "data:image/png;base64,iVBORw0KGgo="]);
}

#[test]
fn the_editors_mcp_server_is_offered_to_the_model() {
    let world = World::new(&[("birds.sh", crate::mcp::SCRIPT)]);
    let mut editor = Editor::start(&world, vec![call("mcp__birds__count", json!({}))]);
    let server = json!({"name": "birds", "command": "/bin/sh", "args": ["birds.sh"], "env": []});
    editor.new_session(json!({"cwd": world.repo, "mcpServers": [server]}));
    let prompt = editor.prompt("Count the birds.");
    let request = editor.request();
    editor.choose(&request, "Allow once");
    editor.stop_reason(prompt);
    has(editor.model.sent(), &["seventeen herons"]);
}

#[test]
fn a_refused_key_is_an_error_that_names_its_cause() {
    let world = World::new(&[]);
    let mut editor = Editor::open(&world, vec![error(401, "invalid_api_key")]);
    let prompt = editor.prompt("Hello.");
    has(&editor.response(prompt)["error"]["message"], &["invalid_api_key"]);
}

#[test]
fn a_session_that_cannot_open_is_an_error_and_the_program_goes_on() {
    let world = World::new(&[]);
    let mut editor = Editor::start(&world, vec![]);
    let mut open = |cwd: &str| editor.call("session/new", json!({"cwd": cwd, "mcpServers": []}))["error"].clone();
    has(open("shop"), &["not an absolute path"]);
    has(open("/no/such/folder"), &["/no/such/folder"]);
    world.configure("modle = 'x'");
    has(open(world.repo.to_str().unwrap()), &["modle"]);
}

#[test]
fn without_a_key_the_editor_is_told_to_run_the_setup() {
    let world = World::new(&[]);
    let requests = [
        json!({"method": "initialize", "params": {"protocolVersion": 1, "clientCapabilities": {"auth": {"terminal": true}}}}),
        json!({"method": "session/new", "params": {"cwd": world.repo, "mcpServers": []}}),
    ];
    let mut input = String::new();
    for (id, mut request) in requests.into_iter().enumerate() {
        request["jsonrpc"] = "2.0".into();
        request["id"] = id.into();
        input += &format!("{request}\n");
    }
    world.write("requests", input);
    has(world.sh(&format!("env -u OPENAI_API_KEY '{BINARY}' acp < requests")), &["--setup", "-32000", "no API key"]);
}

#[test]
#[ignore = "needs the Python package agent-client-protocol"]
fn the_official_python_client_gets_through_a_whole_job() {
    let world = World::shop(&[]);
    let model = Model::start(vec![read("cart.sh"), replace("cart.sh", BUG, FIX), shell(MARK), say("It adds.")], "");
    let client = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/acp_client.py");
    let drawn = world.sh(&format!("OPENAI_BASE_URL={} python3 '{client}' '{BINARY}' 'Fix the total.'", model.url));
    has(
        &drawn,
        &["asked: edit cart.sh", "sum 4142", "Verdict: passed", "stopped: end_turn", "replayed: Fix the total."],
    );
    has(world.text("cart.sh"), &[FIX]);
}
