use std::path::{Path, PathBuf};
use std::sync::Arc;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FileView, Observation, Reader};
use crate::edit::{Document, MAX_FILE_BYTES};
use crate::llm::ToolSpec;
use crate::text;

const MAX_SHOWN: usize = 150;
const MAX_BYTES: usize = 16_000;
const MAX_FILES: usize = 2000;
const MAX_LINE_LENGTH: usize = 300;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Regex; (?i) ignores case
    pub pattern: String,
    pub path: Option<String>,
    /// Such as *.rs
    pub glob: Option<String>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>("search", "Find matching lines in files that are not ignored.")
}

struct Hits {
    path: PathBuf,
    lines: Vec<usize>,
    /// How well the file and its matches fit what the agent is working on.
    relevance: usize,
}

pub fn run(args: &Args, start: &Path, reader: &Reader) -> Result<Observation, String> {
    if start.is_dir() {
        start.read_dir().map_err(|error| format!("{}: {error}", reader.workspace.show(start)))?;
    } else if start.exists() && !start.is_file() {
        return Err(format!("{} is not a regular file", reader.workspace.show(start)));
    }
    let (mut files, withheld) = find(args, start, reader)?;
    let total: usize = files.iter().map(|file| file.lines.len()).sum();
    let summary = format!("{} in {}", text::count(total, "line"), text::count(files.len(), "file"));
    let share = if total > MAX_SHOWN { (MAX_SHOWN / files.len()).max(5) } else { total };
    if total > MAX_SHOWN {
        files.sort_by_key(|file| std::cmp::Reverse(file.relevance));
    }
    let sought = regex::Regex::new(&args.pattern).ok();
    let (mut observation, mut shown) = (Observation { summary, ..Observation::default() }, 0);
    for Hits { path, mut lines, .. } in files {
        if shown >= MAX_SHOWN || observation.text.len() > MAX_BYTES {
            break;
        }
        // A line is masked within its file, as a private key shows only by the lines around it.
        let bytes: Arc<[u8]> = text::read_bytes(&path, MAX_FILE_BYTES).unwrap_or_default().into();
        let masked = Document::parse(&bytes).map(|document| document.shown(reader.redactor)).unwrap_or_default();
        lines.retain(|at| *at < masked.len());
        lines.truncate(share);
        shown += lines.len();
        let name = reader.workspace.show(&path);
        observation
            .text
            .extend(lines.iter().map(|at| format!("{name}:{}:{}\n", at + 1, excerpt(&masked[*at], sought.as_ref()))));
        observation.file_views.push(FileView { path, bytes, lines, is_deliberate: false });
    }
    if shown < total {
        observation.text +=
            &format!("[{shown} of at least {}, the most relevant first; narrow the search.]\n", observation.summary);
    } else if total == 0 {
        observation.text += "[No matches.]\n";
    }
    if !withheld.is_empty() {
        observation.text += &format!("[Not searched, as they are secret or denied: {}.]", text::list(&withheld, 5));
    }
    Ok(observation)
}

/// Of a long line, the part around the match.
fn excerpt(line: &str, sought: Option<&regex::Regex>) -> String {
    let found = sought.and_then(|sought| sought.find(line)).filter(|found| found.end() > MAX_LINE_LENGTH);
    let start = line.floor_char_boundary(found.map_or(0, |found| found.start().saturating_sub(MAX_LINE_LENGTH / 3)));
    format!("{}{}", if start > 0 { "[…]" } else { "" }, text::clip(&line[start..], MAX_LINE_LENGTH))
}

/// The files that match, and the names of those that may not be searched.
fn find(args: &Args, start: &Path, reader: &Reader) -> Result<(Vec<Hits>, Vec<String>), String> {
    let matcher = RegexMatcherBuilder::new()
        .crlf(true)
        .multi_line(true)
        .build(&args.pattern)
        .map_err(|error| format!("invalid pattern: {error}"))?;
    let mut globs = ignore::overrides::OverrideBuilder::new(&reader.workspace.root);
    let globs = args
        .glob
        .iter()
        .filter(|glob| !glob.is_empty())
        .try_for_each(|glob| globs.add(glob).map(drop))
        .and_then(|()| globs.build());
    let globs = globs.map_err(|error| format!("invalid glob: {error}"))?;
    let wanted = |path: &Path| {
        !globs.matched(path, false).is_ignore()
            || !globs.matched(path.strip_prefix(start).unwrap_or(path), false).is_ignore()
    };
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .line_terminator(grep_matcher::LineTerminator::crlf())
        .build();
    let (mut files, mut withheld) = (Vec::new(), Vec::new());
    let entries = reader.workspace.walker(start).max_filesize(Some(MAX_FILE_BYTES)).build().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()) && wanted(entry.path())) {
        if reader.cancel.is_cancelled() || files.len() >= MAX_FILES {
            break;
        }
        let (mut lines, mut matched) = (Vec::new(), reader.workspace.show(entry.path()));
        let sink = sinks::Lossy(|number, line| {
            lines.push(number as usize - 1);
            matched += &text::clip(line, MAX_LINE_LENGTH);
            Ok(lines.len() < MAX_SHOWN + 1)
        });
        searcher.search_path(&matcher, entry.path(), sink).ok();
        // Whether a secret file matches would itself tell something of its content.
        let is_secret = crate::workspace::kinds::is_secret(entry.path());
        if (is_secret || !lines.is_empty()) && entry.path() != start && !(reader.may_show)(entry.path()) {
            withheld.extend(is_secret.then(|| reader.workspace.show(entry.path())));
        } else if !lines.is_empty() {
            let relevance =
                2 * shared_words(reader.focus, &matched) + usize::from(matched.lines().any(text::is_definition));
            files.push(Hits { path: entry.into_path(), lines, relevance });
        }
    }
    Ok((files, withheld))
}

/// How many of the distinct longer words of `query` occur in `text`, in any letter case.
fn shared_words(query: &str, text: &str) -> usize {
    let (query, text) = (query.to_lowercase(), text.to_lowercase());
    let words: std::collections::HashSet<&str> =
        query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 3).take(200).collect();
    words.iter().filter(|word| text.contains(*word)).count()
}
