//! The description of one command's confinement that the program sends to the supervisor.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::layout::PathLayout;
use super::view::{CopyEntry, Entry};
use super::{SandboxKind, seatbelt};

/// All that the supervisor needs to confine a command.
#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub(super) kind: SandboxKind,
    /// The process whose namespaces the command joins.
    pub(super) holder_pid: Option<u32>,
    pub(super) layout: PathLayout,
    /// Whether the command may use the machine's own network.
    pub(super) network: bool,
    pub(super) sockets: Sockets,
    /// The ports of the user's own services that the command may reach.
    pub(super) open_ports: Vec<u16>,
    pub(super) view: Option<Entry>,
}

/// How a command's loopback and Unix sockets are kept apart from the host's.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Sockets {
    /// Namespaces hide the host's.
    Isolated,
    /// The supervisor checks each destination.
    Brokered,
    /// They cannot be kept apart, and the command gets them all the same.
    Shared,
    /// They cannot be kept apart, so the command gets none.
    Refused,
}

impl Profile {
    /// In the supervisor: joins the sandbox's namespaces, if it has any, and mounts the files.
    pub fn enter(&self) -> Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(holder_pid) = self.holder_pid {
            super::linux::enter(self, holder_pid)?;
        }
        Ok(())
    }

    /// In the command's own process: gives up rights for good. Returns the words, if any, to put before the shell.
    pub fn restrict(&self) -> Result<Vec<String>> {
        if self.kind == SandboxKind::Seatbelt {
            return Ok(seatbelt::command_prefix(self));
        }
        #[cfg(target_os = "linux")]
        super::linux::restrict(self)?;
        Ok(Vec::new())
    }

    /// Returns the copied view that the command runs in, if it does.
    pub fn copy(&self) -> Option<&CopyEntry> {
        if let Some(Entry::Copy(copy)) = &self.view { Some(copy) } else { None }
    }
}
