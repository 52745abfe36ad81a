//! Reads files within a limit.

use std::io::{self, Read};
use std::path::Path;

use super::{decode, size};

/// Reads a regular file of at most `limit` bytes. A FIFO or device would block or never end.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("it is {}, over the limit of {}", size(metadata.len()), size(limit))));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a settings or instructions file of at most 4 MiB.
pub fn read(path: &Path) -> io::Result<String> {
    Ok(decode(&read_bytes(path, 4 << 20)?).into_owned())
}
