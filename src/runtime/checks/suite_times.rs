//! Remembers from one session to the next how long each of a project's checks takes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Settings, write_private};
use crate::logging::LogError;
use crate::store::Hash;
use crate::validate::Run;

const FORMAT: u32 = 1;
const MAX_COMMANDS: usize = 200;

/// The file is only a cache, so one that is missing, damaged or from a later release counts as empty.
#[derive(Clone)]
pub struct SuiteTimes {
    file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// The key is the command's hash, since a command may hold a secret.
    millis: BTreeMap<String, u64>,
}

impl SuiteTimes {
    pub fn of(settings: &Settings) -> Self {
        Self { file: settings.launch.home.workspace(&settings.root).join("suite-times.json") }
    }

    pub fn get(&self, command: &str) -> Option<Duration> {
        self.load().millis.get(Hash::of(command.as_bytes()).as_str()).copied().map(Duration::from_millis)
    }

    /// A run that failed before any test passed, or was stopped early, says nothing of how long the suite takes.
    pub fn record(&self, command: &str, run: &Run, took: Duration) {
        let is_whole = run.exited_with_zero() || (run.has_ended() && run.has_passing_tests());
        if is_whole || self.get(command).is_some_and(|known| took > known) {
            self.set(command, took);
        }
    }

    pub fn set(&self, command: &str, took: Duration) {
        let mut stored = self.load();
        if stored.millis.len() >= MAX_COMMANDS {
            stored.millis.clear();
        }
        stored.format = FORMAT;
        stored.millis.insert(Hash::of(command.as_bytes()).as_str().to_owned(), took.as_millis() as u64);
        write_private(&self.file, serde_json::json!(stored).to_string().as_bytes())
            .log_error("cannot store a check's time");
    }

    fn load(&self) -> Stored {
        match serde_json::from_slice::<Stored>(&std::fs::read(&self.file).unwrap_or_default()) {
            Ok(stored) if stored.format == FORMAT => stored,
            _ => Stored::default(),
        }
    }
}
