//! Sub-agents. Each is an [`Agent`] with a fresh conversation, a profile, and at most its parent's authority.

use async_trait::async_trait;
use tracing::Instrument;

use super::briefing;
use super::conversation::Conversation;
use super::tool_loop::{Agent, Equipment};
use super::verify::{Conclusion, Depth, Verifier};
use crate::config::Profile;
use crate::protocol::{StopReason, Verdict};
use crate::runtime::{Runtime, RuntimeOptions, Stop, TurnEnv};
use crate::text;
use crate::tools::{self, SubAgent, SubAgents, ToolOutput};

/// A sub-agent that waits for its task.
pub struct Worker {
    name: String,
    equipment: Equipment,
    conversation: Conversation,
}

/// What a sub-agent hands back.
pub struct WorkResult {
    pub output: ToolOutput,
    pub stop: Option<Stop>,
}

impl Worker {
    /// The error says why there can be no sub-agent with the profile of this name.
    pub fn new(parent: &Equipment, profile: &str) -> Result<Self, String> {
        let Runtime { services, env, model, consent, .. } = &parent.runtime;
        let settings = &env.settings;
        let profile = Profile::named(profile, settings)
            .and_then(tools::with_known_tools)
            .map_err(|error| format!("{error:#}"))?;
        let name = profile.name.clone();
        let client = model.client_for(profile.model.as_deref());
        let role = parent.role.child(profile);
        let events = env.events.for_sub_agent(&name);
        let conversation = Conversation::new(events.clone(), env.workspace.clone());
        let options = RuntimeOptions {
            env: TurnEnv { events, ..env.clone() },
            client,
            bounds: role.bounds().clone(),
            required_checks: role.required_checks(settings),
            consent: consent.clone(),
            known_files: conversation.known_files().clone(),
            latest_checks: conversation.latest_checks().clone(),
        };
        let tools =
            role.choose_tools(&parent.tools, settings, &services.permissions.rules(), !parent.skills.is_empty());
        let equipment = Equipment { role, tools, skills: Vec::new(), runtime: Runtime::new(services, options) };
        Ok(Self { name, equipment, conversation })
    }

    pub async fn run(mut self, task: &str) -> WorkResult {
        let Equipment { role, runtime, .. } = &self.equipment;
        self.equipment.skills = briefing::brief(&mut self.conversation, &runtime.env, role, &runtime.services);
        self.conversation.push_user_message(task);

        let mut agent = Agent::new(&self.equipment, &mut self.conversation, None);
        let mut stop = agent.run_tool_loop().await.err();
        // Without checks of its own, its work is judged with the rest of the turn.
        let mut conclusion = None;
        if !self.equipment.role.own_checks().is_empty() {
            let mut verifier = Verifier::new(&self.equipment.runtime, Depth::ChecksOnly);
            conclusion = verifier.repair_and_conclude(&mut agent, &mut stop).await;
        }
        if let Some(Conclusion { verdict: Verdict::Failed, explanation, .. }) = &conclusion {
            let risk = format!("The agent {} stopped with its checks failing: {explanation}", self.name);
            self.equipment.runtime.env.events.warn_of_risk(risk);
        }

        let is_done =
            stop.is_none() && conclusion.as_ref().is_none_or(|concluded| concluded.verdict == Verdict::Passed);
        let summary = format!(
            "{} after {}",
            if is_done { "done" } else { "not done" },
            text::count(agent.steps() as usize, "step")
        );
        let answer = write_answer(&agent, conclusion.as_ref(), stop.as_ref());
        WorkResult { output: ToolOutput { failed: !is_done, ..ToolOutput::new(answer, summary) }, stop }
    }
}

fn write_answer(agent: &Agent, conclusion: Option<&Conclusion>, stop: Option<&Stop>) -> String {
    let mut answer = agent.last_answer().to_owned();
    for patch in agent.equipment().runtime.editor.proposed_patches() {
        answer += &format!("\nProposed, and not applied:\n{patch}");
    }
    if let Some(Conclusion { verdict, explanation, .. }) = conclusion {
        answer += &format!("\n[The agent's checks: {}. {explanation}]", verdict.words());
    }
    match stop {
        Some(Stop { reason: StopReason::Interrupted, .. }) => answer += "\n[The agent was interrupted.]",
        Some(Stop { message, .. }) => answer += &format!("\n[The agent did not finish: {message}]"),
        None => {}
    }
    answer
}

impl SubAgents for Equipment {
    fn create(&self, profile: &str) -> Result<Box<dyn SubAgent>, String> {
        Ok(Box::new(Worker::new(self, profile)?))
    }
}

#[async_trait]
impl SubAgent for Worker {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_read_only(&self) -> bool {
        !self.equipment.role.may_change_files() && self.equipment.role.own_checks().is_empty()
    }

    async fn work_on(self: Box<Self>, task: String) -> ToolOutput {
        let span = tracing::info_span!("sub_agent", name = self.name);
        self.run(&task).instrument(span).await.output
    }
}
