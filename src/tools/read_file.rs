use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FileView, Observation, Reader};
use crate::context::paging;
use crate::edit::{Document, MAX_FILE_BYTES};
use crate::llm::{Item, ToolSpec};
use crate::text::{self, pattern};

/// In base64, this is the most that every provider takes.
const MAX_IMAGE_BYTES: usize = 3_900_000;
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
    super::spec::<Args>("read_file", "Read a text file with line numbers, a page at a time; or view an image.")
}

pub fn run(args: &Args, path: &Path, reader: &Reader) -> Result<Observation, String> {
    let bytes: Arc<[u8]> = text::read_bytes(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?.into();
    if let Some(media_type) = image_type(&bytes) {
        if bytes.len() > MAX_IMAGE_BYTES {
            return Err(format!("the image is over the limit of {}", text::size(MAX_IMAGE_BYTES as u64)));
        }
        let image = Item::Image { media_type: media_type.to_owned(), base64: BASE64_STANDARD.encode(&bytes) };
        return Ok(Observation {
            text: "[The image follows.]".to_owned(),
            summary: "image".to_owned(),
            file_views: Vec::new(),
            images: vec![image],
        });
    }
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
    if let Some(at) = page.lines.iter().find(|at| lines[**at].len() > paging::MAX_LINE_LENGTH) {
        text += &format!("\n[A long line is cut; the command `sed -n {}p` pages the whole of it.]", at + 1);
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
        images: Vec::new(),
        text,
        summary,
        file_views: vec![FileView { path: path.to_owned(), bytes, lines: page.lines, is_deliberate: true }],
    })
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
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
