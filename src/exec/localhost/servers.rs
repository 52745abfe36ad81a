//! Follows the servers that one job runs, however it started them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;

use super::Bridge;
use super::listeners::{self, Listener};
use crate::exec::process_tree::ProcessTree;

/// A TCP port on which one of a job's processes listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Server {
    pub port: u16,
    /// This is false if another program has the port on the user's side, so that their browser reaches that instead.
    pub is_reachable: bool,
}

/// The network that a job is on, as far as its servers are concerned.
#[derive(Clone)]
pub enum Side {
    /// It is on the sandbox's network, so its servers are published to the host.
    Sandbox(Arc<Bridge>),
    /// It is confined, but has the host's network. Its servers are shared with the sandbox.
    Host(Arc<Bridge>),
    /// Its servers are not relayed: there is only one network, or they would be a way out of the sandbox.
    Unbridged,
}

/// Finds a job's servers each time that it is polled, and relays them until it is dropped.
pub struct ServerWatch {
    supervisor_pid: u32,
    side: Side,
    /// The listeners of the whole network at the last poll.
    listeners: BTreeSet<Listener>,
    /// Whether those had just changed.
    was_changing: bool,
    addresses: BTreeMap<u16, SocketAddr>,
}

impl ServerWatch {
    pub fn new(supervisor_pid: u32, side: Side) -> Self {
        Self { supervisor_pid, side, listeners: BTreeSet::new(), was_changing: false, addresses: BTreeMap::new() }
    }

    /// Brings the relays up to date, and returns the job's servers.
    pub fn poll(&mut self) -> Vec<Server> {
        let listeners = listeners::seen_by(self.supervisor_pid);
        let is_changing = listeners != self.listeners;
        self.listeners = listeners;
        // Looking at processes is slow, so it is done only after a change. A second look catches one that was forking.
        if is_changing || self.was_changing {
            self.set_addresses(self.find_own_addresses());
        }
        self.was_changing = is_changing;

        let mut servers = Vec::new();
        for (port, address) in &self.addresses {
            let mut is_reachable = true;
            match &self.side {
                Side::Sandbox(bridge) => is_reachable = bridge.publish(*address),
                Side::Host(bridge) => bridge.share(*address),
                Side::Unbridged => {}
            }
            servers.push(Server { port: *port, is_reachable });
        }
        if let Side::Sandbox(bridge) = &self.side {
            bridge.follow_allowed_services();
        }
        servers
    }

    fn find_own_addresses(&self) -> BTreeMap<u16, SocketAddr> {
        let mut addresses = BTreeMap::new();
        if self.listeners.is_empty() {
            return addresses;
        }
        let own_sockets = ProcessTree::below(self.supervisor_pid).socket_inodes();
        for listener in self.listeners.iter().filter(|listener| own_sockets.contains(&listener.inode)) {
            addresses.entry(listener.address.port()).or_insert(listener.address);
        }
        addresses
    }

    fn set_addresses(&mut self, addresses: BTreeMap<u16, SocketAddr>) {
        if let Side::Sandbox(bridge) | Side::Host(bridge) = &self.side {
            for port in self.addresses.keys().filter(|port| !addresses.contains_key(port)) {
                bridge.unlink(*port);
            }
        }
        self.addresses = addresses;
    }
}

impl Drop for ServerWatch {
    fn drop(&mut self) {
        self.set_addresses(BTreeMap::new());
    }
}
