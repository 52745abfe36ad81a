use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FileView, Observation, Reader};
use crate::context::embed::Embedder;
use crate::context::retrieval::{self, Passage};
use crate::edit::Document;
use crate::llm::ToolSpec;
use crate::text::{self, pattern};
use crate::workspace::kinds;

const SHOWN: usize = 8;
const LINES_SHOWN: usize = 20;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_BYTES: u64 = 64 << 20;
/// For embeddings that are not yet made.
pub const PATIENCE: Duration = Duration::from_millis(1600);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub question: String,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>("find_code", "Find code or docs by meaning, when you do not know the names to search for.")
}

type Passages = Arc<Vec<Passage>>;
type Stamp = (u64, Option<SystemTime>);

/// Lives for the session. A file is split again when it has changed.
pub struct Index {
    pub embedder: Embedder,
    files: Mutex<HashMap<PathBuf, (Stamp, Passages)>>,
}

impl Index {
    pub fn new(embedder: Embedder) -> Self {
        Self { embedder, files: Mutex::default() }
    }

    /// With whether the workspace was too large to take in whole.
    fn refresh(&self, reader: &Reader) -> (Vec<(PathBuf, Passages)>, bool) {
        let (workspace, mut known, mut current, mut bytes) = (reader.workspace, self.files.lock(), Vec::new(), 0);
        for entry in workspace.walker(&workspace.root).max_filesize(Some(MAX_FILE_BYTES)).build().flatten() {
            let (name, Some(file)) =
                (workspace.show(entry.path()), entry.metadata().ok().filter(std::fs::Metadata::is_file))
            else {
                continue;
            };
            if kinds::is_secret(entry.path())
                || pattern!(r"\.(lock|svg|map|csv|snap|min\.\w+|png|jpe?g|pdf|gz|zip)$|-lock\.|(^|/)vendor/")
                    .is_match(&name)
            {
                continue;
            }
            bytes += file.len();
            if bytes > MAX_BYTES || reader.cancel.is_cancelled() {
                return (current, true);
            }
            let stamp = (file.len(), file.modified().ok());
            let passages = known
                .remove(entry.path())
                .filter(|(then, _)| *then == stamp)
                .map(|(_, passages)| passages)
                .unwrap_or_else(|| {
                    let source =
                        text::read_bytes(entry.path(), MAX_FILE_BYTES).ok().filter(|bytes| !text::is_binary(bytes));
                    Arc::new(retrieval::split(&name, &text::decode(&source.unwrap_or_default())))
                });
            known.insert(entry.path().to_owned(), (stamp, passages.clone()));
            current.push((entry.into_path(), passages));
        }
        (current, false)
    }
}

pub fn run(args: &Args, reader: &Reader) -> Result<Observation, String> {
    if reader.workspace.is_home() {
        return Err("a home folder is not indexed; use search with a path".to_owned());
    }
    let deadline = Instant::now() + PATIENCE;
    let (files, is_partial) = reader.index.refresh(reader);
    let (paths, passages): (Vec<&PathBuf>, Vec<&Passage>) =
        files.iter().flat_map(|(path, passages)| passages.iter().map(move |passage| (path, passage))).unzip();
    let (order, embedded) =
        retrieval::rank(&args.question, &passages, &reader.index.embedder, retrieval::MEANING, deadline);
    let shown = order
        .into_iter()
        .filter(|at| (reader.may_show)(paths[*at]))
        .filter_map(|at| excerpt(paths[at], passages[at], reader));
    let (mut texts, file_views): (Vec<String>, Vec<FileView>) = shown.take(SHOWN).unzip();
    let basis = match embedded {
        0 => "by keyword".to_owned(),
        _ if embedded < passages.len() => {
            format!("by keyword, and {embedded} of {} passages by meaning so far", passages.len())
        }
        _ => "by keyword and meaning".to_owned(),
    };
    let summary = format!("{}, {basis}", text::count(texts.len(), "passage"));
    texts.push(format!(
        "[{summary}.{}]",
        if is_partial { " The workspace is too large to index whole; use search too." } else { "" }
    ));
    Ok(Observation { images: Vec::new(), text: texts.join("\n"), summary, file_views })
}

fn excerpt(path: &Path, passage: &Passage, reader: &Reader) -> Option<(String, FileView)> {
    let bytes: Arc<[u8]> = text::read_bytes(path, MAX_FILE_BYTES).ok()?.into();
    let masked = Document::parse(&bytes)?.shown(reader.redactor);
    let lines: Vec<usize> = passage.lines.clone().take(LINES_SHOWN).filter(|at| *at < masked.len()).collect();
    let body: String = lines.iter().map(|at| format!("{}\t{}\n", at + 1, text::clip(&masked[*at], 160))).collect();
    let heading = format!("{}:{}-{}", reader.workspace.show(path), passage.lines.start + 1, passage.lines.end);
    Some((format!("{heading}\n{body}"), FileView { path: path.to_owned(), bytes, lines, is_deliberate: false }))
}
