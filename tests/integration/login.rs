//! Signing in with ChatGPT, against a stand-in that enforces the rules of OpenAI's documentation.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Output;
use std::sync::{Arc, Mutex};

use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use aws_lc_rs::{digest, rand};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use reqwest::Url;
use serde_json::{Value, json};

use crate::model::Model;
use crate::server::{self, Request, Server, query_of};
use crate::world::*;

const CLIENT_ID: &str = "issued-client";
const ON_THE_PLAN: [&str; 2] = ["--provider", "chatgpt"];

/// How the browser's answer gets back to the program.
#[derive(Clone, Copy)]
pub enum Route {
    Browser,
    Pasted,
}

/// Runs `login`. `approve` plays the user on the sign-in page: it gets that page's query, and returns the answer's.
pub fn log_in(
    world: &World,
    args: &[&str],
    route: Route,
    approve: impl FnOnce(&HashMap<String, String>) -> String,
) -> Output {
    let mut child = world.spawn(&Model::start(vec![], ""), &[&["login"], args].concat());
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let mut said = String::new();
    while !said.contains("state=") {
        assert!(stderr.read_line(&mut said).unwrap() > 0, "no page to open:\n{said}");
    }
    let query = query_of(said.lines().last().unwrap());
    let answer = format!("{}?state={}&{}", query["redirect_uri"], query["state"], approve(&query));
    // An answer with another state comes first. It must be ignored.
    for address in [format!("{}?state=stale&code=stale", query["redirect_uri"]), answer] {
        match route {
            Route::Browser => visit(&address.parse().unwrap()),
            Route::Pasted => writeln!(child.stdin.as_mut().unwrap(), " {address} ").unwrap(),
        }
    }
    let mut output = child.wait_with_output().unwrap();
    stderr.read_to_end(&mut output.stderr).unwrap();
    output
}

fn visit(url: &Url) {
    assert_eq!(url.host_str(), Some("127.0.0.1"));
    let mut browser = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(browser, "GET {}?{} HTTP/1.1\r\n\r\n", url.path(), url.query().unwrap()).unwrap();
    browser.read_to_end(&mut Vec::new()).unwrap();
}

/// Whether a token request proves that it comes from whoever opened the sign-in page.
pub fn has_verifier(form: &HashMap<String, String>, challenge: &str) -> bool {
    BASE64.encode(digest::digest(&digest::SHA256, form["code_verifier"].as_bytes())) == challenge
}

struct OpenAi {
    server: Server,
    state: Arc<Mutex<State>>,
}

struct State {
    key: KeyPair,
    /// The query of the sign-in page that the user approved.
    page: HashMap<String, String>,
    /// Only the tokens with this number work.
    generation: u32,
    lifetime: u32,
    rejects_access_token: bool,
    /// Changes the ID token's claims before they are signed, and the answer after.
    spoil_claims: fn(&mut Value),
    spoil_answer: fn(&mut Value),
}

impl OpenAi {
    fn start(world: &mut World) -> Self {
        let state = Arc::new(Mutex::new(State {
            key: KeyPair::generate(KeySize::Rsa2048).unwrap(),
            page: HashMap::new(),
            generation: 0,
            lifetime: 3600,
            rejects_access_token: false,
            spoil_claims: |_| {},
            spoil_answer: |_| {},
        }));
        let shared = state.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(request));
        world.env.retain(|(name, _)| name != "OPENAI_API_KEY");
        world.env.push(("CODER_TUI_CHATGPT_URL".into(), server.url.clone()));
        Self { server, state }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn approve(&self, page: &HashMap<String, String>) -> String {
        assert!(page["ext_agent_host_id"].starts_with("urn:uuid:") && page["code_challenge_method"] == "S256");
        assert_eq!(page.contains_key("agent_name_hint"), page["client_id"] == "dynamic_agent_client");
        self.state().page = page.clone();
        format!("code=one-time&client_id={CLIENT_ID}")
    }

    fn log_in(&self, world: &World, route: Route) -> Output {
        log_in(world, &[], route, |page| self.approve(page))
    }

