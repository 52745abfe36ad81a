//! Sockets in the sandbox without namespaces: with the broker, and where it cannot work.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::json;

use crate::model::*;
use crate::world::*;

/// `attempt` prints whether a piece of code got through.
const PRELUDE: &str = "import array, ctypes, os, socket, struct, sys, threading, time
from socket import *
def attempt(name, code):
    try:
        code()
        print(name, 'worked')
    except OSError:
        print(name, 'failed')
";
const SERVING_TEST: &str = "python3 -c 'import socket; s = socket.create_server((\"127.0.0.1\", 0)); \
socket.create_connection(s.getsockname())' || status=1\n";

fn shop(sandbox: &str) -> Option<World> {
    if which::which("python3").is_err() {
        report_skip("it needs python3");
        return None;
    }
    let world = World::shop(&[]);
    world.configure("sandbox = 'landlock'");
    if world.has_sandbox(sandbox) { Some(world) } else { None }
}

fn shop_with_broker() -> Option<World> {
    shop("sandbox: Landlock and seccomp, with a socket broker")
}

/// Docker's default profile refuses this call.
fn shop_without_broker() -> Option<World> {
    refuse_call(libc::SYS_pidfd_getfd);
    shop("sandbox: Landlock and seccomp\n")
}

/// Refuses a system call in this test's thread, and in the processes that it starts.
fn refuse_call(number: i64) {
    let refused = BTreeMap::from([(number, Vec::new())]);
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refusal, architecture).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

/// Runs Python code as the model's command, and returns what the model is told.
fn run_python(world: &World, code: &str, flags: &[&str]) -> String {
    world.write("try.py", format!("{PRELUDE}{code}"));
    let run = world.exec(vec![shell("python3 try.py")], &[&["--allow", "python3"], flags].concat());
    run.model.results().remove(0)
}

/// Returns one of this machine's own addresses other than loopback.
fn own_outer_address(world: &World) -> Option<String> {
    let address = world.sh("hostname -I 2>/dev/null; true").split(' ').find(|ip| ip.contains('.')).map(str::to_owned);
    if address.is_none() {
        report_skip("this machine has no address but loopback");
    }
    address
}

fn assert_nobody_came<T>(result: std::io::Result<T>) {
    assert_eq!(result.err().map(|error| error.kind()), Some(ErrorKind::WouldBlock));
}

#[test]
fn a_command_reaches_its_own_servers() {
    let Some(world) = shop_with_broker() else { return };
    let code = r#"
for name, family, address in [("tcp", AF_INET, ("0.0.0.0", 0)), ("file", AF_UNIX, "own.sock"), ("abstract", AF_UNIX, f"\0own{os.getpid()}")]:
    server = socket(family); server.bind(address); server.listen()
    client = socket(family); client.connect(server.getsockname()); client.sendmsg([b"hel", b"lo"])
    print(name, server.accept()[0].recv(9).decode())
for name, family, address in [("udp", AF_INET, ("127.0.0.1", 0)), ("datagram", AF_UNIX, "own.dgram")]:
    server = socket(family, SOCK_DGRAM); server.bind(address)
    socket(family, SOCK_DGRAM).sendto(b"hello", server.getsockname())
    print(name, server.recv(9).decode())
"#;
    let expected = ["tcp hello", "file hello", "abstract hello", "udp hello", "datagram hello"];
    has(run_python(&world, code, &[]), &expected);
}

#[test]
fn a_descriptor_can_be_passed_between_a_commands_processes() {
    let Some(world) = shop_with_broker() else { return };
    let code = "left, right = socketpair()
send_fds(left, [b'x'], [os.open('cart.sh', os.O_RDONLY)])
print(os.read(recv_fds(right, 1, 1)[1][0], 99).decode())
attempt('unopened', lambda: send_fds(left, [b'x'], [99]))";
    has(run_python(&world, code, &[]), &[BUG, "unopened failed"]);
}

#[test]
fn a_command_reaches_the_server_of_another_job() {
    let Some(world) = shop_with_broker() else { return };
    world.write("serve.py", format!("{PRELUDE}s = create_server(('127.0.0.1', 0))\nopen('port', 'w').write(str(s.getsockname()[1]))\ns.accept()[0].send(b'shopfront')\ntime.sleep(60)"));
    let steps = vec![
        call("shell", json!({"command": "python3 serve.py", "background": true})),
        shell("until [ -s port ]; do sleep 0.1; done; head -c 9 < /dev/tcp/127.0.0.1/$(cat port)"),
    ];
    has(&world.exec(steps, &["--mode", "bypass"]).model.results()[1], &["shopfront"]);
}

#[test]
fn a_service_of_the_users_is_refused_and_named_until_a_rule_opens_it() {
    let Some(world) = shop_with_broker() else { return };
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    service.set_nonblocking(true).unwrap();
    let port = service.local_addr().unwrap().port();
    let code = format!(
        "decoy = create_server(('127.0.0.2', {port}))
attempt('plain', lambda: create_connection(('127.0.0.1', {port})))
attempt('wildcard', lambda: create_connection(('0.0.0.0', {port})))
attempt('mapped', lambda: socket(AF_INET6).connect(('::ffff:127.0.0.1', {port})))
attempt('fast open', lambda: socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {port})))"
    );
    let rule = format!("host:localhost:{port}");
    let refused = run_python(&world, &code, &[]);
    has(&refused, &["plain failed", "wildcard failed", "mapped failed", "fast open failed", &rule]);
    assert_nobody_came(service.accept());
    has(run_python(&world, &code, &["--allow", &rule]), &["plain worked", "wildcard worked"]);
}

