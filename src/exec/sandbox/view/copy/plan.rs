//! Compares a copy with the project. It removes what the copy should not have, makes its folders and links, and lists
//! the files that must be copied.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::manifest::{Manifest, Pairing};
use super::relocation::Relocation;
use crate::exec::sandbox::scratch::remove_tree;
use crate::text;
use crate::workspace::{IgnoreRules, kinds};

const MAX_COPY_BYTES: u64 = 2 << 30;
const MAX_FILES: u64 = 500_000;
/// A larger folder of build output is not copied. The copy builds its own, and keeps it from one use to the next.
const MAX_BUILD_FOLDER_BYTES: u64 = 512 << 20;
/// A file of this name marks such a folder in the copy.
const OWN_BUILD_MARKER: &str = ".built-in-this-copy";
const MAX_NEIGHBOURS: usize = 2000;

/// What is left to do after the comparison.
#[derive(Default)]
pub struct Plan {
    pub up_to_date: Vec<Pairing>,
    pub to_copy: Vec<PathBuf>,
    /// The real files and folders that the copy links to, and that a command must be able to read.
    pub linked: Vec<PathBuf>,
    pub has_own_build_folder: bool,
    /// The folders that have been made, but not looked into.
    pub deferred: Vec<PathBuf>,
}

impl Plan {
    fn add(&mut self, other: Self) {
        self.up_to_date.extend(other.up_to_date);
        self.to_copy.extend(other.to_copy);
        self.linked.extend(other.linked);
        self.deferred.extend(other.deferred);
        self.has_own_build_folder |= other.has_own_build_folder;
    }
}

/// Which parts of the file system get special treatment.
pub struct Scope {
    /// These are neither copied nor linked.
    pub excluded: Vec<PathBuf>,
    /// The folders of build output outside the workspace.
    pub build_output: Vec<PathBuf>,
    pub home: Option<PathBuf>,
}

pub struct Planner<'a> {
    scope: &'a Scope,
    relocation: &'a Relocation,
    manifest: &'a Manifest,
    /// With these, the folders that they ignore are left for later.
    deferring: Option<IgnoreRules>,
    files: AtomicU64,
    bytes: AtomicU64,
}

impl<'a> Planner<'a> {
    pub fn new(scope: &'a Scope, relocation: &'a Relocation, manifest: &'a Manifest) -> Self {
        Self { scope, relocation, manifest, deferring: None, files: AtomicU64::new(0), bytes: AtomicU64::new(0) }
    }

    pub fn defer_ignored_folders(&mut self, rules: Option<IgnoreRules>) {
        self.deferring = rules;
    }

    /// A folder such as `.claude` is often ignored, but may hold what the model is told at the start.
    fn defers(&self, folder: &Path) -> bool {
        let Some(rules) = &self.deferring else { return false };
        let is_setting = || folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        self.scope.build_output.iter().any(|output| output == folder)
            || (rules.is_ignored(folder, true) && (!is_setting() || kinds::is_rebuildable(folder)))
    }

    /// Handles a folder above the copied ones. Its other entries become links, so that a path like `../lib` works.
    pub fn compare_ancestor(&self, folder: &Path) -> io::Result<Plan> {
        let mut copy = CopiedFolder::open(self.relocation.in_tree(folder), 0o700)?;
        let originals = self.relocation.originals();
        let mut on_the_way: Vec<_> =
            originals.iter().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next()).collect();
        on_the_way.dedup();

