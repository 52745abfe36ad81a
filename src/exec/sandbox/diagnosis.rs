//! Works out whether the sandbox got in a command's way.
//!
//! Refused connections are observed. The kernel does not report a refused file to an ordinary program, so there the
//! output is the clue, and each path that it names is checked against what the command was really allowed.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::layout::Access;
use super::{Profile, Refusal, SandboxDenial, SandboxKind};
use crate::exec::localhost;
use crate::text::{self, pattern};
use crate::workspace::follow_links;

/// Only this much of the end of the output is searched, and of that only so many error lines.
const MAX_SEARCHED_BYTES: usize = 64 << 10;
const MAX_ERROR_LINES: usize = 50;
const MAX_QUOTED_CHARS: usize = 200;

/// What is known about one sandboxed command: its limits, and the connections that it was refused.
pub struct Diagnosis {
    profile: Profile,
    folder: PathBuf,
    /// The refused ports on which something was listening outside the sandbox.
    services: BTreeSet<u16>,
    socket: Option<PathBuf>,
    tried_network: bool,
}

impl Diagnosis {
    /// `folder` is where the command runs.
    pub fn new(profile: Profile, folder: PathBuf) -> Self {
        let folder = profile.copy().map_or_else(|| folder.clone(), |copy| copy.folder(&folder));
        Self { profile, folder, services: BTreeSet::new(), socket: None, tried_network: false }
    }

    pub fn record(&mut self, refusal: Refusal) {
        match refusal {
            Refusal::LocalPort(port) if localhost::host_ports().contains(&port) => _ = self.services.insert(port),
            Refusal::LocalPort(_) => {}
            Refusal::Network => self.tried_network = true,
            Refusal::Socket(path) => self.socket = Some(path),
        }
    }

    /// Forgets a refusal that turns out to have come before one of our own servers was up.
    pub fn forget_port(&mut self, port: u16) {
        self.services.remove(&port);
    }

    pub fn refused_services(&self) -> Vec<u16> {
        self.services.iter().copied().filter(|port| !is_proxy(*port)).collect()
    }

    /// Says whether the command was seen to try the network, or the user's proxy.
    pub fn tried_network(&self) -> bool {
        self.tried_network || self.services.iter().any(|port| is_proxy(*port))
    }

    /// Looks for a denial other than that of a service. After a success, a guess is not enough.
    pub fn find(&self, output: &str, has_failed: bool) -> Option<SandboxDenial> {
        let output = text::tail(output, MAX_SEARCHED_BYTES);
        if output.is_empty() {
            return None;
        }
        if self.lacked_network(output, has_failed) {
            return Some(SandboxDenial::Network);
        }
        let error = pattern!(
            r"(?i-u)read-only file system|denied|not permitted|no such file|resource busy|refused|(not|n't|unable to|failed to) connect|\b(?-i:EROFS|EACCES|EPERM|ENOENT|ECONNREFUSED)\b"
        );
        let mut guess = None;
        let error_lines = output.lines().rev().filter(|line| error.is_match(line));
        for line in error_lines.take(MAX_ERROR_LINES) {
            let paths = paths_in(line, &self.folder);
            if let Some(denial) = paths.iter().rev().find_map(|path| self.denial_of(path, line)) {
                return Some(denial);
            }
            if self.is_telling(line, !paths.is_empty(), has_failed) {
                guess = Some(SandboxDenial::Files(text::fit(line.trim(), MAX_QUOTED_CHARS)));
            }
        }
        // Libraries try the host's sockets all the time, as for name lookups, so a refusal matters only in a failure.
        match &self.socket {
            Some(socket) if has_failed && error.is_match(output) => {
                Some(SandboxDenial::Files(socket.display().to_string()))
            }
            _ => guess,
        }
    }

    /// A command must both have tried the network and complain, since many try it only to look for updates.
    fn lacked_network(&self, output: &str, has_failed: bool) -> bool {
        let is_offline = || {
            pattern!(
                r"(?i-u)network is unreachable|could(n't| not) resolve (host|proxy)|temporary failure in name resolution|\b(?-i:EAI_AGAIN|ENETUNREACH|ENOTFOUND)\b|failed to lookup address|name or service not known|dial (tcp|udp)(?u:.*)(lookup|unreachable)|spurious network error"
            )
            .is_match(output)
        };
        if self.tried_network() {
            let cannot_connect = pattern!(
                r"(?i-u)fetch failed|(failed|unable) to (download|fetch|connect|resolve)|UnknownHost|getaddrinfo|ProxyError|proxyconnect"
            );
            return is_offline() || cannot_connect.is_match(output);
        }
        // With namespaces, an attempt would have been seen.
        self.profile.kind != SandboxKind::Namespaces && !self.profile.network && has_failed && is_offline()
    }

