//! Tests that need a tool that the program does not have, and so cannot drive the binary.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::config::{Api, Home, Launch, Layer, SandboxChoice};
use crate::llm::{Call, ToolSpec};
use crate::protocol::{Command, Connection, Event, Report, Status, StopReason};
use crate::tools::{PreparedCall, Tool, ToolContext, ToolError, Toolbox};

struct PanickingTool;

impl Tool for PanickingTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "explode".to_owned(),
            description: String::new(),
            parameters: json!({}),
            is_strict: false,
            grammar: None,
        }
    }

    fn prepare(&self, _call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        panic!("a planted bug")
    }
}

/// Answers one Chat Completions request with `delta`, and returns the request.
async fn serve(listener: &TcpListener, delta: Value) -> Value {
    let mut socket = BufReader::new(listener.accept().await.unwrap().0);
    let mut length = 0;
    let mut line = String::new();
    while line != "\r\n" {
        line.clear();
        socket.read_line(&mut line).await.unwrap();
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.trim().parse().unwrap();
        }
    }
    let mut request = vec![0; length];
    socket.read_exact(&mut request).await.unwrap();
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]});
    let response = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n"
    );
    socket.write_all(response.as_bytes()).await.unwrap();
    serde_json::from_slice(&request).unwrap()
}

async fn next_report(connection: &mut Connection) -> Report {
    loop {
        if let Event::TurnFinished(report) = connection.events.recv().await.expect("the session ended") {
            return *report;
        }
    }
}

#[test]
fn a_panic_ends_its_turn_and_the_session_goes_on() {
    super::new_runtime().unwrap().block_on(panic_and_go_on());
}

async fn panic_and_go_on() {
    let (home, workspace) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let flags = Layer {
        base_url: Some(format!("http://{}", listener.local_addr().unwrap())),
        api: Some(Api::Chat),
        sandbox: Some(SandboxChoice::Off),
        ..Layer::default()
    };
    let launch = Launch {
        home: Home::at(home.path()),
        folder: workspace.path().into(),
        flags,
        interactive: false,
        allowed_tools: None,
        piped_input: None,
        worktree: None,
    };
    let (mut connection, _agent, _) = super::start_with_tools(launch.resolve().unwrap(), None, |settings, services| {
        Toolbox::new(settings, services).with_tool(Arc::new(PanickingTool))
    })
    .unwrap();

    connection.commands.send(Command::Send("Go.".to_owned())).unwrap();
    let call =
        json!({"index": 0, "id": "call-1", "type": "function", "function": {"name": "explode", "arguments": "{}"}});
    serve(&listener, json!({"tool_calls": [call]})).await;
    let report = next_report(&mut connection).await;
    assert_eq!((report.status, report.stop_reason), (Status::Blocked, Some(StopReason::InternalError)));
    assert!(report.blockers[0].contains("a planted bug"), "{:?}", report.blockers);

    connection.commands.send(Command::Send("Again.".to_owned())).unwrap();
    let request = serve(&listener, json!({"content": "Done."})).await;
    assert!(request["messages"].as_array().unwrap().iter().any(|message| message["tool_call_id"] == "call-1"));
    assert_eq!(next_report(&mut connection).await.status, Status::Completed);
}
