//! The agent's loop: ask the model, run its calls, and go on until it answers without any.

use super::compaction::{Compactor, ContextWindow};
use super::conversation::Conversation;
use super::dispatch::{CallRecord, Dispatcher};
use super::inbox::Inbox;
use super::limits::Limits;
use super::mentions;
use super::role::Role;
use crate::context;
use crate::llm::{Failure, Item, OUTPUT_LIMIT_REASON, Origin, Reply};
use crate::protocol::{Event, Level, Mode};
use crate::runtime::{RequestError, Runtime, Stop};
use crate::text;
use crate::tools::ToolSet;
use crate::workspace::library::Skill;

const PLAN_MODE: &str =
    "Plan mode: only read. Put the work in the plan, and end your turn; the user decides when to carry it out.";
const PLAN_MODE_OVER: &str = "Plan mode is over; you may edit and run commands.";
const MAX_CUT_REPLIES: u32 = 2;
const MAX_UNPARSED_CALLS: u32 = 2;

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
    inbox: Inbox,
    limits: Limits,
    compactor: Compactor,
    calls: CallRecord,
    last_answer: String,
}

/// Counts the replies that could not be used, and were asked for again.
#[derive(Default)]
struct Retries {
    cut_replies: u32,
    unparsed_calls: u32,
}