    fn requests_to(&self, path: &str) -> Vec<Request> {
        self.server.requests().into_iter().filter(|request| request.target.ends_with(path)).collect()
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> String {
        let issuer = format!("http://{}", request.header("host"));
        let is_authorised = request.header("authorization") == format!("Bearer access-{}-kestrel", self.generation);
        let body = match request.target.as_str() {
            "/.well-known/openid-configuration" => {
                json!({"jwks_uri": format!("{issuer}/keys"), "revocation_endpoint": format!("{issuer}/revoke")})
            }
            // In the DER form of a 2048-bit key, the modulus has a fixed place.
            "/keys" => json!({"keys": [{"n": BASE64.encode(&self.key.public_key().as_ref()[9..265]), "e": "AQAB"}]}),
            "/revoke" => json!({}),
            "/api/accounts/oauth/token" => return self.issue_tokens(&request.form(), &issuer),
            _ if !is_authorised || self.rejects_access_token => {
                return server::json(401, &json!({"detail": "Expired."}));
            }
            "/v1/models" => json!({"models": [{"slug": "secret", "visibility": "hide"}, {"slug": "gpt-7-plan"}]}),
            _ if request.json().get("tools").is_some() => return server::json(400, &json!({"detail": "Bare tools."})),
            _ => return server::done(),
        };
        server::json(200, &body)
    }

    fn issue_tokens(&mut self, form: &HashMap<String, String>, issuer: &str) -> String {
        let is_valid = match form["grant_type"].as_str() {
            "refresh_token" => form["refresh_token"] == format!("refresh-{}-kestrel", self.generation),
            _ => has_verifier(form, &self.page["code_challenge"]) && form["redirect_uri"] == self.page["redirect_uri"],
        };
        if !is_valid || form["client_id"] != CLIENT_ID || form["resource"] != format!("{issuer}/v1") {
            return server::json(400, &json!({"error": "invalid_grant"}));
        }
        self.generation += 1;
        self.rejects_access_token = false;
        let mut claims = json!({"iss": issuer, "aud": [CLIENT_ID], "exp": 1u64 << 33, "nonce": self.page["nonce"], "email": "a@example.com"});
        (self.spoil_claims)(&mut claims);
        let signed = format!("{}.{}", BASE64.encode(r#"{"alg":"RS256"}"#), BASE64.encode(claims.to_string()));
        let mut signature = [0; 256];
        self.key.sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
        let mut answer = json!({
            "token_type": "Bearer",
            "access_token": format!("access-{}-kestrel", self.generation),
            "refresh_token": format!("refresh-{}-kestrel", self.generation),
            "id_token": format!("{signed}.{}", BASE64.encode(signature)),
            "expires_in": std::mem::replace(&mut self.lifetime, 3600),
            "scope": self.page["scope"],
        });
        (self.spoil_answer)(&mut answer);
        server::json(200, &answer)
    }
}

fn signed_in(lifetime: u32) -> (World, OpenAi) {
    let mut world = World::new(&[]);
    let openai = OpenAi::start(&mut world);
    openai.state().lifetime = lifetime;
    let output = openai.log_in(&world, Route::Browser);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (world, openai)
}

#[test]
fn a_plan_gets_requests_in_the_form_that_it_takes() {
    let (world, openai) = signed_in(3600);
    let run = world.exec(vec![], &ON_THE_PLAN).ends(0, "not_run");
    assert!(run.report()["usage"]["cost_usd"].is_null());
    let request = openai.server.last_request().json();
    assert_eq!(request["model"], "gpt-7-plan");
    has(&request["input"][0], &["additional_tools", "apply_patch"]);
}

#[test]
fn a_pasted_address_signs_in_and_a_second_sign_in_keeps_the_registration() {
    let (world, openai) = signed_in(3600);
    let first = openai.state().page.clone();
    has(String::from_utf8_lossy(&openai.log_in(&world, Route::Pasted).stdout), &["Signed in as a@example.com"]);
    let second = openai.state().page.clone();
    assert_eq!([&first["client_id"], &second["client_id"]], ["dynamic_agent_client", CLIENT_ID]);
    assert_eq!(first["ext_agent_host_id"], second["ext_agent_host_id"]);
}

#[test]
fn an_answer_that_does_not_verify_stores_no_token() {
    let mut world = World::new(&[]);
    let openai = OpenAi::start(&mut world);
    type Spoil = fn(&mut Value);
    let cases: [(Spoil, Spoil, &str); 6] = [
        (|claims| claims["nonce"] = json!("other"), |_| {}, "another sign-in"),
        (|claims| claims["aud"] = json!("other"), |_| {}, "another program"),
        (|claims| claims["iss"] = json!("other"), |_| {}, "another issuer"),
        (|claims| claims["exp"] = json!(1), |_| {}, "expired"),
        (|_| {}, |answer| answer["id_token"] = json!("e30.e30."), "signature"),
        (|_| {}, |answer| answer["scope"] = json!("openid"), "plan was not allowed"),
    ];
    for (spoil_claims, spoil_answer, message) in cases {
        openai.state().spoil_claims = spoil_claims;
        openai.state().spoil_answer = spoil_answer;
        has(String::from_utf8_lossy(&openai.log_in(&world, Route::Pasted).stderr), &[message]);
        lacks(world.stored(), &["kestrel"]);
    }
}

#[test]
fn processes_that_start_together_refresh_once() {
    let (world, openai) = signed_in(1);
    let model = Model::start(vec![], "");
    let folders = ["a", "b", "c"].map(|name| world.repo.with_file_name(name));
    let children = folders.map(|folder| {
        std::fs::create_dir(&folder).unwrap();
        world.spawn(&model, &["exec", "Hello.", "--provider", "chatgpt", "-C", folder.to_str().unwrap()])
    });
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(openai.requests_to("/token").len(), 2);
}

#[test]
fn a_rejected_access_token_is_renewed() {
    let (world, openai) = signed_in(3600);
    openai.state().rejects_access_token = true;
    world.exec(vec![], &ON_THE_PLAN).ends(0, "not_run");
    assert_eq!(openai.requests_to("/responses").len(), 2);
}

#[test]
fn a_revoked_sign_in_says_what_to_do() {
    let (world, openai) = signed_in(3600);
    openai.state().generation += 1;
    has(&world.exec(vec![], &ON_THE_PLAN).ends(3, "not_run").report()["blockers"], &["coder-tui login"]);
}

#[test]
fn tokens_are_private_masked_and_sent_to_no_other_server() {
    let (world, openai) = signed_in(3600);
    has(world.sh("ls -l $CODER_TUI_HOME/logins/chatgpt.json"), &["-rw-------"]);
    world.run(&["exec", "Is it refresh-1-kestrel?", "--provider", "chatgpt"], vec![], b"");
    lacks(openai.server.last_request().body + &world.sh("cat $CODER_TUI_HOME/sessions/*/*"), &["kestrel"]);
    lacks(world.exec(vec![], &["--base-url", "{url}"]).ends(0, "not_run").model.sent(), &["kestrel"]);
}

#[test]
fn a_command_cannot_read_the_tokens() {
    let (world, _openai) = signed_in(3600);
    if !world.has_full_sandbox() {
        return;
    }
    world.write("peek.sh", format!("tr a-z A-Z < {}/logins/chatgpt.json", world.state.display()));
    let run = world.exec(vec![crate::model::shell("sh peek.sh")], &["--base-url", "{url}"]);
    has(&run.model.results()[0], &["chatgpt.json"]);
    lacks(run.model.sent(), &["KESTREL"]);
}

#[test]
fn logout_deletes_and_revokes_the_tokens() {
    let (world, openai) = signed_in(3600);
    has(world.cli(&["logout"]).out, &["Signed out of ChatGPT"]);
    assert_eq!(openai.requests_to("/revoke")[0].form()["token"], "refresh-1-kestrel");
    lacks(world.stored(), &["kestrel"]);
    has(world.exec(vec![], &ON_THE_PLAN).err, &["coder-tui login"]);
}

#[test]
fn the_first_run_can_continue_with_chatgpt() {
    let mut world = World::new(&[]);
    let openai = OpenAi::start(&mut world);
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Continue with ChatGPT").keys("j\r").wait("address here");
    let text = screen.text();
    let page = query_of(&text[text.find("http").unwrap()..text.find("If the browser").unwrap()].replace('\n', ""));
    let answer = format!("{}?state={}&{}\r", page["redirect_uri"], page["state"], openai.approve(&page));
    screen.keys(&answer).wait("Describe a task").keys("Hello\r").wait("Done.");
    has(openai.server.requests().iter().map(|request| request.body.as_str()).collect::<String>(), &["Hello"]);
}
