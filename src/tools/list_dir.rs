//! `list_dir` lists a folder to a given depth.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::read_call::{FileQuery, ReadCall, Reader};
use super::tool::{parse_arguments, spec};
use super::{PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::llm::{Call, ToolSpec};
use crate::protocol::CallKind;
use crate::text;

const MAX_ENTRIES_SHOWN: usize = 400;
const MAX_ENTRIES_VISITED: usize = 20_000;

pub struct ListDir;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    path: Option<String>,
    /// Default 2
    depth: Option<usize>,
}

impl Tool for ListDir {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("list_dir", "List a folder, without ignored files.")
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(ReadCall(parse_arguments::<Args>(call)?)))
    }
}

impl FileQuery for Args {
    const KIND: CallKind = CallKind::Read;
    const ONLY_LISTS: bool = true;

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(".")
    }

    fn title(&self) -> String {
        format!("list {}", self.path())
    }

    fn run(&self, path: &Path, reader: &Reader) -> Result<ToolOutput, String> {
        let env = &reader.env;
        // The walk below would pass over an unreadable folder in silence.
        path.read_dir().map_err(|error| error.to_string())?;
        let walk = env.workspace.walker(path).max_depth(Some(self.depth.unwrap_or(2).max(1))).build();
        let mut entries: Vec<_> =
            walk.flatten().skip(1).take(MAX_ENTRIES_VISITED).take_while(|_| !env.cancel.is_cancelled()).collect();
        let total = entries.len();
        // One crowded folder must not push out its siblings.
        entries.sort_by_key(ignore::DirEntry::depth);
        entries.truncate(MAX_ENTRIES_SHOWN);
        entries.sort_by(|a, b| a.path().cmp(b.path()));

        let mut listing = String::new();
        for entry in &entries {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            listing += &format!("{}{slash}\n", env.workspace.show(entry.path()));
        }
        if total == 0 {
            listing += "[The folder is empty, or all in it is ignored.]";
        } else if total > entries.len() {
            listing += &format!("[At least {} more; list a subfolder.]", total - entries.len());
        }
        Ok(ToolOutput::new(listing, text::count(total, "item")))
    }
}
