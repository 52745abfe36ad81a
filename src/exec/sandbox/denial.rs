//! What the sandbox kept a command from doing, and what would let it through.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text;

/// A connection that the supervisor saw fail.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Refusal {
    /// It was to this port of `localhost`. That is the sandbox's doing only if the user has a service there.
    LocalPort(u16),
    /// It was to another machine or a name server, or there is no telling that none was.
    Network,
    /// It was to one of the host's Unix sockets.
    Socket(PathBuf),
}

/// Something that the sandbox kept a command from doing.
#[derive(Clone, Debug, PartialEq)]
pub enum SandboxDenial {
    Network,
    /// It refused connections to the user's own services on these ports.
    Services(Vec<u16>),
    /// It refused a write to `path`, which write access to `grant` would allow.
    Write {
        path: PathBuf,
        grant: PathBuf,
    },
    /// It refused access that only leaving the sandbox gives. This holds the path, or the line of output that says so.
    Files(String),
}

/// Returns the rule that opens a port of this machine to the sandbox.
pub fn host_rule(port: u16) -> String {
    format!("host:localhost:{port}")
}

impl SandboxDenial {
    /// Whether the denial was observed, so that even a command that succeeded may have done less than it should.
    pub fn is_certain(&self) -> bool {
        matches!(self, Self::Services(_))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Network => "the sandbox has no network".to_owned(),
            Self::Services(ports) => {
                let addresses: Vec<String> = ports.iter().map(|port| format!("localhost:{port}")).collect();
                format!("the sandbox refused a connection to {}, which is up outside it", text::list(&addresses, 5))
            }
            Self::Write { path, .. } => format!("the sandbox refused a write to {}", path.display()),
            Self::Files(what) => format!("the sandbox refused access ({what})"),
        }
    }

    /// For the user: describes the denial, and names the flags that would let `command` through.
    pub fn advice(&self, command: &str) -> String {
        let command = command.lines().next().unwrap_or_default().trim();
        let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let flags = match self {
            Self::Network => format!("--allow {}", quote(&format!("net:{command}"))),
            Self::Services(ports) => {
                ports.iter().map(|port| format!("--allow {}", host_rule(*port))).collect::<Vec<_>>().join(" ")
            }
            Self::Write { grant, .. } if is_fit_to_add(grant) => {
                format!("--add-dir {}", quote(&grant.to_string_lossy()))
            }
            Self::Write { .. } | Self::Files(_) => format!("--allow {}", quote(&format!("unsandboxed:{command}"))),
        };
        format!("{}; if it must get through, use {flags}", self.describe())
    }

    /// For the model: describes the denial, and says how to get past it.
    pub fn note_for_model(&self) -> String {
        let what = self.describe();
        let retry = |needs: &str| {
            format!(
                "This looks like the sandbox's doing: {what}. If the task requires it, run it again with needs \"{needs}\"."
            )
        };
        match self {
            Self::Network => retry("network"),
            Self::Write { .. } | Self::Files(_) => retry("unsandboxed"),
            Self::Services(ports) => {
                let rules: Vec<String> = ports.iter().copied().map(host_rule).collect();
                format!(
                    "Neither the service nor the code is at fault: {what}. The user can allow {}; or, if the task \
                     requires it, run it again with needs \"network\".",
                    text::list(&rules, 5)
                )
            }
        }
    }
}

/// A folder that holds the user's whole home is too much to add to a workspace.
fn is_fit_to_add(folder: &std::path::Path) -> bool {
    folder.is_dir() && !crate::config::user_home().is_some_and(|home| home.starts_with(folder))
}
