//! A run that a front end watches as it would a session, for the TUI's pane of background tasks.
//!
//! The user goes on working meanwhile, so the run is always in a worktree.

use std::cell::{Cell, RefCell};
use std::sync::mpsc as blocking;

use anyhow::{Context, Result, ensure};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{DEFAULT_WORKTREE, FeatureReport, Project, Question, RunEvent, RunLimits, UserInterface, resolve_settings};
use crate::config::{Settings, WorktreeInUse};
use crate::protocol::{
    Answer, CallId, Command, Connection, Event, Level, Mode, Prompt, PromptId, Report, Status, StopReason, Usage,
};
use crate::workspace::worktree::Worktree;

/// The options of a question. Any answer but the second is a refusal.
const OPTIONS: [&str; 2] = ["No", "Yes"];

/// Starts a run with the model and the rules of the user's `session`. It sends one `TurnFinished`, at its end.
///
/// `confirms_everything` stands for `--yes`.
pub fn start(session: Settings, limits: RunLimits, confirms_everything: bool) -> (Connection, JoinHandle<()>) {
    let (commands, command_receiver) = mpsc::unbounded_channel();
    let (outbox, events) = mpsc::unbounded_channel();
    let (answer_sender, answers) = blocking::channel();
    let cancel = CancellationToken::new();
    let listener = tokio::spawn(listen(command_receiver, outbox.clone(), answer_sender, cancel.clone()));
    let front_end = FrontEnd {
        outbox,
        answers,
        confirms_everything,
        last_prompt: Cell::default(),
        calls: Cell::default(),
        step: RefCell::default(),
        spent: Cell::default(),
    };
    // A run waits for git and for answers, so it has a thread of its own.
    let task = tokio::task::spawn_blocking(move || {
        let _listener = AbortOnDropHandle::new(listener);
        front_end.send(Event::TurnStarted);
        let result = Handle::current().block_on(run_in_worktree(session, limits, &front_end, &cancel));
        front_end.finish(result, cancel.is_cancelled());
    });
    (Connection { commands, events }, task)
}

/// Passes on answers until the run is to stop. An open question is then refused, as its channel closes.
async fn listen(
    mut commands: mpsc::UnboundedReceiver<Command>,
    outbox: mpsc::UnboundedSender<Event>,
    answers: blocking::Sender<(PromptId, Answer)>,
    cancel: CancellationToken,
) {
    while let Some(command) = commands.recv().await {
        match command {
            Command::Interrupt | Command::Quit => break,
            Command::Answer(id, answer) => _ = answers.send((id, answer)),
            Command::Send(_) => {
                let advice = "A feature run takes no messages. To steer it, edit the feature list in its worktree.";
                _ = outbox.send(Event::Notice(Level::Warning, advice.to_owned()));
            }
            _ => {}
        }
    }
    cancel.cancel();
}

async fn run_in_worktree(
    session: Settings,
    limits: RunLimits,
    front_end: &FrontEnd,
    cancel: &CancellationToken,
) -> Result<FeatureReport> {
    let Settings { mut launch, mode, rules, endpoint, .. } = session;
    ensure!(mode != Mode::Plan, "Plan mode changes nothing, so no feature can be built. Leave it with Shift+Tab.");
    // Nobody answers a role's prompts, so it could do nothing in a mode that asks.
    launch.flags.mode = Some(mode.max(Mode::Auto));
    let worktree =
        Worktree::open(&launch.home, &launch.root()?, Some(DEFAULT_WORKTREE)).context("cannot make the worktree")?;
    launch.folder = worktree.workspace().to_owned();
    launch.worktree =
        Some(WorktreeInUse { folder: worktree.folder().to_owned(), notices: worktree.notices().to_vec() });
    let run = async {
        let settings = Settings { rules, endpoint, ..resolve_settings(&launch)? };
        let notice =
            format!("The roles work unattended, in {} mode, in {}.", settings.mode.name(), settings.root.display());
        front_end.send(Event::Notice(Level::Info, notice));
        let mut project = Project::open(&settings, front_end, cancel.clone())?;
        super::run(&mut project, limits).await
    };
    let result = run.await;
    worktree.close();
    result
}

