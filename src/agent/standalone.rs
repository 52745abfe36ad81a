//! Judges changes without a model or a conversation, for `coder-tui verify` and for the features of a long project.

use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::turn::report_stop;
use super::verify::{Depth, Judge, Subject};
use crate::config::{Home, PrivateCopy, Settings, create_private_dir};
use crate::edit::{Content, WorkingChange};
use crate::exec::{JobRunner, ViewFile};
use crate::llm::Client;
use crate::logging::LogError;
use crate::protocol::{Command, Connection, Event, Report, Usage, Verdict};
use crate::runtime::{Manner, Runtime, RuntimeOptions, Services, TurnEnv, show_diffs};
use crate::store::Fact;
use crate::validate::{Check, CheckResult, CheckRunner, Purpose, Run, Selection};

/// A session that has no conversation and is not stored. A check runs once in it, for as long as no file changes.
pub struct Standalone {
    services: Services,
    env: TurnEnv,
    /// The journal and the undo record go to this folder, so that `resume` and `undo` never find them.
    _scratch: TempDir,
}

/// The report on a change, with the runs behind it.
pub struct Judgement {
    pub report: Report,
    pub results: Vec<CheckResult>,
}

impl Standalone {
    pub fn open(settings: Settings, outbox: mpsc::UnboundedSender<Event>, cancel: CancellationToken) -> Result<Self> {
        let state = settings.copy.as_ref().map_or(&*settings.launch.home.state, PrivateCopy::folder);
        let scratch = create_private_dir(state)
            .and_then(|()| TempDir::with_prefix_in("verify-", state))
            .with_context(|| format!("cannot write to {}; set CODER_TUI_HOME to a writable folder", state.display()))?;
        let settings = Arc::new(settings);
        let services = Services::open(&settings, &Home::at(scratch.path()), outbox)?;
        Ok(Self { env: TurnEnv::new(&services, settings, cancel), services, _scratch: scratch })
    }

    /// Prepares for commands. It must come before the first.
    pub async fn begin(&self) {
        self.services.changes.begin_turn("verify", &self.env.cancel).await;
        self.jobs().prepare(&self.env.settings.rules).await;
    }

    /// Starts commands in the sandbox that the checks use too.
    pub fn jobs(&self) -> &Arc<JobRunner> {
        self.services.jobs.runner()
    }

    /// Reaches the verdict from the given checks. The subject's task and the user's checks count as the user's word.
    pub async fn judge(&self, subject: &Subject, selection: Selection, depth: Depth) -> Judgement {
        self.env.events.begin_turn();
        let from_user = selection.checks.iter().filter(|check| check.is_from_user);
        let runtime = self.runtime(from_user.map(|check| check.command.clone()).collect());
        runtime.consent.add_user_message(&subject.task);
        let results = Judge::new(&runtime, depth).conclude_with(subject, selection).await.results;
        Judgement { report: self.env.events.report(), results }
    }

    /// Runs a check in a private view that holds `files`. Returns `None` if that gives no result.
    pub async fn run_in_view(&self, check: &Check, files: &[ViewFile]) -> Option<Run> {
        let runtime = self.runtime(vec![check.command.clone()]);
        let mut session = runtime.checks.session(Manner::PreferView, "");
        let result = session.run_in_view(check, &check.command, files, Purpose::OldCode).await;
        result.log_error("cannot run a check in a view").filter(Run::has_ended)
    }

    /// Asks the model one question, without tools. The answer is empty if the request fails.
    pub async fn ask_model(&self, instructions: &str, input: &str) -> (String, Usage) {
        self.env.events.begin_turn();
        // The client has logged a failure already.
        let answer = self.runtime(Vec::new()).model.side_request(instructions, input).await.unwrap_or_default();
        (answer, self.env.events.report().usage)
    }

    /// Ends the events and every command.
    pub async fn close(self) {
        self.services.close().await;
    }

    fn runtime(&self, required_checks: Vec<String>) -> Runtime {
        let settings = &self.env.settings;
        let options = RuntimeOptions {
            env: self.env.clone(),
            client: Client::new(settings.endpoint.clone(), settings.stream_idle_timeout),
            bounds: Default::default(),
            required_checks,
            consent: Default::default(),
            known_files: Default::default(),
            latest_checks: Default::default(),
        };
        Runtime::new(&self.services, options)
    }
}

/// Sends the diffs, then the checks' progress, and last a report. An interrupt is the only command that it heeds.
pub fn start(settings: Settings, change: WorkingChange) -> Result<(Connection, JoinHandle<()>)> {
    let (commands, mut command_receiver) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::unbounded_channel();
    let cancel = CancellationToken::new();
    let session = Standalone::open(settings, event_sender, cancel.clone())?;
    tokio::spawn(async move {
        while !matches!(command_receiver.recv().await, None | Some(Command::Interrupt | Command::Quit)) {}
        cancel.cancel();
    });
    let task = tokio::spawn(async move {
        verify(&session, change).await;
        session.close().await;
    });
    Ok((Connection { commands, events }, task))
}

async fn verify(session: &Standalone, change: WorkingChange) {
    let Standalone { services, env, .. } = session;
    let WorkingChange { edits: changes, left_out } = change;
    let settings = env.settings.clone();
    let events = &services.events;
    events.show(Event::ShowDiff { title: String::new(), files: show_diffs(env, &changes) });
    for sentence in left_out {
        events.add_fact(Fact::Risk(sentence));
    }
    if changes.is_empty() && settings.checks.is_empty() {
        let explanation = "Nothing has changed. To judge commits too, name where they start with --base.".to_owned();
        events.add_fact(Fact::Validated { verdict: Verdict::NotRun, explanation, checks: Vec::new() });
    } else {
        session.begin().await;
        let subject = Subject { changes, is_baseline_complete: true, ..Subject::default() };
        Judge::new(&session.runtime(settings.checks.clone()), Depth::CompleteInView).conclude(&subject).await;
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
