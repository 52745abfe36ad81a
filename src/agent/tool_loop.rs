//! The agent's loop: ask the model, run its calls, and go on until it answers without any.

use super::compaction::{Compactor, ContextWindow};
use super::conversation::Conversation;
use super::dispatch::{CallRecord, Dispatcher};
use super::inbox::Inbox;
use super::limits::Limits;
use super::mentions;
use super::reply_check::ReplyCheck;
use super::role::Role;
use super::slash::context::ContextView;
use crate::context;
use crate::llm::{Failure, Item, Origin, Reply};
use crate::protocol::{Event, Level, Mode};
use crate::runtime::{RequestError, Runtime, Stop};
use crate::text;
use crate::tools::ToolSet;
use crate::workspace::library::Skill;

const PLAN_MODE: &str =
    "Plan mode: only read. Put the work in the plan, and end your turn; the user decides when to carry it out.";
const PLAN_MODE_OVER: &str = "Plan mode is over; you may edit and run commands.";
/// How often one request is made smaller before the provider's refusal is taken as final.
const MAX_OVERFLOWS: u32 = 2;

/// What an agent works with. It stays the same for the turn.
pub struct Equipment {
    pub role: Role,
    pub tools: ToolSet,
    pub skills: Vec<Skill>,
    pub runtime: Runtime,
}

/// A model at work on a conversation for one turn. A sub-agent is one of these too, with a conversation of its own.
pub struct Agent<'a> {
    equipment: &'a Equipment,
    conversation: &'a mut Conversation,
    /// A sub-agent has none, as the user speaks only to the main agent.
    inbox: Option<Inbox>,
    limits: Limits,
    compactor: Compactor,
    calls: CallRecord,
    last_answer: String,
    context_view: Option<ContextView>,
}

impl<'a> Agent<'a> {
    pub fn new(equipment: &'a Equipment, conversation: &'a mut Conversation, inbox: Option<Inbox>) -> Self {
        let Equipment { role, tools, runtime, .. } = equipment;
        let window = ContextWindow::new(runtime.model.context_window(), &role.system_prompt(), tools.specs());
        Self {
            equipment,
            conversation,
            inbox,
            limits: Limits::new(role.max_steps(&runtime.env.settings)),
            compactor: Compactor::new(&runtime.env, &runtime.model, &runtime.services.changes, window),
            calls: CallRecord::default(),
            last_answer: String::new(),
            context_view: None,
        }
    }

    /// Has each request's context copied to `view`.
    pub fn showing_context_in(self, view: &ContextView) -> Self {
        Self { context_view: Some(view.clone()), ..self }
    }

