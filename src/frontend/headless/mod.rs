//! The front end of `exec`: one task in, a report out.

mod events;

use std::io::Write;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use self::events::Line;
use crate::protocol::{Command, Connection, Event, Level, Report};
use crate::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
    Events,
}

/// Returns the exit code.
pub async fn run(connection: Connection, opening: Command, format: Format) -> Result<u8> {
    let Connection { commands, mut events } = connection;
    let (mut interrupt, mut terminate, mut hang_up) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let mut signalled = None;
    commands.send(opening)?;
    let report = loop {
        let code = tokio::select! {
            event = events.recv() => {
                let event = event.context("the agent ended without a report")?;
                show_progress(&event);
                if format == Format::Events && let Some(line) = Line::of(&event) { print_json(&line); }
                if let Event::TurnFinished(report) = event { break report } else { continue }
            }
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
            _ = hang_up.recv() => 129,
        };
        if signalled.replace(code).is_some() {
            return Ok(code);
        }
        commands.send(Command::Interrupt)?;
    };
    print_report(&report, format);
    Ok(signalled.unwrap_or(report.status.exit_code()))
}

/// A reader that has gone away must not stop the work.
fn print(text: &str) {
    std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()).ok();
}

/// JSON escapes only some of the characters that a terminal obeys.
fn print_json(value: &impl serde::Serialize) {
    let json = serde_json::to_string(value).unwrap_or_default();
    let escape =
        |found: &regex::Captures| found[0].chars().map(|char| format!("\\u{:04x}", char as u32)).collect::<String>();
    print(&format!(
        "{}\n",
        text::pattern!(r"[\x7f-\u{9f}\u{2028}-\u{202e}\u{2066}-\u{2069}]").replace_all(&json, escape)
    ));
}

fn print_report(report: &Report, format: Format) {
    match format {
        Format::Text => print(&text::printable(&report.to_text())),
        Format::Json => print_json(report),
        Format::Events => {}
    }
}

pub fn show_progress(event: &Event) {
    if let Some(line) = progress(event) {
        writeln!(std::io::stderr(), "{}", text::printable(&line)).ok();
    }
}

fn progress(event: &Event) -> Option<String> {
    Some(match event {
        Event::CallStarted { title, .. } => format!("● {}", text::fit(title, 200)),
        Event::CallFinished { ok, summary, .. } => format!("  {} {summary}", if *ok { '✓' } else { '✗' }),
        Event::Applied(files) => {
            files.iter().map(|file| format!("✎ {}", file.headline())).collect::<Vec<_>>().join("\n")
        }
        Event::Retrying { attempt, of, wait_ms, reason } => {
            format!("! {reason}; retry {attempt} of {of} in {:.1} s", *wait_ms as f64 / 1000.0)
        }
        Event::Notice(level, text) => format!("{} {text}", if *level == Level::Info { '·' } else { '!' }),
        Event::Compacted { before, after, .. } => format!("· Compacted from {before} to {after} tokens"),
        Event::Progress(what) if !what.is_empty() => format!("· {what}"),
        _ => return None,
    })
}
