//! Chooses the variables for a granted program. It starts from the user's environment, not from the shell's, because
//! any command of the line can change that.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use super::channel::Request;
use super::{ProgramGrant, git, shims};
use crate::shell;
use crate::text::pattern;
use crate::workspace::{Workspace, follow_links};

/// Changes to an environment. A variable without a value is removed.
#[derive(Clone)]
pub struct Changes(BTreeMap<String, Option<String>>);

impl Changes {
    /// What the line had done to its `original` variables by the time of the request.
    pub fn since(original: &BTreeMap<OsString, OsString>, request: &Request) -> Self {
        let mut changes = BTreeMap::new();
        for (name, value) in &request.variables {
            let value = if name == "PATH" { shims::remove_from(OsStr::new(value)) } else { value.into() };
            if original.get(OsStr::new(name)) != Some(&value) {
                changes.insert(name.clone(), Some(value.to_string_lossy().into_owned()));
            }
        }
        // A value that is not text cannot have come with the request.
        for (name, _) in original.iter().filter(|(_, value)| value.to_str().is_some()) {
            let name = name.to_string_lossy();
            if !request.variables.contains_key(name.as_ref()) {
                changes.insert(name.into_owned(), None);
            }
        }
        let is_the_shells_own = pattern!("^(_|PWD|OLDPWD|SHLVL|SHELLOPTS|BASHOPTS|UID|EUID|PPID)$");
        changes.retain(|name, _| {
            pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name) && !is_the_shells_own.is_match(name)
        });
        Self(changes)
    }

    /// Keeps the changes that were approved with the program, or are harmless.
    ///
    /// The error names a variable that was not approved, but would choose another account or server. To run the
    /// program without it would be to do something other than what the line says.
    pub fn approved_by(&self, grant: &ProgramGrant) -> Result<Self, String> {
        let mut kept = BTreeMap::new();
        for (name, value) in &self.0 {
            let steers_program = grant.variable_prefixes.split_whitespace().any(|prefix| name.starts_with(prefix));
            // These two keep the project's programs, and its hooks, inside the sandbox.
            let is_ours = name == "PATH" || name == git::PARAMETERS_VARIABLE;
            let is_kept = match value {
                Some(value) => grant.approved_variables.contains(name) || shell::is_harmless_assignment(name, value),
                None => steers_program,
            };
            if is_kept && !is_ours {
                kept.insert(name.clone(), value.clone());
            } else if steers_program {
                return Err(format!("{name} was set out of sight of the approval; set it in front of the program"));
            }
        }
        Ok(Self(kept))
    }

    /// Adds what git tells a hook, such as which index to look at, but not the settings that lead to the shims.
    pub fn for_hook(&self, request: &Request) -> Self {
        let mut changes = self.clone();
        for (name, value) in &request.variables {
            if pattern!("^GIT_[A-Z0-9_]+$").is_match(name) && name != git::PARAMETERS_VARIABLE {
                changes.0.insert(name.clone(), Some(value.clone()));
            }
        }
        changes
    }

    /// Shell code that makes the changes. They must not be made to the job's own environment, because its supervisor
    /// starts outside the sandbox, and would obey a variable such as `LD_PRELOAD` there.
    pub fn as_shell_code(&self) -> io::Result<String> {
        let mut code = String::new();
        for (name, value) in &self.0 {
            code += &match value {
                Some(value) => format!("export {name}={}; ", shlex::try_quote(value).map_err(io::Error::other)?),
                None => format!("unset {name}; "),
            };
        }
        Ok(code)
    }
}

/// The user's `PATH` without the project's folders, where a command could put a `git` or an `ssh` of its own.
pub fn path_outside(workspace: &Workspace) -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_in_project = |folder: &Path| workspace.contains(&follow_links(folder)) && !workspace.is_home();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute() && !is_in_project(folder));
    // The folders come from a `PATH`, so they can be joined again.
    std::env::join_paths(folders).unwrap_or_default()
}