    /// Returns the denial if the error on this line is one that the sandbox causes for `path`, and the user would not get.
    fn denial_of(&self, path: &Path, line: &str) -> Option<SandboxDenial> {
        let layout = &self.profile.layout;
        let no_access = || Some(SandboxDenial::Files(path.display().to_string()));
        if layout.is_hidden(path) {
            return if access(path, AccessFlags::R_OK).is_ok() { no_access() } else { None };
        }
        if path.metadata().is_ok_and(|file| file.file_type().is_socket()) {
            return if layout.access(path) == Access::ReadOnly { no_access() } else { None };
        }
        let existing = path.ancestors().find(|part| part.exists())?;
        if !self.is_refused_write(line)
            || layout.access(path) == Access::Writable
            || access(existing, AccessFlags::W_OK).is_err()
        {
            return None;
        }
        // What is read-only inside a writable folder was protected on purpose, and is not granted piecemeal.
        if layout.is_protected(path) {
            return no_access();
        }
        Some(SandboxDenial::Write { path: path.to_owned(), grant: existing.to_owned() })
    }

    fn is_refused_write(&self, line: &str) -> bool {
        if self.profile.kind == SandboxKind::Namespaces {
            pattern!(r"(?i)read-only file system|resource busy|\b(?-i:EROFS)\b").is_match(line)
        } else {
            pattern!(r"(?i)permission denied|operation not permitted|\b(?-i:EACCES|EPERM)\b").is_match(line)
        }
    }

    /// Says whether a line points to the sandbox although no path on it was refused.
    fn is_telling(&self, line: &str, names_a_path: bool, has_failed: bool) -> bool {
        if self.profile.kind == SandboxKind::Namespaces {
            // These are the system's own words, and outside a sandbox hardly any file system is read-only.
            pattern!(r"Read-only file system|EROFS:|: read-only file system").is_match(line)
        } else {
            has_failed && !names_a_path && self.is_refused_write(line)
        }
    }
}

/// Returns what may be paths on a line: anything in quotes, and each word, that has a slash in it.
fn paths_in(line: &str, folder: &Path) -> Vec<PathBuf> {
    let candidate = pattern!(r#"(?:^|[\s(=])['"`‘]([^'"`’]+)['"`’]|([^\s'"`‘’():,;]+)"#);
    let mut paths = Vec::new();
    for found in candidate.captures_iter(line) {
        let Some(word) = found.get(1).or(found.get(2)) else { continue };
        if word.as_str().contains('/') {
            paths.push(follow_links(&folder.join(word.as_str().trim_end_matches('.'))));
        }
    }
    // A shell or a program begins its message with its own path.
    if paths.len() > 1 && pattern!(r"^\S*/\S*: ").is_match(line) {
        paths.remove(0);
    }
    paths
}

/// Says whether the user's traffic goes through a proxy on this port, so that the port stands for the whole network.
fn is_proxy(port: u16) -> bool {
    let local_port = pattern!(r"(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)");
    let names = ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
    let mut proxies = names.into_iter().filter_map(|name| std::env::var(name).ok());
    proxies.any(|proxy| local_port.captures(&proxy).is_some_and(|found| found[1].parse() == Ok(port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(line: &str) -> Vec<String> {
        paths_in(line, Path::new("/shop/web")).iter().map(|path| path.display().to_string()).collect()
    }

    #[test]
    fn a_quoted_path_may_have_spaces() {
        assert_eq!(paths("mkdir: can't create ‘/shop/my notes’: Read-only file system"), ["/shop/my notes"]);
    }

    #[test]
    fn a_relative_path_starts_at_the_commands_folder_and_the_scripts_own_is_left_out() {
        assert_eq!(paths("./run.sh: line 2: ../out/a.txt: Read-only file system"), ["/shop/out/a.txt"]);
    }

    #[test]
    fn a_socket_is_found_in_its_url() {
        assert_eq!(paths("Cannot connect to the daemon at unix:///shop/d.sock. Is it running?"), ["/shop/d.sock"]);
    }
}
