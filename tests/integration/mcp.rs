//! MCP servers as they are deployed: slow, broken, of either revision, large, or behind a sign-in.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::login::{Route, has_verifier, log_in};
use crate::model::*;
use crate::server::{self, Request, Server};
use crate::world::*;

const BYPASS: [&str; 2] = ["--mode", "bypass"];
/// A server on standard input and output. After its first call it has a second tool, and says so.
pub const SCRIPT: &str = r#"tools='{"name":"count","inputSchema":{"type":"object"}}'
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) result='{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"b","version":"1"},"instructions":"Count before dusk."}' ;;
    *tools/list*) result="{\"tools\":[$tools]}" ;;
    *tools/call*)
      tools="$tools"',{"name":"ring","inputSchema":{"type":"object"}}'
      echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
      result='{"content":[{"type":"text","text":"seventeen herons"}]}' ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
"#;

/// A world whose server `birds` runs `prelude` before it starts to serve.
fn world_with_script(prelude: &str, settings: &str) -> World {
    let world = World::new(&[("birds.sh", &format!("{prelude}\n{SCRIPT}"))]);
    world.configure(&format!("[mcp.birds]\ncommand = 'sh'\nargs = ['birds.sh']\n{settings}"));
    world
}

fn world_with(server: &Server) -> World {
    let world = World::new(&[]);
    world.configure(&format!("[mcp.birds]\nurl = '{}/mcp'", server.url));
    world
}

fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"properties": {"site": {"type": "string"}}}})
}

