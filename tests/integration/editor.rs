//! An editor's side of the Agent Client Protocol, which keeps what a real editor would draw.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::model::{Model, Step};
use crate::world::World;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Editor {
    process: Child,
    messages: mpsc::Receiver<String>,
    last_id: u64,
    responses: BTreeMap<u64, Value>,
    /// The permission requests that wait for an answer.
    requests: Vec<Value>,
    pub model: Model,
    pub session: Value,
    pub updates: Vec<Value>,
    /// Each tool call as it looks after its latest update.
    pub calls: Vec<Value>,
}

impl Editor {
    /// Starts the program and shakes hands.
    pub fn start(world: &World, steps: Vec<Step>) -> Self {
        let model = Model::start(steps, world.aside);
        let mut process = world.spawn(&model, &["acp"]);
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut editor = Self {
            process,
            messages,
            last_id: 0,
            responses: BTreeMap::new(),
            requests: Vec::new(),
            model,
            session: Value::Null,
            updates: Vec::new(),
            calls: Vec::new(),
        };
        assert_eq!(editor.call("initialize", json!({"protocolVersion": 1}))["result"]["protocolVersion"], 1);
        editor
    }

    /// Starts the program, and opens a session in the project.
    pub fn open(world: &World, steps: Vec<Step>) -> Self {
        let mut editor = Self::start(world, steps);
        editor.new_session(json!({"cwd": world.repo, "mcpServers": []}));
        editor
    }

    pub fn new_session(&mut self, parameters: Value) {
        let response = self.call("session/new", parameters);
        self.session = response["result"]["sessionId"].clone();
        assert!(self.session.is_string(), "{response}");
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.process.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Sends a request in the current session, and returns its id.
    pub fn begin(&mut self, method: &str, mut parameters: Value) -> u64 {
        if !self.session.is_null() {
            parameters["sessionId"] = self.session.clone();
        }
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": parameters}));
        self.last_id
    }

    /// Sends a request, and returns the whole response.
    #[track_caller]
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        let id = self.begin(method, parameters);
        self.response(id)
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.wait_for("a response", |editor| editor.responses.contains_key(&id));
        self.responses[&id].clone()
    }

    pub fn prompt(&mut self, text: &str) -> u64 {
        self.begin("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    /// Waits for a prompt to end, and returns why it did.
    #[track_caller]
    pub fn stop_reason(&mut self, prompt: u64) -> String {
        let response = self.response(prompt);
        response["result"]["stopReason"].as_str().unwrap_or_else(|| panic!("{response}")).to_owned()
    }

    /// Sends a prompt that needs no permission, and waits for its end.
    #[track_caller]
    pub fn converse(&mut self, text: &str) {
        let prompt = self.prompt(text);
        assert_eq!(self.stop_reason(prompt), "end_turn");
    }

    pub fn set_mode(&mut self, mode: &str) -> Value {
        self.call("session/set_mode", json!({"modeId": mode}))
    }

    pub fn cancel(&mut self) {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    /// Waits for the next permission request, and returns it.
    #[track_caller]
    pub fn request(&mut self) -> Value {
        self.wait_for("a permission request", |editor| !editor.requests.is_empty());
        self.requests.remove(0)
    }

    /// Answers a permission request with the option whose name starts with `label`.
    #[track_caller]
    pub fn choose(&mut self, request: &Value, label: &str) {
        let mut options = request["params"]["options"].as_array().unwrap().iter();
        let option = options.find(|option| option["name"].as_str().unwrap().starts_with(label));
        let id = &option.unwrap_or_else(|| panic!("no {label} in {request}"))["optionId"];
        self.answer(request, json!({"outcome": "selected", "optionId": id}));
    }

    pub fn answer(&mut self, request: &Value, outcome: Value) {
        self.send(json!({"id": request["id"], "result": {"outcome": outcome}}));
    }

    #[track_caller]
    pub fn wait_for(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        while !holds(self) {
            let Ok(line) = self.messages.recv_timeout(PATIENCE) else {
                panic!("waited in vain for {what}: {:#?}\n{}\n{:#?}", self.calls, self.text(), self.requests);
            };
            self.receive(serde_json::from_str(&line).unwrap());
        }
    }

    fn receive(&mut self, message: Value) {
        match message["method"].as_str() {
            None => drop(self.responses.insert(message["id"].as_u64().unwrap(), message)),
            Some("session/request_permission") => self.requests.push(message),
            Some("session/update") => {
                assert_eq!(message["params"]["sessionId"], self.session, "an update for an unknown session");
                let update = message["params"]["update"].clone();
                if update["sessionUpdate"] == "tool_call" {
                    self.calls.push(update.clone());
                } else if update["sessionUpdate"] == "tool_call_update" {
                    let call = self.calls.iter_mut().find(|call| call["toolCallId"] == update["toolCallId"]);
                    let call = call.expect("a call is announced before it is updated");
                    call.as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
                }
                self.updates.push(update);
            }
            Some(_) => {}
        }
    }

    pub fn updates_of(&self, kind: &str) -> Vec<&Value> {
        self.updates.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// Returns all that the agent has said.
    pub fn text(&self) -> String {
        self.updates_of("agent_message_chunk").iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    /// Returns the first tool call of a kind.
    #[track_caller]
    pub fn call_of(&self, kind: &str) -> &Value {
        self.calls.iter().find(|call| call["kind"] == kind).unwrap_or_else(|| panic!("no {kind} in {:#?}", self.calls))
    }

    /// Closes the program's input, as an editor does when it quits.
    pub fn quit(mut self) {
        drop(self.process.stdin.take());
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        // It may have ended already.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
