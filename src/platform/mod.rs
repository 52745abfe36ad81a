//! What differs between Linux and macOS, behind one set of names. The sandboxes themselves are in `exec::sandbox`.

mod allocator;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

use std::path::{Path, PathBuf};

pub use self::allocator::{configure_allocator, release_free_memory_after};
#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(target_os = "macos")]
pub use self::macos::*;

/// Returns the shell that runs commands.
pub fn shell() -> &'static str {
    SHELLS.into_iter().find(|path| Path::new(path).exists()).unwrap_or("bash")
}

/// Fails if there is no bash, as on a stock Alpine. Commands are judged by its grammar, so no other shell may run them.
pub fn require_shell() -> anyhow::Result<()> {
    anyhow::ensure!(which::which(shell()).is_ok(), "bash is not installed, and every command needs it");
    Ok(())
}

/// Says whether `path` is `folder` or lies beneath it, comparing names as the file system does.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    if NAMES_IGNORE_CASE {
        let lowercase = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        return lowercase(path).starts_with(lowercase(folder));
    }
    path.starts_with(folder)
}

/// Spells a path or a glob in the system's folders as it is once links are resolved, such as `/private/etc` for `/etc`.
pub fn resolved_system_path(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    match path.strip_prefix("/") {
        Ok(relative) if FOLDERS_UNDER_PRIVATE.iter().any(|folder| path.starts_with(folder)) => {
            Path::new("/private").join(relative)
        }
        _ => path.to_owned(),
    }
}
