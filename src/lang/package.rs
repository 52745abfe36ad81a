//! A package's files, as a language reads them to choose its usual checks.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Language, paths};
use crate::text;

/// A folder whose checks are being looked for.
pub struct Package {
    folder: PathBuf,
    /// The top of the workspace. Nothing above it is looked at.
    top: PathBuf,
    /// The files in and below the folder that are not ignored, relative to it.
    files: Vec<String>,
}

impl Package {
    pub fn new(folder: &Path, top: &Path, files: Vec<String>) -> Self {
        Self { folder: folder.to_owned(), top: top.to_owned(), files }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns the source files of the language that are tests or their helpers, but for those of nested packages.
    pub fn test_files<'a>(&'a self, language: &'a Language) -> impl Iterator<Item = &'a str> {
        let is_nested = |file: &Path| {
            let folders = file.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            folders.map(|folder| self.folder.join(folder)).any(|folder| language.has_manifest_in(&folder))
        };
        self.files.iter().map(String::as_str).filter(move |file| {
            let file = Path::new(file);
            super::of(file) == Some(language) && paths::is_test(file) && !is_nested(file)
        })
    }

    /// Returns the path of the package's own copy of a tool, such as `.venv/bin/pytest`, relative to its folder.
    pub fn local_tool(&self, program: &str) -> Option<String> {
        super::tool_folders().find_map(|tools| self.find_upwards(&format!("{tools}/{program}")))
    }

    /// Whether the package or the machine has this program.
    pub fn has_program(&self, program: &str) -> bool {
        self.local_tool(program).is_some() || which::which(program).is_ok()
    }

    /// Returns the files in and below the folder whose names match one of the patterns.
    pub(super) fn files_named<'a>(&'a self, patterns: &'a str) -> impl Iterator<Item = &'a str> {
        let files = self.files.iter().map(String::as_str);
        files.filter(|file| paths::matches_any(&paths::file_name(Path::new(file)), patterns))
    }

    /// Whether the folder holds a file that matches one of the space-separated patterns.
    pub(super) fn has(&self, patterns: &str) -> bool {
        paths::has_file(&self.folder, patterns)
    }

    /// Whether a folder above this one holds such a file, so that this package is part of a larger build.
    pub(super) fn is_below(&self, patterns: &str) -> bool {
        self.folders_upwards().skip(1).any(|folder| paths::has_file(folder, patterns))
    }

    /// Returns the nearest `path` in this folder or one above it, relative to this folder.
    pub(super) fn find_upwards(&self, path: &str) -> Option<String> {
        let steps = self.folders_upwards().position(|folder| folder.join(path).exists())?;
        Some("../".repeat(steps) + path)
    }

    pub(super) fn read(&self, path: &str) -> String {
        read_or_empty(&self.folder.join(path))
    }

    fn folders_upwards(&self) -> impl Iterator<Item = &Path> {
        self.folder.ancestors().take_while(|folder| folder.starts_with(&self.top))
    }
}

/// Reads a file with LF line endings. Most of the files looked for do not exist, so a failure gives "".
pub(super) fn read_or_empty(path: &Path) -> String {
    text::read(path).unwrap_or_default().replace("\r\n", "\n")
}

/// Parses a TOML file. One that is absent or faulty gives `Null`, in which every key is `Null` too.
pub(super) fn read_toml(path: &Path) -> Value {
    toml::from_str(&read_or_empty(path)).unwrap_or_default()
}

/// Parses a JSON file. One that is absent or faulty gives `Null`.
pub(super) fn read_json(path: &Path) -> Value {
    serde_json::from_str(&read_or_empty(path)).unwrap_or_default()
}

/// Quotes a word for the shell.
pub(super) fn quote(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}
