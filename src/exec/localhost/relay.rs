//! Passes the connections to one port on to the same port in another network namespace.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::SocketSource;
use crate::logging::LogError;

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
const MAX_PENDING_CONNECTIONS: u32 = 1024;

/// One of the two networks that a relay joins.
#[derive(Clone)]
pub enum Network {
    Host,
    Sandbox(Arc<dyn SocketSource>),
}

impl Network {
    fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        match self {
            Self::Host if address.is_ipv4() => TcpSocket::new_v4(),
            Self::Host => TcpSocket::new_v6(),
            Self::Sandbox(source) => source.socket(address),
        }
    }

    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(MAX_PENDING_CONNECTIONS)
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.socket(address)?.connect(address).await
    }
}

/// Dropping a relay frees its port. Connections that are under way last until one of their ends closes.
pub struct Relay {
    _accept_loops: JoinSet<()>,
}

impl Relay {
    /// Listens in `from`, on loopback alone, for a server at `server` in `to`.
    ///
    /// It listens on both IPv4 and IPv6, because `localhost` may mean either. It fails if the port is taken on one.
    pub fn start(from: &Network, to: &Network, server: SocketAddr) -> io::Result<Self> {
        let mut listeners = Vec::new();
        let mut last_error = None;
        for address in addresses_for(server) {
            match from.listen(address) {
                Ok(listener) => listeners.push(listener),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
                // Many machines have no IPv6.
                Err(error) => last_error = Some(error),
            }
        }
        if listeners.is_empty()
            && let Some(error) = last_error
        {
            return Err(error);
        }
        let mut accept_loops = JoinSet::new();
        for listener in listeners {
            accept_loops.spawn(accept_all(listener, to.clone(), server));
        }
        Ok(Self { _accept_loops: accept_loops })
    }
}

/// Returns the server's own address, and then the other addresses that `localhost` stands for.
fn addresses_for(server: SocketAddr) -> impl Iterator<Item = SocketAddr> {
    let others = LOOPBACK.into_iter().filter(move |ip| *ip != server.ip());
    std::iter::once(server).chain(others.map(move |ip| SocketAddr::new(ip, server.port())))
}

async fn accept_all(listener: TcpListener, to: Network, server: SocketAddr) {
    loop {
        match listener.accept().await.log_error("cannot accept a connection for the sandbox") {
            Some((client, _)) => _ = tokio::spawn(relay(client, to.clone(), server)),
            // The usual cause is a lack of file descriptors, which takes a moment to pass.
            None => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}

async fn relay(mut client: TcpStream, to: Network, server: SocketAddr) -> io::Result<()> {
    for address in addresses_for(server) {
        if let Ok(mut upstream) = to.connect(address).await {
            // Each end has already chosen when to send, so holding small packets back would only add delay.
            client.set_nodelay(true)?;
            upstream.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut upstream).await?;
            break;
        }
    }
    Ok(())
}
