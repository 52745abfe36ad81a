//! Stands between the TUI and the main session. It takes the commands that are about tasks, and passes on the rest.
//!
//! Like the agent's actor, it never waits for work. Work runs beside it, and comes back as [`News`].

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::folder::{Keep, Record, TaskFolder};
use super::list::TaskList;
use super::menu::{self, Item};
use super::race::{self, Standings};
use super::remote::{Opening, Remote};
use super::request::{self, Action, SpawnRequest};
use super::row::{Phase, Row};
use super::task::{Surroundings, Task};
use crate::agent::{self, Host};
use crate::config::Settings;
use crate::logging::LogError;
use crate::protocol::{Command, Connection, Event, Level, MergeOutcome, TaskCommand, TaskState, Verdict};
use crate::store::StoredSession;

/// Starts a feature run, given the words that followed `/features run`. It is passed in, as `features` lies above.
pub type StartFeatures = fn(Settings, String) -> Result<(Connection, JoinHandle<()>)>;

const FEATURE_RUN: &str = "features";

struct Hub {
    host: Host,
    main: mpsc::UnboundedSender<Command>,
    start_features: Option<StartFeatures>,
    list: TaskList,
    news: mpsc::UnboundedSender<News>,
    work: JoinSet<()>,
    quitting: CancellationToken,
}

/// What work that runs beside the hub has to tell. A string that comes first is a task's name.
enum News {
    Event(String, Box<Event>),
    Ended(String, Result<()>),
    AttemptEnded(String),
    RaceEnded(Standings),
    Merged(String, Option<MergeOutcome>),
    Chosen(String, Action),
    Nothing,
}

/// Starts the main session, as [`agent::start`] does, with the tasks that earlier sessions have left in its workspace.
pub fn start(
    settings: Settings,
    stored: Option<StoredSession>,
    start_features: Option<StartFeatures>,
) -> Result<(Connection, JoinHandle<()>)> {
    let home = settings.launch.home.clone();
    let earlier = TaskFolder::claim_all(&home, &settings.root);
    let (Connection { commands: main, events }, session, host) = agent::start_host(settings, stored)?;
    let mut list = TaskList::new(host.services());
    for (folder, mut record) in earlier {
        record.name = request::unused_name(&record.name, |name| list.names().iter().any(|taken| taken == name));
        list.add(Row::of_task(Task::stored(&home, folder, record), Phase::Idle));
    }
    let (news, news_receiver) = mpsc::unbounded_channel();
    let mut hub =
        Hub { host, main, start_features, list, news, work: JoinSet::new(), quitting: CancellationToken::new() };
    hub.work.spawn_blocking(move || super::remove_leftovers(&home));
    let (commands, command_receiver) = mpsc::unbounded_channel();
    Ok((Connection { commands, events }, tokio::spawn(hub.run(command_receiver, news_receiver, session))))
}

