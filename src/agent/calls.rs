//! Every tool call goes prepare → authorise → run here, and gets a result whatever happens.

use std::path::{Path, PathBuf};
use std::time::Instant;

use futures::future::join_all;
use serde_json::json;

use super::authorise::Denial;
use super::invocation::Invocation;
use super::session::Session;
use crate::config::HookEvent;
use crate::llm::{Call, Item};
use crate::protocol::{Answer, CallId, CallKind, Event, Prompt};
use crate::store::{Fact, Hash};
use crate::text;
use crate::tools::{self, Observation, Observer, Reader, Request, ask_user, read_output, skill};

/// A last guard; each tool keeps well under it.
const MAX_RESULT_BYTES: usize = 72_000;

#[derive(Default)]
pub struct Outcome {
    pub ok: bool,
    pub observation: Observation,
    /// The paths that the call worked on.
    pub entered: Vec<PathBuf>,
}

/// An authorised call that changes nothing, and so can run beside others.
enum Read {
    Files(Observer),
    Output(read_output::Args),
    Agent(Box<Session>, String),
    Command(Box<Invocation>),
}

enum Step {
    Deferred(Read),
    Done(Outcome),
}

impl Outcome {
    pub fn done(text: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            ok: true,
            observation: Observation { text: text.into(), summary: summary.into(), ..Observation::default() },
            entered: Vec::new(),
        }
    }

    pub fn error(why: impl AsRef<str>) -> Self {
        Self { ok: false, ..Self::done(format!("Error: {}", why.as_ref()), text::fit(why.as_ref(), 120)) }
    }

    fn observed(result: Result<Observation, String>) -> Self {
        result.map_or_else(Self::error, |observation| Self { ok: true, observation, entered: Vec::new() })
    }
}

impl From<Denial> for Outcome {
    fn from(denial: Denial) -> Self {
        let (text, summary) = denial.explain();
        Self { ok: false, ..Self::done(text, summary) }
    }
}

impl Session {
    pub async fn run_calls(&mut self, calls: Vec<Call>) {
        self.wait_for_scan().await;
        let (mut reads, mut answered) = (Vec::new(), Vec::new());
        for call in calls {
            let mut request = self.admit(&call).and_then(|request| self.prepare(request)).map_err(Outcome::error);
            let tool = if matches!(request, Ok(Prepared::Patch(..))) { "apply_patch" } else { &call.name };
            if request.is_ok()
                && let Some(veto) = self
                    .run_hooks(HookEvent::BeforeTool, tool, || json!({"tool": tool, "input": call.arguments()}))
                    .await
            {
                request = Err(self.refuse(&call.name, format!("a hook vetoes it: {veto}")).into());
            }
            if !request.as_ref().is_ok_and(Prepared::only_reads) {
                answered.extend(self.run_reads(std::mem::take(&mut reads)).await);
            }
            let outcome = match request {
                _ if self.cancel.is_cancelled() => Denial::Interrupted.into(),
                Err(outcome) => self.shown(CallKind::Tool, call.name.clone(), async { outcome }).await,
                Ok(prepared) => match self.authorise_and_run(&call.name, prepared).await {
                    Step::Deferred(read) => {
                        reads.push((call, read));
                        continue;
                    }
                    Step::Done(outcome) => outcome,
                },
            };
            answered.push(self.answer(call, outcome).await);
        }
        answered.extend(self.run_reads(reads).await);
        // Nothing may come between a reply's results.
        for Outcome { observation, entered, .. } in answered {
            for image in observation.images {
                self.remember(image);
            }
            for path in entered.iter() {
                self.enter(path);
            }
        }
    }

    /// The first scan also learns the workspace's secrets, so even a read waits for it.
    async fn wait_for_scan(&mut self) {
        if self.desk.is_attended() && self.change_log.try_lock().is_err() {
            self.desk.show(Event::Progress("Copying the workspace for undo".to_owned()));
        }
        self.turn.has_used_tools |= self.cancel.run_until_cancelled(self.change_log.lock()).await.is_some();
    }

    fn admit(&self, call: &Call) -> Result<Request, String> {
        match self.cooldown.remaining(&call.name, Instant::now()) {
            Some(rest) => Err(format!(
                "{} was denied three times running and rests for {} s more. Do something else, or end your turn.",
                call.name,
                rest.as_secs() + 1
            )),
            None => tools::parse(call, &self.tools),
        }
    }

