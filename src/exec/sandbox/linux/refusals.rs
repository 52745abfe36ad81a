//! Notices the connections that fail because a command is in a network namespace of its own.
//!
//! It only observes, so it cannot change how a command behaves. The kernel answers a connection to a closed port with
//! a reset, of which a raw socket gets a copy, and it counts the packets for which it has no route.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;

use parking_lot::Mutex;
use socket2::{Domain, Protocol, SockFilter, Socket, Type};

use crate::exec::sandbox::{Profile, Refusal, SandboxKind};

/// Where the fields of a TCP header begin.
const SEQUENCE_OFFSET: u32 = 4;
const FLAGS_OFFSET: u32 = 13;
const RESET_AND_ACK: u32 = 0x14;
/// Room for the longest IPv4 header and a TCP header.
const MAX_PACKET_BYTES: usize = 80;

/// Watches the network namespace that the supervisor is in. Commands that share it see each other's refusals.
pub struct RefusalWatch {
    ipv4: Socket,
    ipv6: Option<Socket>,
    failed_sends_at_start: Option<String>,
    reported_ports: Mutex<BTreeSet<u16>>,
}

impl RefusalWatch {
    /// Returns `None` unless the command has a network namespace, and the kernel offers raw sockets in it.
    pub fn start(profile: &Profile) -> Option<Self> {
        if profile.kind != SandboxKind::Namespaces || profile.network {
            return None;
        }
        Some(Self {
            ipv4: open_raw_socket(Domain::IPV4).ok()?,
            // Many machines have no IPv6.
            ipv6: open_raw_socket(Domain::IPV6).ok(),
            failed_sends_at_start: read_failed_sends(),
            reported_ports: Mutex::default(),
        })
    }

    /// Reports each refused port once, as it happens, until the program closes its socket.
    pub fn follow(&self, report: impl Fn(Refusal)) {
        let sockets = std::iter::once(&self.ipv4).chain(&self.ipv6).map(AsRawFd::as_raw_fd);
        let descriptors = std::iter::once(libc::STDIN_FILENO).chain(sockets);
        let mut waits: Vec<libc::pollfd> =
            descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
        while waits[0].revents == 0 {
            // SAFETY: the pointer and the length are those of `waits`, which outlives the call.
            unsafe { libc::poll(waits.as_mut_ptr(), waits.len() as libc::nfds_t, -1) };
            self.report_ports(&report);
        }
    }

    /// Reports all that is still unreported. Call it before reporting that the command has ended.
    pub fn flush(&self, report: impl Fn(Refusal)) {
        self.report_ports(&report);
        if self.failed_sends_at_start.is_none() || read_failed_sends() != self.failed_sends_at_start {
            report(Refusal::Network);
        }
    }

    fn report_ports(&self, report: &impl Fn(Refusal)) {
        // The lock is held throughout, so that `flush` cannot overtake a report that is under way.
        let mut reported = self.reported_ports.lock();
        let mut report_source_port = |tcp_header: &[u8]| {
            let port = u16::from_be_bytes([tcp_header[0], tcp_header[1]]);
            if reported.insert(port) {
                report(Refusal::LocalPort(port));
            }
        };
        let mut packet = [0; MAX_PACKET_BYTES];
        while (&self.ipv4).read(&mut packet).is_ok() {
            let ip_header_bytes = usize::from(packet[0] & 0xf) * 4;
            report_source_port(&packet[ip_header_bytes..]);
        }
        while self.ipv6.as_ref().is_some_and(|mut socket| socket.read(&mut packet).is_ok()) {
            report_source_port(&packet);
        }
    }
}

/// Opens a socket that receives only the resets that refuse a connection. Those alone have the sequence number 0.
fn open_raw_socket(domain: Domain) -> io::Result<Socket> {
    use libc::{BPF_B, BPF_IMM, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET, BPF_W};

    let step = |code: u32, value: u32| SockFilter::new(code as u16, 0, 0, value);
    let unless_equal_skip = |value: u32, steps: u8| SockFilter::new((BPF_JMP | BPF_JEQ) as u16, 0, steps, value);
    // An IPv4 packet arrives with its IP header, and an IPv6 packet without.
    let find_tcp_header = if domain == Domain::IPV4 { BPF_LDX | BPF_B | BPF_MSH } else { BPF_LDX | BPF_IMM };
    let filter = [
        step(find_tcp_header, 0),
        step(BPF_LD | BPF_B | BPF_IND, FLAGS_OFFSET),
        unless_equal_skip(RESET_AND_ACK, 3),
        step(BPF_LD | BPF_W | BPF_IND, SEQUENCE_OFFSET),
        unless_equal_skip(0, 1),
        step(BPF_RET, MAX_PACKET_BYTES as u32),
        step(BPF_RET, 0),
    ];
    let socket = Socket::new(domain, Type::RAW.nonblocking(), Some(Protocol::TCP))?;
    socket.attach_filter(&filter)?;
    // Packets may have arrived before the filter did.
    while (&socket).read(&mut [0]).is_ok() {}
    Ok(socket)
}

/// Returns the counters of the packets that had no route, and of the datagrams, such as name lookups, that nothing on
/// loopback took. They are only compared with their earlier selves, so they stay text.
fn read_failed_sends() -> Option<String> {
    let mut counters = String::new();
    // This file has pairs of lines: the names of some counters, and then their values.
    let ipv4 = read_counters("/proc/self/net/snmp")?;
    for (group, name) in [("Ip: ", "OutNoRoutes"), ("Udp: ", "NoPorts")] {
        let mut lines = ipv4.lines().filter(|line| line.starts_with(group));
        let column = lines.next()?.split(' ').position(|word| word == name)?;
        counters.extend([lines.next()?.split(' ').nth(column)?, " "]);
    }
    // This one has a name and a value on each line, and is missing without IPv6.
    let ipv6 = read_counters("/proc/self/net/snmp6").unwrap_or_default();
    for name in ["Ip6OutNoRoutes", "Udp6NoPorts"] {
        counters.extend(ipv6.find(name).and_then(|start| ipv6[start..].lines().next()));
    }
    Some(counters)
}

/// Such a file claims to be empty, so without room to begin with it would be read in many small pieces.
fn read_counters(path: &str) -> Option<String> {
    let mut text = String::with_capacity(8 << 10);
    File::open(path).ok()?.read_to_string(&mut text).ok()?;
    Some(text)
}
