//! An HTTP server on loopback whose answers a test computes, to stand in for a provider or another service.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use reqwest::Url;
use serde_json::Value;

/// A request that the server got.
#[derive(Clone)]
pub struct Request {
    /// The path, with the query.
    pub target: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// Returns a header's value, which is empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Returns the fields of a form in the body.
    pub fn form(&self) -> HashMap<String, String> {
        query_of(&format!("http://form/?{}", self.body))
    }
}

pub fn query_of(url: &str) -> HashMap<String, String> {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` returns a response from its status code on, as [`json`] and [`events`] build it.
    pub fn start(answer: impl FnMut(&Request) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        let answer = Arc::new(Mutex::new(answer));
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let requests = requests.clone();
                let answer = answer.clone();
                std::thread::spawn(move || {
                    let Some(request) = receive(&client) else { return };
                    requests.lock().unwrap().push(request.clone());
                    let response = answer.lock().unwrap()(&request);
                    // The program hangs up early when a test interrupts it.
                    _ = write!(client, "HTTP/1.1 {response}");
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn last_request(&self) -> Request {
        self.requests().pop().unwrap()
    }
}

fn receive(client: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(client);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut headers = HashMap::new();
    for (name, value) in head.iter().skip(1).filter_map(|line| line.split_once(": ")) {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request { target: head.first()?.split(' ').nth(1)?.to_owned(), headers, body: String::from_utf8(body).ok()? })
}

pub fn json(status: u16, body: &Value) -> String {
    format!("{status} Status\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n{body}")
}

pub fn events(events: &[Value]) -> String {
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    format!("200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n{stream}")
}

/// A reply of the Responses API that says "Done.".
pub fn done() -> String {
    let item = serde_json::json!({"type": "message", "content": [{"type": "output_text", "text": "Done."}]});
    events(&[serde_json::json!({"type": "response.completed", "response": {"output": [item]}})])
}
