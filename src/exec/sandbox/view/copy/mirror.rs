//! Makes a copy equal to the project, and then changes the files in which a view differs.

use std::fs::{self, File, FileTimes, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::manifest::{Manifest, Pairing};
use super::plan::{Plan, Planner, Scope};
use super::relocation::Relocation;
use crate::edit::Content;
use crate::exec::sandbox::scratch::remove_tree;
use crate::logging::LogError;
use crate::platform;
use crate::workspace::{IgnoreRules, Workspace, follow_links, kinds};

/// A larger file is not searched for the project's path.
const MAX_RELOCATED_BYTES: u64 = 1 << 20;
/// File times are coarse, so a file that changed this recently could change again without its status showing it.
const TIME_RESOLUTION: Duration = Duration::from_secs(2);

pub struct Mirror<'a> {
    scope: Scope,
    relocation: &'a Relocation,
}

/// The modification time that a copied source file gets.
#[derive(Clone, Copy)]
enum SourceTime {
    /// The copy's build output equals the project's, so a build does the same work in both.
    Original,
    /// The copy has build output of its own, which may have been built from another version of the file.
    Now,
}

impl<'a> Mirror<'a> {
    pub fn new(workspace: &Workspace, project: &[PathBuf], relocation: &'a Relocation) -> Self {
        let mut excluded = kinds::credential_paths(workspace);
        excluded.extend_from_slice(&workspace.own_folders);
        let build_output = project.iter().filter(|folder| !workspace.contains(folder)).cloned().collect();
        Self { scope: Scope { excluded, build_output, home: workspace.user_home.clone() }, relocation }
    }

    /// Brings the copy up to date. Returns the real paths that it links to.
    pub fn update(&self, manifest_file: &Path) -> io::Result<Vec<PathBuf>> {
        let result = self.copy_differences(manifest_file);
        if let Err(error) = &result
            && matches!(error.kind(), io::ErrorKind::FileTooLarge | io::ErrorKind::StorageFull)
        {
            remove_tree(&self.relocation.in_tree(Path::new("/"))).log_error("cannot remove an unfinished copy");
        }
        result
    }

    /// Makes a new copy, and calls `midway` once it has what a session reads at its start.
    /// Returns the real paths that it links to.
    pub fn fill(&self, workspace: &Workspace, midway: impl FnOnce() -> io::Result<()>) -> io::Result<Vec<PathBuf>> {
        let copy_all = |paths: &[PathBuf]| {
            paths.par_iter().try_for_each(|path| self.copy_file(path, SourceTime::Original).map(drop))
        };
        let manifest = Manifest::new(Vec::new());
        let mut planner = Planner::new(&self.scope, self.relocation, &manifest);
        planner.defer_ignored_folders(Some(IgnoreRules::new(workspace, &workspace.root)));
        let Plan { to_copy, mut linked, deferred, .. } = planner.compare_ancestor(Path::new("/"))?;
        let (first, rest): (Vec<_>, Vec<_>) =
            to_copy.into_iter().partition(|file| is_read_at_start(file, &workspace.root));
        copy_all(&first)?;
        midway()?;
        copy_all(&rest)?;
        planner.defer_ignored_folders(None);
        for folder in deferred {
            let plan = planner.compare(&folder)?;
            copy_all(&plan.to_copy)?;
            linked.extend(plan.linked);
        }
        linked.retain(|path| path.to_str().is_some());
        Ok(linked)
    }

    fn copy_differences(&self, manifest_file: &Path) -> io::Result<Vec<PathBuf>> {
        let manifest = Manifest::load(manifest_file);
        let mut plan = Planner::new(&self.scope, self.relocation, &manifest).compare_ancestor(Path::new("/"))?;
        if !plan.to_copy.is_empty() {
            let time = if plan.has_own_build_folder { SourceTime::Now } else { SourceTime::Original };
            let copied: io::Result<Vec<_>> = plan.to_copy.par_iter().map(|path| self.copy_file(path, time)).collect();
            plan.up_to_date.extend(copied?.into_iter().flatten());
            Manifest::new(plan.up_to_date).save(manifest_file)?;
        }
        plan.linked.retain(|path| path.to_str().is_some());
        Ok(plan.linked)
    }

