//! Renders a session's events as Markdown, for `session show` and `session export`.

use crate::protocol::{Event, FileDiff};
use crate::text;

const MAX_TITLE_WIDTH: usize = 300;

/// Whether a transcript shows the diff of each edit, or only names the file.
#[derive(Clone, Copy, PartialEq)]
pub enum Diffs {
    Include,
    Omit,
}

pub fn to_markdown(events: impl IntoIterator<Item = Event>, diffs: Diffs) -> String {
    let mut markdown = String::new();
    // The text that has streamed since the last whole message. It is shown only if that message never arrived.
    let mut partial_message = String::new();
    for event in events {
        match event {
            Event::TextDelta(piece) => partial_message += &piece,
            Event::Retrying { .. } => partial_message.clear(),
            Event::Message(text) => {
                partial_message.clear();
                markdown += &format!("\n{text}\n\n");
            }
            Event::UserMessage(text) => {
                markdown += &std::mem::take(&mut partial_message);
                markdown += &format!("\n## User\n\n{text}\n\n## Agent\n\n");
            }
            Event::CallStarted(call) => markdown += &format!("- {}\n", text::fit(&call.title, MAX_TITLE_WIDTH)),
            Event::CallFinished { ok, summary, .. } => {
                markdown += &format!("  {} {summary}\n", if ok { '✓' } else { '✗' });
            }
            Event::Applied { files, .. } => {
                for file in &files {
                    markdown += &edit_to_markdown(file, diffs);
                }
            }
            Event::Notice(_, text) => markdown += &format!("\n> {text}\n\n"),
            Event::Compacted { summary, .. } => markdown += &format!("\n## Compacted\n\n{summary}\n\n"),
            Event::Rewound(turn) => markdown += &format!("\n> Rewound to before message {}.\n\n", turn + 1),
            Event::TurnFinished(report) | Event::Rechecked(report) | Event::Checked(report) => {
                markdown += &std::mem::take(&mut partial_message);
                markdown += &format!("\n````text\n{}````\n", report.to_text());
            }
            _ => {}
        }
    }
    markdown + &partial_message
}

fn edit_to_markdown(file: &FileDiff, diffs: Diffs) -> String {
    let mut markdown = format!("- edited {}\n", file.headline());
    if diffs == Diffs::Include {
        markdown += "\n````diff\n";
        for hunk in &file.hunks {
            markdown += &format!("@@\n{}", hunk.to_text());
        }
        markdown += "````\n";
    }
    markdown
}
