//! Finds a folder's absolute path in text, such as a script, a variable or a tool's output.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

/// Returns where each mention of `folder`, or of a path beneath it, begins.
pub fn find_path(text: &[u8], folder: &Path) -> Vec<usize> {
    let name = folder.as_os_str().as_bytes();
    let is_whole = |start: &usize| can_start_path(&text[..*start]) && can_end_name(&text[start + name.len()..]);
    text.find_iter(name).filter(is_whole).collect()
}

/// Replaces each mention of the folder `old` with `new`. Returns `None` if there is none.
pub fn replace_path(text: &[u8], old: &Path, new: &Path) -> Option<Vec<u8>> {
    let starts = find_path(text, old);
    if starts.is_empty() {
        return None;
    }
    let mut replaced = Vec::new();
    let mut copied_to = 0;
    for start in starts {
        replaced.extend_from_slice(&text[copied_to..start]);
        replaced.extend_from_slice(new.as_os_str().as_bytes());
        copied_to = start + old.as_os_str().len();
    }
    replaced.extend_from_slice(&text[copied_to..]);
    Some(replaced)
}

fn is_part_of_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-+~".contains(&byte)
}

/// A path can follow a compiler's flag, as in `-I/src`, but not a name, as in `./src` or `old/src`.
fn can_start_path(before: &[u8]) -> bool {
    let word_start = before.iter().rposition(|byte| !is_part_of_name(*byte)).map_or(0, |index| index + 1);
    let (earlier, word) = before.split_at(word_start);
    word.is_empty() || (word.starts_with(b"-") && !earlier.ends_with(b"/"))
}

fn can_end_name(after: &[u8]) -> bool {
    after.first().is_none_or(|byte| !is_part_of_name(*byte))
}
