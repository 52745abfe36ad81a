//! `ask_user` puts the model's question to the user, or into the report if nobody is there.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{parse_arguments, spec};
use super::{CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::llm::{Call, ToolSpec};
use crate::protocol::{Answer, CallKind, Prompt};
use crate::runtime::{CallHandle, Denial, Runtime};
use crate::store::Fact;

const NOBODY_THERE: &str = "Nobody is there to answer; the question goes into the report. Do what is safe without the answer, then end your turn.";

pub struct AskUser;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    question: String,
    options: Option<Vec<String>>,
}

impl Tool for AskUser {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("ask_user", "Ask the user.")
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(parse_arguments::<Args>(call)?))
    }
}

#[async_trait]
impl PreparedCall for Args {
    fn describe(&self) -> CallDescription {
        // The row is started below, and only if the question is really asked.
        CallDescription { has_row: false, ..CallDescription::new(CallKind::Other, format!("ask {}", self.question)) }
    }

    async fn run(self: Box<Self>, context: &ToolContext, call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let Runtime { services, env, .. } = context.runtime;
        if !services.prompter.is_attended() {
            env.events.add_fact(Fact::Blocker(format!("A question stands: {}", self.question)));
            return Ok(ToolOutput::new(NOBODY_THERE, ""));
        }
        call.start();
        let prompt =
            Prompt::Question { call: call.info(), question: self.question, options: self.options.unwrap_or_default() };
        match services.prompter.ask(prompt, &env.cancel).await {
            Some(Answer::Text(answer)) => Ok(ToolOutput::new(format!("The user answers: {answer}"), answer)),
            Some(_) => Ok(ToolOutput::new("The user declined to answer.", "no answer")),
            None => Err(Denial::Interrupted.into()),
        }
    }
}
