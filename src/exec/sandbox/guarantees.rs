//! What each kind of sandbox guarantees, as `doctor` prints it.

use super::SandboxKind;
use super::caches::Caches;

/// Returns each line with whether it holds. `shortfalls` say why stronger sandboxes are not available.
pub fn list(kind: SandboxKind, caches: &Caches, shortfalls: &[String]) -> Vec<(bool, String)> {
    let is_confined = kind != SandboxKind::None;
    let has_namespaces = kind == SandboxKind::Namespaces;
    let has_exact_rules = has_namespaces || kind == SandboxKind::Seatbelt;
    let guarantees = [
        (is_confined, "writes go only to the workspace, temp and build caches"),
        (is_confined, "credential folders and this program's state cannot be read"),
        (is_confined, "no network, and none of the host's Unix sockets"),
        (has_exact_rules, "git's hooks and config, and .coder, are read-only"),
        (has_exact_rules, "commands can serve and reach each other on loopback"),
        (has_namespaces && caches.are_all_layered(), "build caches are written to a layer private to this workspace"),
        (has_namespaces, "commands cannot see other processes"),
        (has_namespaces, "private views, for testing diffs before approval and finding old failures"),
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
