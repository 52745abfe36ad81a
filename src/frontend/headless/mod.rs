//! The front end of `exec` and `verify`. It sends one task, shows progress on standard error and prints the report.

mod annotated;
mod events;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use self::events::Line;
use crate::logging::LogError;
use crate::protocol::{Command, Connection, Event, FileDiff, Level, Report};
use crate::text::{self, pattern};

const MAX_TITLE_COLUMNS: usize = 200;

/// What goes to standard output.
#[derive(PartialEq)]
pub enum Format {
    /// The report as text.
    Text,
    /// The report as JSON.
    Json,
    /// A line of JSON for each event, ending with the report.
    Events,
    /// The diff with the evidence in its margin, then the report as text.
    AnnotatedDiff,
    /// The same, then annotations for GitHub Actions. This holds the workspace's path within the repository.
    GitHub(PathBuf),
}

/// Where the report goes.
pub struct Output {
    format: Format,
    /// It gets the report as JSON, whatever the format.
    report_file: Option<File>,
}

impl Output {
    /// Creates the report's file at once, so that a bad path fails before the work begins.
    pub fn new(format: Format, report_path: Option<&Path>) -> Result<Self> {
        let create = |path: &Path| File::create(path).with_context(|| format!("cannot write {}", path.display()));
        Ok(Self { format, report_file: report_path.map(create).transpose()? })
    }
}

/// Runs one turn and returns the exit code. A first signal interrupts the turn, and a second leaves at once.
pub async fn run(connection: Connection, opening: Command, output: Output) -> Result<u8> {
    let Output { format, report_file } = output;
    let Connection { commands, mut events } = connection;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let mut signal_exit_code = None;
    let mut diffs = Vec::new();
    commands.send(opening)?;
    loop {
        let code = tokio::select! {
            event = events.recv() => {
                let event = event.context("the agent ended without a report")?;
                print_event(&event, &format);
                match event {
                    Event::ShowDiff { files, .. } => diffs = files,
                    Event::TurnFinished(report) => {
                        print_report(&report, &diffs, &format);
                        if let Some(mut file) = report_file {
                            writeln!(file, "{}", serde_json::to_string(&report)?).context("cannot write the report")?;
                        }
                        return Ok(signal_exit_code.unwrap_or(report.status.exit_code()));
                    }
                    _ => {}
                }
                continue;
            }
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
            _ = hang_up.recv() => 129,
        };
        if signal_exit_code.is_some() {
            return Ok(code);
        }
        signal_exit_code = Some(code);
        commands.send(Command::Interrupt)?;
    }
}

fn print_event(event: &Event, format: &Format) {
    show_progress(event);
    if *format == Format::Events
        && let Some(line) = Line::of(event)
    {
        print_json(&line);
    }
}

fn print_report(report: &Report, diffs: &[FileDiff], format: &Format) {
    let annotated_diff =
        || text::printable(&(annotated::diff(diffs, &report.evidence) + &report.to_text())).into_owned();
    match format {
        Format::Text => print(&text::printable(&report.to_text())),
        Format::Json => print_json(report),
        Format::Events => {}
        Format::AnnotatedDiff => print(&annotated_diff()),
        Format::GitHub(folder) => {
            print(&(annotated::as_plain_log(&annotated_diff()) + &annotated::github_annotations(report, folder)));
        }
    }
}

/// Prints one line of JSON, and escapes the characters that JSON allows but a terminal would obey.
fn print_json(value: &impl serde::Serialize) {
    let Some(json) = serde_json::to_string(value).log_error("cannot write JSON") else { return };
    let escape = |found: &regex::Captures| -> String {
        found[0].chars().map(|char| format!("\\u{:04x}", u32::from(char))).collect()
    };
    let escaped = pattern!(r"[\x7f-\u{9f}\u{2028}-\u{202e}\u{2066}-\u{2069}]").replace_all(&json, escape);
    print(&format!("{escaped}\n"));
}

/// The work goes on even if the reader has gone away.
fn print(text: &str) {
    let mut stdout = std::io::stdout();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).log_error("cannot write to standard output");
}

/// Prints a line about `event` to standard error, if it is worth one.
pub fn show_progress(event: &Event) {
    if let Some(line) = progress_line(event) {
        writeln!(std::io::stderr(), "{}", text::printable(&line)).log_error("cannot write to standard error");
    }
}

fn progress_line(event: &Event) -> Option<String> {
    Some(match event {
        Event::CallStarted(call) => format!("● {}", text::fit(&call.title, MAX_TITLE_COLUMNS)),
        Event::CallFinished { ok, summary, .. } => format!("  {} {summary}", if *ok { '✓' } else { '✗' }),
        Event::Applied { files, .. } => {
            files.iter().map(|file| format!("✎ {}", file.headline())).collect::<Vec<_>>().join("\n")
        }
        Event::Retrying { attempt, wait_ms, reason } => {
            format!("! {reason}; retry {attempt} in {:.1} s", *wait_ms as f64 / 1000.0)
        }
        Event::Notice(level, text) => format!("{} {text}", if *level == Level::Info { '·' } else { '!' }),
        Event::Compacted { before, after, .. } => format!("· Compacted from {before} to {after} tokens"),
        Event::Progress(label) if !label.is_empty() => format!("· {label}"),
        _ => return None,
    })
}
