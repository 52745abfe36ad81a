//! Decides which addresses a command may reach: its own servers, and the ports that the user has opened.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::socket::{SockType, getsockopt, sockopt};
use parking_lot::Mutex;

use super::caller::Process;
use super::owners::Owners;
use super::{path_through, socket_table};
use crate::exec::sandbox::layout::Access;
use crate::exec::sandbox::{Profile, Refusal};
use crate::platform;

/// The C library tries the sockets here on its own, and does without them. That is no refusal to tell anyone of.
const OPTIONAL_SERVICES: [&str; 3] = ["/run/systemd", "/run/nscd", "/var/lib/sss"];

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Connect,
    Send,
}

/// An address that has been checked, in our own memory.
pub struct Destination {
    address: Vec<u8>,
    /// The socket file that the address leads to. It is held open, so that no rename can put another in its place.
    _file: Option<File>,
}

impl Destination {
    fn new(address: Vec<u8>) -> Self {
        Self { address, _file: None }
    }

    pub fn address(&self) -> &[u8] {
        &self.address
    }

    pub fn connect(&self, socket: &OwnedFd) -> io::Result<()> {
        // SAFETY: the pointer and the length are those of the address, which outlives the call.
        Errno::result(unsafe {
            libc::connect(socket.as_raw_fd(), self.address.as_ptr().cast(), self.address.len() as u32)
        })?;
        Ok(())
    }
}

pub struct Gate {
    has_network: bool,
    open_ports: Vec<u16>,
    /// A command's own socket files can lie only here.
    writable_folders: Vec<PathBuf>,
    owners: Owners,
    report: Box<dyn Fn(Refusal) + Send + Sync>,
    reported: Mutex<HashSet<Refusal>>,
}

impl Gate {
    pub fn new(profile: &Profile, report: Box<dyn Fn(Refusal) + Send + Sync>) -> Self {
        let writable = profile.layout.rules().iter().filter(|rule| rule.access == Access::Writable);
        Self {
            has_network: profile.network,
            open_ports: profile.open_ports.clone(),
            writable_folders: writable.map(|rule| rule.path.clone()).chain(["/dev/shm".into()]).collect(),
            // Another job's server runs the real tree's code, on which a test in a view must not pass.
            owners: if profile.view.is_some() { Owners::this_command() } else { Owners::all_confined_commands() },
            report,
            reported: Mutex::default(),
        }
    }

    pub fn has_network(&self) -> bool {
        self.has_network
    }

    pub fn owners(&self) -> &Owners {
        &self.owners
    }

    /// Returns the address to use in place of the command's, or the error that the command gets.
    pub fn admit(
        &self,
        caller: &Process,
        socket: &OwnedFd,
        address: Vec<u8>,
        purpose: Purpose,
    ) -> io::Result<Destination> {
        let (family, rest) = address.split_first_chunk().ok_or(Errno::EINVAL)?;
        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNIX if rest.first() == Some(&0) => self.admit_abstract(address),
            libc::AF_UNIX => {
                let path = rest.split(|byte| *byte == 0).next().unwrap_or_default();
                self.admit_file(&caller.locate(Path::new(OsStr::from_bytes(path))))
            }
            _ if self.has_network => Ok(Destination::new(address)),
            libc::AF_INET => self.admit_internet::<4>(socket, address, 4),
            libc::AF_INET6 => self.admit_internet::<16>(socket, address, 8),
            libc::AF_NETLINK => Ok(Destination::new(address)),
            // To `connect` this means "disconnect", but UDP would send to it as to an IPv4 address.
            libc::AF_UNSPEC if purpose == Purpose::Connect => Ok(Destination::new(address)),
            _ => Err(Errno::EAFNOSUPPORT.into()),
        }
    }

    /// The address holds the port in its third and fourth bytes, and the IP address in `BYTES` bytes from `start`.
    fn admit_internet<const BYTES: usize>(
        &self,
        socket: &OwnedFd,
        mut address: Vec<u8>,
        start: usize,
    ) -> io::Result<Destination>
    where
        IpAddr: From<[u8; BYTES]>,
    {
        let ip_bytes: &mut [u8; BYTES] =
            address.get_mut(start..).and_then(<[u8]>::first_chunk_mut).ok_or(Errno::EINVAL)?;
        let mut ip = IpAddr::from(*ip_bytes).to_canonical();
        if ip.is_unspecified() {
            // The kernel would choose an address of this machine. Setting one makes sure that it is the one checked.
            let localhost = if ip.is_ipv4() { Ipv4Addr::LOCALHOST.to_ipv6_mapped() } else { Ipv6Addr::LOCALHOST };
            ip_bytes.copy_from_slice(&localhost.octets()[16 - BYTES..]);
            ip = localhost.to_canonical();
        }
        if !ip.is_loopback() {
            return Err(self.refuse(Refusal::Network, Errno::ENETUNREACH));
        }
        let port = u16::from_be_bytes([address[2], address[3]]);
        if self.open_ports.contains(&port) {
            return Ok(Destination::new(address));
        }
        let is_tcp = getsockopt(socket, sockopt::SockType)? == SockType::Stream;
        let protocol = if is_tcp { libc::IPPROTO_TCP } else { libc::IPPROTO_UDP };
        let receivers = socket_table::internet_receivers(protocol, ip, port)?;
        if is_tcp && receivers.is_empty() {
            // The call is not tried, because a firewall rule may lead such a port to a container.
            return Err(Errno::ECONNREFUSED.into());
        }
        if self.owners.own_all(&receivers) {
            Ok(Destination::new(address))
        } else if is_tcp {
            Err(self.refuse(Refusal::LocalPort(port), Errno::ECONNREFUSED))
        } else {
            // This is nearly always a lookup at the machine's own name server.
            Err(self.refuse(Refusal::Network, Errno::ENETUNREACH))
        }
    }

    fn admit_abstract(&self, address: Vec<u8>) -> io::Result<Destination> {
        let name = &address[2..];
        let receivers = socket_table::abstract_receivers(name)?;
        if receivers.is_empty() {
            return Err(Errno::ECONNREFUSED.into());
        }
        if !self.owners.own_all(&receivers) {
            let shown = format!("@{}", String::from_utf8_lossy(&name[1..]).trim_end_matches('\0'));
            return Err(self.refuse(Refusal::Socket(shown.into()), Errno::EACCES));
        }
        Ok(Destination::new(address))
    }

    fn admit_file(&self, path: &Path) -> io::Result<Destination> {
        let file = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.file_type().is_socket() {
            return Err(Errno::ECONNREFUSED.into());
        }
        let path = platform::path_of(&file)?;
        if OPTIONAL_SERVICES.iter().any(|folder| path.starts_with(folder)) {
            return Err(Errno::ECONNREFUSED.into());
        }
        let receivers = socket_table::file_receivers(&metadata)?;
        if !self.writable_folders.iter().any(|folder| path.starts_with(folder)) || !self.owners.own_all(&receivers) {
            return Err(self.refuse(Refusal::Socket(path), Errno::EACCES));
        }
        if receivers.is_empty() {
            return Err(Errno::ECONNREFUSED.into());
        }
        let address = [&(libc::AF_UNIX as u16).to_ne_bytes(), path_through(&file).as_bytes()].concat();
        Ok(Destination { address, _file: Some(file) })
    }

    fn refuse(&self, refusal: Refusal, error: Errno) -> io::Error {
        // The lock is held during the report, so that no call returns before its refusal is on its way.
        let mut reported = self.reported.lock();
        if reported.insert(refusal.clone()) {
            (self.report)(refusal);
        }
        error.into()
    }
}
