//! Looks at, and signals, the processes that a command has started. Without `/proc`, it finds none.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

#[derive(Clone, Copy)]
struct Process {
    pid: Pid,
    parent: Pid,
    /// The processor time of the process and of the children that it has reaped, in hundredths of a second.
    cpu_ticks: u64,
}

/// The descendants of one process, at one moment.
pub struct ProcessTree(Vec<Process>);

impl ProcessTree {
    pub fn below(root: u32) -> Self {
        let processes = all_processes();
        let mut descendants = Vec::new();
        let mut parents = vec![Pid::from_raw(root as i32)];
        while let Some(parent) = parents.pop() {
            for child in processes.iter().filter(|process| process.parent == parent) {
                descendants.push(*child);
                parents.push(child.pid);
            }
        }
        Self(descendants)
    }

    #[cfg(target_os = "linux")]
    pub fn only(mut self, is_wanted: impl Fn(Pid) -> bool) -> Self {
        self.0.retain(|process| is_wanted(process.pid));
        self
    }

    pub fn cpu_ticks(&self) -> u64 {
        self.0.iter().map(|process| process.cpu_ticks).sum()
    }

    /// Returns the inode of each socket that one of the processes holds.
    pub fn socket_inodes(&self) -> BTreeSet<u64> {
        let inode = |file: &PathBuf| file.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok();
        self.open_files().iter().filter_map(inode).collect()
    }

    /// Says whether one of the processes has asked the kernel to report changes to files.
    pub fn watches_files(&self) -> bool {
        self.open_files().iter().any(|file| file.as_os_str() == "anon_inode:inotify")
    }

    fn open_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for process in &self.0 {
            let Ok(descriptors) = fs::read_dir(format!("/proc/{}/fd", process.pid)) else { continue };
            files.extend(descriptors.flatten().filter_map(|descriptor| descriptor.path().read_link().ok()));
        }
        files
    }
}

/// Signals every descendant of this process. If it finds none, it signals the process group of `shell`.
pub fn signal_descendants(shell: Pid, signal: Signal) {
    // A signal fails only if its process has ended meanwhile.
    let ProcessTree(descendants) = ProcessTree::below(std::process::id());
    if descendants.is_empty() {
        _ = killpg(shell, signal);
    }
    for process in descendants {
        _ = kill(process.pid, signal);
    }
}

/// Reads a numeric field of a process's or a thread's status.
#[cfg(target_os = "linux")]
pub fn status_number(process: Pid, field: &str) -> Option<i32> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?.trim().parse().ok()
}

fn all_processes() -> Vec<Process> {
    let Ok(entries) = fs::read_dir("/proc") else { return Vec::new() };
    entries.flatten().filter_map(|entry| read_process(&entry.path())).collect()
}

fn read_process(folder: &Path) -> Option<Process> {
    let pid = folder.file_name()?.to_str()?.parse().ok()?;
    let stat = fs::read(folder.join("stat")).ok()?;
    // The line reads `pid (name) state parent …`, and the name may contain anything.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some(Process {
        pid: Pid::from_raw(pid),
        parent: Pid::from_raw(fields.get(1)?.parse().ok()?),
        cpu_ticks: fields.get(11..15)?.iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum(),
    })
}
