//! Writes the small scripts that stand in for a granted program, and for git's hooks.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::client::{HOOK_ARGUMENT, PROGRAM_ARGUMENT};

const FOLDER_PREFIX: &str = "coder-tui-relay-";

/// The hooks that get a shim even if they do not exist yet, since a checkout or a submodule may bring them.
/// The others, such as `reference-transaction`, run so often that an idle shim would slow git down.
const COMMON_HOOKS: &str =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc";

/// Finds the real hook of whichever repository git is in, and runs it in the sandbox. Git LFS uploads its objects from
/// `pre-push`, which needs the logins, so the shim does that itself once the hook has agreed.
const HOOK_SHIM: &str = r#"#!/bin/sh
name=${0##*/}
hook=$(unset GIT_CONFIG_PARAMETERS; git rev-parse --git-path hooks)/$name
if [ "$name" != pre-push ]; then
    [ -x "$hook" ] || exit 0
    exec @CONFINE@ "$hook" "$@"
fi
refs=$(cat; echo .)
refs=${refs%.}
if [ -x "$hook" ]; then
    printf %s "$refs" | GIT_LFS_SKIP_PUSH=1 @CONFINE@ "$hook" "$@" || exit
fi
if [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] && command -v git-lfs >/dev/null; then
    printf %s "$refs" | git lfs pre-push "$@"
fi
"#;

/// The shell words that start this program as the given helper.
fn helper_command(argument: &str) -> io::Result<String> {
    let program = std::env::current_exe()?;
    // After an upgrade, Linux reports the old file as deleted. The new one lies at the same path.
    let program = program.to_string_lossy();
    shlex::try_join([program.trim_end_matches(" (deleted)"), argument]).map_err(io::Error::other)
}

/// The shell words that run the words after them inside the sandbox.
pub fn confine_command() -> io::Result<String> {
    helper_command(HOOK_ARGUMENT)
}

/// The shell code that stands in for `program`.
pub fn relay_command(program: &str) -> io::Result<String> {
    Ok(format!("{} {program} \"$@\"", helper_command(PROGRAM_ARGUMENT)?))
}

/// A folder for the front of `PATH`. It runs inside the sandbox, so it does no harm that commands can change it.
pub fn for_programs(programs: &[&str]) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir()?;
    for program in programs {
        write_script(&folder.path().join(program), &format!("#!/bin/sh\nexec {}\n", relay_command(program)?))?;
    }
    Ok(folder)
}

/// A folder for `core.hooksPath`. It runs outside the sandbox, so `parent` must be out of the commands' reach.
pub fn for_hooks(parent: &Path, real_hooks: Option<&Path>) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir_in(parent)?;
    let shim = folder.path().join("shim");
    write_script(&shim, &HOOK_SHIM.replace("@CONFINE@", &confine_command()?))?;
    let existing = real_hooks.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.file_name());
    for name in COMMON_HOOKS.split_whitespace().map(OsString::from).chain(existing) {
        let link = folder.path().join(name);
        if !link.exists() {
            symlink(&shim, link)?;
        }
    }
    Ok(folder)
}

fn write_script(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

/// A `PATH` as it was before the shims were put in front.
pub fn remove_from(path: &OsStr) -> OsString {
    let is_shims =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX));
    // The folders come from a `PATH`, so they can be joined again.
    std::env::join_paths(std::env::split_paths(path).filter(|folder| !is_shims(folder))).unwrap_or_default()
}