        let mut plan = Plan::default();
        for name in &on_the_way {
            copy.keep(&name.into());
            let child = folder.join(name);
            plan.add(if originals.contains(&child) { self.compare(&child)? } else { self.compare_ancestor(&child)? });
        }
        for name in self.neighbours(folder) {
            if !on_the_way.contains(&name.as_os_str()) {
                copy.link(&name, &folder.join(&name))?;
            }
        }
        copy.remove_the_rest()?;
        Ok(plan)
    }

    /// The system's folders and the settings in the home folder are no neighbours of a project.
    fn neighbours(&self, folder: &Path) -> Vec<OsString> {
        let home = self.scope.home.as_deref();
        let is_home = home == Some(folder);
        let is_above_home = !is_home && home.is_some_and(|home| home.starts_with(folder));
        if is_above_home || folder.parent().is_none() || kinds::temp_folders().iter().any(|temp| temp == folder) {
            return Vec::new();
        }
        let mut names = Vec::new();
        for entry in folder.read_dir().into_iter().flatten().flatten().take(MAX_NEIGHBOURS) {
            let is_setting = is_home && entry.file_name().as_encoded_bytes().starts_with(b".");
            if !is_setting && !self.scope.excluded.iter().any(|path| path.starts_with(entry.path())) {
                names.push(entry.file_name());
            }
        }
        names
    }

    pub fn compare(&self, folder: &Path) -> io::Result<Plan> {
        // What cannot be read here, or has just been removed, could not be read by a check either.
        let entries: Vec<DirEntry> = folder.read_dir().into_iter().flatten().flatten().collect();
        let mode = folder.metadata().map_or(0, |metadata| metadata.permissions().mode());
        let mut copy = CopiedFolder::open(self.relocation.in_tree(folder), mode)?;
        if self.defers(folder) {
            return Ok(Plan { deferred: vec![folder.to_owned()], ..Plan::default() });
        }
        if self.is_build_folder(folder, &entries) && (copy.is_own_build_folder() || is_too_large(folder)) {
            copy.make_own_build_folder()?;
            return Ok(Plan { has_own_build_folder: true, ..Plan::default() });
        }

        let mut plan = Plan::default();
        let mut subfolders = Vec::new();
        for entry in entries {
            let Ok(metadata) = entry.metadata() else { continue };
            let name = entry.file_name();
            if metadata.is_file() {
                self.count(&metadata)?;
                self.compare_file(&entry, &metadata, &mut copy, &mut plan)?;
            } else if metadata.is_symlink() {
                let Ok(target) = entry.path().read_link() else { continue };
                copy.link(&name, &self.relocation.path(&target))?;
            } else if name == ".git" {
                // A check may read git's files but not write them, so there is no need for a copy.
                copy.link(&name, &entry.path())?;
                plan.linked.push(entry.path());
            } else if metadata.is_dir() && !self.is_left_out(&entry.path()) {
                copy.keep(&name);
                subfolders.push(entry.path());
            }
        }
        copy.remove_the_rest()?;
        let plans: io::Result<Vec<Plan>> = subfolders.par_iter().map(|subfolder| self.compare(subfolder)).collect();
        for below in plans? {
            plan.add(below);
        }
        Ok(plan)
    }

    fn compare_file(
        &self,
        file: &DirEntry,
        metadata: &Metadata,
        copy: &mut CopiedFolder,
        plan: &mut Plan,
    ) -> io::Result<()> {
        let name = file.file_name();
        if let Some(pairing) = copy.metadata(&name).map(|copied| Pairing::of(metadata, &copied))
            && self.manifest.contains(pairing)
        {
            copy.keep(&name);
            plan.up_to_date.push(pairing);
            return Ok(());
        }
        let path = file.path();
        if kinds::is_secret(&path) {
            // The state folder must not hold secrets.
            copy.link(&name, &path)?;
            plan.linked.push(path);
        } else if !self.scope.excluded.contains(&path) {
            plan.to_copy.push(path);
        }
        Ok(())
    }

    fn is_left_out(&self, folder: &Path) -> bool {
        // The bytecode of the project's own modules holds their real paths.
        let is_own_bytecode = folder.ends_with("__pycache__") && !folder.iter().any(|name| name == "site-packages");
        is_own_bytecode || self.scope.excluded.iter().any(|path| path.as_os_str() == folder.as_os_str())
    }

    /// Says whether a build would make this folder again from nothing, which is not so for installed packages.
    fn is_build_folder(&self, folder: &Path, entries: &[DirEntry]) -> bool {
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        let is_output = has("CACHEDIR.TAG") || self.scope.build_output.iter().any(|output| output == folder);
        is_output && !has("pyvenv.cfg") && !folder.ends_with("node_modules")
    }

    fn count(&self, file: &Metadata) -> io::Result<()> {
        let files = self.files.fetch_add(1, Ordering::Relaxed) + 1;
        let bytes = self.bytes.fetch_add(file.len(), Ordering::Relaxed) + file.len();
        if files > MAX_FILES || bytes > MAX_COPY_BYTES {
            let limits = format!("{} or {MAX_FILES} files", text::size(MAX_COPY_BYTES));
            let message = format!("the project is too large to copy for a private view (over {limits})");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(())
    }
}

fn is_too_large(build_folder: &Path) -> bool {
    let mut bytes = 0;
    for entry in ignore::WalkBuilder::new(build_folder).standard_filters(false).build().flatten() {
        bytes += entry.metadata().map_or(0, |file| file.len());
        if bytes > MAX_BUILD_FOLDER_BYTES {
            return true;
        }
    }
    false
}

/// A folder of the copy, with the entries that have not been matched to the project's yet.
struct CopiedFolder {
    path: PathBuf,
    unmatched: HashMap<OsString, DirEntry>,
}

impl CopiedFolder {
    /// Makes sure that there is a folder at `path`, whatever a command has left there.
    fn open(path: PathBuf, mode: u32) -> io::Result<Self> {
        let mode = (mode & 0o777) | 0o700;
        match path.symlink_metadata() {
            Ok(folder) if folder.is_dir() && folder.permissions().mode() & 0o777 == mode => {}
            Ok(folder) if folder.is_dir() => fs::set_permissions(&path, Permissions::from_mode(mode))?,
            _ => {
                remove_tree(&path)?;
                fs::create_dir(&path)?;
                fs::set_permissions(&path, Permissions::from_mode(mode))?;
            }
        }
        let mut unmatched = HashMap::new();
        for entry in path.read_dir()? {
            let entry = entry?;
            unmatched.insert(entry.file_name(), entry);
        }
        Ok(Self { path, unmatched })
    }

    fn metadata(&self, name: &OsString) -> Option<Metadata> {
        self.unmatched.get(name)?.metadata().ok()
    }

    fn keep(&mut self, name: &OsString) {
        self.unmatched.remove(name);
    }

    fn link(&mut self, name: &OsString, target: &Path) -> io::Result<()> {
        let path = self.path.join(name);
        let existed = self.unmatched.remove(name).is_some();
        if existed && path.read_link().is_ok_and(|present| present == target) {
            return Ok(());
        }
        remove_tree(&path)?;
        symlink(target, path)
    }

    fn remove_the_rest(&mut self) -> io::Result<()> {
        self.unmatched.drain().try_for_each(|(_, entry)| remove_tree(&entry.path()))
    }

    fn is_own_build_folder(&self) -> bool {
        self.unmatched.contains_key(&OsString::from(OWN_BUILD_MARKER))
    }

    fn make_own_build_folder(&mut self) -> io::Result<()> {
        if !self.is_own_build_folder() {
            self.remove_the_rest()?;
            fs::File::create_new(self.path.join(OWN_BUILD_MARKER))?;
        }
        Ok(())
    }
}
