//! Keeps track of which ports are joined between the sandbox and the host, and in which direction.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpSocket;

use super::host_ports;
use super::relay::{Network, Relay};

const MAX_PROBE_WAIT: Duration = Duration::from_millis(20);

/// Creates sockets that belong to the sandbox's network, although the program itself uses them.
pub trait SocketSource: Send + Sync {
    /// Returns a new socket of the same family as `address`.
    fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket>;
}

/// Why a port is joined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// A command serves it in the sandbox, and the host may reach it.
    SandboxServer,
    /// A command that has the network serves it on the host, and the sandbox may reach it.
    HostServer,
    /// It is a service of the user's that a rule opens to the sandbox.
    AllowedService,
}

struct Link {
    purpose: Purpose,
    /// This is `None` while the port is taken on the other side.
    relay: Option<Relay>,
}

/// The links between the sandbox's loopback and the host's. A port has at most one, so no connection goes in circles.
pub struct Bridge {
    sandbox: Network,
    links: Mutex<BTreeMap<u16, Link>>,
    allowed_ports: Mutex<Vec<u16>>,
}

impl Bridge {
    #[cfg_attr(target_os = "macos", expect(dead_code, reason = "only Linux gives a sandbox a network of its own"))]
    pub fn new(source: Arc<dyn SocketSource>) -> Self {
        Self { sandbox: Network::Sandbox(source), links: Mutex::default(), allowed_ports: Mutex::default() }
    }

    /// Lets the host reach a server in the sandbox. Returns false if the host's port is taken.
    pub(super) fn publish(&self, server: SocketAddr) -> bool {
        self.link(server, Purpose::SandboxServer)
    }

    /// Lets the sandbox reach a server that one of our commands runs on the host's network.
    pub(super) fn share(&self, server: SocketAddr) {
        self.link(server, Purpose::HostServer);
    }

    pub(super) fn unlink(&self, port: u16) {
        self.links.lock().remove(&port);
    }

    /// Starts the relay unless it is running, and says whether it is running then.
    fn link(&self, server: SocketAddr, purpose: Purpose) -> bool {
        let mut links = self.links.lock();
        let link = links.entry(server.port()).or_insert(Link { purpose, relay: None });
        if link.relay.is_none() {
            let relay = match purpose {
                Purpose::SandboxServer => Relay::start(&Network::Host, &self.sandbox, server),
                Purpose::HostServer | Purpose::AllowedService => Relay::start(&self.sandbox, &Network::Host, server),
            };
            // A taken port is common, and the caller tries again.
            *link = Link { purpose, relay: relay.ok() };
        }
        link.purpose == purpose && link.relay.is_some()
    }

    /// Returns the ports of the servers that our own commands run.
    pub fn own_ports(&self) -> BTreeSet<u16> {
        let links = self.links.lock();
        links.iter().filter(|(_, link)| link.purpose != Purpose::AllowedService).map(|(port, _)| *port).collect()
    }

    /// Sets the ports of the user's services that the sandbox may reach.
    pub fn allow(&self, ports: &[u16]) {
        *self.allowed_ports.lock() = ports.to_vec();
        self.links.lock().retain(|port, link| link.purpose != Purpose::AllowedService || ports.contains(port));
        self.follow_allowed_services();
    }

    /// Opens an allowed port only while its service is up. Otherwise a command finds the port closed and free to use,
    /// as it would in the user's shell.
    pub(super) fn follow_allowed_services(&self) {
        let allowed = self.allowed_ports.lock().clone();
        if allowed.is_empty() {
            return;
        }
        let listening = host_ports();
        let own_ports = self.own_ports();
        for port in allowed.into_iter().filter(|port| !own_ports.contains(port)) {
            let service = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
            // Docker and WSL can serve a port through the firewall alone, so an unlisted port is tried as well.
            if listening.contains(&port) || TcpStream::connect_timeout(&service, MAX_PROBE_WAIT).is_ok() {
                self.link(service, Purpose::AllowedService);
            } else {
                self.unlink(port);
            }
        }
    }
}
