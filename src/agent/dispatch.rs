//! Takes each tool call through prepare, hooks, authorize and run, and gives it a result whatever happens.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Instant;

use futures::future::join_all;
use tracing::{Instrument, Span};

use super::conversation::Conversation;
use super::tool_loop::Equipment;
use crate::llm::{Call, Item};
use crate::policy::Cooldown;
use crate::protocol::{CallKind, Level};
use crate::runtime::{CallHandle, Denial, Services};
use crate::store::Hash;
use crate::text;
use crate::tools::{PreparedCall, ToolContext, ToolError, ToolOutput};

/// This is a last guard, which every tool keeps well under.
const MAX_RESULT_BYTES: usize = 72_000;

/// What one agent's calls have been so far in this turn.
#[derive(Default)]
pub struct CallRecord {
    cooldown: Cooldown,
    made: HashSet<Hash>,
}

impl CallRecord {
    /// Returns how many different calls the model has made. It grows only when the model tries something new.
    pub fn distinct_calls(&self) -> usize {
        self.made.len()
    }
}

/// Runs the calls of one reply. Neighbouring calls that only read run at the same time, and all others in order.
pub struct Dispatcher<'a> {
    equipment: &'a Equipment,
    conversation: &'a mut Conversation,
    record: &'a mut CallRecord,
    /// Providers allow nothing between the results of one reply, so these wait until all are in.
    follow_ups: Vec<FollowUp>,
}

struct FollowUp {
    images: Vec<Item>,
    visited: Vec<PathBuf>,
}

/// A call on its way to a result.
struct OpenCall {
    call: Call,
    handle: CallHandle,
    has_row: bool,
    span: Span,
    work: Result<Box<dyn PreparedCall>, ToolError>,
}

struct FinishedCall {
    call: Call,
    tool: String,
    output: ToolOutput,
}

impl<'a> Dispatcher<'a> {
    pub fn new(equipment: &'a Equipment, conversation: &'a mut Conversation, record: &'a mut CallRecord) -> Self {
        Self { equipment, conversation, record, follow_ups: Vec::new() }
    }

    pub async fn run(mut self, calls: Vec<Call>) {
        self.record.cooldown.begin_reply();
        let mut batch = Vec::new();
        for call in calls {
            let mut open = self.prepare(self.equipment.tools.resolve(call));
            let span = open.span.clone();
            self.ask_hooks(&mut open).instrument(span.clone()).await;
            if !open.is_read_only() {
                self.run_together(std::mem::take(&mut batch)).await;
                learn_secrets(&self.equipment.runtime.services, &open.handle).await;
            }
            self.authorize(&mut open).instrument(span).await;
            let can_wait = open.is_read_only();
            batch.push(open);
            if !can_wait {
                self.run_together(std::mem::take(&mut batch)).await;
            }
        }
        self.run_together(batch).await;
        let services = &self.equipment.runtime.services;
        for warning in services.jobs.runner().secret_files().take_warnings() {
            services.events.notify(Level::Warning, warning);
        }

        for FollowUp { images, visited } in self.follow_ups {
            for image in images {
                self.conversation.push(image);
            }
            for path in visited {
                self.conversation.visit(&path);
            }
        }
    }

