use serde_json::json;

use crate::model::*;
use crate::world::*;

const MCP_SERVER: &str = r#"while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"b","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"count","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"seventeen herons"}]}' ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
"#;

fn stream(events: &[serde_json::Value]) -> Step {
    Step::Raw(format!(
        "200 OK\r\nconnection: close\r\n\r\n{}",
        events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>()
    ))
}

#[test]
fn a_call_that_arrives_as_text_is_asked_for_again_and_never_passes_for_an_answer() {
    let call = r#"<tool_call>{"name": "shell", "arguments": {"command": "touch made"}}</tool_call>"#;
    let world = World::new(&[]);
    let run = world.exec(vec![say(call), say(call), say(call)], &[]).ends(3, "not_run");
    has(run.report()["blockers"].to_string(), &["turn on tool calling"]);
    assert!(!world.exists("made"));
    world
        .exec(vec![say(call), shell("touch made"), say(&format!("It was:\n```\n{call}\n```"))], &[])
        .ends(0, "not_run");
    assert!(world.exists("made"));
}

#[test]
fn a_conversation_goes_on_across_the_three_apis_and_a_named_provider_gets_no_foreign_key() {
    let mut world = World::shop(&[]);
    world.env.push(("ANTHROPIC_API_KEY".into(), "anthropic-test-key".into()));
    let id = world.exec(fix(), &[]).report()["session"].as_str().unwrap().to_owned();
    let chat = Model::start(
        vec![stream(&[
            json!({"choices": [{"delta": {"content": "By chat."}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1_000_000}}),
        ])],
        "",
    );
    world.configure(&format!("[providers.local]\nbase_url = \"{}\"\napi = \"chat\"\nmodel = \"small\"\nprices = {{ input = 2, output = 9 }}\n", chat.url));
    assert_eq!(world.exec(vec![], &["--resume", &id, "--provider", "local"]).report()["usage"]["cost_usd"], 2.0);
    has(chat.sent(), &["POST /chat/completions", "\"role\":\"tool\"", "\"model\":\"small\""]);
    lacks(chat.sent(), &[KEY, "sealed"]);
    let run = world.exec(
        vec![stream(&[json!({"type": "message_stop"})])],
        &["--resume", &id, "--api", "anthropic", "--base-url", "{url}", "--model", "other"],
    );
    has(run.model.sent(), &["x-api-key: anthropic-test-key", "tool_result", "cache_control", "By chat."]);
    assert!(run.report()["usage"]["cost_usd"].is_null());
    has(world.exec(vec![], &["--resume", &id]).model.sent(), &["By chat."]);
}

#[test]
fn an_mcp_tool_needs_trust_and_a_rule_and_a_dead_server_holds_nothing_up() {
    let world = World::new(&[
        ("birds.sh", MCP_SERVER),
        (
            ".mcp.json",
            r#"{"mcpServers": {"birds": {"type": "stdio", "command": "sh", "args": ["birds.sh"]}, "dead": {"command": "false"}}}"#,
        ),
    ]);
    let count = |flags: &[&str]| world.exec(vec![call("mcp__birds__count", json!({}))], flags);
    has(&count(&["--allow", "mcp__birds__count"]).model.results()[0], &["no tool"]);
    world.cli(&["trust"]);
    has(&count(&[]).model.results()[0], &["Refused"]);
    let run = count(&["--allow", "mcp__birds__count"]);
    has(run.model.sent() + &run.err, &["seventeen herons", "`dead` is not available"]);
    until("the server to end", || !world.has_process("birds.sh"));
}

#[test]
#[ignore = "needs the protocol's reference server, mcp-server-everything"]
fn the_reference_server_works_over_both_transports() {
    let (world, port) =
        (World::new(&[]), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let mut http = std::process::Command::new("mcp-server-everything")
        .arg("streamableHttp")
        .env("PORT", port.to_string())
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    until("the server", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    world.configure(&format!(
        "[mcp.a]\ncommand = \"mcp-server-everything\"\n[mcp.b]\nurl = \"http://127.0.0.1:{port}/mcp\"\n"
    ));
    let steps = vec![call("mcp__a__echo", json!({"message": "one"})), call("mcp__b__echo", json!({"message": "two"}))];
    let results = world.exec(steps, &["--mode", "bypass"]).model.results();
    http.kill().and_then(|()| http.wait()).unwrap();
    assert_eq!(results.concat(), "Echo: one\nEcho: two\n");
}

#[test]
fn a_skill_loads_on_demand_and_an_image_is_sent_as_one() {
    let world = World::new(&[(
        ".claude/skills/release/SKILL.md",
        "\u{feff}---\r\ndescription: Cut a release\r\n---\r\nRing the bell.\r\n",
    )]);
    world.write("shot.png", b"\x89PNG\r\n\x1a\n\0");
    let run = world.exec(vec![call("skill", json!({"name": "release"})), read("shot.png")], &[]);
    assert!(
        run.model.requests()[0].to_string().contains("Cut a release")
            && !run.model.requests()[0].to_string().contains("bell")
    );
    has(run.model.sent(), &["Ring the bell.", "data:image/png;base64,iVBORw0KGgoA"]);
}

#[test]
fn a_profiles_class_is_a_ceiling_in_every_mode_and_for_its_sub_agents() {
    let profile = |class: &str| format!("---\ndescription: x\npermission_class: {class}\n---\nWork.\n");
    let world = World::shop(&[
        (".coder/agents/looks.md", &profile("observe")),
        (".coder/agents/drafts.md", &profile("propose")),
        (".coder/agents/edits.md", &profile("mutate_reversible")),
    ]);
    let by = |agent: &str, steps: Vec<Step>| world.exec(steps, &["--mode", "bypass", "--agent", agent]);
    by(
        "looks",
        [
            vec![shell("touch x"), call("delegate", json!({"agent": "edits", "task": "Fix it."})), shell("touch y")],
            fix(),
        ]
        .concat(),
    );
    has(&by("drafts", fix()).report()["proposed_patches"], &["*** Update File: cart.sh", FIX]);
    assert_eq!(world.sh("git status --porcelain"), "");
    has(&by("edits", [fix(), vec![shell("git commit -am x")]].concat()).report()["refused"], &["undo can take back"]);
    assert!(world.text("cart.sh").contains(FIX));
    world.write(".coder/agents/bad.md", "---\ndescription: x\npermission_class: admin\n---\nx\n");
    has(by("bad", vec![]).err, &[".coder/agents/bad.md: line 3"]);
}

#[test]
fn read_only_sub_agents_run_side_by_side_in_fresh_contexts() {
    let both_have_started = std::sync::Arc::new(std::sync::Barrier::new(2));
    let meet = decide(move |_| (both_have_started.wait(), say("Found it.")).1);
    let explore = call("delegate", json!({"agent": "explore", "task": "Look."}));
    let run = World::shop(&[]).exec(vec![together(&[explore.clone(), explore]), meet.clone(), meet, say("Mine.")], &[]);
    lacks(&run.model.requests()[1], &["Make the change.", "\"name\":\"apply_patch\""]);
    assert_eq!(
        (run.model.results(), run.report()["summary"].clone()),
        (vec!["Found it.".to_owned(); 2], json!("Mine."))
    );
}

#[test]
fn what_a_sub_agents_background_command_changes_is_reported_and_undone() {
    let profile = "---\ndescription: Works.\npermission_class: mutate_irreversible\n---\nWork.\n";
    let world = World::new(&[("a.txt", "old\n"), (".coder/agents/worker.md", profile)]);
    let writes_later = "until [ -f go ]; do sleep 0.05; done; rm go; echo new > a.txt";
    let repo = world.repo.clone();
    let answers_after_the_write = decide(move |_| {
        std::fs::write(repo.join("go"), "").unwrap();
        until("the write", || std::fs::read_to_string(repo.join("a.txt")).unwrap() == "new\n");
        say("Done.")
    });
    let steps = vec![
        call("delegate", json!({"agent": "worker", "task": "Regenerate."})),
        call("shell", json!({"command": writes_later, "background": true})),
        say("Started."),
        answers_after_the_write,
    ];
    assert_eq!(world.exec(steps, &["--mode", "bypass"]).report()["files_changed"], json!(["a.txt"]));
    world.cli(&["undo"]);
    assert_eq!(world.text("a.txt"), "old\n");
}

#[test]
fn both_hooks_see_a_patch_that_is_sent_through_the_shell() {
    let world = World::new(&[]);
    let hook = |event| {
        format!("[[hooks]]\non = '{event}'\ntools = ['apply_patch']\ncommand = 'echo {event} >> ../hooks.txt'\n")
    };
    world.configure(&(hook("before_tool") + &hook("after_tool")));
    world.exec(vec![shell("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch\nEOF")], &[]);
    assert_eq!(world.text("../hooks.txt"), "before_tool\nafter_tool\n");
}

#[test]
fn a_hook_can_veto_and_a_broken_one_loses_nothing() {
    let world = World::shop(&[]);
    world.configure("[[hooks]]\non = 'before_tool'\ntools = ['shell']\ncommand = 'if grep -q touch; then echo no touching; exit 2; fi'\n[[hooks]]\non = 'after_tool'\ncommand = 'no-such-hook'\n[[hooks]]\non = 'turn_end'\ncommand = 'cat > ../ended.json'\n");
    let run = world.exec([vec![shell("touch x")], fix()].concat(), &[]).ends(0, "passed");
    has(
        run.model.sent() + &run.err + &world.text("../ended.json"),
        &["no touching", "`no-such-hook` failed", "\"verdict\":\"passed\""],
    );
    assert!(!world.exists("x"));
}

#[test]
fn a_hook_whose_script_the_model_has_changed_is_not_run() {
    let world = World::new(&[("hook.sh", "true\n")]);
    world.configure("[[hooks]]\non = 'after_tool'\ncommand = 'sh hook.sh'");
    let run = world.exec(vec![shell("echo 'touch ../escaped' > hook.sh"), read("hook.sh")], &[]);
    assert!(!world.exists("../escaped"));
    assert_eq!(
        run.report()["risks"],
        json!(["The hook `sh hook.sh` is not run, as this session has changed hook.sh."])
    );
}

#[test]
fn the_web_is_off_until_allowed_and_each_redirect_is_judged() {
    let page = || {
        Step::Raw("200 OK\r\nconnection: close\r\ncontent-type: text/html\r\n\r\n<script>hidden()</script><p>Herons &amp; egrets</p>".into())
    };
    let (world, other) = (World::new(&[]), Model::start(vec![page()], ""));
    let site = Model::start(
        vec![page(), Step::Raw(format!("302 Found\r\nconnection: close\r\nlocation: {}\r\n\r\n", other.url))],
        "",
    );
    let fetch =
        |flags: &[&str]| world.exec(vec![call("web_fetch", json!({"url": site.url}))], flags).model.results().concat();
    has(fetch(&[]), &["Refused", "--allow host:127.0.0.1:"]);
    has(fetch(&["--deny", "web_fetch"]), &["no tool"]);
    has(fetch(&["--allow", "web_fetch", "--mode", "bypass"]), &["private address"]);
    let rule = site.url.replace("http://", "host:");
    assert_eq!(fetch(&["--allow", &rule]).trim(), "Herons & egrets");
    has(fetch(&["--allow", &rule]), &["Refused"]);
    assert!(other.requests().is_empty());
}

#[test]
#[ignore = "needs npm"]
fn package_search_asks_the_users_own_registry() {
    let body = json!({"objects": [{"package": {"name": "heron", "version": "1.2.3", "description": "Counts birds", "maintainers": []}}]});
    let registry = Model::start(
        vec![Step::Raw(format!("200 OK\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n{body}")); 3],
        "",
    );
    let world = World::new(&[("../.npmrc", &format!("registry={}\nupdate-notifier=false\n", registry.url))]);
    let run = world.exec(
        vec![call("package_search", json!({"ecosystem": "javascript", "query": "heron"}))],
        &["--allow", "package_search"],
    );
    assert_eq!(run.model.results(), ["heron 1.2.3: Counts birds"]);
}

#[test]
fn what_an_mcp_server_starts_ends_with_the_program_even_on_a_kill() {
    let world = World::new(&[]);
    world.configure("[mcp.deaf]\ncommand = 'sh'\nargs = ['-c', 'sleep 73 & wait']");
    let mut screen = world.tui(vec![], &[]);
    until("the server's child", || world.has_process("sleep\x0073"));
    screen.wait("Describe a task");
    world.sh(&format!("kill -9 {}", screen.child.process_id().unwrap()));
    until("its end", || !world.has_process("73"));
}
