//! What the policy grants to one command, and what it keeps from it.

use std::path::PathBuf;

use crate::exec::ProgramGrant;

/// How one command differs from the default, which is to write in the workspace, outside `.git`, with no network.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Confinement {
    /// The command may write only to temporary folders.
    pub read_only: bool,
    /// The command may write git's own files, except those that make git run a program.
    pub writes_git: bool,
    pub network: bool,
    /// The command only runs the project's checks, so it gets sockets even where the system cannot confine them.
    pub is_check: bool,
    /// The command is not confined at all.
    pub unsandboxed: bool,
    /// Further folders that the command may write to.
    pub also_writable: Vec<PathBuf>,
    /// Credential files that the user agreed to show to the command.
    pub revealed: Vec<PathBuf>,
    /// Secret and denied files of the workspace, which a search such as `grep -r` must not come across.
    pub hidden: Vec<PathBuf>,
    /// What stays in reach although it lies in a hidden folder.
    pub exposed: Vec<PathBuf>,
    /// Paths that deny rules keep from being edited, relative to the workspace. Only the policy can enforce a glob.
    pub protected: Vec<PathBuf>,
    /// The programs of the command that run with other rights than the rest of it.
    pub grants: Vec<ProgramGrant>,
}
