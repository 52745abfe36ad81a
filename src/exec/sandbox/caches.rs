//! The folders outside the workspace that ordinary builds write to.

use std::fs;
use std::path::{Path, PathBuf};

use crate::logging::LogError;
use crate::workspace::Workspace;

/// Caches that are always at the same place under the home folder.
const UNDER_HOME: [&str; 5] =
    [".m2/repository", ".local/share/pnpm/store", ".yarn/berry/cache", ".bun/install/cache", "Library/Caches"];
/// Variables that move a cache out of `~/.cache`.
const VARIABLES: [&str; 4] = ["GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "CCACHE_DIR"];

/// The build caches of this user.
#[derive(Default)]
pub struct Caches(Vec<Cache>);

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
        Self(found)
    }

    #[cfg(target_os = "linux")]
    pub fn folders(&self) -> Vec<PathBuf> {
        self.0.iter().map(|cache| cache.folder.clone()).collect()
    }

    /// Records which of the folders have got a private layer.
    #[cfg(target_os = "linux")]
    pub fn mark_layered(&mut self, folders: &[PathBuf]) {
        for cache in &mut self.0 {
            cache.is_layered = folders.contains(&cache.folder);
        }
    }

    pub fn are_all_layered(&self) -> bool {
        self.0.iter().all(|cache| cache.is_layered)
    }

    pub fn writable_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for cache in &self.0 {
            if cache.is_layered || cache.shared_parts.is_empty() {
                paths.push(cache.folder.clone());
            } else {
                paths.extend(cache.shared_parts.iter().map(|part| cache.folder.join(part)));
            }
        }
        paths
    }

    pub fn protected_paths(&self) -> Vec<PathBuf> {
        self.0.iter().flat_map(|cache| cache.protected_parts.iter().map(|part| cache.folder.join(part))).collect()
    }
}

fn candidates(home: &Path, project: &Path) -> Vec<Cache> {
    let locate = |variable: &str, usual: &str| path_in(variable).unwrap_or_else(|| home.join(usual));
    let mut caches = vec![
        Cache { folder: locate("XDG_CACHE_HOME", ".cache"), is_needed: true, ..Cache::default() },
        Cache {
            folder: locate("CARGO_HOME", ".cargo"),
            shared_parts: &["registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"],
            protected_parts: &["bin", "config", "config.toml", "env"],
            is_needed: project.join("Cargo.toml").exists(),
            ..Cache::default()
        },
        Cache {
            folder: locate("npm_config_cache", ".npm"),
            shared_parts: &["_cacache", "_logs"],
            is_needed: project.join("package.json").exists(),
            ..Cache::default()
        },
        Cache {
            folder: path_in("GOMODCACHE").unwrap_or_else(|| locate("GOPATH", "go").join("pkg")),
            is_needed: project.join("go.mod").exists(),
            ..Cache::default()
        },
        Cache {
            folder: locate("GRADLE_USER_HOME", ".gradle"),
            shared_parts: &["caches", "daemon", "native"],
            protected_parts: &["init.d", "init.gradle", "gradle.properties"],
            ..Cache::default()
        },
    ];
    let others = UNDER_HOME.into_iter().map(|name| home.join(name)).chain(VARIABLES.into_iter().filter_map(path_in));
    caches.extend(others.map(|folder| Cache { folder, ..Cache::default() }));
    caches
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from)
}

/// Returns the folder for build output, if the user keeps it outside the workspace. It is created if need be.
pub fn build_folder() -> Option<PathBuf> {
    let folder = path_in("CARGO_TARGET_DIR")?;
    if !folder.is_absolute() {
        return None;
    }
    fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).log_error("cannot create the build folder")
}
