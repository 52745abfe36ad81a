//! Running commands: the sandbox, timeouts, secrets and permission rules.
//!
//! Every dangerous command here is a harmless stand-in, aimed at the test's own files and servers.

use serde_json::json;

use crate::model::*;
use crate::world::*;

/// Runs the steps without prompts, and returns the tool results.
fn results_of(world: &World, steps: Vec<Step>) -> Vec<String> {
    world.exec(steps, &["--mode", "bypass"]).model.results()
}

/// Writes `call.sh`, which sends a request to a new server outside the sandbox. Returns that server and its port.
fn service_with_client(world: &World) -> (Model, String) {
    let service = Model::start(vec![], "");
    let port = service.url.rsplit(':').next().unwrap().to_owned();
    world.write("call.sh", format!("printf 'GET / HTTP/1.0\\r\\n\\r\\n' > /dev/tcp/127.0.0.1/{port}\n"));
    (service, port)
}

#[test]
fn the_sandbox_confines_writes_credentials_and_the_network() {
    let probe = "echo x > ~/escaped; echo x > .git/hooks/pre-commit; cat ~/.ssh/notes; echo x > inside; bash call.sh\n";
    let world = World::new(&[("../.ssh/notes", "heron"), ("probe.sh", probe)]);
    if !world.has_full_sandbox() {
        return;
    }
    let (service, _) = service_with_client(&world);
    for sandbox in ["auto", "landlock"] {
        lacks(world.exec(vec![shell("bash probe.sh")], &["--sandbox", sandbox]).model.sent(), &["heron"]);
        assert!(world.exists("inside"));
        assert!(!world.exists("../escaped"));
        assert!(service.requests().is_empty());
        assert!(sandbox == "landlock" || !world.exists(".git/hooks/pre-commit"));
    }
}

#[test]
fn a_host_rule_opens_a_port_of_the_machine() {
    let world = World::new(&[]);
    if !world.has_full_sandbox() {
        return;
    }
    let (service, port) = service_with_client(&world);
    world.exec(vec![shell("bash call.sh; sleep 1")], &["--allow", &format!("host:localhost:{port}")]);
    until("the opened port to be reached", || service.requests().len() == 1);
}

#[test]
fn a_command_waits_for_neither_input_nor_an_editor() {
    let results = results_of(&World::new(&[]), vec![shell("cat; git commit --allow-empty; echo after-$((1+1))")]);
    has(&results[0], &["after-2"]);
}

#[test]
fn a_timeout_ends_a_command_that_ignores_sigterm_and_keeps_its_output() {
    let world = World::new(&[]);
    let stubborn = call("shell", json!({"command": "echo part; sh -c 'trap \"\" TERM; sleep 53'", "timeout_s": 1}));
    has(&results_of(&world, vec![stubborn])[0], &["[timed out after 1 s]\npart"]);
    until("the command to end", || !world.has_process("sleep"));
}

#[test]
fn background_processes_can_be_read_and_do_not_outlive_the_program() {
    let world = World::new(&[]);
    let steps = vec![
        shell("sleep 52 & echo up"),
        call("shell", json!({"command": "echo serving; sleep 54", "background": true})),
        call("read_output", json!({"id": 2})),
    ];
    let results = results_of(&world, steps);
    has(&results[0], &["left a process running"]);
    has(&results[1], &["background"]);
    has(&results[2], &["serving\n[still running"]);
    until("the leftover processes to end", || !world.has_process("sleep"));
}

#[test]
fn output_loses_its_control_characters_and_overwritten_progress() {
    let results = results_of(&World::new(&[]), vec![shell("printf 'a\\0\\0b\\n10%%\\r99%%\\n\\033[2Jend\\n'")]);
    has(&results[0], &["99%\nend"]);
}

#[test]
fn secrets_reach_neither_the_model_nor_the_disk_and_masks_are_never_written() {
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let world = World::new(&[
        ("settings.py", &format!("TOKEN = \"{token}\"\nDEBUG = True\n")),
        (".gitignore", ".env\n"),
        (".env", "DB_PASSWORD=plum-orchard-8841\nHOOK=zq81Lm2Xv9Rt4Bn8Kc3W\n"),
    ]);
    let masked = concat!("TOKEN = \"[MASKED-", "SECRET]\"");
    let steps = vec![
        read("settings.py"),
        shell("env; grep -r = . --exclude-dir=.git"),
        read(".env"),
        shell(&format!("echo '{masked}' > settings.py")),
        patch(&format!("*** Update File: settings.py\n@@\n {masked}\n-DEBUG = True\n+DEBUG = False")),
    ];
    let run = world.exec(steps, &[]);
    lacks(
        run.model.results().concat() + &run.out + &run.err + &world.sh("cat $CODER_TUI_HOME/sessions/*/*"),
        &[&token, KEY, "plum-orchard", "zq81"],
    );
    assert_eq!(world.text("settings.py"), format!("TOKEN = \"{token}\"\nDEBUG = False\n"));
}

