//! The session's running commands, and the stored output of all its commands.

mod foreground;
mod news;

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::foreground::Foreground;
use self::news::{JobNews, MAX_ANNOUNCED_SERVERS};
use super::{EventSink, StatusLine};
use crate::config::{Rules, write_private};
use crate::exec::{Job, JobRunner};
use crate::logging::LogError;
use crate::protocol::{CallId, Level};
use crate::text;
use crate::text::redact::Redactor;

/// How often a background job is looked at for something to tell the user.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// Finds commands by the id of their call.
#[derive(Clone)]
pub struct Jobs {
    runner: Arc<JobRunner>,
    events: EventSink,
    status: StatusLine,
    redactor: Redactor,
    news: Arc<Mutex<JobNews>>,
    foreground: Foreground,
}

/// All that a command has printed so far.
pub struct StoredOutput {
    pub text: Arc<String>,
    /// Says in a few words whether the command still runs, or how it ended.
    pub state: String,
}

impl Jobs {
    pub fn new(runner: Arc<JobRunner>, events: EventSink, status: StatusLine, redactor: Redactor) -> Self {
        Self { runner, events, status, redactor, news: Arc::default(), foreground: Foreground::default() }
    }

    pub fn runner(&self) -> &Arc<JobRunner> {
        &self.runner
    }

    pub fn foreground(&self) -> &Foreground {
        &self.foreground
    }

    /// Starts the sandbox in the background, so that it is ready by the time that the model wants it.
    pub fn warm_up(&self, rules: Rules) {
        let runner = self.runner.clone();
        tokio::spawn(async move { runner.prepare(&rules).await });
    }

    pub fn output_file(&self, id: CallId) -> PathBuf {
        output_file(&self.events.session_folder(), id)
    }

    /// Stores a tool's result, so that the user can open its row. A call that has stored its own output keeps that.
    pub fn store_result(&self, id: CallId, result: &str) {
        let file = self.output_file(id);
        if !file.exists() {
            write_private(&file, self.redactor.mask(result).as_bytes()).log_error("cannot store a tool's result");
        }
    }

    /// Returns the whole lines within the last `max_bytes` of a stored output, without reading the rest.
    pub fn stored_tail(&self, id: CallId, max_bytes: usize) -> Option<String> {
        // A command that printed nothing has no file.
        let mut file = std::fs::File::open(self.output_file(id)).ok()?;
        let mut end = Vec::new();
        let start = file.metadata().ok()?.len().saturating_sub(2 * max_bytes as u64);
        file.seek(SeekFrom::Start(start))
            .and_then(|_| file.read_to_end(&mut end))
            .log_error("cannot read an output")?;
        Some(text::tail(&String::from_utf8_lossy(&end), max_bytes).to_owned())
    }

    /// Returns `None` if the call with this id has stored no output.
    pub fn stored_output(&self, id: CallId) -> Option<StoredOutput> {
        let Some(job) = self.runner.job(id) else {
            let text = std::fs::read_to_string(self.output_file(id)).ok()?;
            return Some(StoredOutput { text: Arc::new(text), state: "ended".to_owned() });
        };
        let state = match job.exit_reason() {
            _ if job.was_stopped() && job.is_in_background() && !job.is_alive() => "stopped".to_owned(),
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

    /// Lets a job go on, and follows it until it ends. Returns what to tell the model about its servers.
    pub fn move_to_background(&self, id: CallId, job: Arc<Job>) -> String {
        job.move_to_background();
        let mut servers = job.servers();
        servers.truncate(MAX_ANNOUNCED_SERVERS);
        let command = self.redactor.mask(&job.command);
        self.news.lock().follow(id, job.clone(), &command, &servers, &self.events.session_folder());
        self.status.publish();
        tokio::spawn(self.clone().keep_user_informed(job.clone()));
        servers.into_iter().map(|server| format!(" It {}.", news::describe_server(server))).collect()
    }

    /// Shows the job's addresses, a service that it was refused, and its end.
    async fn keep_user_informed(self, job: Arc<Job>) {
        let name = format!("`{}`", text::fit(&self.redactor.mask(&job.command), 80));
        let mut shown_servers = BTreeSet::new();
        let mut has_shown_denial = false;
        while tokio::time::timeout(LOOK_INTERVAL, job.wait_for_all_processes()).await.is_err() {
            for server in job.servers() {
                if shown_servers.len() < MAX_ANNOUNCED_SERVERS && shown_servers.insert(server) {
                    let level = if server.is_reachable { Level::Info } else { Level::Warning };
                    self.events.notify(level, format!("{name} {}", news::describe_server(server)));
                }
            }
            if !has_shown_denial && let Some(denial) = news::service_denial(&job) {
                has_shown_denial = true;
                self.events.notify(Level::Warning, format!("{name}: {}. /jobs can open it.", denial.describe()));
            }
        }
        if !job.was_stopped() {
            let ending = match job.exit_reason() {
                Some(reason) if !job.outlived_its_shell() => format!(" with {}", reason.describe()),
                _ => String::new(),
            };
            self.events.notify(Level::Info, format!("The background command {name} has ended{ending}."));
        }
        self.status.publish();
    }

    /// Stops a job at the model's wish, if it is running.
    pub async fn stop(&self, id: CallId) {
        if let Some(job) = self.runner.job(id)
            && job.is_in_background()
            && job.is_alive()
        {
            job.stop().await;
            self.news.lock().forget(id);
        }
    }

    /// Returns notes for the model on what its background jobs have done since it was last told.
    pub fn take_news(&self) -> Vec<String> {
        self.news.lock().take(&self.events.session_folder())
    }
}

/// Returns the file in a session's folder that holds a command's output.
pub fn output_file(session_folder: &Path, id: CallId) -> PathBuf {
    session_folder.join(format!("output-{id}.txt"))
}
