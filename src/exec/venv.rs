//! Finds the project's Python virtual environment, so that commands get it as if the user had activated it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::shell;
use crate::workspace::{Workspace, git};

const NAMES: [&str; 3] = [".venv", "venv", "env"];
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/bin", "/bin", "/usr/local/bin", "/opt/homebrew/bin"];
/// Programs that handle the user's logins. They also run without being named, as `git` runs `ssh`.
const LOGIN_PROGRAMS: [&str; 6] = ["git", "git-lfs", "gh", "ssh", "ssh-keygen", "gpg"];

/// Looks for virtual environments, from a command's folder up to the top of the repository.
pub struct VenvFinder {
    workspace: Workspace,
    /// Whether git tracks each environment that has been found.
    is_tracked: Mutex<BTreeMap<PathBuf, bool>>,
}

impl VenvFinder {
    pub fn new(workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), is_tracked: Mutex::default() }
    }

    /// Returns the environment that is nearest to where `command` does its work.
    pub fn find(&self, command: &str, folder: &Path) -> Option<PathBuf> {
        if user_has_activated_one() {
            return None;
        }
        let start = working_folder(command, folder);
        let folders = start.ancestors().take_while(|folder| self.is_in_project(folder));
        folders.flat_map(environments_in).find(|venv| !self.came_with_the_repository(venv))
    }

    fn is_in_project(&self, folder: &Path) -> bool {
        self.workspace.contains(folder) || git::enclosing_folders(&self.workspace).any(|enclosing| enclosing == folder)
    }

    /// A committed environment is not one that the user made. It could replace a program that runs without asking.
    fn came_with_the_repository(&self, venv: &Path) -> bool {
        *self.is_tracked.lock().entry(venv.to_owned()).or_insert_with(|| git::is_tracked(&self.workspace, venv))
    }
}

/// Returns the virtual environments that lie directly in `folder`.
pub(super) fn environments_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    NAMES.into_iter().map(|name| folder.join(name)).filter(|venv| venv.join("pyvenv.cfg").is_file())
}

fn user_has_activated_one() -> bool {
    // Conda activates its base environment in every shell, so that one is no choice of the user's.
    std::env::var_os("VIRTUAL_ENV").is_some_and(|path| !path.is_empty())
        || std::env::var_os("CONDA_DEFAULT_ENV").is_some_and(|name| !name.is_empty() && name != "base")
}

/// Follows the `cd` in a command such as `cd backend && make test`.
fn working_folder(command: &str, folder: &Path) -> PathBuf {
    if command.contains("cd ")
        && let Some(last) = shell::parse(command, folder).parts.last()
        && let Some(entered) = last.folders.last()
        && let Ok(entered) = entered.canonicalize()
    {
        return entered;
    }
    folder.to_owned()
}

/// Says whether activating `venv` would change which `git`, `curl` or other system program `command` runs.
///
/// Any sandboxed command can put a file in the environment. That file must not get what the user grants to another.
pub fn replaces_system_program(venv: &Path, command: &str) -> bool {
    let Ok(entries) = venv.join("bin").read_dir() else { return false };
    let words: Vec<&str> =
        command.split(|letter: char| !letter.is_alphanumeric() && !"._+-".contains(letter)).collect();
    entries.flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        LOGIN_PROGRAMS.contains(&name.as_str()) || (words.contains(&name.as_str()) && is_system_program(&name))
    })
}

/// Python and the tools written in it do not count, since an environment is there to replace them.
fn is_system_program(name: &str) -> bool {
    let mut installed = SYSTEM_FOLDERS.iter().filter_map(|folder| File::open(Path::new(folder).join(name)).ok());
    !name.starts_with("python") && !name.starts_with("pip") && installed.any(|program| !is_python_script(program))
}

fn is_python_script(mut program: File) -> bool {
    let mut start = [0; 128];
    let length = program.read(&mut start).unwrap_or(0);
    let start = String::from_utf8_lossy(&start[..length]);
    start.starts_with("#!") && start.lines().next().is_some_and(|line| line.contains("python"))
}
