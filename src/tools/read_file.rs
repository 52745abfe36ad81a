use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Observation, Reader, Sight};
use crate::context::paging;
use crate::edit::{Document, LARGEST_FILE};
use crate::llm::ToolSpec;
use crate::text::{self, pattern};

const OUTLINE_LINES: usize = 80;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub path: String,
    /// First line, from 1
    pub offset: Option<usize>,
    /// Number of lines
    pub limit: Option<usize>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>("read_file", "Read a text file with line numbers, a page at a time.")
}

pub fn run(args: &Args, path: &Path, reader: &Reader) -> Result<Observation, String> {
    let bytes: Arc<[u8]> = text::read_bytes(path, LARGEST_FILE).map_err(|error| error.to_string())?.into();
    let document =
        Document::parse(&bytes).ok_or_else(|| format!("it is binary data ({})", text::size(bytes.len() as u64)))?;
    let lines = document.shown(reader.redactor);
    let page = paging::page(lines.iter().map(String::as_str).enumerate(), args.offset, args.limit);
    if page.lines.is_empty() && !lines.is_empty() {
        return Err(format!("it has only {}", text::count(lines.len(), "line")));
    }
    let mut text = if lines.is_empty() { "[The file is empty.]".to_owned() } else { page.text };
    if let Some(next) = page.next {
        text += &format!("[{} lines in all; go on with offset {next}.]", lines.len());
        if args.offset.is_none() && args.limit.is_none() {
            text += &outline(&lines, next);
        }
    } else if !document.ends_with_newline() {
        text += "[No newline at end of file.]";
    }
    if !document.is_unicode() {
        text += "\n[The file is not UTF-8; other bytes show as \u{fffd} and are kept by edits.]";
    }
    let summary = match (page.lines.first(), page.lines.last()) {
        (Some(first), Some(last)) if page.lines.len() < lines.len() => {
            format!("lines {}–{} of {}", first + 1, last + 1, lines.len())
        }
        _ => text::count(lines.len(), "line"),
    };
    Ok(Observation {
        text,
        summary,
        sights: vec![Sight { path: path.to_owned(), bytes, lines: page.lines, is_deliberate: true }],
    })
}

/// The definitions from line `first` on, outermost first where they do not all fit.
fn outline(lines: &[String], first: usize) -> String {
    let mut definitions: Vec<(usize, &String)> = (1..)
        .zip(lines)
        .skip(first - 1)
        .filter(|(_, line)| text::is_definition(line) || pattern!(r"^#{2,3} \w").is_match(line))
        .collect();
    definitions.sort_by_key(|(_, line)| line.len() - line.trim_start().len());
    definitions.truncate(OUTLINE_LINES);
    definitions.sort();
    let entries: String =
        definitions.iter().map(|(number, line)| format!("\n{number}\t{}", text::fit(line, 100))).collect();
    if entries.is_empty() { entries } else { format!("\nOutline of the rest:{entries}") }
}