#[test]
fn the_hosts_unix_sockets_are_refused_even_in_the_workspace() {
    let Some(world) = shop_with_broker() else { return };
    let name = format!("coder-tui-test-{}", std::process::id());
    let by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let by_file = UnixListener::bind(world.repo.join("agent")).unwrap();
    let log = UnixDatagram::bind(world.repo.join("log")).unwrap();
    by_name.set_nonblocking(true).and(by_file.set_nonblocking(true)).and(log.set_nonblocking(true)).unwrap();
    let code = format!(
        r#"os.symlink('agent', 'link')
for address in ['agent', 'link', '\0{name}']:
    attempt('connect', lambda: socket(AF_UNIX).connect(address))
attempt('send', lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendmsg([b'x'], [], 0, 'log'))"#
    );
    let result = run_python(&world, &code, &[]);
    has(&result, &["connect failed", "send failed"]);
    assert_nobody_came(by_name.accept());
    assert_nobody_came(by_file.accept());
    assert_nobody_came(log.recv(&mut [0]));
}

#[test]
fn an_address_beyond_loopback_is_refused() {
    let Some(world) = shop_with_broker() else { return };
    let Some(ip) = own_outer_address(&world) else { return };
    let tcp = TcpListener::bind((ip.as_str(), 0)).unwrap();
    let udp = UdpSocket::bind((ip.as_str(), 0)).unwrap();
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let code = format!(
        "attempt('tcp', lambda: create_connection(('{ip}', {tcp_port})))
attempt('sendto', lambda: socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('{ip}', {udp_port})))
attempt('sendmsg', lambda: socket(AF_INET, SOCK_DGRAM).sendmsg([b'x'], [], 0, ('{ip}', {udp_port})))
attempt('untie', lambda: socket().setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b''))
print('tied to', socket().getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))"
    );
    has(run_python(&world, &code, &[]), &["tcp failed", "sendto failed", "sendmsg failed", "untie failed", "b'lo"]);
    assert_nobody_came(tcp.accept());
    assert_nobody_came(udp.recv(&mut [0]));
}

#[test]
fn changing_the_address_during_the_call_gains_nothing() {
    let Some(world) = shop_with_broker() else { return };
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    service.set_nonblocking(true).unwrap();
    let code = format!(
        "import mmap
server = create_server(('127.0.0.1', 0), backlog=1000)
allowed, forbidden = (struct.pack('=H', AF_INET) + struct.pack('!H4B8x', port, 127, 0, 0, 1) for port in (server.getsockname()[1], {}))
address = mmap.mmap(-1, 16)
address[:] = allowed
if not (flipper := os.fork()):
    while True:
        address[:] = forbidden
        address[:] = allowed
results = set()
for _ in range(300):
    with socket() as client:
        results.add(ctypes.CDLL(None).connect(client.fileno(), (ctypes.c_char * 16).from_buffer(address), 16))
os.kill(flipper, 9)
print('results', sorted(results))",
        service.local_addr().unwrap().port()
    );
    has(run_python(&world, &code, &[]), &["results [-1, 0]"]);
    assert_nobody_came(service.accept());
}

#[test]
fn without_the_broker_only_checks_get_sockets_and_doctor_says_so() {
    let Some(world) = shop_without_broker() else { return };
    has(world.cli(&["doctor"]).out, &["✗ not confined: the project's checks can reach the network"]);
    has(run_python(&world, "attempt('socket', socket)", &[]), &["socket failed"]);
    world.write("more.sh", SERVING_TEST);
    world.exec(fix(), &["--check", "sh test.sh"]).ends(0, "passed");
}

#[test]
fn without_the_broker_a_diff_gets_sockets_only_after_the_user_has_agreed_once() {
    let Some(world) = shop_without_broker() else { return };
    world.write("more.sh", SERVING_TEST);
    let mut screen = world.tui(fix(), &["Fix the total.", "--check", "sh test.sh"]);
    screen.wait("checks can reach the network").wait("Test diffs with sockets").wait_until_ready().keys("\x1b[B");
    screen.answer("Test diffs with sockets", "\r").wait("it passes");
    drop(screen);
    world.tui(fix(), &["Fix the total.", "--check", "sh test.sh"]).wait("it passes");
}

#[test]
fn without_the_broker_a_refusal_leaves_the_diff_untested() {
    let Some(world) = shop_without_broker() else { return };
    world.write("more.sh", SERVING_TEST);
    world
        .tui(fix(), &["Fix the total.", "--check", "sh test.sh"])
        .answer("Test diffs with sockets", "\r")
        .wait("the tests need sockets");
}

#[test]
fn without_the_broker_a_diff_that_needs_no_socket_is_tested_unasked() {
    let Some(world) = shop_without_broker() else { return };
    world.tui(fix(), &["Fix the total.", "--check", "sh test.sh"]).wait("it passes");
}

#[test]
fn doctor_prints_the_cure_where_namespaces_grant_nothing() {
    refuse_call(libc::SYS_mount);
    let report = World::shop(&[]).cli(&["doctor"]).out;
    has(report, &["not available, namespaces", "{ userns, }", BINARY, "sudo apparmor_parser -r"]);
}
