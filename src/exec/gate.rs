//! Holds a command's output back until the secret files have been read again.
//!
//! A command may write a secret file and print a value from it in one go. Reading the files after the output has arrived,
//! and before it is masked, covers that.

use std::time::Duration;

use tokio::time::Instant;

use crate::workspace::SecretFiles;

/// More output than this is released without a pause, to bound the memory.
const MAX_HELD_BYTES: usize = 1 << 20;
const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_secs(1);
/// The pause between releases is this many times as long as one takes, so that a chatty command costs little.
const PAUSE_FACTOR: u32 = 10;

/// The output of one command that has arrived, and has not been masked yet.
pub struct OutputGate {
    secret_files: SecretFiles,
    held: Vec<u8>,
    has_had_output: bool,
    pause: Duration,
    due: Instant,
}

impl OutputGate {
    pub fn new(secret_files: SecretFiles) -> Self {
        Self { secret_files, held: Vec::new(), has_had_output: false, pause: MIN_PAUSE, due: Instant::now() }
    }

    pub fn hold(&mut self, bytes: &[u8]) {
        if self.held.is_empty() {
            self.due = Instant::now() + self.pause;
        }
        self.has_had_output = true;
        self.held.extend_from_slice(bytes);
    }

    pub fn is_full(&self) -> bool {
        self.held.len() >= MAX_HELD_BYTES
    }

    /// Waits until the held output should be released. It never returns while none is held.
    pub async fn due(&self) {
        if self.held.is_empty() {
            std::future::pending::<()>().await;
        } else if !self.is_full() {
            tokio::time::sleep_until(self.due).await;
        }
    }

    /// Returns the held output, once the redactor knows every secret that it could hold.
    pub async fn release(&mut self) -> Vec<u8> {
        if !self.has_had_output {
            // Nothing needs masking yet, but what the command wrote may be shown in a diff.
            self.secret_files.sync_later();
            return Vec::new();
        }
        let held = std::mem::take(&mut self.held);
        let started = Instant::now();
        if !self.secret_files.sync().await && !held.is_empty() {
            return b"\n[Output is withheld, as the search for secret files has failed.]\n".to_vec();
        }
        self.pause = (started.elapsed() * PAUSE_FACTOR).clamp(MIN_PAUSE, MAX_PAUSE);
        held
    }
}
