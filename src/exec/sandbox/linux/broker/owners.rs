//! Tells the sockets of the sandbox's own commands from those of the host.

use std::collections::BTreeSet;

use nix::unistd::{Pid, getppid};
use parking_lot::Mutex;

use crate::exec::process_tree::{ProcessTree, status_number};

/// The processes whose sockets a command may reach.
pub struct Owners {
    /// They are the confined descendants of this process.
    ancestor: Pid,
    /// The inodes of the sockets that are known to be theirs.
    known: Mutex<BTreeSet<u64>>,
}

impl Owners {
    pub fn this_command() -> Self {
        Self { ancestor: Pid::this(), known: Mutex::default() }
    }

    /// The supervisor's parent is the program, from which all of the session's commands descend.
    pub fn all_confined_commands() -> Self {
        Self { ancestor: getppid(), known: Mutex::default() }
    }

    pub fn add(&self, inode: u64) {
        self.known.lock().insert(inode);
    }

    pub fn own_all(&self, inodes: &[u64]) -> bool {
        let mut known = self.known.lock();
        if inodes.iter().any(|inode| !known.contains(inode)) {
            // A server that runs outside the sandbox would be a way out of it. It has no more filters than we have.
            let filters = |process: Pid| status_number(process, "Seccomp_filters");
            let own_filters = filters(Pid::this());
            let processes = ProcessTree::below(self.ancestor.as_raw() as u32);
            known.extend(processes.only(|process| filters(process) > own_filters).socket_inodes());
        }
        inodes.iter().all(|inode| known.contains(inode))
    }
}
