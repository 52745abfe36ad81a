//! Runs the git commands that make, inspect and remove a worktree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::text;
use crate::workspace::git::GitCommand;
use crate::workspace::kinds;

/// Returns what git prints, or its own words for why it failed. There is no time limit, as a checkout can be large.
pub fn run(folder: &Path, args: &[&str]) -> Result<Vec<u8>> {
    // A hook may have come with a download, and would run outside the sandbox.
    let args = [&["-c", "core.hooksPath=/dev/null"], args].concat();
    let mut command = GitCommand::new(folder, &args).into_command();
    let output = command.stdin(Stdio::null()).output().context("cannot run git")?;
    ensure!(output.status.success(), "git said: {}", text::decode(&output.stderr).trim());
    Ok(output.stdout)
}

/// Lists the ignored paths, relative to `top`. A folder stands for everything in it.
pub fn ignored(top: &Path) -> Result<Vec<PathBuf>> {
    let names = run(top, &["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"])?;
    let mut paths: Vec<PathBuf> = Vec::new();
    for name in names.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        paths.push(Path::new(OsStr::from_bytes(name)).components().collect());
    }
    // Git also lists a folder that merely holds nothing but ignored paths, and then those paths.
    let holders: Vec<PathBuf> =
        paths.windows(2).filter(|pair| pair[1].starts_with(&pair[0])).map(|pair| pair[0].clone()).collect();
    paths.retain(|path| !holders.contains(path) || kinds::is_rebuildable(&top.join(path)));
    paths.dedup_by(|path, earlier| path.starts_with(earlier));
    Ok(paths)
}
