//! `.mem` archives. Each holds the whole history at one compaction, and names the archive before it by its hash.

use std::io;
use std::path::Path;

use serde_json::json;

use super::{Hash, StoredItem};
use crate::config::write_private;
use crate::llm::Item;

const FORMAT: u32 = 1;

/// Writes the next archive in the folder of a session.
pub fn archive(session: &Path, items: &[Item], summary: &str) -> io::Result<()> {
    let mut number = 1;
    while session.join(file_name(number)).exists() {
        number += 1;
    }
    let previous_name = file_name(number - 1);
    let previous = match std::fs::read(session.join(&previous_name)) {
        Ok(bytes) => Some(json!({"file": previous_name, "hash": Hash::of(&bytes)})),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let mut lines = format!("{}\n", json!({"archive": {"format": FORMAT, "previous": previous, "summary": summary}}));
    for item in items {
        lines += &format!("{}\n", json!({"item": StoredItem::from(item.clone())}));
    }
    write_private(&session.join(file_name(number)), lines.as_bytes())
}

fn file_name(number: usize) -> String {
    format!("{number:04}.mem")
}
