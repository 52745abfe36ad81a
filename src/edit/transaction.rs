//! Writes several files or none. An intent file lets the next start roll back a commit that was killed.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::checkpoint::Change;
use super::content::{Content, Version};
use crate::store::Blobs;

#[derive(Clone, Debug)]
pub struct Write {
    pub path: PathBuf,
    pub before: Content,
    pub after: Content,
}

#[derive(Serialize, Deserialize)]
struct Intent {
    format: u32,
    changes: Vec<Change>,
}

/// `record` runs once the files are written; if it fails, they are rolled back too.
pub fn commit(
    writes: Vec<Write>,
    blobs: &Blobs,
    intents: &Path,
    record: impl FnOnce(&[Change]) -> io::Result<()>,
) -> Result<Vec<Change>> {
    let writes = in_order(with_folders(writes));
    for write in &writes {
        verify(write).with_context(|| write.path.display().to_string())?;
    }
    let store = |write: &Write| {
        Ok(Change { path: write.path.clone(), before: write.before.store(blobs)?, after: write.after.store(blobs)? })
    };
    let intent = Intent {
        format: 1,
        changes: writes.iter().map(store).collect::<io::Result<_>>().context("cannot keep a copy for undo")?,
    };
    let mut intent_file =
        tempfile::Builder::new().prefix("intent-").tempfile_in(intents).context("cannot record the edit")?;
    intent_file.as_file().lock()?;
    intent_file.write_all(&serde_json::to_vec(&intent)?).context("cannot record the edit")?;

    let write_one = |write: &Write| {
        put(&write.path, &write.after).with_context(|| format!("cannot write {}", write.path.display()))
    };
    let written = writes
        .iter()
        .try_for_each(write_one)
        .and_then(|()| record(&intent.changes).context("cannot record the edit for undo"));
    if let Err(error) = written {
        if let Err(stuck) = roll_back(&intent.changes, blobs) {
            intent_file.keep().ok();
            bail!("{error:#}; putting the files back failed too ({stuck:#}) and is tried again at the next start");
        }
        return Err(error);
    }
    Ok(intent.changes)
}

/// Rolls back the commits of processes that died, and returns their files.
pub fn recover(blobs: &Blobs, intents: &Path) -> Result<Vec<PathBuf>> {
    let mut restored = Vec::new();
    for entry in
        intents.read_dir()?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with("intent-"))
    {
        let Ok(file) = File::open(entry.path()) else { continue };
        if file.try_lock().is_err() || file.metadata()?.len() == 0 || !entry.path().exists() {
            continue;
        }
        // A torn intent was written before any file was touched.
        if let Ok(intent) = serde_json::from_reader::<_, Intent>(io::BufReader::new(&file)) {
            roll_back(&intent.changes, blobs)?;
            restored.extend(intent.changes.into_iter().filter(Change::is_file).map(|change| change.path));
        }
        fs::remove_file(entry.path())?;
    }
    Ok(restored)
}

fn with_folders(mut writes: Vec<Write>) -> Vec<Write> {
    let created = writes.iter().filter(|write| write.after != Content::Absent);
    let parents = created
        .flat_map(|write| write.path.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err()));
    let mut missing: std::collections::BTreeSet<PathBuf> = parents.map(Path::to_owned).collect();
    missing.retain(|folder| !writes.iter().any(|write| write.path == *folder));
    writes.extend(missing.into_iter().map(|path| Write { path, before: Content::Absent, after: Content::Folder }));
    writes
}

/// Removals first, from the inside out; then the rest from the outside in.
fn in_order(mut writes: Vec<Write>) -> Vec<Write> {
    writes.sort_by_key(|write| {
        let depth = write.path.components().count() as isize;
        if write.after == Content::Absent { -depth } else { depth }
    });
    writes
}

fn verify(write: &Write) -> Result<()> {
    ensure!(Content::read(&write.path)? == write.before, "it changed while the edit was being applied");
    let rewrites =
        write.before.bytes().is_some() && write.after.bytes().is_some_and(|bytes| Some(bytes) != write.before.bytes());
    ensure!(!rewrites || access(&write.path, AccessFlags::W_OK).is_ok(), "it is read-only");
    Ok(())
}

