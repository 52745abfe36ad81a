//! Turns the differences between two looks at the workspace into changes that a checkpoint can hold.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::keeper::{GitObject, Keeper, Kept};
use super::listing::Kind;
use super::tree::Entry;
use crate::edit::checkpoint::Change;
use crate::edit::content::Version;
use crate::store::Hash;
use crate::workspace::{Stamp, is_ignore_file};

/// The times of files lag behind the system's clock by up to this much.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(5);

/// A path at which two looks found different things. `None` means that they found nothing.
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// All the differences that one look found.
pub struct Differences {
    pub paths: Vec<Difference>,
    pub previous_look: SystemTime,
}

/// What changed between two looks.
#[derive(Default)]
pub struct Delta {
    /// Both versions of each are in the blob store, unless there is no copy at all.
    pub changes: Vec<Change>,
    pub ignored: Vec<IgnoredChange>,
    /// New files that came from an ignored place. This may be their only copy, so undo must not remove them.
    pub moved_in: Vec<PathBuf>,
}

/// A change to an ignored path, which cannot be undone.
pub struct IgnoredChange {
    pub path: PathBuf,
    pub existed_before: bool,
}

impl Difference {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.before.iter().chain(&self.after)
    }

    fn is_followed(&self) -> bool {
        self.entries().all(Entry::is_followed)
    }

    /// Whether a path that is new to us is older than the previous look, and so was only out of sight or elsewhere.
    fn is_old_arrival(&self, previous_look: SystemTime) -> bool {
        if self.before.is_some() {
            return false;
        }
        let Ok(metadata) = self.path.symlink_metadata() else { return false };
        metadata.created().unwrap_or(Stamp::of(&metadata).changed_at()) + FILE_CLOCK_LAG < previous_look
    }
}

impl Differences {
    /// Whether a file or link that is not ignored has changed.
    pub fn has_changed_file(&self) -> bool {
        let is_file = |entry: &Entry| entry.is_followed() && entry.listed.kind != Kind::Folder;
        self.paths.iter().any(|difference| difference.entries().any(is_file))
    }

    /// Fetches what only git holds of either side into the blob store, since git may discard it later.
    pub(super) fn into_delta(self, keeper: &mut Keeper) -> Delta {
        let Self { paths, previous_look } = self;
        let rules_changed = paths.iter().any(|difference| is_ignore_file(&difference.path));
        let (followed, ignored): (Vec<_>, Vec<_>) = paths.into_iter().partition(Difference::is_followed);
        let ignored_path_went = ignored.iter().any(|difference| difference.after.is_none());

        let mut in_git = Vec::new();
        for entry in followed.iter().flat_map(Difference::entries) {
            if let Kept::InGit(object) = entry.kept {
                in_git.push(object);
            }
        }
        let fetched = keeper.fetch(&in_git);
        let removed = followed.iter().filter(|difference| difference.after.is_none());
        let removed: std::collections::HashSet<Version> =
            removed.map(|difference| version(difference.before.as_ref(), &fetched)).collect();

        let mut delta = Delta::default();
        for difference in followed {
            let before = version(difference.before.as_ref(), &fetched);
            let after = version(difference.after.as_ref(), &fetched);
            let may_be_old = (rules_changed || ignored_path_went) && !removed.contains(&after);
            if may_be_old && difference.is_old_arrival(previous_look) {
                if ignored_path_went && after.is_file() {
                    delta.moved_in.push(difference.path);
                    continue;
                }
                // It was only ignored until now.
                if rules_changed {
                    continue;
                }
            }
            if before != after {
                delta.changes.push(Change { path: difference.path, before, after });
            }
        }
        for Difference { path, before, .. } in ignored {
            delta.ignored.push(IgnoredChange { path, existed_before: before.is_some() });
        }
        delta
    }
}

fn version(entry: Option<&Entry>, fetched: &HashMap<GitObject, Hash>) -> Version {
    let Some(entry) = entry else { return Version::Absent };
    let Stamp { mode, size, modified, .. } = entry.listed.stamp;
    let hash = match &entry.kept {
        Kept::Folder => return Version::Folder { mode },
        Kept::Link(target) => return Version::Link(target.clone()),
        Kept::Copy(hash) => Some(hash),
        Kept::InGit(object) => fetched.get(object),
        Kept::NoCopy | Kept::Unfollowed => None,
    };
    match hash {
        Some(hash) => Version::File { hash: hash.clone(), mode },
        None => Version::NoCopy { size, modified },
    }
}
