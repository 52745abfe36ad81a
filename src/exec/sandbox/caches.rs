//! The folders outside the workspace that ordinary builds write to.

use std::path::PathBuf;

use crate::workspace::Workspace;

pub struct Cache {
    pub folder: PathBuf,
    /// Where no private layer can be had, only these parts are writable. Empty means all of it.
    shared: &'static [&'static str],
    protected: &'static [&'static str],
}

impl Cache {
    pub fn shared_parts(&self) -> Vec<PathBuf> {
        if self.shared.is_empty() {
            vec![self.folder.clone()]
        } else {
            self.shared.iter().map(|part| self.folder.join(part)).collect()
        }
    }

    pub fn protected_parts(&self) -> impl Iterator<Item = PathBuf> {
        self.protected.iter().map(|part| self.folder.join(part))
    }
}

pub fn find(workspace: &Workspace) -> Vec<Cache> {
    let Some(home) = &workspace.user_home else { return Vec::new() };
    let place =
        |variable: &str, usual: &str| std::env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
    let uses = |manifest: &str| workspace.root.join(manifest).exists();
    let cache = |folder: PathBuf, shared, protected| Cache { folder, shared, protected };
    let cargo_parts = &["registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"];
    // Each with whether to create it: a confined tool cannot make its own cache folder.
    let candidates = [
        (cache(place("XDG_CACHE_HOME", ".cache"), &[], &[]), true),
        (
            cache(place("CARGO_HOME", ".cargo"), cargo_parts, &["bin", "config", "config.toml", "env"]),
            uses("Cargo.toml"),
        ),
        (cache(place("npm_config_cache", ".npm"), &["_cacache", "_logs"], &[]), uses("package.json")),
        (
            cache(
                std::env::var_os("GOMODCACHE").map_or_else(|| place("GOPATH", "go").join("pkg"), PathBuf::from),
                &[],
                &[],
            ),
            uses("go.mod"),
        ),
        (
            cache(
                place("GRADLE_USER_HOME", ".gradle"),
                &["caches", "daemon", "native"],
                &["init.d", "init.gradle", "gradle.properties"],
            ),
            false,
        ),
    ];
    let fixed =
        [".m2/repository", ".local/share/pnpm/store", ".yarn/berry/cache", ".bun/install/cache", "Library/Caches"]
            .map(|name| home.join(name));
    let named = ["GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "CCACHE_DIR"]
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let others = fixed.into_iter().chain(named).map(|folder| (cache(folder, &[], &[]), false));

    let mut found: Vec<Cache> = Vec::new();
    for (cache, create) in candidates.into_iter().chain(others) {
        if create && cache.folder.is_absolute() {
            std::fs::create_dir_all(&cache.folder).ok();
        }
        let Ok(folder) = cache.folder.canonicalize() else { continue };
        // A layer over the workspace would swallow the command's real work.
        let holds_work =
            workspace.folders().chain([home]).any(|kept| kept.starts_with(&folder)) || workspace.contains(&folder);
        if !holds_work && !found.iter().any(|other| folder.starts_with(&other.folder)) {
            found.push(Cache { folder, ..cache });
        }
    }
    found
}

/// Build output that the user keeps outside the workspace.
pub fn build_folder() -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("CARGO_TARGET_DIR")?);
    (folder.is_absolute() && std::fs::create_dir_all(&folder).is_ok()).then(|| folder.canonicalize().ok()).flatten()
}
