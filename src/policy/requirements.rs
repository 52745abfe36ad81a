//! Works out what one program needs that the sandbox keeps from it, such as the user's logins.

use std::path::PathBuf;

use super::action::FileUse;
use super::git::PlannedGit;
use crate::exec::Purpose;
use crate::shell::{self, Login, Part};
use crate::workspace::{Workspace, follow_links};

/// What a program needs in order to finish. The default is nothing.
#[derive(Debug, Default)]
pub struct Requirements {
    pub purposes: Vec<Purpose>,
    pub place: Place,
    pub rewrites: Rewrites,
    /// Whether a read writes scratch files under `.git`, as git's filters do.
    pub writes_git_scratch: bool,
    /// See [`crate::exec::ProgramGrant::variable_prefixes`].
    pub variable_prefixes: &'static str,
    /// Whether it can be given rights of its own: a shim can stand in for it, and it runs no other program.
    pub is_separable: bool,
}

/// Where a program can get what it needs.
#[derive(Debug, Default)]
pub enum Place {
    /// Outside the sandbox, as agents, keyrings and credential helpers cannot be brought in.
    #[default]
    Host,
    /// Inside, with the network and these paths. That is where a tool stays that may run the project's code.
    Sandbox { logins: Vec<PathBuf>, are_writable: bool },
}

/// The files of the working tree that git replaces with those of a commit.
#[derive(Debug, Default)]
pub enum Rewrites {
    #[default]
    Nothing,
    Files(Vec<FileUse>),
    Unknown,
}

impl Requirements {
    pub fn of(part: &Part, workspace: &Workspace) -> Self {
        if part.is_wrapper {
            return Self::default();
        }
        let mut requirements = if let Some(git) = PlannedGit::new(part, workspace) {
            git.requirements()
        } else if let Some(login) = shell::login_needed(part) {
            Self::of_tool(login, workspace)
        } else {
            return Self::default();
        };
        // A launcher such as `npx` or `uv run` looks in the project first, and so does not find the shim.
        let has_launcher = part.is_launched || part.prefix.iter().any(|word| word == "exec");
        let is_found_by_name = part.words[0].is_literal && !part.words[0].text.contains('/');
        let moves_path = part.assignments.iter().any(|variable| variable.name == "PATH");
        let writes_to_unknown_place =
            shell::effects(part).touches.iter().any(|(touch, word)| *touch == shell::Touch::Write && !word.is_literal);
        requirements.is_separable &= is_found_by_name
            && !has_launcher
            && !moves_path
            && shell::is_self_contained(&part.texts())
            && (requirements.purposes.is_empty() || !writes_to_unknown_place);
        requirements
    }

    fn of_tool(login: &'static Login, workspace: &Workspace) -> Self {
        let at_home = |name| Some(follow_links(&workspace.user_home.as_ref()?.join(name)));
        let logins = login.folders.split_whitespace().filter_map(at_home).filter(|path| path.exists()).collect();
        Self {
            purposes: vec![Purpose::Logins],
            place: if login.outside { Place::Host } else { Place::Sandbox { logins, are_writable: login.writable } },
            variable_prefixes: &login.variables,
            is_separable: true,
            ..Self::default()
        }
    }

    pub fn needs_host(&self) -> bool {
        !self.purposes.is_empty() && matches!(self.place, Place::Host)
    }
}
