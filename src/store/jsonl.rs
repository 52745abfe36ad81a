//! Append-only files of JSON records, one a line.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::create_private_dir;

/// Adds records to the end of a file that only the user can read.
pub struct Appender {
    file: File,
}

impl Appender {
    /// Creates the file and its folder if they are missing.
    pub fn open(path: &Path) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            create_private_dir(folder)?;
        }
        Ok(Self { file: File::options().read(true).append(true).create(true).mode(0o600).open(path)? })
    }

    /// Locks the file until this is dropped or the process ends. Returns `false` if another writer has the lock.
    /// On a file system without locks it returns `true`.
    pub fn try_lock(&self) -> bool {
        !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock))
    }

    /// Like [`Self::try_lock`], but waits a moment in case the other writer has just been killed.
    pub fn try_lock_patiently(&self) -> bool {
        !matches!(super::try_lock_patiently(&self.file), Err(TryLockError::WouldBlock))
    }

    pub fn unlock(&self) -> io::Result<()> {
        self.file.unlock()
    }

    /// Writes one record. It starts on a new line even if a crash or a full disk cut the last record short.
    pub fn append(&mut self, record: &impl Serialize) -> io::Result<()> {
        let mut last = [b'\n'];
        self.file.read_at(&mut last, self.file.metadata()?.len().saturating_sub(1))?;
        let mut line = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        serde_json::to_writer(&mut line, record)?;
        line.push(b'\n');
        self.file.write_all(&line)
    }

    /// Waits until the records are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

/// Reads a file, and returns its intact records and the number of lines that could not be read.
pub fn read_records<T: DeserializeOwned>(path: &Path) -> io::Result<(Vec<T>, usize)> {
    let bytes = std::fs::read(path)?;
    let lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).collect();
    let records: Vec<T> = lines.iter().filter_map(|line| serde_json::from_slice(line).ok()).collect();
    let damaged = lines.len() - records.len();
    Ok((records, damaged))
}
