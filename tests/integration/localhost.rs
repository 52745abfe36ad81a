//! One localhost: the agent's servers, the user's services, and background jobs.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::model::*;
use crate::world::*;

/// Answers each connection to the address and port in its arguments with one word.
const SERVER: &str = r#"import socket, sys
host = sys.argv[1]
server = socket.create_server((host, int(sys.argv[2])), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
while True:
    with server.accept()[0] as client:
        client.sendall(b"shopfront")
"#;

/// Returns a shop whose sandbox has a network of its own, or `None` if the test must be skipped.
fn shop() -> Option<World> {
    let world = World::shop(&[("serve.py", SERVER)]);
    if which::which("python3").is_err() {
        report_skip("its server needs python3");
        return None;
    }
    if world.has_full_sandbox() { Some(world) } else { None }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Starts a service of the user's, which answers "lapwing", and returns its port.
fn start_service() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            _ = client.write_all(b"lapwing");
        }
    });
    port
}

/// A command that prints what a port answers.
fn fetch(port: u16) -> String {
    format!("bash -c 'cat < /dev/tcp/127.0.0.1/{port}'")
}

/// Writes a script that does the same, since the permission rules would notice `/dev/tcp` in a command.
fn write_fetch_script(world: &World, name: &str, port: u16) {
    world.write(name, fetch(port));
}

fn answer_at(host: &str, port: u16) -> String {
    let mut answer = String::new();
    if let Ok(mut stream) = TcpStream::connect((host, port)) {
        _ = stream.read_to_string(&mut answer);
    }
    answer
}

fn in_background(command: &str) -> Step {
    call("shell", json!({"command": command, "background": true}))
}

/// Takes `step` once the server on `port` answers outside the sandbox.
fn once_served(port: u16, step: Step) -> Step {
    decide(move |_| {
        until("the server to answer", || answer_at("127.0.0.1", port) == "shopfront");
        step.clone()
    })
}

#[test]
fn a_detached_server_answers_the_user_and_its_address_is_shown() {
    let Some(world) = shop() else { return };
    let port = free_port();
    world.write("up.sh", format!("(setsid python3 serve.py 0.0.0.0 {port} >/dev/null 2>&1 &)"));
    let mut screen = world.tui(vec![shell("sh up.sh"), say("It is up.")], &["--mode", "auto", "Serve it."]);
    screen.wait(&format!("listens on http://localhost:{port}"));
    assert_eq!(answer_at("127.0.0.1", port), "shopfront");
}

#[test]
fn a_server_on_ipv6_alone_answers_on_both_families() {
    let Some(world) = shop() else { return };
    if TcpListener::bind("[::1]:0").is_err() {
        return report_skip("this machine has no IPv6");
    }
    let port = free_port();
    let check_ipv6 = decide(move |_| say(&format!("IPv6 says {}.", answer_at("::1", port))));
    let steps = vec![in_background(&format!("python3 serve.py ::1 {port}")), once_served(port, check_ipv6)];
    has(world.exec(steps, &[]).out, &["IPv6 says shopfront."]);
}

#[test]
fn the_model_stops_its_server_and_the_port_is_free_again() {
    let Some(world) = shop() else { return };
    let port = free_port();
    let steps = vec![
        in_background(&format!("python3 serve.py 127.0.0.1 {port}")),
        once_served(port, call("read_output", json!({"id": 1, "stop": true}))),
        decide(move |_| {
            until("the port to close", || TcpStream::connect(("127.0.0.1", port)).is_err());
            say("Closed.")
        }),
    ];
    let run = world.exec(steps, &[]);
    has(&run.model.results()[1], &["[stopped"]);
    lacks(run.model.sent(), &["stopped by the user"]);
}

#[test]
fn a_server_that_was_given_the_network_answers_sandboxed_commands() {
    let Some(world) = shop() else { return };
    let port = free_port();
    world.write("ask.sh", format!("until {}; do sleep 0.1; done", fetch(port)));
    let command = format!("python3 serve.py 127.0.0.1 {port}");
    let serve = call("shell", json!({"command": command, "background": true, "needs": "network"}));
    let results = world.exec(vec![serve, shell("sh ask.sh")], &["--allow", "net:python3"]).model.results();
    has(&results[1], &["[exit 0]", "shopfront"]);
    lacks(&results[1], &["sandbox"]);
}

#[test]
fn a_server_whose_port_the_user_has_taken_is_not_said_to_be_reachable() {
    let Some(world) = shop() else { return };
    let port = start_service();
    let steps = vec![in_background(&format!("python3 serve.py 127.0.0.1 {port}")), say("It is up.")];
    world.tui(steps, &["--mode", "auto", "Serve it."]).resize(220, 30).wait("only inside the sandbox");
    assert_eq!(answer_at("127.0.0.1", port), "lapwing");
}

#[test]
fn a_refused_service_is_named_although_the_command_is_silent_and_succeeds() {
    let Some(world) = shop() else { return };
    let port = start_service();
    world.write("ask.sh", format!("{} 2>/dev/null; true", fetch(port)));
    let run = world.exec(vec![shell("sh ask.sh")], &[]);
    let rule = format!("host:localhost:{port}");
    has(&run.model.results()[0], &["[exit 0]", &rule]);
    has(run.err, &[&format!("--allow {rule}")]);
}

#[test]
fn a_port_that_is_closed_for_the_user_too_is_not_blamed_on_the_sandbox_even_if_a_rule_opens_it() {
    let Some(world) = shop() else { return };
    let port = free_port();
    write_fetch_script(&world, "ask.sh", port);
    let run = world.exec(vec![shell("sh ask.sh")], &["--allow", &format!("host:localhost:{port}")]);
    has(&run.model.results()[0], &["Connection refused"]);
    lacks(&run.model.results()[0], &["sandbox"]);
}

