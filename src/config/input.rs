//! The JSON input of `exec`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::layer::{Timeouts, with_suggestion};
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
    /// Default: the current folder.
    pub repository_path: Option<PathBuf>,
    /// Background for the model.
    context: Option<String>,
    #[serde(deserialize_with = "null_as_default")]
    constraints: Vec<String>,
    /// Rules, as for `--allow`.
    #[serde(deserialize_with = "null_as_default")]
    allowed_commands: Vec<String>,
    /// Rules, as for `--deny`.
    #[serde(deserialize_with = "null_as_default")]
    disallowed_commands: Vec<String>,
    /// The tools to offer. Default: all.
    pub allowed_tools: Option<Vec<String>>,
    /// Repair rounds after a failed check. Default 5.
    max_iterations: Option<u32>,
    /// Default: standard.
    validation_preference: Option<Breadth>,
    /// Commands, as for `--check`.
    #[serde(deserialize_with = "null_as_default")]
    preferred_validation: Vec<String>,
    /// Default: auto.
    approval_policy: Option<Mode>,
    timeout_limits: Option<Timeouts>,
}

fn null_as_default<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Input {
    pub fn of_task(task: String) -> Self {
        Self { task: Some(task), ..Self::default() }
    }

    pub fn parse(json: &str) -> Result<Self> {
        ensure!(json.trim_start().starts_with('{'), "expected a JSON object, in UTF-8 or with a byte order mark");
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let mut input: Self = serde_path_to_error::deserialize(&mut deserializer)
            .map_err(|error| anyhow!("{}", with_suggestion(&error.to_string()).trim_start_matches("?: ")))?;
        deserializer.end()?;
        ensure!(input.task.is_none() || input.request.is_none(), "give task or request, not both");
        input.task = input.task.or(input.request.take());
        if let Some(path) = &input.repository_path {
            super::existing_folder(path).context("repository_path")?;
        }
        for (field, rules) in
            [("allowed_commands", &input.allowed_commands), ("disallowed_commands", &input.disallowed_commands)]
        {
            rules.iter().try_for_each(|rule| Rule::parse(rule).map(drop)).context(field)?;
        }
        ensure!(
            input.preferred_validation.iter().all(|check| !check.trim().is_empty()),
            "preferred_validation holds an empty command"
        );
        Ok(input)
    }

    /// Adds this input to the flags, which win where both set a value.
    pub fn merge_into(&self, flags: &mut Layer) -> Result<()> {
        flags.allow.extend_from_slice(&self.allowed_commands);
        flags.deny.extend_from_slice(&self.disallowed_commands);
        flags.check.extend_from_slice(&self.preferred_validation);
        flags.max_iterations = flags.max_iterations.or(self.max_iterations);
        flags.validation_preference = flags.validation_preference.or(self.validation_preference);
        flags.mode = flags.mode.or(self.approval_policy);
        flags.timeout_limits = self.timeout_limits.unwrap_or_default();
        let same = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
        if let Some(rule) = flags.allow.iter().find(|allowed| flags.deny.iter().any(|denied| same(allowed, denied))) {
            bail!("`{rule}` is in both allowed_commands (--allow) and disallowed_commands (--deny)");
        }
        Ok(())
    }

    /// The user's message: the task with its context and constraints.
    pub fn message(&self) -> Result<String> {
        let mut message = self.task.as_deref().unwrap_or_default().trim().to_owned();
        ensure!(!message.is_empty(), "task is missing or empty: say what to do");
        if let Some(context) = self.context.as_deref().filter(|context| !context.trim().is_empty()) {
            message += &format!("\n\nContext:\n{context}");
        }
        if !self.constraints.is_empty() {
            message += &format!("\n\nConstraints:\n- {}", self.constraints.join("\n- "));
        }
        Ok(message)
    }
}