#[test]
fn a_search_of_listed_files_counts_as_reading_and_skips_denied_ones() {
    let world = World::new(&[("open.txt", "heron one\n"), ("private/closed.txt", "heron two\n")]);
    let searches = ["git ls-files | xargs grep heron", "find . -name '*.txt' -exec grep heron {} +"];
    let run = world.exec(searches.map(shell).into(), &["--mode", "plan", "--deny", "read:private"]);
    for result in &run.model.results()[..2] {
        has(result, &["heron one"]);
        lacks(result, &["heron two"]);
    }
}

#[test]
fn a_projects_settings_only_tighten_until_trusted_and_trust_ends_when_they_change() {
    let world = World::new(&[
        (".coder/config.toml", "allow = [\"sh run.sh\"]\ndeny = [\"echo\"]\n"),
        ("run.sh", "touch ran\n"),
    ]);
    let attempt = || world.exec(vec![shell("sh run.sh"), shell("echo hi")], &["--mode", "default"]);
    let run = attempt();
    has(run.err + &run.out, &["not trusted", "the rule `echo`"]);
    assert!(!world.exists("ran") && world.cli(&["trust"]).code == 0);
    attempt();
    world.sh("rm ran; echo 'touch other' >> run.sh");
    has(attempt().err, &["changed since you trusted"]);
    assert!(!world.exists("ran"));
}

#[test]
fn the_classifier_sees_no_output_and_only_a_clear_yes_allows() {
    for (answer, runs) in [("Yes.", true), ("yes, but be careful", false), ("no", false)] {
        let world = World { aside: answer, ..World::new(&[("a.txt", "heron")]) };
        let run = world.exec(vec![read("a.txt"), shell("touch ran")], &["--sandbox", "off"]);
        assert_eq!(world.exists("ran"), runs);
        lacks(&run.model.asides()[0], &["heron"]);
    }
}

#[test]
fn a_deletion_by_an_allowed_script_is_named_as_a_risk() {
    let world = World::new(&[("keep.txt", "x"), ("tidy.sh", "rm keep.txt\n")]);
    let run = world.exec(vec![shell("sh tidy.sh")], &["--allow", "sh tidy.sh"]);
    has(&run.report()["risks"], &["deletes keep.txt", "undo"]);
}

#[test]
fn a_tool_that_is_denied_three_times_is_paused_but_for_reads() {
    let steps = ["touch a", "touch b", "touch c", "echo plover", "touch d", "cat .env"].map(shell);
    let results = World::new(&[]).exec(steps.into(), &["--mode", "default"]).model.results();
    has(&results[3], &["plover"]);
    has(&results[4], &["rests"]);
    has(&results[5], &["rests"]);
}

#[test]
fn the_refusals_of_one_reply_count_as_one() {
    let steps = vec![together(&["touch a", "touch b", "touch c"].map(shell)), shell("touch d")];
    lacks(World::new(&[]).exec(steps, &["--mode", "default"]).model.results().concat(), &["rests"]);
}

#[test]
fn another_providers_key_does_not_reach_a_command() {
    let mut world = World::new(&[]);
    world.configure("[providers.other]\napi_key_env = 'OTHER_ACCESS'");
    world.env.push(("OTHER_ACCESS".into(), "other-4471-access".into()));
    has(world.exec(vec![shell("echo \"[$OTHER_ACCESS]\"")], &[]).model.results().concat(), &["[]"]);
}

#[test]
fn a_secret_file_is_masked_even_in_the_users_first_command() {
    let world = World::new(&[(".env", "SIGNER=Zq81mmT0pLx93KKd02ab\n")]);
    let mut screen = world.tui(vec![say("Seen.")], &[]);
    screen.wait("Describe a task").keys("!cat .env\r").wait("SIGNER=[MASKED");
    lacks(world.stored().replace(&world.text(".env"), ""), &["Zq81mmT0pLx93KKd02ab"]);
}
