//! What each kind of sandbox guarantees, and how to get a stronger one, as `doctor` prints it.

use super::SandboxKind;
use super::caches::Caches;

/// Returns each line with whether it holds. `shortfalls` say why stronger sandboxes are not available.
pub fn list(kind: SandboxKind, caches: &Caches, shortfalls: &[String]) -> Vec<(bool, String)> {
    let is_confined = kind != SandboxKind::None;
    let has_namespaces = kind == SandboxKind::Namespaces;
    let has_exact_rules = has_namespaces || kind == SandboxKind::Seatbelt;
    let network = match kind {
        SandboxKind::LandlockWithoutBroker => {
            "not confined: the project's checks can reach the network and the host's sockets; other commands cannot"
        }
        SandboxKind::Seatbelt => "not confined: commands can reach local services, though not the network",
        _ => "no network, and none of the host's services or Unix sockets",
    };
    let loopback = match kind {
        SandboxKind::LandlockWithoutBroker => "the project's checks can use loopback and Unix sockets",
        _ => "commands can serve and reach each other on loopback and Unix sockets",
    };
    let views = match kind {
        SandboxKind::Namespaces => {
            "private views (overlays), for testing diffs before approval and finding old failures"
        }
        SandboxKind::None => "private views, for testing diffs before approval and finding old failures",
        _ => "private views (copies), for testing diffs before approval and finding old failures",
    };
    let guarantees = [
        (is_confined, "writes go only to the workspace, temp and build caches"),
        (is_confined, "credential folders and this program's state cannot be read"),
        (is_confined && kind.open_to_checks().is_none(), network),
        (has_exact_rules, "git's hooks and config, and .coder, are read-only"),
        (is_confined, loopback),
        (has_namespaces && caches.are_all_layered(), "build caches are written to a layer private to this workspace"),
        (has_namespaces, "commands cannot see other processes"),
        (is_confined, views),
    ];

    let mut lines = vec![(is_confined, format!("sandbox: {}", kind.name()))];
    lines.extend(shortfalls.iter().map(|why| (false, format!("not available, {why}"))));
    lines.extend(guarantees.map(|(holds, guarantee)| (holds, guarantee.to_owned())));
    #[cfg(target_os = "linux")]
    {
        let version = super::linux::landlock::abi_version();
        lines.push((version > 0, format!("Landlock ABI {version}")));
    }
    lines
}
