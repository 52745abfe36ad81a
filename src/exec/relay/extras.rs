//! What a job inherits beyond the usual environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use tokio::process::Command;

use crate::logging::LogError;

/// Descriptors and variables for one job. The default adds nothing.
#[derive(Default)]
pub struct Extras {
    /// These stay open in the job, under the numbers that they have here.
    pub(super) descriptors: Vec<OwnedFd>,
    /// The supervisor gets these too, so no value may come from a command.
    pub(super) variables: BTreeMap<String, OsString>,
    pub(super) path_front: Option<PathBuf>,
    /// All the variables that the job got. [`Self::apply`] fills this in.
    pub(super) resulting_variables: BTreeMap<OsString, OsString>,
}

impl Extras {
    /// Call this last, once the command's other variables are set.
    pub fn apply(&mut self, command: &mut Command) {
        if self.descriptors.is_empty() {
            return;
        }
        command.envs(&self.variables);
        self.resulting_variables = std::env::vars_os().collect();
        for (name, value) in command.as_std().get_envs() {
            match value {
                Some(value) => self.resulting_variables.insert(name.to_owned(), value.to_owned()),
                None => self.resulting_variables.remove(name),
            };
        }
        if let Some(front) = &self.path_front {
            let rest = self.resulting_variables.get(&OsString::from("PATH")).cloned().unwrap_or_default();
            let folders = std::iter::once(front.clone()).chain(std::env::split_paths(&rest));
            if let Some(path) = std::env::join_paths(folders).log_error("cannot put the shims on PATH") {
                command.env("PATH", path);
            }
        }
        let numbers: Vec<_> = self.descriptors.iter().map(AsRawFd::as_raw_fd).collect();
        let keep_open = move || {
            for number in &numbers {
                // SAFETY: the call only clears a flag of a descriptor.
                nix::errno::Errno::result(unsafe { libc::fcntl(*number, libc::F_SETFD, 0) })?;
            }
            Ok(())
        };
        // SAFETY: the closure allocates nothing, and `fcntl` may be called between fork and exec.
        unsafe { command.pre_exec(keep_open) };
    }
}
