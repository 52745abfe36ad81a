//! `coder-tui demo`: the real tools fix a small bug in a temp folder, while a script on loopback plays the model.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::config::{Home, Launch, Layer};
use crate::protocol::Command;

const WORD_PACE: Duration = Duration::from_millis(12);

#[derive(Deserialize)]
struct Demo {
    task: String,
    check: String,
    afterwards: String,
    files: toml::Table,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    say: String,
    calls: Vec<(String, Value)>,
}

pub async fn run() -> Result<u8> {
    super::need_terminal()?;
    let (demo, scratch): (Demo, _) =
        (toml::from_str(include_str!("../../assets/demo.toml"))?, tempfile::TempDir::with_prefix("coder-tui-demo-")?);
    let folder = scratch.path().join("shop");
    std::fs::create_dir(&folder)?;
    demo.files
        .iter()
        .try_for_each(|(name, content)| std::fs::write(folder.join(name), content.as_str().unwrap_or_default()))?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let base_url = Some(format!("http://{}", listener.local_addr()?));
    let flags = Layer {
        base_url,
        model: Some("replayed model (demo)".to_owned()),
        check: vec![demo.check],
        ..Layer::default()
    };
    let mut settings =
        Launch { home: Home::at(&scratch.path().join("state")), folder, flags, interactive: true, allowed_tools: None }
            .resolve()?;
    (settings.endpoint.key, settings.reflects, settings.look.is_throwaway) = (None, false, true);
    tokio::spawn(async move {
        let mut steps = demo.steps.into_iter();
        for number in 0.. {
            let Ok((client, _)) = listener.accept().await else { break };
            replay(client, number, steps.next().unwrap_or(Step { say: demo.afterwards.clone(), ..Step::default() }))
                .await
                .ok();
        }
    });
    super::show(settings, None, Some(Command::Send(demo.task))).await
}

async fn replay(client: TcpStream, number: usize, step: Step) -> Result<()> {
    let (mut client, mut length, mut header) = (BufReader::new(client), 0, String::new());
    while client.read_line(&mut header).await? > 2 {
        length = std::mem::take(&mut header)
            .strip_prefix("content-length:")
            .and_then(|value| value.trim().parse().ok())
            .unwrap_or(length);
    }
    tokio::io::copy(&mut (&mut client).take(length), &mut tokio::io::sink()).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n").await?;

    let words = step.say.split_inclusive(' ').map(|word| json!({"type": "response.output_text.delta", "delta": word}));
    let message =
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.say}]});
    let call = |(index, (name, arguments)): (usize, &(String, Value))| json!({"type": "function_call", "call_id": format!("{number}-{index}"), "name": name, "arguments": arguments.to_string()});
    let items = std::iter::once(message)
        .chain(step.calls.iter().enumerate().map(call))
        .map(|item| json!({"type": "response.output_item.done", "item": item}));
    for event in words.chain(items).chain([json!({"type": "response.completed"})]).collect::<Vec<_>>() {
        client.write_all(format!("data: {event}\n\n").as_bytes()).await?;
        tokio::time::sleep(WORD_PACE).await;
    }
    Ok(())
}
