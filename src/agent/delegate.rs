//! Sub-agents: a fresh conversation under a profile, with at most its parent's authority.

use futures::FutureExt;
use futures::future::BoxFuture;

use super::calls::Outcome;
use super::converse::Halt;
use super::role::Role;
use super::session::{Conversation, Session, Turn};
use crate::config::{Ceiling, Profile};
use crate::llm::{Client, Item};
use crate::policy::Cooldown;
use crate::protocol::{CallKind, Event, Level, Verdict};
use crate::text;
use crate::workspace::library;

impl Session {
    pub fn sub_agent(&self, name: &str) -> Result<Box<Self>, String> {
        let settings = self.desk.settings();
        let profile = Profile::named(name, &settings)
            .and_then(crate::tools::with_known_tools)
            .map_err(|error| format!("{error:#}"))?;
        let endpoint = crate::config::Endpoint {
            model: profile.model.clone().unwrap_or(self.client.endpoint.model.clone()),
            ..self.client.endpoint.clone()
        };
        let role = Role::of(Some(profile), Some(&self.role));
        let mut tools = self.tools.clone();
        tools.retain(|tool| tool.name != "delegate" && tool.name != "update_plan" && role.offers(&tool.name));
        Ok(Box::new(Self {
            desk: self.desk.clone(),
            cancel: self.cancel.clone(),
            client: Client::new(endpoint, settings.stream_idle),
            tools,
            change_log: self.change_log.clone(),
            files_changed: self.files_changed.clone(),
            cooldown: Cooldown::default(),
            role,
            talk: Conversation::default(),
            turn: Turn {
                deadline: self.turn.deadline,
                users_words: self.turn.users_words.clone(),
                applies_edits_unasked: self.turn.applies_edits_unasked,
                ..Turn::default()
            },
        }))
    }

    pub fn only_observes(&self) -> bool {
        self.role.bounds.ceiling <= Ceiling::Propose && self.role.checks().is_empty()
    }

    /// Boxed, as a sub-agent runs the very loop that started it.
    pub fn work_on(&mut self, task: String) -> BoxFuture<'_, (Outcome, Option<Halt>)> {
        async move {
            let (id, started) = self.begin_call(CallKind::Tool, text::fit(&task, 160));
            self.brief();
            self.turn.task.clone_from(&task);
            self.turn.messages = 1;
            self.remember(Item::User(task));
            let halt = self.converse().await.err();
            let (halt, verdict) =
                if self.role.checks().is_empty() { (halt, None) } else { self.verify(halt, true).await };
            let mut parts = vec![self.turn.last_answer.clone()];
            parts.extend(self.turn.proposals.iter().map(|patch| format!("Proposed, and not applied:\n{patch}")));
            parts.extend(
                verdict
                    .iter()
                    .map(|(verdict, explanation)| format!("[The agent's checks: {}. {explanation}]", verdict.words())),
            );
            parts.extend(halt.iter().map(|halt| match halt {
                Halt::Interrupted => "[The agent was interrupted.]".to_owned(),
                Halt::Blocked(why) | Halt::Limit(why) => format!("[The agent did not finish: {why}]"),
            }));
            if let (Some((Verdict::Failed, why)), Some(profile)) = (&verdict, &self.role.profile) {
                self.warn_of(format!("The agent {} stopped with its checks failing: {why}", profile.name));
            }
            let ok = halt.is_none() && verdict.is_none_or(|(verdict, _)| verdict == Verdict::Passed);
            self.end_call(
                id,
                started,
                ok,
                format!(
                    "{} after {}",
                    if ok { "done" } else { "not done" },
                    text::count(self.turn.steps as usize, "step")
                ),
            );
            (Outcome { ok, ..Outcome::done(parts.join("\n"), "") }, halt)
        }
        .boxed()
    }

    /// Has a sub-agent that may change things do the task, and takes over what bears on this turn's verdict.
    pub async fn delegate(&mut self, mut agent: Box<Self>, task: String) -> (Outcome, Option<Halt>) {
        let ending = agent.work_on(task).await;
        self.turn.approved_weakenings.extend(agent.turn.approved_weakenings);
        self.turn.has_unrecorded_sources |= agent.turn.has_unrecorded_sources;
        self.turn.has_used_tools = true;
        ending
    }

    pub async fn run_slash_command(&mut self, name: &str, arguments: &str) {
        match library::slash_commands(&self.desk.workspace).remove(name) {
            Some(Ok(command)) => self.take_turn(command.message(arguments), command.agent).await,
            Some(Err(error)) => self.desk.notify(Level::Error, format!("{error:#}")),
            None => self.desk.notify(Level::Warning, format!("There is no command /{name}.")),
        }
    }

    /// A turn that the user hands straight to a sub-agent.
    pub async fn hand_over(&mut self, agent: &str, task: String) -> Result<(), Halt> {
        let child = self.sub_agent(agent).map_err(Halt::Blocked)?;
        let (outcome, halt) = self.delegate(child, task).await;
        self.turn.steps += 1;
        self.desk.show(Event::Message(outcome.observation.text.clone()));
        self.remember(Item::Note(format!(
            "<answer from=\"the agent {agent}\">\n{}\n</answer>",
            outcome.observation.text
        )));
        halt.map_or(Ok(()), Err)
    }
}
