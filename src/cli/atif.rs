//! Renders a journal in the Agent Trajectory Interchange Format, which Harbor and its leaderboards read.
//!
//! The steps come from the model's history, so they hold what the model sent and was sent, whichever API it has.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::llm::{Call, Item};
use crate::protocol::{Report, Usage};
use crate::store::{Fact, JournalLine, Record, Shown};

const SCHEMA_VERSION: &str = "ATIF-v1.8";
const NOTES: &str = "The system prompt and the tool definitions are not stored, and images are left out. Secrets are \
    masked. The totals include sub-agents, and side requests such as summaries, which are not steps.";

/// Returns `None` for a session that has no messages, as a trajectory needs a step.
pub fn trajectory(session: &str, lines: Vec<JournalLine>) -> Option<Value> {
    let mut reader = Reader::default();
    for line in lines {
        reader.read(line);
    }
    if reader.main.steps.is_empty() {
        return None;
    }
    reader.link_sub_agents();
    let Reader { main, sub_agents, model, total, reports, .. } = reader;
    let mut agent = describe_agent("coder-tui");
    agent["model_name"] = json!(model);
    let mut trajectory = json!({
        "schema_version": SCHEMA_VERSION,
        "session_id": session,
        "agent": agent,
        "notes": NOTES,
        "steps": main.steps,
        "final_metrics": {
            "total_prompt_tokens": total.input_tokens,
            "total_completion_tokens": total.output_tokens,
            "total_cached_tokens": total.cached_tokens,
            "total_cost_usd": total.cost_usd,
            "total_steps": main.steps.len(),
        },
        "extra": {"reports": reports},
    });
    if !sub_agents.is_empty() {
        trajectory["subagent_trajectories"] = sub_agents.iter().map(|(id, thread)| embed(*id, thread)).collect();
    }
    Some(trajectory)
}

fn describe_agent(name: &str) -> Value {
    json!({"name": name, "version": env!("CARGO_PKG_VERSION")})
}

fn embed(id: u64, thread: &Thread) -> Value {
    json!({
        "schema_version": SCHEMA_VERSION,
        "trajectory_id": trajectory_id(id),
        "agent": describe_agent(thread.profile.as_deref().unwrap_or("sub-agents")),
        "steps": thread.steps,
    })
}

fn trajectory_id(sub_agent: u64) -> String {
    format!("sub-agent-{sub_agent}")
}

/// Folds a journal's records into steps.
#[derive(Default)]
struct Reader {
    main: Thread,
    /// Journals of releases up to 0.2.0 do not tell sub-agents apart, so all of theirs have the id 0.
    sub_agents: BTreeMap<u64, Thread>,
    current_sub_agent: u64,
    current_profile: Option<String>,
    model: Option<String>,
    /// What the main agent has reasoned since its latest request.
    reasoning: String,
    total: Usage,
    reports: Vec<Report>,
}

/// One agent's conversation.
#[derive(Default)]
struct Thread {
    profile: Option<String>,
    steps: Vec<Step>,
    /// Whether the last step is a reply that may have more items. Its usage ends it.
    is_in_reply: bool,
}

#[derive(Default, Serialize)]
struct Step {
    step_id: usize,
    timestamp: Option<String>,
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_name: Option<String>,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<Observation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metrics: Option<Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    #[default]
    System,
    User,
    Agent,
}

#[derive(Serialize)]
struct ToolCall {
    tool_call_id: String,
    function_name: String,
    arguments: Value,
}

#[derive(Default, Serialize)]
struct Observation {
    results: Vec<ToolResult>,
}

#[derive(Serialize)]
struct ToolResult {
    source_call_id: String,
    content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subagent_trajectory_ref: Vec<Value>,
}

impl Reader {
    fn read(&mut self, JournalLine { at_ms, record }: JournalLine) {
        match record {
            Record::Setup(setup) => self.model = Some(setup.model),
            Record::Item(item) => {
                if let Some(reply) = self.main.add(item.into(), at_ms) {
                    reply.model_name.clone_from(&self.model);
                    reply.reasoning_content += &std::mem::take(&mut self.reasoning);
                }
            }
            Record::SubAgent { id, profile } => {
                self.current_sub_agent = id;
                self.current_profile = Some(profile);
            }
            Record::Delegated(item) => {
                let thread = self.sub_agents.entry(self.current_sub_agent).or_default();
                thread.profile.clone_from(&self.current_profile);
                thread.add(item.into(), at_ms);
            }
            Record::Fact(Fact::Usage(usage)) => {
                self.total.add(usage);
                let thread = self.sub_agents.get_mut(&self.current_sub_agent).filter(|thread| thread.is_in_reply);
                thread.unwrap_or(&mut self.main).end_reply(usage);
            }
            Record::Shown(shown) => self.read_shown(shown, at_ms),
            _ => {}
        }
    }

