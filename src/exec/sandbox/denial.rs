//! Recognises a failure that the sandbox caused.

use super::{Confinement, SandboxKind};
use crate::text::{self, pattern};

/// Only this much of the end of the output is searched.
const MAX_SEARCHED_BYTES: usize = 64 << 10;

/// Something that the sandbox kept a command from doing.
#[derive(Clone, Debug, PartialEq)]
pub enum SandboxDenial {
    Network,
    /// It refused access to a file. This holds the line of output that says so.
    Files(String),
}

impl SandboxDenial {
    /// Looks in a command's output for the errors that this kind of sandbox causes.
    pub fn in_output(output: &str, sandbox_kind: SandboxKind, confinement: &Confinement) -> Option<Self> {
        if sandbox_kind == SandboxKind::None || confinement.unsandboxed {
            return None;
        }
        let output = text::tail(output, MAX_SEARCHED_BYTES);
        let offline = pattern!(
            r"(?i)network is unreachable|could(n't| not) resolve (host|proxy)|temporary failure in name resolution|\b(?-i:EAI_AGAIN|ENETUNREACH|ENOTFOUND)\b|failed to lookup address|name or service not known|dial (tcp|udp).*(lookup|unreachable)|spurious network error"
        );
        let by_mounts = pattern!(
            r"(?im)^.*(read-only file system|\b(?-i:EROFS)\b|docker\.sock|/\.(ssh|aws|gnupg|kube|azure)\b.*(denied|no such file)|(denied|no such file).*/\.(ssh|aws|gnupg|kube|azure)\b).*$"
        );
        let by_rules = pattern!(r"(?im)^.*(permission denied|operation not permitted|\b(?-i:EACCES|EPERM)\b).*$");
        if !confinement.network && offline.is_match(output) {
            return Some(Self::Network);
        }
        let refusal = if sandbox_kind == SandboxKind::Namespaces { by_mounts } else { by_rules };
        refusal.find(output).map(|line| Self::Files(text::fit(line.as_str().trim(), 200)))
    }

    /// Describes the denial, and names the rule that would let `command` through.
    pub fn advice(&self, command: &str) -> String {
        let kind = if *self == Self::Network { "net" } else { "unsandboxed" };
        let rule = command.lines().next().unwrap_or_default().trim();
        format!("{}; if it must get through, use --allow '{kind}:{rule}'", self.describe())
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Network => "the sandbox has no network".to_owned(),
            Self::Files(line) => format!("the sandbox refused access ({line})"),
        }
    }
}
