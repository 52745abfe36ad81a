//! The kinds of sandbox, and the order in which they are tried.

use serde::{Deserialize, Serialize};

use crate::config::SandboxChoice;

/// The means by which commands are confined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SandboxKind {
    /// Linux namespaces, together with Landlock and seccomp.
    Namespaces,
    /// Landlock, seccomp and a broker for sockets, for a Linux that forbids user namespaces.
    Landlock,
    /// The same where the broker cannot work either, as under Docker's default profile.
    LandlockWithoutBroker,
    /// The sandbox of macOS.
    Seatbelt,
    None,
}

impl SandboxKind {
    /// Returns the kinds that `choice` permits on this system, strongest first.
    pub fn candidates(choice: SandboxChoice) -> Vec<Self> {
        match choice {
            SandboxChoice::Auto if cfg!(target_os = "linux") => {
                vec![Self::Namespaces, Self::Landlock, Self::LandlockWithoutBroker]
            }
            SandboxChoice::Landlock if cfg!(target_os = "linux") => vec![Self::Landlock, Self::LandlockWithoutBroker],
            SandboxChoice::Auto if cfg!(target_os = "macos") => vec![Self::Seatbelt],
            _ => Vec::new(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces, Landlock and seccomp",
            Self::Landlock => "Landlock and seccomp, with a socket broker",
            Self::LandlockWithoutBroker => "Landlock and seccomp",
            Self::Seatbelt => "Seatbelt",
            Self::None => "none",
        }
    }

    /// Names what the project's checks can reach, if this kind cannot give them sockets and also confine those.
    pub fn open_to_checks(self) -> Option<&'static str> {
        match self {
            Self::LandlockWithoutBroker => Some("the network"),
            Self::Seatbelt => Some("local services"),
            Self::Namespaces | Self::Landlock | Self::None => None,
        }
    }
}
