//! `search` finds the lines that match a regular expression. Whatever it passes over, it says so.

mod files;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{SearcherBuilder, sinks};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use self::files::{File, Files, LeftOut, Reason};
use super::read_call::{FileQuery, ReadCall, Reader};
use super::tool::{parse_arguments, spec};
use super::{PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::edit::{Document, MAX_FILE_BYTES};
use crate::llm::{Call, ToolSpec};
use crate::protocol::CallKind;
use crate::runtime::FileView;
use crate::text;
use crate::workspace::learn_secrets_in;

const MAX_LINES_SHOWN: usize = 150;
const MAX_BYTES_SHOWN: usize = 16_000;
const MAX_MATCHING_FILES: usize = 2000;
const MAX_LINE_LENGTH: usize = 300;
/// A file with a longer line cannot be searched, as a line is held in memory whole.
const MAX_SEARCHED_LINE_BYTES: usize = 64 << 20;
/// Each file that is shown at all gets this many lines, however many files match.
const MIN_LINES_PER_FILE: usize = 5;

pub struct Search;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    /// Regex; (?i) ignores case
    pattern: String,
    path: Option<String>,
    /// Such as *.rs
    glob: Option<String>,
}

#[derive(Default)]
struct Matches {
    files: Vec<MatchingFile>,
    searched_count: usize,
    /// Whether the search ended before it had seen every file.
    has_stopped_early: bool,
}

struct MatchingFile {
    file: File,
    lines: Vec<MatchingLine>,
    /// How well the file and its matches fit what the agent is working on.
    relevance: usize,
}

struct MatchingLine {
    /// Counts from 0.
    index: usize,
    /// The masked text around the match. It is kept only for a file that is too large to be read whole later.
    excerpt: Option<String>,
}

impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("search", "Find matching lines in files that are not ignored.")
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(ReadCall(parse_arguments::<Args>(call)?)))
    }
}

impl FileQuery for Args {
    const KIND: CallKind = CallKind::Search;

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(".")
    }

    fn title(&self) -> String {
        format!("search {}", self.pattern)
    }

    fn run(&self, start: &Path, reader: &Reader) -> Result<ToolOutput, String> {
        let name = reader.env.workspace.show(start);
        if start.is_dir() {
            start.read_dir().map_err(|error| format!("{name}: {error}"))?;
        } else if !start.is_file() {
            return Err(format!("{name} is not a regular file"));
        }
        let mut left_out = LeftOut::default();
        let Matches { files, searched_count, has_stopped_early } = self.find(start, reader, &mut left_out)?;
        let has_matches = !files.is_empty();
        let mut output = self.show(files, reader);
        if !has_matches {
            output.summary = "no matches".to_owned();
            let searched = text::count(searched_count, "file");
            let scope = if start.is_dir() { " An ignored path is searched only if you give it as `path`." } else { "" };
            output.text += &format!("[No matches in the {searched} searched.{scope}]\n");
        }
        if has_stopped_early {
            output.text += "[The search stopped early; narrow it.]\n";
        }
        output.text += &left_out.describe();
        Ok(output)
    }
}

impl Args {
    fn find(&self, start: &Path, reader: &Reader, left_out: &mut LeftOut) -> Result<Matches, String> {
        let matcher = RegexMatcherBuilder::new()
            .crlf(true)
            .multi_line(true)
            .build(&self.pattern)
            .map_err(|error| format!("invalid pattern: {error}"))?;
        let pattern = Regex::new(&self.pattern).ok();
        let mut searcher = SearcherBuilder::new()
            .line_terminator(grep_matcher::LineTerminator::crlf())
            .heap_limit(Some(MAX_SEARCHED_LINE_BYTES))
            .build();
        let mut files = Files::new(start, self.glob.as_deref(), reader)?;

        let mut matches = Matches::default();
        while let Some(file) = files.next(left_out) {
            if reader.env.cancel.is_cancelled() || matches.files.len() >= MAX_MATCHING_FILES {
                matches.has_stopped_early = true;
                break;
            }
            let mut lines = Vec::new();
            let mut matched_text = file.name.clone();
            let sink = sinks::Lossy(|number, line| {
                let mut excerpt = None;
                if file.size > MAX_FILE_BYTES {
                    excerpt = Some(around_match(&reader.env.redactor.mask(line.trim_end()), pattern.as_ref()));
                }
                lines.push(MatchingLine { index: number as usize - 1, excerpt });
                matched_text += &text::clip(line, MAX_LINE_LENGTH);
                Ok(lines.len() <= MAX_LINES_SHOWN)
            });
            if searcher.search_path(&matcher, &file.path, sink).is_err() {
                left_out.add(Reason::Unreadable, file.name);
                continue;
            }
            matches.searched_count += 1;
            if lines.is_empty() {
                continue;
            }
            if file.path != start && !reader.filter.allows(&file.path) {
                left_out.add(Reason::NotAllowed, file.name);
            } else {
                let has_definition = matched_text.lines().any(text::is_definition);
                let relevance = 2 * count_shared_words(&reader.focus, &matched_text) + usize::from(has_definition);
                matches.files.push(MatchingFile { file, lines, relevance });
            }
        }
        Ok(matches)
    }

