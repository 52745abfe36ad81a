//! Files of state. Their formats are versioned and described in `docs/formats.md`.

pub mod any_path;
mod archive;
mod blobs;
mod journal;
mod jsonl;
mod lock;
pub mod memory;
mod pruning;
mod sessions;
mod workspaces;

pub use archive::archive;
pub use blobs::{Blobs, Hash, sync_path};
pub use journal::{Fact, Journal, Line as JournalLine, Record, Setup, Shown, StoredItem};
pub use jsonl::{Appender, read_records};
pub use lock::try_lock_patiently;
pub use pruning::{BLOBS, CHECKPOINTS, COPIES_CACHE, IN_USE, OLD_SCAN_CACHE, enforce_size_cap, prune_gone_workspaces};
pub use sessions::{InUse, JournalContents, SessionSummary, StoredSession, sessions};
pub use workspaces::{follow_moved_workspace, register_workspace};

/// Returns an id that sorts by time, and is unique among concurrent processes.
pub fn new_id() -> String {
    let now = jiff::Timestamp::now();
    format!("{}-{:03}{:03x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_millisecond(), fastrand::u16(..0x1000))
}
