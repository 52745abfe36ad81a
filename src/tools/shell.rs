use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::FileView;
use crate::config::Access;
use crate::edit::{Document, MAX_FILE_BYTES};
use crate::llm::ToolSpec;
use crate::policy::{Action, Needs};
use crate::text;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

const MAX_FILES_SEEN: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub command: String,
    pub workdir: Option<String>,
    pub timeout_s: Option<f64>,
    /// For servers; returns at once
    pub background: Option<bool>,
    pub needs: Option<Needs>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>(
        "shell",
        "Run a bash command in a fresh shell without input. The sandbox allows writes to the workspace and temp, and loopback; say in `needs` if it must have more.",
    )
}

/// The files that a read-only command named, or whose names it printed, and then showed lines of.
pub fn file_views(action: &Action, shown: &str, workspace: &Workspace, redactor: &Redactor) -> Vec<FileView> {
    let label = text::pattern!(r"^(?:(\S+?)[:-])??\s*\d+[:\t-]|^(\S+?):|^[+ ]");
    let printed: HashSet<&str> =
        shown.lines().flat_map(|line| [line.trim(), label.splitn(line, 2).last().unwrap_or(line).trim()]).collect();
    let names: BTreeSet<&str> = shown
        .lines()
        .filter_map(|line| {
            line.strip_prefix("+++ b/")
                .or_else(|| Some(label.captures(line)?.iter().skip(1).flatten().next()?.as_str()))
        })
        .collect();
    let named = action.files.iter().filter(|file| file.access == Access::Read).map(|file| file.path.clone());
    let paths: BTreeSet<PathBuf> = named
        .chain(names.iter().map(|name| workspace.resolve(name)))
        .filter(|path| path.is_file())
        .take(MAX_FILES_SEEN)
        .collect();
    let sight = |path: PathBuf| {
        let bytes: Arc<[u8]> = text::read_bytes(&path, MAX_FILE_BYTES).ok()?.into();
        let texts = Document::parse(&bytes)?.shown(redactor);
        let lines: Vec<usize> = (0..texts.len()).filter(|at| printed.contains(texts[*at].trim())).collect();
        let is_deliberate = lines.len() > 20 || lines.len() == texts.len();
        lines.iter().any(|at| !texts[*at].trim().is_empty()).then_some(FileView { path, bytes, lines, is_deliberate })
    };
    paths.into_iter().filter_map(sight).collect()
}