    fn show(&self, files: Vec<MatchingFile>, reader: &Reader) -> ToolOutput {
        let (binaries, mut files): (Vec<_>, Vec<_>) = files.into_iter().partition(|found| found.file.is_binary());
        let total: usize = files.iter().map(|file| file.lines.len()).sum();
        let mut output =
            ToolOutput::new("", format!("{} in {}", text::count(total, "line"), text::count(files.len(), "file")));
        let mut lines_per_file = total;
        if total > MAX_LINES_SHOWN {
            lines_per_file = (MAX_LINES_SHOWN / files.len()).max(MIN_LINES_PER_FILE);
            files.sort_by_key(|file| std::cmp::Reverse(file.relevance));
        }
        let pattern = Regex::new(&self.pattern).ok();
        let mut shown = 0;
        for MatchingFile { file, mut lines, .. } in files {
            if shown >= MAX_LINES_SHOWN || output.text.len() > MAX_BYTES_SHOWN {
                break;
            }
            lines.truncate(lines_per_file);
            shown += lines.len();
            quote(file, lines, pattern.as_ref(), reader, &mut output);
        }
        if shown < total {
            output.text +=
                &format!("[{shown} of at least {}, the most relevant first; narrow the search.]\n", output.summary);
        }
        if !binaries.is_empty() {
            let names: Vec<String> = binaries.into_iter().map(|found| found.file.name).collect();
            output.text += &format!("[Binary files that match: {}.]\n", text::list(&names, 5));
        }
        output
    }
}

/// Adds a file's matching lines to the output.
fn quote(file: File, lines: Vec<MatchingLine>, pattern: Option<&Regex>, reader: &Reader, output: &mut ToolOutput) {
    let env = &reader.env;
    // A line is masked within its file where possible, since a private key can be told only by the lines around it.
    let mut masked = Vec::new();
    if let Ok(bytes) = text::read_bytes(&file.path, MAX_FILE_BYTES) {
        learn_secrets_in(&env.workspace.root, &file.path, &env.redactor);
        masked = Document::parse(&bytes).map(|document| document.masked_lines(&env.redactor)).unwrap_or_default();
        let lines = lines.iter().map(|line| line.index).filter(|index| *index < masked.len()).collect();
        output.file_views.push(FileView { path: file.path, bytes: Arc::from(bytes), lines, is_deliberate: false });
    }
    for MatchingLine { index, excerpt } in lines {
        let excerpt = masked.get(index).map(|line| around_match(line, pattern)).or(excerpt);
        output.text += &format!("{}:{}:{}\n", file.name, index + 1, excerpt.as_deref().unwrap_or("[cannot be shown]"));
    }
}

/// Cuts a long line down to the part around the match.
fn around_match(line: &str, pattern: Option<&Regex>) -> String {
    let start = match pattern.and_then(|pattern| pattern.find(line)) {
        Some(found) if found.end() > MAX_LINE_LENGTH => {
            line.floor_char_boundary(found.start().saturating_sub(MAX_LINE_LENGTH / 3))
        }
        _ => 0,
    };
    format!("{}{}", if start > 0 { "[…]" } else { "" }, text::clip(&line[start..], MAX_LINE_LENGTH))
}

/// Counts the distinct longer words of `query` that occur in `text`, in any letter case.
fn count_shared_words(query: &str, text: &str) -> usize {
    let query = query.to_lowercase();
    let text = text.to_lowercase();
    let words: HashSet<&str> =
        query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 3).take(200).collect();
    words.iter().filter(|word| text.contains(*word)).count()
}
