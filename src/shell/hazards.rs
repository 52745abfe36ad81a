//! The commands that are prohibited, or must be confirmed, whatever files they touch.

use std::fmt;

use super::args::{base_name, has_flag, is_one_of};
use super::tools::{self, Contact};
use super::{git, http, packages, readers, writers};
use crate::text::pattern;

/// Why a command is on the prohibited or the must-confirm list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hazard {
    Prohibited(&'static str),
    Confirm {
        risk: Risk,
        reach: Reach,
    },
    /// It must be confirmed if it gets the network, and can do no harm without.
    ConfirmOnline(Risk),
    /// It ends processes, which is harmless if it can reach only those that we started.
    Kills,
}

/// Where the whole line of a confirmed command has to run for the command to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Sandbox,
    Host,
}

/// What could go wrong. A rule lifts a confirmation only if its own words carry the very same risk, so two commands
/// share a variant only if approving one is reason enough to run the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Risk {
    MakesCommits,
    PublishesCommits,
    OverwritesRemoteHistory,
    RewritesHistory,
    DiscardsWork,
    Stashes,
    DropsStash,
    DeletesUntrackedFiles,
    DeletesRef,
    DeletesWorktree,
    ChangesGitSettings,
    UnknownGitCommand,
    /// With the command up to its verb, such as `gh pr merge`.
    ChangesRemote(String),
    /// Likewise, such as `gh auth token`.
    ShowsSecret(String),
    /// With the HTTP method.
    SendsRequest(String),
    ReachesOtherMachine,
    AddsDependency,
    InstallsGlobally,
    ChangesPermissions,
    ControlsServices,
    EndsOthersProcesses,
}

impl Risk {
    /// Whether the risk lies in what the command is aimed at, so that a rule should name all of that.
    pub fn depends_on_operands(&self) -> bool {
        matches!(
            self,
            Self::SendsRequest(_) | Self::ReachesOtherMachine | Self::AddsDependency | Self::InstallsGlobally
        )
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::ChangesRemote(command) => return write!(f, "`{command}` may change something remote"),
            Self::ShowsSecret(command) => return write!(f, "`{command}` may show a secret"),
            Self::SendsRequest(method) => return write!(f, "its {method} request may change something remote"),
            Self::MakesCommits => "it makes commits",
            Self::PublishesCommits => "it publishes commits",
            Self::OverwritesRemoteHistory => "it may overwrite or delete what is on the remote",
            Self::RewritesHistory => "it rewrites history",
            Self::DiscardsWork => "it discards uncommitted work",
            Self::Stashes => "it takes away uncommitted work",
            Self::DropsStash => "it drops stashed work",
            Self::DeletesUntrackedFiles => "it deletes untracked files",
            Self::DeletesRef => "it deletes or moves a branch or tag",
            Self::DeletesWorktree => "it deletes a worktree",
            Self::ChangesGitSettings => "it changes git's configuration",
            Self::UnknownGitCommand => "it may be an alias for anything",
            Self::ReachesOtherMachine => "it may change something on another machine",
            Self::AddsDependency => "it adds a production dependency",
            Self::InstallsGlobally => "it installs outside the project",
            Self::ChangesPermissions => "it changes permissions recursively",
            Self::ControlsServices => "it controls the system's services",
            Self::EndsOthersProcesses => "it may end processes that this session did not start",
        })
    }
}

impl Hazard {
    pub fn risk(&self) -> Option<&Risk> {
        match self {
            Self::Confirm { risk, .. } | Self::ConfirmOnline(risk) => Some(risk),
            Self::Prohibited(_) | Self::Kills => None,
        }
    }

    /// Whether the whole line has to run outside the sandbox.
    pub fn needs_host(&self) -> bool {
        matches!(self, Self::Confirm { reach: Reach::Host, .. } | Self::Prohibited(_))
    }
}

/// The hazard that a command's words show. It takes plain text, so that it can judge the words of a rule too.
pub fn hazard(words: &[&str]) -> Option<Hazard> {
    let words = match words {
        [python, "-m", rest @ ..] if base_name(python).starts_with("python") => rest,
        _ => words,
    };
    let (program, args) = words.split_first()?;
    let confirm = |risk, reach| Some(Hazard::Confirm { risk, reach });
    match base_name(program) {
        "sudo" | "su" | "doas" | "pkexec" => Some(Hazard::Prohibited("it raises privileges")),
        name if name.starts_with("mkfs") || is_one_of(name, "fdisk sfdisk cfdisk parted mke2fs wipefs") => {
            Some(Hazard::Prohibited("it formats disks"))
        }
        "nc" | "ncat" | "netcat" | "telnet" => Some(Hazard::Prohibited("it opens raw network connections")),
        "iptables" | "ip6tables" | "nft" | "route" => Some(Hazard::Prohibited("it changes the system's networking")),
        "git" => git::hazard(words),
        "chmod" | "chown" | "chgrp" if has_flag(args, "R", &["recursive"]) => {
            confirm(Risk::ChangesPermissions, Reach::Sandbox)
        }
        "kill" if matches!(args, ["-0" | "-l", ..]) => None,
        "kill" | "pkill" | "killall" => Some(Hazard::Kills),
        "shutdown" | "reboot" | "systemctl" | "launchctl" | "crontab" => confirm(Risk::ControlsServices, Reach::Host),
        "ssh" | "sftp" if args != ["-V"] => confirm(Risk::ReachesOtherMachine, Reach::Host),
        "scp" | "rsync" if args.iter().any(|arg| pattern!(r"^[\w.@-]+:").is_match(arg)) => {
            confirm(Risk::ReachesOtherMachine, Reach::Host)
        }
        name @ ("curl" | "wget") => {
            confirm(Risk::SendsRequest(http::changing_method_of_client(name, args)?), Reach::Sandbox)
        }
        // The arguments of these are files, even if one is called `release`.
        name if readers::effects(name, &[]).is_some() || writers::effects(name, &[]).is_some() => None,
        name => match packages::risk(program, args) {
            Some(Risk::InstallsGlobally) => confirm(Risk::InstallsGlobally, Reach::Host),
            Some(risk) => confirm(risk, Reach::Sandbox),
            None => remote_hazard(name, args),
        },
    }
}

fn remote_hazard(program: &str, args: &[&str]) -> Option<Hazard> {
    let call = tools::call(program, args);
    let command = [&[program.to_owned()], &call.verb[..]].concat().join(" ");
    // The table says what a tool that works on a server needs. Of one that publishes packages, we cannot tell.
    let reach = if call.is_remote_tool { Reach::Sandbox } else { Reach::Host };
    match call.contact {
        Contact::None => None,
        Contact::Reads if call.verb == ["api"] => {
            Some(Hazard::Confirm { risk: Risk::SendsRequest(http::changing_method_of_api(args)?), reach })
        }
        Contact::Reads => None,
        Contact::MayChange => Some(Hazard::ConfirmOnline(Risk::ChangesRemote(command))),
        Contact::ShowsSecret => Some(Hazard::Confirm { risk: Risk::ShowsSecret(command), reach }),
        Contact::Changes => Some(Hazard::Confirm { risk: Risk::ChangesRemote(command), reach }),
    }
}
