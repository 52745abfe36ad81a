//! `find_code` ranks the workspace's passages by how well they answer a question.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::read_call::{FileQuery, ReadCall, Reader};
use super::tool::{parse_arguments, spec};
use super::{PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::context::embed::Embedder;
use crate::context::retrieval::{self, Passage};
use crate::edit::Document;
use crate::llm::{Call, ToolSpec};
use crate::logging::LogError;
use crate::protocol::CallKind;
use crate::runtime::{FileView, TurnEnv};
use crate::text::{self, pattern};
use crate::workspace::kinds;

const MAX_PASSAGES_SHOWN: usize = 8;
const MAX_LINES_PER_PASSAGE: usize = 20;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_INDEXED_BYTES: u64 = 64 << 20;
/// A search waits this long for embeddings that are not made yet, and then goes by keywords for the rest.
pub const MAX_EMBEDDING_WAIT: Duration = Duration::from_millis(1600);

pub struct FindCode {
    index: Arc<Index>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    question: String,
}

struct Query {
    question: String,
    index: Arc<Index>,
}

/// The workspace's files, split into passages. A file is split again only when it has changed.
struct Index {
    embedder: Arc<Embedder>,
    files: Mutex<HashMap<PathBuf, IndexedFile>>,
}

struct IndexedFile {
    size: u64,
    modified: Option<SystemTime>,
    passages: Arc<Vec<Passage>>,
}

/// The index as it is for one search.
#[derive(Default)]
struct Snapshot {
    files: Vec<(PathBuf, Arc<Vec<Passage>>)>,
    /// Whether the workspace was too large to take in whole.
    is_partial: bool,
}

impl FindCode {
    pub fn new(embedder: Arc<Embedder>) -> Self {
        Self { index: Arc::new(Index { embedder, files: Mutex::default() }) }
    }
}

impl Tool for FindCode {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("find_code", "Find code or docs by meaning, when you know no name.")
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        let Args { question } = parse_arguments(call)?;
        Ok(Box::new(ReadCall(Query { question, index: self.index.clone() })))
    }
}

impl FileQuery for Query {
    const KIND: CallKind = CallKind::Search;

    fn path(&self) -> &str {
        "."
    }

    fn title(&self) -> String {
        format!("find {}", self.question)
    }

    fn run(&self, _root: &Path, reader: &Reader) -> Result<ToolOutput, String> {
        if reader.env.workspace.is_home() {
            return Err("a home folder is not indexed; use search with a path".to_owned());
        }
        let deadline = Instant::now() + MAX_EMBEDDING_WAIT;
        let Snapshot { files, is_partial } = self.index.refresh(&reader.env);
        let (paths, passages): (Vec<&PathBuf>, Vec<&Passage>) =
            files.iter().flat_map(|(path, passages)| passages.iter().map(move |passage| (path, passage))).unzip();
        let (order, embedded) =
            retrieval::rank(&self.question, &passages, &self.index.embedder, retrieval::EMBEDDING_WEIGHT, deadline);
        let (mut texts, file_views): (Vec<String>, Vec<FileView>) = order
            .into_iter()
            .filter(|index| reader.filter.allows(paths[*index]))
            .filter_map(|index| quote(paths[index], passages[index], &reader.env))
            .take(MAX_PASSAGES_SHOWN)
            .unzip();

        let method = if embedded == 0 {
            "by keyword".to_owned()
        } else if embedded < passages.len() {
            format!("by keyword, and {embedded} of {} passages by meaning so far", passages.len())
        } else {
            "by keyword and meaning".to_owned()
        };
        let summary = format!("{}, {method}", text::count(texts.len(), "passage"));
        let caveat = if is_partial {
            " The workspace is too large to index whole; use search too."
        } else if texts.is_empty() {
            " Links, and large or generated files, are not indexed; use search too."
        } else {
            ""
        };
        texts.push(format!("[{summary}.{caveat}]"));
        Ok(ToolOutput { file_views, ..ToolOutput::new(texts.join("\n"), summary) })
    }
}

impl Index {
    fn refresh(&self, env: &TurnEnv) -> Snapshot {
        let workspace = &env.workspace;
        let mut known = self.files.lock();
        let mut snapshot = Snapshot::default();
        let mut total_bytes = 0;
        for entry in workspace.walker(&workspace.root).max_filesize(Some(MAX_FILE_BYTES)).build().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let path = entry.into_path();
            let name = workspace.show(&path);
            if !metadata.is_file() || kinds::is_secret(&path) || is_machine_made(&name) {
                continue;
            }
            total_bytes += metadata.len();
            if total_bytes > MAX_INDEXED_BYTES || env.cancel.is_cancelled() {
                snapshot.is_partial = true;
                break;
            }
            let file = match known.remove(&path) {
                Some(file) if file.size == metadata.len() && file.modified == metadata.modified().ok() => file,
                _ => IndexedFile::read(&path, &name, &metadata),
            };
            snapshot.files.push((path.clone(), file.passages.clone()));
            known.insert(path, file);
        }
        snapshot
    }
}

impl IndexedFile {
    fn read(path: &Path, name: &str, metadata: &Metadata) -> Self {
        let passages = match text::read_bytes(path, MAX_FILE_BYTES).log_error("cannot index a file") {
            Some(bytes) if !text::is_binary(&bytes) => retrieval::split(name, &text::decode(&bytes)),
            _ => Vec::new(),
        };
        Self { size: metadata.len(), modified: metadata.modified().ok(), passages: Arc::new(passages) }
    }
}

fn is_machine_made(name: &str) -> bool {
    pattern!(r"\.(lock|svg|map|csv|snap|min\.\w+|png|jpe?g|pdf|gz|zip)$|-lock\.|(^|/)vendor/").is_match(name)
}

/// Returns the passage's first lines under a heading. The file is read again, so that it is masked as a whole.
fn quote(path: &Path, passage: &Passage, env: &TurnEnv) -> Option<(String, FileView)> {
    let bytes: Arc<[u8]> = text::read_bytes(path, MAX_FILE_BYTES).log_error("cannot read an indexed file")?.into();
    let masked = Document::parse(&bytes)?.masked_lines(&env.redactor);
    let lines: Vec<usize> =
        passage.lines.clone().take(MAX_LINES_PER_PASSAGE).filter(|index| *index < masked.len()).collect();
    let mut quote = format!("{}:{}-{}\n", env.workspace.show(path), passage.lines.start + 1, passage.lines.end);
    for index in &lines {
        quote += &format!("{}\t{}\n", index + 1, text::clip(&masked[*index], 160));
    }
    Some((quote, FileView { path: path.to_owned(), bytes, lines, is_deliberate: false }))
}
