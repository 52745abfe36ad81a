//! Background commands and stored output.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::desk::Desk;
use crate::protocol::{CallId, Event, Level};
use crate::text;

pub fn output_file(desk: &Desk, id: CallId) -> PathBuf {
    desk.journal.lock().folder.join(format!("output-{id}.txt"))
}

/// The output so far, and the command's state.
pub fn stored_output(desk: &Desk, id: CallId) -> Option<(Arc<String>, String)> {
    match desk.runner.job(id) {
        Some(job) => Some((
            job.output(),
            job.ending().filter(|_| !job.is_alive()).map_or("still running".to_owned(), |ending| ending.describe()),
        )),
        None => Some((Arc::new(std::fs::read_to_string(output_file(desk, id)).ok()?), "ended".to_owned())),
    }
}

pub fn show_output(desk: &Desk, id: CallId) {
    match stored_output(desk, id) {
        Some((output, state)) => {
            desk.show(Event::ShowText { title: format!("Full output ({state})"), text: output.to_string() })
        }
        None => desk.notify(Level::Info, "That command has no stored output."),
    }
}

pub async fn manage(desk: Arc<Desk>) {
    let (mut jobs, never) = (desk.runner.running(), CancellationToken::new());
    jobs.retain(|(_, job)| job.is_in_background());
    if jobs.is_empty() {
        return desk.notify(Level::Info, "Nothing is running in the background.");
    }
    let labels: Vec<String> = jobs
        .iter()
        .map(|(_, job)| format!("{}  ({})", text::fit(&job.command, 80), text::duration(job.started.elapsed())))
        .collect();
    let labels: Vec<&str> = labels.iter().map(String::as_str).collect();
    let Some((id, job)) =
        desk.choose("Background commands", "", &labels, &never).await.and_then(|chosen| jobs.get(chosen))
    else {
        return;
    };
    match desk.choose("Background command", &job.command, &["Show its output", "Stop it"], &never).await {
        Some(0) => show_output(&desk, *id),
        Some(_) => {
            job.stop().await;
            desk.notify(Level::Info, format!("Stopped `{}`.", text::fit(&job.command, 80)));
        }
        None => {}
    }
}