    fn context(&self) -> ToolContext<'_> {
        ToolContext {
            runtime: &self.equipment.runtime,
            sub_agents: self.equipment,
            skills: &self.equipment.skills,
            history: self.conversation.history().items(),
            plan: self.conversation.plan(),
            focus: self.conversation.focus(),
        }
    }

    fn prepare(&self, call: Call) -> OpenCall {
        let mut work = self.equipment.tools.find(&call.name).and_then(|tool| tool.prepare(&call, &self.context()));
        let pause = self.record.cooldown.remaining(&call.name, Instant::now());
        if let Some(rest) = pause
            && !work.as_ref().is_ok_and(|prepared| prepared.is_read_only())
        {
            work = Err(ToolError::Failed(format!(
                "{} was denied three times running and, but for reads, rests for {} s more. Do something else, or end your turn.",
                call.name,
                rest.as_secs() + 1
            )));
        }
        let description = work.as_ref().ok().map(|prepared| prepared.describe());
        let tool = description.as_ref().and_then(|description| description.acts_as).unwrap_or(&call.name);
        let mut handle = self.equipment.runtime.env.events.new_call(tool, CallKind::Other, &call.name);
        let span = tracing::info_span!("call", id = handle.id(), tool = text::fit(tool, 80));
        if pause.is_some() {
            handle.forbid_asking();
        }
        let mut has_row = true;
        if let Some(description) = description {
            has_row = description.has_row;
            handle.describe(description.kind, description.title, description.paths);
        }
        OpenCall { call, handle, has_row, span, work }
    }

    async fn ask_hooks(&self, open: &mut OpenCall) {
        let runtime = &self.equipment.runtime;
        if open.work.is_ok()
            && let Some(veto) = runtime.hooks.before_tool(open.handle.tool(), &open.call).await
        {
            open.work = Err(runtime.authorizer.refuse(&open.call.name, format!("a hook vetoes it: {veto}")).into());
        }
    }

    async fn authorize(&mut self, open: &mut OpenCall) {
        if self.equipment.runtime.env.cancel.is_cancelled() {
            open.has_row = false;
            open.work = Err(Denial::Interrupted.into());
        }
        let Ok(prepared) = &mut open.work else { return };
        match prepared.authorize(&self.context(), &mut open.handle).await {
            Ok(()) => self.record.cooldown.record(&open.call.name, false, Instant::now()),
            Err(error) => {
                if matches!(error, ToolError::Denied(Denial::Refused(_) | Denial::Declined(_))) {
                    self.record.cooldown.record(&open.call.name, true, Instant::now());
                }
                open.has_row = true;
                open.work = Err(error);
            }
        }
    }

    async fn run_together(&mut self, calls: Vec<OpenCall>) {
        if calls.is_empty() {
            return;
        }
        let context = self.context();
        let running = calls.into_iter().map(|open| {
            let span = open.span.clone();
            open.run(&context).instrument(span)
        });
        for finished in join_all(running).await {
            self.answer(finished).await;
        }
    }

    async fn answer(&mut self, FinishedCall { call, tool, mut output }: FinishedCall) {
        let runtime = &self.equipment.runtime;
        if let Some(plan) = output.new_plan {
            self.conversation.set_plan(plan);
        }
        if let Some(objection) = runtime.hooks.after_tool(&tool, &call, !output.failed, &output.text).await {
            output.text += &format!("\n[A hook objects: {objection}]");
        }
        if output.failed && !runtime.env.cancel.is_cancelled() {
            runtime.stall.lock().call_failed(&call.name, &call.input);
        }
        self.record.made.insert(Hash::of(format!("{} {}", call.name, call.input).as_bytes()));
        self.conversation.known_files().record_views(&runtime.env, output.file_views);
        self.conversation.push(Item::Result {
            call_id: call.id,
            freeform: call.freeform,
            output: text::clip(&output.text, MAX_RESULT_BYTES).into_owned(),
            kind: output.kind,
        });
        self.follow_ups.push(FollowUp { images: output.images, visited: output.visited });
    }
}

/// Brings the redactor up to date before a call can show anything: a read when it runs, and any other before its review.
async fn learn_secrets(services: &Services, call: &CallHandle) {
    let paths: Vec<PathBuf> = call.info().paths.iter().map(|path| services.workspace.resolve(path)).collect();
    services.jobs.runner().secret_files().sync_briefly(&paths).await;
}

impl OpenCall {
    fn is_read_only(&self) -> bool {
        self.work.as_ref().is_ok_and(|prepared| prepared.is_read_only())
    }

    async fn run(mut self, context: &ToolContext<'_>) -> FinishedCall {
        if self.has_row {
            self.handle.start();
        }
        if self.is_read_only() {
            learn_secrets(&context.runtime.services, &self.handle).await;
        }
        let was_turned_down = self.work.is_err();
        let may_write = !was_turned_down && !self.is_read_only();
        let result = match self.work {
            Ok(prepared) => prepared.run(context, &mut self.handle).await,
            Err(error) => Err(error),
        };
        let was_denied = matches!(result, Err(ToolError::Denied(_)));
        let mut output = result.unwrap_or_else(ToolOutput::from);
        if !self.handle.is_waiting() || (output.failed && !was_turned_down) {
            if !was_denied && !self.handle.info().kind.runs_in_shell() {
                context.runtime.services.jobs.store_result(self.handle.id(), &output.text);
            }
            self.handle.finish(!output.failed, &output.summary);
        }
        if may_write && let Some(account) = context.runtime.command_review.catch_up().await {
            output.text += &format!("\n{account}");
        }
        FinishedCall { call: self.call, tool: self.handle.tool().to_owned(), output }
    }
}
