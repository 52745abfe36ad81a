//! Judges a change that anyone made, for `coder-tui verify`. It has no model and no conversation, and keeps no session.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::turn::report_stop;
use super::verify::{Depth, Judge, Subject};
use crate::config::{Home, Settings, create_private_dir};
use crate::edit::{Content, WorkingChange};
use crate::llm::Client;
use crate::protocol::{Command, Connection, Event, Verdict};
use crate::runtime::{Runtime, RuntimeOptions, Services, TurnEnv, show_diffs};
use crate::store::Fact;

/// Sends the diffs, then the checks' progress, and last a report. An interrupt is the only command that it heeds.
pub fn start(settings: Settings, change: WorkingChange) -> Result<(Connection, JoinHandle<()>)> {
    let (commands, mut command_receiver) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::unbounded_channel();
    // The journal and the undo record go to a folder that is thrown away, so that `resume` and `undo` never find them.
    let state = &settings.launch.home.state;
    let scratch = create_private_dir(state)
        .and_then(|()| tempfile::TempDir::with_prefix_in("verify-", state))
        .with_context(|| format!("cannot write to {}; set CODER_TUI_HOME to a writable folder", state.display()))?;
    let settings = Arc::new(settings);
    let services = Services::open(&settings, &Home::at(scratch.path()), event_sender)?;

    let cancel = CancellationToken::new();
    let env = TurnEnv::new(&services, settings, cancel.clone());
    tokio::spawn(async move {
        while !matches!(command_receiver.recv().await, None | Some(Command::Interrupt | Command::Quit)) {}
        cancel.cancel();
    });
    let task = tokio::spawn(async move {
        judge(&services, env, change).await;
        services.close().await;
        drop(scratch);
    });
    Ok((Connection { commands, events }, task))
}

async fn judge(services: &Services, env: TurnEnv, change: WorkingChange) {
    let WorkingChange { edits: changes, left_out } = change;
    let settings = env.settings.clone();
    let events = &services.events;
    services.changes.begin_turn("verify", &env.cancel).await;
    events.show(Event::ShowDiff { title: String::new(), files: show_diffs(&env, &changes) });
    for sentence in left_out {
        events.add_fact(Fact::Risk(sentence));
    }
    let options = RuntimeOptions {
        env: env.clone(),
        client: Client::new(settings.endpoint.clone(), settings.stream_idle_timeout),
        bounds: Default::default(),
        required_checks: settings.checks.clone(),
        consent: Default::default(),
        known_files: Default::default(),
        latest_checks: Default::default(),
    };
    if changes.is_empty() && settings.checks.is_empty() {
        let explanation = "Nothing has changed. To judge commits too, name where they start with --base.".to_owned();
        events.add_fact(Fact::Validated { verdict: Verdict::NotRun, explanation, checks: Vec::new() });
    } else {
        services.jobs.runner().prepare(&settings.rules).await;
        let subject = Subject { changes, task: String::new(), planned_checks: Vec::new(), is_baseline_complete: true };
        Judge::new(&Runtime::new(services, options), Depth::CompleteInView).conclude(&subject).await;
    }
    for edit in
        services.changes.read(|log| log.turn_changes()).await.iter().filter(|edit| edit.before != Content::Absent)
    {
        let name = env.workspace.show(&edit.path);
        events.add_fact(Fact::Risk(format!(
            "{name} changed while a check ran in the workspace, as it could not run in a private view."
        )));
    }
    if let Err(stop) = env.ensure_not_cancelled() {
        report_stop(events, stop);
    }
    let mut report = events.report();
    report.session.clear();
    events.show(Event::TurnFinished(Box::new(report)));
}