#[test]
fn one_key_opens_a_service_for_good_and_runs_the_command_again() {
    let Some(world) = shop() else { return };
    let port = start_service();
    write_fetch_script(&world, "ask.sh", port);
    let mut screen = world.tui(vec![shell("sh ask.sh"), say("Asked.")], &["--mode", "auto", "Ask it."]);
    screen.answer(&format!("Open localhost:{port}"), "p").wait("Asked.");
    has(&screen.model.results()[0], &["lapwing"]);
    has(&world.exec(vec![shell("sh ask.sh")], &[]).model.results()[0], &["lapwing"]);
}

#[test]
fn bypass_mode_opens_a_service_unless_a_rule_denies_it() {
    let Some(world) = shop() else { return };
    write_fetch_script(&world, "ask.sh", start_service());
    let result = |flags: &[&str]| world.exec(vec![shell("sh ask.sh")], flags).model.results().concat();
    has(result(&["--mode", "bypass"]), &["lapwing"]);
    lacks(result(&["--mode", "bypass", "--deny", "host:localhost"]), &["lapwing"]);
}

#[test]
fn a_test_that_is_refused_its_service_is_neither_an_old_failure_nor_repaired() {
    let Some(world) = shop() else { return };
    let port = start_service();
    let test =
        format!("if {} 2>/dev/null >&2; then echo 'ok 2 - db'; else echo 'not ok 2 - db'; status=1; fi", fetch(port));
    world.write("more.sh", test);
    let report = world.exec(fix(), &[]).report();
    assert_eq!(report["verdict"], "not_run", "{report:#}");
    assert_eq!(report["repair_attempts"], json!([]));
    has(report, &[&format!("--allow host:localhost:{port}")]);

    world.sh("git checkout cart.sh");
    world.exec(fix(), &["--allow", &format!("host:localhost:{port}")]).ends(0, "passed");
}

#[test]
fn the_users_proxy_counts_as_the_network_and_its_port_is_not_offered() {
    let Some(mut world) = shop() else { return };
    let port = start_service();
    world.env.push(("https_proxy".into(), format!("http://127.0.0.1:{port}")));
    world.write("loud.sh", format!("{} || echo 'failed to download a package'", fetch(port)));
    world.write("quiet.sh", format!("{} 2>/dev/null", fetch(port)));
    let results = world.exec(vec![shell("sh loud.sh"), shell("sh quiet.sh")], &[]).model.results();
    has(&results[0], &["the sandbox has no network"]);
    has(&results[1], &["It tried the network"]);
    lacks(results.concat(), &["host:localhost"]);
}

#[test]
fn a_suite_that_skips_a_test_for_want_of_its_service_passes_with_a_caveat() {
    let Some(world) = shop() else { return };
    let port = start_service();
    world.write("more.sh", format!("{} 2>/dev/null || echo 'ok 2 - db # SKIP'", fetch(port)));
    has(&world.exec(fix(), &[]).ends(0, "passed").report()["checks"], &[&format!("host:localhost:{port}")]);
}

#[test]
fn the_list_of_jobs_opens_the_service_that_a_background_job_is_waiting_for() {
    let Some(world) = shop() else { return };
    let port = start_service();
    world.write("wait.sh", format!("until {} > answer; do sleep 0.2; done", fetch(port)));
    let mut screen = world.tui(vec![in_background("sh wait.sh"), say("It waits.")], &["--mode", "auto", "Start it."]);
    screen.resize(200, 30).wait("It waits.").wait("/jobs can open it").keys("/jobs\r");
    screen.answer("Background commands", "\r");
    // The selection moves past "Show its output" and "Stop it".
    screen.answer(&format!("Open localhost:{port}"), "jj").answer("▸ Open", "\r");
    screen.wait("has ended");
    assert_eq!(world.text("answer"), "lapwing");
}

#[test]
fn a_server_in_the_foreground_moves_to_the_background() {
    let Some(world) = shop() else { return };
    let port = free_port();
    let steps = vec![shell(&format!("python3 serve.py 127.0.0.1 {port}")), once_served(port, say("It is up."))];
    has(&world.exec(steps, &[]).model.results()[0], &["in the background", &format!("http://localhost:{port}")]);
}

#[test]
fn the_model_is_told_once_when_a_job_ends() {
    let world = World::new(&[("job.sh", "until [ -e go ]; do sleep 0.05; done; echo 'out of ink'; exit 3")]);
    let steps = vec![in_background("sh job.sh"), shell("touch go; sleep 2"), shell("true")];
    let last_request = world.exec(steps, &["--mode", "bypass"]).model.requests().pop().unwrap().to_string();
    assert_eq!(last_request.matches("Background job 1 (`sh job.sh`) has ended with exit 3").count(), 1);
    has(last_request, &["out of ink"]);
}

#[test]
fn a_resumed_conversation_learns_that_its_job_died_with_the_program() {
    let world = World::new(&[]);
    let steps = vec![in_background("sleep 55"), say("It runs.")];
    world.tui(steps, &["--mode", "bypass", "Start it."]).wait("It runs.");
    let mut screen = world.tui(vec![say("Hello.")], &["resume", "--last"]);
    screen.wait("It runs.").keys("Go on.\r").wait("Hello.");
    has(screen.model.sent(), &["Background job 1 (`sleep 55`) is not running"]);
}
