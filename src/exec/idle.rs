//! Measures for how long a job has done nothing.

use std::time::{Duration, Instant};

use super::Job;

/// A waiting server or watcher still wakes now and then. This is 5% of one processor.
const MAX_IDLE_TICKS_A_SECOND: f64 = 5.0;

/// Compares a job's output and processor time from one look to the next.
pub struct IdleMeter<'a> {
    job: &'a Job,
    output_bytes: u64,
    cpu_ticks: u64,
    last_look: Instant,
    last_active: Instant,
}

impl<'a> IdleMeter<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self { job, output_bytes: 0, cpu_ticks: 0, last_look: job.started, last_active: job.started }
    }

    /// Returns how long the job has neither printed nor computed. Call it about once a second.
    pub fn idle_time(&mut self) -> Duration {
        let output_bytes = self.job.output_bytes();
        let cpu_ticks = self.job.processes().cpu_ticks();
        let allowance = MAX_IDLE_TICKS_A_SECOND * self.last_look.elapsed().as_secs_f64();
        self.last_look = Instant::now();
        if output_bytes != self.output_bytes || cpu_ticks.abs_diff(self.cpu_ticks) as f64 > allowance {
            self.last_active = self.last_look;
        }
        self.output_bytes = output_bytes;
        self.cpu_ticks = cpu_ticks;
        self.last_look - self.last_active
    }
}
