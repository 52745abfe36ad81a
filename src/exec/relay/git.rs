//! Keeps a git that runs outside the sandbox from running what sandboxed commands could have written.
//!
//! Its hooks, and the filters and merge drivers that are files of the project, go back into the sandbox. A repository
//! with a new setting that could name a program is refused.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::shims;
use crate::text::pattern;
use crate::workspace::git::{self, GitConfig, Repository, Setting};

/// The variable through which git hands `-c` settings on. It also reaches the git that `gh` runs, and submodules.
pub const PARAMETERS_VARIABLE: &str = "GIT_CONFIG_PARAMETERS";

/// The repository's settings that the user is known to have made: those from before the session's first command.
#[derive(Default)]
pub struct KnownSettings(Mutex<Option<HashSet<Setting>>>);

impl KnownSettings {
    pub fn is_learnt(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Takes the settings that hold in `folder` now for the user's own.
    pub fn learn(&self, folder: &Path) {
        let config = GitConfig::read(folder).unwrap_or_default();
        self.0.lock().get_or_insert_default().extend(config.settings().iter().cloned());
    }

    /// The first setting that could make git run a program, and that a sandboxed command may have made.
    fn first_suspect<'a>(&self, config: &'a GitConfig) -> Option<&'a Setting> {
        let known = self.0.lock();
        let is_known = |setting: &Setting| known.as_ref().is_some_and(|known| known.contains(setting));
        config.settings().iter().find(|setting| setting.is_local && !is_plain(setting) && !is_known(setting))
    }
}

/// Whether the setting is sure to name no program. `core.hooksPath` may, since hooks are confined wherever they lie.
fn is_plain(setting: &Setting) -> bool {
    let plain_keys = pattern!(
        r"(?x) ^(?: (advice|branch|color|fetch|index|log|pull|push|rebase|rerere|status|tag|user) \. .*
          | core \. (autocrlf|bare|eol|filemode|hookspath|ignorecase|logallrefupdates|precomposeunicode
                    |repositoryformatversion|sparsecheckout(cone)?|symlinks|worktree)
          | extensions \. (objectformat|refstorage|worktreeconfig)
          | commit \. gpgsign | gpg \. format | merge \. (conflictstyle|ff)
          | remote \. (pushdefault | .* \. (fetch|gh-resolved|partialclonefilter|promisor|prune|push|pushurl|tagopt|url))
          | submodule \. (active | recurse | .* \. (active|branch|url))
          | lfs \. (repositoryformatversion | .* \. (access|locksverify)) )$"
    );
    let is_stock_lfs = setting.key.starts_with("filter.lfs.")
        && pattern!(r"^(true|git-lfs (clean -- %f|smudge -- %f|filter-process))$").is_match(&setting.value);
    plain_keys.is_match(&setting.key) || is_stock_lfs
}

/// The settings that confine what one run of git starts.
pub struct Overrides {
    /// The value for [`PARAMETERS_VARIABLE`].
    pub parameters: String,
    /// The shims must stay until git has ended.
    pub hooks: TempDir,
}

/// Prepares a run of git in `folder`. The error says why it may not run there. This blocks while it asks git.
pub fn prepare(folder: &Path, known: &KnownSettings, state_folder: &Path) -> io::Result<Overrides> {
    let config = match GitConfig::read(folder) {
        Some(config) => config,
        None if which::which("git").is_err() => GitConfig::default(),
        None => return Err(io::Error::other("git cannot read its settings here")),
    };
    if let Some(setting) = known.first_suspect(&config) {
        return Err(io::Error::other(format!(
            "git's setting {} could run a program, and this repository did not have it when the session began",
            setting.key
        )));
    }
    let path_of = |args: &[&str]| git::query(folder, args).map(|path| folder.join(path.trim_end_matches('\n')));
    let top = path_of(&["rev-parse", "--show-toplevel"]).unwrap_or_else(|| folder.to_owned());
    // A submodule has `core.worktree`, but with it any other repository could have git write to any folder.
    if config.get("core.worktree").is_some() && Repository::around(folder).is_none_or(|found| found.top != top) {
        return Err(io::Error::other("git's setting core.worktree leads out of this repository"));
    }
    let hooks = shims::for_hooks(state_folder, path_of(&["rev-parse", "--git-path", "hooks"]).as_deref())?;
    let mut overrides = vec![
        format!("core.hooksPath={}", hooks.path().display()),
        "core.fsmonitor=false".to_owned(),
        // What is left running when git ends is stopped, so git has to finish its housekeeping first.
        "gc.autoDetach=false".to_owned(),
        "maintenance.autoDetach=false".to_owned(),
    ];
    for setting in
        config.matching(pattern!(r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|hook\..*\.command)$"))
    {
        if setting.key.starts_with("hook.") || names_file_under(&setting.value, &top) {
            overrides.push(format!("{}={}", setting.key, confined(&setting.value)?));
        }
    }
    let quoted: Vec<String> = overrides.iter().map(|setting| single_quoted(setting)).collect();
    Ok(Overrides { parameters: quoted.join(" "), hooks })
}

fn names_file_under(command: &str, top: &Path) -> bool {
    shlex::split(command).unwrap_or_default().iter().any(|word| {
        let path = top.join(word);
        path.starts_with(top) && path.is_file()
    })
}

/// Wraps a command of git's settings so that it runs in the sandbox. Git fills in placeholders such as `%f` already
/// quoted, so they have to stand outside the quoted code, and become its arguments.
fn confined(command: &str) -> io::Result<String> {
    let mut placeholders = Vec::new();
    let code = pattern!("%[fOABLPSXY]").replace_all(command, |found: &regex::Captures| {
        placeholders.push(found[0].to_owned());
        format!("\"${{{}}}\"", placeholders.len())
    });
    // To a command without placeholders, git may append arguments.
    let code = if placeholders.is_empty() { format!("{code} \"$@\"") } else { code.into_owned() };
    Ok(format!("{} sh -c {} sh {}", shims::confine_command()?, single_quoted(&code), placeholders.join(" ")))
}

/// Git's parser of `GIT_CONFIG_PARAMETERS` knows only this kind of shell quoting.
fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
