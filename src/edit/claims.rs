//! Lets the sessions in one workspace tell each other which files they are writing.
//!
//! A session takes whatever changes while its command runs for that command's work. Without these claims, it would
//! report another session's edits as its own, and undo them. A claim is made before the write, so it is always there
//! by the time the write is seen, and nobody has to wait for a lock.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::logging::LogError;
use crate::store::Appender;

pub const FILE: &str = "claims-1.jsonl";

/// A line of the file. Without paths, it ends the claim with that number.
#[derive(Serialize, Deserialize)]
struct Line {
    writer: u64,
    number: u64,
    paths: Vec<PathBuf>,
}

/// One session's side of the file.
pub struct Claims {
    file: PathBuf,
    /// Tells this session's lines from the others'.
    writer: u64,
    /// How much of the file has been read.
    offset: u64,
    /// The claims of the other sessions, by number.
    others: HashMap<u64, OthersClaim>,
}

struct OthersClaim {
    paths: Vec<PathBuf>,
    has_ended: bool,
}

/// A claim of this session's, which ends when it is dropped.
pub struct Claim {
    file: PathBuf,
    end: Option<Line>,
}

impl Claims {
    pub fn new(state_folder: &Path) -> Self {
        Self { file: state_folder.join(FILE), writer: fastrand::u64(..), offset: 0, others: HashMap::new() }
    }

    /// Announces that this session is about to write to these paths.
    pub fn claim<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Claim {
        // JSON cannot hold other names.
        let paths: Vec<PathBuf> = paths.filter(|path| path.to_str().is_some()).cloned().collect();
        let mut claim = Claim { file: self.file.clone(), end: None };
        if !paths.is_empty() {
            let line = Line { writer: self.writer, number: fastrand::u64(..), paths };
            append(&self.file, &line);
            claim.end = Some(Line { paths: Vec::new(), ..line });
        }
        claim
    }

    /// Passes over all claims so far. This also ends those of sessions that were killed.
    pub fn forget_all(&mut self) {
        self.others.clear();
        self.offset = self.file.metadata().map_or(0, |metadata| metadata.len());
    }

    /// Runs `look`, and returns its result with the paths that other sessions may have written since the last look.
    pub fn around_look<T>(&mut self, look: impl FnOnce() -> T) -> (T, Vec<PathBuf>) {
        self.read_new_lines().log_error("cannot read other sessions' claims");
        // This look sees all the writes of a claim that has ended, so that claim is not needed afterwards.
        let ended = self.others.extract_if(|_, claim| claim.has_ended);
        let mut claimed: Vec<PathBuf> = ended.flat_map(|(_, claim)| claim.paths).collect();
        let result = look();
        self.read_new_lines().log_error("cannot read other sessions' claims");
        claimed.extend(self.others.values().flat_map(|claim| claim.paths.iter().cloned()));
        (result, claimed)
    }

    fn read_new_lines(&mut self) -> io::Result<()> {
        let mut reader = match File::open(&self.file) {
            Ok(file) => BufReader::new(file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(error),
        };
        reader.seek(SeekFrom::Start(self.offset))?;
        let mut bytes = Vec::new();
        while reader.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
            self.offset += bytes.len() as u64;
            match serde_json::from_slice::<Line>(&bytes) {
                Ok(line) if line.writer != self.writer => self.take_in(line),
                _ => {}
            }
            bytes.clear();
        }
        Ok(())
    }

    fn take_in(&mut self, line: Line) {
        if !line.paths.is_empty() {
            self.others.insert(line.number, OthersClaim { paths: line.paths, has_ended: false });
        } else if let Some(claim) = self.others.get_mut(&line.number) {
            claim.has_ended = true;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(end) = &self.end {
            append(&self.file, end);
        }
    }
}

fn append(file: &Path, line: &Line) {
    Appender::open(file).and_then(|mut file| file.append(line)).log_error("cannot tell other sessions of a write");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_holds_until_the_first_look_after_its_end() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Claims::new(folder.path());
        let mut reader = Claims::new(folder.path());
        let paths = [PathBuf::from("/work/a.txt")];

        let (claim, claimed) = reader.around_look(|| writer.claim(paths.iter()));
        assert_eq!(claimed, paths);
        assert!(writer.around_look(|| ()).1.is_empty(), "a session's own claims do not count");
        assert_eq!(reader.around_look(|| drop(claim)).1, paths);
        assert_eq!(reader.around_look(|| ()).1, paths);
        assert!(reader.around_look(|| ()).1.is_empty());
    }
}
