//! Git's settings for a folder, as git itself resolves them, and small questions to git that run no other program.

use std::path::Path;

use super::GitCommand;
use crate::text;

/// One line of git's configuration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    /// The section and the name are in lower case, as in `remote.origin.url`.
    pub key: String,
    pub value: String,
    /// Whether it comes from the repository, rather than from the user's or the system's files.
    pub is_local: bool,
}

/// All the settings that hold in one folder.
#[derive(Default)]
pub struct GitConfig {
    settings: Vec<Setting>,
}

impl GitConfig {
    /// Returns `None` if git is absent or cannot read its settings.
    pub fn read(folder: &Path) -> Option<Self> {
        let output = query(folder, &["config", "--list", "--show-scope", "-z"])?;
        let fields: Vec<&str> = output.split_terminator('\0').collect();
        let mut settings = Vec::new();
        for pair in fields.chunks_exact(2) {
            // A key without a value is true.
            let (key, value) = pair[1].split_once('\n').unwrap_or((pair[1], "true"));
            let is_local = matches!(pair[0], "local" | "worktree");
            settings.push(Setting { key: key.to_owned(), value: value.to_owned(), is_local });
        }
        Some(Self { settings })
    }

    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    /// Of several values, the last one holds.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().rfind(|setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| matches!(value.to_lowercase().as_str(), "true" | "yes" | "on" | "1"))
    }

    /// The settings whose keys match.
    pub fn matching<'a>(&'a self, keys: &'a regex::Regex) -> impl Iterator<Item = &'a Setting> {
        self.settings.iter().filter(|setting| keys.is_match(&setting.key))
    }
}

/// Runs git in `folder`, and returns its output if it succeeds. The repository may be one that a command made, so
/// `args` must not look at the working tree, which would run the repository's filters.
pub fn query(folder: &Path, args: &[&str]) -> Option<String> {
    // Older versions of git would otherwise fetch a missing object of a partial clone.
    let git = GitCommand::new(folder, args).env("GIT_ALLOW_PROTOCOL", Path::new("none"));
    // Failure is an answer here: there is no such commit, or no repository.
    let output = git.output().ok()?;
    Some(text::decode(&output).to_string())
}