    fn prepare(&self, request: Request) -> Result<Prepared, String> {
        let invocation = match request {
            Request::Shell(args) => self.prepare_command(args)?,
            Request::Delegate(args) => return Ok(Prepared::Agent(self.sub_agent(&args.agent)?, args.task)),
            request => return Ok(Prepared::Tool(request)),
        };
        Ok(match invocation.script.as_patch() {
            Some((patch, folder)) => Prepared::Patch(patch.to_owned(), folder.to_owned()),
            None if invocation.script.parts.iter().any(|part| part.program() == "apply_patch") => {
                return Err(
                    "nothing was run: send the patch by itself with the apply_patch tool, and other commands after it"
                        .to_owned(),
                );
            }
            None => Prepared::Command(Box::new(invocation)),
        })
    }

    async fn authorise_and_run(&mut self, tool: &str, prepared: Prepared) -> Step {
        let root = self.desk.workspace.root.clone();
        Step::Done(match prepared {
            Prepared::Tool(Request::Observe(observer)) => {
                let action =
                    self.analyzer(&Default::default()).read(observer.path(), matches!(observer, Observer::ListDir(_)));
                match self.authorise(tool, &action, "Read this?", observer.path()).await {
                    Ok(_) => return Step::Deferred(Read::Files(observer)),
                    Err(denial) => self.shown(CallKind::Tool, observer.title(), async { denial.into() }).await,
                }
            }
            Prepared::Tool(Request::ReadOutput(args)) => return Step::Deferred(Read::Output(args)),
            Prepared::Command(mut invocation) => match self.authorise_command(tool, &mut invocation).await {
                Ok(()) if invocation.only_reads() => return Step::Deferred(Read::Command(invocation)),
                Ok(()) => self.run_command(*invocation).await,
                Err(denial) => self.shown(CallKind::Command, invocation.command.clone(), async { denial.into() }).await,
            },
            Prepared::Tool(Request::UpdatePlan(args)) => {
                self.talk.plan = args.applied_to(std::mem::take(&mut self.talk.plan));
                self.desk.show(Event::Plan(self.talk.plan.clone()));
                Outcome::done("Plan updated.", "")
            }
            Prepared::Tool(Request::AskUser(args)) => self.ask_user(args).await,
            Prepared::Tool(Request::ApplyPatch(patch)) => self.apply_patch(tool, &patch, &root).await,
            Prepared::Patch(patch, folder) => self.apply_patch(tool, &patch, &folder).await,
            Prepared::Tool(Request::EditLines(args)) => self.edit_lines(tool, &args.edits).await,
            Prepared::Agent(agent, task) if agent.only_observes() => return Step::Deferred(Read::Agent(agent, task)),
            Prepared::Agent(agent, task) => self.delegate(agent, task).await.0,
            Prepared::Tool(Request::Skill(args)) => {
                self.shown(CallKind::Tool, format!("skill {}", args.name), async {
                    Outcome::observed(skill::run(&args, &self.talk.skills))
                })
                .await
            }
            Prepared::Tool(Request::Memory(args)) => {
                let used = async {
                    tokio::task::block_in_place(|| self.use_memory(&args))
                        .map_or_else(|error| Outcome::error(format!("{error:#}")), |text| Outcome::done(text, ""))
                };
                self.shown(
                    CallKind::Tool,
                    format!("memory {}: {}", format!("{:?}", args.action).to_lowercase(), args.text),
                    used,
                )
                .await
            }
            Prepared::Tool(Request::Fetch(args)) => self.fetch(args).await,
            Prepared::Tool(Request::PackageSearch(args)) => self.search_packages(args).await,
            Prepared::Tool(Request::Mcp(arguments)) => self.call_mcp(tool, arguments).await,
            Prepared::Tool(Request::Shell(_) | Request::Delegate(_)) => {
                unreachable!("`prepare` has turned these into something else")
            }
        })
    }

    async fn run_reads(&mut self, reads: Vec<(Call, Read)>) -> Vec<Outcome> {
        let ((calls, reads), mut answered): ((Vec<Call>, Vec<Read>), _) = (reads.into_iter().unzip(), Vec::new());
        let outcomes = join_all(reads.into_iter().map(|read| self.run_read(read))).await;
        for (call, outcome) in calls.into_iter().zip(outcomes) {
            answered.push(self.answer(call, outcome).await);
        }
        answered
    }

    async fn run_read(&self, read: Read) -> Outcome {
        match read {
            Read::Agent(mut agent, task) => agent.work_on(task).await.0,
            Read::Command(invocation) => self.execute(&invocation).await.0,
            Read::Files(observer) => self.shown(CallKind::Tool, observer.title(), self.observe(observer)).await,
            Read::Output(args) => {
                let read = || {
                    let (output, state) = super::jobs::stored_output(&self.desk, args.id)
                        .ok_or(format!("no command has the id {}", args.id))?;
                    read_output::run(&args, &output, &state)
                };
                self.shown(CallKind::Tool, format!("read output {}", args.id), async {
                    Outcome::observed(tokio::task::block_in_place(read))
                })
                .await
            }
        }
    }

