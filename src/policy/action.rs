//! The facts that the policy rules on.

use std::path::PathBuf;

use super::requirements::{Requirements, Rewrites};
use super::{CheckKind, Outside};
use crate::config::Access;
use crate::shell::{GitCall, Hazard, Part};
use crate::workspace::Workspace;

// What the model says that a command needs beyond the sandbox. A doc comment here would go into the tool's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Needs {
    Network,
    Unsandboxed,
}

/// All that is known about a read, an edit, a command or a call to the outside before it happens.
#[derive(Debug, Default)]
pub struct Action {
    /// A command's text, after a `cd` if it does not start at the top of the workspace.
    pub line: String,
    pub programs: Vec<Program>,
    pub files: Vec<FileUse>,
    /// Whether an edit tool makes the change, rather than a command.
    pub is_edit: bool,
    /// Why `programs` may not be all that runs.
    pub unclear: Option<String>,
    /// Something that the shell itself does and that is more than reading, such as changing `PATH`.
    pub side_effect: Option<String>,
    /// The names of the variables that the shell itself sets.
    pub assigned: Vec<String>,
    pub needs: Option<Needs>,
    /// Whether the user named this very command as a check, which counts as approving it.
    pub is_users_check: bool,
    /// Whether a download is run as a script, as in `curl … | sh`.
    pub runs_download: bool,
    /// Whether it is a command in a folder, such as the home folder, where undo records no commands.
    pub is_beyond_undo: bool,
    pub outside: Option<Outside>,
}

/// One program of a command line, with what is known about it.
#[derive(Debug)]
pub struct Program {
    pub part: Part,
    pub class: Class,
    /// What its words alone make it, whatever the variables in front of them.
    pub check: Option<CheckKind>,
    pub hazard: Option<Hazard>,
    /// Whether it is known to need the network, whatever the model said.
    pub wants_network: bool,
    pub writes_git: bool,
    pub(super) requirements: Requirements,
}

/// How much trust a program needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    ReadOnly,
    /// It tests, lints or builds the project, or reports on it in a way that may run its code.
    Check,
    Other,
}

/// A file or folder that an action reads, changes or deletes.
#[derive(Debug)]
pub struct FileUse {
    pub access: Access,
    /// The absolute path, with links resolved.
    pub path: PathBuf,
    /// The path as it is shown and as rules match it, which is relative if it lies in the workspace.
    pub name: String,
    /// The name before its last link was followed. Deny rules match this too.
    pub alias: String,
    /// Why this use is on the must-confirm list.
    pub concern: Option<String>,
    /// The argument that names the file. A tool's own use has none, nor has a redirection other than a check's log.
    pub operand: Option<Operand>,
    pub opening: Opening,
    /// Whether this changes an ignored file that a build could not make again.
    pub is_ignored: bool,
}

/// An argument of one of an action's programs.
#[derive(Debug)]
pub struct Operand {
    /// An index into [`Action::programs`].
    pub program: usize,
    pub word: String,
}

/// What the sandbox has to give up for a confirmed use of a file to work.
#[derive(Debug, PartialEq)]
pub enum Opening {
    Nothing,
    /// The file lies in a folder that the sandbox hides.
    Reveal,
    /// This folder has to be writable.
    Writable(PathBuf),
    /// The command has to run outside the sandbox.
    Everything,
}

impl FileUse {
    /// A file that git replaces. Only deny rules have a say in that, since its content comes from a commit.
    pub(super) fn rewritten(workspace: &Workspace, path: PathBuf) -> Self {
        let name = workspace.show(&path);
        Self {
            access: Access::Edit,
            alias: name.clone(),
            path,
            name,
            concern: None,
            operand: None,
            opening: Opening::Nothing,
            is_ignored: false,
        }
    }
}

impl Action {
    pub fn outside(what: Outside) -> Self {
        Self { outside: Some(what), ..Self::default() }
    }

    /// Whether all of it is understood and none of it can change anything.
    pub fn is_read_only(&self) -> bool {
        let only_reads = self.programs.iter().all(|program| program.class == Class::ReadOnly)
            && self.files.iter().all(|file| file.access == Access::Read);
        only_reads && self.unclear.is_none() && self.side_effect.is_none() && self.needs.is_none()
    }

    /// Whether all that it writes to the working tree is written by git, from commits and stashes.
    pub fn only_checks_out(&self) -> bool {
        let checks_out = |program: &Program| !matches!(program.requirements.rewrites, Rewrites::Nothing);
        let writes_other_content = |call: &GitCall| matches!(call.subcommand, "apply" | "merge-file" | "mv" | "rm");
        let is_git_or_read = |program: &Program| {
            let is_plain_git = GitCall::of(&program.part).is_some_and(|call| !writes_other_content(&call));
            program.class == Class::ReadOnly || (is_plain_git && program.requirements.is_separable)
        };
        self.programs.iter().any(checks_out) && self.programs.iter().all(is_git_or_read) && self.unclear.is_none()
    }

    /// The files that its arguments name, and those that git is known to replace.
    pub(super) fn all_files(&self) -> impl Iterator<Item = &FileUse> {
        let rewritten = self.programs.iter().flat_map(|program| match &program.requirements.rewrites {
            Rewrites::Files(files) => files.as_slice(),
            Rewrites::Nothing | Rewrites::Unknown => &[],
        });
        self.files.iter().chain(rewritten)
    }

    /// The programs that are more than a read.
    pub(super) fn acting_programs(&self) -> impl Iterator<Item = &Program> {
        self.programs.iter().filter(|program| program.class != Class::ReadOnly)
    }

    pub(super) fn wants_network(&self) -> bool {
        self.programs.iter().any(|program| program.wants_network)
    }

    /// The files that the arguments of the program at `index` name.
    pub(super) fn files_of(&self, index: usize) -> impl Iterator<Item = &FileUse> {
        self.files.iter().filter(move |file| file.operand.as_ref().is_some_and(|operand| operand.program == index))
    }
}
