//! Finds and signals the processes that a command has started.

use std::fs;
use std::path::Path;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

struct Process {
    pid: Pid,
    parent: Pid,
}

/// Signals every descendant of this process. Without `/proc`, it signals the process group of `shell`.
pub fn signal_descendants(shell: Pid, signal: Signal) {
    // A signal fails only if its process has ended meanwhile.
    let processes = all_processes();
    if processes.is_empty() {
        _ = killpg(shell, signal);
    }
    let mut parents = vec![Pid::this()];
    while let Some(parent) = parents.pop() {
        for child in processes.iter().filter(|process| process.parent == parent) {
            _ = kill(child.pid, signal);
            parents.push(child.pid);
        }
    }
}

fn all_processes() -> Vec<Process> {
    let Ok(entries) = fs::read_dir("/proc") else { return Vec::new() };
    entries.flatten().filter_map(|entry| read_process(&entry.path())).collect()
}

fn read_process(folder: &Path) -> Option<Process> {
    let pid = folder.file_name()?.to_str()?.parse().ok()?;
    let stat = fs::read(folder.join("stat")).ok()?;
    // The line reads `pid (name) state parent …`, and the name may contain anything.
    let parent = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
    Some(Process { pid: Pid::from_raw(pid), parent: Pid::from_raw(parent) })
}
