//! `read_file` shows a page of a text file, or an image.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;

use super::read_call::{FileQuery, ReadCall, Reader};
use super::tool::{parse_arguments, spec};
use super::{PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::context::paging::{self, Page};
use crate::edit::{Document, MAX_FILE_BYTES};
use crate::llm::{Call, Item, ToolSpec};
use crate::protocol::CallKind;
use crate::runtime::FileView;
use crate::text::redact::Redactor;
use crate::text::{self, pattern};

/// Once it is in base64, this is the most that every provider takes.
const MAX_IMAGE_BYTES: usize = 3_900_000;
const MAX_OUTLINE_LINES: usize = 80;

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("read_file", "Read a page of a text file, or view an image.")
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(ReadCall(parse_arguments::<Args>(call)?)))
    }
}

impl FileQuery for Args {
    const KIND: CallKind = CallKind::Read;

    fn path(&self) -> &str {
        &self.path
    }

    fn title(&self) -> String {
        format!("read {}", self.path)
    }

    fn run(&self, path: &Path, reader: &Reader) -> Result<ToolOutput, String> {
        read(path, self.offset, self.limit, &reader.env.redactor)
    }
}

/// Reads a file that the user named with `@`, as the tool would.
pub fn read_mentioned_file(path: &Path, redactor: &Redactor) -> Result<ToolOutput, String> {
    read(path, None, None, redactor)
}

fn read(path: &Path, offset: Option<usize>, limit: Option<usize>, redactor: &Redactor) -> Result<ToolOutput, String> {
    let bytes: Arc<[u8]> = text::read_bytes(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?.into();
    if let Some(media_type) = image_type(&bytes) {
        return read_image(media_type, &bytes);
    }
    let document =
        Document::parse(&bytes).ok_or_else(|| format!("it is binary data ({})", text::size(bytes.len() as u64)))?;
    let masked = document.masked_text(redactor);
    let lines = masked.lines();
    let page = paging::page(lines.iter().copied().enumerate(), offset, limit);
    if page.lines.is_empty() && !lines.is_empty() {
        return Err(format!("it has only {}", text::count(lines.len(), "line")));
    }

    let summary = describe_page(&page, lines.len());
    let mut text = if lines.is_empty() { "[The file is empty.]".to_owned() } else { page.text };
    if let Some(next) = page.next {
        text += &format!("[{} lines in all; go on with offset {next}.]", lines.len());
        if offset.is_none() && limit.is_none() {
            text += &outline(&lines, next);
        }
    } else if !document.ends_with_newline() {
        text += "[No newline at end of file.]";
    }
    if let Some(index) = page.lines.iter().find(|index| lines[**index].len() > paging::MAX_LINE_BYTES) {
        text += &format!("\n[A long line is cut; the command `sed -n {}p` pages the whole of it.]", index + 1);
    }
    if !document.is_unicode() {
        text += "\n[The file is not UTF-8; other bytes show as \u{fffd} and are kept by edits.]";
    }
    let view = FileView { path: path.to_owned(), bytes, lines: page.lines, is_deliberate: true };
    Ok(ToolOutput { file_views: vec![view], ..ToolOutput::new(text, summary) })
}

fn describe_page(page: &Page, line_count: usize) -> String {
    match (page.lines.first(), page.lines.last()) {
        (Some(first), Some(last)) if page.lines.len() < line_count => {
            format!("lines {}–{} of {line_count}", first + 1, last + 1)
        }
        _ => text::count(line_count, "line"),
    }
}

fn read_image(media_type: &str, bytes: &[u8]) -> Result<ToolOutput, String> {
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(format!("the image is over the limit of {}", text::size(MAX_IMAGE_BYTES as u64)));
    }
    let image = Item::Image { media_type: media_type.to_owned(), base64: BASE64_STANDARD.encode(bytes) };
    Ok(ToolOutput { images: vec![image], ..ToolOutput::new("[The image follows.]", "image") })
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Lists the definitions and headings from line `first` on. If they do not all fit, the outermost are kept.
fn outline(lines: &[&str], first: usize) -> String {
    let mut definitions: Vec<(usize, &&str)> = (1..)
        .zip(lines)
        .skip(first - 1)
        .filter(|(_, line)| text::is_definition(line) || pattern!(r"^#{2,3} \w").is_match(line))
        .collect();
    if definitions.is_empty() {
        return String::new();
    }
    definitions.sort_by_key(|(_, line)| line.len() - line.trim_start().len());
    definitions.truncate(MAX_OUTLINE_LINES);
    definitions.sort();
    let entries: String =
        definitions.iter().map(|(number, line)| format!("\n{number}\t{}", text::fit(line, 100))).collect();
    format!("\nOutline of the rest:{entries}")
}
