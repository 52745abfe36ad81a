//! A scripted model: a server on loopback that speaks the Responses API.
//!
//! Like a hosted server, it objects to a request in which tool calls and their results do not pair up.

use std::collections::{BTreeSet, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// The model's answer to one request.
#[derive(Clone)]
pub enum Step {
    /// Text, and tool calls, each a name and its arguments.
    Reply(String, Vec<(String, Value)>),
    /// A whole HTTP response, from its status code on.
    Raw(String),
    /// The start of an HTTP response, after which the server says no more until the program hangs up.
    Stall(String),
    /// The inner step, with the stream cut off before its last event.
    Cut(Box<Step>),
    /// A step that is chosen by looking at the request.
    Decide(Arc<dyn Fn(&Value) -> Step + Send + Sync>),
}

pub fn say(text: &str) -> Step {
    Step::Reply(text.into(), vec![])
}

pub fn call(tool: &str, arguments: Value) -> Step {
    Step::Reply(String::new(), vec![(tool.into(), arguments)])
}

/// Makes the tool calls of all the steps in one reply.
pub fn together(steps: &[Step]) -> Step {
    let mut all_calls = Vec::new();
    for step in steps {
        if let Step::Reply(_, calls) = step {
            all_calls.extend_from_slice(calls);
        }
    }
    Step::Reply(String::new(), all_calls)
}

pub fn read(path: &str) -> Step {
    call("read_file", json!({"path": path}))
}

pub fn shell(command: &str) -> Step {
    call("shell", json!({"command": command}))
}

pub fn patch(body: &str) -> Step {
    call("apply_patch", format!("*** Begin Patch\n{body}\n*** End Patch").into())
}

pub fn add(path: &str, text: &str) -> Step {
    patch(&format!("*** Add File: {path}\n+{}", text.trim_end().replace('\n', "\n+")))
}

pub fn replace(path: &str, old: &str, new: &str) -> Step {
    patch(&format!("*** Update File: {path}\n@@\n-{old}\n+{}", new.replace('\n', "\n+")))
}

pub fn error(status: u16, code: &str) -> Step {
    Step::Raw(format!(
        "{status} No\r\nretry-after-ms: 1\r\ncontent-type: application/json\r\n\r\n{}",
        json!({"error": {"code": code, "message": code}})
    ))
}

pub fn decide(choose: impl Fn(&Value) -> Step + Send + Sync + 'static) -> Step {
    Step::Decide(Arc::new(choose))
}

/// The script, and what the model has been sent.
struct State {
    steps: VecDeque<Step>,
    aside: Step,
    requests: Vec<Value>,
    asides: Vec<Value>,
    unpaired_call_ids: Vec<String>,
}

impl State {
    /// Records a request, and returns the step that answers it.
    fn answer(&mut self, request: &Value) -> Step {
        let calls = call_ids(request, "call");
        let results = call_ids(request, "call_output");
        self.unpaired_call_ids.extend(calls.symmetric_difference(&results).cloned());
        if request["tools"].is_null() && !request["instructions"].is_null() {
            self.asides.push(request.clone());
            return self.aside.clone();
        }
        self.requests.push(request.clone());
        self.steps.pop_front().unwrap_or(say("Done."))
    }
}

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Model {
    /// Starts a model that follows `steps` and then says "Done.". A request without tools gets `aside` as its answer.
    pub fn start(steps: Vec<Step>, aside: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State {
            steps: steps.into(),
            aside: say(aside),
            requests: Vec::new(),
            asides: Vec::new(),
            unpaired_call_ids: Vec::new(),
        }));
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: state.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(client, &state));
            }
        });
        model
    }

    pub fn assert_requests_are_valid(&self) {
        let unpaired = self.state.lock().unwrap().unpaired_call_ids.clone();
        assert!(unpaired.is_empty(), "a hosted server would refuse these unpaired calls: {unpaired:?}");
    }

    /// Returns the requests of the conversation. Each has its HTTP head under the key `head`.
    pub fn requests(&self) -> Vec<Value> {
        self.assert_requests_are_valid();
        self.state.lock().unwrap().requests.clone()
    }

    /// Returns the requests without tools, such as those for a summary.
    pub fn asides(&self) -> Vec<Value> {
        self.state.lock().unwrap().asides.clone()
    }

    /// Returns everything that the model was sent, as JSON text.
    pub fn sent(&self) -> String {
        json!([self.requests(), self.asides()]).to_string()
    }

    /// Returns each tool result once, in order.
    pub fn results(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let mut results = Vec::new();
        for item in self.requests().iter().flat_map(input_items) {
            if let Some(output) = item["output"].as_str()
                && seen.insert(item["call_id"].to_string())
            {
                results.push(output.to_owned());
            }
        }
        results
    }
}

fn serve(mut client: TcpStream, state: &Mutex<State>) {
    let Some(request) = receive(&client) else { return };
    let step = state.lock().unwrap().answer(&request);
    let stalls = matches!(step, Step::Stall(_));
    // The program hangs up early when a test interrupts it.
    _ = write!(client, "HTTP/1.1 {}", response(step, &request));
    if stalls {
        _ = client.read(&mut [0]);
    }
}

fn receive(client: &TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(client);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let mut request: Value = serde_json::from_slice(&body).unwrap_or(json!({}));
    request["head"] = head.join("\n").into();
    Some(request)
}

fn input_items(request: &Value) -> impl Iterator<Item = &Value> {
    request["input"].as_array().into_iter().flatten()
}

/// Returns the call ids of the items whose type ends with `suffix`.
fn call_ids(request: &Value, suffix: &str) -> BTreeSet<String> {
    input_items(request)
        .filter(|item| item["type"].as_str().is_some_and(|kind| kind.ends_with(suffix)))
        .map(|item| item["call_id"].to_string())
        .collect()
}

fn response(step: Step, request: &Value) -> String {
    match step {
        Step::Raw(raw) | Step::Stall(raw) => raw,
        Step::Decide(choose) => response(choose(request), request),
        Step::Cut(step) => response(*step, request).rsplit_once("data:").unwrap().0.to_owned(),
        Step::Reply(text, calls) => event_stream(&text, calls, request),
    }
}

fn event_stream(text: &str, calls: Vec<(String, Value)>, request: &Value) -> String {
    let mut items = vec![json!({"type": "reasoning", "summary": [], "encrypted_content": "sealed"})];
    if !text.is_empty() {
        items.push(json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}));
    }
    for (name, input) in calls {
        let id = fastrand::u64(..).to_string();
        items.push(match input {
            Value::String(input) => json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input}),
            _ => json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()}),
        });
    }

    let mut stream = String::from("200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n");
    let mut send = |event: Value| stream += &format!("data: {event}\n\n");
    for word in text.split_inclusive(' ') {
        send(json!({"type": "response.output_text.delta", "delta": word}));
    }
    for item in items {
        send(json!({"type": "response.output_item.done", "item": item}));
    }
    let usage = json!({"input_tokens": request.to_string().len() / 4, "output_tokens": 50});
    send(json!({"type": "response.completed", "response": {"usage": usage}}));
    stream
}