/// Answers like an HTTP server of the revision without a handshake. A call's result repeats its parameters.
fn answer(request: &Request, tools: &[Value]) -> String {
    let message = request.json();
    let mut result = match message["method"].as_str() {
        Some("server/discover") => json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
        Some("tools/list") => json!({"tools": tools}),
        Some("tools/call") => {
            let text = format!("{} got {}", message["params"]["name"], message["params"]["arguments"]);
            json!({"content": [{"type": "text", "text": text}]})
        }
        _ => {
            let error = json!({"code": -32022, "message": "Unsupported protocol version"});
            return server::json(400, &json!({"jsonrpc": "2.0", "id": message["id"], "error": error}));
        }
    };
    result["resultType"] = json!("complete");
    result["ttlMs"] = json!(0);
    result["cacheScope"] = json!("private");
    server::json(200, &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
}

fn count() -> Step {
    call("mcp__birds__count", json!({}))
}

#[test]
fn exec_waits_for_a_slow_server_and_passes_on_its_instructions() {
    let run = world_with_script("sleep 3", "").exec(vec![count()], &BYPASS).ends(0, "not_run");
    has(&run.model.requests()[0], &["Count before dusk."]);
    has(run.model.sent(), &["seventeen herons"]);
}

#[test]
fn the_report_names_a_server_that_never_comes() {
    let run = world_with_script("sleep 90", "start_timeout_s = 1").exec(vec![], &[]).ends(0, "not_run");
    has(&run.report()["risks"], &["`birds`", "did not answer"]);
}

#[test]
fn a_server_that_failed_to_start_is_tried_again_at_the_next_turn() {
    let world = world_with_script("[ -f ../mended ] || exit 1", "");
    let mut screen = world.tui(vec![], &[]);
    screen.wait("`birds` is not available");
    world.write("../mended", "");
    screen.keys("Hello\r").wait("Done.");
    has(screen.model.sent(), &["mcp__birds__count"]);
}

#[test]
fn a_tool_that_the_server_adds_is_offered_at_the_next_turn() {
    let world = world_with_script("", "");
    let mut screen = world.tui(vec![count(), say("Counted."), say("Rung.")], &["--allow", "mcp__birds__count"]);
    screen.wait("Describe a task").keys("Count.\r").wait("Counted.").keys("Ring.\r").wait("Rung.");
    let last = screen.model.requests().pop().unwrap();
    has(&last["tools"], &["mcp__birds__ring"]);
    assert_eq!(last.to_string().matches("before dusk").count(), 1);
}

#[test]
fn a_local_server_of_the_current_revision_works_despite_a_proxy() {
    let birds = Server::start(|request| answer(request, &[tool("count", "")]));
    let proxy = Server::start(|_| server::json(502, &json!({})));
    let mut world = world_with(&birds);
    world.env.push(("HTTP_PROXY".into(), proxy.url.clone()));
    let run = world.exec(vec![count()], &BYPASS);
    has(run.model.results().concat() + &run.err, &["\"count\" got {}"]);
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_tool_that_the_provider_refuses_does_not_block_the_others() {
    let birds = Server::start(|request| answer(request, &[tool("count", ""), tool("odd", "")]));
    let refusal = server::json(400, &json!({"error": {"message": "Invalid schema for function 'mcp__birds__odd'."}}));
    let run = world_with(&birds).exec(vec![Step::Raw(refusal), count()], &BYPASS).ends(0, "not_run");
    let last = run.model.requests().pop().unwrap();
    has(last.to_string() + &run.err, &["got {}", "without the tool mcp__birds__odd"]);
    lacks(&last, &["mcp__birds__odd"]);
}

fn hundred_tools() -> Server {
    let mut tools: Vec<Value> = (1..100).map(|number| tool(&format!("survey_{number}"), "Surveys a marsh.")).collect();
    tools.push(tool("ring", "Puts a numbered band on a leg."));
    Server::start(move |request| answer(request, &tools))
}

#[test]
fn a_hundred_tools_add_little_to_the_first_request() {
    let size = |world: World| world.exec(vec![], &[]).model.requests()[0].to_string().len();
    let added = size(world_with(&hundred_tools())) - size(World::new(&[]));
    assert!((200..2000).contains(&added), "{added} bytes");
}

#[test]
fn a_tool_that_is_found_on_demand_is_called_under_its_own_rule() {
    let through = |name: &str| call("call_tool", json!({"name": name, "arguments": "{\"site\": \"fen\"}"}));
    let steps = vec![
        call("find_tools", json!({"query": "leg bands"})),
        through("mcp__birds__ring"),
        through("mcp__birds__survey_1"),
    ];
    let run = world_with(&hundred_tools()).exec(steps, &["--allow", "mcp__birds__ring"]);
    let results = run.model.results();
    has(results[0].lines().next().unwrap(), &["mcp__birds__ring", "\"site\""]);
    has(&results[1], &["\"ring\" got {\"site\":\"fen\"}"]);
    has(&results[2], &["Refused"]);
}

/// A server that is its own sign-in service. Its first access token has expired by the time it is used.
fn guarded_server(challenge: Arc<Mutex<String>>) -> Server {
    Server::start(move |request| {
        let origin = format!("http://{}", request.header("host"));
        let tokens = |number: u8| json!({"token_type": "Bearer", "access_token": format!("access-{number}-avocet"), "refresh_token": "refresh-avocet-1"});
        let body = match request.target.as_str() {
            "/.well-known/oauth-protected-resource/mcp" => {
                json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})
            }
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }),
            "/register" => json!({"client_id": "registered", "redirect_uris": request.json()["redirect_uris"]}),
            "/token" if request.form()["grant_type"] == "refresh_token" => tokens(2),
            "/token" if has_verifier(&request.form(), &challenge.lock().unwrap()) => tokens(1),
            "/mcp" if request.header("authorization") == "Bearer access-2-avocet" => {
                return answer(request, &[tool("count", "")]);
            }
            "/mcp" => {
                let metadata = format!("{origin}/.well-known/oauth-protected-resource/mcp");
                return format!(
                    "401 No\r\nwww-authenticate: Bearer resource_metadata=\"{metadata}\"\r\nconnection: close\r\n\r\n"
                );
            }
            _ => return server::json(404, &json!({})),
        };
        server::json(200, &body)
    })
}

#[test]
fn a_server_behind_oauth_works_between_login_and_logout() {
    let challenge = Arc::<Mutex<String>>::default();
    let world = world_with(&guarded_server(challenge.clone()));
    let assert_signed_out = || has(&world.exec(vec![], &[]).report()["risks"], &["coder-tui login --mcp birds"]);
    assert_signed_out();

    let output = log_in(&world, &["--mcp", "birds"], Route::Pasted, |page| {
        challenge.lock().unwrap().clone_from(&page["code_challenge"]);
        "code=one-time".to_owned()
    });
    assert!(output.status.success(), "{output:?}");
    has(world.sh("ls -l $CODER_TUI_HOME/logins/*.json"), &["-rw-------"]);
    let run = world.exec(vec![call("mcp__birds__count", json!({"site": "access-2-avocet"}))], &BYPASS);
    has(run.model.results().concat() + &run.err, &["got {\"site\":\"[MASKED"]);

    world.cli(&["logout", "--mcp", "birds"]);
    assert_signed_out();
    lacks(world.stored(), &["avocet"]);
}
