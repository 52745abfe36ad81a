//! The folders outside the workspace that ordinary builds write to.

use std::fs;
use std::path::{Path, PathBuf};

use crate::lang;
use crate::logging::LogError;
use crate::workspace::Workspace;

/// The build caches of this user.
#[derive(Default)]
pub struct Caches {
    caches: Vec<Cache>,
    /// The project's own build output outside the workspace. It never gets a lasting layer.
    build_output: Vec<PathBuf>,
}

#[derive(Default)]
struct Cache {
    folder: PathBuf,
    /// Without a private layer, only these parts are writable. If none is listed, the whole folder is.
    shared_parts: &'static [&'static str],
    /// These parts hold programs or settings, and are never writable.
    protected_parts: &'static [&'static str],
    /// Whether to create the folder, which a confined tool could not do itself.
    is_needed: bool,
    /// Whether writes go to a layer that is private to this workspace.
    is_layered: bool,
}

impl Caches {
    /// Finds the caches that exist, and creates those that the project is sure to need.
    pub fn find(workspace: &Workspace) -> Self {
        let Some(home) = &workspace.user_home else { return Self::default() };
        let mut found: Vec<Cache> = Vec::new();
        for cache in candidates(home, &workspace.root) {
            if cache.is_needed && cache.folder.is_absolute() {
                fs::create_dir_all(&cache.folder).log_error("cannot create a build cache");
            }
            let Ok(folder) = cache.folder.canonicalize() else { continue };
            // A layer over the workspace would swallow the command's real work.
            let overlaps_work =
                workspace.folders().chain([home]).any(|work| work.starts_with(&folder)) || workspace.contains(&folder);
            if !overlaps_work && !found.iter().any(|other| folder.starts_with(&other.folder)) {
                found.push(Cache { folder, ..cache });
            }
        }
        Self { caches: found, build_output: super::build_output::find(workspace) }
    }

    pub fn build_output(&self) -> &[PathBuf] {
        &self.build_output
    }

    /// Returns false if the folder is already known.
    pub fn add_build_output(&mut self, folder: PathBuf) -> bool {
        let is_new = !self.build_output.contains(&folder);
        if is_new {
            self.build_output.push(folder);
        }
        is_new
    }

    #[cfg(target_os = "linux")]
    pub fn folders(&self) -> Vec<PathBuf> {
        self.caches.iter().map(|cache| cache.folder.clone()).collect()
    }

    /// Records which of the folders have got a private layer.
    #[cfg(target_os = "linux")]
    pub fn mark_layered(&mut self, folders: &[PathBuf]) {
        for cache in &mut self.caches {
            cache.is_layered = folders.contains(&cache.folder);
        }
    }

    pub fn are_all_layered(&self) -> bool {
        self.caches.iter().all(|cache| cache.is_layered)
    }

    pub fn writable_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for cache in &self.caches {
            if cache.is_layered || cache.shared_parts.is_empty() {
                paths.push(cache.folder.clone());
            } else {
                paths.extend(cache.shared_parts.iter().map(|part| cache.folder.join(part)));
            }
        }
        paths
    }

    pub fn protected_paths(&self) -> Vec<PathBuf> {
        self.caches.iter().flat_map(|cache| cache.protected_parts.iter().map(|part| cache.folder.join(part))).collect()
    }
}

fn candidates(home: &Path, project: &Path) -> Vec<Cache> {
    let general = path_in("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
    let mut caches = vec![
        Cache { folder: general, is_needed: true, ..Cache::default() },
        Cache { folder: home.join("Library/Caches"), ..Cache::default() },
    ];
    for language in lang::all() {
        for cache in language.caches() {
            caches.extend(cache.folder(home).map(|folder| Cache {
                folder,
                shared_parts: cache.shared_parts,
                protected_parts: cache.protected_parts,
                is_needed: cache.is_required_in(project),
                ..Cache::default()
            }));
        }
    }
    caches
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from)
}
