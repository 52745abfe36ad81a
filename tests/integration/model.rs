//! A Responses server on loopback that follows a script, and fails a request whose calls and results do not pair.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub enum Step {
    Reply(String, Vec<(String, Value)>),
    /// A status line's end, extra headers, and the body.
    Raw(String),
    /// The stream ends before its last event.
    Cut(Box<Step>),
    Decide(Arc<dyn Fn(&Value) -> Step + Send + Sync>),
}

pub fn say(text: &str) -> Step {
    Step::Reply(text.into(), vec![])
}

pub fn call(tool: &str, arguments: Value) -> Step {
    Step::Reply(String::new(), vec![(tool.into(), arguments)])
}

pub fn together(steps: &[Step]) -> Step {
    Step::Reply(
        String::new(),
        steps.iter().flat_map(|step| if let Step::Reply(_, calls) = step { calls.clone() } else { vec![] }).collect(),
    )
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

#[derive(Default)]
struct Log {
    requests: Vec<Value>,
    asides: Vec<Value>,
    faults: Vec<String>,
}

pub struct Model {
    pub url: String,
    log: Arc<Mutex<Log>>,
}

impl Model {
    /// After the last step it says "Done."; a request without tools gets `aside`.
    pub fn start(steps: Vec<Step>, aside: &str) -> Self {
        let (listener, log, aside) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Log>>::default(), say(aside));
        let (url, shared, steps) = (
            format!("http://{}", listener.local_addr().unwrap()),
            log.clone(),
            Arc::new(Mutex::new(steps.into_iter())),
        );
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (log, steps, aside) = (shared.clone(), steps.clone(), aside.clone());
                std::thread::spawn(move || {
                    let request = receive(&client)?;
                    let is_aside = request["tools"].is_null() && !request["instructions"].is_null();
                    let step = if is_aside { aside } else { steps.lock().unwrap().next().unwrap_or(say("Done.")) };
                    let mut log = log.lock().unwrap();
                    let (calls, results) = (ids(&request, "call"), ids(&request, "call_output"));
                    log.faults.extend(calls.symmetric_difference(&results).map(|id| format!("{id} has no partner")));
                    (if is_aside { &mut log.asides } else { &mut log.requests }).push(request.clone());
                    drop(log);
                    write!(client, "HTTP/1.1 {}", response(step, &request)).ok()
                });
            }
        });
        Self { url, log }
    }

    pub fn requests(&self) -> Vec<Value> {
        let log = self.log.lock().unwrap();
        assert_eq!(log.faults, [""; 0], "a hosted server would refuse a request");
        log.requests.clone()
    }

    pub fn asides(&self) -> Vec<Value> {
        self.log.lock().unwrap().asides.clone()
    }

    pub fn sent(&self) -> String {
        json!([self.requests(), self.asides()]).to_string()
    }

    /// Every tool result, in order.
    pub fn results(&self) -> Vec<String> {
        let (requests, mut seen) = (self.requests(), BTreeSet::new());
        let items = requests.iter().flat_map(|request| request["input"].as_array().into_iter().flatten());
        items
            .filter(|item| item["output"].is_string() && seen.insert(item["call_id"].to_string()))
            .map(|item| item["output"].as_str().unwrap().to_owned())
            .collect()
    }
}

fn receive(client: &TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(client);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut body =
        vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let mut request: Value = serde_json::from_slice(&body).unwrap_or(json!({}));
    request["head"] = head.join("\n").into();
    Some(request)
}

fn ids(request: &Value, kind: &str) -> BTreeSet<String> {
    let items = request["input"].as_array().into_iter().flatten();
    items
        .filter(|item| item["type"].as_str().is_some_and(|own| own.ends_with(kind)))
        .map(|item| item["call_id"].to_string())
        .collect()
}

fn response(step: Step, request: &Value) -> String {
    let (text, calls) = match step {
        Step::Raw(raw) => return raw,
        Step::Decide(choose) => return response(choose(request), request),
        Step::Cut(step) => return response(*step, request).rsplit_once("data:").unwrap().0.to_owned(),
        Step::Reply(text, calls) => (text, calls),
    };
    let mut items = vec![json!({"type": "reasoning", "summary": [], "encrypted_content": "sealed"})];
    items.extend(
        (!text.is_empty()).then(
            || json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
        ),
    );
    items.extend(calls.into_iter().map(|(name, input)| match input {
        Value::String(input) => json!({"type": "custom_tool_call", "call_id": fastrand::u64(..).to_string(), "name": name, "input": input}),
        _ => json!({"type": "function_call", "call_id": fastrand::u64(..).to_string(), "name": name, "arguments": input.to_string()}),
    }));
    let words = text.split_inclusive(' ').map(|word| json!({"type": "response.output_text.delta", "delta": word}));
    let end = json!({"type": "response.completed", "response": {"usage": {"input_tokens": request.to_string().len() / 4, "output_tokens": 50}}});
    let events = words
        .chain(items.into_iter().map(|item| json!({"type": "response.output_item.done", "item": item})))
        .chain([end]);
    format!(
        "200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n{}",
        events.map(|event| format!("data: {event}\n\n")).collect::<String>()
    )
}
