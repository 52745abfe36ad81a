//! The session's running commands, and the stored output of all its commands.

use std::path::PathBuf;
use std::sync::Arc;

use super::{EventSink, StatusLine};
use crate::config::Rules;
use crate::exec::{Job, JobRunner};
use crate::protocol::CallId;

/// Finds commands by the id of their call.
#[derive(Clone)]
pub struct Jobs {
    runner: Arc<JobRunner>,
    events: EventSink,
    status: StatusLine,
}

/// All that a command has printed so far.
pub struct StoredOutput {
    pub text: Arc<String>,
    /// Says in a few words whether the command still runs, or how it ended.
    pub state: String,
}

impl Jobs {
    pub fn new(runner: Arc<JobRunner>, events: EventSink, status: StatusLine) -> Self {
        Self { runner, events, status }
    }

    pub fn runner(&self) -> &Arc<JobRunner> {
        &self.runner
    }

    /// Starts the sandbox in the background, so that it is ready by the time that the model wants it.
    pub fn warm_up(&self, rules: Rules) {
        let runner = self.runner.clone();
        tokio::spawn(async move { runner.prepare(&rules).await });
    }

    pub fn output_file(&self, id: CallId) -> PathBuf {
        self.events.session_folder().join(format!("output-{id}.txt"))
    }

    /// Returns `None` if the call with this id has stored no output.
    pub fn stored_output(&self, id: CallId) -> Option<StoredOutput> {
        let Some(job) = self.runner.job(id) else {
            let text = std::fs::read_to_string(self.output_file(id)).ok()?;
            return Some(StoredOutput { text: Arc::new(text), state: "ended".to_owned() });
        };
        let state = match job.exit_reason() {
            Some(ending) if !job.is_alive() => ending.describe(),
            _ => "still running".to_owned(),
        };
        Some(StoredOutput { text: job.output(), state })
    }

    /// Returns the jobs that still run although nobody waits for them.
    pub fn in_background(&self) -> Vec<(CallId, Arc<Job>)> {
        let mut jobs = self.runner.running();
        jobs.retain(|(_, job)| job.is_in_background());
        jobs
    }

    /// Lets a job go on, and counts it in the status line until it ends.
    pub fn move_to_background(&self, job: Arc<Job>) {
        job.move_to_background();
        let status = self.status.clone();
        status.publish();
        tokio::spawn(async move {
            job.wait_for_all_processes().await;
            status.publish();
        });
    }
}
