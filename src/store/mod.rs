//! Files of state. Their formats are versioned and described in `docs/formats.md`.

mod blobs;
mod journal;
mod jsonl;

pub use blobs::{Blobs, Hash};
pub use journal::{Entry, Fact, Journal};
pub use jsonl::{Appender, read_records};

/// Sorts by time, and is unique among concurrent processes.
pub fn new_id() -> String {
    let now = jiff::Timestamp::now();
    format!("{}-{:03}{:03x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_millisecond(), fastrand::u16(..0x1000))
}
