//! The files in which one workspace's undo data is kept: checkpoints, and the blobs that they name.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::checkpoint::{Checkpoint, FORMAT, Record};
use super::{claims, snapshot};
use crate::store::{self, Appender, Blobs, Hash, read_records};
use crate::workspace::{MARKER_FOLDER_PREFIX, entries};

const MAX_TURNS: usize = 200;
/// For earlier versions, beyond the copies of the present files. The last turn is kept whatever its size.
const MAX_HISTORY_BYTES: u64 = 512 << 20;
/// The last sequence number that was given out.
const SEQUENCE_FILE: &str = "sequence";

/// One workspace's undo data, which all its sessions share.
pub struct UndoStore {
    folder: PathBuf,
    blobs: Blobs,
    root: PathBuf,
    /// Where the workspace was before it was moved. Checkpoints of format 1 hold absolute paths.
    former_roots: Vec<PathBuf>,
    /// Every process that uses the store holds this lock shared. Pruning needs it alone.
    in_use: File,
}

impl UndoStore {
    pub fn open(root: &Path, folder: &Path) -> Result<Self> {
        let blobs = Blobs::open(folder.join(store::BLOBS)).with_context(|| {
            format!("cannot keep undo data in {}; set CODER_TUI_HOME to a writable folder", folder.display())
        })?;
        let in_use = File::create(folder.join(store::IN_USE))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        in_use.lock_shared()?;
        let former_roots = store::register_workspace(folder, root);
        Ok(Self { folder: folder.to_owned(), blobs, root: root.to_owned(), former_roots, in_use })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }

    /// A path as it is stored: relative to the workspace if it is inside, so that the workspace can be moved.
    pub fn stored_path(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.root).unwrap_or(path).to_owned()
    }

    /// Where a stored path is now.
    pub fn present_path(&self, stored: &Path) -> PathBuf {
        let mut roots = std::iter::once(&self.root).chain(&self.former_roots);
        self.root.join(roots.find_map(|root| stored.strip_prefix(root).ok()).unwrap_or(stored))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(store::CHECKPOINTS).join(format!("{name}.jsonl"))
    }

    pub fn load(&self, name: &str) -> io::Result<Checkpoint> {
        let file = self.file(name);
        let last_alive = file.metadata()?.modified().ok();
        let mut checkpoint = Checkpoint { name: name.to_owned(), last_alive, ..Checkpoint::default() };
        for mut record in read_records::<Record>(&file)?.0 {
            if matches!(&record, Record::Turn(header) if header.format > FORMAT) {
                return Err(io::Error::other(format!("{} was written by a newer release", file.display())));
            }
            for change in record.changes_mut() {
                change.path = self.present_path(&change.path);
            }
            checkpoint.apply_record(record);
        }
        Ok(checkpoint)
    }

    /// The checkpoints of every session, oldest first.
    pub fn load_all(&self) -> io::Result<Vec<Checkpoint>> {
        let mut checkpoints = Vec::new();
        for file in entries(&self.folder.join(store::CHECKPOINTS)) {
            if let Some(name) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl")) {
                checkpoints.push(self.load(name)?);
            }
        }
        checkpoints.sort_by(|a, b| (a.header.sequence, &a.name).cmp(&(b.header.sequence, &b.name)));
        Ok(checkpoints)
    }

    /// Adds a record to a checkpoint. One that holds changes is on the disk, after its blobs, when this returns.
    pub fn append(&self, name: &str, record: &Record) -> io::Result<()> {
        let mut stored = record.clone();
        let changes = stored.changes_mut();
        let must_last = !changes.is_empty() || matches!(record, Record::Reversed { .. });
        self.blobs.sync(changes.iter().flat_map(|change| change.hashes()))?;
        for change in changes {
            change.path = self.stored_path(&change.path);
        }
        let mut file = Appender::open(&self.file(name))?;
        file.append(&stored)?;
        if must_last {
            file.sync()?;
            store::sync_path(&self.folder.join(store::CHECKPOINTS))?;
        }
        Ok(())
    }

    /// Notes that the checkpoint's command is still running, so that undo can tell when it was cut off.
    pub fn mark_alive(&self, name: &str) -> io::Result<()> {
        File::options().append(true).open(self.file(name))?.set_modified(SystemTime::now())
    }

    /// A number that is higher than any that a turn, undo or redo of this workspace has.
    pub fn next_sequence(&self) -> io::Result<u64> {
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join(SEQUENCE_FILE))?;
        file.lock()?;
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let last = match serde_json::from_slice::<u64>(&text) {
            Ok(last) => last,
            Err(_) => self.highest_stored_sequence()?,
        };
        file.write_all_at(format!("{:<20}", last + 1).as_bytes(), 0)?;
        file.sync_data()?;
        Ok(last + 1)
    }

    fn highest_stored_sequence(&self) -> io::Result<u64> {
        let highest = |turn: &Checkpoint| turn.header.sequence.max(turn.undone_at.map_or(0, |undone| undone.sequence));
        Ok(self.load_all()?.iter().map(highest).max().unwrap_or(0))
    }

    /// Runs `work` if no other process is using the store.
    pub fn if_alone(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let result = if self.in_use.try_lock().is_ok() { work() } else { Ok(()) };
        self.in_use.lock_shared()?;
        result
    }

    /// Removes the oldest checkpoints beyond the limits, and the blobs that neither a checkpoint nor `in_use` names.
    /// It must be called through [`Self::if_alone`].
    pub fn prune<'a>(&self, in_use: impl Iterator<Item = &'a Hash>) -> io::Result<()> {
        let mut wanted: HashSet<Hash> = in_use.cloned().collect();
        wanted.extend(snapshot::read_cache(&self.folder).into_iter().map(|copy| copy.hash));
        let mut bytes = 0;
        let mut count = 0;
        for turn in self.load_all()?.into_iter().rev() {
            if turn.is_undone() || turn.has_effects() {
                bytes += turn.hashes.difference(&wanted).filter_map(|hash| self.blobs.size(hash)).sum::<u64>();
                count += 1;
                if count == 1 || (count <= MAX_TURNS && bytes <= MAX_HISTORY_BYTES) {
                    wanted.extend(turn.hashes);
                    continue;
                }
            }
            fs::remove_file(self.file(&turn.name))?;
        }
        self.blobs.keep_only(&wanted)
    }

    /// Removes what processes that have ended left behind. It must be called through [`Self::if_alone`], and before
    /// this process has taken a snapshot.
    pub fn remove_leftovers(&self) -> io::Result<()> {
        for path in entries(&self.folder) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(MARKER_FOLDER_PREFIX) || name.starts_with(snapshot::RESCUE_FOLDER_PREFIX) {
                fs::remove_dir_all(&path)?;
            } else if name == claims::FILE || name == store::OLD_SCAN_CACHE {
                fs::remove_file(&path)?;
            }
        }
        Ok(())
    }
}
