//! The macOS sandbox profile. Paths travel as parameters, so that no name can become profile text.

use super::Profile;

pub fn command(profile: &Profile) -> Vec<String> {
    // In a Seatbelt profile the last matching rule wins.
    let mut rules = String::from(
        r#"(version 1)(allow default)(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny network-outbound (remote unix-socket))(deny appleevent-send)(deny lsopen)
"#,
    );
    rules += if profile.network {
        r#"(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))"#
    } else {
        r#"(deny network*)(allow network-bind network-inbound (local ip "localhost:*"))(allow network-outbound (remote ip "localhost:*"))"#
    };
    let marked = profile
        .paths
        .iter()
        .map(|(path, writable)| (path, if *writable { "allow file-write*" } else { "deny file-write*" }));
    let hidden = profile.hidden.iter().map(|path| (path, "deny file-read* file-write*"));
    let mut words = vec!["/usr/bin/sandbox-exec".to_owned()];
    for (index, (path, rule)) in marked.chain(hidden).enumerate() {
        rules += &format!("\n({rule} (subpath (param \"P{index}\")))");
        words.extend(["-D".to_owned(), format!("P{index}={}", path.display())]);
    }
    words.extend(["-p".to_owned(), rules]);
    words
}
