//! Tells a lock that a running program holds from one that a killed program has left.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

const MAX_WAIT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Like [`File::try_lock`], but waits a moment for the holder to let go.
///
/// A child process shares its parent's locks until it has loaded its own program. So a program that is killed as it
/// starts a command can seem to be running for some milliseconds more.
pub fn try_lock_patiently(file: &File) -> Result<(), TryLockError> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started.elapsed() < MAX_WAIT => std::thread::sleep(RETRY_PAUSE),
            result => return result,
        }
    }
}
