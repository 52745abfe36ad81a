//! What the policy gives to one program of a command line.

use crate::exec::Confinement;
use crate::shell::CommandPattern;

/// Lets one program run with other rights than the line around it.
#[derive(Clone, Debug, PartialEq)]
pub struct ProgramGrant {
    pub pattern: CommandPattern,
    pub confinement: Confinement,
    /// The program with its subcommand, for the prompt.
    pub name: String,
    /// What the rights are for. If they only let git write its own files, this is empty, and the program gets all the
    /// variables of its line.
    pub purposes: Vec<Purpose>,
    /// The prefixes, separated by spaces, of the variables that choose the program's account, server or repository.
    pub variable_prefixes: &'static str,
    /// The variables that the approved line sets, which the program gets from it.
    pub approved_variables: Vec<String>,
}

/// Something that a program needs and the sandbox keeps from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The network, with the user's keys, tokens, credential helpers and ssh-agent.
    Logins,
    /// The user's signing key, or the agent that holds it.
    Signing,
    /// Writing git's configuration, such as the upstream of a branch.
    GitSettings,
    /// Writing any file of the repository, including those outside the workspace and those that are protected.
    WholeTree,
}