/// Turns the steps of a run into the events of one session.
struct FrontEnd {
    outbox: mpsc::UnboundedSender<Event>,
    answers: blocking::Receiver<(PromptId, Answer)>,
    confirms_everything: bool,
    last_prompt: Cell<PromptId>,
    calls: Cell<CallNumbers>,
    /// The step that the run is at, such as "F003: the tester is working".
    step: RefCell<String>,
    spent: Cell<Usage>,
}

/// Each role's session counts its calls from the start, so its numbers are shifted past those of the earlier ones.
#[derive(Clone, Copy, Default)]
struct CallNumbers {
    offset: CallId,
    next_free: CallId,
}

impl FrontEnd {
    fn send(&self, event: Event) {
        // If the front end has gone, the listener stops the run.
        _ = self.outbox.send(event);
    }

    fn show_session(&self, mut event: Event) {
        let is_end_of_call = matches!(event, Event::CallFinished { .. });
        let id = match &mut event {
            Event::CallStarted(call) | Event::Applied { call, .. } => &mut call.id,
            Event::Output { id, .. } | Event::CallFinished { id, .. } => id,
            Event::Message(_) | Event::Notice(..) | Event::Retrying { .. } => return self.send(event),
            _ => return,
        };
        let calls = self.calls.get();
        *id += calls.offset;
        self.calls.set(CallNumbers { next_free: calls.next_free.max(*id + 1), ..calls });
        self.send(event);
        if is_end_of_call {
            self.send(Event::Progress(self.step.borrow().clone()));
        }
    }

    fn finish(&self, result: Result<FeatureReport>, was_stopped: bool) {
        let report = match result {
            Ok(report) => {
                self.send(Event::Message(format!("```\n{}```", report.to_text())));
                report.as_turn()
            }
            Err(error) => Report {
                status: Status::Blocked,
                summary: format!("{error:#}"),
                validation: "The run did not reach its gate.".to_owned(),
                blockers: vec![format!("{error:#}")],
                stop_reason: Some(if was_stopped { StopReason::Interrupted } else { StopReason::Blocked }),
                ..Report::default()
            },
        };
        self.send(Event::TurnFinished(Box::new(Report { usage: self.spent.get(), ..report })));
    }
}

impl UserInterface for FrontEnd {
    fn show(&self, event: RunEvent) {
        let line = event.describe().unwrap_or_default();
        if matches!(event, RunEvent::RoleStarted { .. }) {
            let next_free = self.calls.get().next_free;
            self.calls.set(CallNumbers { offset: next_free, next_free });
        }
        match event {
            RunEvent::Session(event) => self.show_session(*event),
            RunEvent::Spent(total) => {
                self.spent.set(total);
                self.send(Event::Usage { total, context_percent: 0 });
            }
            RunEvent::Notice(level, text) => self.send(Event::Notice(level, text)),
            RunEvent::Judged { .. } | RunEvent::StatusChanged { .. } => self.send(Event::Notice(Level::Info, line)),
            RunEvent::RoleStarted { .. } | RunEvent::Checking { .. } | RunEvent::GateStarted => {
                self.step.replace(line.clone());
                self.send(Event::Notice(Level::Info, line.clone()));
                self.send(Event::Progress(line));
            }
        }
    }

    fn confirm(&self, Question { text, diff, impact }: &Question) -> bool {
        if !diff.is_empty() {
            self.send(Event::Message(format!("``````diff\n{diff}``````\n{impact}")));
        }
        if self.confirms_everything {
            return true;
        }
        let id = self.last_prompt.get() + 1;
        self.last_prompt.set(id);
        let options = OPTIONS.map(str::to_owned).into();
        self.send(Event::Prompt(
            id,
            Prompt::Choose { title: text.clone(), detail: impact.clone(), diffs: Vec::new(), options },
        ));
        let answer = self.answers.iter().find(|(answered, _)| *answered == id);
        self.send(Event::PromptClosed(id));
        answer.is_some_and(|(_, answer)| answer == Answer::Chose(1))
    }
}