    /// Copies one file. Returns its entry for the manifest, unless it must be copied again next time.
    fn copy_file(&self, path: &Path, time: SourceTime) -> io::Result<Option<Pairing>> {
        let Some(original) = open_without_links(path) else { return Ok(None) };
        let metadata = original.metadata()?;
        let destination = self.relocation.in_tree(path);
        match self.relocated_text(path, &original, &metadata)? {
            Some(text) => fs::write(&destination, text)?,
            None => platform::clone_or_copy(&original, &destination)?,
        }
        let modified = match time {
            SourceTime::Now if !self.is_generated(path) => SystemTime::now(),
            _ => metadata.modified()?,
        };
        let copy = File::open(&destination)?;
        copy.set_times(FileTimes::new().set_modified(modified))?;
        copy.set_permissions(Permissions::from_mode(metadata.mode() & 0o777))?;
        if has_just_changed(&metadata) { Ok(None) } else { Ok(Some(Pairing::of(&metadata, &copy.metadata()?))) }
    }

    fn relocated_text(&self, path: &Path, mut file: &File, metadata: &Metadata) -> io::Result<Option<Vec<u8>>> {
        if metadata.len() > MAX_RELOCATED_BYTES {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        io::Seek::rewind(&mut file)?;
        Ok(self.relocate(path, &bytes))
    }

    /// Makes the real paths in a text file point at the copy, as those of an editable install or a CMake cache must.
    fn relocate(&self, path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
        // A `.git` file points at git's own folder, which is not copied.
        if bytes.contains(&0) || path.ends_with(".git") {
            return None;
        }
        let relocated = self.relocation.text(bytes)?;
        if self.relocation.is_ambiguous() && !self.is_written_by_a_tool(path) {
            return None;
        }
        Some(relocated)
    }

    fn is_written_by_a_tool(&self, path: &Path) -> bool {
        kinds::is_import_hook(path) || (self.is_generated(path) && !crate::lang::is_source(path))
    }

    fn is_generated(&self, path: &Path) -> bool {
        let mut in_project =
            path.ancestors().take_while(|path| !self.relocation.originals().iter().any(|top| top == path));
        self.scope.build_output.iter().any(|folder| path.starts_with(folder)) || in_project.any(kinds::is_build_output)
    }

    /// Puts `content` in the copy in place of the file at the real `path`. The next update takes it back.
    pub fn replace(&self, path: &Path, content: &Content) -> io::Result<()> {
        let copy = self.relocation.in_tree(path);
        let folder = copy.parent().unwrap_or(&copy);
        if follow_links(folder) != folder {
            return Err(io::Error::other(format!("{} lies behind a link", path.display())));
        }
        if !copy.symlink_metadata().is_ok_and(|present| present.is_dir()) {
            remove_tree(&copy)?;
        }
        if *content != Content::Absent {
            fs::create_dir_all(folder)?;
        }
        match content {
            Content::Link(target) => Content::Link(self.relocation.path(target)).write(&copy),
            Content::File { bytes, .. } => match self.relocate(path, bytes) {
                Some(text) => content.with_bytes(text).write(&copy),
                None => content.write(&copy),
            },
            Content::Absent | Content::Folder { .. } => content.write(&copy),
        }
    }
}

/// Instructions and skills are Markdown. Manifests and settings lie in the workspace's own folder or one above it, or
/// in a hidden folder there.
fn is_read_at_start(file: &Path, root: &Path) -> bool {
    let below = root.ancestors().find_map(|folder| file.strip_prefix(folder).ok()).unwrap_or(file);
    below.iter().count() == 1
        || below.as_os_str().as_encoded_bytes().starts_with(b".")
        || file.extension().is_some_and(|extension| extension == "md")
}

/// Opens a regular file. A running command could have put a link on the way, to have us copy what it may not read.
fn open_without_links(path: &Path) -> Option<File> {
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let is_expected = file.metadata().ok()?.is_file() && platform::path_of(&file).ok()? == path;
    if is_expected { Some(file) } else { None }
}

fn has_just_changed(file: &Metadata) -> bool {
    let changed = SystemTime::UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
    !changed.elapsed().is_ok_and(|age| age > TIME_RESOLUTION)
}