    async fn observe(&self, observer: Observer) -> Outcome {
        let (desk, cancel, focus, may_show) = (self.desk.clone(), self.cancel.clone(), self.focus(), self.may_show());
        let entered = vec![desk.workspace.resolve(observer.path())];
        let work = move || {
            observer.run(&Reader {
                workspace: &desk.workspace,
                redactor: &desk.redactor,
                may_show: &|path: &Path| may_show(path),
                focus: &focus,
                index: &desk.index,
                cancel: &cancel,
            })
        };
        match self.cancel.run_until_cancelled(tokio::task::spawn_blocking(work)).await {
            Some(result) => {
                Outcome { entered, ..Outcome::observed(result.unwrap_or_else(|error| Err(error.to_string()))) }
            }
            None => Denial::Interrupted.into(),
        }
    }

    async fn ask_user(&self, args: ask_user::Args) -> Outcome {
        if !self.desk.is_attended() {
            self.desk.note(Fact::Blocker(format!("A question stands: {}", args.question)));
            return Outcome::done(
                "Nobody is there to answer; the question goes into the report. Do what is safe without the answer, then end your turn.",
                "",
            );
        }
        let asked = async {
            match self
                .desk
                .ask(
                    Prompt::Question { question: args.question.clone(), options: args.options.unwrap_or_default() },
                    &self.cancel,
                )
                .await
            {
                Some(Answer::Text(answer)) => Outcome::done(format!("The user answers: {answer}"), answer),
                Some(_) => Outcome::done("The user declined to answer.", "no answer"),
                None => Denial::Interrupted.into(),
            }
        };
        self.shown(CallKind::Tool, format!("ask {}", args.question), asked).await
    }

    /// Shows `work` as a call in the conversation.
    pub async fn shown(&self, kind: CallKind, title: String, work: impl Future<Output = Outcome>) -> Outcome {
        let (id, started) = self.begin_call(kind, title);
        let outcome = work.await;
        self.end_call(id, started, outcome.ok, outcome.observation.summary.clone());
        outcome
    }

    pub fn begin_call(&self, kind: CallKind, title: String) -> (CallId, Instant) {
        let agent =
            self.role.profile.iter().filter(|_| self.role.is_sub_agent).map(|profile| format!("{} › ", profile.name));
        let (id, title) = (self.desk.next_call(), agent.collect::<String>() + &title);
        self.desk.show(Event::CallStarted { id, kind, title });
        (id, Instant::now())
    }

    pub fn end_call(&self, id: CallId, started: Instant, ok: bool, summary: String) {
        self.desk.show(Event::CallFinished { id, ok, summary, millis: started.elapsed().as_millis() as u64 });
    }

    async fn answer(&mut self, call: Call, mut outcome: Outcome) -> Outcome {
        let event = || json!({"tool": call.name, "input": call.arguments(), "ok": outcome.ok, "output": outcome.observation.text});
        if let Some(objection) = self.run_hooks(HookEvent::AfterTool, &call.name, event).await {
            outcome.observation.text += &format!("\n[A hook objects: {objection}]");
        }
        if !outcome.ok && !self.cancel.is_cancelled() {
            self.turn.stall.call_failed(&call.name, &call.input);
        }
        self.turn.has_done_something_new |=
            self.turn.calls.insert(Hash::of(format!("{} {}", call.name, call.input).as_bytes()));
        self.absorb(std::mem::take(&mut outcome.observation.file_views));
        let output = text::clip(&outcome.observation.text, MAX_RESULT_BYTES).into_owned();
        self.remember(Item::Result { call_id: call.id, freeform: call.freeform, output });
        outcome
    }
}

enum Prepared {
    Tool(Request),
    /// With its task.
    Agent(Box<Session>, String),
    Command(Box<Invocation>),
    /// Sent through the shell, with the folder that its paths start from.
    Patch(String, PathBuf),
}

impl Prepared {
    fn only_reads(&self) -> bool {
        match self {
            Self::Tool(request) => matches!(request, Request::Observe(_) | Request::ReadOutput(_)),
            Self::Command(invocation) => invocation.only_reads(),
            Self::Agent(agent, _) => agent.only_observes(),
            Self::Patch(..) => false,
        }
    }
}
