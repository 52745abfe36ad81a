//! Parses the JSON task that `exec --input` reads.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::layer::{Timeouts, with_suggestion};
use super::paths::existing_folder;
use super::{Breadth, Layer, Rule};
use crate::protocol::Mode;

/// A task for `coder-tui exec --input`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("anyOf" = [{"required": ["task"]}, {"required": ["request"]}]))]
pub struct Input {
    /// What to do.
    task: Option<String>,
    /// Another name for `task`.
    request: Option<String>,
    /// The folder to work in. Default: the current folder.
    pub repository_path: Option<PathBuf>,
    /// Background information for the model.
    context: Option<String>,
    /// Requirements that the work must meet.
    #[serde(deserialize_with = "null_as_default")]
    constraints: Vec<String>,
    /// Rules for what is allowed without asking, as for `--allow`.
    #[serde(deserialize_with = "null_as_default")]
    allowed_commands: Vec<String>,
    /// Rules for what is always refused, as for `--deny`.
    #[serde(deserialize_with = "null_as_default")]
    disallowed_commands: Vec<String>,
    /// The tools to offer. Default: all.
    pub allowed_tools: Option<Vec<String>>,
    /// How many times the model may try to fix a failed check. Default: 5.
    max_iterations: Option<u32>,
    /// How many of the repository's checks to run. Default: standard.
    validation_preference: Option<Breadth>,
    /// Commands that must pass after the last change, as for `--check`.
    #[serde(deserialize_with = "null_as_default")]
    preferred_validation: Vec<String>,
    /// What the agent may do without asking, as for `--mode`. Default: auto.
    approval_policy: Option<Mode>,
    timeout_limits: Option<Timeouts>,
}

fn null_as_default<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Input {
    /// Creates the input for a task that was given on the command line.
    pub fn from_task(task: String) -> Self {
        Self { task: Some(task), ..Self::default() }
    }

    /// Parses and validates the input. An error names the field that is wrong.
    pub fn parse(json: &str) -> Result<Self> {
        ensure!(json.trim_start().starts_with('{'), "expected a JSON object, in UTF-8 or with a byte order mark");
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let mut input: Self = serde_path_to_error::deserialize(&mut deserializer)
            .map_err(|error| anyhow!("{}", with_suggestion(&error.to_string()).trim_start_matches("?: ")))?;
        deserializer.end()?;
        ensure!(input.task.is_none() || input.request.is_none(), "give task or request, not both");
        input.task = input.task.or(input.request.take());
        if let Some(path) = &input.repository_path {
            existing_folder(path).context("repository_path")?;
        }
        Rule::validate_all(&input.allowed_commands).context("allowed_commands")?;
        Rule::validate_all(&input.disallowed_commands).context("disallowed_commands")?;
        ensure!(
            input.preferred_validation.iter().all(|check| !check.trim().is_empty()),
            "preferred_validation contains an empty command"
        );
        Ok(input)
    }

    /// Adds this input to the flags. Where both set a value, the flag is kept.
    pub fn merge_into(&self, flags: &mut Layer) -> Result<()> {
        flags.allow.extend_from_slice(&self.allowed_commands);
        flags.deny.extend_from_slice(&self.disallowed_commands);
        flags.check.extend_from_slice(&self.preferred_validation);
        flags.max_iterations = flags.max_iterations.or(self.max_iterations);
        flags.validation_preference = flags.validation_preference.or(self.validation_preference);
        flags.mode = flags.mode.or(self.approval_policy);
        flags.timeout_limits = self.timeout_limits.unwrap_or_default();
        for rule in &flags.allow {
            if flags.deny.iter().any(|denied| denied.split_whitespace().eq(rule.split_whitespace())) {
                bail!("`{rule}` is in both allowed_commands (--allow) and disallowed_commands (--deny)");
            }
        }
        Ok(())
    }

    /// Builds the first user message from the task, its context and its constraints.
    pub fn message(&self) -> Result<String> {
        let mut message = self.task.as_deref().unwrap_or_default().trim().to_owned();
        ensure!(!message.is_empty(), "task is missing or empty: say what to do");
        if let Some(context) = &self.context
            && !context.trim().is_empty()
        {
            message += &format!("\n\nContext:\n{context}");
        }
        if !self.constraints.is_empty() {
            message += &format!("\n\nConstraints:\n- {}", self.constraints.join("\n- "));
        }
        Ok(message)
    }
}
