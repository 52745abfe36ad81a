//! Asks the kernel which sockets would receive what is sent to an address. Each is named by its inode.
//!
//! This uses the `sock_diag` netlink interface, because reading `/proc/net/tcp` for each connection is far too slow.

use std::fs::Metadata;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::fs::MetadataExt;

use nix::errno::Errno;

use super::new_socket;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NETLINK_HEADER_BYTES: usize = 16;
/// The kernel sends no larger batch of replies.
const MAX_BATCH_BYTES: usize = 32 << 10;
const LISTENING: u8 = 10;
const ALL_STATES: u32 = u32::MAX;

/// The size of `struct inet_diag_req_v2`, and where `struct inet_diag_msg` has its fields.
const INTERNET_REQUEST_BYTES: usize = 56;
const PORT_OFFSET: usize = 4;
const IP_OFFSET: usize = 8;
const INODE_OFFSET: usize = 68;

/// The sizes of `struct unix_diag_req` and `struct unix_diag_msg`, and the attributes that can follow the latter.
const UNIX_REQUEST_BYTES: usize = 24;
const UNIX_REPLY_BYTES: usize = 16;
const NAME_ATTRIBUTE: u16 = 0;
const FILE_ATTRIBUTE: u16 = 1;

/// Fails if this kernel cannot list sockets.
pub fn probe() -> io::Result<()> {
    internet_receivers(libc::IPPROTO_TCP, Ipv4Addr::LOCALHOST.into(), 1)?;
    unix_receivers(NAME_ATTRIBUTE)?;
    Ok(())
}

pub fn internet_receivers(protocol: i32, ip: IpAddr, port: u16) -> io::Result<Vec<u64>> {
    let states: u32 = if protocol == libc::IPPROTO_TCP { 1 << LISTENING } else { ALL_STATES };
    let mut inodes = Vec::new();
    // An IPv6 socket can take IPv4 connections too.
    let families: &[i32] = if ip.is_ipv4() { &[libc::AF_INET, libc::AF_INET6] } else { &[libc::AF_INET6] };
    for &family in families {
        let mut request = [[family as u8, protocol as u8, 0, 0], states.to_ne_bytes()].concat();
        request.extend(port.to_be_bytes());
        request.resize(INTERNET_REQUEST_BYTES, 0);
        for reply in dump(&request)? {
            let bound_to = match family {
                libc::AF_INET => IpAddr::from(field::<4>(&reply, IP_OFFSET)?),
                _ => Ipv6Addr::from(field::<16>(&reply, IP_OFFSET)?).to_canonical(),
            };
            if u16::from_be_bytes(field(&reply, PORT_OFFSET)?) == port && (bound_to == ip || bound_to.is_unspecified())
            {
                inodes.push(u32::from_ne_bytes(field(&reply, INODE_OFFSET)?).into());
            }
        }
    }
    Ok(inodes)
}

/// `name` begins with the zero byte that marks an abstract address.
pub fn abstract_receivers(name: &[u8]) -> io::Result<Vec<u64>> {
    let receivers = unix_receivers(NAME_ATTRIBUTE)?;
    Ok(receivers.iter().filter(|receiver| receiver.attribute == name).map(|receiver| receiver.inode).collect())
}

pub fn file_receivers(file: &Metadata) -> io::Result<Vec<u64>> {
    let device = (libc::major(file.dev()) << 20) | libc::minor(file.dev());
    let mut on_same_device = Vec::new();
    let mut on_any_device = Vec::new();
    for receiver in unix_receivers(FILE_ATTRIBUTE)? {
        if u32::from_ne_bytes(field(&receiver.attribute, 0)?) == file.ino() as u32 {
            on_any_device.push(receiver.inode);
            if u32::from_ne_bytes(field(&receiver.attribute, 4)?) == device {
                on_same_device.push(receiver.inode);
            }
        }
    }
    // On Btrfs and on overlays, a file's status names another device than this table does.
    Ok(if on_same_device.is_empty() { on_any_device } else { on_same_device })
}

struct UnixReceiver {
    inode: u64,
    attribute: Vec<u8>,
}

