//! The sandbox of macOS. Paths are passed as parameters, so that no file name can become part of the profile's text.

use std::path::Path;

use super::Profile;
use super::layout::Access;
use super::profile::Sockets;
use crate::workspace::follow_links;

/// In a Seatbelt profile, the last rule that matches wins.
const BASE_RULES: &str = r#"(version 1)(allow default)(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny appleevent-send)(deny lsopen)"#;
const NO_NETWORK: &str = "(deny network*)";
/// Name lookups go through one Unix socket.
const NETWORK: &str = r#"(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))"#;
const LOOPBACK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"#;
/// The sockets of ssh-agent and the user's other agents lie in the temp folder.
const NO_AGENTS: &str = r#"(deny network* (regex #"^/private/tmp/com\.apple\.launchd\."))"#;

/// Returns the `sandbox-exec` command line that confines the program named after it.
pub fn command_prefix(profile: &Profile) -> Vec<String> {
    let has_sockets = profile.sockets != Sockets::Refused;
    let mut rules = Rules::default();
    rules.add(BASE_RULES);
    rules.add(if profile.network { NETWORK } else { NO_NETWORK });
    if has_sockets {
        rules.add(LOOPBACK);
    }
    // A Unix socket is matched by its path, so a command can use those in the folders that it may write.
    let allow_writing = if has_sockets { "allow file-write* network*" } else { "allow file-write*" };
    for rule in profile.layout.rules() {
        rules.add_for(if rule.access == Access::Writable { allow_writing } else { "deny file-write*" }, &rule.path);
    }
    for path in profile.layout.hidden() {
        rules.add_for("deny file-read-data file-write* network*", path);
    }
    // A copy lies in the state folder, which has just been hidden. So the rules for what is in it are given again.
    for path in profile.layout.exposed() {
        rules.add_for("allow file-read-data", path);
        for rule in profile.layout.rules().iter().filter(|rule| rule.path.starts_with(path)) {
            rules.add_for(if rule.access == Access::Writable { allow_writing } else { "deny file-write*" }, &rule.path);
        }
        for hidden in profile.layout.hidden().iter().filter(|hidden| hidden.starts_with(path)) {
            rules.add_for("deny file-read-data file-write* network*", hidden);
        }
    }
    rules.add(NO_AGENTS);
    ["/usr/bin/sandbox-exec".to_owned()]
        .into_iter()
        .chain(rules.parameters)
        .chain(["-p".to_owned(), rules.text])
        .collect()
}

#[derive(Default)]
struct Rules {
    text: String,
    parameters: Vec<String>,
}

impl Rules {
    fn add(&mut self, rule: &str) {
        self.text += rule;
        self.text.push('\n');
    }

    /// Seatbelt compares resolved paths, so `/etc` must be given as `/private/etc`.
    fn add_for(&mut self, action: &str, path: &Path) {
        let name = format!("P{}", self.parameters.len());
        self.add(&format!("({action} (subpath (param \"{name}\")))"));
        self.parameters.push(format!("-D{name}={}", follow_links(path).display()));
    }
}