impl Hub {
    async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<Command>,
        mut news: mpsc::UnboundedReceiver<News>,
        session: JoinHandle<()>,
    ) {
        loop {
            self.list.publish();
            let result = tokio::select! {
                command = commands.recv() => match command {
                    None | Some(Command::Quit) => break,
                    Some(Command::Task(command)) => self.handle(command),
                    Some(command) => self.pass_on(command),
                },
                Some(news) = news.recv() => self.hear(news),
            };
            if let Err(error) = result {
                self.notify(Level::Warning, format!("Nothing was done: {error:#}."));
            }
        }
        self.quitting.cancel();
        _ = self.main.send(Command::Quit);
        for row in self.list.rows() {
            row.remote().stop();
        }
        session.await.log_error("the session crashed");
        while self.work.join_next().await.is_some() {
            while let Ok(news) = news.try_recv() {
                self.hear(news).log_error("cannot wind up a task");
            }
        }
    }

    fn notify(&self, level: Level, text: String) {
        self.host.services().events.notify(level, text);
    }

    fn spawn(&mut self, work: impl Future<Output = News> + Send + 'static) {
        while self.work.try_join_next().is_some() {}
        let news = self.news.clone();
        self.work.spawn(async move { _ = news.send(work.await) });
    }

    fn surroundings(&self) -> Surroundings {
        let news = self.news.clone();
        let observer = Arc::new(move |task: &Task, event| _ = news.send(News::Event(task.name(), Box::new(event))));
        Surroundings { host: self.host.clone(), settings: self.host.settings(), observer }
    }

    /// While a task is open, the user must not take a command for the main conversation to be about the task.
    fn pass_on(&self, command: Command) -> Result<()> {
        match command {
            _ if self.list.opened().is_none() => {}
            // It comes from Esc in the prompt that is on the screen.
            Command::Interrupt if self.list.stop_if_asking() => return Ok(()),
            Command::ShowOutput(call) => {
                self.list.show_output(call);
                return Ok(());
            }
            Command::ReadOutput(call) => {
                self.list.send_output(call);
                return Ok(());
            }
            Command::Undo
            | Command::Redo
            | Command::Rewind
            | Command::Check
            | Command::Diff { .. }
            | Command::Jobs
            | Command::NewConversation
            | Command::Resume { .. }
            | Command::Compact(_)
            | Command::ShowContext
            | Command::Custom(..) => bail!("that command is for the main conversation, to which Esc goes back"),
            _ => {}
        }
        self.main.send(command).context("the session has ended")
    }

    fn handle(&mut self, command: TaskCommand) -> Result<()> {
        match command {
            TaskCommand::Spawn(words) => self.start_task(&SpawnRequest::parse(&words)?),
            TaskCommand::RunFeatures(words) => self.start_feature_run(words),
            TaskCommand::Manage(words) => match Action::parse(&words) {
                (None, name) if !name.is_empty() => self.choose(Some(Action::Open), name),
                (action, name) => self.choose(action, name),
            },
            TaskCommand::Merge(name) => self.choose(Some(Action::Merge), &name),
            TaskCommand::Steer(text) => {
                let name = self.list.opened().context("no task is open")?.to_owned();
                let row = self.list.row(&name)?;
                ensure!(row.task().is_some(), "a feature run cannot be steered");
                row.queue_message(text);
                self.wake_if_wanted(&name)
            }
            TaskCommand::Close => {
                self.list.close();
                Ok(())
            }
        }
    }

    fn start_task(&mut self, request: &SpawnRequest) -> Result<()> {
        let surroundings = self.surroundings();
        let settings = &surroundings.settings;
        ensure!(settings.copy.is_none(), "a task cannot start tasks of its own");
        let message = self.host.services().redactor.mask(&request.message);
        let mut tasks = Vec::new();
        for name in request.names(&self.list.names()) {
            let record = Record::new(name, &settings.root, &message, Keep::UntilMerged);
            tasks.push(Task::create(&settings.launch.home, record)?);
        }
        for task in &tasks {
            self.list.add(Row::of_task(task.clone(), Phase::Working));
        }
        let host = self.host.clone();
        self.spawn(async move {
            if let Some(risk) = host.lack_of_sandbox().await {
                host.services().events.notify(Level::Warning, risk);
            }
            News::Nothing
        });
        let news = self.news.clone();
        let cancel = self.quitting.clone();
        self.spawn(async move {
            if let [task] = &tasks[..] {
                return News::Ended(task.name(), task.begin(&surroundings).await);
            }
            let on_end = |task: &Task| _ = news.send(News::AttemptEnded(task.name()));
            News::RaceEnded(race::run(&tasks, surroundings, on_end, &cancel).await)
        });
        Ok(())
    }

    fn start_feature_run(&mut self, words: String) -> Result<()> {
        let start = self.start_features.context("features cannot be run here")?;
        let is_running = self.list.row(FEATURE_RUN).is_ok_and(|row| row.task().is_some() || row.phase() != Phase::Idle);
        ensure!(!is_running, "there is a task named {FEATURE_RUN} already");
        let started = start(self.host.settings(), words)?;
        let remote = Remote::default();
        self.list.remove(FEATURE_RUN);
        self.list.add(Row::of_run(FEATURE_RUN.to_owned(), remote.clone()));
        let news = self.news.clone();
        self.spawn(async move {
            let observe = |event| _ = news.send(News::Event(FEATURE_RUN.to_owned(), Box::new(event)));
            remote.follow(started, Opening::Nothing, observe).await;
            News::Ended(FEATURE_RUN.to_owned(), Ok(()))
        });
        Ok(())
    }

    /// Finds the task that the user means, asking if need be. With no name, an action is for the open task.
    fn choose(&mut self, action: Option<Action>, name: &str) -> Result<()> {
        let names = self.list.names();
        if names.is_empty() {
            self.notify(Level::Info, "There are no tasks. /spawn TASK starts one.".to_owned());
            return Ok(());
        }
        let is_for_opened = name.is_empty() && action.is_some_and(|action| action != Action::Open);
        let name = if is_for_opened { self.list.opened().unwrap_or_default() } else { name };
        let meant = request::matching(&names, name)?;
        let mut rows: Vec<&Row> = self.list.rows().iter().filter(|row| meant.contains(&row.name())).collect();
        if let Some(action) = action {
            let first = rows[0].summary();
            rows.retain(|row| menu::actions_for(row).contains(&action));
            ensure!(!rows.is_empty(), "cannot {} {}, which is {}", action.word(), first.name, first.state.words());
            // The name of a task with several attempts stops them all.
            if action == Action::Stop && rows.iter().all(|row| request::without_attempt(row.name()) == name) {
                rows.iter().for_each(|row| row.remote().stop());
                return Ok(());
            }
        }
        let items: Vec<Item> = rows.into_iter().map(Item::of).collect();
        let prompter = self.host.services().prompter.clone();
        let cancel = self.quitting.clone();
        self.spawn(async move {
            let chosen = menu::choose(&prompter, &items, action, &cancel).await;
            chosen.map_or(News::Nothing, |(action, name)| News::Chosen(name, action))
        });
        Ok(())
    }

    fn act(&mut self, name: &str, action: Action) -> Result<()> {
        let row = self.list.row(name)?;
        ensure!(menu::actions_for(row).contains(&action), "{name} is {} by now", row.summary().state.words());
        match action {
            Action::Open => self.list.open(name)?,
            Action::Stop => row.remote().stop(),
            Action::Discard => self.discard(name),
            Action::Merge => {
                let task = row.task().context("it has nothing to merge")?.clone();
                row.set_phase(Phase::Merging);
                self.list.close();
                let main = self.main.clone();
                self.spawn(async move {
                    if let Err(error) = task.until_session_is_closed().await {
                        return News::Ended(task.name(), Err(error));
                    }
                    let message = task.read(|record| format!("Merge the task {}: {}", record.name, record.message));
                    let (request, mut outcome) = task.merge_request(message);
                    _ = main.send(Command::Merge(request));
                    News::Merged(task.name(), outcome.recv().await)
                });
            }
        }
        Ok(())
    }

    fn discard(&mut self, name: &str) {
        let task = self.list.row(name).ok().and_then(|row| row.task().cloned());
        self.list.remove(name);
        let Some(task) = task else { return };
        let events = self.host.services().events.clone();
        self.spawn(async move {
            if let Err(error) = task.remove().await {
                events.notify(Level::Warning, format!("{} is not deleted, as {error:#}.", task.name()));
            }
            News::Nothing
        });
    }

    /// Opens an idle task's session again if a message waits for it.
    fn wake_if_wanted(&mut self, name: &str) -> Result<()> {
        let surroundings = self.surroundings();
        let row = self.list.row(name)?;
        if row.phase() == Phase::Idle
            && !self.quitting.is_cancelled()
            && let Some(task) = row.task().cloned()
            && let Some(message) = row.take_messages()
        {
            row.set_phase(Phase::Working);
            task.remote().reset();
            task.update(|record| record.keep = Keep::UntilMerged);
            self.spawn(async move { News::Ended(task.name(), task.go_on(&surroundings, message).await) });
        }
        Ok(())
    }

    fn hear(&mut self, news: News) -> Result<()> {
        match news {
            News::Event(name, event) => self.list.observe(&name, *event),
            News::Ended(name, result) => self.end_work(&name, result.err().map(|error| format!("{error:#}")))?,
            News::AttemptEnded(name) => self.list.row(&name)?.end_work(Phase::Waiting, None),
            News::RaceEnded(standings) => self.end_race(&standings)?,
            News::Merged(name, Some(MergeOutcome::Merged)) => self.discard(&name),
            News::Merged(name, outcome) => {
                let row = self.list.row(&name)?;
                row.set_phase(Phase::Idle);
                if let Some(MergeOutcome::Revise(review)) = outcome {
                    row.queue_message(format!(
                        "I have reviewed your changes, which are still in your files. Revise them.\n{review}"
                    ));
                }
                self.wake_if_wanted(&name)?;
            }
            News::Chosen(name, action) => self.act(&name, action)?,
            News::Nothing => {}
        }
        Ok(())
    }

    fn end_work(&mut self, name: &str, error: Option<String>) -> Result<()> {
        let row = self.list.row(name)?;
        let has_no_copy = error.is_some() && row.task().is_some_and(|task| task.copy().is_err());
        row.end_work(Phase::Idle, error);
        let summary = row.summary();
        let (level, ending) = match (summary.state, summary.verdict) {
            (TaskState::Done, Some(Verdict::Failed)) => (Level::Warning, "has ended, and its checks"),
            (TaskState::Done, _) => (Level::Info, "is done:"),
            _ => (Level::Warning, "is stopped:"),
        };
        self.notify(level, format!("The task {name} {ending} {}", summary.detail));
        if has_no_copy {
            self.discard(name);
            return Ok(());
        }
        self.wake_if_wanted(name)
    }

    fn end_race(&mut self, standings: &Standings) -> Result<()> {
        for (entry, report) in standings.entries().iter().zip(standings.reports()) {
            let name = entry.task.name();
            let Some(winner) = standings.winner().filter(|_| !report.chosen) else {
                self.end_work(&name, entry.error.clone())?;
                continue;
            };
            winner.task.update(|record| record.rivals_usage.add(report.usage));
            self.notify(Level::Info, format!("{name} is discarded: {}.", report.reason.unwrap_or_default()));
            self.discard(&name);
        }
        Ok(())
    }
}