    pub fn equipment(&self) -> &'a Equipment {
        self.equipment
    }

    pub fn conversation(&mut self) -> &mut Conversation {
        self.conversation
    }

    /// Returns how many replies the model has given in this turn.
    pub fn steps(&self) -> u32 {
        self.limits.steps()
    }

    pub fn has_called_tools(&self) -> bool {
        self.calls.distinct_calls() > 0
    }

    pub fn last_answer(&self) -> &str {
        &self.last_answer
    }

    /// Shows the user's message and adds it to the conversation, with the files that it names.
    pub async fn push_user_message(&mut self, text: &str) {
        let runtime = &self.equipment.runtime;
        runtime.env.events.show(Event::UserMessage(text.to_owned()));
        runtime.consent.add_user_message(text);
        self.conversation.push_user_message(text);
        mentions::attach(text, self.conversation, runtime).await;
    }

    pub async fn run_tool_loop(&mut self) -> Result<(), Stop> {
        let runtime = &self.equipment.runtime;
        let mut check = ReplyCheck::default();
        loop {
            if self.equipment.role.may_delegate()
                && let Some(account) = runtime.command_review.catch_up().await
            {
                self.conversation.push_note(&account);
            }
            runtime.env.ensure_not_cancelled()?;
            self.bring_up_to_date().await;
            for warning in self.limits.check(runtime)? {
                self.conversation.push_note(&warning);
            }
            self.compactor.make_room(self.conversation).await?;
            let reply = self.ask_model().await?;
            runtime.env.until_files_are_in_place().await;
            if !reply.is_empty() {
                self.limits.count_step();
            }
            if let Some(correction) = check.correction_for(&reply)? {
                runtime.env.events.notify(Level::Warning, correction.for_user);
                self.conversation.push_note(correction.for_model);
            } else if !reply.calls.is_empty() {
                self.run_calls(reply).await;
            } else if self.equipment.role.may_delegate()
                && let Some(account) = runtime.command_review.finish().await
            {
                self.conversation.push_note(&account);
            } else if !self.inbox.as_ref().is_some_and(Inbox::is_message_next) {
                return Ok(());
            }
        }
    }

    /// Tells the model what has happened beside it since its last step.
    async fn bring_up_to_date(&mut self) {
        let services = &self.equipment.runtime.services;
        for instructions in self.equipment.tools.server_instructions() {
            let item = Item::Program(Origin::Instructions, services.redactor.mask(&instructions).into_owned());
            if !self.conversation.history().items().contains(&item) {
                self.conversation.push(item);
            }
        }
        let changed = self.conversation.known_files().take_changed(&services.workspace);
        if !changed.is_empty() {
            let names = text::list(&changed, 20);
            self.conversation.push_note(&format!(
                "Changed on disk since you read them: {names}. Read them again before you rely on them."
            ));
        }
        let mode = services.permissions.mode();
        if self.conversation.is_told_to_plan() != (mode == Mode::Plan) {
            let news = if mode == Mode::Plan { PLAN_MODE } else { PLAN_MODE_OVER };
            self.conversation.push(context::note(Origin::ModeChange(mode), news));
        }
        if self.equipment.role.may_delegate() && services.memory.take_announcement() {
            super::briefing::renew_memory(self.conversation, services);
        }
        // Only the main agent may delegate, and a sub-agent must not take its news.
        let job_news = if self.equipment.role.may_delegate() { services.jobs.take_news() } else { Vec::new() };
        for note in job_news {
            self.conversation.push_note(&note);
        }
        for message in self.inbox.as_ref().map(Inbox::take_messages).unwrap_or_default() {
            self.push_user_message(&message).await;
        }
    }

    /// Gets the model's next reply, and adds it to the conversation.
    async fn ask_model(&mut self) -> Result<Reply, Stop> {
        let env = &self.equipment.runtime.env;
        let mut overflows = 0;
        let reply = loop {
            let mut said = String::new();
            match self.send_request(&mut said).await {
                Ok(reply) => break reply,
                Err(RequestError::Provider(failure @ Failure::TooLarge(_))) if overflows < MAX_OVERFLOWS => {
                    overflows += 1;
                    self.compactor.recover_from_overflow(self.conversation, &failure).await?;
                }
                Err(RequestError::Stopped(stop)) => {
                    self.keep_unfinished_answer(said.trim());
                    return Err(stop);
                }
                Err(error) => return Err(error.into()),
            }
        };
        let was_read_whole = self.compactor.check_count(self.conversation.history(), reply.usage.input_tokens);
        for item in &reply.items {
            self.conversation.push(item.clone());
        }
        if was_read_whole {
            self.conversation.set_measured_tokens(reply.usage.input_tokens + reply.usage.output_tokens);
        }
        if !reply.text.trim().is_empty() {
            self.last_answer.clone_from(&reply.text);
            env.events.show(Event::Message(reply.text.clone()));
        }
        for remark in &reply.remarks {
            env.events.notify(Level::Warning, remark);
        }
        env.events.add_usage(reply.usage);
        self.compactor.window().show_usage(self.conversation.history(), env);
        Ok(reply)
    }

    /// The user has read this much of the answer, and may well reply to it.
    fn keep_unfinished_answer(&mut self, said: &str) {
        if !said.is_empty() {
            self.conversation.push(Item::answer(said));
            self.equipment.runtime.env.events.show(Event::Message(said.to_owned()));
        }
    }

    async fn send_request(&self, said: &mut String) -> Result<Reply, RequestError> {
        let Equipment { role, tools, runtime, .. } = self.equipment;
        if let Some(view) = &self.context_view {
            view.update(self.conversation, self.compactor.window());
        }
        let history = self.conversation.history();
        // A provider that has never reported cached tokens is not expected to start now.
        let cached_tokens = history.measured_tokens().min(runtime.env.events.total_usage().cached_tokens);
        runtime.model.ensure_affordable(self.compactor.window().used(history), cached_tokens)?;
        runtime.model.next_step(&role.system_prompt(), history.items(), tools.specs(), said).await
    }

    async fn run_calls(&mut self, reply: Reply) {
        let known_calls = self.calls.distinct_calls();
        Dispatcher::new(self.equipment, self.conversation, &mut self.calls).run(reply.calls).await;
        if self.calls.distinct_calls() > known_calls {
            self.compactor.note_progress();
        }
    }
}