fn roll_back(changes: &[Change], blobs: &Blobs) -> Result<()> {
    for change in changes.iter().rev() {
        fs::remove_file(staging_path(&change.path)).ok();
        let (now, after) = (Content::read(&change.path).unwrap_or(Content::Absent), change.after.load(blobs)?);
        let torn = now.bytes().zip(after.bytes()).is_some_and(|(now, after)| after.starts_with(now))
            && change.before != Version::Absent;
        let before = change.before.load(blobs)?;
        // Anything else is the user's work since.
        if now != before && (now == after || torn) {
            put(&change.path, &before).with_context(|| change.path.display().to_string())?;
        }
    }
    Ok(())
}

fn staging_path(path: &Path) -> PathBuf {
    let name = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
    path.with_file_name(format!(".coder-tui-{}.tmp", &name[..12]))
}

pub fn put(path: &Path, content: &Content) -> io::Result<()> {
    let existing = path.symlink_metadata().ok();
    let was_folder = existing.as_ref().is_some_and(fs::Metadata::is_dir);
    match (content, &existing) {
        (Content::Absent, None) => return Ok(()),
        (Content::Folder, _) if was_folder => return Ok(()),
        // A folder that still holds ignored files, or the user's, stays.
        (Content::Absent, _) if was_folder => return fs::remove_dir(path).or(Ok(())),
        (Content::Absent | Content::Folder, Some(_)) => fs::remove_file(path)?,
        _ if was_folder => fs::remove_dir(path)?,
        _ => {}
    }
    let staged = staging_path(path);
    fs::remove_file(&staged).ok();
    match content {
        Content::Absent => Ok(()),
        Content::Folder => fs::create_dir(path),
        Content::Link(target) => std::os::unix::fs::symlink(target, &staged).and_then(|()| fs::rename(&staged, path)),
        Content::File { bytes, mode } => {
            let existing = existing.filter(fs::Metadata::is_file);
            // A rename would split hard links, and needs a folder and an owner that we may set.
            let staging =
                existing.as_ref().is_none_or(|file| file.nlink() == 1).then(|| stage(&staged, path, existing.as_ref()));
            let (file, renames) = match staging {
                Some(Ok(file)) => (file, true),
                Some(Err(error)) if existing.is_none() || error.kind() != io::ErrorKind::PermissionDenied => {
                    return Err(error);
                }
                _ => (File::create(path)?, false),
            };
            (&file).write_all(bytes)?;
            if file.metadata()?.mode() & 0o7777 != *mode {
                file.set_permissions(fs::Permissions::from_mode(*mode))?;
            }
            if renames { fs::rename(&staged, path) } else { Ok(()) }
        }
    }
}

fn stage(staged: &Path, path: &Path, replaced: Option<&fs::Metadata>) -> io::Result<File> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(staged)?;
    if let Some(replaced) = replaced {
        std::os::unix::fs::fchown(&file, Some(replaced.uid()), Some(replaced.gid()))
            .inspect_err(|_| drop(fs::remove_file(staged)))?;
        // Access lists and labels live here. One that we may not set must not stop the edit.
        for name in xattr::list(path).into_iter().flatten() {
            if let Ok(Some(value)) = xattr::get(path, &name) {
                xattr::set(staged, name, &value).ok();
            }
        }
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_killed_at_any_point_is_rolled_back_by_the_next_start() {
        for written in 0..=4 {
            let folder = tempfile::tempdir().unwrap();
            let path = |name: &str| folder.path().join(name);
            let blobs = Blobs::open(path("blobs")).unwrap();
            let write = |name: &str, before: Option<&str>| {
                before.inspect(|text| fs::write(path(name), text).unwrap());
                let before = Content::read(&path(name)).unwrap();
                Write { path: path(name), after: before.with_bytes(*b"new"), before }
            };
            let writes =
                in_order(with_folders(vec![write("a", Some("one")), write("sub/b", None), write("c", Some("three"))]));
            let stored = |w: &Write| Change {
                path: w.path.clone(),
                before: w.before.store(&blobs).unwrap(),
                after: w.after.store(&blobs).unwrap(),
            };
            fs::write(
                path("intent-dead"),
                serde_json::to_vec(&Intent { format: 1, changes: writes.iter().map(stored).collect() }).unwrap(),
            )
            .unwrap();
            for write in writes[..written].iter() {
                put(&write.path, &write.after).unwrap();
            }
            fs::write(staging_path(&path("c")), "ne").unwrap();

            assert_eq!(recover(&blobs, folder.path()).unwrap().len(), 3);
            assert_eq!([fs::read(path("a")).unwrap(), fs::read(path("c")).unwrap()], [&b"one"[..], b"three"]);
            assert_eq!(folder.path().read_dir().unwrap().count(), 3, "only a, c and the blobs remain");
        }
    }
}
