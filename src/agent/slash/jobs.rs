//! `/jobs` lists and stops the background commands. Showing a command's whole output is here too.

use tokio_util::sync::CancellationToken;

use crate::config::RuleSource;
use crate::exec::{self, Job};
use crate::protocol::{CallId, Event, Level};
use crate::runtime::Services;
use crate::text;

pub async fn manage(services: Services) {
    let Services { events, prompter, permissions, .. } = &services;
    let jobs = services.jobs.in_background();
    if jobs.is_empty() {
        return events.notify(Level::Info, "Nothing is running in the background.");
    }
    // This runs beside any turn, so interrupting the turn does not close it.
    let never = CancellationToken::new();
    let labels: Vec<String> = jobs.iter().map(|(_, job)| label(job)).collect();
    let Some(chosen) = prompter.choose("Background commands", "", &labels, &never).await else { return };
    let (id, job) = &jobs[chosen];

    let mut ports = job.refused_services();
    ports.retain(|port| !exec::is_port_denied(&permissions.rules(), *port));
    let mut options = vec!["Show its output".to_owned(), "Stop it".to_owned()];
    options.extend(ports.iter().map(|port| format!("Open localhost:{port} to the sandbox for this session")));
    match prompter.choose("Background command", &job.command, &options, &never).await {
        Some(0) => show_output(&services, *id),
        Some(1) => {
            job.stop().await;
            events.notify(Level::Info, format!("Stopped `{}`.", text::fit(&job.command, 80)));
        }
        Some(option) => open_port(&services, ports[option - 2]).await,
        None => {}
    }
}

fn label(job: &Job) -> String {
    let mut facts = vec![text::duration(job.started.elapsed())];
    let reachable = job.servers().into_iter().filter(|server| server.is_reachable);
    facts.extend(reachable.map(|server| format!("http://localhost:{}", server.port)));
    format!("{}  ({})", text::fit(&job.command, 60), facts.join(", "))
}

async fn open_port(services: &Services, port: u16) {
    let rule = exec::host_rule(port);
    if let Err(error) = services.permissions.add_rule(&rule, true, RuleSource::Session) {
        return services.events.notify(Level::Warning, format!("The rule was not kept: {error:#}"));
    }
    services.jobs.runner().open_ports(&[port]).await;
    services.events.notify(Level::Info, format!("Allowed for this session: {rule}"));
}

pub fn send_output(services: &Services, id: CallId) {
    let text = services.jobs.stored_output(id).map(|output| output.text.to_string()).unwrap_or_default();
    services.events.show(Event::StoredOutput { id, text });
}

pub fn show_output(services: &Services, id: CallId) {
    let Some(output) = services.jobs.stored_output(id) else {
        return services.events.notify(Level::Info, "That call has no stored output.");
    };
    services
        .events
        .show(Event::ShowText { title: format!("Full output ({})", output.state), text: output.text.to_string() });
}
