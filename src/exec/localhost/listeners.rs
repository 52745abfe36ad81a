//! Reads the kernel's table of listening TCP sockets. Without `/proc`, the table is empty.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

const LISTEN_STATE: &str = "0A";

/// A TCP socket that waits for connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    /// Where a client on the same machine reaches it. A wildcard is given as the loopback address.
    pub address: SocketAddr,
    /// This ties the socket to the file descriptors that hold it.
    pub inode: u64,
}

/// Lists the listeners of the network namespace that process `pid` is in.
pub fn seen_by(pid: u32) -> BTreeSet<Listener> {
    let mut listeners = BTreeSet::new();
    for (summary, table) in [("sockstat", "tcp"), ("sockstat6", "tcp6")] {
        // Reading a table takes a millisecond or more, even if it is empty. Reading the summary does not.
        let summary = fs::read_to_string(format!("/proc/{pid}/net/{summary}")).unwrap_or_default();
        if summary.contains("TCP: inuse 0 ") || summary.contains("TCP6: inuse 0\n") {
            continue;
        }
        let Ok(table) = File::open(format!("/proc/{pid}/net/{table}")) else { continue };
        let rows = BufReader::new(table).lines().map_while(Result::ok);
        listeners.extend(rows.filter_map(|row| parse_row(&row)));
    }
    listeners
}

/// Returns the ports on which something answers at the user's own `localhost`.
pub fn host_ports() -> BTreeSet<u16> {
    let addresses = seen_by(std::process::id()).into_iter().map(|listener| listener.address);
    addresses.filter(|address| address.ip().is_loopback()).map(|address| address.port()).collect()
}

fn parse_row(row: &str) -> Option<Listener> {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let [_, local, _, LISTEN_STATE, _, _, _, _, _, inode, ..] = columns[..] else { return None };
    let (ip, port) = local.split_once(':')?;
    let ip = match parse_ip(ip)?.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    Some(Listener { address: SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?), inode: inode.parse().ok()? })
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn parse_ip(hex: &str) -> Option<IpAddr> {
    let mut bytes = Vec::new();
    for start in (0..hex.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(hex.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    match <[u8; 4]>::try_from(bytes) {
        Ok(ipv4) => Some(ipv4.into()),
        Err(bytes) => Some(<[u8; 16]>::try_from(bytes).ok()?.into()),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_wildcard_listener_is_found_at_the_loopback_address() {
        let server = TcpListener::bind("0.0.0.0:0").unwrap();
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, server.local_addr().unwrap().port()));
        assert!(seen_by(std::process::id()).iter().any(|listener| listener.address == address));
    }

    #[test]
    fn a_connected_socket_is_no_listener() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(server.local_addr().unwrap()).unwrap();
        assert!(!host_ports().contains(&client.local_addr().unwrap().port()));
    }
}
