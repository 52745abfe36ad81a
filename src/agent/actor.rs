//! The task that takes the front end's commands.
//!
//! It hands the [`Session`] to one cancellable task at a time, and never waits for that task. So it can always take an
//! interrupt, an answer or a steering message. Whatever else needs the session waits in the [`Inbox`].

use std::any::Any;
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::inbox::Inbox;
use super::readouts::Readouts;
use super::session::Session;
use super::slash;
use crate::logging::LogError;
use crate::protocol::{Command, Event, Mode, ShellRun};
use crate::runtime::Services;
use crate::store::StoredSession;
use crate::tools::Toolbox;

pub struct Actor {
    services: Services,
    toolbox: Toolbox,
    inbox: Inbox,
    readouts: Readouts,
    /// The session is here while no task has it.
    idle: Option<Box<Session>>,
    running: Option<Task>,
    /// The user's own commands that ended while a task had the session. They have run, so they cannot be taken back.
    shell_runs: VecDeque<ShellRun>,
    /// The commands that run beside the task which has the session.
    side_tasks: TaskTracker,
    /// How many [`Command::AwaitIdle`] are still to be answered.
    idle_requests: usize,
}

struct Task {
    /// It gives the session back when it ends.
    handle: JoinHandle<Box<Session>>,
    cancel: CancellationToken,
    /// Whether it only checks or offers something, and so gives way to whatever the user asks for.
    is_background: bool,
}

impl Actor {
    pub fn new(session: Session, services: Services, toolbox: Toolbox) -> Self {
        Self {
            services,
            toolbox,
            inbox: session.inbox().clone(),
            readouts: session.readouts().clone(),
            idle: Some(Box::new(session)),
            running: None,
            shell_runs: VecDeque::new(),
            side_tasks: TaskTracker::new(),
            idle_requests: 0,
        }
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>, stored: Option<StoredSession>) {
        if let Some(session) = &mut self.idle {
            session.open(stored).await;
        }
        // `wait` returns only on a closed tracker. Tasks can still be added to it.
        self.side_tasks.close();
        loop {
            tokio::select! {
                () = self.side_tasks.wait(), if self.idle_requests > 0 && self.running.is_none() => {
                    self.idle_requests -= 1;
                    self.services.events.send(Event::Idle);
                }
                command = commands.recv() => match command {
                    None | Some(Command::Quit) => break,
                    Some(command) => self.handle(command),
                },
                () = self.readouts.verdict.watch_files(self.running.is_some()) => {}
                returned = task_end(&mut self.running) => {
                    let was_interrupted = self.running.take().is_some_and(|task| task.cancel.is_cancelled());
                    let Some(session) = returned.log_error("the session was lost") else { break };
                    self.idle = Some(session);
                    self.start_next_task(was_interrupted);
                }
            }
        }
        if let Some(task) = self.running.take() {
            task.cancel.cancel();
            self.idle = task.handle.await.log_error("the last task did not end well");
        }
        if let Some(session) = &mut self.idle {
            // The verdict may have gone stale since the last task.
            session.publish();
        }
        tokio::join!(self.services.close(), self.toolbox.stop_servers());
    }

    fn has_queued_work(&self) -> bool {
        !self.shell_runs.is_empty() || !self.inbox.is_empty()
    }

    fn is_busy(&self) -> bool {
        self.has_queued_work() || self.running.as_ref().is_some_and(|task| !task.is_background)
    }

