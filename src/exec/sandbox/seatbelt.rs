//! The sandbox of macOS. Paths are passed as parameters, so that no file name can become part of the profile's text.

use std::path::Path;

use super::Profile;
use super::layout::Access;

/// In a Seatbelt profile, the last rule that matches wins.
const BASE_RULES: &str = r#"(version 1)(allow default)(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny network-outbound (remote unix-socket))(deny appleevent-send)(deny lsopen)
"#;
/// Name lookups go through this one socket.
const NETWORK_RULES: &str =
    r#"(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))"#;
const LOOPBACK_ONLY_RULES: &str = r#"(deny network*)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"#;

/// Returns the `sandbox-exec` command line that confines the program named after it.
pub fn command_prefix(profile: &Profile) -> Vec<String> {
    let mut path_rules: Vec<(&str, &Path)> = Vec::new();
    for rule in profile.layout.rules() {
        let action = match rule.access {
            Access::Writable => "allow file-write*",
            Access::ReadOnly => "deny file-write*",
        };
        path_rules.push((action, &rule.path));
    }
    for path in profile.layout.hidden() {
        path_rules.push(("deny file-read* file-write*", path));
    }

    let mut text = BASE_RULES.to_owned() + if profile.network { NETWORK_RULES } else { LOOPBACK_ONLY_RULES };
    let mut words = vec!["/usr/bin/sandbox-exec".to_owned()];
    for (index, (action, path)) in path_rules.into_iter().enumerate() {
        text += &format!("\n({action} (subpath (param \"P{index}\")))");
        words.extend(["-D".to_owned(), format!("P{index}={}", path.display())]);
    }
    words.extend(["-p".to_owned(), text]);
    words
}