impl<'a> Agent<'a> {
    pub fn new(equipment: &'a Equipment, conversation: &'a mut Conversation, inbox: Inbox) -> Self {
        let Equipment { role, tools, runtime, .. } = equipment;
        let window = ContextWindow::new(runtime.model.endpoint().context_window, &role.system_prompt(), tools.specs());
        Self {
            equipment,
            conversation,
            inbox,
            limits: Limits::new(role.max_steps(&runtime.env.settings)),
            compactor: Compactor::new(&runtime.env, &runtime.model, &runtime.services.changes, window),
            calls: CallRecord::default(),
            last_answer: String::new(),
        }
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
    pub fn push_user_message(&mut self, text: &str) {
        let runtime = &self.equipment.runtime;
        runtime.env.events.show(Event::UserMessage(text.to_owned()));
        runtime.consent.add_user_message(text);
        self.conversation.push_user_message(text);
        mentions::attach(text, self.conversation, runtime);
    }

    pub async fn run_tool_loop(&mut self) -> Result<(), Stop> {
        let runtime = &self.equipment.runtime;
        let mut retries = Retries::default();
        loop {
            runtime.env.ensure_not_cancelled()?;
            self.bring_up_to_date();
            for warning in self.limits.check(runtime)? {
                self.conversation.push_note(&warning);
            }
            self.compactor.make_room(self.conversation).await?;
            let reply = self.ask_model().await?;
            let is_empty = reply.calls.is_empty() && reply.text.trim().is_empty() && reply.incomplete.is_none();
            if is_empty && self.steps() == 0 {
                return Err(Stop::blocked("The model's reply was empty; try again."));
            }
            self.limits.count_step();
            if let Some(correction) = retries.correction_for(&reply)? {
                runtime.env.events.notify(Level::Warning, correction.for_user);
                self.conversation.push_note(correction.for_model);
            } else if !reply.calls.is_empty() {
                self.run_calls(reply).await;
            } else if !self.inbox.has_user_messages() {
                return Ok(());
            }
        }
    }

    /// Tells the model what has happened beside it since its last step.
    fn bring_up_to_date(&mut self) {
        let services = &self.equipment.runtime.services;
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
        // Only the main agent may delegate, and a sub-agent must not take its news.
        let job_news = if self.equipment.role.may_delegate() { services.jobs.take_news() } else { Vec::new() };
        for note in job_news.into_iter().chain(self.inbox.take_notes()) {
            self.conversation.push_note(&note);
        }
        for message in self.inbox.take_user_messages() {
            self.push_user_message(&message);
        }
    }

    /// Gets the model's next reply, and adds it to the conversation.
    async fn ask_model(&mut self) -> Result<Reply, Stop> {
        let env = &self.equipment.runtime.env;
        let reply = loop {
            match self.send_request().await {
                Ok(reply) => break reply,
                Err(RequestError::Provider(Failure::ContextFull)) => {
                    self.compactor.recover_from_overflow(self.conversation).await?;
                }
                // Providers have no error code for this, so their own words are all there is to go by.
                Err(RequestError::Provider(Failure::Final(why)))
                    if why.to_lowercase().contains("image") && self.has_images() =>
                {
                    env.events.notify(Level::Warning, format!("Going on without the images. {why}"));
                    self.drop_images();
                }
                Err(error) => return Err(error.into()),
            }
        };
        for item in &reply.items {
            self.conversation.push(item.clone());
        }
        if reply.usage.input_tokens > 0 {
            self.conversation.set_measured_tokens(reply.usage.input_tokens + reply.usage.output_tokens);
        }
        if !reply.text.trim().is_empty() {
            self.last_answer.clone_from(&reply.text);
            env.events.show(Event::Message(reply.text.clone()));
        }
        env.events.add_usage(reply.usage);
        self.compactor.window().show_usage(self.conversation.history(), env);
        Ok(reply)
    }

    async fn send_request(&self) -> Result<Reply, RequestError> {
        let Equipment { role, tools, runtime, .. } = self.equipment;
        let history = self.conversation.history();
        // A provider that has never reported cached tokens is not expected to start now.
        let cached_tokens = history.measured_tokens().min(runtime.env.events.total_usage().cached_tokens);
        runtime.model.ensure_affordable(self.compactor.window().used(history), cached_tokens)?;
        runtime.model.next_step(&role.system_prompt(), history.items(), tools.specs()).await
    }

    fn has_images(&self) -> bool {
        self.conversation.history().items().iter().any(|item| matches!(item, Item::Image { .. }))
    }

    fn drop_images(&mut self) {
        let without_image = |item: &Item| match item {
            Item::Image { .. } => context::note(Origin::Note, "The provider refused this image."),
            other => other.clone(),
        };
        let items = self.conversation.history().items().iter().map(without_image).collect();
        self.conversation.replace_history(items);
    }

    async fn run_calls(&mut self, reply: Reply) {
        let known_calls = self.calls.distinct_calls();
        Dispatcher::new(self.equipment, self.conversation, &mut self.calls).run(reply.calls).await;
        if self.calls.distinct_calls() > known_calls {
            self.compactor.note_progress();
        }
    }
}

/// What is said about a reply that cannot be used.
struct Correction {
    for_user: &'static str,
    for_model: &'static str,
}

impl Retries {
    /// Returns `None` for a reply that can be used, and stops the turn if another try would not help.
    fn correction_for(&mut self, reply: &Reply) -> Result<Option<Correction>, Stop> {
        if let Some(why) = &reply.incomplete {
            if why != OUTPUT_LIMIT_REASON || self.cut_replies == MAX_CUT_REPLIES {
                return Err(Stop::blocked(format!(
                    "The provider cut the reply short ({why}); rephrase the task, or split it."
                )));
            }
            self.cut_replies += 1;
            return Ok(Some(Correction {
                for_user: "The reply hit the output limit, so nothing in it was run.",
                for_model: "Your reply hit the output limit, and none of its calls ran. Go on in smaller steps.",
            }));
        }
        if reply.calls.is_empty() && ends_in_unparsed_call(&reply.text) {
            if self.unparsed_calls == MAX_UNPARSED_CALLS {
                let advice = "turn on tool calling in the server, or choose a model that supports it";
                return Err(Stop::blocked(format!("The model's tool calls arrive as plain text; {advice}.")));
            }
            self.unparsed_calls += 1;
            return Ok(Some(Correction {
                for_user: "The server did not recognise that tool call, so it was not run.",
                for_model: "Your tool call arrived as text and did not run. Send it again, in exactly the format given.",
            }));
        }
        Ok(None)
    }
}

/// A local server passes a call on as text when it is not set up for tools, or when the model strays from its template.
fn ends_in_unparsed_call(reply: &str) -> bool {
    text::pattern!(r"(?s)(^|\n)\s*<(tool_call>|function=).*</(tool_call|function)>\s*$").is_match(reply)
}
