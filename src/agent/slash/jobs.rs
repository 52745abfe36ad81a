//! `/jobs` lists and stops the background commands. Showing a command's whole output is here too.

use tokio_util::sync::CancellationToken;

use crate::protocol::{CallId, Event, Level};
use crate::runtime::Services;
use crate::text;

pub async fn manage(services: Services) {
    let Services { events, prompter, .. } = &services;
    let jobs = services.jobs.in_background();
    if jobs.is_empty() {
        return events.notify(Level::Info, "Nothing is running in the background.");
    }
    // This runs beside any turn, so interrupting the turn does not close it.
    let never = CancellationToken::new();
    let labels: Vec<String> = jobs
        .iter()
        .map(|(_, job)| format!("{}  ({})", text::fit(&job.command, 80), text::duration(job.started.elapsed())))
        .collect();
    let Some(chosen) = prompter.choose("Background commands", "", &labels, &never).await else { return };
    let (id, job) = &jobs[chosen];
    match prompter.choose("Background command", &job.command, &["Show its output", "Stop it"], &never).await {
        Some(0) => show_output(&services, *id),
        Some(_) => {
            job.stop().await;
            events.notify(Level::Info, format!("Stopped `{}`.", text::fit(&job.command, 80)));
        }
        None => {}
    }
}

pub fn show_output(services: &Services, id: CallId) {
    let Some(output) = services.jobs.stored_output(id) else {
        return services.events.notify(Level::Info, "That command has no stored output.");
    };
    services
        .events
        .show(Event::ShowText { title: format!("Full output ({})", output.state), text: output.text.to_string() });
}
