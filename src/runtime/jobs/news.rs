//! Keeps the model's picture of its background jobs true, also when a session is resumed.
//!
//! Each job has a marker file in the session's folder until the model has been told of its end. A marker without a job
//! means that the program ended first, however it ended.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::write_private;
use crate::exec::{Job, SandboxDenial, Server};
use crate::logging::LogError;
use crate::protocol::CallId;
use crate::text;
use crate::workspace::entries;

const MAX_COMMAND_CHARS: usize = 200;
const MAX_LAST_OUTPUT_BYTES: usize = 600;
/// A test run opens ports by the hundred, and nobody needs to hear of each.
pub const MAX_ANNOUNCED_SERVERS: usize = 5;

/// What the model has been told about each background job.
#[derive(Default)]
pub struct JobNews {
    followed: Vec<Followed>,
    /// The session whose markers have been read.
    session_folder: PathBuf,
}

struct Followed {
    id: CallId,
    job: Arc<Job>,
    /// The command, shortened and with secrets masked.
    command: String,
    marker: PathBuf,
    told_servers: BTreeSet<Server>,
    told_of_denial: bool,
}

impl JobNews {
    /// Starts to follow a job. The model is about to be told of `servers`. `command` must have its secrets masked.
    pub fn follow(&mut self, id: CallId, job: Arc<Job>, command: &str, servers: &[Server], session_folder: &Path) {
        let command = text::fit(command, MAX_COMMAND_CHARS);
        let marker = session_folder.join(format!("running-{id}.txt"));
        write_private(&marker, command.as_bytes()).log_error("cannot record a background job");
        let told_of_denial = !job.refused_services().is_empty();
        let told_servers = servers.iter().copied().collect();
        self.followed.push(Followed { id, job, command, marker, told_servers, told_of_denial });
    }

    /// Stops following a job whose end the model has seen for itself.
    pub fn forget(&mut self, id: CallId) {
        for followed in self.followed.extract_if(.., |followed| followed.id == id) {
            remove_marker(&followed.marker);
        }
    }

    /// Returns a note on each thing that has happened since the last call.
    pub fn take(&mut self, session_folder: &Path) -> Vec<String> {
        let mut notes = Vec::new();
        if self.session_folder != session_folder {
            session_folder.clone_into(&mut self.session_folder);
            notes = self.take_notes_on_lost_jobs();
        }
        for ended in self.followed.extract_if(.., |followed| !followed.job.is_alive()) {
            // The marker of another session stays, as that conversation has not been told.
            if ended.marker.starts_with(session_folder) {
                remove_marker(&ended.marker);
                notes.push(ended.describe_end());
            }
        }
        for followed in &mut self.followed {
            notes.extend(followed.take_notes());
        }
        notes
    }

    fn take_notes_on_lost_jobs(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for path in entries(&self.session_folder) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(id) = name.strip_prefix("running-").and_then(|rest| rest.strip_suffix(".txt"))
                && !self.followed.iter().any(|followed| followed.marker == path)
            {
                let command = text::read(&path).log_error("cannot read a job's marker").unwrap_or_default();
                notes.push(format!(
                    "Background job {id} (`{command}`) is not running: it ended when this session was last closed. \
                     Start it again if you need it."
                ));
                remove_marker(&path);
            }
        }
        notes
    }
}

impl Followed {
    fn name(&self) -> String {
        format!("Background job {} (`{}`)", self.id, self.command)
    }

    fn take_notes(&mut self) -> Vec<String> {
        let mut notes = Vec::new();
        for server in self.job.servers() {
            if self.told_servers.len() < MAX_ANNOUNCED_SERVERS && self.told_servers.insert(server) {
                notes.push(format!("{} {}.", self.name(), describe_server(server)));
            }
        }
        if !self.told_of_denial
            && let Some(denial) = service_denial(&self.job)
        {
            self.told_of_denial = true;
            notes.push(format!("{} was held back. {}", self.name(), denial.note_for_model()));
        }
        notes
    }

    fn describe_end(&self) -> String {
        let mut note = match self.job.exit_reason() {
            _ if self.job.was_stopped() => return format!("{} was stopped by the user.", self.name()),
            None => format!("{} has ended.", self.name()),
            Some(reason) if self.job.outlived_its_shell() => {
                format!("{} has no process left; its shell ended earlier with {}.", self.name(), reason.describe())
            }
            Some(reason) => format!("{} has ended with {}.", self.name(), reason.describe()),
        };
        let tail = self.job.tail();
        if !tail.trim().is_empty() {
            note += &format!(" Its output ends:\n{}", text::tail(&tail, MAX_LAST_OUTPUT_BYTES).trim_end());
        }
        if let Some(denial) = self.job.sandbox_denial() {
            note += &format!("\n{}", denial.note_for_model());
        }
        note
    }
}

/// Says where a server listens, as the rest of a sentence about its job.
pub fn describe_server(server: Server) -> String {
    let port = server.port;
    if server.is_reachable {
        format!("listens on http://localhost:{port}")
    } else {
        format!("listens on port {port}, but only inside the sandbox: another program has that port on this machine")
    }
}

/// Returns the denial if the sandbox has refused the job one of the user's services.
pub fn service_denial(job: &Job) -> Option<SandboxDenial> {
    if job.refused_services().is_empty() {
        return None;
    }
    job.sandbox_denial().filter(SandboxDenial::is_certain)
}

fn remove_marker(marker: &Path) {
    fs::remove_file(marker).log_error("cannot remove a job's marker");
}
