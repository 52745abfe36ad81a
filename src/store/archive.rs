//! `.mem` archives: the whole history at each compaction, each file naming the one before by its hash.

use std::io;
use std::path::Path;

use serde_json::json;

use super::Hash;
use crate::config::write_private;
use crate::llm::Item;

pub fn archive(session: &Path, items: &[Item], summary: &str) -> io::Result<()> {
    let name = |number: usize| format!("{number:04}.mem");
    let number = (1..).find(|number| !session.join(name(*number)).exists()).unwrap_or(1);
    let previous = std::fs::read(session.join(name(number - 1)))
        .ok()
        .map(|bytes| json!({"file": name(number - 1), "hash": Hash::of(&bytes)}));
    let header = json!({"archive": {"format": 1, "previous": previous, "summary": summary}});
    let lines: String = std::iter::once(header)
        .chain(items.iter().map(|item| json!({"item": item})))
        .map(|record| format!("{record}\n"))
        .collect();
    write_private(&session.join(name(number)), lines.as_bytes())
}
