//! The ports of this machine that the user has opened to sandboxed commands.

use crate::config::{Rule, Rules};

/// Returns the ports that `host:localhost:PORT` rules allow and no rule denies, in order.
pub fn local_ports(rules: &Rules) -> Vec<u16> {
    let mut ports = Vec::new();
    for entry in rules.allowing() {
        if let Rule::Host { name, port: Some(port) } = &entry.rule
            && is_local(name)
            && !is_port_denied(rules, *port)
        {
            ports.push(*port);
        }
    }
    ports.sort_unstable();
    ports.dedup();
    ports
}

/// Says whether a deny rule closes this port of the machine.
pub fn is_port_denied(rules: &Rules, wanted: u16) -> bool {
    rules.denying().any(|entry| match &entry.rule {
        Rule::Host { name, port } => is_local(name) && port.is_none_or(|port| port == wanted),
        _ => false,
    })
}

fn is_local(host: &str) -> bool {
    host == "localhost" || host == "127.0.0.1"
}
