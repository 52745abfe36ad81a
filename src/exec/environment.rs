//! The environment variables that a command gets: the user's own, with as few changes as possible.
//!
//! Tests read variables such as `CI`, `TERM` and `NO_COLOR`, so setting one would make a verdict differ from what the
//! user gets by typing the same command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tokio::process::Command;

use super::npmrc::{self, PublicNpmrc};
use super::venv::{self, VenvFinder};
use super::{Confinement, JobSpec, SandboxKind, origin};
use crate::logging::LogError;
use crate::workspace::Workspace;

/// The variables that hold this program's own API keys. No child process gets them.
pub const API_KEY_VARIABLES: [&str; 5] = [
    "OPENAI_API_KEY",
    "OPENAI_CUSTOM_HEADERS",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
];

/// A shorter key, such as the `x` that a local server accepts, would match unrelated values.
const MIN_KEY_BYTES: usize = 8;

/// These would run the user's start-up files, change what `cd` does, or lead to the user's terminal.
const REMOVED: [&str; 5] = ["BASH_ENV", "ENV", "CDPATH", "TMUX", "GPG_TTY"];

/// These keep a command from waiting for a person.
const UNATTENDED: [(&str, &str); 8] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // This accepts a message that git has ready, as after a conflict. Git still refuses an empty one.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// These are set only if the user has not set them.
const DEFAULTS: [(&str, &str); 4] = [
    // A `git status` must not take the lock that the user's own git is about to need.
    ("GIT_OPTIONAL_LOCKS", "0"),
    // Output arrives line by line, as it does in a terminal.
    ("PYTHONUNBUFFERED", "1"),
    // Python's cached bytecode can outlive an edit that is made within the same second.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // Otherwise every npm script would try the network.
    ("npm_config_update_notifier", "false"),
];

/// Turns the program's environment into a command's.
pub struct Environment {
    api_keys: Mutex<Vec<String>>,
    /// The user's variables that name the tree which this workspace was made from, as they must read here.
    repointed: BTreeMap<OsString, OsString>,
    venvs: VenvFinder,
    users_npmrc: Option<PathBuf>,
    public_npmrc: Mutex<Option<PublicNpmrc>>,
}

impl Environment {
    pub fn new(workspace: &Workspace, api_keys: &[String]) -> Self {
        Self {
            api_keys: Mutex::new(api_keys.to_vec()),
            repointed: workspace.origin.as_ref().map(origin::variables).unwrap_or_default(),
            venvs: VenvFinder::new(workspace),
            users_npmrc: workspace.user_home.as_ref().map(|home| home.join(".npmrc")),
            public_npmrc: Mutex::default(),
        }
    }

    /// From here on, also removes every variable that contains one of these keys.
    pub fn withhold(&self, api_keys: &[String]) {
        self.api_keys.lock().extend_from_slice(api_keys);
    }

    pub fn apply(&self, command: &mut Command, spec: &JobSpec, sandbox: SandboxKind) {
        command.envs(&self.repointed);
        for (name, value) in std::env::vars_os() {
            if self.contains_api_key(&value.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        for name in REMOVED {
            command.env_remove(name);
        }
        command.envs(UNATTENDED);
        command.envs(DEFAULTS.into_iter().filter(|(name, _)| !is_set(name)));

        // Only an ordinary sandboxed command may run whatever the project holds.
        let is_ordinary = sandbox != SandboxKind::None && *spec.confinement == Confinement::default();
        if let Some(venv) = self.venvs.find(spec.command, spec.folder)
            && (is_ordinary || !venv::replaces_system_program(&venv, spec.command))
        {
            self.activate(&venv, command);
        }
        if sandbox != SandboxKind::None
            && let Some(copy) = self.npmrc_in_place_of_hidden(spec.confinement)
        {
            command.env(npmrc::VARIABLE, copy);
        }
    }

    /// Does what the environment's `activate` script does.
    fn activate(&self, venv: &Path, command: &mut Command) {
        let name = OsString::from("PATH");
        let users_path = self.repointed.get(&name).cloned().or_else(|| std::env::var_os(&name)).unwrap_or_default();
        let folders = std::iter::once(venv.join("bin")).chain(std::env::split_paths(&users_path));
        if let Some(path) = std::env::join_paths(folders).log_error("cannot put the virtual environment on PATH") {
            command.env(name, path).env("VIRTUAL_ENV", venv).env_remove("PYTHONHOME");
        }
    }

    fn contains_api_key(&self, value: &str) -> bool {
        self.api_keys.lock().iter().any(|key| key.len() >= MIN_KEY_BYTES && value.contains(key))
    }

    /// Returns a copy of `~/.npmrc` without logins, if the user has that file and the command cannot see it.
    fn npmrc_in_place_of_hidden(&self, confinement: &Confinement) -> Option<PathBuf> {
        let path = self.users_npmrc.as_ref()?;
        let chosen_file = std::env::var_os(npmrc::VARIABLE).or(std::env::var_os(npmrc::VARIABLE.to_uppercase()));
        if confinement.unsandboxed
            || confinement.revealed.contains(path)
            || chosen_file.is_some_and(|file| file != *path)
        {
            return None;
        }
        let original = std::fs::read(path).ok()?;
        let mut copy = self.public_npmrc.lock();
        if !copy.as_ref().is_some_and(|copy| copy.is_copy_of(&original)) {
            *copy = PublicNpmrc::new(original).log_error("cannot copy the npm settings");
        }
        copy.as_ref().map(|copy| copy.path().to_owned())
    }
}

/// npm reads its variables in either letter case.
fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some() || std::env::var_os(name.to_uppercase()).is_some()
}
