//! `search` finds the lines that match a regular expression.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::overrides::{Override, OverrideBuilder};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::read_call::{FileQuery, ReadCall, Reader};
use super::tool::{parse_arguments, spec};
use super::{PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::edit::{Document, MAX_FILE_BYTES};
use crate::llm::{Call, ToolSpec};
use crate::logging::LogError;
use crate::protocol::CallKind;
use crate::runtime::FileView;
use crate::text;
use crate::workspace::kinds;

const MAX_LINES_SHOWN: usize = 150;
const MAX_BYTES_SHOWN: usize = 16_000;
const MAX_MATCHING_FILES: usize = 2000;
const MAX_LINE_LENGTH: usize = 300;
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
    /// The secret files that were left out.
    withheld: Vec<String>,
}

struct MatchingFile {
    path: PathBuf,
    /// The matching lines' indexes, from 0.
    lines: Vec<usize>,
    /// How well the file and its matches fit what the agent is working on.
    relevance: usize,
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
        let Matches { files, withheld } = self.find(start, reader)?;
        let mut output = self.show(files, reader);
        if !withheld.is_empty() {
            output.text += &format!("[Not searched, as they are secret or denied: {}.]", text::list(&withheld, 5));
        }
        Ok(output)
    }
}

impl Args {
    fn find(&self, start: &Path, reader: &Reader) -> Result<Matches, String> {
        let workspace = &reader.env.workspace;
        let matcher = RegexMatcherBuilder::new()
            .crlf(true)
            .multi_line(true)
            .build(&self.pattern)
            .map_err(|error| format!("invalid pattern: {error}"))?;
        let glob = self.compile_glob(&workspace.root).map_err(|error| format!("invalid glob: {error}"))?;
        // The model may mean the glob from the workspace's root, or from the folder that it searches.
        let fits_glob = |path: &Path| {
            !glob.matched(path, false).is_ignore()
                || !glob.matched(path.strip_prefix(start).unwrap_or(path), false).is_ignore()
        };
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .line_terminator(grep_matcher::LineTerminator::crlf())
            .build();

        let mut matches = Matches::default();
        let entries = workspace.walker(start).max_filesize(Some(MAX_FILE_BYTES)).build().flatten();
        for entry in
            entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()) && fits_glob(entry.path()))
        {
            if reader.env.cancel.is_cancelled() || matches.files.len() >= MAX_MATCHING_FILES {
                break;
            }
            let path = entry.into_path();
            let may_show = |path: &Path| path == start || reader.filter.allows(path);
            // Whether a secret file matches would itself tell something of its content.
            if kinds::is_secret(&path) && !may_show(&path) {
                matches.withheld.push(workspace.show(&path));
                continue;
            }
            let mut lines = Vec::new();
            let mut matched_text = workspace.show(&path);
            let sink = sinks::Lossy(|number, line| {
                lines.push(number as usize - 1);
                matched_text += &text::clip(line, MAX_LINE_LENGTH);
                Ok(lines.len() <= MAX_LINES_SHOWN)
            });
            searcher.search_path(&matcher, &path, sink).log_error("cannot search a file");
            if !lines.is_empty() && may_show(&path) {
                let has_definition = matched_text.lines().any(text::is_definition);
                let relevance = 2 * count_shared_words(&reader.focus, &matched_text) + usize::from(has_definition);
                matches.files.push(MatchingFile { path, lines, relevance });
            }
        }
        Ok(matches)
    }

    fn compile_glob(&self, root: &Path) -> Result<Override, ignore::Error> {
        let mut builder = OverrideBuilder::new(root);
        if let Some(glob) = &self.glob
            && !glob.is_empty()
        {
            builder.add(glob)?;
        }
        builder.build()
    }

    fn show(&self, mut files: Vec<MatchingFile>, reader: &Reader) -> ToolOutput {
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
        for MatchingFile { path, mut lines, .. } in files {
            if shown >= MAX_LINES_SHOWN || output.text.len() > MAX_BYTES_SHOWN {
                break;
            }
            // A line is masked within its file, since a private key can be told only by the lines around it.
            let bytes: Arc<[u8]> = text::read_bytes(&path, MAX_FILE_BYTES)
                .log_error("cannot read a matching file")
                .unwrap_or_default()
                .into();
            crate::workspace::learn_secrets_in(&reader.env.workspace.root, &path, &reader.env.redactor);
            let masked =
                Document::parse(&bytes).map(|document| document.masked_lines(&reader.env.redactor)).unwrap_or_default();
            lines.retain(|index| *index < masked.len());
            lines.truncate(lines_per_file);
            shown += lines.len();
            let name = reader.env.workspace.show(&path);
            for index in &lines {
                output.text += &format!("{name}:{}:{}\n", index + 1, around_match(&masked[*index], pattern.as_ref()));
            }
            output.file_views.push(FileView { path, bytes, lines, is_deliberate: false });
        }
        if shown < total {
            output.text +=
                &format!("[{shown} of at least {}, the most relevant first; narrow the search.]\n", output.summary);
        } else if total == 0 {
            output.text += "[No matches.]\n";
        }
        output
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
