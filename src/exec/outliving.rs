//! Lets background jobs outlive the program, as `exec --disposable` promises.
//!
//! A supervisor ends its command when its socket closes. One that has been sent a message first leaves it running.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Job, helper};
use crate::logging::LogError;

/// The program's side: each living job, with a socket to its supervisor.
#[derive(Default)]
pub struct Survivors(Mutex<Vec<(Weak<Job>, UnixStream)>>);

impl Survivors {
    pub fn add(&self, job: &Arc<Job>, socket: UnixStream) {
        let mut jobs = self.0.lock();
        jobs.retain(|(job, _)| job.upgrade().is_some_and(|job| job.is_alive()));
        jobs.push((Arc::downgrade(job), socket));
    }

    /// Returns whether the job will go on after the program has ended. From then on it cannot be stopped.
    pub fn leave_running(&self, job: &Arc<Job>) -> bool {
        let jobs = self.0.lock();
        let Some((_, socket)) = jobs.iter().find(|(other, _)| other.as_ptr() == Arc::as_ptr(job)) else { return false };
        helper::send(socket, &()).log_error("cannot leave a command running").is_some()
    }
}

/// The supervisor's side: a second reader of the command's output, as a write to a pipe without any would kill.
pub struct SpareReader(File);

impl SpareReader {
    /// Returns `None` on a system without `/proc`, where commands then end with the program.
    pub fn open() -> Option<Self> {
        File::open("/proc/self/fd/1").ok().map(Self)
    }

    /// Returns when the socket closes. If the message comes first, it discards the output until the supervisor exits.
    pub fn wait_for_close(mut self) {
        if helper::receive::<()>().is_ok() {
            // A pipe that cannot be read leaves nothing to do but to end the command.
            _ = io::copy(&mut self.0, &mut io::sink());
        }
    }
}
