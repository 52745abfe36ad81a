//! Where instruction files are kept: by this program, by Codex and by Claude Code.

use std::path::{Path, PathBuf};

use crate::workspace::{Workspace, entries};

/// A folder of rules is searched no further than this many entries.
const MAX_RULE_ENTRIES: usize = 200;

/// The user's instructions for every project. A file beside this program's config replaces those of the other programs.
pub fn users_own(workspace: &Workspace) -> Vec<PathBuf> {
    if let Some(file) = file_in(workspace.config_folder()) {
        return vec![file];
    }
    let Some(home) = &workspace.user_home else { return Vec::new() };
    let codex_home = std::env::var_os("CODEX_HOME").map_or(home.join(".codex"), PathBuf::from);
    let mut files: Vec<PathBuf> = agents_file(&codex_home).into_iter().collect();
    files.extend(named(&home.join(".claude"), "CLAUDE.md"));
    files.extend(rules_in(home));
    files
}

/// A folder's instruction files. Claude Code's shared ones count only where there is no `AGENTS.md`, as a project that
/// has both usually says the same in each.
pub fn in_folder(folder: &Path) -> Vec<PathBuf> {
    let mut files = shared_files(folder);
    files.extend(named(folder, "CLAUDE.local.md"));
    files
}

/// The first of the folder's instruction files that all who work on it share.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    shared_files(folder).into_iter().next()
}

/// The Markdown files below the folder's `.claude/rules`.
pub fn rules_in(folder: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder.join(".claude/rules"));
    let found = walk.standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten().take(MAX_RULE_ENTRIES);
    found.map(ignore::DirEntry::into_path).filter(|path| is_markdown(path)).collect()
}

/// The folder that `file` is the instruction file of, if it has such a name.
pub fn folder_of(file: &Path) -> Option<&Path> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    if !name.starts_with("agents.") && !name.starts_with("claude.") {
        return None;
    }
    let folder = file.parent()?;
    if folder.ends_with(".claude") { folder.parent() } else { Some(folder) }
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

fn shared_files(folder: &Path) -> Vec<PathBuf> {
    if let Some(file) = agents_file(folder) {
        return vec![file];
    }
    named(folder, "CLAUDE.md").into_iter().chain(named(&folder.join(".claude"), "CLAUDE.md")).collect()
}

fn agents_file(folder: &Path) -> Option<PathBuf> {
    match named(folder, "AGENTS.override.md") {
        Some(file) if file.metadata().is_ok_and(|metadata| metadata.len() > 0) => Some(file),
        _ => named(folder, "AGENTS.md"),
    }
}

/// The folder's entry with this name, in any letter case.
fn named(folder: &Path, wanted: &str) -> Option<PathBuf> {
    entries(folder).filter(|path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(wanted))).min()
}
