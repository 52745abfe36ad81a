//! `exec --attempts`: to the front end it is one session, whose one turn lands the best of several attempts.

use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::folder::{Keep, Record};
use super::race::{self, Standings};
use super::request::SpawnRequest;
use super::task::{Surroundings, Task};
use crate::agent::{self, Host};
use crate::config::Settings;
use crate::logging::LogError;
use crate::protocol::{Command, Connection, Event, Level, MergeOutcome, Report, Status, StopReason, Usage};
use crate::text;
use crate::validate::report;

const MAX_TITLE_COLUMNS: usize = 160;

/// The session of the user's own workspace, in which the winner lands.
struct Landing {
    connection: Connection,
    front_end: mpsc::UnboundedSender<Event>,
}

/// Starts `count` attempts at `message`. Of the front end's commands it heeds only those that interrupt.
pub fn start(settings: Settings, message: &str, count: u8) -> Result<(Connection, JoinHandle<()>)> {
    ensure!(settings.copy.is_none(), "a task cannot start attempts of its own");
    // The landing only judges. A repair there would be an attempt that nothing has chosen.
    let own_settings = Settings { max_iterations: 0, asks_for_lessons: false, ..settings.clone() };
    let (connection, session, host) = agent::start_host(own_settings, None)?;
    let message = host.services().redactor.mask(message).into_owned();
    let mut attempts = Vec::new();
    for name in (SpawnRequest { message: message.clone(), attempts: count }).names(&[]) {
        let record = Record::new(name, &settings.root, &message, Keep::WhileRunning);
        attempts.push(Task::create(&settings.launch.home, record)?);
    }

    let (commands, mut command_receiver) = mpsc::unbounded_channel();
    let (front_end, events) = mpsc::unbounded_channel();
    let cancel = CancellationToken::new();
    let on_interrupt = cancel.clone();
    tokio::spawn(async move {
        while !matches!(command_receiver.recv().await, None | Some(Command::Interrupt | Command::Quit)) {}
        on_interrupt.cancel();
    });
    let task = tokio::spawn(async move {
        let mut landing = Landing { connection, front_end };
        let report = landing.race_and_land(&attempts, host, settings, message, &cancel).await;
        landing.show(Event::TurnFinished(Box::new(report)));
        drop(landing);
        session.await.log_error("the session crashed");
    });
    Ok((Connection { commands, events }, task))
}

impl Landing {
    fn show(&self, event: Event) {
        // If the front end has gone, the work is being stopped already.
        _ = self.front_end.send(event);
    }

    async fn race_and_land(
        &mut self,
        attempts: &[Task],
        host: Host,
        settings: Settings,
        message: String,
        cancel: &CancellationToken,
    ) -> Report {
        self.show(Event::TurnStarted);
        let risk = host.lack_of_sandbox().await;
        let front_end = self.front_end.clone();
        let observer = Arc::new(move |task: &Task, event: Event| {
            if let Some(notice) = progress(task, &event) {
                _ = front_end.send(notice);
            }
        });
        let standings = race::run(attempts, Surroundings { host, settings, observer }, |_| {}, cancel).await;
        let mut unwanted: Vec<&Task> = standings.discarded().into_iter().map(|entry| &entry.task).collect();
        let mut report = match standings.winner() {
            Some(winner) => {
                self.show(Event::Notice(Level::Info, format!("Landing {}.", label(&winner.task))));
                let (request, mut outcome) = winner.task.merge_request(message);
                let landed = self.run_turn(Command::Merge(request), cancel).await;
                if outcome.try_recv() == Ok(MergeOutcome::Merged) {
                    unwanted.push(&winner.task);
                }
                with_winners_work(landed, winner.report.clone().unwrap_or_default())
            }
            None => without_winner(&standings, cancel),
        };
        for task in attempts {
            if unwanted.iter().any(|other| other.name() == task.name()) {
                task.remove().await.log_error("cannot remove an attempt");
            } else {
                task.update(|record| record.keep = Keep::ForAWeek);
            }
        }
        report.risks.extend(risk);
        report.attempts = standings.reports();
        report.usage = Usage::default();
        for entry in standings.entries() {
            report.usage.add(entry.usage());
        }
        report
    }

    /// Passes on the events of one turn, and returns its report.
    async fn run_turn(&mut self, command: Command, cancel: &CancellationToken) -> Report {
        // If the session has gone, so have its events, which the loop sees.
        _ = self.connection.commands.send(command);
        let mut is_interrupted = false;
        loop {
            tokio::select! {
                event = self.connection.events.recv() => match event {
                    Some(Event::TurnFinished(report)) => return *report,
                    Some(Event::TurnStarted) => {}
                    Some(Event::Unsent(_)) | None => break,
                    Some(event) => self.show(event),
                },
                () = cancel.cancelled(), if !is_interrupted => {
                    is_interrupted = true;
                    _ = self.connection.commands.send(Command::Interrupt);
                }
            }
        }
        let blockers = vec!["The winner did not land, as the work was cut off.".to_owned()];
        Report { status: Status::Blocked, blockers, ..report::of_turn("", &[]) }
    }
}

/// Adds how the work was done to the report of its landing, whose verdict is the one for the user's tree.
fn with_winners_work(mut landed: Report, winner: Report) -> Report {
    landed.commands_run.splice(0..0, winner.commands_run);
    landed.refused.extend(winner.refused);
    landed.repair_attempts = winner.repair_attempts;
    landed.proposed_patches = winner.proposed_patches;
    landed.provider_failed |= winner.provider_failed;
    landed.stop_reason = landed.stop_reason.or(winner.stop_reason);
    for blocker in winner.blockers {
        if !landed.blockers.contains(&blocker) {
            landed.blockers.push(blocker);
        }
    }
    if landed.status == Status::Completed {
        landed.status = winner.status;
    }
    landed
}

/// Returns the report of the attempt that came nearest, as that of a turn that changed nothing.
fn without_winner(standings: &Standings, cancel: &CancellationToken) -> Report {
    let best = standings.best();
    let mut report = best.report.clone().unwrap_or_else(|| report::of_turn("", &[]));
    report.status = Status::Failed;
    report.files_changed.clear();
    let why = match &best.error {
        Some(error) => format!("Nothing landed: {error}."),
        None if cancel.is_cancelled() => {
            report.stop_reason = Some(StopReason::Interrupted);
            "Nothing landed, as the attempts were interrupted. Each can be resumed.".to_owned()
        }
        None => format!("Nothing landed, as no attempt passed. This is {}; each can be resumed.", label(&best.task)),
    };
    report.blockers.insert(0, why);
    report
}

/// Names an attempt by its number.
fn label(task: &Task) -> String {
    format!("attempt {}", task.name().rsplit('.').next().unwrap_or_default())
}

/// Returns a notice of an attempt's event, if it is worth one.
fn progress(task: &Task, event: &Event) -> Option<Event> {
    let (level, news) = match event {
        Event::CallStarted(call) => (Level::Info, text::fit(&call.title, MAX_TITLE_COLUMNS)),
        Event::Applied { call, .. } => (Level::Info, text::fit(&call.title, MAX_TITLE_COLUMNS)),
        Event::Retrying { reason, .. } => (Level::Warning, format!("{reason}; retrying")),
        Event::Notice(level, text) => (*level, text.clone()),
        Event::TurnFinished(report) => (Level::Info, report.headline()),
        _ => return None,
    };
    Some(Event::Notice(level, format!("[{}] {news}", label(task))))
}
