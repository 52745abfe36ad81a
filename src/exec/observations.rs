//! What is learned about a job while it runs: the servers that it starts, and what the sandbox refuses it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::localhost::{Server, ServerWatch, Side};
use super::sandbox::{Diagnosis, Refusal, SandboxDenial};
use crate::text::pattern;

/// A job's servers are looked for often at first, because most start at once, and then less often.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// One job's servers and refusals.
pub struct Observations {
    side: Side,
    servers: Mutex<Vec<Server>>,
    /// This is `None` for a command that is not confined.
    diagnosis: Option<Mutex<Diagnosis>>,
    /// Whether another job has run on the sandbox's network meanwhile, so that a refusal may have been that job's.
    had_company: AtomicBool,
}

impl Observations {
    pub fn new(side: Side, diagnosis: Option<Diagnosis>) -> Self {
        Self { side, servers: Mutex::default(), diagnosis: diagnosis.map(Mutex::new), had_company: false.into() }
    }

    /// Notes that two jobs run at the same time.
    pub fn meet(&self, other: &Self) {
        if matches!((&self.side, &other.side), (Side::Sandbox(_), Side::Sandbox(_))) {
            self.had_company.store(true, Ordering::Relaxed);
            other.had_company.store(true, Ordering::Relaxed);
        }
    }

    /// Finds and relays the servers below the supervisor, until the future is dropped.
    pub async fn follow_servers(&self, supervisor_pid: u32) -> ! {
        let mut watch = ServerWatch::new(supervisor_pid, self.side.clone());
        let mut interval = FIRST_POLL_INTERVAL;
        loop {
            tokio::time::sleep(interval).await;
            interval = MAX_POLL_INTERVAL.min(interval.mul_f32(1.2));
            *self.servers.lock() = watch.poll();
            self.forget_own_ports();
        }
    }

    pub fn record(&self, refusal: Refusal) {
        if let Some(diagnosis) = &self.diagnosis {
            diagnosis.lock().record(refusal);
            self.forget_own_ports();
        }
    }

    /// A port that our own commands serve is no service of the user's, although the host has it open.
    fn forget_own_ports(&self) {
        if let (Some(diagnosis), Side::Sandbox(bridge)) = (&self.diagnosis, &self.side) {
            for port in bridge.own_ports() {
                diagnosis.lock().forget_port(port);
            }
        }
    }

    pub fn servers(&self) -> Vec<Server> {
        self.servers.lock().clone()
    }

    /// Returns the user's services that were refused while the job ran, to it or to a job beside it.
    pub fn refused_services(&self) -> Vec<u16> {
        self.diagnosis.as_ref().map(|diagnosis| diagnosis.lock().refused_services()).unwrap_or_default()
    }

    /// Says whether the job is known to have tried the network. With another job beside it, that cannot be known.
    pub fn tried_network(&self) -> bool {
        !self.had_company.load(Ordering::Relaxed)
            && self.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.lock().tried_network())
    }

    pub fn denial(&self, output: &str, has_failed: bool) -> Option<SandboxDenial> {
        let diagnosis = self.diagnosis.as_ref()?.lock();
        let mut ports = diagnosis.refused_services();
        if self.had_company.load(Ordering::Relaxed) {
            let complains = || pattern!(r"(?i-u)refused|(not|n't|unable to|failed to) connect").is_match(output);
            ports.retain(|port| output.contains(&format!(":{port}")) || complains());
        }
        if ports.is_empty() { diagnosis.find(output, has_failed) } else { Some(SandboxDenial::Services(ports)) }
    }
}
