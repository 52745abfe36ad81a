//! The commands that are prohibited, or must be confirmed, whatever files they touch.

use super::args::{base_name, has_flag, has_option, is_one_of};
use super::git;
use crate::text::pattern;

/// Why a command is on the prohibited or the must-confirm list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    Prohibited(&'static str),
    Confirm {
        reason: &'static str,
        reach: Reach,
    },
    /// It ends processes, which is harmless if it can reach only those that we started.
    Kills,
}

/// Where a confirmed command has to run in order to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Sandbox,
    Host,
}

/// The hazard that a command's words show. It takes plain text, so that it can judge the words of a rule too.
pub fn hazard(words: &[&str]) -> Option<Hazard> {
    let (program, args) = match words {
        [python, "-m", rest @ ..] if base_name(python).starts_with("python") => rest.split_first()?,
        _ => words.split_first()?,
    };
    let confirm = |reason, reach| Some(Hazard::Confirm { reason, reach });
    match base_name(program) {
        "sudo" | "su" | "doas" | "pkexec" => Some(Hazard::Prohibited("it raises privileges")),
        name if name.starts_with("mkfs") || is_one_of(name, "fdisk sfdisk cfdisk parted mke2fs wipefs") => {
            Some(Hazard::Prohibited("it formats disks"))
        }
        "nc" | "ncat" | "netcat" | "telnet" => Some(Hazard::Prohibited("it opens raw network connections")),
        "iptables" | "ip6tables" | "nft" | "route" => Some(Hazard::Prohibited("it changes the system's networking")),
        "git" => git::hazard(args),
        "chmod" | "chown" | "chgrp" if has_flag(args, "R", &["recursive"]) => {
            confirm("it changes permissions recursively", Reach::Sandbox)
        }
        "kill" if matches!(args, ["-0" | "-l", ..]) => None,
        "kill" | "pkill" | "killall" => Some(Hazard::Kills),
        "shutdown" | "reboot" | "systemctl" | "launchctl" | "crontab" => {
            confirm("it controls the system's services", Reach::Host)
        }
        name => package_manager(name, program.contains('/'), args),
    }
}

/// `by_path` says that the program was named with its folder, as a virtual environment's `pip` is.
fn package_manager(name: &str, by_path: bool, args: &[&str]) -> Option<Hazard> {
    let operands: Vec<&str> = args.iter().copied().filter(|arg| !arg.starts_with(['-', '+'])).collect();
    let (verb, packages) = operands.split_first().map_or(("", &[][..]), |(verb, rest)| (*verb, rest));
    let has = |options: &str| has_option(args, options);
    let global = Some(Hazard::Confirm { reason: "it installs outside the project", reach: Reach::Host });
    let adds = Some(Hazard::Confirm { reason: "it adds a production dependency", reach: Reach::Sandbox });
    match name {
        "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "poetry" | "uv" if verb == "publish" => {
            Some(Hazard::Confirm { reason: "it publishes a package", reach: Reach::Host })
        }
        "npm" | "pnpm" | "yarn" | "bun"
            if verb == "global" || (has("-g --global") && !is_one_of(verb, "ls list root")) =>
        {
            global
        }
        "npm" | "pnpm" | "yarn" | "bun"
            if is_one_of(verb, "install i add") && !packages.is_empty() && !has("-D --save-dev --dev -d --no-save") =>
        {
            adds
        }
        "cargo" | "poetry" | "uv" | "pdm" if verb == "add" && !has("--dev -D --group -G --build") => adds,
        "go" if verb == "get" => adds,
        "cargo" | "go" | "gem" | "pipx" | "brew" | "rustup" | "conda" if is_one_of(verb, "install uninstall") => global,
        "apt" | "apt-get" | "dnf" | "yum" | "apk" | "snap" if is_one_of(verb, "install add remove upgrade") => global,
        "uv" if matches!(operands[..], ["tool", "install", ..]) || has("--system") => global,
        _ if pattern!(r"^pip[\d.]*$").is_match(name) && is_one_of(verb, "install uninstall") => {
            let isolated = by_path || std::env::var_os("VIRTUAL_ENV").is_some() || has("--target -t --dry-run");
            if isolated && !has("--user") { None } else { global }
        }
        _ => None,
    }
}
