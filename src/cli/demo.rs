//! `coder-tui demo`: the real tools fix a small bug in a temporary folder.
//!
//! Only the model is scripted. A small HTTP server on the loopback interface replays `assets/demo.toml` to the agent.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::interactive;
use crate::config::{Home, Launch, Layer};
use crate::logging::LogError;
use crate::protocol::Command;

/// The pause after each streamed event, so that the text appears word by word.
const EVENT_DELAY: Duration = Duration::from_millis(12);

#[derive(Deserialize)]
struct Script {
    /// The user's first message.
    task: String,
    /// The command that must pass at the end.
    check: String,
    /// The demo project's files, by name.
    files: BTreeMap<String, String>,
    /// The model's replies, in order.
    steps: Vec<Reply>,
    /// What the model says to any request after the last step.
    afterwards: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    say: String,
    /// Each tool's name, and its arguments.
    calls: Vec<(String, Value)>,
}

pub async fn run() -> Result<u8> {
    interactive::require_terminal()?;
    let script: Script = toml::from_str(include_str!("../../assets/demo.toml"))?;
    let temp_dir = tempfile::TempDir::with_prefix("coder-tui-demo-")?;
    let folder = temp_dir.path().join("shop");
    std::fs::create_dir(&folder)?;
    for (name, content) in &script.files {
        std::fs::write(folder.join(name), content)?;
    }

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let flags = Layer {
        base_url: Some(format!("http://{}", listener.local_addr()?)),
        model: Some("replayed model (demo)".to_owned()),
        check: vec![script.check],
        ..Layer::default()
    };
    let home = Home::at(&temp_dir.path().join("state"));
    let mut settings =
        Launch { home, folder, flags, interactive: true, allowed_tools: None, piped_input: None, worktree: None }
            .resolve()?;
    settings.endpoint.key = None;
    settings.asks_for_lessons = false;
    settings.ui.is_throwaway = true;

    tokio::spawn(serve(listener, script.steps, script.afterwards));
    interactive::run_with_settings(settings, None, Some(Command::Send(script.task))).await
}

/// Answers each request with the next reply, and with `afterwards` when there are no more.
async fn serve(listener: TcpListener, replies: Vec<Reply>, afterwards: String) {
    let mut replies = replies.into_iter();
    for request_number in 0.. {
        let Some((client, _)) = listener.accept().await.log_error("cannot accept the demo's request") else { return };
        let reply = replies.next().unwrap_or_else(|| Reply { say: afterwards.clone(), calls: Vec::new() });
        respond(client, reply.to_events(request_number)).await.log_error("cannot send the demo's reply");
    }
}

async fn respond(client: TcpStream, events: Vec<Value>) -> Result<()> {
    let mut client = BufReader::new(client);
    skip_request(&mut client).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n").await?;
    for event in events {
        client.write_all(format!("data: {event}\n\n").as_bytes()).await?;
        tokio::time::sleep(EVENT_DELAY).await;
    }
    Ok(())
}

/// Reads one HTTP request to its end. What it says does not matter to the script.
async fn skip_request(client: &mut BufReader<TcpStream>) -> Result<()> {
    let mut body_length = 0;
    loop {
        let mut header = String::new();
        client.read_line(&mut header).await?;
        if header.trim().is_empty() {
            break;
        }
        if let Some(value) = header.strip_prefix("content-length:") {
            body_length = value.trim().parse()?;
        }
    }
    tokio::io::copy(&mut client.take(body_length), &mut tokio::io::sink()).await?;
    Ok(())
}

impl Reply {
    /// The reply as the Responses API would stream it. `request_number` keeps the ids of its calls unique.
    fn to_events(&self, request_number: usize) -> Vec<Value> {
        let mut events = Vec::new();
        for word in self.say.split_inclusive(' ') {
            events.push(json!({"type": "response.output_text.delta", "delta": word}));
        }
        let content = json!([{"type": "output_text", "text": self.say}]);
        let message = json!({"type": "message", "role": "assistant", "content": content});
        events.push(json!({"type": "response.output_item.done", "item": message}));
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let id = format!("{request_number}-{index}");
            let call =
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()});
            events.push(json!({"type": "response.output_item.done", "item": call}));
        }
        events.push(json!({"type": "response.completed"}));
        events
    }
}
