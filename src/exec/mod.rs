//! Runs shell commands, confined where the system allows it, so that none outlives the program.
//!
//! A [`JobRunner`] starts each command under a supervisor, which is this program run as a helper process.
//! The supervisor enters the sandbox, starts the shell and reports its end. The program sees all this as a [`Job`].

mod capture;
mod editables;
mod environment;
mod gate;
mod helper;
mod idle;
mod job;
mod localhost;
mod npmrc;
mod observations;
mod origin;
mod outliving;
mod overflow;
mod process_tree;
mod relay;
mod runner;
mod sandbox;
mod supervisor;
mod venv;

use std::process::ExitCode;

pub use editables::python_import_folders;
pub use environment::API_KEY_VARIABLES;
pub use idle::IdleMeter;
pub use job::{ExitReason, Job};
pub use localhost::Server;
pub use relay::{ProgramGrant, Purpose};
pub use runner::{JobRunner, JobSpec};
pub use sandbox::{
    Confinement, FailureCause, SandboxDenial, SandboxKind, View, ViewFile, host_rule, is_port_denied, lasting_copy,
    remove_tree,
};

/// If this process was started as a helper, does the helper's work and returns its exit code.
pub fn run_if_helper() -> Option<ExitCode> {
    match std::env::args_os().nth(1)?.to_str()? {
        supervisor::ARGUMENT => Some(supervisor::main()),
        relay::client::PROGRAM_ARGUMENT => Some(relay::client::run_program()),
        relay::client::HOOK_ARGUMENT => Some(relay::client::run_hook()),
        #[cfg(target_os = "linux")]
        sandbox::linux::holder::ARGUMENT => Some(sandbox::linux::holder::main()),
        _ => None,
    }
}
