//! One turn from the user's message to its report: the tool loop, then the checks, then the hooks.

use std::time::Instant;

use tokio_util::task::AbortOnDropHandle;

use super::recheck;
use super::sub_agent::Worker;
use super::tool_loop::Agent;
use super::verify::{Conclusion, Depth, Unverified, Verifier};
use crate::llm::{Item, Origin};
use crate::protocol::{CallKind, Event, MergeRequest, Mode, StopReason, Verdict};
use crate::runtime::{EventSink, Runtime, Stop, TurnEnv};
use crate::store::Fact;
use crate::text;

/// What starts a turn.
pub struct TurnRequest {
    pub message: String,
    /// The profile of a sub-agent that does the work in the main agent's place, as a slash command may ask.
    pub sub_agent: Option<String>,
    /// The task that has done the work already, if the turn is to merge it.
    pub merge: Option<MergeRequest>,
}

/// How a turn went, as far as the session needs to know beyond its report.
pub struct TurnResult {
    /// This is `None` if there was nothing to check.
    pub conclusion: Option<Conclusion>,
    /// Whether the model got to work at all.
    pub has_begun: bool,
}

impl TurnResult {
    pub fn has_passed(&self) -> bool {
        self.conclusion.as_ref().is_some_and(|conclusion| conclusion.verdict == Verdict::Passed)
    }
}

/// Cancels the turn when its time limit runs out, unless it is dropped first.
pub struct Timer {
    _task: Option<AbortOnDropHandle<()>>,
}

impl Timer {
    /// Also sets the deadline in `env`.
    pub fn start(env: &mut TurnEnv) -> Self {
        let Some(limit) = env.settings.turn_timeout else { return Self { _task: None } };
        env.deadline = Some(Instant::now() + limit);
        let cancel = env.cancel.clone();
        let task = tokio::spawn(async move {
            tokio::time::sleep(limit).await;
            cancel.cancel();
        });
        Self { _task: Some(AbortOnDropHandle::new(task)) }
    }
}

/// Runs the turn up to the point where its report is complete.
pub async fn run(
    mut agent: Agent<'_>,
    request: TurnRequest,
    unverified: Option<Unverified>,
    timer: Timer,
) -> TurnResult {
    let runtime = &agent.equipment().runtime;
    let Runtime { services, env, hooks, .. } = runtime;
    agent.push_user_message(&request.message).await;
    let (mut stop, has_begun) = match (&request.merge, &request.sub_agent) {
        (Some(merge), _) => (super::merge::run(&mut agent, merge).await, true),
        (None, Some(profile)) => hand_over(&mut agent, profile, &request.message).await,
        (None, None) => (agent.run_tool_loop().await.err(), agent.steps() > 0),
    };
    let is_blocked = stop.as_ref().is_some_and(|stop| stop.reason == StopReason::Blocked);
    if is_blocked && !has_begun && services.prompter.is_attended() {
        take_back(&mut agent, request.message);
    }

    // Nobody waits for a task, and its session ends with its turn.
    let is_awaited = services.prompter.is_attended() && env.settings.copy.is_none();
    let mut verifier = Verifier::new(runtime, if is_awaited { Depth::Quick } else { Depth::Complete });
    verifier.take_up(unverified);
    if request.sub_agent.is_some() || request.merge.is_some() {
        verifier.expect_changes();
    }
    let mut conclusion = verifier.repair_and_conclude(&mut agent, &mut stop).await;
    drop(timer);
    if stop.is_none() && !verifier.has_given_way() {
        stop = env.ensure_not_cancelled().err();
    }
    if stop.is_none() && has_delivered_plan(&mut agent) {
        env.events.add_fact(Fact::PlanDelivered);
    }
    if let Some(stop) = stop {
        if stop.reason == StopReason::Interrupted {
            agent.conversation().push_note("The user interrupted this turn.");
        }
        report_stop(&env.events, stop);
    }
    let hooks_changed_files = hooks.at_turn_end().await;
    if hooks_changed_files {
        verifier.expect_changes();
        conclusion = verifier.conclude(&mut agent).await;
    }
    if let Some(conclusion) = &conclusion {
        recheck::tell_model(agent.conversation(), conclusion);
    }
    TurnResult { conclusion, has_begun }
}

/// A person can take an ordinary answer as the plan, whereas a script is promised one with steps.
fn has_delivered_plan(agent: &mut Agent) -> bool {
    let services = &agent.equipment().runtime.services;
    services.permissions.mode() == Mode::Plan
        && (services.prompter.is_attended() || !agent.conversation().plan().steps.is_empty())
}

/// Has a sub-agent do the work. Returns why it stopped, if it did, and whether it began at all.
async fn hand_over(agent: &mut Agent<'_>, profile: &str, task: &str) -> (Option<Stop>, bool) {
    let events = &agent.equipment().runtime.env.events;
    let worker = match Worker::new(agent.equipment(), profile) {
        Ok(worker) => worker,
        Err(why) => return (Some(Stop::blocked(why)), false),
    };
    let mut call = events.new_call("delegate", CallKind::Agent, format!("{profile} › {}", text::fit(task, 160)));
    call.start();
    let result = worker.run(task).await;
    call.finish(!result.output.failed, result.output.summary);

    let answer = result.output.text;
    events.show(Event::Message(answer.clone()));
    let note = format!("<answer from=\"the agent {profile}\">\n{answer}\n</answer>");
    agent.conversation().push(Item::Program(Origin::Note, note));
    (result.stop, true)
}

/// Gives a message that never got through back to the user, unless a compaction has already taken it in.
fn take_back(agent: &mut Agent, message: String) {
    let events = &agent.equipment().runtime.env.events;
    let conversation = agent.conversation();
    if let Some(length) = conversation.turns().last().and_then(|turn| turn.history_length) {
        conversation.truncate(length);
        events.show(Event::Unsent(message));
    }
}

/// Puts into the report why the turn was cut short.
pub fn report_stop(events: &EventSink, Stop { reason, message }: Stop) {
    tracing::info!(?reason, "the turn was cut short");
    events.add_fact(Fact::StopReason(reason));
    events.add_fact(match reason {
        StopReason::Interrupted | StopReason::InternalError => Fact::Blocker(message),
        StopReason::Blocked => Fact::ProviderFailed(message),
        StopReason::StepLimit | StopReason::TimeLimit | StopReason::CostLimit | StopReason::Loop => {
            Fact::Stopped(message)
        }
    });
}
