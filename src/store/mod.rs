//! Files of state. Their formats are versioned and described in `docs/formats.md`.

mod archive;
mod blobs;
mod journal;
mod jsonl;
pub mod memory;
mod sessions;

pub use archive::archive;
pub use blobs::{Blobs, Hash};
pub use journal::{Fact, Journal, Record, Setup, Shown, StoredItem};
pub use jsonl::{Appender, read_records};
pub use sessions::{InUse, JournalContents, SessionSummary, StoredSession, sessions};

/// Returns an id that sorts by time, and is unique among concurrent processes.
pub fn new_id() -> String {
    let now = jiff::Timestamp::now();
    format!("{}-{:03}{:03x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_millisecond(), fastrand::u16(..0x1000))
}