    fn read_shown(&mut self, shown: Shown, at_ms: i64) {
        match shown {
            Shown::Requesting | Shown::Retrying { .. } => self.reasoning.clear(),
            Shown::ReasoningDelta(piece) => self.reasoning += &piece,
            Shown::Compacted { summary, .. } => {
                self.main.push(Source::System, format!("The history was compacted to this summary:\n{summary}"), at_ms);
            }
            Shown::Rewound(turn) => {
                self.main.push(Source::System, format!("The history was cut before message {}.", turn + 1), at_ms);
            }
            Shown::TurnFinished(report) => self.reports.push(*report),
            Shown::Rechecked(report) => {
                self.reports.pop();
                self.reports.push(*report);
            }
            _ => {}
        }
    }

    /// Points the result of each `delegate` call to the sub-agent whose first message is that call's task.
    fn link_sub_agents(&mut self) {
        let mut unlinked: Vec<(&u64, &Thread)> = self.sub_agents.iter().collect();
        for Step { tool_calls, observation, .. } in &mut self.main.steps {
            for result in observation.iter_mut().flat_map(|observation| &mut observation.results) {
                let call = tool_calls.iter().find(|call| call.tool_call_id == result.source_call_id);
                let Some(task) = call.and_then(|call| call.arguments["task"].as_str()) else { continue };
                if let Some(position) = unlinked.iter().position(|(_, thread)| thread.task() == Some(task)) {
                    let (id, _) = unlinked.remove(position);
                    result.subagent_trajectory_ref.push(json!({"trajectory_id": trajectory_id(*id)}));
                }
            }
        }
    }
}

impl Thread {
    fn task(&self) -> Option<&str> {
        Some(&self.steps.iter().find(|step| step.source == Source::User)?.message)
    }

    fn push(&mut self, source: Source, message: String, at_ms: i64) {
        let timestamp = jiff::Timestamp::from_millisecond(at_ms).ok().map(|time| time.to_string());
        self.steps.push(Step { step_id: self.steps.len() + 1, timestamp, source, message, ..Step::default() });
        self.is_in_reply = source == Source::Agent;
    }

    /// Returns the reply that the item has become part of, if it is the model's.
    fn add(&mut self, item: Item, at_ms: i64) -> Option<&mut Step> {
        match item {
            Item::User(text) => self.push(Source::User, text, at_ms),
            Item::Result { call_id, output, .. } => self.add_result(call_id, output, at_ms),
            item if item.is_from_model() => return self.add_to_reply(&item, at_ms),
            item => self.push(Source::System, item.words(), at_ms),
        }
        None
    }

    /// The Responses API gives one reply as several items.
    fn add_to_reply(&mut self, item: &Item, at_ms: i64) -> Option<&mut Step> {
        if !self.is_in_reply {
            self.push(Source::Agent, String::new(), at_ms);
        }
        let reply = self.steps.last_mut()?;
        let words = item.words();
        if !reply.message.is_empty() && !words.is_empty() {
            reply.message += "\n\n";
        }
        reply.message += &words;
        reply.tool_calls.extend(item.calls().into_iter().map(ToolCall::from));
        Some(reply)
    }

    fn add_result(&mut self, call_id: String, content: String, at_ms: i64) {
        self.is_in_reply = false;
        // Some servers give out the same id in every reply, so the latest call is the one.
        let has_call = |step: &&mut Step| step.tool_calls.iter().any(|call| call.tool_call_id == call_id);
        let Some(step) = self.steps.iter_mut().rev().find(has_call) else {
            // The call's record is damaged.
            return self.push(Source::System, content, at_ms);
        };
        let result = ToolResult { source_call_id: call_id, content, subagent_trajectory_ref: Vec::new() };
        step.observation.get_or_insert_default().results.push(result);
    }

    fn end_reply(&mut self, usage: Usage) {
        if std::mem::take(&mut self.is_in_reply)
            && let Some(reply) = self.steps.last_mut()
        {
            reply.metrics = Some(json!({
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "cached_tokens": usage.cached_tokens,
                "cost_usd": usage.cost_usd,
            }));
        }
    }
}

impl From<Call> for ToolCall {
    fn from(call: Call) -> Self {
        Self { arguments: call.arguments(), tool_call_id: call.id, function_name: call.name }
    }
}