/// Lists the Unix sockets that listen or take datagrams, and that have the wanted attribute.
fn unix_receivers(wanted: u16) -> io::Result<Vec<UnixReceiver>> {
    let shown: u32 = 1 << wanted;
    let mut request = [[libc::AF_UNIX as u8, 0, 0, 0], ALL_STATES.to_ne_bytes(), [0; 4], shown.to_ne_bytes()].concat();
    request.resize(UNIX_REQUEST_BYTES, 0);
    let mut receivers = Vec::new();
    for reply in dump(&request)? {
        let [_, kind, state] = field(&reply, 0)?;
        let mut offset = UNIX_REPLY_BYTES;
        while offset < reply.len() && (state == LISTENING || i32::from(kind) == libc::SOCK_DGRAM) {
            // An attribute has a length and a type, of two bytes each, before its value.
            let length = usize::from(u16::from_ne_bytes(field(&reply, offset)?));
            let value = reply.get(offset + 4..offset + length).ok_or(Errno::EIO)?;
            if u16::from_ne_bytes(field(&reply, offset + 2)?) == wanted {
                let inode = u32::from_ne_bytes(field(&reply, 4)?).into();
                receivers.push(UnixReceiver { inode, attribute: value.to_vec() });
            }
            offset += length.next_multiple_of(4);
        }
    }
    Ok(receivers)
}

/// Sends a request, and returns the replies without their netlink headers.
fn dump(request: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    let socket = new_socket(libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_SOCK_DIAG)?;
    let length = (NETLINK_HEADER_BYTES + request.len()) as u32;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let header =
        [&length.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]].concat();
    nix::unistd::write(&socket, &[&header, request].concat())?;

    let mut replies = Vec::new();
    let mut batch = vec![0; MAX_BATCH_BYTES];
    loop {
        let received = nix::unistd::read(&socket, &mut batch)?;
        let mut offset = 0;
        while offset < received {
            let length = u32::from_ne_bytes(field(&batch, offset)?) as usize;
            let body = batch.get(offset + NETLINK_HEADER_BYTES..offset + length).ok_or(Errno::EIO)?;
            if u16::from_ne_bytes(field(&batch, offset + 4)?) != SOCK_DIAG_BY_FAMILY {
                // This is the end or an error. Both carry an error code, which is 0 for success.
                let code = i32::from_ne_bytes(field(body, 0)?);
                return if code < 0 { Err(io::Error::from_raw_os_error(-code)) } else { Ok(replies) };
            }
            replies.push(body.to_vec());
            offset += length.next_multiple_of(4);
        }
    }
}

fn field<const BYTES: usize>(bytes: &[u8], offset: usize) -> io::Result<[u8; BYTES]> {
    Ok(*bytes.get(offset..).and_then(<[u8]>::first_chunk).ok_or(Errno::EIO)?)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixListener;

    use super::*;

    fn inode(socket: &impl AsFd) -> u64 {
        nix::sys::stat::fstat(socket).unwrap().st_ino
    }

    #[test]
    fn a_listener_receives_only_at_the_address_that_it_is_bound_to() {
        let server = TcpListener::bind("127.0.0.2:0").unwrap();
        let port = server.local_addr().unwrap().port();
        let at = |ip: [u8; 4]| internet_receivers(libc::IPPROTO_TCP, ip.into(), port).unwrap();
        assert_eq!(at([127, 0, 0, 2]), [inode(&server)]);
        assert!(!at([127, 0, 0, 3]).contains(&inode(&server)));
    }

    #[test]
    fn a_udp_socket_is_found_by_its_port() {
        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        assert_eq!(internet_receivers(libc::IPPROTO_UDP, address.ip(), address.port()).unwrap(), [inode(&server)]);
    }

    #[test]
    fn a_unix_socket_is_found_by_its_file_after_a_rename() {
        let folder = tempfile::tempdir().unwrap();
        let server = UnixListener::bind(folder.path().join("old")).unwrap();
        std::fs::rename(folder.path().join("old"), folder.path().join("new")).unwrap();
        assert_eq!(file_receivers(&folder.path().join("new").metadata().unwrap()).unwrap(), [inode(&server)]);
    }
}
