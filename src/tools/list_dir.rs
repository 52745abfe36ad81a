use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Observation, Reader};
use crate::llm::ToolSpec;
use crate::text;

const MAX_SHOWN: usize = 400;
const MAX_VISITED: usize = 20_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub path: Option<String>,
    /// Default 2
    pub depth: Option<usize>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>("list_dir", "List a folder, leaving out ignored files.")
}

pub fn run(args: &Args, path: &Path, reader: &Reader) -> Result<Observation, String> {
    path.read_dir().map_err(|error| error.to_string())?;
    let walk = reader.workspace.walker(path).max_depth(Some(args.depth.unwrap_or(2).max(1))).build();
    let mut entries: Vec<_> =
        walk.flatten().skip(1).take(MAX_VISITED).take_while(|_| !reader.cancel.is_cancelled()).collect();
    let total = entries.len();
    // One crowded folder must not push out its siblings.
    entries.sort_by_key(ignore::DirEntry::depth);
    entries.truncate(MAX_SHOWN);
    entries.sort_by(|a, b| a.path().cmp(b.path()));
    let line = |entry: &ignore::DirEntry| {
        format!("{}{}\n", reader.workspace.show(entry.path()), if entry.path().is_dir() { "/" } else { "" })
    };
    let mut text: String = entries.iter().map(line).collect();
    match total - entries.len() {
        _ if total == 0 => text += "[The folder is empty, or all in it is ignored.]",
        0 => {}
        more => text += &format!("[At least {more} more; list a subfolder.]"),
    }
    Ok(Observation { images: Vec::new(), text, summary: text::count(total, "item"), file_views: Vec::new() })
}