    /// Deals at once with what does not need the session, and starts a task for the rest.
    fn handle(&mut self, command: Command) {
        let services = self.services.clone();
        match command {
            Command::Interrupt => {
                if let Some(task) = &self.running {
                    task.cancel.cancel();
                }
                // This is not left until the task has ended, as what the user asks for meanwhile is meant to run.
                self.inbox.hand_back_all();
            }
            Command::Background => services.jobs.foreground().release(),
            Command::TakeBack => self.inbox.hand_back_last(),
            Command::Diff { whole_session } => {
                self.side_tasks.spawn(self.readouts.clone().show_diff(whole_session));
            }
            Command::ShowContext => {
                self.side_tasks.spawn(self.readouts.clone().show_context());
            }
            Command::Answer(id, answer) => services.prompter.answer(id, answer),
            Command::SetMode(mode) => self.set_mode(mode),
            Command::AwaitIdle => self.idle_requests += 1,
            Command::Jobs => {
                self.side_tasks.spawn(slash::jobs::manage(services));
            }
            Command::ShowOutput(id) => {
                tokio::task::spawn_blocking(move || slash::jobs::show_output(&services, id));
            }
            Command::ReadOutput(id) => {
                tokio::task::spawn_blocking(move || slash::jobs::send_output(&services, id));
            }
            Command::ListFiles => {
                let list = move || services.events.show(Event::Files(super::mentions::candidates(&services.workspace)));
                tokio::task::spawn_blocking(list);
            }
            Command::Remember(text) => slash::memory::remember(&services, &text),
            Command::Memory(words) => {
                self.side_tasks.spawn(slash::memory::run(services, words));
            }
            Command::Permissions(words) => slash::permissions::run(&services, &words),
            command => self.start_or_queue(command),
        }
    }

    fn set_mode(&mut self, mode: Mode) {
        // Bypass is chosen at launch, never by a key.
        if mode == Mode::Bypass {
            return;
        }
        let leaves_plan_mode = self.services.permissions.mode() == Mode::Plan && mode != Mode::Plan;
        slash::plan::change_mode(&self.services, mode);
        if leaves_plan_mode && !self.is_busy() {
            self.start_or_queue(Command::SetMode(mode));
        }
    }

    /// Nothing is refused, since the user cannot tell when the session is free: a task shows its result before it ends.
    fn start_or_queue(&mut self, command: Command) {
        match command {
            command if self.running.is_none() => self.start_task(Some(command)),
            Command::Shell(run) => self.shell_runs.push_back(run),
            command => self.inbox.push(command),
        }
        self.give_way_to_queued_work();
    }

    fn give_way_to_queued_work(&self) {
        if let Some(task) = &self.running
            && task.is_background
            && self.has_queued_work()
        {
            task.cancel.cancel();
        }
    }

    /// Without a command, the task follows up on the last turn.
    fn start_task(&mut self, command: Option<Command>) {
        let Some(mut session) = self.idle.take() else { return };
        let is_background = matches!(command, None | Some(Command::Check));
        let cancel = CancellationToken::new();
        // A time limit cancels only the child, so that the parent tells of the user's own interrupt.
        let child = cancel.child_token();
        let handle = tokio::spawn(async move {
            let work = async {
                match command {
                    Some(command) => session.handle(command, child).await,
                    None => session.follow_up(child).await,
                }
                session.publish();
            };
            if let Err(panic) = AssertUnwindSafe(work).catch_unwind().await {
                session.recover_from_panic(&panic_message(panic)).await;
            }
            session
        });
        self.running = Some(Task { handle, cancel, is_background });
    }

    /// Messages that came too late to steer a turn start the next one.
    fn start_next_task(&mut self, was_interrupted: bool) {
        if let Some(command) = self.shell_runs.pop_front().map(Command::Shell).or_else(|| self.inbox.take_next()) {
            self.start_or_queue(command);
        } else if !was_interrupted && self.idle.as_ref().is_some_and(|session| session.has_follow_up()) {
            self.start_task(None);
        }
    }
}

/// Never completes while there is no task.
async fn task_end(task: &mut Option<Task>) -> Result<Box<Session>, JoinError> {
    match task {
        Some(task) => (&mut task.handle).await,
        None => std::future::pending().await,
    }
}

fn panic_message(panic: Box<dyn Any + Send>) -> String {
    match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(other) => other.downcast_ref::<&str>().copied().unwrap_or("no message").to_owned(),
    }
}
