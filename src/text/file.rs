//! Reads files within a size limit, and decodes their bytes.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use super::size;

const MAX_SETTINGS_BYTES: u64 = 4 << 20;
/// How much of a file is searched for a zero byte, to tell binary data from text.
const SAMPLE_BYTES: usize = 8192;

/// Decodes `bytes` as UTF-8, or as the encoding that their byte order mark names. Invalid bytes become `�`.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Returns whether `bytes` are binary data: they have a zero byte near their start, and no byte order mark.
pub fn is_binary(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_none() && bytes[..bytes.len().min(SAMPLE_BYTES)].contains(&0)
}

/// Reads a regular file of at most `max_bytes`. Anything else is refused, as a FIFO or device may block or never end.
pub fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > max_bytes {
        let reason = format!("it is {}, over the limit of {}", size(metadata.len()), size(max_bytes));
        return Err(io::Error::other(reason));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    std::fs::File::open(path)?.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads and decodes a settings or instructions file of at most 4 MiB.
pub fn read(path: &Path) -> io::Result<String> {
    Ok(decode(&read_bytes(path, MAX_SETTINGS_BYTES)?).into_owned())
}
